#include "admin/views/sampler.h"

#include <assert.h>

#include "admin/views/totals.h"
#include "amqp/connection.h"
#include "broker/configuration.h"
#include "broker/exchange/exchange.h"
#include "broker/queue/queue.h"
#include "broker/reply_address.h"
#include "broker/session/session.h"
#include "broker/vhost.h"
#include "codec/json.h"

static_assert((int)SAMPLE_VALUE_COUNT <= (int)SAMPLE_WIDTH, "a sample has room for every value");

enum { OBJECTS_IN_TURN = 1000, MOST_LATE_MS = SAMPLE_PERIOD_MS / 2 };

struct pending {
    void *object;
    void (*sample)(struct sampler *sampler, void *object);
};

struct sampler {
    struct broker *broker;
    struct timer timer;
    struct timeline timeline;
    json_t *first_passes; /* by name, for each vhost that is configured */
    struct sample_time current;

    /* During a pass. */
    bool is_in_pass;
    struct free_log_reader freed;
    struct pending *pending; /* a stack of what is still to be sampled */
    size_t count;
    size_t capacity;
    struct sample lengths; /* the sum of the queues so far, of the vhost that is being sampled */
};

static void push(struct sampler *sampler, struct pending next)
{
    sampler->pending = grow_array(sampler->pending, &sampler->capacity, sampler->count + 1,
                                  sizeof *sampler->pending);
    sampler->pending[sampler->count++] = next;
}

static void record(const struct sampler *sampler, struct sample_log *log,
                   const struct traffic *traffic, struct sample sample)
{
    if (traffic)
        memcpy(sample.values, traffic->totals, sizeof traffic->totals);
    sample_log_add(log, &sampler->timeline, sampler->current.pass, &sample);
}

static void sample_queue(struct sampler *sampler, void *object)
{
    struct queue *queue = object;
    if (is_reply_address(queue->target.name))
        return;
    struct sample sample = {{[SAMPLE_READY] = (uint64_t)queue_depth(queue),
                             [SAMPLE_UNACKED] = (uint64_t)queue->unacked.count,
                             [SAMPLE_DELAYED] = (uint64_t)queue_delayed(queue).count}};
    for (size_t i = SAMPLE_READY; i < SAMPLE_VALUE_COUNT; i++)
        sampler->lengths.values[i] += sample.values[i];
    record(sampler, &queue->samples, queue->traffic, sample);
}

static void sample_exchange(struct sampler *sampler, void *object)
{
    struct exchange *exchange = object;
    record(sampler, &exchange->samples, exchange->traffic, (struct sample){0});
}

static void end_vhost(struct sampler *sampler, void *object)
{
    struct vhost *vhost = object;
    record(sampler, &vhost->samples, vhost->traffic, sampler->lengths);
}

static void begin_vhost(struct sampler *sampler, void *object)
{
    struct vhost *vhost = object;
    /* Until it is first ready, its queues are still being counted. */
    if (vhost->state != VHOST_READY && !vhost->samples.size)
        return;
    sampler->lengths = (struct sample){0};
    push(sampler, (struct pending){vhost, end_vhost});
    map_for_each (queue, &vhost->queues, struct queue)
        push(sampler, (struct pending){queue, sample_queue});
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        push(sampler, (struct pending){exchange, sample_exchange});
}

static void sample_channel(struct sampler *sampler, void *object)
{
    struct session *session = object;
    record(sampler, &session->samples, session->traffic, (struct sample){0});
}

static void sample_client(struct sampler *sampler, void *object)
{
    struct connection *connection = client_connection(object);
    if (!connection)
        return;
    record(sampler, &connection->samples, connection->traffic, (struct sample){0});
    list_for_each (session, &connection->client.sessions, struct session, link)
        push(sampler, (struct pending){session, sample_channel});
}

static void note_configured_vhosts(struct sampler *sampler)
{
    const json_t *vhosts = configuration_list(sampler->broker, "vhosts");
    json_t *passes = json_object();
    for (size_t i = 0; i < json_array_size(vhosts); i++) {
        const char *name = (const char *)json_bytes(json_array_get(vhosts, i), "name").data;
        json_t *known = json_incref(json_object_get(sampler->first_passes, name));
        json_object_set_new(passes, name, known ? known : json_integer(sampler->current.pass));
    }
    json_decref(sampler->first_passes);
    sampler->first_passes = passes;
}

static void begin_pass(struct sampler *sampler, int64_t time)
{
    struct broker *broker = sampler->broker;
    sampler->current = (struct sample_time){sampler->current.pass + 1, time};
    sampler->is_in_pass = true;
    note_configured_vhosts(sampler);
    free_log_open(&broker->freed, &sampler->freed);
    list_for_each (client, &broker->clients, struct client, link)
        push(sampler, (struct pending){client, sample_client});
    map_for_each (vhost, &broker->vhosts, struct vhost)
        push(sampler, (struct pending){vhost, begin_vhost});
}

static void continue_pass(struct sampler *sampler)
{
    for (size_t done = 0; sampler->count && done < OBJECTS_IN_TURN; done++) {
        struct pending next = sampler->pending[--sampler->count];
        if (!free_log_has(&sampler->freed, next.object))
            next.sample(sampler, next.object);
    }
}

static void end_pass(struct sampler *sampler, int64_t time)
{
    sampler->is_in_pass = false;
    free_log_close(&sampler->freed);
    if (time - sampler->current.time <= MOST_LATE_MS)
        timeline_add(&sampler->timeline, sampler->current);
}

static void plan(struct sampler *sampler, int64_t time)
{
    struct clock *clock = &sampler->broker->clock;
    int64_t wait = sampler->is_in_pass ? 1 : SAMPLE_PERIOD_MS - time % SAMPLE_PERIOD_MS;
    timer_set(clock, &sampler->timer, clock->now + wait);
}

/* The two clocks are rounded apart, so it may fire just before a period begins. */
static void on_due(struct timer *timer)
{
    struct sampler *sampler = CONTAINER_OF(timer, struct sampler, timer);
    int64_t time = clock_wall_time(&sampler->broker->clock);
    int64_t late = time % SAMPLE_PERIOD_MS;
    if (!sampler->is_in_pass && late <= MOST_LATE_MS && sampler->broker->configuration)
        begin_pass(sampler, time - late);
    continue_pass(sampler);
    if (sampler->is_in_pass && !sampler->count)
        end_pass(sampler, time);
    plan(sampler, time);
}

struct sampler *sampler_create(struct broker *broker)
{
    struct sampler *sampler = allocate_zeroed(sizeof *sampler);
    sampler->broker = broker;
    sampler->timer.fire = on_due;
    plan(sampler, clock_wall_time(&broker->clock));
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    timer_cancel(&sampler->broker->clock, &sampler->timer);
    if (sampler->is_in_pass)
        free_log_close(&sampler->freed);
    json_decref(sampler->first_passes);
    free(sampler->pending);
    free(sampler);
}

const struct timeline *sampler_timeline(const struct sampler *sampler)
{
    return &sampler->timeline;
}

uint32_t sampler_first_pass_with(const struct sampler *sampler, struct bytes vhost)
{
    const json_t *pass =
        json_object_getn(sampler->first_passes, (const char *)vhost.data, vhost.size);
    return pass ? (uint32_t)json_integer_value(pass) : UINT32_MAX;
}
