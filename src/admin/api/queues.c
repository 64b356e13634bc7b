#include "admin/api/queues.h"

#include "admin/calls/api_session.h"
#include "admin/calls/queue_ages.h"
#include "admin/calls/resources.h"
#include "admin/http/conditions.h"
#include "admin/http/listing.h"
#include "admin/http/members.h"
#include "admin/views/clients.h"
#include "admin/views/message_stats.h"
#include "admin/views/node.h"
#include "admin/views/samples.h"
#include "admin/views/totals.h"
#include "broker/reply_address.h"
#include "broker/session/consumer.h"
#include "broker/topology/queue_removal.h"
#include "broker/topology/reply_queue.h"
#include "broker/transfer/flow.h"

static void add_counts(json_t *item, const struct queue *queue)
{
    struct tally all = queue_contents(queue);
    const struct {
        const char *key;
        int64_t value;
    } counts[] = {
        {"consumers", (int64_t)queue->consumer_count},
        {"messages", all.count},
        {"messages_ready", queue_depth(queue)},
        {"messages_unacknowledged", queue->unacked.count},
        {"messages_persistent", queue->is_stored ? all.count : 0},
        {"messages_delayed", queue_delayed(queue).count},
        {"message_bytes", all.bytes},
        {"message_bytes_persistent", queue->is_stored ? all.bytes : 0},
        {"message_bytes_ready", queue_ready_bytes(queue)},
        {"message_bytes_unacknowledged", queue->unacked.bytes},
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(item, counts[i].key, json_integer(counts[i].value));
    double age;
    json_object_set_new(item, "oldest_ready_age_seconds",
                        queue_age_seconds(queue, &age) ? json_real(age) : json_null());
}

/* The one server stands for RabbitMQ's replicas. An empty stream's committed offset is -1. */
static void add_stream(json_t *item, const struct queue *queue)
{
    const struct stream_bounds *bounds = &queue->stream.bounds;
    json_object_update_new(item,
                           json_pack("{s:s, s:[s], s:[s], s:{s:I}, s:I, s:I}", "leader",
                                     node_name(), "members", node_name(), "online", node_name(),
                                     "readers", node_name(), (json_int_t)queue->stream.readers,
                                     "first_offset", (json_int_t)bounds->first, "committed_offset",
                                     (json_int_t)bounds->next - 1));
}

/* RabbitMQ 3 leaves the limit out, and clients then work it out from the arguments and the policy.
 * A queue that has that version's lack of a limit, and a policy, does the same: told "unlimited",
 * NServiceBus insists on a policy of its own, and does not start where another applies. */
static void add_delivery_limit(json_t *item, const struct queue *queue)
{
    json_t *arguments = json_object_get(item, "arguments");
    bool has_own_default = json_object_set(item, DEFAULT_LIMIT_MEMBER,
                                           json_object_get(arguments, DEFAULT_LIMIT_ARGUMENT)) == 0;
    json_object_del(arguments, DEFAULT_LIMIT_ARGUMENT);
    int64_t limit = queue->settings.delivery_limit;
    bool is_implied =
        has_own_default && queue->policy && !json_object_get(arguments, "x-delivery-limit") &&
        !json_object_get(json_object_get(item, "effective_policy_definition"), "delivery-limit");
    if (limit != UNLIMITED)
        json_object_set_new(item, "delivery_limit", json_integer(limit));
    else if (!is_implied)
        json_object_set_new(item, "delivery_limit", json_string("unlimited"));
}

static json_t *describe(void *object)
{
    const struct queue *queue = object;
    json_t *item =
        json_pack("{s:o, s:o, s:s, s:s, s:b, s:b, s:b, s:o, s:o?, s:o}", "name",
                  json_from_bytes(queue->target.name), "vhost", json_from_bytes(queue->vhost->name),
                  "type", queue->type->name, "state", "running", "durable", queue->durable,
                  "auto_delete", queue->auto_delete, "exclusive", queue->owner != NULL, "arguments",
                  json_from_table(queue->arguments), "policy",
                  queue->policy ? json_from_bytes(queue->policy->name) : NULL,
                  "effective_policy_definition", json_from_table(queue_policy_settings(queue)));
    json_object_set_new(item, "operator_policy",
                        queue->operator_policy ? json_from_bytes(queue->operator_policy->name)
                                               : json_null());
    json_object_set_new(item, "node", json_string(node_name()));
    if (queue->is_stored)
        json_object_set_new(item, "database_available", json_boolean(!queue->journal->is_stalled));
    add_counts(item, queue);
    if (queue->type->default_delivery_limit != UNLIMITED ||
        queue->settings.delivery_limit != UNLIMITED)
        add_delivery_limit(item, queue);
    if (queue->type->is_stream)
        add_stream(item, queue);
    json_object_set_new(item, "message_stats", queue_message_stats(queue));
    return item;
}

static void add_queues(struct listing *listing, struct vhost *vhost)
{
    listing_set_samples(listing, queue_add_samples);
    map_for_each (queue, &vhost->queues, struct queue)
        if (!is_reply_address(queue->target.name))
            listing_add(listing, queue, describe);
}

static void reply_with_queues(struct call *call)
{
    if (check_still_here(call))
        reply_from_vhosts(call, add_queues);
}

static void list_queues(struct call *call)
{
    queue_ages_refresh(call, reply_with_queues);
}

static void reply_with_queue(struct call *call)
{
    if (!check_still_here(call))
        return;
    struct queue *queue = queue_of_path(call);
    if (!queue) {
        call_not_found(call);
        return;
    }
    struct listing *listing = listing_create(call);
    list_for_each (consumer, &queue->consumers, struct consumer, in_queue)
        listing_add(listing, consumer, describe_consumer);
    json_t *item = describe(queue);
    queue_add_samples(item, queue, &call->samples);
    listing_reply_within(listing, item, "consumer_details");
}

static void get_queue(struct call *call)
{
    struct queue *queue = queue_of_path(call);
    if (queue)
        queue_age_refresh(call, queue, reply_with_queue);
    else
        call_not_found(call);
}

static struct outcome declare(struct api_session *api_session)
{
    const struct call *call = api_session->call;
    struct queue_definition definition = {.name = queue_name_in_path(call, 1)};
    TRY(member_flag(call->body, "durable", &definition.durable));
    TRY(member_flag(call->body, "auto_delete", &definition.auto_delete));
    TRY(member_flag(call->body, "exclusive", &definition.exclusive));
    if (definition.exclusive)
        return BAD_REQUEST("an exclusive queue needs an AMQP connection");
    TRY(member_table(call->broker, call->body, "arguments", &api_session->arguments));
    definition.arguments = buffer_bytes(&api_session->arguments);
    api_session->status = queue_of_path(call) ? HTTP_NOCONTENT : HTTP_CREATED;
    struct queue *queue;
    return topology_declare_queue(api_session->session, definition, false, &queue);
}

static void put_queue(struct call *call)
{
    api_session_run(call, declare);
}

static void run_on_queue(struct call *call, api_step_fn *step)
{
    if (queue_of_path(call))
        api_session_run(call, step);
    else
        call_not_found(call);
}

static struct outcome remove_queue(struct api_session *api_session)
{
    const struct call *call = api_session->call;
    struct delete_conditions conditions = {call_has_condition(call, "if-unused"),
                                           call_has_condition(call, "if-empty"),
                                           call_has_condition(call, "if-vacant")};
    uint32_t message_count;
    return topology_delete_queue(api_session->session, queue_name_in_path(call, 1), conditions,
                                 &message_count);
}

static void delete_queue(struct call *call)
{
    run_on_queue(call, remove_queue);
}

static struct outcome purge(struct api_session *api_session)
{
    struct queue *queue;
    TRY(topology_find_queue(api_session->session, queue_name_in_path(api_session->call, 1),
                            &queue));
    TRY(queue_check_removable(queue, "queue.purge"));
    TRY(topology_await_incoming(api_session->session, queue));
    TRY(queue_catch_up(queue));
    queue_purge(queue, api_session->session);
    return DONE;
}

static void delete_contents(struct call *call)
{
    run_on_queue(call, purge);
}

const struct api_route queue_routes[] = {
    {EVHTTP_REQ_GET, "/api/queues", TAG_MANAGEMENT, list_queues},
    {EVHTTP_REQ_GET, "/api/queues/detailed", TAG_MANAGEMENT, list_queues},
    {EVHTTP_REQ_GET, "/api/queues/{vhost}", TAG_MANAGEMENT, list_queues},
    {EVHTTP_REQ_GET, "/api/queues/{vhost}/{name}", TAG_MANAGEMENT, get_queue},
    {EVHTTP_REQ_PUT, "/api/queues/{vhost}/*", TAG_MANAGEMENT, put_queue},
    {EVHTTP_REQ_DELETE, "/api/queues/{vhost}/{name}", TAG_MANAGEMENT, delete_queue},
    {EVHTTP_REQ_DELETE, "/api/queues/{vhost}/{name}/contents", TAG_MANAGEMENT, delete_contents},
    {0},
};
