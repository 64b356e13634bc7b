#include "store/catalog/bootstrap.h"

#include <unistd.h>

#include "base/memory.h"
#include "store/catalog/install.h"

enum { ATTEMPTS = 30, PAUSE_US = 100000, MOST_DOUBLINGS = 8 };

const struct pg_role roles[ROLE_COUNT] = {
    [ROLE_WRITER] = {"writer", "pgque-amqp writer", "20ms"},
    [ROLE_CATALOG_WRITER] = {"writer-catalog", "pgque-amqp writer-catalog", "1s"},
    [ROLE_LARGE_WRITER] = {"writer-large", "pgque-amqp writer-large", "1s"},
    [ROLE_RETRY_WRITER] = {"writer-retry", "pgque-amqp writer-retry", "1s"},
    [ROLE_READER] = {"reader", "pgque-amqp reader", "1ms"},
    [ROLE_LONG_READER] = {"reader-long", "pgque-amqp long reader", "1ms"},
    [ROLE_WATCHER] = {"watcher", "pgque-amqp watcher", "1ms"},
    [ROLE_TICKER] = {"ticker", "pgque-amqp keeper", "500ms"},
    [ROLE_MAINTENANCE] = {"maintenance", "pgque-amqp janitor", "50ms"},
    [ROLE_REPORTS] = {"reports", "pgque-amqp inquirer", "2s"},
    [ROLE_HEARTBEAT] = {"heartbeat", "pgque-amqp warden", "500ms"},
};

/* Leaves a transaction open. 0 on failure. */
static int64_t begin_on_backend(struct blocking *session, struct problem *problem)
{
    if (!blocking_script(session, "begin isolation level read committed", problem))
        return 0;
    PGresult *result = blocking_query(session, "backend", NULL, problem);
    struct row row = row_of(result, 0);
    int64_t pid = result ? row_integer(&row) : 0;
    PQclear(result);
    return pid;
}

/* A pooler in transaction mode lends the backend that `first` has just used to `second`. */
static bool check_sessions_last(struct blocking *first, struct blocking *second,
                                struct problem *problem)
{
    int64_t before = begin_on_backend(first, problem);
    if (!before || !blocking_script(first, "rollback", problem))
        return false;
    int64_t other = begin_on_backend(second, problem);
    if (!other)
        return false;
    bool are_kept = other != before && begin_on_backend(first, problem) == before &&
                    blocking_script(first, "rollback", problem);
    return blocking_script(second, "rollback", problem) &&
           (are_kept ||
            problem_set(problem,
                        "the database is behind a pooler in transaction mode, where locks and "
                        "prepared statements do not last; connect directly, or in session mode"));
}

/* Two or more, of which some may be open. Each has our settings as soon as that is safe, as a
 * role's timeouts may be short. The caller closes them, after a failure too. */
static bool connect_all(PGconn **connections, const struct pg_role *for_roles, size_t count,
                        const char *conninfo, int64_t timeout_ms, bool *has_met_silence,
                        struct problem *problem)
{
    for (size_t i = 0; i < count; i++) {
        if (connections[i])
            continue;
        struct problem cause;
        struct pg_address first = pg_address_of(connections[0]);
        connections[i] = pg_connect(conninfo, for_roles[i].application_name, &first, &cause);
        if (!connections[i])
            return problem_set(problem,
                               "cannot connect to PostgreSQL: %s; check --database, and that the "
                               "database exists and is running on a primary",
                               cause.text);
        struct blocking earlier = {connections[0], .timeout_ms = timeout_ms};
        struct blocking later = {connections[i], .timeout_ms = timeout_ms};
        if (i == 1 && !(check_sessions_last(&earlier, &later, problem) &&
                        pg_apply_settings(connections[0], problem))) {
            *has_met_silence = earlier.has_met_silence || later.has_met_silence;
            return false;
        }
        if (i >= 1 && !pg_apply_settings(connections[i], problem))
            return false;
    }
    return true;
}

static PGresult *ask_to_join(struct bootstrap *bootstrap, struct blocking *session)
{
    struct parameters parameters = {0};
    parameter_bytes(&parameters, bytes_of_text(bootstrap->node_name));
    if (bootstrap->vhost.size) {
        parameter_bytes(&parameters, bytes_at(bootstrap->claim.proof, SECRET_SIZE));
        parameter_bytes(&parameters, bootstrap->vhost);
        parameter_integer(&parameters, bootstrap->claim.term);
        parameter_integer(&parameters, bootstrap->found_term);
    } else {
        parameter_bytes(&parameters, bytes_of_text(bootstrap->host));
        parameter_integer(&parameters, bootstrap->port);
        parameter_integer(&parameters, bootstrap->uses_tls);
    }
    return blocking_query(session, bootstrap->vhost.size ? "take_over" : "join", &parameters,
                          &bootstrap->problem);
}

