#include "admin/api/vhost_reports.h"

#include "admin/http/listing.h"
#include "admin/views/totals.h"
#include "broker/exchange/exchange.h"
#include "broker/policy.h"
#include "broker/queue/queue.h"
#include "broker/reply_address.h"
#include "broker/vhost.h"

/* `uses` has an object for each policy's name, with a count for each `kind`. */
static void count_use(json_t *uses, const struct policy *policy, const char *kind)
{
    if (!policy)
        return;
    const char *name = (const char *)policy->name.data;
    if (!json_object_getn(uses, name, policy->name.size))
        json_object_setn_new(uses, name, policy->name.size,
                             json_pack("{s:i, s:i}", "queues", 0, "exchanges", 0));
    json_t *count = json_object_get(json_object_getn(uses, name, policy->name.size), kind);
    json_integer_set(count, json_integer_value(count) + 1);
}

static json_t *describe_policy_uses(const struct vhost *vhost)
{
    json_t *policies = json_object();
    json_t *operator_policies = json_object();
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        count_use(policies, exchange->policy, "exchanges");
    map_for_each (queue, &vhost->queues, struct queue) {
        if (is_reply_address(queue->target.name))
            continue;
        count_use(policies, queue->policy, "queues");
        count_use(operator_policies, queue->operator_policy, "queues");
    }
    return json_pack("{s:o, s:o}", "policies", policies, "operator_policies", operator_policies);
}

static json_t *describe(const struct call *call, const struct vhost *vhost)
{
    struct totals totals = totals_of_vhost(vhost);
    json_t *item =
        json_pack("{s:o, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "name", json_from_bytes(vhost->name),
                  "connections", (json_int_t)vhost->connection_count, "exchanges", totals.exchanges,
                  "queues", totals.queues, "consumers", totals.consumers, "messages",
                  totals.ready + totals.unacked + totals.delayed, "messages_ready", totals.ready,
                  "messages_unacknowledged", totals.unacked);
    if (call_may_see(call, vhost->name, TAG_ADMINISTRATOR))
        json_object_update_new(item, describe_policy_uses(vhost));
    return item;
}

static void list_reports(struct call *call)
{
    json_t *items = json_array();
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (vhost_find_ready(call->broker, vhost->name) &&
            call_may_see(call, vhost->name, TAG_MONITORING))
            json_array_append_new(items, describe(call, vhost));
    call_reply_list(call, items);
}

const struct api_route vhost_report_routes[] = {
    {EVHTTP_REQ_GET, "/api/pgque/vhosts", TAG_MANAGEMENT, list_reports},
    {0},
};
