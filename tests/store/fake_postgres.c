#include "store/fake_postgres.h"

#include <stdio.h>

#include "base/ring.h"
#include "store/writer/fine_clock.h"

enum { MOST_STATEMENTS = 256 };

struct request {
    struct fake_statement statements[MOST_STATEMENTS];
    size_t count;
    request_done_fn *done;
    void *context;
};

struct fake_connection {
    struct pg_connection interface;
    struct request open;
    struct ring requests;
    bool is_held;
    bool is_opened;
    int64_t txid; /* of a transaction that `begin` has left open */
};

static struct {
    struct postgres_store *store;
    struct fake_connection connections[ROLE_SECOND_EXTRA_WRITER + 1];
    struct fake_connection extra_maint;
    struct fake_connection indexer;
    struct fake_connection search;
    bool is_full;
    const char *refused_body;
    const char *locked_queue;
    char history[256];
    char text[256];
} fake;

static struct fake_connection *connection_of(struct pg_connection *interface)
{
    return CONTAINER_OF(interface, struct fake_connection, interface);
}

static void on_send(struct pg_connection *interface, const char *name,
                    const struct parameters *parameters)
{
    struct request *request = &connection_of(interface)->open;
    if (request->count == MOST_STATEMENTS)
        abort();
    struct fake_statement *statement = &request->statements[request->count++];
    snprintf(statement->name, sizeof statement->name, "%s", name);
    statement->count = parameters->count;
    for (int i = 0; i < parameters->count; i++)
        statement->values[i] =
            bytes_copy(bytes_at(parameters->values[i], (size_t)parameters->lengths[i]));
}

static void on_commit(struct pg_connection *interface, request_done_fn *done, void *context)
{
    struct fake_connection *connection = connection_of(interface);
    connection->open.done = done;
    connection->open.context = context;
    *RING_PUSH(&connection->requests, struct request) = connection->open;
    connection->open.count = 0;
    interface->requests++;
}

static struct request *oldest(struct fake_connection *connection)
{
    return RING_AT(&connection->requests, 0, struct request);
}

static void add_word(char *text, size_t size, const char *word)
{
    snprintf(text + strlen(text), size - strlen(text), "%s%s", *text ? " " : "", word);
}

static void record(const struct request *request, bool commits)
{
    size_t events = 0;
    for (size_t i = 0; i < request->count; i++)
        events += statement_events(&request->statements[i]);
    char word[32];
    snprintf(word, sizeof word, "%zu%s", events, commits ? "" : "!");
    if (events)
        add_word(fake.history, sizeof fake.history, word);
}

static void finish(struct fake_connection *connection, bool commits, const struct failure *failure)
{
    struct request request = *oldest(connection);
    RING_POP(&connection->requests, struct request);
    connection->interface.requests--;
    record(&request, commits);
    PGresult *results[MOST_STATEMENTS] = {0};
    tables_resume(connection->txid);
    for (size_t i = 0; commits && i < request.count; i++)
        results[i] = tables_run(&request.statements[i]);
    int64_t txid = tables_pause();
    if (!commits)
        tables_note_aborted(txid);
    connection->txid = !failure && strcmp(request.statements[0].name, "begin") == 0 ? txid : 0;
    request.done(request.context, failure ? NULL : results, failure);
    for (size_t i = 0; i < request.count; i++) {
        PQclear(results[i]);
        for (int k = 0; k < request.statements[i].count; k++)
            bytes_free(request.statements[i].values[k]);
    }
}

/* The number of the oldest request's first statement that meets a lock, or -1. */
static int locked_statement(struct fake_connection *connection)
{
    const struct request *request = oldest(connection);
    for (size_t i = 0; fake.locked_queue && i < request->count; i++) {
        const struct fake_statement *statement = &request->statements[i];
        bool creates = strcmp(statement->name, "create_queue") == 0;
        if ((creates || statement_events(statement)) &&
            bytes_are(statement->values[creates], fake.locked_queue))
            return (int)i;
        if (strcmp(statement->name, "release") == 0 &&
            strcmp(fake.locked_queue, DELAYED_TABLE) == 0)
            return (int)i;
    }
    return -1;
}

static void answer(struct fake_connection *connection)
{
    int locked = locked_statement(connection);
    if (locked >= 0) {
        finish(connection, false,
               &(struct failure){FAILURE_TRANSIENT, {"locked"}, CAUSE_LOCK, (size_t)locked});
        return;
    }
    bool is_refused = false;
    for (size_t i = 0; i < oldest(connection)->count; i++) {
        const struct fake_statement *statement = &oldest(connection)->statements[i];
        is_refused |= statement_fails(statement) ||
                      (fake.refused_body && statement_inserts(statement, fake.refused_body));
    }
    finish(connection, !is_refused,
           is_refused ? &(struct failure){FAILURE_PERMANENT, .problem = {"refused"}} : NULL);
}

static void go_down(struct fake_connection *connection, bool commits)
{
    connection->interface.is_up = false;
    for (; connection->requests.count; commits = false)
        finish(connection, commits, &(struct failure){FAILURE_LOST, .problem = {"lost"}});
    connection->txid = 0;
}

