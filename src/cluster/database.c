#include "cluster/database.h"

#include "broker/auth/password.h"
#include "broker/configuration.h"
#include "broker/control/outage.h"
#include "broker/session/client.h"
#include "broker/topology/vhost_lifecycle.h"
#include "broker/vhost.h"
#include "codec/json.h"

enum { RETRY_MS = 250, AFTER_LOCK_MS = 1000, REPORT_AGAIN_MS = 10000 };

static void open_store(struct database *database)
{
    struct database_set *set = database->set;
    clock_refresh(&set->broker->clock);
    if (!database->bootstrap.vhost.size)
        memcpy(set->secret, database->bootstrap.secret, SECRET_SIZE);
    database->store =
        postgres_store_open(&database->bootstrap, set->settings.timeout_ms,
                            set->settings.publish_lanes, set->base, database->journal);
    postgres_store_set_doubt(database->store, set->is_in_doubt);
    set->first_opening = OPENING_DONE;
    first_user_free(&database->bootstrap.first_user);
    database->may_wait = false;
    set->opened(set);
}

static void run_bootstrap(void *context)
{
    struct database *database = context;
    database->is_bootstrapped = bootstrap_run(&database->bootstrap);
    database->is_away = !database->is_bootstrapped && database->may_wait &&
                        pg_is_away(database->bootstrap.conninfo, database->bootstrap.problem.text);
}

static void database_free(void *context)
{
    struct database *database = context;
    bootstrap_abandon(&database->bootstrap);
    first_user_free(&database->bootstrap.first_user);
    bytes_free(database->bootstrap.vhost);
    free(database->bootstrap.claim.terms.known);
    free((void *)database->bootstrap.conninfo);
    free((void *)database->bootstrap.node_name);
    free((void *)database->bootstrap.host);
    free(database);
}

static void note_outdated(struct database *database)
{
    const struct bootstrap *bootstrap = &database->bootstrap;
    if (bootstrap->vhost.size)
        problem_set(&database->set->outdated, "in the database of vhost '%.*s', %s",
                    PRINT_BYTES(bootstrap->vhost), bootstrap->problem.text);
    else
        database->set->outdated = bootstrap->problem;
}

/* A lock or a slow answer is waited for without a bound, as PostgreSQL is there. */
static void note_failure_at_start(struct database *database, int64_t now)
{
    struct database_set *set = database->set;
    if (database->bootstrap.has_given_up_waiting) {
        database->retry_at = now + AFTER_LOCK_MS;
    } else if (!database->is_away || now >= set->settings.wait_until) {
        set->first_opening = OPENING_FAILED;
        database->retry_at = NEVER;
        return;
    }
    set->first_opening = OPENING_WAITS;
    if (now - database->reported_at >= REPORT_AGAIN_MS) {
        database->reported_at = now;
        log_warning("waiting to start: %s; trying again", database->bootstrap.problem.text);
    }
}

static void on_bootstrapped(void *context)
{
    struct database *database = context;
    struct broker *broker = database->set->broker;
    int64_t now = clock_refresh(&broker->clock);
    database->opener = NULL;
    database->has_tried = true;
    database->retry_at = now + RETRY_MS;
    if (broker->stopping) {
        bootstrap_abandon(&database->bootstrap);
    } else if (database->is_bootstrapped) {
        open_store(database);
    } else if (database->set->first_opening != OPENING_DONE) {
        note_failure_at_start(database, now);
    } else if (database->bootstrap.is_outdated) {
        note_outdated(database);
    } else if (database->bootstrap.is_from_copy) {
        database->is_from_copy = true;
        database->retry_at = now;
    } else if (now - database->reported_at >= REPORT_AGAIN_MS) {
        database->reported_at = now;
        if (database->bootstrap.vhost.size)
            log_error("cannot open the database of vhost '%.*s': %s",
                      PRINT_BYTES(database->bootstrap.vhost), database->bootstrap.problem.text);
        else
            log_error("cannot join again: %s", database->bootstrap.problem.text);
    }
}

