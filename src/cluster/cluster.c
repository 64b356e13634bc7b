#include "cluster/cluster.h"

#include "broker/vhost.h"
#include "cluster/copy.h"
#include "cluster/event_relay.h"
#include "cluster/forward.h"
#include "cluster/forwarded.h"
#include "cluster/instance.h"
#include "cluster/owner_lookup.h"
#include "cluster/placement.h"
#include "cluster/probe.h"
#include "cluster/relay.h"
#include "cluster/status.h"
#include "cluster/user_counts.h"
#include "store/catalog/install.h"

enum {
    REVIEW_MS = 250,
    FROZEN_MS = 400,
    SILENCE_MS = 1000,
    LAST_TERM_MS = 1000,
    OWN_SAVES_MS = 5000
};

/* A server on a copy of the database knows the secret too. One of release 0.1.0 sends no token. */
static bool is_from_node(const struct cluster *cluster, const json_t *request)
{
    const json_t *token = json_object_get(request, "caller");
    const json_t *nodes = configuration_list(cluster->broker, "nodes");
    for (size_t i = 0; token && i < json_array_size(nodes); i++)
        if (json_equal(token, json_object_get(json_array_get(nodes, i), "token")))
            return true;
    return !token;
}

static void serve_rpc(struct cluster *cluster, struct node_rpc *rpc, json_t *request)
{
    if (json_number_at(request, "version") > configuration_version(cluster->broker)) {
        if (cluster->databases.main->store)
            postgres_store_refresh(cluster->databases.main->store);
        node_rpc_reply(rpc, json_object());
    } else if (!is_from_node(cluster, request))
        node_rpc_reply(rpc, json_object());
    else if (bytes_are(json_bytes(request, "kind"), "client"))
        owner_lookup_answer(cluster, rpc, request);
    else if (bytes_are(json_bytes(request, "kind"), "events"))
        event_relay_answer(cluster, rpc, request);
    else if (bytes_are(json_bytes(request, "kind"), "user_counts"))
        user_counts_answer(cluster, rpc, request);
    else if (bytes_are(json_bytes(request, "kind"), "status"))
        status_answer(cluster, rpc);
    else
        forwarded_answer(cluster, rpc, request);
}

static void review_lease(struct cluster *cluster)
{
    struct clock *clock = &cluster->broker->clock;
    int64_t lease = postgres_store_lease(cluster->databases.main->store);
    bool is_in_doubt = clock->now >= lease;
    if (is_in_doubt == cluster->databases.is_in_doubt)
        return;
    cluster->databases.is_in_doubt = is_in_doubt;
    cluster->silent_until = clock->now > lease + FROZEN_MS ? clock->now + SILENCE_MS : 0;
    timer_set(clock, &cluster->lease_timer, is_in_doubt ? cluster->silent_until : lease);
    postgres_store_set_doubt(cluster->databases.main->store, is_in_doubt);
    map_for_each (database, &cluster->databases.own, struct database)
        if (database->store)
            postgres_store_set_doubt(database->store, is_in_doubt);
}

static void show_lease(struct cluster *cluster)
{
    int64_t lease = postgres_store_lease(cluster->databases.main->store);
    if (cluster->databases.is_in_doubt || (lease == cluster->shown_lease && !cluster->is_leaving))
        return;
    cluster->shown_lease = lease;
    map_for_each (database, &cluster->databases.own, struct database) {
        const json_t *placement =
            configuration_placement(cluster->broker, database->bootstrap.vhost);
        const json_t *terms = json_object_get(placement, "terms");
        int64_t term = json_number_at(placement, "term");
        if (database->store && term == database->bootstrap.claim.term)
            postgres_store_show_lease(
                database->store, lease, term,
                json_integer_value(json_array_get(terms, json_array_size(terms) - 1)));
    }
}

/* It has only to wake the loop. */
static void on_lease_due(struct timer *timer)
{
    struct cluster *cluster = CONTAINER_OF(timer, struct cluster, lease_timer);
    if (cluster->databases.main->store &&
        postgres_store_lease(cluster->databases.main->store) > cluster->broker->clock.now)
        timer_set(&cluster->broker->clock, timer,
                  postgres_store_lease(cluster->databases.main->store));
}

bool cluster_lets_write(const struct cluster *cluster)
{
    return cluster->broker->clock.now >= cluster->silent_until;
}

