#include "admin/views/samples.h"

#include "admin/views/message_stats.h"
#include "admin/views/sampler.h"
#include "admin/views/totals.h"
#include "amqp/connection.h"
#include "broker/exchange/exchange.h"
#include "broker/queue/queue.h"
#include "codec/json.h"

static const struct statistic lengths[] = {
    STATISTIC("messages", 1U << SAMPLE_READY | 1U << SAMPLE_UNACKED | 1U << SAMPLE_DELAYED),
    STATISTIC("messages_ready", 1U << SAMPLE_READY),
    STATISTIC("messages_unacknowledged", 1U << SAMPLE_UNACKED),
    {0},
};

/* The sum of some logs, at the times of a range. Oldest first. */
struct sums {
    size_t count;
    struct {
        struct sample_time at;
        bool is_missing;
        struct sample sample;
    } rows[MOST_SAMPLES];
};

/* Takes the first sample time at or after each multiple of the step, as every server does. */
static void choose_times(struct sums *sums, const struct sample_query *query,
                         struct sample_range range)
{
    const struct timeline *timeline = sampler_timeline(query->sampler);
    int64_t from = query->time - query->time % range.step - range.age;
    sums->count = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        struct sample_time at = timeline->times[i];
        if (at.time < from || at.time > query->time || at.time % range.step >= SAMPLE_PERIOD_MS)
            continue;
        memset(&sums->rows[sums->count], 0, sizeof *sums->rows);
        sums->rows[sums->count++].at = at;
    }
}

/* Before `first_pass`, the lack of a sample counts as zero. */
static void add_log(struct sums *sums, const struct sample_log *log, uint32_t first_pass)
{
    struct sample_log_reader reader = {.log = log};
    for (size_t row = 0; row < sums->count; row++) {
        uint32_t pass = sums->rows[row].at.pass;
        const struct sample *sample = sample_log_read(&reader, pass);
        sums->rows[row].is_missing |= !sample && pass >= first_pass;
        for (size_t i = 0; sample && i < SAMPLE_VALUE_COUNT; i++)
            sums->rows[row].sample.values[i] += sample->values[i];
    }
}

static void append_sample(json_t *samples, json_int_t value, json_int_t time)
{
    json_array_append_new(samples, json_pack("{s:I, s:I}", "sample", value, "timestamp", time));
}

static json_t *list_samples(const struct sums *sums, unsigned kinds)
{
    json_t *samples = json_array();
    for (size_t row = sums->count; row--;) {
        uint64_t value = 0;
        for (size_t i = 0; i < SAMPLE_VALUE_COUNT; i++)
            value += kinds & 1U << i ? sums->rows[row].sample.values[i] : 0;
        if (!sums->rows[row].is_missing)
            append_sample(samples, (json_int_t)value, sums->rows[row].at.time);
    }
    return samples;
}

/* For each second, from the sample at `index` to the newest. */
static json_t *rate_since(const json_t *samples, size_t index)
{
    const json_t *newest = json_array_get(samples, 0);
    const json_t *other = json_array_get(samples, index);
    if (!other)
        return json_real(0);
    int64_t rise = json_number_at(newest, "sample") - json_number_at(other, "sample");
    int64_t span = json_number_at(newest, "timestamp") - json_number_at(other, "timestamp");
    return json_real((double)rise * 1000 / (double)span);
}

static void remove_samples(json_t *details)
{
    json_object_del(details, "samples");
    json_object_del(details, "avg");
    json_object_del(details, "avg_rate");
}

/* Takes over `samples`. */
static void set_samples(json_t *details, json_t *samples)
{
    size_t count = json_array_size(samples);
    remove_samples(details);
    json_object_set_new(details, "samples", samples);
    if (count < 2)
        return;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += (double)json_number_at(json_array_get(samples, i), "sample");
    json_object_set_new(details, "avg", json_real(total / (double)count));
    json_object_set_new(details, "avg_rate", rate_since(samples, count - 1));
}

/* Gives samples to each figure of the group that `figures` has. */
static void write_group(json_t *figures, enum sample_group group, const struct sums *sums)
{
    const struct statistic *const *tables = group == SAMPLED_LENGTHS
                                                ? (const struct statistic *const[]){lengths, NULL}
                                                : counter_tables;
    for (; *tables; tables++) {
        for (const struct statistic *each = *tables; each->name; each++) {
            if (!json_object_get(figures, each->name))
                continue;
            json_t *samples = list_samples(sums, each->kinds);
            if (!json_object_get(figures, each->details))
                json_object_set_new(figures, each->details,
                                    json_pack("{s:o}", "rate", rate_since(samples, 1)));
            set_samples(json_object_get(figures, each->details), samples);
        }
    }
}

