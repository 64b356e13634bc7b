#include "broker/topology/topology_events.h"

#include "broker/reply_address.h"
#include "broker/session/client.h"
#include "broker/session/event.h"

static json_t *identify_queue(const struct queue *queue)
{
    return json_pack("{s:o, s:o, s:s++}", "name", event_text(queue->target.name), "vhost",
                     event_text(queue->vhost->name), "type", "rabbit_", queue->type->name,
                     "_queue");
}

static json_t *identify_exchange(const struct exchange *exchange)
{
    return json_pack("{s:o, s:o}", "name", event_text(exchange->target.name), "vhost",
                     event_text(exchange->vhost->name));
}

static json_t *describe_queue(const struct queue *queue)
{
    const char *node = queue->broker->node_name;
    char *owner = client_name(queue->owner);
    json_t *headers = identify_queue(queue);
    json_object_update_new(headers, json_pack("{s:b, s:b, s:b, s:s, s:o, s:s*, s:[s*]}", "durable",
                                              queue->durable, "auto_delete", queue->auto_delete,
                                              "exclusive", queue->owner != NULL, "owner_pid", owner,
                                              "arguments", event_table(queue->arguments), "leader",
                                              node, "members", node));
    free(owner);
    return headers;
}

static json_t *describe_exchange(const struct exchange *exchange)
{
    json_t *headers = identify_exchange(exchange);
    json_object_update_new(
        headers,
        json_pack("{s:s, s:b, s:b, s:b, s:o, s:o}", "type", exchange->type->name, "durable",
                  exchange->durable, "auto_delete", exchange->auto_delete, "internal",
                  exchange->internal, "arguments", event_table(exchange->arguments), "policy",
                  event_text(exchange->policy ? exchange->policy->name : NO_BYTES)));
    return headers;
}

/* The broker, or NULL if nothing is to be said about the target. */
static struct broker *broker_to_tell(struct target *target)
{
    struct broker *broker =
        target->is_exchange ? target_exchange(target)->vhost->broker : target_queue(target)->broker;
    return events_are_wanted(broker) && !target->was_refused && !is_reply_address(target->name)
               ? broker
               : NULL;
}

void event_target_created(struct target *target, struct bytes user)
{
    struct broker *broker = broker_to_tell(target);
    if (broker && target->is_exchange)
        event_publish_by(broker, "exchange.created", describe_exchange(target_exchange(target)),
                         user);
    else if (broker)
        event_publish_by(broker, "queue.created", describe_queue(target_queue(target)), user);
}

void event_target_deleted(struct target *target, struct bytes user)
{
    struct broker *broker = broker_to_tell(target);
    if (!broker)
        return;
    list_for_each (binding, &target->bindings, struct binding, at_target)
        event_binding_deleted(binding, BY_THE_SERVER);
    if (!target->is_exchange) {
        event_publish_by(broker, "queue.deleted", identify_queue(target_queue(target)), user);
        return;
    }
    map_for_each (binding, &target_exchange(target)->bindings, struct binding)
        if (binding->target != target)
            event_binding_deleted(binding, BY_THE_SERVER);
    event_publish_by(broker, "exchange.deleted", identify_exchange(target_exchange(target)), user);
}

static void publish_binding(const char *key, const struct binding *binding, struct bytes user)
{
    const struct vhost *vhost = binding->source->vhost;
    if (!events_are_wanted(vhost->broker))
        return;
    event_publish_by(
        vhost->broker, key,
        json_pack("{s:o, s:o, s:s, s:o, s:s, s:o, s:o}", "vhost", event_text(vhost->name),
                  "source_name", event_text(binding->source->target.name), "source_kind",
                  "exchange", "destination_name", event_text(binding->target->name),
                  "destination_kind", binding->target->is_exchange ? "exchange" : "queue",
                  "routing_key", event_text(binding->key), "arguments",
                  event_table(binding->arguments)),
        user);
}

void event_binding_created(const struct binding *binding, struct bytes user)
{
    publish_binding("binding.created", binding, user);
}

void event_binding_deleted(const struct binding *binding, struct bytes user)
{
    publish_binding("binding.deleted", binding, user);
}

static bool is_same_policy(const struct policy *one, const struct policy *other)
{
    return one && other ? bytes_equal(one->name, other->name) &&
                              bytes_equal(one->definition, other->definition)
                        : one == other;
}

void event_queue_policy(const struct queue *queue, const struct policy *former,
                        const struct policy *former_of_operator)
{
    if (!events_are_wanted(queue->broker) ||
        (is_same_policy(queue->policy, former) &&
         is_same_policy(queue->operator_policy, former_of_operator)))
        return;
    json_t *headers = identify_queue(queue);
    bool has_any = queue->policy || queue->operator_policy;
    if (has_any)
        json_object_set_new(headers, "definition", json_from_table(queue_policy_settings(queue)));
    event_publish_by(queue->broker, has_any ? "queue.policy.updated" : "queue.policy.cleared",
                     headers, BY_THE_SERVER);
}