static struct database *create(struct database_set *set, struct bytes conninfo)
{
    const struct cluster_settings *settings = &set->settings;
    struct database *database = allocate_zeroed(sizeof *database);
    database->set = set;
    /* Copies, as an opener may outlast the settings. */
    database->bootstrap = (struct bootstrap){.conninfo = (const char *)bytes_copy(conninfo).data,
                                             .node_name = format_text("%s", settings->node_name),
                                             .host = format_text("%s", settings->host),
                                             .port = settings->port,
                                             .uses_tls = settings->uses_tls,
                                             .timeout_ms = settings->timeout_ms};
    journal_init(&database->own_journal, set->broker);
    return database;
}

static struct first_user hashed_copy(const struct first_user *user)
{
    struct first_user copy = first_user_copy(user);
    if (first_user_is_chosen(user)) {
        copy.hash = password_hash(bytes_of_text(user->password ? user->password : "guest"));
        copy.hashing = OWN_HASHING;
    }
    return copy;
}

struct database *database_create_main(struct database_set *set)
{
    struct database *database = create(set, bytes_of_text(set->settings.conninfo));
    database->journal = &set->broker->journal;
    database->bootstrap.first_user = hashed_copy(&set->settings.first_user);
    database->may_wait = set->settings.wait_until > set->broker->clock.now;
    return database;
}

static const json_t *former_terms(const struct database_set *set, struct bytes vhost)
{
    const json_t *former = json_array_get(
        set->former_placements, configuration_place_of(set->former_placements, "name", vhost));
    return bytes_equal(json_bytes(former, "name"), vhost) ? json_object_get(former, "terms") : NULL;
}

static struct terms join_terms(const json_t *given, const json_t *former)
{
    struct terms terms = {.first = json_integer_value(json_array_get(given, 0)),
                          .count = json_array_size(given) + json_array_size(former)};
    terms.known = allocate((terms.count + 1) * sizeof *terms.known);
    for (size_t i = 0; i < terms.count; i++)
        terms.known[i] = json_integer_value(
            i < json_array_size(given) ? json_array_get(given, i)
                                       : json_array_get(former, i - json_array_size(given)));
    return terms;
}

struct database *database_create_own(struct database_set *set, const json_t *placement)
{
    struct database *database = create(set, json_bytes(placement, "database"));
    struct bootstrap *bootstrap = &database->bootstrap;
    database->journal = &database->own_journal;
    bootstrap->vhost = bytes_copy(json_bytes(placement, "name"));
    bootstrap->claim.term = json_number_at(placement, "term");
    bootstrap->claim.terms =
        join_terms(json_object_get(placement, "terms"), former_terms(set, bootstrap->vhost));
    tenant_make_proof(set->secret, bootstrap->vhost, bootstrap->claim.proof);
    map_add(&set->own, &database->node, bootstrap->vhost);
    return database;
}

void database_open_soon(struct database *database)
{
    static const struct thread_calls calls = {run_bootstrap, on_bootstrapped, database_free};
    const struct broker *broker = database->set->broker;
    if (database->store || database->opener || database->is_from_copy ||
        broker->clock.now < database->retry_at || broker->stopping)
        return;
    database->is_bootstrapped = false;
    problem_set(&database->bootstrap.problem, "cannot start a thread");
    database->opener = thread_start(database->set->base, &calls, database);
}

void database_close(struct database *database, const char *reason)
{
    map_for_each (vhost, &database->set->broker->vhosts, struct vhost) {
        if (vhost->journal != database->journal)
            continue;
        vhost_close_clients(vhost, reason);
        vhost_destroy(vhost);
    }
    postgres_store_close(database->store);
    database->store = NULL;
    database->is_stopping = false;
}

void database_destroy(struct database *database)
{
    if (database->bootstrap.vhost.size)
        map_remove(&database->set->own, &database->node);
    journal_free(&database->own_journal);
    if (database->opener)
        thread_abandon(database->opener);
    else
        database_free(database);
}
