#include "cli/commands/bridge.h"

#include "base/memory.h"
#include "bridge/bridge.h"
#include "cli/client/trust.h"
#include "net/tls.h"

enum { AMQP_PORT = 5672, AMQPS_PORT = 5671, MOST_SUBJECTS = 1000 };

static const struct command_flag
    from_flag =
        {"--from", "URL",
         "the source, as amqp[s]://USER:PASSWORD@HOST:PORT/VHOST (default PGQUE_AMQP_FROM)"},
    to_flag = {"--to", "URL", "the target (default PGQUE_AMQP_TO)"},
    queue_flag = {"--queue", "NAME", "move this queue's messages to its namesake; may be repeated"},
    exchange_flag = {"--exchange", "NAME",
                     "copy what is published to this exchange to its namesake; may be repeated"},
    binding_flag = {"--binding-key", "KEY",
                    "follow the --exchange before it for this key only; may be repeated"},
    until_empty_flag = {"--until-empty", NULL, "end when the source has no message left"},
    keep_keys_flag =
        {"--keep-keys", NULL,
         "keep the routing keys of a --queue's messages where their origin is not kept"},
    drop_origin_flag = {"--drop-origin", NULL,
                        "do not keep their exchange, routing key and x-death counts"},
    renumber_flag = {"--renumber", NULL, "copy a stream although the target has used its offsets"},
    drop_user_flag = {"--drop-user-id", NULL, "remove a user_id that is not the target's login"},
    drop_unroutable_flag = {"--drop-unroutable", NULL,
                            "drop an --exchange's messages that the target has no binding for"},
    prefetch_flag = {"--prefetch", "N", "messages on their way for each name (default 2000)"},
    heartbeat_flag = {"--heartbeat", "SECONDS",
                      "reconnect after twice this much silence (default 30)"},
    authority_flag = {"--ca", "FILE",
                      "for amqps, trust these authorities, in PEM, and not the system's"},
    certificate_flag = {"--cert", "FILE", "for amqps, the client's certificate chain, in PEM"},
    key_flag = {"--key", "FILE", "its key, if that is not in the same file"};

static const struct {
    const struct command_flag *flag, *needs;
} dependent_flags[] = {{&keep_keys_flag, &queue_flag},
                       {&drop_origin_flag, &queue_flag},
                       {&renumber_flag, &queue_flag},
                       {&drop_unroutable_flag, &exchange_flag}};

/* What a URI of the settings borrows. */
struct location {
    struct url url;
    char *vhost;
};

struct plan {
    struct bridge_settings settings;
    struct location from, to;
    const char **keys;
};

static bool read_vhost(struct location *location)
{
    const char *path = location->url.path;
    location->vhost = url_decode(strlen(path) > 1 ? path + 1 : "/");
    return location->vhost && strlen(location->vhost) <= MOST_NAME_BYTES;
}

static bool load_tls(struct invocation *invocation, struct plan *plan)
{
    const char *certificate = invocation_flag(invocation, &certificate_flag);
    const char *key = arguments_value(&invocation->arguments, &key_flag, certificate);
    if (key && !certificate)
        return problem_set(&invocation->problem, "--key has no certificate; give --cert too");
    SSL_CTX *tls = trust_load(invocation_flag(invocation, &authority_flag), &invocation->problem);
    plan->settings.tls = tls;
    if (!tls)
        return false;
    SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_default_passwd_cb(tls, tls_give_no_passphrase);
    if (certificate && !(SSL_CTX_use_certificate_chain_file(tls, certificate) &&
                         SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM) &&
                         SSL_CTX_check_private_key(tls)))
        return problem_set(&invocation->problem,
                           "cannot use --cert %s with the key in %s: %s; give both in PEM, and "
                           "not encrypted",
                           certificate, key, tls_error_text());
    return true;
}

static bool read_endpoint(struct invocation *invocation, struct plan *plan, bool is_source)
{
    const struct command_flag *flag = is_source ? &from_flag : &to_flag;
    struct location *location = is_source ? &plan->from : &plan->to;
    const char *text = arguments_value(&invocation->arguments, flag,
                                       getenv(is_source ? "PGQUE_AMQP_FROM" : "PGQUE_AMQP_TO"));
    const struct url *url = &location->url;
    if (!text || !url_parse(&location->url, text) || !read_vhost(location) ||
        (strcasecmp(url->scheme, "amqp") != 0 && strcasecmp(url->scheme, "amqps") != 0))
        return problem_set(&invocation->problem,
                           "%s is %s; give amqp[s]://USER:PASSWORD@HOST:PORT/VHOST, with each "
                           "part percent-encoded",
                           flag->name, text ? "not an AMQP URL" : "missing");
    bool is_secure = strcasecmp(url->scheme, "amqps") == 0;
    if (is_secure && !plan->settings.tls && !load_tls(invocation, plan))
        return false;
    bool is_external = is_secure && invocation_flag(invocation, &certificate_flag);
    char *default_user = is_external ? NULL : "guest";
    int default_port = is_secure ? AMQPS_PORT : AMQP_PORT;
    struct uri *uri = is_source ? &plan->settings.from : &plan->settings.to;
    *uri = uri_empty();
    uri->is_secure = is_secure;
    uri->host = url->host;
    uri->port = (uint16_t)(url->port ? url->port : default_port);
    uri->vhost = location->vhost;
    uri->user = url->user ? url->user : default_user;
    uri->password = url->password;
    uri->mechanisms = uri->user ? URI_PLAIN : URI_EXTERNAL;
    return true;
}

