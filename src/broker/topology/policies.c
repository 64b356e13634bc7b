#include "broker/topology/policies.h"

#include "broker/exchange/exchange.h"
#include "broker/queue/type_table.h"
#include "broker/session/delivery.h"
#include "broker/topology/policy_check.h"
#include "broker/topology/queue_lifecycle.h"

bool policy_add(struct list *policies, const struct policy_definition *definition,
                struct problem *problem)
{
    struct pattern *pattern = pattern_compile(definition->pattern, problem);
    if (!pattern)
        return false;
    struct policy *policy = allocate(sizeof *policy);
    *policy = (struct policy){.name = bytes_copy(definition->name),
                              .pattern = pattern,
                              .subjects = apply_to_subjects(definition->apply_to) &
                                          ~policy_subjects_ruled_out(definition->definition),
                              .definition = bytes_copy(definition->definition)};
    list_append(policies, &policy->link);
    return true;
}

void policies_replace(struct vhost *vhost, struct list *policies, struct list *operator_policies)
{
    struct list old;
    list_take_all(&old, &vhost->policies);
    list_take_all(&vhost->policies, policies);
    struct list old_of_operators;
    list_take_all(&old_of_operators, &vhost->operator_policies);
    list_take_all(&vhost->operator_policies, operator_policies);
    if (list_is_empty(&old) && list_is_empty(&vhost->policies) &&
        list_is_empty(&old_of_operators) && list_is_empty(&vhost->operator_policies))
        return;
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        exchange_apply_policy(exchange);
    map_for_each (queue, &vhost->queues, struct queue)
        queue_apply_policy(queue);
    list_for_each (client, &vhost->broker->clients, struct client, link)
        list_for_each (session, &client->sessions, struct session, link)
            deliveries_review_timeouts(session);
    policies_free(&old);
    policies_free(&old_of_operators);
}
