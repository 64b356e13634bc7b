#include "admin/api/vhosts.h"

#include "admin/calls/items.h"
#include "admin/http/columns.h"
#include "admin/http/conditions.h"
#include "admin/http/edit.h"
#include "admin/http/forwarder.h"
#include "admin/http/listing.h"
#include "admin/views/samples.h"
#include "amqp/connection.h"
#include "broker/auth/access_check.h"
#include "broker/topology/deletion.h"
#include "broker/vhost.h"

#define PROTECTED "protected_from_deletion"

enum { HTTP_PRECONDITION_FAILED = 412 };

static const struct item_kind vhosts = {"vhosts", {"name"}};

static const json_t *owner_of(const struct broker *broker, struct bytes vhost)
{
    return configuration_node(broker,
                              json_number_at(configuration_placement(broker, vhost), "owner"));
}

/* Its own database's conninfo may hold a password, and is never shown. */
static json_t *describe(const struct call *call, json_t *vhost)
{
    const struct broker *broker = call->broker;
    struct bytes name = json_bytes(vhost, "name");
    json_t *described = json_copy(vhost);
    json_t *metadata = json_copy(vhost);
    json_object_del(metadata, "name");
    json_object_del(metadata, "tracing");
    json_object_set_new(described, "metadata", metadata);
    json_object_update_new(described,
                           json_pack("{s:O?, s:b, s:b}", "node",
                                     json_object_get(owner_of(broker, name), "name"),
                                     "own_database", configuration_database(broker, name) != NULL,
                                     "withheld", configuration_withholds(broker, name)));
    struct vhost *loaded = vhost_find_ready(broker, name);
    if (loaded && sample_query_asks(&call->samples))
        vhost_add_samples(described, loaded, &call->samples);
    return described;
}

/* With samples, the lists of all servers are joined. So each gives the vhosts that it owns, and the
 * first also those that nobody does. */
static bool is_listed_here(const struct call *call, struct bytes vhost)
{
    const json_t *nodes = configuration_list(call->broker, "nodes");
    if (!sample_query_asks(&call->samples) || json_array_size(nodes) == 1)
        return true;
    const json_t *owner = owner_of(call->broker, vhost);
    return json_number_at(owner ? owner : json_array_get(nodes, 0), "id") ==
           call->api->forwarder->this_node(call->api);
}

static void list_vhosts(struct call *call)
{
    json_t *all = configuration_list(call->broker, vhosts.name);
    json_t *visible = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        struct bytes name = json_bytes(json_array_get(all, i), "name");
        if (call_may_see(call, name, TAG_MONITORING) && is_listed_here(call, name))
            json_array_append_new(visible, describe(call, json_array_get(all, i)));
    }
    call_reply_list(call, visible);
}

static void get_vhost(struct call *call)
{
    call_reply_found(
        call, describe(call, configuration_vhost(call->broker, bytes_of_text(call->values[0]))));
}

/* Whoever creates a vhost may do everything in it. */
static void create_vhost(struct call *call)
{
    call_edit(call,
              json_pack("{s:{s:[O], s:[{s:s, s:s%, s:s, s:s, s:s}]}}", "put", "vhosts", call->body,
                        "permissions", "vhost", call->values[0], "user", call->user_name.data,
                        call->user_name.size, "configure", ".*", "write", ".*", "read", ".*"),
              HTTP_CREATED);
}

/* What the body leaves out stays as it is. As on RabbitMQ, it cannot lift the protection. */
static void put_vhost(struct call *call)
{
    struct problem problem;
    struct bytes name = bytes_of_text(call->values[0]);
    json_t *old = configuration_vhost(call->broker, name);
    const char *database = json_string_value(json_object_get(call->body, "database"));
    const char *old_database = configuration_database(call->broker, name);
    items_name_body(call, &vhosts);
    if (old)
        json_object_update_missing(call->body, old);
    if (json_is_true(json_object_get(old, PROTECTED)))
        json_object_set_new(call->body, PROTECTED, json_true());
    if (!vhost_check(call->body, &problem))
        call_refuse(call, HTTP_BADREQUEST, problem.text);
    else if (old && database && (!old_database || strcmp(database, old_database) != 0))
        call_refuse(call, HTTP_BADREQUEST,
                    "a vhost's database is chosen when it is created; make a new vhost, and move "
                    "the messages with bridge");
    else if (old)
        items_put(call, &vhosts);
    else if (database)
        call->api->forwarder->probe(call, database, create_vhost);
    else
        create_vhost(call);
}

