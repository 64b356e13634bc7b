#include "admin/metrics/queue_samples.h"

#include "admin/calls/queue_ages.h"
#include "admin/metrics/exposition.h"
#include "admin/views/totals.h"
#include "broker/queue/queue.h"
#include "broker/reply_address.h"
#include "codec/json.h"

const char *const queue_family_names[QUEUE_FAMILIES] = {
    "rabbitmq_queue_messages_ready", "rabbitmq_queue_messages_unacked", "rabbitmq_queue_messages",
    "rabbitmq_queue_consumers", "pgque_amqp_queue_messages_delayed"};

enum { AGE_FAMILY = QUEUE_FAMILIES, FIRST_REPORT_FAMILY };

static const struct report_family {
    const char *name;
    const char *key;
    bool is_of_subscribers;
} report_families[] = {
    {"pgque_amqp_table_bytes", "table_bytes", false},
    {"pgque_amqp_rotation_blocked", "rotation_blocked_by", false},
    {"pgque_amqp_dead_letters", "dead_letters", false},
    {"pgque_amqp_subscriber_lag_seconds", "lag_seconds", true},
    {"pgque_amqp_subscriber_pending_events", "pending_events", true},
};

struct queue_samples {
    struct producer producer;
    struct buffer start;
    size_t family; /* those of queues, the age, and then those of reports */
    size_t family_count;
    size_t step; /* within the family */
    struct free_log_reader freed;
    struct queue **queues;
    size_t queue_count;
    struct buffer reports;
    const char *report_at;
};

/* False if the queue has no sample in that family. */
static bool value_of(const struct queue *queue, size_t family, double *value)
{
    if (family == AGE_FAMILY)
        return queue_age_seconds(queue, value);
    const int64_t values[QUEUE_FAMILIES] = {
        queue_depth(queue), queue->unacked.count, queue_contents(queue).count,
        (int64_t)queue->consumer_count, queue_delayed(queue).count};
    *value = (double)values[family];
    return true;
}

/* These two return false at the end of their family. */
static bool write_queue(struct queue_samples *samples, struct buffer *out)
{
    const char *name = samples->family == AGE_FAMILY ? "pgque_amqp_queue_oldest_ready_age_seconds"
                                                     : queue_family_names[samples->family];
    if (samples->step == 0)
        expose_family(out, name);
    if (samples->step == samples->queue_count)
        return false;
    const struct queue *queue = samples->queues[samples->step];
    double value;
    if (free_log_has(&samples->freed, queue) || !value_of(queue, samples->family, &value))
        return true;
    expose_sample(out, name,
                  json_pack("{s:o, s:o}", "vhost", json_from_bytes(queue->vhost->name), "queue",
                            json_from_bytes(queue->target.name)),
                  value);
    return true;
}

static void write_member(struct buffer *out, const struct report_family *family,
                         const json_t *queue, const json_t *subscriber)
{
    const json_t *value = json_object_get(subscriber ? subscriber : queue, family->key);
    expose_sample(out, family->name,
                  json_pack("{s:O, s:O, s:O*}", "vhost", json_object_get(queue, "vhost"), "queue",
                            json_object_get(queue, "name"), "subscriber",
                            json_object_get(subscriber, "name")),
                  json_is_object(value) ? 1 : json_number_value(value));
}

static bool write_report(struct queue_samples *samples, struct buffer *out)
{
    const struct report_family *family = &report_families[samples->family - FIRST_REPORT_FAMILY];
    if (samples->step == 0) {
        expose_family(out, family->name);
        samples->report_at = (const char *)samples->reports.data;
    }
    const char *start = text_next_item(samples->report_at);
    if (!start)
        return false;
    json_t *queue = text_parse(start, &samples->report_at);
    const json_t *subscribers = json_object_get(queue, "subscribers");
    for (size_t i = 0; family->is_of_subscribers && i < json_array_size(subscribers); i++)
        write_member(out, family, queue, json_array_get(subscribers, i));
    if (!family->is_of_subscribers)
        write_member(out, family, queue, NULL);
    json_decref(queue);
    return true;
}

static bool produce(struct producer *producer, struct buffer *out)
{
    struct queue_samples *samples = CONTAINER_OF(producer, struct queue_samples, producer);
    buffer_add(out, buffer_bytes(&samples->start));
    buffer_free(&samples->start);
    if (samples->family == samples->family_count)
        return false;
    bool goes_on = samples->family < FIRST_REPORT_FAMILY ? write_queue(samples, out)
                                                         : write_report(samples, out);
    samples->step = goes_on ? samples->step + 1 : 0;
    samples->family += !goes_on;
    return true;
}

static void destroy(struct producer *producer)
{
    struct queue_samples *samples = CONTAINER_OF(producer, struct queue_samples, producer);
    free_log_close(&samples->freed);
    buffer_free(&samples->start);
    buffer_free(&samples->reports);
    free(samples->queues);
    free(samples);
}

static void collect_queues(struct queue_samples *samples, const struct broker *broker)
{
    samples->queues = allocate(broker->counts.queues * sizeof(struct queue *));
    map_for_each (vhost, &broker->vhosts, struct vhost)
        map_for_each (queue, &vhost->queues, struct queue)
            if (!is_reply_address(queue->target.name))
                samples->queues[samples->queue_count++] = queue;
}

struct producer *queue_samples_create(struct broker *broker, struct buffer *start,
                                      bool is_per_object, struct buffer *reports)
{
    struct queue_samples *samples = allocate(sizeof *samples);
    *samples = (struct queue_samples){
        .producer = {produce, destroy, .is_metrics = true},
        .start = *start,
        .family = is_per_object ? 0 : AGE_FAMILY,
        .family_count = reports ? FIRST_REPORT_FAMILY + COUNT_OF(report_families) : AGE_FAMILY};
    *start = (struct buffer){0};
    free_log_open(&broker->freed, &samples->freed);
    if (is_per_object || reports)
        collect_queues(samples, broker);
    if (reports) {
        buffer_add_u8(reports, '\0');
        samples->reports = *reports;
        *reports = (struct buffer){0};
    }
    return &samples->producer;
}