static bool add_subject(struct bridge_settings *settings, struct subject subject,
                        struct problem *problem)
{
    if (!*subject.name || strlen(subject.name) > MOST_BRIDGED_NAME_BYTES)
        return problem_set(problem, "a name is empty or too long; give 1 to %d bytes",
                           MOST_BRIDGED_NAME_BYTES);
    if (settings->subject_count == MOST_SUBJECTS)
        return problem_set(problem, "more than %d names; run several bridges", MOST_SUBJECTS);
    for (size_t i = 0; i < settings->subject_count; i++)
        if (settings->subjects[i].is_exchange == subject.is_exchange &&
            strcmp(settings->subjects[i].name, subject.name) == 0)
            return problem_set(problem, "a name is given twice, which would mix its messages' "
                                        "order; give it once");
    settings->subjects[settings->subject_count++] = subject;
    return true;
}

static bool read_subjects(const struct arguments *arguments, struct plan *plan,
                          struct problem *problem)
{
    struct bridge_settings *settings = &plan->settings;
    settings->subjects = allocate_zeroed((arguments->given_count + 1) * sizeof(struct subject));
    plan->keys = allocate_zeroed((arguments->given_count + 1) * sizeof(char *));
    struct subject *last = NULL;
    for (size_t i = 0, keys = 0; i < arguments->given_count; i++) {
        struct given_flag given = arguments->given[i];
        if (given.flag == &queue_flag || given.flag == &exchange_flag) {
            last = &settings->subjects[settings->subject_count];
            struct subject subject = {given.value, given.flag == &exchange_flag, plan->keys + keys,
                                      0};
            if (!add_subject(settings, subject, problem))
                return false;
        } else if (given.flag == &binding_flag) {
            if (!last || !last->is_exchange || strlen(given.value) > MOST_NAME_BYTES)
                return problem_set(problem, "a --binding-key is misplaced or too long; put it "
                                            "after its --exchange, with at most 255 bytes");
            plan->keys[keys++] = given.value;
            last->key_count++;
        }
    }
    return last || problem_set(problem, "nothing to move; give --queue NAME or --exchange NAME");
}

static bool read_number(struct invocation *invocation, const struct command_flag *flag,
                        const char *absent, uint16_t *number)
{
    int64_t value;
    const char *text = arguments_value(&invocation->arguments, flag, absent);
    if (!bytes_to_integer(bytes_of_text(text), &value) || value < 1 || value > UINT16_MAX)
        return problem_set(&invocation->problem, "%s is not valid; give a number from 1 to 65535",
                           flag->name);
    *number = (uint16_t)value;
    return true;
}

static bool check_plan(struct invocation *invocation, const struct plan *plan)
{
    const struct uri *from = &plan->settings.from, *to = &plan->settings.to;
    if (strcasecmp(from->host, to->host) == 0 && from->port == to->port &&
        strcmp(from->vhost, to->vhost) == 0)
        return problem_set(&invocation->problem,
                           "--from and --to are the same vhost; give two different ones");
    for (size_t i = 0; i < COUNT_OF(dependent_flags); i++)
        if (invocation_flag(invocation, dependent_flags[i].flag) &&
            !invocation_flag(invocation, dependent_flags[i].needs))
            return problem_set(&invocation->problem, "%s is for %s; leave it out",
                               dependent_flags[i].flag->name, dependent_flags[i].needs->name);
    if (!plan->settings.tls &&
        (invocation_flag(invocation, &authority_flag) ||
         invocation_flag(invocation, &certificate_flag) || invocation_flag(invocation, &key_flag)))
        return problem_set(&invocation->problem,
                           "--ca, --cert and --key are for TLS; begin a URL with amqps://");
    return true;
}

static bool run_bridge(struct invocation *invocation)
{
    struct plan plan = {
        .settings = {.until_empty = invocation_flag(invocation, &until_empty_flag),
                     .keeps_keys = invocation_flag(invocation, &keep_keys_flag),
                     .drops_origin = invocation_flag(invocation, &drop_origin_flag),
                     .renumbers = invocation_flag(invocation, &renumber_flag),
                     .drops_user_id = invocation_flag(invocation, &drop_user_flag),
                     .drops_unroutable = invocation_flag(invocation, &drop_unroutable_flag)}};
    bool is_valid =
        read_endpoint(invocation, &plan, true) && read_endpoint(invocation, &plan, false) &&
        read_subjects(&invocation->arguments, &plan, &invocation->problem) &&
        read_number(invocation, &prefetch_flag, "2000", &plan.settings.prefetch) &&
        read_number(invocation, &heartbeat_flag, "30", &plan.settings.heartbeat_seconds) &&
        check_plan(invocation, &plan);
    if (!is_valid)
        invocation->failure_status = EXIT_USAGE;
    bool is_done = is_valid && bridge_run(&plan.settings, &invocation->problem);
    url_free(&plan.from.url);
    url_free(&plan.to.url);
    free(plan.from.vhost);
    free(plan.to.vhost);
    free(plan.settings.subjects);
    free((void *)plan.keys);
    SSL_CTX_free(plan.settings.tls);
    return is_done;
}

const struct command bridge_commands[] = {
    {"bridge",
     "",
     "move messages from one broker to another",
     run_bridge,
     {&from_flag, &to_flag, &queue_flag, &exchange_flag, &binding_flag, &until_empty_flag,
      &keep_keys_flag, &drop_origin_flag, &renumber_flag, &drop_user_flag, &drop_unroutable_flag,
      &prefetch_flag, &heartbeat_flag, &authority_flag, &certificate_flag, &key_flag}},
    {0},
};
