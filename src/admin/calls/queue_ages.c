#include "admin/calls/queue_ages.h"

#include "admin/calls/vhost_questions.h"
#include "broker/queue/age.h"
#include "codec/json.h"

/* A question takes a limited number of queues, so that others get their turn between two. */
enum { TIMEOUT_MS = 2000, MOST_QUEUES = 500 };

static bool may_have_group(const struct queue *queue)
{
    return queue->stored && !queue->type->is_stream &&
           (queue->settings.mode != MODE_OWN || queue_is_shared(queue));
}

/* `ages` has milliseconds or null for each queue that was asked about. */
static void note_ages(struct vhost *vhost, const json_t *arguments, const json_t *ages)
{
    const json_t *asked = json_object_get(arguments, "queues");
    for (size_t i = 0; i < json_array_size(asked); i++) {
        struct queue *queue = vhost_find_queue(vhost, json_bytes(json_array_get(asked, i), "name"));
        const json_t *age = json_array_get(ages, i);
        if (queue)
            queue->found_oldest_at =
                json_is_integer(age) ? queue->broker->clock.now - json_integer_value(age) : NEVER;
    }
}

static const struct vhost_question question = {"oldest_ready", TIMEOUT_MS, note_ages};

static json_t *list_with_room(json_t *all, const struct vhost *vhost)
{
    json_t *last = json_array_get(all, json_array_size(all) - 1);
    if (!last || !bytes_equal(json_bytes(last, "vhost"), vhost->name) ||
        json_array_size(json_object_get(last, "queues")) == MOST_QUEUES) {
        last = json_pack("{s:o, s:[]}", "vhost", json_from_bytes(vhost->name), "queues");
        json_array_append_new(all, last);
    }
    return json_object_get(last, "queues");
}

static void add_queue(json_t *all, struct queue *queue)
{
    struct oldest_ready oldest = queue_oldest_ready(queue);
    if (oldest.is_certain && !may_have_group(queue)) {
        queue->found_oldest_at = oldest.at; /* its head may go before the answer is written */
        return;
    }
    json_array_append_new(list_with_room(all, queue->vhost),
                          json_pack("{s:o, s:b}", "name", json_from_bytes(queue->target.name),
                                    "only_group", oldest.is_certain));
}

void queue_ages_refresh(struct call *call, void (*then)(struct call *call))
{
    json_t *all = json_array();
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (call_covers(call, vhost->name, TAG_MONITORING))
            map_for_each (queue, &vhost->queues, struct queue)
                add_queue(all, queue);
    vhost_questions_ask(call, &question, all, then);
}

void queue_age_refresh(struct call *call, struct queue *queue, void (*then)(struct call *call))
{
    json_t *all = json_array();
    add_queue(all, queue);
    vhost_questions_ask(call, &question, all, then);
}

bool queue_age_seconds(const struct queue *queue, double *seconds)
{
    struct oldest_ready oldest = queue_oldest_ready(queue);
    if ((!oldest.is_certain || may_have_group(queue)) && queue->found_oldest_at < oldest.at)
        oldest.at = queue->found_oldest_at;
    int64_t now = queue->broker->clock.now;
    *seconds = oldest.at < now ? (double)(now - oldest.at) / 1000 : 0;
    return oldest.at != NEVER;
}