static void on_deleted(struct waiter *waiter, const char *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    struct vhost *vhost =
        MAP_FIND(&call->broker->vhosts, bytes_of_text(call->values[0]), struct vhost);
    if (vhost && failure && journal_is_complete(vhost->journal, vhost->deletion_ticket))
        vhost->is_being_deleted = false;
    call_conclude_edit(waiter, failure);
}

static bool may_hold_messages(struct vhost *vhost)
{
    map_for_each (exchange, &vhost->exchanges, struct exchange)
        if (exchange->delays)
            return true;
    return map_count(&vhost->queues) > 0;
}

/* False after answering. A failed import may take back a vhost that it added and protected. */
static bool check_unprotected(struct call *call)
{
    const json_t *vhost = configuration_vhost(call->broker, bytes_of_text(call->values[0]));
    if (call->is_trusted || !json_is_true(json_object_get(vhost, PROTECTED)))
        return true;
    struct problem problem;
    problem_set(&problem,
                "Refusing to delete virtual host '%s' because it is protected from deletion",
                call->values[0]);
    call_refuse_as(call, HTTP_PRECONDITION_FAILED, "precondition_failed", problem.text);
    return false;
}

static void delete_vhost(struct call *call)
{
    if (!check_unprotected(call) || !call_check_writable(call))
        return;
    struct vhost *vhost = call_vhost(call);
    bool has_own_database = configuration_database(call->broker, bytes_of_text(call->values[0]));
    if (call_has_condition(call, "if-vacant") && (has_own_database || may_hold_messages(vhost))) {
        call_refuse(call, HTTP_BADREQUEST,
                    "the vhost has a queue, a delayed exchange or a database of its own");
        return;
    }
    if (!has_own_database)
        vhost_begin_deletion(vhost);
    call->status = HTTP_NOCONTENT;
    call->waiter.done = on_deleted;
    call_submit_edit(call,
                     json_pack("{s:{s:[{s:s}]}}", "delete", "vhosts", "name", call->values[0]));
    if (!has_own_database)
        vhost->deletion_ticket = vhost->journal->submitted_ticket;
}

static void set_protection(struct call *call, bool is_protected)
{
    call_edit(call,
              json_pack("{s:{s:[{s:s, s:b}]}}", "put", "vhost_flags", "name", call->values[0],
                        PROTECTED, is_protected),
              HTTP_NOCONTENT);
}

static void protect_vhost(struct call *call)
{
    set_protection(call, true);
}

static void unprotect_vhost(struct call *call)
{
    set_protection(call, false);
}

const struct api_route vhost_routes[] = {
    {EVHTTP_REQ_GET, "/api/vhosts", TAG_MANAGEMENT, list_vhosts},
    {EVHTTP_REQ_GET, "/api/vhosts/{vhost}", TAG_ADMINISTRATOR, get_vhost},
    {EVHTTP_REQ_PUT, "/api/vhosts/*", TAG_ADMINISTRATOR, put_vhost},
    {EVHTTP_REQ_DELETE, "/api/vhosts/{vhost}", TAG_ADMINISTRATOR, delete_vhost},
    {EVHTTP_REQ_POST, "/api/vhosts/{vhost}/deletion/protection", TAG_ADMINISTRATOR, protect_vhost},
    {EVHTTP_REQ_DELETE, "/api/vhosts/{vhost}/deletion/protection", TAG_ADMINISTRATOR,
     unprotect_vhost},
    {0},
};
