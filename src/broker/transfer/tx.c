#include "broker/transfer/tx.h"

#include "broker/queue/limits.h"
#include "broker/transfer/ack.h"
#include "broker/transfer/duplicates.h"

struct staged_publish {
    struct message *message;
    struct route route; /* holds its queues, and owns the names of its exchanges */
    bool mandatory;
};

static struct staged_publish *staged_at(const struct session *session, size_t index)
{
    return RING_AT(&session->tx.publishes, index, struct staged_publish);
}

struct outcome tx_select(struct session *session)
{
    if (session->confirms.enabled)
        return refuse(REPLY_PRECONDITION_FAILED, "cannot switch from confirm to tx mode");
    session->tx.enabled = true;
    return DONE;
}

static struct bytes *copy_names(const struct bytes *names, size_t count)
{
    struct bytes *copy = count ? allocate(count * sizeof *copy) : NULL;
    for (size_t i = 0; i < count; i++)
        copy[i] = bytes_copy(names[i]);
    return copy;
}

static struct route copy_route(const struct route *route)
{
    struct route copy = {.count = route->count,
                         .delayers = copy_names(route->delayers, route->delayer_count),
                         .delayer_count = route->delayer_count,
                         .histories = copy_names(route->histories, route->history_count),
                         .history_count = route->history_count,
                         .gate_count = route->gate_count,
                         .delay = route->delay,
                         .is_late_reply = route->is_late_reply};
    if (copy.gate_count)
        copy.gates = memcpy(allocate(copy.gate_count * sizeof *copy.gates), route->gates,
                            copy.gate_count * sizeof *copy.gates);
    if (copy.count)
        copy.queues = allocate(copy.count * sizeof(struct queue *));
    for (size_t i = 0; i < copy.count; i++)
        copy.queues[i] = queue_retain(route->queues[i]);
    return copy;
}

/* A transaction that waited for room could never commit to make any, so these are refusals. */
static struct outcome check_size(const struct session *session, size_t weight)
{
    const struct broker *broker = session->broker;
    if (session->tx.move.source && !session->tx.publishes.count)
        return DONE; /* a message that was let in must be able to move */
    if (session->tx.weight + weight > broker->limits.transaction_size)
        return refuse(REPLY_PRECONDITION_FAILED,
                      "transaction is larger than configured max size %zu",
                      broker->limits.transaction_size);
    if (broker->staged_weight && broker->staged_weight + weight > broker->meter.limit / 2)
        return refuse(REPLY_PRECONDITION_FAILED,
                      "open transactions hold half of the memory limit; commit more often");
    return DONE;
}

struct outcome tx_stage(struct session *session, const struct route *route, struct message *message,
                        bool mandatory)
{
    size_t weight = message_footprint(message) + sizeof(struct staged_publish) +
                    route->count * sizeof(struct queue *);
    TRY(check_size(session, weight));
    *RING_PUSH(&session->tx.publishes, struct staged_publish) =
        (struct staged_publish){message_retain(message), copy_route(route), mandatory};
    session->tx.weight += weight;
    session->broker->staged_weight += weight;
    return DONE;
}

void tx_discard(struct session *session)
{
    for (size_t i = 0; i < session->tx.publishes.count; i++) {
        struct staged_publish *staged = staged_at(session, i);
        for (size_t k = 0; k < staged->route.count; k++)
            queue_release(staged->route.queues[k]);
        for (size_t k = 0; k < staged->route.delayer_count; k++)
            bytes_free(staged->route.delayers[k]);
        for (size_t k = 0; k < staged->route.history_count; k++)
            bytes_free(staged->route.histories[k]);
        route_free(&staged->route);
        message_release(staged->message);
    }
    if (session->tx.move.source)
        session_release(session->tx.move.source);
    session->tx.move.source = NULL;
    known_keys_clear(&session->known_keys);
    ring_free(&session->tx.publishes);
    session->broker->staged_weight -= session->tx.weight;
    session->tx.weight = 0;
}

static struct outcome check_transactional(const struct session *session)
{
    return session->tx.enabled ? DONE
                               : refuse(REPLY_PRECONDITION_FAILED, "channel is not transactional");
}

/* NULL unless the session has asked which of its publishes are duplicates. Each counts as taken
 * from now on, until the trial ends. */
static struct key_checks *try_keys(struct session *session, const struct staged_publish *staged)
{
    struct known_keys *known = duplicates_known_to(session);
    if (!known)
        return NULL;
    struct key_checks *checks =
        key_checks_create(session->client->vhost, &staged->route, staged->message, known);
    for (size_t i = 0; i < checks->count; i++)
        if (key_check_passes(&checks->items[i]))
            known_keys_add(known, &checks->items[i], false);
    return checks;
}

/* Counts each publish as incoming while it asks about the next. Returns the first queue that
 * refuses, if any. */
static const struct queue *count_as_incoming(struct session *session, int64_t sign)
{
    const struct queue *full = NULL;
    for (size_t i = 0; i < session->tx.publishes.count; i++) {
        const struct staged_publish *staged = staged_at(session, i);
        struct key_checks *checks = try_keys(session, staged);
        for (size_t k = 0; k < staged->route.count; k++) {
            struct queue *queue = staged->route.queues[k];
            if (checks && !key_check_passes(checks->conditions[k]))
                continue;
            if (!full && !queue->deleted && queue_admits(queue, staged->message) == REFUSED)
                full = queue;
            queue->incoming.count += sign;
            queue->incoming.bytes += sign * staged->message->body_size;
        }
        if (checks)
            key_checks_free(checks);
    }
    session->known_keys.trial++;
    return full;
}

static const struct queue *find_full_queue(struct session *session)
{
    const struct queue *full = count_as_incoming(session, 1);
    count_as_incoming(session, -1);
    return full;
}

