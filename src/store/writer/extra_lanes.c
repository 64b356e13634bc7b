#include "store/writer/extra_lanes.h"

enum { CONNECT_MS = 2000, PAUSE_AFTER_REFUSAL_MS = 60000, UNUSED_MS = 60000 };

enum link_state { LINK_CLOSED, LINK_OPENING, LINK_OPEN };

struct extra_lane {
    struct lane *lane;
    struct pg_connection *connection;
    enum link_state link;
    int64_t used_at; /* or opened at */
};

struct extra_lanes {
    struct store_context *context;
    struct lane_count lane_count;
    bool need_another;
    int64_t paused_until; /* no connection is opened before */
    size_t count;
    struct extra_lane items[];
};

struct extra_lanes *extra_lanes_create(struct lane_setup *setup, const struct lane *main,
                                       struct pg_connection *const *connections, size_t count)
{
    struct extra_lanes *lanes = allocate_zeroed(sizeof *lanes + count * sizeof *lanes->items);
    lanes->context = setup->context;
    lanes->count = count;
    lanes->lane_count.period.started_at = context_now(setup->context);
    for (size_t i = 0; i < count; i++)
        lanes->items[i] = (struct extra_lane){
            .lane = lane_create_extra(setup, connections[i], main), .connection = connections[i]};
    return lanes;
}

void extra_lanes_destroy(struct extra_lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++)
        lane_destroy(lanes->items[i].lane);
    free(lanes);
}

static void use_none(struct extra_lanes *lanes)
{
    lanes->lane_count = (struct lane_count){.period.started_at = context_now(lanes->context)};
    lanes->need_another = false;
}

static size_t count_connected(const struct extra_lanes *lanes)
{
    size_t count = 0;
    for (size_t i = 0; i < lanes->count; i++)
        count += lanes->items[i].connection->is_up;
    return count;
}

/* After a failure the main lane works alone, as halving finds the unit at fault only if the next
 * transaction begins with the same ones. */
void extra_lanes_note(struct extra_lanes *lanes, const struct lane_outcome *outcome)
{
    if (outcome->has_committed)
        lanes->need_another |=
            lane_count_note(&lanes->lane_count, outcome->sample, count_connected(lanes));
    else
        use_none(lanes);
}

bool extra_lanes_are_used(const struct extra_lanes *lanes)
{
    return lanes->lane_count.used && count_connected(lanes);
}

/* The first that are connected are used. Returns whether this one is, and is free. */
static bool advance(struct extra_lane *item, size_t *used_left)
{
    bool is_used = *used_left && item->connection->is_up;
    *used_left -= is_used;
    return lane_advance(item->lane) && is_used;
}

size_t extra_lanes_advance(struct extra_lanes *lanes)
{
    size_t free_lanes = 0;
    for (size_t i = 0, used_left = lanes->lane_count.used; i < lanes->count; i++)
        free_lanes += advance(&lanes->items[i], &used_left);
    return free_lanes;
}

void extra_lanes_flush(struct extra_lanes *lanes, bool may_share)
{
    size_t free_lanes = extra_lanes_advance(lanes);
    for (size_t i = 0, used_left = lanes->lane_count.used; free_lanes && i < lanes->count; i++) {
        struct extra_lane *item = &lanes->items[i];
        if (!advance(item, &used_left))
            continue;
        if (!(may_share && lane_start_share(item->lane, free_lanes)) &&
            !lane_start(item->lane, UNIT_LARGE))
            return;
        item->used_at = context_now(lanes->context);
        free_lanes--;
    }
}

static void close_link(struct extra_lane *item)
{
    item->connection->methods->close(item->connection);
    item->link = LINK_CLOSED;
}

/* One that is lost stays closed, or it might take the place of a connection that the store needs.
 */
static void fit_connection(struct extra_lanes *lanes, struct extra_lane *item, bool may_connect)
{
    int64_t now = context_now(lanes->context);
    if (item->link == LINK_CLOSED)
        return;
    if (item->connection->is_up) {
        if ((!may_connect || now - item->used_at >= UNUSED_MS) && !item->connection->requests)
            close_link(item);
    } else if (item->link == LINK_OPEN || !may_connect) {
        close_link(item);
    } else if (now - item->used_at >= CONNECT_MS) {
        close_link(item);
        lanes->paused_until = now + PAUSE_AFTER_REFUSAL_MS;
    }
}

static void open_another(struct extra_lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++)
        if (lanes->items[i].link == LINK_OPENING)
            return;
    for (size_t i = 0; i < lanes->count; i++) {
        struct extra_lane *item = &lanes->items[i];
        if (item->link != LINK_CLOSED || !lane_is_at_rest(item->lane))
            continue;
        item->link = LINK_OPENING;
        item->used_at = context_now(lanes->context);
        item->connection->methods->open(item->connection);
        return;
    }
}

void extra_lanes_fit_connections(struct extra_lanes *lanes, bool may_connect)
{
    if (!may_connect)
        use_none(lanes);
    for (size_t i = 0; i < lanes->count; i++)
        fit_connection(lanes, &lanes->items[i], may_connect);
    if (lanes->need_another && context_now(lanes->context) >= lanes->paused_until)
        open_another(lanes);
    lanes->need_another = false;
}

void extra_lanes_review_connections(struct extra_lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++) {
        if (lanes->items[i].connection->is_up)
            lanes->items[i].link = LINK_OPEN;
        lane_review_connection(lanes->items[i].lane);
    }
}
