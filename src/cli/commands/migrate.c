#include "cli/commands/migrate.h"

#include <strings.h>

#include "cli/commands/definitions.h"
#include "cli/migrate/migration.h"
#include "client/uri.h"

enum { MOST_QUIET_SECONDS = 100000000 };

static const struct command_flag api_flags[SIDE_COUNT] = {
    {"--from", "URL",
     "RabbitMQ's API, as http[s]://USER:PASSWORD@HOST:PORT (default PGQUE_AMQP_FROM)"},
    {"--to", "URL", "this server's API (default PGQUE_AMQP_TO)"}};
static const struct command_flag amqp_flags[SIDE_COUNT] = {
    {"--from-amqp", "URL", "amqp[s]://HOST:PORT, if not the API's host and its listener's port"},
    {"--to-amqp", "URL", "the same for this server"}};
static const struct command_flag
    quiet_flag = {"--quiet-for", "SECONDS",
                  "end when nothing has happened on RabbitMQ for this long (default 10)"},
    renumber_flag = {"--renumber", NULL,
                     "copy a stream although its offsets are taken here, and give it later ones"},
    authority_flag = {"--ca", "FILE",
                      "for https and amqps, trust these authorities, in PEM, and not the system's"};

static bool is_api_url(const char *text)
{
    struct url url;
    bool is_valid = url_parse(&url, text) &&
                    (strcasecmp(url.scheme, "http") == 0 || strcasecmp(url.scheme, "https") == 0);
    url_free(&url);
    return is_valid;
}

/* NULL if it is fit. */
static const char *fault_of_amqp_url(const char *text)
{
    struct uri uri;
    struct problem ignored;
    const char *fault = NULL;
    if (!uri_parse(&uri, bytes_of_text(text), &ignored) || uri_is_local(&uri))
        fault = "is not an AMQP URL";
    else if (uri.vhost && *uri.vhost)
        fault = "names a vhost, but all of them are migrated";
    uri_free(&uri);
    return fault;
}

static bool read_side(struct invocation *invocation, struct migration_settings *settings,
                      enum side side)
{
    const char *api = arguments_value(&invocation->arguments, &api_flags[side],
                                      getenv(side == FROM ? "PGQUE_AMQP_FROM" : "PGQUE_AMQP_TO"));
    const char *amqp = invocation_flag(invocation, &amqp_flags[side]);
    settings->api_urls[side] = api;
    settings->amqp_urls[side] = amqp;
    if (!api || !is_api_url(api))
        return problem_set(&invocation->problem,
                           "%s is %s; give http[s]://USER:PASSWORD@HOST:PORT, with the password "
                           "percent-encoded",
                           side_flag(side), api ? "not the URL of a management API" : "missing");
    const char *fault = amqp ? fault_of_amqp_url(amqp) : NULL;
    return !fault || problem_set(&invocation->problem, "%s %s; give amqp[s]://HOST:PORT",
                                 amqp_flags[side].name, fault);
}

static bool read_quiet_time(struct invocation *invocation, struct migration_settings *settings)
{
    int64_t seconds;
    const char *text = arguments_value(&invocation->arguments, &quiet_flag, "10");
    if (!bytes_to_integer(bytes_of_text(text), &seconds) || seconds < 1 ||
        seconds > MOST_QUIET_SECONDS)
        return problem_set(&invocation->problem,
                           "--quiet-for is not valid; give a number of seconds, at least 1");
    settings->quiet_ms = seconds * 1000;
    return true;
}

static bool run_migrate(struct invocation *invocation)
{
    static struct migration_settings settings; /* a round that is abandoned may still read them */
    settings = (struct migration_settings){
        .authority_file = invocation_flag(invocation, &authority_flag),
        .knows_longest_delay = invocation_flag(invocation, &quiet_flag),
        .skips_unsupported = invocation_flag(invocation, &skip_unsupported_flag),
        .renumbers = invocation_flag(invocation, &renumber_flag),
        .is_dry_run = invocation_flag(invocation, &dry_run_flag)};
    if (read_side(invocation, &settings, FROM) && read_side(invocation, &settings, TO) &&
        read_quiet_time(invocation, &settings))
        return migration_run(&settings, &invocation->problem);
    invocation->failure_status = EXIT_USAGE;
    return false;
}

const struct command migrate_commands[] = {
    {"migrate",
     "",
     "take over a RabbitMQ's definitions and messages, until it is needed no more",
     run_migrate,
     {&api_flags[FROM], &api_flags[TO], &dry_run_flag, &skip_unsupported_flag, &quiet_flag,
      &renumber_flag, &amqp_flags[FROM], &amqp_flags[TO], &authority_flag}},
    {0},
};