static struct outcome await_duplicates(struct session *session)
{
    bool may_ask = false;
    for (size_t i = 0; !session->known_keys.is_asked && i < session->tx.publishes.count; i++)
        may_ask |= route_deduplicates(&staged_at(session, i)->route);
    if (may_ask && find_full_queue(session))
        for (size_t i = 0; i < session->tx.publishes.count; i++)
            duplicates_ask(session, &staged_at(session, i)->route, staged_at(session, i)->message);
    return session->known_keys.open_questions ? NOT_YET : DONE;
}

static bool only_publishes_to_one_queue(const struct session *session)
{
    for (size_t i = 0; i < session->tx.publishes.count; i++) {
        const struct route *route = &staged_at(session, i)->route;
        if (route->count != 1 || route->delayer_count ||
            route->queues[0] != staged_at(session, 0)->route.queues[0])
            return false;
    }
    return session->tx.settled_tags.count == 0;
}

/* A commit is atomic across queues, so one that is full refuses the whole of it. */
static struct outcome check_length_limits(struct session *session)
{
    const struct queue *full = find_full_queue(session);
    if (!full)
        return DONE;
    return refuse(REPLY_PRECONDITION_FAILED, "nothing was committed: " RESOURCE " is full",
                  PRINT_QUEUE(full));
}

/* The queues may have been deleted since the publish. */
static bool leads_nowhere(const struct route *route)
{
    for (size_t i = 0; i < route->count; i++)
        if (!route->queues[i]->deleted)
            return false;
    return route->delayer_count == 0;
}

void tx_move(struct session *target, struct session *source, uint64_t last_tag)
{
    free(deliveries_settle(source, last_tag, true, SETTLE_ACK).text); /* the commit counts them */
    source->references++;
    target->tx.move.source = source;
}

bool tx_abandon_move(struct session *source, size_t count)
{
    bool is_intact = source->tx.settled_tags.count == count;
    deliveries_roll_back(source, 0);
    return is_intact;
}

static bool is_admitted(const struct staged_publish *staged)
{
    for (size_t k = 0; k < staged->route.count; k++)
        if (!staged->route.queues[k]->deleted &&
            queue_admits(staged->route.queues[k], staged->message) != ADMITTED)
            return false;
    return true;
}

static void add_incoming(const struct staged_publish *staged, int64_t sign)
{
    for (size_t k = 0; k < staged->route.count; k++) {
        staged->route.queues[k]->incoming.count += sign;
        staged->route.queues[k]->incoming.bytes += sign * staged->message->body_size;
    }
}

static size_t count_movable(struct session *session)
{
    size_t count = 0;
    for (; count < session->tx.publishes.count; count++) {
        const struct staged_publish *staged = staged_at(session, count);
        session->tx.move.is_unroutable = staged->mandatory && leads_nowhere(&staged->route);
        if (session->tx.move.is_unroutable || !is_admitted(staged))
            break;
        add_incoming(staged, 1);
    }
    for (size_t i = 0; i < count; i++)
        add_incoming(staged_at(session, i), -1);
    return count;
}

/* For the first `count` publishes. Makes the dispatch atomic if any of them needs the store. */
static struct outcome check_room(struct dispatch *dispatch, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct staged_publish *staged = staged_at(dispatch->session, i);
        TRY(publisher_check_room(dispatch, &staged->route, staged->message));
        dispatch->is_atomic |= route_needs_store(&staged->route);
    }
    return DONE;
}

static struct outcome commit_move(struct session *session, struct session *source)
{
    if (!source->client || source->journal != session->journal ||
        source->tx.settled_tags.count != session->tx.publishes.count)
        return refuse(REPLY_PRECONDITION_FAILED, "nothing was committed: the source was lost");
    struct dispatch dispatch = {.journal = session->journal,
                                .vhost = session->client->vhost,
                                .session = session,
                                .is_admitted = true,
                                .deduplicates = true,
                                .is_atomic = deliveries_need_store(source)};
    size_t count = count_movable(session);
    TRY(check_room(&dispatch, count));
    for (size_t i = 0; i < count; i++)
        dispatch_message(&dispatch, &staged_at(session, i)->route, staged_at(session, i)->message);
    deliveries_roll_back(source, count);
    deliveries_commit(source, &dispatch);
    session->tx.move.count = count;
    tx_discard(session);
    return DONE;
}

struct outcome tx_commit(struct session *session)
{
    TRY(check_transactional(session));
    if (session->tx.move.source)
        return commit_move(session, session->tx.move.source);
    struct dispatch dispatch = {.journal = session->journal,
                                .vhost = session->client->vhost,
                                .session = session,
                                .deduplicates = true,
                                .is_admitted = !only_publishes_to_one_queue(session),
                                .is_atomic = deliveries_need_store(session)};
    TRY(check_room(&dispatch, session->tx.publishes.count));
    TRY(await_duplicates(session));
    if (dispatch.is_admitted) /* a queue on its own keeps what fits, as in RabbitMQ */
        TRY(check_length_limits(session));
    for (size_t i = 0; i < session->tx.publishes.count; i++) {
        struct staged_publish *staged = staged_at(session, i);
        if (staged->mandatory && leads_nowhere(&staged->route))
            session->client->events->return_message(session, staged->message);
        dispatch_message(&dispatch, &staged->route, staged->message);
    }
    deliveries_commit(session, &dispatch);
    tx_discard(session);
    return dispatch.was_refused ? refuse(REPLY_PRECONDITION_FAILED, "partial tx completion") : DONE;
}

struct outcome tx_rollback(struct session *session)
{
    TRY(check_transactional(session));
    deliveries_roll_back(session, 0);
    tx_discard(session);
    return DONE;
}
