#include "cli/options.h"

#include <ctype.h>
#include <libpq-fe.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/memory.h"

#define MEBIBYTE ((size_t)1 << 20)
#define FIELD(name) offsetof(struct options, name)

struct value_kind {
    const char *placeholder;
    const char *expected;
    bool (*parse)(const char *text, void *field);
};

struct flag {
    const char *name;
    const struct value_kind *kind;
    size_t field;
    const char *default_value;
    const char *help;
};

/* Checked here because libpq's own message about a malformed string quotes it, password and all. */
static bool parse_conninfo(const char *text, void *field)
{
    *(const char **)field = text;
    PQconninfoOption *parsed = PQconninfoParse(text, NULL);
    bool valid = parsed != NULL;
    PQconninfoFree(parsed);
    return valid;
}

static bool parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return *text != '\0';
}

static bool parse_short_text(const char *text, void *field)
{
    return strlen(text) <= UCHAR_MAX && parse_text(text, field);
}

/* "off" is kept as port 0, which no address has. */
static bool parse_address_or_off(const char *text, void *field)
{
    *(struct address *)field = (struct address){0};
    return strcasecmp(text, "off") == 0 || address_parse(text, field);
}

/* The power of two that a unit such as M, MB or MiB stands for, or -1. */
static int unit_shift(const char *unit)
{
    static const char prefixes[] = "KMG";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 0;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    const char *rest = unit + 1;
    if (!prefix || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return -1;
    return 10 * (int)(prefix - prefixes + 1);
}

static bool parse_size(const char *text, size_t minimum, size_t maximum, size_t *size)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *unit = NULL;
    unsigned long long number = strtoull(text, &unit, 10);
    int shift = unit_shift(unit);
    if (shift < 0 || number > maximum >> shift)
        return false;
    *size = (size_t)number << shift;
    return *size >= minimum;
}

static bool parse_memory_size(const char *text, void *field)
{
    return parse_size(text, MEBIBYTE, SSIZE_MAX, field);
}

/* The upper bound is RabbitMQ's, and in base64 still fits PostgreSQL's 1 GB for a value. */
static bool parse_message_size(const char *text, void *field)
{
    return parse_size(text, 1, 512 * MEBIBYTE, field);
}

static bool parse_login_size(const char *text, void *field)
{
    return parse_size(text, 1024, MEBIBYTE, field);
}

static bool parse_any_size(const char *text, void *field)
{
    return parse_size(text, 1, SSIZE_MAX, field);
}

static bool parse_number(const char *text, size_t maximum, size_t *number)
{
    return !text[strspn(text, "0123456789")] && parse_size(text, 1, maximum, number);
}

static bool parse_count(const char *text, void *field)
{
    return parse_number(text, INT32_MAX, field);
}

static bool parse_channels(const char *text, void *field)
{
    return parse_number(text, UINT16_MAX, field);
}

/* The bound keeps the decoders' recursion far within the stack. */
static bool parse_depth(const char *text, void *field)
{
    return parse_number(text, 1000, field) && *(size_t *)field >= 2;
}

static bool parse_duration(const char *text, void *field)
{
    static const struct {
        const char *name;
        int64_t milliseconds;
    } units[] = {{"ms", 1}, {"s", 1000}, {"", 1000}, {"m", 60000}, {"h", 3600000}};
    char *unit = NULL;
    unsigned long long number = strtoull(text, &unit, 10);
    if (!isdigit((unsigned char)*text) || number == 0 || number > INT32_MAX)
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0) {
            *(int64_t *)field = (int64_t)number * units[i].milliseconds;
            return true;
        }
    }
    return false;
}

static bool parse_duration_or_off(const char *text, void *field)
{
    *(int64_t *)field = 0;
    return strcasecmp(text, "off") == 0 || parse_duration(text, field);
}

static bool parse_choice(const char *text, const char *no, const char *yes, bool *choice)
{
    *choice = strcasecmp(text, yes) == 0;
    return *choice || strcasecmp(text, no) == 0;
}

