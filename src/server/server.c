#include "server/server.h"

#include <signal.h>

#include "admin/http/scheduler.h"
#include "admin/import/resume.h"
#include "admin/routes.h"
#include "admin/views/sampler.h"
#include "amqp/connection_lifecycle.h"
#include "base/worker.h"
#include "broker/control/broker_lifecycle.h"
#include "broker/control/turn.h"
#include "broker/topology/history_save.h"
#include "broker/vhost.h"
#include "cluster/cluster.h"
#include "federation/federation.h"
#include "server/definitions_loader.h"
#include "server/loop.h"
#include "server/ports.h"
#include "server/postgres/private_postgres.h"
#include "server/process.h"
#include "supervisor/shovels/shovels.h"

enum {
    SERVICES_STOP_MS = 3000,
    CLIENTS_LEAVE_MS = 5000,
    DEAD_LETTERS_LEAVE_MS = 2000,
    STORE_STOPS_MS = 20000,
    REVIVE_MS = 1000,
    IMPORTS_END_MS = 10000,
};

struct server {
    const struct server_settings *settings;
    struct loop loop;
    struct broker *broker;
    struct amqp_server amqp;
    struct api api;
    struct imports imports;
    struct node node;
    struct ports ports;
    struct cluster *cluster;
    struct supervisor supervisor;
    struct shovels shovels;
    struct address advertised;
    struct definitions_loader loader;

    struct private_postgres *postgres; /* or NULL */
    struct timer revive_timer;
    struct event *signals[3];
    bool is_told_to_stop;
};

static void on_signal(evutil_socket_t signal, short events, void *context)
{
    (void)events;
    struct server *server = context;
    if (signal == SIGHUP)
        ports_reload_certificates(&server->ports);
    else
        server->is_told_to_stop = true;
}

static void on_revive_due(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, revive_timer);
    private_postgres_revive(server->postgres);
    timer_set(&server->broker->clock, timer, server->broker->clock.now + REVIVE_MS);
}

/* Turns the loop until `is_done`, or the time is up. */
static bool run_until(struct server *server, bool (*is_done)(struct server *), int64_t deadline)
{
    for (;;) {
        clock_refresh(&server->broker->clock);
        /* A shovel that ran before the definitions might declare their queues otherwise. */
        if (!server->api.is_starting)
            supervisor_review(
                &server->supervisor,
                (struct conditions){.holds_lease = cluster_holds_lease(server->cluster),
                                    .may_dial = cluster_may_dial(server->cluster)});
        broker_run(server->broker);
        cluster_flush(server->cluster);
        bool has_more_to_write =
            cluster_lets_write(server->cluster) && listener_flush(server->ports.listener);
        cluster_flush(server->cluster); /* closing a connection may have made work */
        if (is_done(server))
            return true;
        if (server->broker->clock.now >= deadline)
            return false;
        int64_t next = has_more_to_write || supervisor_is_hurried(&server->supervisor)
                           ? server->broker->clock.now
                           : broker_next_deadline(server->broker);
        loop_wait(&server->loop, &server->broker->clock, next < deadline ? next : deadline);
    }
}

static bool must_stop(struct server *server)
{
    return server->is_told_to_stop || cluster_outdated(server->cluster);
}

static bool is_ready(struct server *server)
{
    return must_stop(server) || cluster_is_ready(server->cluster) ||
           cluster_failure(server->cluster);
}

static bool have_services_stopped(struct server *server)
{
    return supervisor_has_stopped(&server->supervisor);
}

static bool has_tried_to_join(struct server *server)
{
    return is_ready(server) || cluster_is_waiting(server->cluster);
}

static bool has_loader_ended(struct server *server)
{
    return must_stop(server) || server->loader.state != LOADER_RUNS;
}

static bool has_loader_ended_or_other_server_joined(struct server *server)
{
    return has_loader_ended(server) ||
           json_array_size(configuration_list(server->broker, "nodes")) > 1;
}

static bool have_clients_left(struct server *server)
{
    return !listener_has_connections(server->ports.listener) &&
           !cluster_has_relays(server->cluster);
}

static bool are_dead_letters_sent(struct server *server)
{
    return server->broker->waiting_dead_letters == 0 &&
           list_is_empty(&server->broker->deferred_queues);
}

static bool has_left(struct server *server)
{
    return cluster_has_left(server->cluster);
}

static bool is_healthy(void *context)
{
    struct server *server = context;
    return cluster_is_healthy(server->cluster) && !must_stop(server);
}