static void on_open(struct pg_connection *interface)
{
    EXPECT(!connection_of(interface)->is_opened);
    connection_of(interface)->is_opened = true;
}

static void on_close(struct pg_connection *interface)
{
    connection_of(interface)->is_opened = false;
    go_down(connection_of(interface), false);
}

static void on_destroy(struct pg_connection *interface)
{
    ring_free(&connection_of(interface)->requests);
}

static void come_up(struct pg_connection *connection)
{
    connection->is_up = true;
    connection->backend.pid++;
    connection->events.changed(connection->events.context);
}

/* Commits take no time, so the writer never waits for a group. */
static double no_seconds(struct fine_clock *clock)
{
    (void)clock;
    return 0;
}

static void on_wake(struct fine_clock *clock, double seconds)
{
    (void)clock;
    EXPECT(seconds == 0);
}

static void keep_clock(struct fine_clock *clock)
{
    (void)clock;
}

static void attach(struct journal *journal)
{
    static const struct pg_methods methods = {.send = on_send,
                                              .commit = on_commit,
                                              .open = on_open,
                                              .close = on_close,
                                              .destroy = on_destroy};
    static struct fine_clock fine_clock = {no_seconds, on_wake, keep_clock};
    memset(&fake, 0, sizeof fake);
    tables_init();
    struct store_io io = {
        .fine_clock = &fine_clock, .membership = {1, 1}, .txid = FIRST_TXID, .timeout_ms = 4000};
    for (size_t role = 0; role < COUNT_OF(fake.connections); role++) {
        fake.connections[role].interface.methods = &methods;
        if (role < ROLE_EXTRA_WRITER)
            io.connections[role] = &fake.connections[role].interface;
        else
            io.extra_lanes[io.extra_lane_count++] = &fake.connections[role].interface;
    }
    fake.extra_maint.interface.methods = &methods;
    io.extra_maint = &fake.extra_maint.interface;
    fake.indexer.interface.methods = &methods;
    io.indexer = &fake.indexer.interface;
    fake.search.interface.methods = &methods;
    io.search = &fake.search.interface;
    fake.store = postgres_store_create(&io, journal);
    for (size_t role = 0; role < ROLE_EXTRA_WRITER; role++)
        come_up(io.connections[role]);
}

static bool end_turn(void)
{
    postgres_store_flush(fake.store);
    bool has_answered = false;
    for (size_t role = 0; role < COUNT_OF(fake.connections); role++) {
        struct fake_connection *connection = &fake.connections[role];
        if (connection->is_opened && !connection->interface.is_up && !fake.is_full) {
            come_up(&connection->interface);
            has_answered = true;
        }
        if (connection->requests.count && !connection->is_held &&
            !(role == ROLE_RETRY_WRITER && locked_statement(connection) >= 0)) {
            answer(connection);
            has_answered = true;
        }
    }
    return has_answered;
}

static void detach(void)
{
    postgres_store_close(fake.store);
    tables_free();
}

const struct fixture_store store_on_fake_postgres = {attach, end_turn, run_until_idle, detach};

struct postgres_store *store_under_test(void)
{
    return fake.store;
}

void hold_requests(enum role role, bool is_held)
{
    fake.connections[role].is_held = is_held;
    run_until_idle();
}

void answer_request(enum role role)
{
    if (EXPECT(fake.connections[role].requests.count))
        answer(&fake.connections[role]);
    run_until_idle();
}

void fail_request(enum role role, enum failure_kind kind)
{
    if (EXPECT(fake.connections[role].requests.count))
        finish(&fake.connections[role], false, &(struct failure){kind, .problem = {"failed"}});
    run_until_idle();
}

void lose_connection(enum role role, bool commits)
{
    struct fake_connection *connection = &fake.connections[role];
    go_down(connection, commits);
    connection->interface.events.changed(connection->interface.events.context);
    run_until_idle();
}

void restore_connection(enum role role)
{
    come_up(&fake.connections[role].interface);
    run_until_idle();
}

void refuse_connection(enum role role)
{
    const struct pg_events *events = &fake.connections[role].interface.events;
    events->refused(events->context, "unlisted");
    run_until_idle();
}

const char *waiting_request(enum role role)
{
    struct fake_connection *connection = &fake.connections[role];
    *fake.text = '\0';
    for (size_t i = 0; connection->requests.count && i < oldest(connection)->count; i++)
        add_word(fake.text, sizeof fake.text, oldest(connection)->statements[i].name);
    return fake.text;
}

bool is_connected(enum role role)
{
    return fake.connections[role].interface.is_up;
}

void admit_connections(bool are_admitted)
{
    fake.is_full = !are_admitted;
}

bool is_opened(enum role role)
{
    return fake.connections[role].is_opened;
}

void lock_queue(const char *name)
{
    fake.locked_queue = name;
    run_until_idle();
}

void refuse_body(const char *body)
{
    fake.refused_body = body;
}

const char *insert_history(void)
{
    memcpy(fake.text, fake.history, sizeof fake.text);
    *fake.history = '\0';
    return fake.text;
}