static void start_over(struct cluster *cluster, const struct problem *failure)
{
    cluster->failure = *failure;
    cluster->has_failed = true;
    if (!cluster->broker->stopping)
        log_warning("%s; carrying on from what the database has", cluster->failure.text);
    map_for_each (database, &cluster->databases.own, struct database)
        database_close(database, cluster->failure.text);
    database_close(cluster->databases.main, cluster->failure.text);
    if (!cluster_lets_write(cluster))
        links_abort(cluster->links);
    cluster->silent_until = 0;
    json_decref(cluster->databases.former_placements);
    cluster->databases.former_placements =
        json_incref(configuration_list(cluster->broker, "placements"));
    configuration_distrust(cluster->broker);
    instance_review_start_over(cluster->instance_review);
    database_open_soon(cluster->databases.main);
}

static bool is_relayed_by_leaving_node(const struct connection *connection)
{
    const json_t *node =
        configuration_node(connection->server->broker, connection->peer.relaying_node);
    return connection->state == CONNECTION_OPEN &&
           json_is_true(json_object_get(node, "is_leaving"));
}

static void note_configuration(struct cluster *cluster)
{
    cluster->seen_version = configuration_version(cluster->broker);
    check_schema_version(0, json_number_at(cluster->broker->configuration, "least_version"),
                         &cluster->databases.outdated);
    cluster->is_settling = true;
    copy_review(cluster);
    node_rpcs_review(cluster);
    relays_review(cluster);
    status_review(cluster);
    user_counts_review(cluster);
    links_shut_down_some(cluster->links, is_relayed_by_leaving_node);
}

static void on_review_due(struct timer *timer)
{
    struct cluster *cluster = CONTAINER_OF(timer, struct cluster, review_timer);
    database_open_soon(cluster->databases.main);
    if (cluster_has_joined(cluster)) {
        placement_review(cluster);
        placement_rebalance(cluster);
    }
    cluster_set_timer(cluster, timer, REVIEW_MS);
}

/* It first records the term with which the main database has answered this server's leaving, so
 * that a copy of that database from before is known for one. */
static void stop_own_store(const struct cluster *cluster, struct database *database)
{
    if (postgres_store_recorded_term(database->store) > database->bootstrap.claim.term ||
        cluster->broker->clock.now >= cluster->leaving_since + LAST_TERM_MS)
        postgres_store_stop(database->store);
}

/* Vhosts' own stores stop first, or their next owner would cut their saves short. But one whose
 * database is away must not hold up the other vhosts for long. */
static void stop_main_store(struct cluster *cluster, bool has_own_store)
{
    if (has_own_store && cluster->broker->clock.now < cluster->leaving_since + OWN_SAVES_MS)
        return;
    if (has_own_store) {
        problem_set(&cluster->failure, "a vhost's own database did not take the last save");
        cluster->has_failed = true;
    }
    postgres_store_stop(cluster->databases.main->store);
}

void cluster_flush(struct cluster *cluster)
{
    struct database *main = cluster->databases.main;
    clock_refresh(&cluster->broker->clock);
    if (main->store && postgres_store_failure(main->store))
        start_over(cluster, postgres_store_failure(main->store));
    if (cluster->seen_version != configuration_version(cluster->broker))
        note_configuration(cluster);
    user_counts_flush(cluster);
    instance_review_advance(cluster->instance_review);
    event_relay_flush(cluster);
    bool has_own_store = false;
    map_for_each (database, &cluster->databases.own, struct database) {
        if (!database->store)
            continue;
        if (cluster->is_leaving)
            stop_own_store(cluster, database);
        postgres_store_flush(database->store);
        cluster->is_settling |= postgres_store_failure(database->store) != NULL;
        has_own_store |= !postgres_store_has_stopped(database->store);
    }
    if (main->store) {
        review_lease(cluster);
        show_lease(cluster);
        if (cluster->is_leaving)
            stop_main_store(cluster, has_own_store);
        postgres_store_flush(main->store);
    }
    if (cluster->is_settling)
        placement_review(cluster);
}

static void on_database_opened(struct database_set *databases)
{
    struct cluster *cluster = CONTAINER_OF(databases, struct cluster, databases);
    cluster->is_settling = true;
    timer_set_by(&cluster->broker->clock, &cluster->lease_timer,
                 greater(cluster->broker->clock.now, cluster->silent_until));
}