static bool parse_requirement(const char *text, void *field)
{
    return parse_choice(text, "optional", "required", field);
}

static bool parse_name_source(const char *text, void *field)
{
    return parse_choice(text, "distinguished-name", "common-name", field);
}

static bool parse_log_level(const char *text, void *field)
{
    static const char *const names[] = {[LOG_LEVEL_DEBUG] = "debug",
                                        [LOG_LEVEL_INFO] = "info",
                                        [LOG_LEVEL_WARNING] = "warning",
                                        [LOG_LEVEL_ERROR] = "error"};
    for (size_t level = 0; level < COUNT_OF(names); level++) {
        if (strcasecmp(text, names[level]) == 0) {
            *(enum log_level *)field = (enum log_level)level;
            return true;
        }
    }
    return false;
}

static const struct value_kind conninfo_kind = {
    "CONNINFO", "libpq's \"host=HOST dbname=NAME\" or postgresql://HOST/NAME", parse_conninfo};
static const struct value_kind directory_kind = {"DIR", "the path of a directory", parse_text};
static const struct value_kind text_kind = {"TEXT", "1 to 255 bytes of text", parse_short_text};
static const struct value_kind address_or_off_kind = {
    "HOST:PORT|off", "HOST:PORT or [IPV6]:PORT, with a port from 1 to 65535, or off",
    parse_address_or_off};
static const struct value_kind memory_size_kind = {
    "SIZE", "a whole number with K, M or G, at least 1M", parse_memory_size};
static const struct value_kind message_size_kind = {
    "SIZE", "a whole number of bytes, or of K or M, from 1 to 512M", parse_message_size};
static const struct value_kind login_size_kind = {
    "SIZE", "a whole number of bytes, or of K, from 1K to 1M", parse_login_size};
static const struct value_kind size_kind = {"SIZE", "a whole number of bytes, or of K, M or G",
                                            parse_any_size};
static const struct value_kind count_kind = {"N", "a whole number from 1 to 2147483647",
                                             parse_count};
static const struct value_kind channels_kind = {"N", "a whole number from 1 to 65535",
                                                parse_channels};
static const struct value_kind depth_kind = {"N", "a whole number from 2 to 1000", parse_depth};
static const struct value_kind duration_kind = {"TIME", "a whole number above 0 with ms, s, m or h",
                                                parse_duration};
static const struct value_kind duration_or_off_kind = {
    "TIME|off", "a whole number above 0 with ms, s, m or h, or off", parse_duration_or_off};
static const struct value_kind file_kind = {"FILE", "the path of a file", parse_text};
static const struct value_kind requirement_kind = {"optional|required", "optional or required",
                                                   parse_requirement};
static const struct value_kind name_source_kind = {
    "distinguished-name|common-name", "distinguished-name or common-name", parse_name_source};
static const struct value_kind log_level_kind = {"LEVEL", "debug, info, warning or error",
                                                 parse_log_level};

