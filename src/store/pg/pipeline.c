#include "store/pg/pipeline.h"

#include "base/list.h"
#include "base/memory.h"
#include "base/ring.h"
#include "store/pg/connector.h"
#include "store/pg/send_buffer.h"
#include "store/pg/statements.h"

enum { RETRY_MS = 100, PREPARE_MS = 10000, TIMEOUT_RESTORED_AFTER = 20, BINARY = 1 };

enum pipeline_state { PIPELINE_DOWN, PIPELINE_CONNECTING, PIPELINE_PREPARING, PIPELINE_UP };

struct request {
    request_done_fn *done;
    void *context;
};

struct pipeline {
    struct pg_connection interface;
    struct pipeline_settings settings;
    enum pipeline_state state;
    struct thread *connector; /* while it is connecting */
    PGconn *connection;
    struct pg_address address;  /* that it has, or last had */
    bool has_met_silence;       /* there */
    struct pg_address moved_to; /* what a sibling found, for the next attempt alone */
    struct list siblings;       /* a ring of the pipelines to one database */
    struct event *readable;
    struct event *writable;
    struct timer timer;
    struct timer watchdog;
    int64_t heard_at; /* or asked at, if it was idle */
    int64_t timeout;
    int64_t gave_up_at;
    bool outage_reported;
    bool is_broken; /* the timer resets the connection */

    struct send_buffer send_buffer;
    struct ring requests;
    PGresult **results; /* of the oldest request, so far */
    size_t result_count;
    size_t result_capacity;
    bool has_failure;
    struct failure failure;
};

static struct pipeline *pipeline_of(struct pg_connection *interface)
{
    return CONTAINER_OF(interface, struct pipeline, interface);
}

static void set_state(struct pipeline *pipeline, enum pipeline_state state)
{
    pipeline->state = state;
    pipeline->interface.is_up = state == PIPELINE_UP;
    pipeline->interface.is_renewing &= state == PIPELINE_CONNECTING || state == PIPELINE_PREPARING;
}

/* The request that prepares a connection is not its user's. */
static void count_requests(struct pipeline *pipeline)
{
    pipeline->interface.requests = pipeline->interface.is_up ? pipeline->requests.count : 0;
}

static void clear_results(struct pipeline *pipeline)
{
    while (pipeline->result_count)
        PQclear(pipeline->results[--pipeline->result_count]);
    pipeline->has_failure = false;
}

static void finish_request(struct pipeline *pipeline, const struct failure *failure)
{
    struct request request = *RING_AT(&pipeline->requests, 0, struct request);
    RING_POP(&pipeline->requests, struct request);
    count_requests(pipeline);
    request.done(request.context, pipeline->results, failure);
    clear_results(pipeline);
}

static void forget_socket(struct pipeline *pipeline)
{
    if (pipeline->readable) {
        event_free(pipeline->readable);
        event_free(pipeline->writable);
    }
    pipeline->readable = pipeline->writable = NULL;
}

static void disconnect(struct pipeline *pipeline, const struct failure *failure)
{
    set_state(pipeline, PIPELINE_DOWN);
    pipeline->is_broken = pipeline->interface.wants_renewal = false;
    thread_abandon(pipeline->connector);
    pipeline->connector = NULL;
    forget_socket(pipeline);
    send_buffer_clear(&pipeline->send_buffer);
    PQfinish(pipeline->connection);
    pipeline->connection = NULL;
    while (pipeline->requests.count)
        finish_request(pipeline, failure);
}

static void set_timer(struct pipeline *pipeline, int64_t delay)
{
    timer_set(pipeline->settings.clock, &pipeline->timer, pipeline->settings.clock->now + delay);
}

/* Drops the connection, fails its requests, and connects again. Not from inside a request's
 * callback. */
static void reset(struct pipeline *pipeline, const char *reason)
{
    struct failure failure = {.kind = FAILURE_LOST};
    problem_set(&failure.problem, "%s", reason);
    bool was_up = pipeline->state == PIPELINE_UP;
    if (!pipeline->outage_reported)
        log_warning("lost the %s connection to PostgreSQL: %s", pipeline->settings.role->name,
                    failure.problem.text);
    pipeline->outage_reported = true;
    disconnect(pipeline, &failure);
    set_timer(pipeline, was_up ? 1 : RETRY_MS);
    if (was_up)
        pipeline->interface.events.changed(pipeline->interface.events.context);
}

static void reset_for_libpq(struct pipeline *pipeline)
{
    reset(pipeline, pipeline->has_failure ? pipeline->failure.problem.text
                                          : PQerrorMessage(pipeline->connection));
}

