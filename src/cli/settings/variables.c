#include "cli/settings/variables.h"

#include <ctype.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/timer.h"
#include "cli/settings/config_file.h"
#include "cli/settings/serve_flags.h"

enum { LONGEST_NAME = 80 };

/* Each holds a URL, and so perhaps a password. */
static const struct {
    const char *name;
    const char *file;
} of_commands[] = {
    {"PGQUE_AMQP_URL", "PGQUE_AMQP_URL_FILE"},
    {"PGQUE_AMQP_FROM", "PGQUE_AMQP_FROM_FILE"},
    {"PGQUE_AMQP_TO", "PGQUE_AMQP_TO_FILE"},
};

/* Patterns of NAME=VALUE: what Kubernetes sets for a service whose name begins with pgque-amqp, and
 * what the project's tests read. */
static const char *const of_others[] = {
    "*_SERVICE_HOST=*",     "*_SERVICE_PORT=*",  "*_SERVICE_PORT_*=*", "*_PORT=tcp://*",
    "*_PORT_[0-9]*_TCP*=*", "PGQUE_AMQP_TEST_*", "PGQUE_AMQP_BIN=*",
};

char *variable_of_flag(const char *prefix, const char *flag)
{
    char *name = format_text("%s%s", prefix, flag + strlen("--"));
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    return name;
}

/* Levenshtein's, whatever the case of `name`, which has at most LONGEST_NAME bytes. */
static int64_t distance(const char *name, const char *known)
{
    size_t length = strlen(name);
    int64_t row[LONGEST_NAME + 1] = {0};
    for (size_t i = 0; i <= length; i++)
        row[i] = (int64_t)i;
    for (; *known; known++) {
        int64_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            int64_t replaced = diagonal + (toupper((unsigned char)name[i - 1]) != *known);
            diagonal = row[i];
            row[i] = lesser(replaced, lesser(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

struct search {
    char name[LONGEST_NAME + 1];
    char nearest[LONGEST_NAME + 1];
    int64_t least_distance;
};

static void consider(struct search *search, const char *known)
{
    int64_t found = distance(search->name, known);
    if (found >= search->least_distance)
        return;
    search->least_distance = found;
    snprintf(search->nearest, sizeof search->nearest, "%s", known);
}

static void warn_if_unknown(const char *entry)
{
    for (size_t i = 0; i < COUNT_OF(of_others); i++)
        if (fnmatch(of_others[i], entry, 0) == 0)
            return;
    struct search search = {.least_distance = INT64_MAX};
    snprintf(search.name, sizeof search.name, "%.*s", (int)strcspn(entry, "="), entry);
    for (size_t i = 0; i < serve_flag_count; i++) {
        char *known = variable_of_flag(VARIABLE_PREFIX, serve_flags[i].name);
        consider(&search, known);
        free(known);
    }
    for (size_t i = 0; i < COUNT_OF(of_commands); i++) {
        consider(&search, of_commands[i].name);
        consider(&search, of_commands[i].file);
    }
    if (strcmp(search.name, search.nearest) != 0)
        log_warning("the unknown variable %s is ignored; the nearest known one is %s", search.name,
                    search.nearest);
}

void variables_warn_of_unknown(void)
{
    for (char **entry = environ; *entry; entry++)
        if (bytes_start_with(bytes_of_text(*entry), BYTES(VARIABLE_PREFIX)))
            warn_if_unknown(*entry);
}

bool variables_read_command_files(struct problem *problem)
{
    for (size_t i = 0; i < COUNT_OF(of_commands); i++) {
        const char *path = getenv(of_commands[i].file);
        if (!path)
            continue;
        if (getenv(of_commands[i].name))
            return problem_set(problem, "both %s and %s are set; keep one of them",
                               of_commands[i].name, of_commands[i].file);
        char *value = value_file_read(path, of_commands[i].file, problem);
        if (!value)
            return false;
        setenv(of_commands[i].name, value, true);
        free(value);
    }
    return true;
}