static const struct flag flags[] = {
    {"--database", &conninfo_kind, FIELD(database), NULL,
     "use an existing PostgreSQL database; \"\" takes all from libpq's environment"},
    {"--data-dir", &directory_kind, FIELD(data_dir), NULL,
     "where the private PostgreSQL lives, without --database\n"
     "      (default ~/.local/share/pgque-amqp; for root, /var/lib/pgque-amqp)"},
    {"--database-timeout", &duration_kind, FIELD(database_timeout_ms), "30s",
     "give up a connection on which PostgreSQL is silent this long, and make another"},
    {"--outage-timeout", &duration_or_off_kind, FIELD(limits.outage_ms), "5m",
     "close clients' connections when PostgreSQL has not committed for this long"},
    {"--listen", &address_or_off_kind, FIELD(listen), "127.0.0.1:5672", "address for AMQP clients"},
    {"--http", &address_or_off_kind, FIELD(http), "127.0.0.1:15672",
     "address for the HTTP API and the health check"},
    {"--tls-listen", &address_or_off_kind, FIELD(tls_listen), "off", "address for AMQP over TLS"},
    {"--tls-cert", &file_kind, FIELD(tls.certificate_file), NULL,
     "the server's certificate and its chain, in PEM; SIGHUP reads the TLS files again"},
    {"--tls-key", &file_kind, FIELD(tls.key_file), NULL, "its private key, in PEM, not encrypted"},
    {"--tls-ca", &file_kind, FIELD(tls.authority_file), NULL,
     "ask clients for a certificate, and trust those signed by these authorities"},
    {"--tls-client-cert", &requirement_kind, FIELD(tls.requires_certificate), "optional",
     "whether a client must have a certificate"},
    {"--tls-login-from", &name_source_kind, FIELD(tls.names_by_common_name), "distinguished-name",
     "the part of a client's certificate that names its user, for EXTERNAL"},
    {"--memory-limit", &memory_size_kind, FIELD(limits.memory), "256M", "memory for messages"},
    {"--max-message-size", &message_size_kind, FIELD(limits.message_size), "16M",
     "largest message body accepted"},
    {"--max-transaction-size", &size_kind, FIELD(limits.transaction_size), NULL,
     "most that one transaction may publish (default and at most: half the memory limit)"},
    {"--max-connections", &count_kind, FIELD(amqp.connections), "65536", "AMQP connections"},
    {"--max-channels", &channels_kind, FIELD(amqp.channels), "2047", "channels on one connection"},
    {"--max-consumers", &count_kind, FIELD(limits.consumers), "65536", "consumers on one channel"},
    {"--max-queues", &count_kind, FIELD(limits.queues), "100000", "queues"},
    {"--max-exchanges", &count_kind, FIELD(limits.exchanges), "100000", "declared exchanges"},
    {"--max-bindings", &count_kind, FIELD(limits.bindings), "1000000", "bindings"},
    {"--max-table-depth", &depth_kind, FIELD(limits.table_depth), "64", "nesting of field tables"},
    {"--max-login-size", &login_size_kind, FIELD(amqp.login_bytes), "8K",
     "most that a client may send before it has logged in"},
    {"--handshake-timeout", &duration_kind, FIELD(amqp.handshake_ms), "10s",
     "time from a client's connect to connection.open, with TLS and the login"},
    {"--product", &text_kind, FIELD(amqp.product), "RabbitMQ", "product name announced to clients"},
    {"--product-version", &text_kind, FIELD(amqp.product_version), "3.13.7",
     "version announced to clients"},
    {"--log-level", &log_level_kind, FIELD(log_level), "info", "debug, info, warning or error"},
};

static const struct {
    const char *name;
    const char *remedy;
} unsupported_flags[] = {
    {"--config", "give each setting as a flag"},
};

int options_name_length(const char *argument)
{
    int length = 0;
    while (length < 64 && (isalnum((unsigned char)argument[length]) || argument[length] == '-' ||
                           argument[length] == '_'))
        length++;
    return length;
}

static bool is_flag(const char *argument, const char *name)
{
    size_t length = strcspn(argument, "=");
    return length == strlen(name) && strncmp(argument, name, length) == 0;
}

static const struct flag *find_flag(const char *argument)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (is_flag(argument, flags[i].name))
            return &flags[i];
    return NULL;
}

static bool refuse_argument(const char *argument, int position, struct problem *problem)
{
    if (*argument != '-')
        return problem_set(problem,
                           "argument %d of serve is not a flag; put quotes around a value that "
                           "has spaces, or see pgque-amqp serve --help",
                           position);
    for (size_t i = 0; i < COUNT_OF(unsupported_flags); i++)
        if (is_flag(argument, unsupported_flags[i].name))
            return problem_set(problem, "%s is not supported in this version; %s",
                               unsupported_flags[i].name, unsupported_flags[i].remedy);
    int length = options_name_length(argument);
    return problem_set(problem, "unknown flag %.*s%s; see pgque-amqp serve --help", length,
                       argument, argument[length] ? "..." : "");
}