static void catch_signals(struct server *server)
{
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        server->signals[i] = evsignal_new(server->loop.base, numbers[i], on_signal, server);
        evsignal_add(server->signals[i], NULL);
    }
    process_allow_reloads();
}

/* Starts the private PostgreSQL, unless a database is given. Returns the conninfo, or NULL. */
static const char *find_database(struct server *server, struct problem *problem)
{
    if (server->settings->database)
        return server->settings->database;
    server->postgres = private_postgres_start(server->settings->data_dir, problem);
    if (!server->postgres)
        return NULL;
    private_postgres_suggest_upgrade(server->postgres);
    server->revive_timer.fire = on_revive_due;
    timer_set(&server->broker->clock, &server->revive_timer, 0);
    return private_postgres_conninfo(server->postgres);
}

static bool join_cluster(struct server *server, const char *conninfo, struct problem *problem)
{
    const struct server_settings *settings = server->settings;
    struct address *advertised = &server->advertised;
    const struct address *listening =
        settings->tls_listen.port ? &settings->tls_listen : &settings->listen;
    *advertised = settings->advertise.port ? settings->advertise : *listening;
    node_choose_name(settings->listen.port ? settings->listen.port : settings->tls_listen.port);
    server->broker->node_name = node_name();
    if (!address_resolve(advertised, settings->advertise.port ? "--advertise" : "--listen",
                         problem))
        return false;
    catch_signals(server); /* after what blocks, and before the first connection */
    int64_t now = clock_refresh(&server->broker->clock);
    struct cluster_settings joining = {
        .conninfo = conninfo,
        .timeout_ms = settings->database_timeout_ms,
        .publish_lanes = settings->publish_lanes,
        .wait_until = settings->database ? now + settings->database_wait_ms : 0,
        .first_user = settings->first_user,
        .node_name = node_name(),
        .host = advertised->host,
        .port = advertised->port,
        .uses_tls = settings->tls_listen.port != 0};
    server->cluster = cluster_join(&joining, listener_links(server->ports.listener), &server->api);
    return true;
}

static void prepare_http(struct server *server)
{
    server->node = (struct node){.tls = server->ports.tls,
                                 .data_dir = server->settings->data_dir,
                                 .started_at = server->broker->clock.now,
                                 .turns = &server->loop.turns,
                                 .is_healthy = is_healthy,
                                 .context = server};
    server->api.node = &server->node;
    server->ports.http =
        http_server_create(server->loop.base, &server->api, server->settings->http_body_size,
                           &server->settings->http_proxies);
}

static bool open_http(struct server *server, struct problem *problem)
{
    return ports_open_http(&server->ports, server->settings, &server->node, problem);
}

static bool open_amqp(struct server *server, struct problem *problem)
{
    return ports_open_amqp(&server->ports, server->settings, &server->node, problem);
}

/* A start that has to wait opens the HTTP ports, so that a liveness probe does not end it. */
static bool await_database(struct server *server, struct problem *problem)
{
    run_until(server, has_tried_to_join, NEVER);
    if (!is_ready(server) && !open_http(server, problem))
        return false;
    run_until(server, is_ready, NEVER);
    return !cluster_failure(server->cluster) ||
           problem_set(problem, "%s", cluster_failure(server->cluster)->text);
}

/* Other servers call on the AMQP port, and one that loads definitions too may need this one. */
static bool load_definitions(struct server *server, struct problem *problem)
{
    if (!server->settings->definitions)
        return true;
    definitions_loader_start(&server->loader, &server->api, server->settings->definitions);
    if (!open_http(server, problem))
        return false;
    run_until(server, has_loader_ended_or_other_server_joined, NEVER);
    if (!has_loader_ended(server) && !open_amqp(server, problem))
        return false;
    run_until(server, has_loader_ended, NEVER);
    return server->loader.state != LOADER_FAILED ||
           problem_set(problem, "%s", server->loader.problem.text);
}

static bool admit_clients(struct server *server, struct problem *problem)
{
    server->api.is_starting = false;
    links_admit_clients(listener_links(server->ports.listener));
    return open_http(server, problem) && open_amqp(server, problem);
}

static bool have_imports_ended(struct server *server)
{
    return must_stop(server) || !imports_are_running(&server->imports);
}

/* Clients are spared the sight of half an import, unless that would keep them out for long. */
static void finish_imports(struct server *server)
{
    imports_resume(&server->imports);
    run_until(server, have_imports_ended, server->broker->clock.now + IMPORTS_END_MS);
}

