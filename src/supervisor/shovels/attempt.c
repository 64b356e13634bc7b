#include "supervisor/shovels/attempt.h"

#include "supervisor/local_transport.h"
#include "supervisor/shovels/atomic.h"
#include "supervisor/shovels/forward.h"

/* RETURNS_MS is for the answers to what followed a returned message, so that none is in doubt. */
enum { STOP_MS = 2500, RETURNS_MS = 200, REPORT_AGAIN_MS = 60000 };

enum phase { PHASE_MOVING, PHASE_STOPPING, PHASE_CLOSING, PHASE_ENDED };

struct end {
    struct attempt *attempt;
    const char *name;
    struct amqp_client *client;
    struct client_watcher watcher;
    struct problem failure; /* the last */
    bool is_failing;
    int64_t reported_at;
};

struct attempt {
    struct supervisor *supervisor;
    const struct shovel_definition *definition;
    struct end source, target;
    struct shovel *shovel;        /* one of */
    struct atomic_shovel *atomic; /* these two */
    enum phase phase;
    struct timer stop_timer;
    struct timer reconnect_timer; /* of the target */
};

static struct clock *clock_of(const struct attempt *attempt)
{
    return &attempt->supervisor->broker->clock;
}

static struct shovel_status mover_status(const struct attempt *attempt)
{
    return attempt->atomic ? atomic_shovel_status(attempt->atomic) : shovel_status(attempt->shovel);
}

static void end_attempt(struct attempt *attempt)
{
    attempt->phase = PHASE_ENDED;
    supervisor_hurry(attempt->supervisor);
}

static void on_stop_overdue(struct timer *timer)
{
    end_attempt(CONTAINER_OF(timer, struct attempt, stop_timer));
}

static void end_in_time(struct attempt *attempt)
{
    timer_set_by(clock_of(attempt), &attempt->stop_timer,
                 clock_refresh(clock_of(attempt)) + STOP_MS);
}

static void report(struct end *end, struct bytes cause)
{
    const struct shovel_definition *definition = end->attempt->definition;
    int64_t now = clock_refresh(clock_of(end->attempt));
    struct problem failure;
    problem_set(&failure, "%s: %.*s", end->name, PRINT_BYTES(cause));
    if (strcmp(failure.text, end->failure.text) != 0 || now - end->reported_at >= REPORT_AGAIN_MS) {
        end->reported_at = now;
        log_warning("shovel '%.*s' in vhost '%.*s', %s", PRINT_BYTES(definition->name),
                    PRINT_BYTES(definition->vhost), failure.text);
    }
    end->failure = failure;
    end->is_failing = true;
}

static void fail(struct end *end, struct bytes cause)
{
    if (end->attempt->phase != PHASE_MOVING)
        return;
    report(end, cause);
    if (!end->attempt->definition->reconnect_ms)
        attempt_stop(end->attempt);
}

static void on_client_event(struct client_watcher *watcher, enum client_event event)
{
    struct end *end = CONTAINER_OF(watcher, struct end, watcher);
    struct attempt *attempt = end->attempt;
    const struct client_status *status = client_status(end->client);
    if (attempt->phase == PHASE_CLOSING) {
        if (client_status(attempt->source.client)->state == CLIENT_CLOSED &&
            client_status(attempt->target.client)->state == CLIENT_CLOSED)
            end_attempt(attempt);
    } else if (event == CLIENT_ENDED) {
        attempt_stop(attempt);
    } else if ((event == CLIENT_FAILED || event == CLIENT_LOST) && attempt->phase == PHASE_MOVING) {
        report(end, bytes_of_text(status->cause.text));
    }
}

static void close_clients(struct attempt *attempt)
{
    if (attempt->phase >= PHASE_CLOSING)
        return;
    attempt->phase = PHASE_CLOSING;
    end_in_time(attempt);
    client_close(attempt->source.client);
    client_close(attempt->target.client);
    on_client_event(&attempt->source.watcher, CLIENT_ENDED);
}

/* Only a new connection runs the setup again, and rids the source of its exclusive queue. */
static void fail_and_reconnect(struct end *end, struct bytes cause)
{
    fail(end, cause);
    char *text = format_text("%.*s", PRINT_BYTES(cause));
    client_reconnect(end->client, text);
    free(text);
}

