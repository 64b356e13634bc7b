#include "store/reader/searcher.h"

#include "store/pgque/event.h"

enum { MOST_ROWS = 1000, CONNECT_MS = 5000, IDLE_MS = 60000 };

struct searcher {
    struct store_context *context;
    struct pg_connection *connection;
    bool is_open;
    struct list waiting;
    struct timer connect_timer;
    struct timer idle_timer;
};

static void finish(struct store_search *search, const char *failure)
{
    struct stored_queue *stored = search->stored;
    search->done(search, failure);
    stored_queue_release(stored);
}

static struct store_search *take_next(struct searcher *searcher)
{
    return LIST_POP(&searcher->waiting, struct store_search, link);
}

static void fail_waiting(struct searcher *searcher, const char *failure)
{
    for (struct store_search *search; (search = take_next(searcher));)
        finish(search, failure);
}

static void close_connection(struct searcher *searcher)
{
    searcher->connection->methods->close(searcher->connection);
    searcher->is_open = false;
}

static void on_not_connected(struct timer *timer)
{
    struct searcher *searcher = CONTAINER_OF(timer, struct searcher, connect_timer);
    close_connection(searcher);
    fail_waiting(searcher, "cannot open the connection to PostgreSQL that searches use");
}

static void on_idle(struct timer *timer)
{
    close_connection(CONTAINER_OF(timer, struct searcher, idle_timer));
}

struct searcher *searcher_create(struct store_context *context, struct pg_connection *connection)
{
    struct searcher *searcher = allocate(sizeof *searcher);
    *searcher = (struct searcher){.context = context,
                                  .connection = connection,
                                  .connect_timer.fire = on_not_connected,
                                  .idle_timer.fire = on_idle};
    list_init(&searcher->waiting);
    return searcher;
}

void searcher_destroy(struct searcher *searcher)
{
    fail_waiting(searcher, "the server is stopping");
    timer_cancel(searcher->context->clock, &searcher->connect_timer);
    timer_cancel(searcher->context->clock, &searcher->idle_timer);
    free(searcher);
}

void searcher_add(struct searcher *searcher, struct stored_queue *stored,
                  struct store_search *search)
{
    search->stored = stored_queue_retain(stored);
    list_append(&searcher->waiting, &search->link);
    context_set_timer(searcher->context, &searcher->idle_timer, IDLE_MS);
}

static int64_t rows_wanted(const struct store_search *search)
{
    return lesser((int64_t)search->room.count, MOST_ROWS);
}

/* Enough for that many bytes in base64 too, and a whole number of its groups. */
static int64_t characters_wanted(const struct store_search *search)
{
    return lesser(((int64_t)search->room.body_bytes / 3 + 2) * 4, 1 << 30);
}

/* Of a body of which `text` came. Only the column of its size tells that of one in base64. */
static size_t omitted_bytes(const struct message *message, struct bytes text, struct row *row)
{
    int64_t stored = row_integer(row);
    int64_t size = stored;
    if (stored == (int64_t)text.size)
        return 0;
    if (message->body_size != text.size && !bytes_to_integer(row_bytes(row), &size))
        size = stored / 4 * 3;
    return (size_t)greater(lesser(size, stored) - message->body_size, 1);
}

static void add_found(struct store_search *search, enum message_state state, struct row row)
{
    const struct stored_queue *stored = search->stored;
    struct listed_message *listed = RING_PUSH(&search->found, struct listed_message);
    *listed = (struct listed_message){.id = search->place.id, .state = state};
    listed->deliveries = (uint32_t)row_integer(&row);
    listed->published_at = row_exact_time(&row);
    struct bytes type = row_bytes(&row);
    struct bytes body = row_bytes(&row);
    listed->message =
        event_decode(stored->context->meter, type, body, row_bytes(&row), stored->options.name);
    listed->omitted_bytes = omitted_bytes(listed->message, body, &row);
}

/* Returns whether it is a message, and not just the place where the step ran out of time. */
static bool take_row(struct store_search *search, struct row row, bool is_last)
{
    search->place.id = greater(row_integer(&row), 0);
    struct bytes detail = row_bytes(&row);
    if (is_last) {
        free(search->place.detail);
        search->place.detail = detail.size ? format_text("%.*s", PRINT_BYTES(detail)) : NULL;
    }
    enum message_state state;
    bool is_message = message_state_parse(row_bytes(&row), &state);
    if (is_message)
        add_found(search, state, row);
    return is_message;
}

static void take_rows(struct store_search *search, const PGresult *result)
{
    int count = PQntuples(result);
    search->is_at_end = true;
    for (int i = 0; i < count; i++) {
        struct row row = row_of(result, i);
        int64_t total = row_integer(&row);
        search->is_at_end =
            take_row(search, row, i == count - 1) && total == count && total < rows_wanted(search);
    }
}

static void on_searched(void *context, PGresult *const *results, const struct failure *failure)
{
    struct store_search *search = context;
    if (!stored_queue_is_live(search->stored) || search->is_abandoned) {
        finish(search, "the queue is gone");
    } else if (failure) {
        search->has_bad_place = failure->kind == FAILURE_PERMANENT && search->place.detail;
        finish(search, failure->problem.text);
    } else {
        take_rows(search, results[0]);
        finish(search, NULL);
    }
}

static void send_step(struct pg_connection *connection, struct store_search *search)
{
    const struct search_place *place = &search->place;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, search->stored->name);
    parameter_owned_text(&parameters, json_dumps(search->filter, JSON_COMPACT));
    parameter_owned_text(&parameters, place->detail ? format_text("%s", place->detail)
                                      : place->id   ? format_text("%lld", (long long)place->id)
                                                    : NULL);
    parameter_integer(&parameters, rows_wanted(search));
    parameter_integer(&parameters, (int64_t)search->room.bytes);
    parameter_integer(&parameters, characters_wanted(search));
    pg_send(connection, "search", &parameters);
    pg_commit(connection, on_searched, search);
}

void searcher_flush(struct searcher *searcher)
{
    struct pg_connection *connection = searcher->connection;
    if (list_is_empty(&searcher->waiting))
        return;
    if (!searcher->is_open)
        connection->methods->open(connection);
    searcher->is_open = true;
    timer_set_by(searcher->context->clock, &searcher->connect_timer,
                 context_now(searcher->context) + CONNECT_MS);
    if (!connection->is_up)
        return;
    timer_cancel(searcher->context->clock, &searcher->connect_timer);
    for (struct store_search *search; !connection->requests && (search = take_next(searcher));) {
        if (stored_queue_is_live(search->stored) && !search->is_abandoned)
            send_step(connection, search);
        else
            finish(search, "the queue is gone");
    }
}