static void add_group(json_t *figures, enum sample_group group, const struct sample_log *log,
                      const struct sample_query *query)
{
    if (!query->ranges[group].step)
        return;
    struct sums sums;
    choose_times(&sums, query, query->ranges[group]);
    add_log(&sums, log, 0);
    write_group(figures, group, &sums);
}

static void add_message_stats(json_t *item, const struct sample_log *log,
                              const struct sample_query *query)
{
    add_group(json_object_get(item, "message_stats"), SAMPLED_MESSAGES, log, query);
}

void queue_add_samples(json_t *item, void *object, const struct sample_query *query)
{
    const struct queue *queue = object;
    add_group(item, SAMPLED_LENGTHS, &queue->samples, query);
    add_message_stats(item, &queue->samples, query);
}

void exchange_add_samples(json_t *item, void *object, const struct sample_query *query)
{
    add_message_stats(item, &((const struct exchange *)object)->samples, query);
}

void channel_add_samples(json_t *item, void *object, const struct sample_query *query)
{
    add_message_stats(item, &((const struct session *)object)->samples, query);
}

void connection_add_samples(json_t *item, void *object, const struct sample_query *query)
{
    add_group(item, SAMPLED_BYTES, &client_connection(object)->samples, query);
}

void vhost_add_samples(json_t *item, void *object, const struct sample_query *query)
{
    const struct vhost *vhost = object;
    struct totals totals = totals_of_vhost(vhost);
    if (query->ranges[SAMPLED_LENGTHS].step)
        json_object_update_new(item, describe_lengths(&totals));
    if (query->ranges[SAMPLED_MESSAGES].step)
        json_object_set_new(item, "message_stats", channel_message_stats(&totals.traffic));
    add_group(item, SAMPLED_LENGTHS, &vhost->samples, query);
    add_message_stats(item, &vhost->samples, query);
}

static void add_group_of_vhosts(json_t *figures, enum sample_group group, const struct call *call)
{
    const struct sample_query *query = &call->samples;
    if (!query->ranges[group].step)
        return;
    struct sums sums;
    choose_times(&sums, query, query->ranges[group]);
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (call_may_see(call, vhost->name, TAG_MONITORING))
            add_log(&sums, &vhost->samples, sampler_first_pass_with(query->sampler, vhost->name));
    write_group(figures, group, &sums);
}

void overview_add_samples(json_t *overview, const struct call *call)
{
    add_group_of_vhosts(json_object_get(overview, "queue_totals"), SAMPLED_LENGTHS, call);
    add_group_of_vhosts(json_object_get(overview, "message_stats"), SAMPLED_MESSAGES, call);
}

static json_t *sum_at_common_times(const json_t *ones, const json_t *others)
{
    json_t *sums = json_array();
    for (size_t i = 0, j = 0; i < json_array_size(ones) && j < json_array_size(others);) {
        const json_t *one = json_array_get(ones, i);
        const json_t *other = json_array_get(others, j);
        int64_t time = json_number_at(one, "timestamp");
        int64_t other_time = json_number_at(other, "timestamp");
        if (time == other_time)
            append_sample(sums, json_number_at(one, "sample") + json_number_at(other, "sample"),
                          time);
        i += time >= other_time;
        j += time <= other_time;
    }
    return sums;
}

/* Every vhost has exchanges. */
static bool covers_a_vhost(const json_t *overview)
{
    return json_number_at(json_object_get(overview, "object_totals"), "exchanges") > 0;
}

/* A server that adds no vhost takes no time away, however lately it started. */
static void join_member(json_t *sum, json_t *more, const char *member)
{
    const char *key;
    json_t *details;
    json_object_foreach(json_object_get(sum, member), key, details)
    {
        json_t *other_details = json_object_get(json_object_get(more, member), key);
        const json_t *own = json_object_get(details, "samples");
        const json_t *others = json_object_get(other_details, "samples");
        if (own && covers_a_vhost(more))
            set_samples(details, others && !covers_a_vhost(sum) ? json_deep_copy(others)
                                                                : sum_at_common_times(own, others));
        remove_samples(other_details);
    }
}

void overview_join_samples(json_t *sum, json_t *more)
{
    join_member(sum, more, "queue_totals");
    join_member(sum, more, "message_stats");
}
