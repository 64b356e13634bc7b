#include "cli/migrate/moves.h"

#include "base/memory.h"
#include "cli/migrate/queue_move.h"
#include "cli/migrate/remains.h"
#include "cli/migrate/selection.h"

/* RabbitMQ allows a connection 2,047 channels, and a stream takes several. */
enum { MOST_QUEUES_OF_PAIR = 400, RECONNECT_MS = 1000, HEARTBEAT_SECONDS = 30 };

/* A connection to one vhost at each broker. */
struct pair {
    struct list link;
    json_t *subject; /* has the "vhost" */
    struct amqp_client *clients[SIDE_COUNT];
    size_t queue_count;
};

struct moved_queue {
    struct map_node node;
    char *identity;
    struct pair *pair;
    struct queue_move *move;
    unsigned round;   /* the last that listed it */
    bool gets_events; /* which the migration's own requests cause, so it is never quiet */
};

void moves_init(struct moves *moves, struct event_base *base)
{
    *moves = (struct moves){.base = base};
    list_init(&moves->pairs);
}

static struct amqp_client *connect_to(struct moves *moves, const struct uri *broker,
                                      const char *vhost)
{
    struct uri uri = uri_copy(broker);
    free(uri.vhost);
    uri.vhost = format_text("%s", vhost);
    struct amqp_client *client = client_create(
        moves->base, &(struct client_settings){.uris = &uri,
                                               .uri_count = 1,
                                               .reconnect_ms = RECONNECT_MS,
                                               .connection_name = MIGRATE_CONNECTION_NAME,
                                               .heartbeat_seconds = HEARTBEAT_SECONDS});
    uri_free(&uri);
    return client;
}

static struct pair *pair_with_room(struct moves *moves, const struct survey_of_brokers *survey,
                                   const char *vhost)
{
    list_for_each (pair, &moves->pairs, struct pair, link)
        if (pair->queue_count < MOST_QUEUES_OF_PAIR &&
            bytes_are(json_bytes(pair->subject, "vhost"), vhost))
            return pair;
    struct pair *pair = allocate_zeroed(sizeof *pair);
    pair->subject = json_pack("{s:s}", "vhost", vhost);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        pair->clients[side] = connect_to(moves, &survey->brokers[side].amqp, vhost);
    list_append(&moves->pairs, &pair->link);
    return pair;
}

static void remove_queue(struct moves *moves, struct moved_queue *queue)
{
    struct pair *pair = queue->pair;
    moves->ended_total += queue_move_total(queue->move);
    queue_move_free(queue->move);
    map_remove(&moves->queues, &queue->node);
    free(queue->identity);
    free(queue);
    if (--pair->queue_count)
        return;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        client_free(pair->clients[side]);
    list_remove(&pair->link);
    json_decref(pair->subject);
    free(pair);
}

void moves_free(struct moves *moves)
{
    for (struct moved_queue *queue; (queue = MAP_FIRST(&moves->queues, struct moved_queue));)
        remove_queue(moves, queue);
}

static struct moved_queue *find_queue(struct moves *moves, const json_t *listed)
{
    char *identity = item_identity(KIND_QUEUE, listed);
    struct moved_queue *queue =
        MAP_FIND(&moves->queues, bytes_of_text(identity), struct moved_queue);
    free(identity);
    return queue;
}

static struct moved_queue *add_queue(struct moves *moves, const struct survey_of_brokers *survey,
                                     const json_t *listed)
{
    struct moved_queue *queue = allocate_zeroed(sizeof *queue);
    queue->identity = item_identity(KIND_QUEUE, listed);
    queue->pair = pair_with_room(moves, survey, json_text_at(listed, "vhost"));
    queue->pair->queue_count++;
    queue->move = queue_move_create(queue->pair->clients, listed, survey->settings);
    map_add(&moves->queues, &queue->node, bytes_of_text(queue->identity));
    return queue;
}

bool queue_is_movable(const struct survey_of_brokers *survey, const json_t *queue)
{
    return !is_set(queue, "exclusive") && !is_internal_to_link(survey, queue) &&
           !is_subscription(queue) && !name_is_reserved(json_bytes(queue, "name"));
}

static void mark_event_queues(struct moves *moves, const struct survey_of_brokers *survey)
{
    const json_t *bindings = items_of(survey->brokers[FROM].definitions, KIND_BINDING);
    for (size_t i = 0; i < json_array_size(bindings); i++) {
        const json_t *binding = json_array_get(bindings, i);
        struct bytes source = json_bytes(binding, "source");
        if (!bytes_are(source, "amq.rabbitmq.event") && !bytes_are(source, "amq.rabbitmq.log"))
            continue;
        struct moved_queue *queue =
            find_queue(moves, index_find_named(survey->queue_index, destination_kind(binding),
                                               json_object_get(binding, "vhost"),
                                               json_object_get(binding, "destination")));
        if (queue)
            queue->gets_events = true;
    }
}

