#include "cli/settings/option_sources.h"

#include <ctype.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "cli/console/arguments.h"
#include "cli/settings/config_file.h"
#include "cli/settings/serve_flags.h"
#include "cli/settings/variables.h"

enum source { FROM_DEFAULT, FROM_FILE, FROM_RABBITMQ_VARIABLE, FROM_ENVIRONMENT, FROM_ARGUMENTS };

struct origin {
    enum source source;
    const struct flag *given_by; /* the flag itself, or the one that names a file for it */
    int line;                    /* of the file, if the key is there */
};

struct reading {
    struct options *options;
    struct origin *origins; /* one for each flag */
    struct problem *problem;
    struct problem later_problem;
    bool failed;
};

/* Where to describe a mistake. */
static struct problem *mistake(struct reading *reading)
{
    struct problem *problem = reading->failed ? &reading->later_problem : reading->problem;
    reading->failed = true;
    return problem;
}

static struct origin *origin_of(const struct reading *reading, const struct flag *flag)
{
    return &reading->origins[flag - serve_flags];
}

static const struct flag *find_flag(const char *argument)
{
    for (size_t i = 0; i < serve_flag_count; i++)
        if (argument_is_flag(argument, serve_flags[i].name))
            return &serve_flags[i];
    return NULL;
}

/* The flag whose value `flag` gives: itself, or for --NAME-file, --NAME. */
static const struct flag *subject_of(const struct flag *flag)
{
    if (flag->kind != &value_file_kind)
        return flag;
    char *name = format_text("%.*s", (int)(strlen(flag->name) - strlen("-file")), flag->name);
    const struct flag *subject = find_flag(name);
    free(name);
    return subject;
}

/* `name` is the setting as its source spells it. */
static bool offer(struct reading *reading, const struct flag *flag, const char *value,
                  enum source source, const char *name, struct problem *problem)
{
    const struct flag *subject = subject_of(flag);
    struct origin *origin = origin_of(reading, subject);
    if (origin->given_by && origin->given_by != flag && origin->source == source)
        return problem_set(problem, "%s is given both as a value and as a file; keep one of them",
                           subject->name);
    if (subject != flag && *value &&
        !(value = options_keep(reading->options, value_file_read(value, name, problem))))
        return false;
    struct options overridden;
    struct options *target = &overridden;
    if (source >= origin->source) {
        origin->source = source;
        origin->given_by = flag;
        target = reading->options;
    }
    const struct value_kind *kind = *value ? subject->kind : flag->kind;
    return kind->parse(value, (char *)target + subject->field) ||
           problem_set(problem, "invalid value for %s%s; give %s", name,
                       source == FROM_ENVIRONMENT || source == FROM_RABBITMQ_VARIABLE
                           ? " in the environment"
                           : "",
                       kind->expected);
}

static void refuse_argument(const char *argument, int position, struct problem *problem)
{
    int length = argument_name_length(argument);
    if (*argument == '-')
        problem_set(problem, "unknown flag %.*s%s; see pgque-amqp serve --help", length, argument,
                    argument[length] ? "..." : "");
    else
        problem_set(problem,
                    "argument %d of serve is not a flag; put quotes around a value that has "
                    "spaces, or see pgque-amqp serve --help",
                    position);
}

static void read_arguments(struct reading *reading, int count, char *const *arguments)
{
    struct problem cause;
    for (int i = 0; i < count; i++) {
        const struct flag *flag = find_flag(arguments[i]);
        const char *value = flag ? argument_take_value(count, arguments, &i) : NULL;
        if (!flag)
            refuse_argument(arguments[i], i + 1, mistake(reading));
        else if (!value)
            problem_set(mistake(reading), "%s needs a value; give %s", flag->name,
                        flag->kind->expected);
        else if (!offer(reading, flag, value, FROM_ARGUMENTS, flag->name, &cause))
            *mistake(reading) = cause;
    }
}

/* RabbitMQ takes an empty variable for an absent one. */
static void read_variable(struct reading *reading, const struct flag *flag, enum source source)
{
    bool is_ours = source == FROM_ENVIRONMENT;
    char *name = variable_of_flag(is_ours ? VARIABLE_PREFIX : "RABBITMQ_", flag->name);
    const char *value = getenv(name);
    struct problem cause;
    if (value && (*value || is_ours) && !offer(reading, flag, value, source, name, &cause))
        *mistake(reading) = cause;
    free(name);
}

static const struct flag *find_key(const char *key)
{
    char *name = format_text("--%s", key);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    const struct flag *flag = find_flag(name);
    free(name);
    return flag;
}

static bool read_setting(struct reading *reading, const struct config_line *line,
                         struct problem *problem)
{
    if (line->mistake)
        return problem_set(problem, "%s", line->mistake);
    if (!line->key)
        return true;
    const struct flag *flag = find_key(line->key);
    if (!flag)
        return problem_set(problem,
                           "unknown key %.64s; the keys are the flags that pgque-amqp "
                           "serve --help lists, without --",
                           line->key);
    if (flag == find_key("config"))
        return problem_set(problem, "one file cannot name another; put all settings in one");
    struct origin *origin = origin_of(reading, flag);
    if (origin->line)
        return problem_set(problem, "%s is also set on line %d; keep one of them", line->key,
                           origin->line);
    origin->line = line->number;
    return offer(reading, flag, line->value, FROM_FILE, line->key, problem);
}

static void read_file(struct reading *reading, const char *path)
{
    struct problem cause;
    char *text = options_keep(reading->options, config_file_read(path, &cause));
    if (!text)
        *mistake(reading) = cause;
    for (struct config_line line = {0}; text && config_file_next(&text, &line);)
        if (!read_setting(reading, &line, &cause))
            problem_set(mistake(reading), "%s, line %d: %s", path, line.number, cause.text);
}

/* The two are one choice, which the higher source makes. */
static void displace_storage(const struct reading *reading)
{
    enum source database = origin_of(reading, find_key("database"))->source;
    enum source data_dir = origin_of(reading, find_key("data-dir"))->source;
    if (database > data_dir)
        reading->options->server.data_dir = NULL;
    if (data_dir > database)
        reading->options->server.database = NULL;
}

bool options_read(struct options *options, int count, char *const *arguments,
                  struct problem *problem)
{
    *options = (struct options){0};
    struct reading reading = {
        .options = options,
        .origins = allocate_zeroed(serve_flag_count * sizeof(struct origin)),
        .problem = problem,
    };
    read_arguments(&reading, count, arguments);
    for (const struct flag *flag = serve_flags; flag < serve_flags + serve_flag_count; flag++) {
        read_variable(&reading, flag, FROM_ENVIRONMENT);
        if (bytes_start_with(bytes_of_text(flag->name), BYTES("--default-")))
            read_variable(&reading, flag, FROM_RABBITMQ_VARIABLE);
        if (flag->default_value)
            offer(&reading, flag, flag->default_value, FROM_DEFAULT, flag->name,
                  &reading.later_problem);
    }
    if (options->config_file)
        read_file(&reading, options->config_file);
    displace_storage(&reading);
    free(reading.origins);
    return !reading.failed && options_complete(options, problem);
}