/* The same a moment later, and so from anywhere. libpq may have closed the socket. Until our events
 * are gone, libevent takes that descriptor for watched, and ignores its next user. */
static void break_soon(struct pipeline *pipeline)
{
    pipeline->is_broken = true;
    forget_socket(pipeline);
    set_timer(pipeline, 0);
}

/* libpq knows only of the requests whose end has left the send buffer. */
static bool has_result(struct pipeline *pipeline)
{
    return pipeline->requests.count > pipeline->send_buffer.waiting_syncs &&
           !PQisBusy(pipeline->connection);
}

static void flush(struct pipeline *pipeline)
{
    bool is_sent =
        !pipeline->is_broken && send_buffer_flush(&pipeline->send_buffer, pipeline->connection);
    /* libpq may have read input while it wrote, and then the socket no longer shows it. Parsing
     * that can end the connection too. */
    if (is_sent && has_result(pipeline))
        event_active(pipeline->readable, EV_READ, 0);
    if (!is_sent || PQstatus(pipeline->connection) != CONNECTION_OK)
        break_soon(pipeline);
    else if (pipeline->send_buffer.is_full)
        event_add(pipeline->writable, NULL);
}

static void send_statement(struct pg_connection *interface, const char *statement,
                           const struct parameters *parameters)
{
    struct pipeline *pipeline = pipeline_of(interface);
    if (!pipeline->is_broken &&
        !send_buffer_add(&pipeline->send_buffer, pipeline->connection, statement, parameters))
        break_soon(pipeline);
}

/* A transaction of which a statement is missing is never ended, and so never commits. */
static void commit(struct pg_connection *interface, request_done_fn *done, void *context)
{
    struct pipeline *pipeline = pipeline_of(interface);
    struct clock *clock = pipeline->settings.clock;
    if (!pipeline->requests.count)
        pipeline->heard_at = clock->now;
    timer_set_by(clock, &pipeline->watchdog, clock->now + pipeline->timeout);
    *RING_PUSH(&pipeline->requests, struct request) = (struct request){done, context};
    count_requests(pipeline);
    if (pipeline->is_broken || !send_buffer_sync(&pipeline->send_buffer, pipeline->connection))
        break_soon(pipeline);
    else
        flush(pipeline);
}

static void note_error(struct pipeline *pipeline, const PGresult *result)
{
    static const char *const transient[] = {"08", "40", "53", "55P03", "57", "58"};
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    pipeline->has_failure = true;
    pipeline->failure = (struct failure){FAILURE_PERMANENT, .statement = pipeline->result_count};
    problem_set(&pipeline->failure.problem, "%s%s%s", text ? text : PQresultErrorMessage(result),
                hint ? ". " : "", hint ? hint : "");
    /* With no state it is libpq's own error. 25006 means that this is no longer the primary. */
    if (!state || strcmp(state, "25006") == 0) {
        pipeline->is_broken = true;
        return;
    }
    if (strcmp(state, "55P03") == 0 || strcmp(state, "40P01") == 0)
        pipeline->failure.cause = CAUSE_LOCK;
    else if (strcmp(state, "53200") == 0 && hint && strstr(hint, "max_locks_per_transaction"))
        pipeline->failure.cause = CAUSE_FULL_LOCK_TABLE;
    for (size_t i = 0; i < COUNT_OF(transient) && strcmp(state, "53200") != 0; i++)
        if (strncmp(state, transient[i], strlen(transient[i])) == 0)
            pipeline->failure.kind = FAILURE_TRANSIENT;
}

static void take_results(struct pipeline *pipeline)
{
    while (!pipeline->is_broken && has_result(pipeline) &&
           PQstatus(pipeline->connection) == CONNECTION_OK) {
        PGresult *result = PQgetResult(pipeline->connection);
        if (!result) /* ends one statement's results */
            continue;
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) {
            pipeline->results = grow_array(pipeline->results, &pipeline->result_capacity,
                                           pipeline->result_count + 1, sizeof(PGresult *));
            pipeline->results[pipeline->result_count++] = result;
            continue;
        }
        if (status != PGRES_PIPELINE_SYNC && !pipeline->has_failure)
            note_error(pipeline, result);
        PQclear(result);
        if (status == PGRES_PIPELINE_SYNC)
            finish_request(pipeline, pipeline->has_failure ? &pipeline->failure : NULL);
    }
}