void moves_follow(struct moves *moves, const struct survey_of_brokers *survey)
{
    moves->rounds++;
    for (size_t i = 0; i < json_array_size(survey->queues); i++) {
        const json_t *listed = json_array_get(survey->queues, i);
        if (!queue_is_movable(survey, listed) ||
            !index_find(survey->brokers[TO].index, KIND_QUEUE, listed))
            continue;
        struct moved_queue *queue = find_queue(moves, listed);
        if (queue && !queue_move_update(queue->move, listed)) {
            remove_queue(moves, queue);
            queue = NULL;
        }
        (queue ? queue : add_queue(moves, survey, listed))->round = moves->rounds;
    }
    map_for_each (queue, &moves->queues, struct moved_queue)
        if (queue->round != moves->rounds)
            remove_queue(moves, queue);
    mark_event_queues(moves, survey);
}

/* A broker that has answered may refuse one vhost and take another. Silence is likely a mistake. */
static void check_reach(struct moves *moves, const struct pair *pair, enum side side)
{
    const struct client_status *status = client_status(pair->clients[side]);
    moves->has_opened[side] |= status->openings || status->close_code;
    if (!moves->has_opened[side] && *status->cause.text)
        problem_set(&moves->failure, "cannot reach %s port %d: %s; give its address with %s-amqp",
                    status->uri->host, status->uri->port, status->cause.text, side_flag(side));
}

void moves_review(struct moves *moves)
{
    list_for_each (pair, &moves->pairs, struct pair, link)
        for (enum side side = 0; side < SIDE_COUNT; side++)
            check_reach(moves, pair, side);
    map_for_each (queue, &moves->queues, struct moved_queue)
        queue_move_review(queue->move);
}

json_t *moves_count_connections(struct moves *moves)
{
    json_t *counts = json_object();
    list_for_each (pair, &moves->pairs, struct pair, link) {
        const char *vhost = json_text_at(pair->subject, "vhost");
        if (client_status(pair->clients[FROM])->state == CLIENT_OPEN)
            json_object_set_new(counts, vhost, json_integer(json_number_at(counts, vhost) + 1));
    }
    return counts;
}

static void add_pair_remains(const struct pair *pair, json_t *rows)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct client_status *status = client_status(pair->clients[side]);
        if ((status->state != CLIENT_OPEN || status->is_blocked) && *status->cause.text)
            remains_add(rows, true, "connection", pair->subject, "to the %s: %s",
                        side == FROM ? "source" : "target", status->cause.text);
    }
}

void moves_add_remains(struct moves *moves, const struct survey_of_brokers *survey, json_t *rows)
{
    list_for_each (pair, &moves->pairs, struct pair, link)
        add_pair_remains(pair, rows);
    for (size_t i = 0; i < json_array_size(survey->queues); i++) {
        const json_t *listed = json_array_get(survey->queues, i);
        const struct moved_queue *queue = find_queue(moves, listed);
        if (queue)
            queue_move_add_remains(queue->move, listed, queue->gets_events, rows);
        else
            remains_add_unmoved(rows, survey, listed);
    }
}

uint64_t moves_total(struct moves *moves, bool only_of_clients)
{
    uint64_t total = moves->ended_total;
    map_for_each (queue, &moves->queues, struct moved_queue)
        total += only_of_clients && queue->gets_events ? 0 : queue_move_total(queue->move);
    return total;
}

bool moves_are_counted_since(struct moves *moves, int64_t time)
{
    map_for_each (queue, &moves->queues, struct moved_queue)
        if (!queue_move_is_counted_since(queue->move, time))
            return false;
    return true;
}

void moves_stop(struct moves *moves)
{
    map_for_each (queue, &moves->queues, struct moved_queue)
        queue_move_stop(queue->move);
}

bool moves_have_stopped(struct moves *moves)
{
    map_for_each (queue, &moves->queues, struct moved_queue)
        if (!queue_move_has_stopped(queue->move))
            return false;
    return true;
}

void moves_close(struct moves *moves)
{
    list_for_each (pair, &moves->pairs, struct pair, link)
        for (enum side side = 0; side < SIDE_COUNT; side++)
            client_close(pair->clients[side]);
}

bool moves_have_closed(struct moves *moves)
{
    list_for_each (pair, &moves->pairs, struct pair, link)
        for (enum side side = 0; side < SIDE_COUNT; side++)
            if (client_status(pair->clients[side])->state != CLIENT_CLOSED)
                return false;
    return true;
}
