#include "broker/action/order.h"

#include "codec/json.h"

#define INVALID(...) refuse(REPLY_PRECONDITION_FAILED, __VA_ARGS__)

static struct outcome check_source(const struct action *action)
{
    const struct queue *source = action->source;
    if (action->verb == ACTION_REPLAY)
        return source->is_stored && source->settings.retain
                   ? DONE
                   : INVALID(RESOURCE " keeps no finished messages; that takes pgque-retain, on a "
                                      "durable classic or quorum queue",
                             PRINT_QUEUE(source));
    TRY(queue_check_removable(source, action_names[action->verb]));
    if (source->settings.mode == MODE_SHARED || queue_is_shared(source))
        return INVALID(RESOURCE " is shared, and SQL workers cannot skip a message; set its "
                                "pgque-mode to own first",
                       PRINT_QUEUE(source));
    return DONE;
}

static struct outcome read_target(struct action *action, const json_t *name)
{
    const struct vhost *vhost = action->source->vhost;
    bool is_replay = action->verb == ACTION_REPLAY;
    if (is_replay && !name) {
        action->target = queue_retain(action->source);
        return DONE;
    }
    if (action->verb != ACTION_MOVE && !is_replay)
        return name ? INVALID("unknown parameter 'to'") : DONE;
    if (!json_string_length(name))
        return INVALID("to is the name of a queue");
    struct queue *target = vhost_find_visible_queue(vhost, json_text(name));
    if (!target)
        return refuse(REPLY_NOT_FOUND, "no " RESOURCE,
                      PRINT_RESOURCE("queue", json_text(name), vhost));
    if (target == action->source && !is_replay)
        return INVALID("to names the queue that the messages are in");
    action->target = queue_retain(target);
    return DONE;
}

bool order_read_filter(struct message_filter *filter, json_t *body, const char *const *own_keys,
                       struct problem *problem)
{
    *filter = (struct message_filter){0};
    json_t *nested = json_object_get(body, "filter");
    json_t *keys = body ? json_copy(body) : json_object();
    json_object_del(keys, "filter");
    for (; *own_keys; own_keys++)
        json_object_del(keys, *own_keys);
    size_t count = json_object_size(keys) + json_object_size(nested);
    bool is_read = nested && json_object_update(keys, nested) != 0
                       ? problem_set(problem, "filter is an object")
                   : json_object_size(keys) < count
                       ? problem_set(problem, "a key is given both in filter and beside it")
                       : message_filter_parse(filter, keys, (const char *const[]){NULL}, problem);
    json_decref(keys);
    return is_read;
}

/* All must be asked for in so many words, or a script's empty variable would empty a queue. */
static struct outcome check_choice(const struct action *action, const json_t *all)
{
    bool is_empty = message_filter_is_empty(&action->filter);
    if (all && !json_is_true(all))
        return INVALID("all can only be true");
    if (all && !is_empty)
        return INVALID("all goes with neither ids nor a filter");
    if (!all && is_empty && action->verb != ACTION_RETURN)
        return INVALID("name the messages by ids or a filter, or say \"all\": true");
    if (action->verb == ACTION_REPLAY)
        return action->filter.states & ~(1U << MESSAGE_DONE)
                   ? INVALID("only messages that are done can be replayed")
                   : DONE;
    if (message_filter_takes_state(&action->filter, MESSAGE_DONE))
        return INVALID("messages that are done have left the queue, and can only be replayed");
    return DONE;
}

static struct outcome read_subscribers(struct action *action, const json_t *value)
{
    if (value && !json_is_boolean(value))
        return INVALID("subscribers is true or false");
    action->reaches_subscribers = action->verb != ACTION_REPLAY || json_is_true(value);
    if (!action->reaches_subscribers && action->target == action->source &&
        action->source->settings.mode == MODE_SQL_ONLY)
        return INVALID(RESOURCE " is sql-only, so say \"subscribers\": true, or name another in to",
                       PRINT_QUEUE(action->source));
    return DONE;
}

struct outcome order_read(struct action *action, json_t *body)
{
    TRY(check_source(action));
    const char *const own_keys[] = {"to", "all",
                                    action->verb == ACTION_REPLAY ? "subscribers" : NULL, NULL};
    struct problem problem;
    if (!order_read_filter(&action->filter, body, own_keys, &problem))
        return INVALID("%s", problem.text);
    TRY(check_choice(action, json_object_get(body, "all")));
    TRY(read_target(action, json_object_get(body, "to")));
    return read_subscribers(action, json_object_get(body, "subscribers"));
}
