#include "broker/action/unclaimed.h"

#include "broker/queue/limits.h"
#include "codec/json.h"

static void on_answered(void *context, json_t *tallies, const char *failure)
{
    struct unclaimed **asker = context;
    if (*asker)
        **asker = (struct unclaimed){.tallies = json_incref(tallies),
                                     .failure = failure ? format_text("%s", failure) : NULL};
    free(asker);
}

static void add_if_needed(json_t *names, const struct queue *queue)
{
    if (queue->stored && queue_is_shared(queue) && queue_is_limited(queue))
        json_array_append_new(names, json_from_bytes(queue->target.name));
}

void unclaimed_ask(struct action *action)
{
    const struct vhost *vhost = action->source->vhost;
    struct store *store = action->source->journal->store;
    json_t *names = json_array();
    if (action->target)
        add_if_needed(names, action->target);
    else if (action->verb == ACTION_RETURN)
        map_for_each (queue, &vhost->queues, struct queue)
            add_if_needed(names, queue);
    if (json_array_size(names)) {
        json_t *arguments =
            json_pack("{s:o, s:O}", "vhost", json_from_bytes(vhost->name), "names", names);
        struct unclaimed **asker = allocate(sizeof(struct unclaimed *));
        *asker = &action->unclaimed;
        action->unclaimed.asker = asker;
        const char *failure =
            store ? store->ask(store, "unclaimed", arguments, on_answered, asker) : OUTAGE_REASON;
        if (failure)
            on_answered(asker, NULL, failure);
        json_decref(arguments);
    }
    json_decref(names);
}

struct tally unclaimed_in(const struct action *action, const struct queue *queue)
{
    struct bytes name = queue->target.name;
    const json_t *tally =
        json_object_getn(action->unclaimed.tallies, (const char *)name.data, name.size);
    return (struct tally){json_integer_value(json_array_get(tally, 0)),
                          json_integer_value(json_array_get(tally, 1))};
}

void unclaimed_free(struct action *action)
{
    if (action->unclaimed.asker)
        *action->unclaimed.asker = NULL;
    json_decref(action->unclaimed.tallies);
    free(action->unclaimed.failure);
}