static void on_socket(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    struct pipeline *pipeline = context;
    clock_refresh(pipeline->settings.clock);
    pipeline->heard_at = pipeline->settings.clock->now;
    if (events & EV_WRITE)
        flush(pipeline);
    else
        pipeline->interface.answered_at = pipeline->heard_at;
    bool is_alive = PQconsumeInput(pipeline->connection);
    take_results(pipeline);
    if (!is_alive || pipeline->is_broken || PQstatus(pipeline->connection) != CONNECTION_OK)
        reset_for_libpq(pipeline);
}

static void watch_socket(struct pipeline *pipeline)
{
    struct event_base *base = pipeline->settings.base;
    int socket = PQsocket(pipeline->connection);
    pipeline->readable = event_new(base, socket, EV_READ | EV_PERSIST, on_socket, pipeline);
    pipeline->writable = event_new(base, socket, EV_WRITE, on_socket, pipeline);
    event_add(pipeline->readable, NULL);
    pipeline->interface.answered_at = pipeline->settings.clock->now;
}

static void on_prepared(void *context, PGresult *const *results, const struct failure *failure)
{
    struct pipeline *pipeline = context;
    if (failure) {
        if (failure->kind != FAILURE_LOST) {
            log_warning("cannot prepare the %s connection: %s", pipeline->settings.role->name,
                        failure->problem.text);
            pipeline->is_broken = true;
        }
        return;
    }
    struct row row = row_of(results[0], 0);
    pipeline->interface.backend.pid = row_integer(&row);
    pipeline->interface.backend.start = row_integer(&row);
    const char *verdict = PQgetvalue(results[pipeline->result_count - 1], 0, 0);
    if (strcmp(verdict, "registered") != 0) {
        pipeline->interface.events.refused(pipeline->interface.events.context, verdict);
        return;
    }
    if (pipeline->outage_reported)
        log_info("the %s connection to PostgreSQL is back", pipeline->settings.role->name);
    pipeline->outage_reported = false;
    set_state(pipeline, PIPELINE_UP);
    timer_cancel(pipeline->settings.clock, &pipeline->timer);
    pipeline->interface.events.changed(pipeline->interface.events.context);
}

static void prepare(const char *name, const char *text, void *context)
{
    struct pipeline *pipeline = context;
    if (!pipeline->is_broken && !PQsendPrepare(pipeline->connection, name, text, 0, NULL))
        break_soon(pipeline);
}

static bool is_at(const struct pipeline *pipeline, const struct pg_address *address)
{
    return strcmp(pipeline->address.host, address->host) == 0 &&
           strcmp(pipeline->address.hostaddr, address->hostaddr) == 0 &&
           strcmp(pipeline->address.port, address->port) == 0;
}

/* When the database has left a silent host for another, the siblings need not each wait for their
 * own timeout to learn that. */
static void note_address(struct pipeline *pipeline)
{
    struct pg_address left = pipeline->address;
    pipeline->address = pg_address_of(pipeline->connection);
    bool has_moved = pipeline->has_met_silence && !is_at(pipeline, &left);
    pipeline->has_met_silence = false;
    list_for_each (sibling, &pipeline->siblings, struct pipeline, siblings) {
        if (has_moved && sibling->connection && is_at(sibling, &left)) {
            sibling->moved_to = pipeline->address;
            reset(sibling, "its host is silent, and another has the database");
        }
    }
}

static void start_preparing(struct pipeline *pipeline, PGconn *connection)
{
    pipeline->connection = connection;
    note_address(pipeline);
    set_state(pipeline, PIPELINE_PREPARING);
    watch_socket(pipeline);
    char *configure = statement_text("configure");
    struct parameters parameters = {0};
    parameters_to_configure(&parameters, pipeline->settings.role->lock_timeout,
                            pipeline->interface.backend);
    if (PQsetnonblocking(connection, true) != 0 || !PQenterPipelineMode(connection) ||
        !PQsendQueryParams(connection, configure, parameters.count, NULL, parameters.values,
                           parameters.lengths, binary_formats, BINARY))
        break_soon(pipeline);
    free(configure);
    char *file_name = format_text("%.*s.sql", (int)strcspn(pipeline->settings.role->name, "-"),
                                  pipeline->settings.role->name);
    statements_visit(file_name, prepare, pipeline);
    statements_visit("common.sql", prepare, pipeline);
    free(file_name);
    parameters = (struct parameters){0};
    parameter_integer(&parameters, pipeline->settings.membership.node);
    parameter_integer(&parameters, pipeline->settings.membership.timeline);
    parameter_bytes(&parameters, bytes_of_text(pipeline->settings.role->name));
    send_statement(&pipeline->interface, "register", &parameters);
    commit(&pipeline->interface, on_prepared, pipeline);
}