static bool set_flag(struct options *options, const struct flag *flag, const char *value,
                     struct problem *problem)
{
    if (!value)
        return problem_set(problem, "%s needs a value; give %s", flag->name, flag->kind->expected);
    return flag->kind->parse(value, (char *)options + flag->field) ||
           problem_set(problem, "invalid value for %s; give %s", flag->name, flag->kind->expected);
}

static bool set_defaults(struct options *options, struct problem *problem)
{
    *options = (struct options){0};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].default_value &&
            !set_flag(options, &flags[i], flags[i].default_value, problem))
            return false;
    return true;
}

static const char *home_directory(void)
{
    const char *home = getenv("HOME");
    if (home && *home)
        return home;
    const struct passwd *account = getpwuid(geteuid());
    return account ? account->pw_dir : NULL;
}

/* NULL for a user who has no home. The XDG specification has a relative path ignored. */
static const char *default_data_dir(void)
{
    if (geteuid() == 0)
        return "/var/lib/pgque-amqp";
    const char *base = getenv("XDG_DATA_HOME");
    const char *below = "";
    if (!base || *base != '/') {
        base = home_directory();
        below = "/.local/share";
    }
    static char path[PATH_MAX];
    if (!base || snprintf(path, sizeof path, "%s%s/pgque-amqp", base, below) >= PATH_MAX)
        return NULL;
    return path;
}

static bool choose_storage(struct options *options, struct problem *problem)
{
    if (options->database && options->data_dir)
        return problem_set(problem, "--database and --data-dir exclude each other; give --database "
                                    "for an existing PostgreSQL, or --data-dir for a private one");
    if (options->database || options->data_dir)
        return true;
    options->data_dir = default_data_dir();
    return options->data_dir ||
           problem_set(problem, "there is no home directory to keep data in; give --data-dir");
}

static bool check_ports(const struct options *options, struct problem *problem)
{
    const struct tls_settings *tls = &options->tls;
    if (!options->listen.port && !options->tls_listen.port)
        return problem_set(problem,
                           "--listen is off; give --tls-listen, or clients cannot connect");
    if (options->tls_listen.port && (!tls->certificate_file || !tls->key_file))
        return problem_set(problem, "--tls-listen needs --tls-cert and --tls-key");
    if (!options->tls_listen.port &&
        (tls->certificate_file || tls->key_file || tls->authority_file))
        return problem_set(problem,
                           "TLS files are given, but no port uses them; give --tls-listen");
    if ((tls->requires_certificate || tls->names_by_common_name) && !tls->authority_file)
        return problem_set(problem, "clients' certificates cannot be checked; give --tls-ca");
    return true;
}

static bool choose_transaction_size(struct broker_limits *limits, struct problem *problem)
{
    if (!limits->transaction_size)
        limits->transaction_size = limits->memory / 2;
    return limits->transaction_size <= limits->memory / 2 ||
           problem_set(problem, "--max-transaction-size is more than half of --memory-limit; "
                                "lower the first or raise the second");
}

bool options_parse(struct options *options, int count, char *const *arguments,
                   struct problem *problem)
{
    if (!set_defaults(options, problem))
        return false;
    for (int i = 0; i < count; i++) {
        const struct flag *flag = find_flag(arguments[i]);
        if (!flag)
            return refuse_argument(arguments[i], i + 1, problem);
        const char *value = strchr(arguments[i], '=');
        if (value)
            value++;
        else if (i + 1 < count && strncmp(arguments[i + 1], "--", 2) != 0)
            value = arguments[++i];
        if (!set_flag(options, flag, value, problem))
            return false;
    }
    return check_ports(options, problem) && choose_transaction_size(&options->limits, problem) &&
           choose_storage(options, problem);
}

void options_print_help(FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const struct flag *flag = &flags[i];
        fprintf(out, "  %s %s\n      %s", flag->name, flag->kind->placeholder, flag->help);
        if (flag->default_value)
            fprintf(out, " (default %s)", flag->default_value);
        fputc('\n', out);
    }
}
