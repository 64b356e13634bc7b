#include "cli/settings/options.h"

#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "base/memory.h"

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

static bool choose_storage(struct server_settings *settings, struct problem *problem)
{
    if (settings->database && settings->data_dir)
        return problem_set(problem, "--database and --data-dir exclude each other; give --database "
                                    "for an existing PostgreSQL, or --data-dir for a private one");
    if (settings->database || settings->data_dir)
        return true;
    settings->data_dir = default_data_dir();
    return settings->data_dir ||
           problem_set(problem, "there is no home directory to keep data in; give --data-dir");
}

static bool check_ports(const struct server_settings *settings, struct problem *problem)
{
    const struct tls_settings *tls = &settings->tls;
    if (!settings->listen.port && !settings->tls_listen.port)
        return problem_set(problem,
                           "--listen is off; give --tls-listen, or clients cannot connect");
    if (settings->tls_listen.port && (!tls->certificate_file || !tls->key_file))
        return problem_set(problem, "--tls-listen needs --tls-cert and --tls-key");
    if (settings->https.port && (!tls->certificate_file || !tls->key_file))
        return problem_set(problem, "--https needs --tls-cert and --tls-key");
    if (!settings->tls_listen.port && !settings->https.port &&
        (tls->certificate_file || tls->key_file || tls->authority_file))
        return problem_set(
            problem, "TLS files are given, but no port uses them; give --tls-listen or --https");
    if ((tls->requires_certificate || tls->names_by_common_name) && !tls->authority_file)
        return problem_set(problem, "clients' certificates cannot be checked; give --tls-ca");
    return true;
}

static bool check_mechanisms(const struct server_settings *settings, struct problem *problem)
{
    const struct mechanisms *mechanisms = &settings->amqp.mechanisms;
    if (mechanisms->count > 1 || !mechanisms_have(mechanisms, MECHANISM_EXTERNAL) ||
        (settings->tls_listen.port && settings->tls.authority_file))
        return true;
    return problem_set(problem, "--auth-mechanisms has only EXTERNAL, so no client could log in; "
                                "give --tls-listen and --tls-ca");
}

static bool choose_transaction_size(struct broker_limits *limits, struct problem *problem)
{
    if (!limits->transaction_size)
        limits->transaction_size = limits->memory / 2;
    return limits->transaction_size <= limits->memory / 2 ||
           problem_set(problem, "--max-transaction-size is more than half of --memory-limit; "
                                "lower the first or raise the second");
}

static void choose_versions(struct amqp_settings *settings)
{
    const char *given = settings->product_version;
    settings->product_version = given ? given : AMQP_PRODUCT_VERSION;
    settings->api_version = given ? given : API_PRODUCT_VERSION;
}

bool options_complete(struct options *options, struct problem *problem)
{
    struct server_settings *settings = &options->server;
    choose_versions(&settings->amqp);
    settings->first_user.is_left_out = options->definitions_path && !settings->first_user.password;
    return check_ports(settings, problem) && check_mechanisms(settings, problem) &&
           choose_transaction_size(&settings->limits, problem) && choose_storage(settings, problem);
}

char *options_keep(struct options *options, char *text)
{
    options->texts = reallocate(options->texts, (options->text_count + 1) * sizeof(char *));
    return options->texts[options->text_count++] = text;
}

void options_free(struct options *options)
{
    for (size_t i = 0; i < options->text_count; i++)
        free(options->texts[i]);
    free(options->texts);
    json_decref(options->server.definitions);
}