static void on_connected(void *context, PGconn *connection, const char *cause)
{
    struct pipeline *pipeline = context;
    pipeline->connector = NULL;
    clock_refresh(pipeline->settings.clock);
    if (!connection) {
        log_debug("cannot make the %s connection: %s", pipeline->settings.role->name, cause);
        reset(pipeline, cause);
        return;
    }
    set_timer(pipeline, PREPARE_MS);
    start_preparing(pipeline, connection);
}

static void start_connecting(struct pipeline *pipeline)
{
    const struct pipeline_settings *settings = &pipeline->settings;
    set_state(pipeline, PIPELINE_CONNECTING);
    pipeline->connector = connector_start(settings->base, settings->conninfo, settings->role,
                                          &pipeline->moved_to, on_connected, pipeline);
    pipeline->moved_to = (struct pg_address){0};
}

static void on_timer(struct timer *timer)
{
    struct pipeline *pipeline = CONTAINER_OF(timer, struct pipeline, timer);
    if (pipeline->state == PIPELINE_DOWN)
        start_connecting(pipeline);
    else if (pipeline->is_broken)
        reset_for_libpq(pipeline);
    else
        reset(pipeline, "it does not answer");
}

/* The timeout doubles each time, so that work that is only long gets done in the end. */
static void on_watchdog(struct timer *timer)
{
    struct pipeline *pipeline = CONTAINER_OF(timer, struct pipeline, watchdog);
    struct clock *clock = pipeline->settings.clock;
    if (clock->now - pipeline->gave_up_at > TIMEOUT_RESTORED_AFTER * pipeline->timeout)
        pipeline->timeout = pipeline->settings.timeout_ms;
    if (!pipeline->requests.count)
        return;
    if (clock->now < pipeline->heard_at + pipeline->timeout) {
        timer_set(clock, timer, pipeline->heard_at + pipeline->timeout);
        return;
    }
    pipeline->timeout *= 2;
    pipeline->gave_up_at = clock->now;
    pipeline->has_met_silence = true;
    reset(pipeline, "no answer within --database-timeout");
}

static void reconnect(struct pg_connection *interface)
{
    struct pipeline *pipeline = pipeline_of(interface);
    if (pipeline->connection)
        break_soon(pipeline);
}

static void renew(struct pg_connection *interface)
{
    struct pipeline *pipeline = pipeline_of(interface);
    assert(interface->is_up && !interface->requests);
    disconnect(pipeline, NULL);
    timer_cancel(pipeline->settings.clock, &pipeline->timer);
    interface->is_renewing = true;
    start_connecting(pipeline);
    interface->events.changed(interface->events.context);
}

static void open_pipeline(struct pg_connection *interface)
{
    assert(pipeline_of(interface)->state == PIPELINE_DOWN);
    set_timer(pipeline_of(interface), 0);
}

static void close_pipeline(struct pg_connection *interface)
{
    struct pipeline *pipeline = pipeline_of(interface);
    disconnect(pipeline, &(struct failure){FAILURE_LOST, .problem = {"the server is stopping"}});
    timer_cancel(pipeline->settings.clock, &pipeline->timer);
    timer_cancel(pipeline->settings.clock, &pipeline->watchdog);
}

static void destroy(struct pg_connection *interface)
{
    struct pipeline *pipeline = pipeline_of(interface);
    assert(!pipeline->connection);
    list_remove(&pipeline->siblings);
    ring_free(&pipeline->requests);
    free(pipeline->results);
    free(pipeline);
}

struct pg_connection *pipeline_create(const struct pipeline_settings *settings, PGconn *connection)
{
    static const struct pg_methods methods = {send_statement, commit,         reconnect, renew,
                                              open_pipeline,  close_pipeline, destroy};
    struct pipeline *pipeline = allocate_zeroed(sizeof *pipeline);
    pipeline->interface.methods = &methods;
    pipeline->settings = *settings;
    list_init(&pipeline->siblings);
    if (settings->sibling)
        list_append(&pipeline_of(settings->sibling)->siblings, &pipeline->siblings);
    pipeline->timer.fire = on_timer;
    pipeline->watchdog.fire = on_watchdog;
    pipeline->timeout = settings->timeout_ms;
    if (connection)
        start_preparing(pipeline, connection);
    return &pipeline->interface;
}