static void explain(struct bootstrap *bootstrap, const char *verdict)
{
    const char *cause = "another pgque-amqp server has the same address in this database; stop it "
                        "first, or give each its own with --listen or --advertise";
    if (strcmp(verdict, "tenant") == 0)
        cause = "this database belongs to one vhost; point --database at the main one";
    else if (strcmp(verdict, "foreign") == 0)
        cause = "the database belongs to another vhost, or is a main one";
    else if (bootstrap->vhost.size)
        cause = "another server still has the database";
    problem_set(&bootstrap->problem, "%s", cause);
}

/* The backends of a server that was just killed may need a moment to end. */
static bool join(struct bootstrap *bootstrap, struct blocking *session)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++, usleep(PAUSE_US)) {
        PGresult *result = ask_to_join(bootstrap, session);
        if (!result)
            return false;
        const char *verdict = PQgetvalue(result, 0, 0);
        bool has_joined = strcmp(verdict, "joined") == 0;
        bool may_change = strcmp(verdict, "taken") == 0;
        explain(bootstrap, verdict);
        PQclear(result);
        if (!may_change)
            return has_joined;
    }
    return false;
}

static bool read_membership(struct bootstrap *bootstrap, struct blocking *session)
{
    PGresult *result = blocking_query(session, "membership", NULL, &bootstrap->problem);
    if (!result)
        return false;
    struct row row = row_of(result, 0);
    bootstrap->membership.node = row_integer(&row);
    bootstrap->membership.timeline = row_integer(&row);
    bootstrap->txid = row_integer(&row);
    struct bytes secret = row_bytes(&row);
    bool is_whole = secret.size == SECRET_SIZE;
    if (is_whole)
        bytes_put(bootstrap->secret, secret);
    PQclear(result);
    return is_whole || problem_set(&bootstrap->problem,
                                   "pgque_amqp.server.secret must have %d bytes", SECRET_SIZE);
}

/* Before anything is installed there, and with few connections, as it may be another's. */
static bool may_take(struct bootstrap *bootstrap, int64_t timeout_ms, bool *has_met_silence)
{
    struct problem *problem = &bootstrap->problem;
    if (!connect_all(bootstrap->connections, roles, 2, bootstrap->conninfo, timeout_ms,
                     has_met_silence, problem))
        return false;
    struct blocking session = {bootstrap->connections[0], .timeout_ms = timeout_ms};
    enum tenant_verdict verdict = tenant_judge(&session, bootstrap->vhost, &bootstrap->claim,
                                               &bootstrap->found_term, problem);
    *has_met_silence = session.has_met_silence;
    bootstrap->is_from_copy = verdict == TENANT_OF_ANOTHER_MAIN;
    if (verdict == TENANT_FOREIGN)
        explain(bootstrap, "foreign");
    return verdict == TENANT_FREE;
}

bool bootstrap_run(struct bootstrap *bootstrap)
{
    struct problem *problem = &bootstrap->problem;
    PGconn **connections = bootstrap->connections;
    size_t count = bootstrap->vhost.size ? ROLE_HEARTBEAT : ROLE_COUNT;
    int64_t timeout_ms = bootstrap->timeout_ms << bootstrap->doublings;
    bool has_met_silence = false;
    bool is_connected =
        (!bootstrap->vhost.size || may_take(bootstrap, timeout_ms, &has_met_silence)) &&
        connect_all(connections, roles, count, bootstrap->conninfo, timeout_ms, &has_met_silence,
                    problem);
    struct blocking last = {connections[count - 1], .timeout_ms = timeout_ms};
    bool is_open = is_connected && install(&last, problem) &&
                   first_user_create(&bootstrap->first_user, &last, problem) &&
                   check_servable(&last, problem) && join(bootstrap, &last) &&
                   read_membership(bootstrap, &last) && blocking_script(&last, "commit", problem);
    has_met_silence |= last.has_met_silence;
    bootstrap->has_given_up_waiting = has_met_silence || last.has_met_lock;
    bootstrap->is_outdated = last.has_met_newer_schema;
    if (has_met_silence && bootstrap->doublings < MOST_DOUBLINGS)
        bootstrap->doublings++;
    if (is_open)
        bootstrap->doublings = 0;
    else
        bootstrap_abandon(bootstrap);
    return is_open;
}

void bootstrap_abandon(struct bootstrap *bootstrap)
{
    for (size_t i = 0; i < ROLE_COUNT; i++) {
        PQfinish(bootstrap->connections[i]);
        bootstrap->connections[i] = NULL;
    }
}

bool bootstrap_probe(const char *conninfo, int64_t timeout_ms, struct problem *problem)
{
    if (!pg_check_conninfo(conninfo, "'database'", problem))
        return false;
    static const struct pg_role probes[] = {{.application_name = "pgque-amqp probe"},
                                            {.application_name = "pgque-amqp probe"}};
    PGconn *pair[COUNT_OF(probes)] = {0};
    bool is_fit = connect_all(pair, probes, COUNT_OF(probes), conninfo, timeout_ms, &(bool){false},
                              problem) &&
                  check_unused(&(struct blocking){pair[0], .timeout_ms = timeout_ms}, problem);
    PQfinish(pair[0]);
    PQfinish(pair[1]);
    return is_fit;
}