struct cluster *cluster_join(const struct cluster_settings *settings, struct links *links,
                             struct api *api)
{
    struct amqp_server *server = links->server;
    struct cluster *cluster = allocate(sizeof *cluster);
    *cluster = (struct cluster){.links = links,
                                .broker = server->broker,
                                .api = api,
                                .databases =
                                    {
                                        .settings = *settings,
                                        .broker = server->broker,
                                        .base = links->base,
                                        .opened = on_database_opened,
                                    },
                                .serve_rpc = serve_rpc,
                                .lease_timer.fire = on_lease_due,
                                .review_timer.fire = on_review_due};
    list_init(&cluster->rpcs);
    list_init(&cluster->unproven_rpcs);
    list_init(&cluster->relays);
    list_init(&cluster->forwards);
    list_init(&cluster->probes);
    list_init(&cluster->counterparts);
    list_init(&cluster->status.calls);
    cluster->instance_review = instance_review_create(cluster);
    event_relay_start(cluster);
    pg_set_defaults();
    cluster->databases.main = database_create_main(&cluster->databases);
    database_open_soon(cluster->databases.main);
    server->cluster = cluster;
    server->seeks_owner = owner_lookup_set;
    api->forwarder = &cluster_forwarder;
    links->accept_server = node_rpc_accept;
    cluster_set_timer(cluster, &cluster->review_timer, REVIEW_MS);
    return cluster;
}

bool cluster_has_joined(const struct cluster *cluster)
{
    return cluster->databases.first_opening == OPENING_DONE;
}

bool cluster_is_waiting(const struct cluster *cluster)
{
    return cluster->databases.first_opening == OPENING_WAITS;
}

bool cluster_is_healthy(const struct cluster *cluster)
{
    return cluster->databases.main->store &&
           postgres_store_is_healthy(cluster->databases.main->store) &&
           configuration_version(cluster->broker);
}

bool cluster_holds_lease(const struct cluster *cluster)
{
    struct postgres_store *store = cluster->databases.main->store;
    return store && cluster->broker->clock.now < postgres_store_lease(store);
}

bool cluster_may_dial(const struct cluster *cluster)
{
    return instance_is_real(cluster->instance_review) && !configuration_is_copy(cluster->broker);
}

bool cluster_is_ready(const struct cluster *cluster)
{
    return cluster_is_healthy(cluster) && !cluster->is_settling;
}

const struct problem *cluster_failure(const struct cluster *cluster)
{
    if (cluster->databases.first_opening == OPENING_FAILED)
        return &cluster->databases.main->bootstrap.problem;
    return cluster->has_failed ? &cluster->failure : NULL;
}

const struct problem *cluster_outdated(const struct cluster *cluster)
{
    return *cluster->databases.outdated.text ? &cluster->databases.outdated : NULL;
}

void cluster_announce_leaving(struct cluster *cluster)
{
    if (cluster->databases.main->store)
        postgres_store_refresh(cluster->databases.main->store);
}

bool cluster_has_relays(const struct cluster *cluster)
{
    return !list_is_empty(&cluster->relays);
}

void cluster_leave(struct cluster *cluster)
{
    cluster->is_leaving = true;
    cluster->leaving_since = cluster->broker->clock.now;
    cluster->has_failed = false;
}

bool cluster_has_left(const struct cluster *cluster)
{
    return !cluster->databases.main->store ||
           postgres_store_has_stopped(cluster->databases.main->store);
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster)
        return;
    const char *reason = "the server is stopping";
    cluster->broker->stopping = true;
    probes_free(cluster);
    status_free(cluster);
    map_for_each (database, &cluster->databases.own, struct database) {
        database_close(database, reason);
        database_destroy(database);
    }
    database_close(cluster->databases.main, reason);
    instance_review_destroy(cluster->instance_review);
    forwards_free(cluster);
    relays_free(cluster);
    event_relay_stop(cluster);
    user_counts_free(cluster);
    node_rpcs_free(cluster);
    database_destroy(cluster->databases.main);
    json_decref(cluster->databases.former_placements);
    timer_cancel(&cluster->broker->clock, &cluster->lease_timer);
    timer_cancel(&cluster->broker->clock, &cluster->review_timer);
    free(cluster);
}