static void on_notice(void *context, const struct shovel_notice *notice)
{
    struct attempt *attempt = context;
    switch (notice->event) {
    case SHOVEL_SOURCE_REFUSED:
        (attempt->definition->source.exchange ? fail_and_reconnect : fail)(&attempt->source,
                                                                           notice->reply.text);
        break;
    case SHOVEL_TARGET_REFUSED:
        fail(&attempt->target, notice->reply.text);
        break;
    case SHOVEL_RETURNED:
        timer_set_by(clock_of(attempt), &attempt->reconnect_timer,
                     clock_refresh(clock_of(attempt)) + RETURNS_MS);
        break;
    case SHOVEL_NACKED:
        report(&attempt->target, BYTES("it refuses the next message, which is tried again"));
        break;
    case SHOVEL_TOO_LARGE:
        report(&attempt->target, BYTES("the next message's headers exceed its frame_max"));
        break;
    case SHOVEL_CONSUMING:
        attempt->source.is_failing = false;
        break;
    case SHOVEL_TARGET_OPENED:
        attempt->target.is_failing = false;
        break;
    case SHOVEL_SETTLED:
        attempt->target.is_failing = false;
        if (attempt->definition->settings.limit == SHOVEL_UNTIL_COUNT)
            supervisor_hurry(attempt->supervisor);
        break;
    case SHOVEL_ENDED:
        close_clients(attempt);
        break;
    default:
        break;
    }
}

static void on_queue_missing(struct timer *timer)
{
    struct attempt *attempt = CONTAINER_OF(timer, struct attempt, reconnect_timer);
    if (attempt->phase == PHASE_MOVING && mover_status(attempt).state == SHOVEL_BLOCKED)
        fail_and_reconnect(&attempt->target, BYTES("its queue is gone"));
}

static bool route(void *context, const struct client_message *message,
                  struct shovel_publish *publish)
{
    (void)message;
    const struct attempt *attempt = context;
    shovel_forward(attempt->definition, attempt->supervisor->broker,
                   client_status(attempt->source.client)->uri_index,
                   client_status(attempt->target.client)->uri_index, publish);
    return true;
}

static void open_end(struct end *end, const struct shovel_end *defined, transport_dial_fn *dial)
{
    const struct shovel_definition *definition = end->attempt->definition;
    char *name = format_text("Shovel %.*s", PRINT_BYTES(definition->name));
    end->client =
        client_create(end->attempt->supervisor->links->base,
                      &(struct client_settings){.uris = defined->uris,
                                                .uri_count = defined->uri_count,
                                                .reconnect_ms = definition->reconnect_ms,
                                                .connection_name = name,
                                                .budget = &end->attempt->supervisor->budget,
                                                .dial_local = dial,
                                                .dial_context = end->attempt->supervisor->links});
    free(name);
    end->watcher.notice = on_client_event;
    client_watch(end->client, &end->watcher);
}

struct attempt *attempt_start(struct supervisor *supervisor,
                              const struct shovel_definition *definition, bool is_atomic,
                              uint64_t moved)
{
    struct attempt *attempt = allocate(sizeof *attempt);
    *attempt = (struct attempt){.supervisor = supervisor,
                                .definition = definition,
                                .source = {.attempt = attempt, .name = "source"},
                                .target = {.attempt = attempt, .name = "destination"},
                                .stop_timer.fire = on_stop_overdue,
                                .reconnect_timer.fire = on_queue_missing};
    transport_dial_fn *dial = is_atomic ? local_transport_dial_here : local_transport_dial;
    open_end(&attempt->source, &definition->source, dial);
    open_end(&attempt->target, &definition->target, dial);
    struct shovel_settings settings = definition->settings;
    settings.source = attempt->source.client;
    settings.target = attempt->target.client;
    settings.count -= moved < settings.count ? moved : settings.count;
    settings.route = route;
    settings.notice = on_notice;
    settings.context = attempt;
    if (is_atomic)
        attempt->atomic = atomic_shovel_create(&settings);
    else
        attempt->shovel = shovel_create(&settings);
    return attempt;
}

void attempt_stop(struct attempt *attempt)
{
    if (attempt->phase != PHASE_MOVING)
        return;
    attempt->phase = PHASE_STOPPING;
    end_in_time(attempt);
    if (attempt->atomic)
        atomic_shovel_stop(attempt->atomic);
    else
        shovel_stop(attempt->shovel);
}

static void end_free(struct end *end)
{
    client_unwatch(end->client, &end->watcher);
    client_free(end->client);
}

void attempt_free(struct attempt *attempt)
{
    atomic_shovel_free(attempt->atomic);
    shovel_free(attempt->shovel);
    end_free(&attempt->source);
    end_free(&attempt->target);
    timer_cancel(clock_of(attempt), &attempt->stop_timer);
    timer_cancel(clock_of(attempt), &attempt->reconnect_timer);
    free(attempt);
}

struct attempt_status attempt_status(const struct attempt *attempt)
{
    struct attempt_status status = {.mover = mover_status(attempt),
                                    .source_uri = client_status(attempt->source.client)->uri_index,
                                    .target_uri = client_status(attempt->target.client)->uri_index,
                                    .has_ended = attempt->phase == PHASE_ENDED};
    const struct end *end = attempt->source.is_failing ? &attempt->source : &attempt->target;
    if (end->is_failing && status.mover.state != SHOVEL_RUNNING)
        status.failure = end->failure.text;
    return status;
}