static bool stop(struct server *server, struct problem *problem)
{
    struct broker *broker = server->broker;
    broker->stopping = true;
    supervisor_stop(&server->supervisor);
    run_until(server, have_services_stopped, broker->clock.now + SERVICES_STOP_MS);
    supervisor_free(&server->supervisor);
    cluster_announce_leaving(server->cluster);
    listener_shut_down(server->ports.listener);
    run_until(server, have_clients_left, broker->clock.now + CLIENTS_LEAVE_MS);
    links_abort(listener_links(server->ports.listener));
    map_for_each (vhost, &broker->vhosts, struct vhost)
        vhost_close_clients(vhost, "the server is stopping"); /* calls to the HTTP API */
    run_until(server, are_dead_letters_sent, broker->clock.now + DEAD_LETTERS_LEAVE_MS);
    map_for_each (vhost, &broker->vhosts, struct vhost)
        history_saves_start(vhost->journal);
    cluster_leave(server->cluster);
    if (run_until(server, has_left, broker->clock.now + STORE_STOPS_MS) &&
        !cluster_failure(server->cluster))
        return true;
    return problem_set(problem, "PostgreSQL did not take the last save; nothing confirmed is lost, "
                                "and the next start will redeliver as after a crash");
}

static bool run(struct server *server, struct problem *problem)
{
    if (!ports_load_certificates(&server->ports, server->settings, problem))
        return false;
    const char *conninfo = find_database(server, problem);
    if (!conninfo || !join_cluster(server, conninfo, problem))
        return false;
    prepare_http(server);
    if (!await_database(server, problem))
        return false;
    if (!cluster_has_joined(server->cluster))
        return true;
    finish_imports(server);
    bool has_started = (must_stop(server) || load_definitions(server, problem)) &&
                       (must_stop(server) || admit_clients(server, problem));
    if (has_started) {
        run_until(server, must_stop, NEVER);
        log_info("stopping");
    }
    bool has_stopped = stop(server, problem);
    if (cluster_outdated(server->cluster))
        return problem_set(problem, "%s", cluster_outdated(server->cluster)->text);
    return has_stopped && has_started;
}

static void init_server(struct server *server, const struct server_settings *settings)
{
    *server = (struct server){.settings = settings};
    loop_init(&server->loop);
    if (settings->first_user.vhost)
        default_vhost_choose(settings->first_user.vhost);
    server->broker = broker_create(&settings->limits, loop_clock(&server->loop));
    server->broker->worker = worker_create(server->loop.base);
    amqp_server_init(&server->amqp, server->broker, &settings->amqp);
    server->api = (struct api){.server = &server->amqp,
                               .routes = &admin_routes,
                               .is_starting = true,
                               .scheduler = scheduler_create(&server->broker->clock),
                               .sampler = sampler_create(server->broker)};
    imports_init(&server->imports, &server->api);
    server->ports.listener = listener_create(server->loop.base, &server->amqp);
    supervisor_init(&server->supervisor, listener_links(server->ports.listener));
    shovels_init(&server->shovels, &server->supervisor);
    server->api.shovels = &server->shovels;
    listener_links(server->ports.listener)->holds_clients = true;
    federation_create(&server->supervisor, &server->api.federation);
}

static void free_server(struct server *server)
{
    server->broker->stopping = true;
    supervisor_free(&server->supervisor);
    links_abort(listener_links(server->ports.listener));
    worker_destroy(server->broker->worker);
    scheduler_stop(server->api.scheduler);
    cluster_destroy(server->cluster);
    scheduler_destroy(server->api.scheduler);
    listener_destroy(server->ports.listener);
    tls_free(server->ports.tls);
    http_server_stop(server->ports.http);
    definitions_loader_stop(&server->loader);
    timer_cancel(&server->broker->clock, &server->revive_timer);
    imports_free(&server->imports);
    sampler_destroy(server->api.sampler);
    amqp_server_free(&server->amqp);
    broker_destroy(server->broker);
    private_postgres_stop(server->postgres);
    for (size_t i = 0; i < COUNT_OF(server->signals); i++)
        if (server->signals[i])
            event_free(server->signals[i]);
    loop_free(&server->loop);
}

bool server_check(const struct server_settings *settings, struct problem *problem)
{
    return ports_are_available(settings, problem);
}

bool server_run(const struct server_settings *settings, struct problem *problem)
{
    process_prepare(settings->limits.memory);
    struct server server;
    init_server(&server, settings);
    bool succeeded = run(&server, problem);
    free_server(&server);
    return succeeded;
}
