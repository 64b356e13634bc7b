#include "bridge/bridge.h"

#include <inttypes.h>
#include <signal.h>

#include "bridge/command_loop.h"
#include "bridge/mover.h"

enum { REPORT_MS = 2000, STOP_MS = 5000 };

struct bridge {
    struct command_loop loop;
    struct peer source, target;
    struct mover **movers;
    size_t count;
    int64_t reported_at;
    uint64_t reported_moved;
};

struct totals {
    uint64_t moved, left;
    size_t in_flight, finished;
};

static struct totals add_up(const struct bridge *bridge)
{
    struct totals totals = {0};
    for (size_t i = 0; i < bridge->count; i++) {
        struct shovel_status status = mover_status(bridge->movers[i]);
        totals.moved += status.moved;
        totals.left += status.ready + status.held;
        totals.in_flight += status.in_flight;
        totals.finished += status.state == SHOVEL_FINISHED;
    }
    return totals;
}

static void report_progress(struct bridge *bridge, struct totals totals)
{
    int64_t elapsed = alarm_now() - bridge->reported_at;
    if (elapsed < REPORT_MS)
        return;
    uint64_t news = totals.moved - bridge->reported_moved;
    if (news)
        log_info("moved %" PRIu64 ", %" PRIu64 " a second; about %" PRIu64 " left", totals.moved,
                 news * 1000 / (uint64_t)elapsed, totals.left);
    bridge->reported_at += elapsed;
    bridge->reported_moved = totals.moved;
}

static bool is_closed(const struct peer *peer)
{
    return client_status(peer->client)->state == CLIENT_CLOSED;
}

/* Waits for the confirms that are due and acks them, so that a later run repeats nothing. */
static void stop(struct bridge *bridge)
{
    for (size_t i = 0; i < bridge->count; i++)
        mover_stop(bridge->movers[i]);
    int64_t deadline = alarm_now() + STOP_MS;
    while (add_up(bridge).in_flight && alarm_now() < deadline)
        command_loop_take_turn(&bridge->loop, deadline);
    for (size_t i = 0; i < bridge->count; i++)
        mover_clean_up(bridge->movers[i]);
    client_close(bridge->source.client);
    client_close(bridge->target.client);
    deadline = alarm_now() + STOP_MS;
    while (!(is_closed(&bridge->source) && is_closed(&bridge->target)) && alarm_now() < deadline)
        command_loop_take_turn(&bridge->loop, deadline);
}

static void bridge_init(struct bridge *bridge, const struct bridge_settings *settings)
{
    *bridge = (struct bridge){.movers = allocate(settings->subject_count * sizeof(struct mover *)),
                              .count = settings->subject_count,
                              .reported_at = alarm_now()};
    signal(SIGPIPE, SIG_IGN);
    command_loop_init(&bridge->loop);
    peer_init(&bridge->source, "source", bridge->loop.base, &settings->from, settings);
    peer_init(&bridge->target, "target", bridge->loop.base, &settings->to, settings);
    for (size_t i = 0; i < bridge->count; i++)
        bridge->movers[i] =
            mover_create(settings, &settings->subjects[i], &bridge->source, &bridge->target);
}

static void bridge_free(struct bridge *bridge)
{
    for (size_t i = 0; i < bridge->count; i++)
        mover_free(bridge->movers[i]);
    free((void *)bridge->movers);
    peer_free(&bridge->source);
    peer_free(&bridge->target);
    command_loop_free(&bridge->loop);
}

static bool check_result(const struct bridge *bridge, bool is_unfinished, struct problem *problem)
{
    if (bridge->source.has_failed || bridge->target.has_failed) {
        *problem = bridge->source.has_failed ? bridge->source.cause : bridge->target.cause;
        return false;
    }
    return !is_unfinished ||
           problem_set(problem, "stopped before the source was empty; run the bridge again");
}

bool bridge_run(const struct bridge_settings *settings, struct problem *problem)
{
    struct bridge bridge;
    bridge_init(&bridge, settings);
    bool is_empty = false;
    while (!bridge.loop.is_told_to_stop && !is_empty && !bridge.source.has_failed &&
           !bridge.target.has_failed) {
        command_loop_take_turn(&bridge.loop, bridge.reported_at + REPORT_MS);
        struct totals totals = add_up(&bridge);
        report_progress(&bridge, totals);
        is_empty = totals.finished == bridge.count;
    }
    stop(&bridge);
    for (size_t i = 0; i < bridge.count; i++)
        mover_report(bridge.movers[i]);
    bool is_done = check_result(&bridge, settings->until_empty && !is_empty, problem);
    bridge_free(&bridge);
    return is_done;
}
