#include "admin/items.h"
#include "admin/routes.h"
#include "broker/access_check.h"
#include "broker/vhost.h"

static const struct item_kind vhosts = {"vhosts", {"name"}};

static json_t *describe(json_t *vhost)
{
    json_t *described = json_copy(vhost);
    json_t *metadata = json_copy(vhost);
    json_object_del(metadata, "name");
    json_object_set_new(described, "metadata", metadata);
    json_object_set_new(described, "tracing", json_false());
    return described;
}

static void list_vhosts(struct call *call)
{
    json_t *all = configuration_list(call->broker, vhosts.name);
    json_t *visible = json_array();
    for (size_t i = 0; i < json_array_size(all); i++)
        if (call_may_see(call, json_bytes(json_array_get(all, i), "name"), TAG_MONITORING))
            json_array_append_new(visible, describe(json_array_get(all, i)));
    call_reply_list(call, visible);
}

static void get_vhost(struct call *call)
{
    call_reply(call, HTTP_OK,
               describe(configuration_vhost(call->broker, bytes_of_text(call->values[0]))));
}

/* What the body leaves out stays as it is. Whoever creates a vhost may do everything in it. */
static void put_vhost(struct call *call)
{
    struct problem problem;
    json_t *old = configuration_vhost(call->broker, bytes_of_text(call->values[0]));
    items_name_body(call, &vhosts);
    if (old)
        json_object_update_missing(call->body, old);
    if (!vhost_check(call->body, &problem))
        call_refuse(call, HTTP_BADREQUEST, problem.text);
    else if (old)
        items_put(call, &vhosts);
    else
        call_edit(call,
                  json_pack("{s:{s:[O], s:[{s:s, s:s%, s:s, s:s, s:s}]}}", "put", "vhosts",
                            call->body, "permissions", "vhost", call->values[0], "user",
                            call->user_name.data, call->user_name.size, "configure", ".*", "write",
                            ".*", "read", ".*"),
                  HTTP_CREATED);
}

static void on_deleted(struct waiter *waiter, const char *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    struct vhost *vhost =
        MAP_FIND(&call->broker->vhosts, bytes_of_text(call->values[0]), struct vhost);
    if (vhost)
        vhost->is_being_deleted = false;
    if (failure)
        call_refuse(call, HTTP_SERVUNAVAIL, failure);
    else
        call_reply(call, HTTP_NOCONTENT, NULL);
}

static void delete_vhost(struct call *call)
{
    if (!call_check_writable(call))
        return;
    vhost_empty(MAP_FIND(&call->broker->vhosts, bytes_of_text(call->values[0]), struct vhost));
    call->waiter.done = on_deleted;
    configuration_edit(call->broker,
                       json_pack("{s:{s:[{s:s}]}}", "delete", "vhosts", "name", call->values[0]),
                       &call->waiter);
}

const struct api_route vhost_routes[] = {
    {EVHTTP_REQ_GET, "/api/vhosts", TAG_MANAGEMENT, list_vhosts},
    {EVHTTP_REQ_GET, "/api/vhosts/{vhost}", TAG_ADMINISTRATOR, get_vhost},
    {EVHTTP_REQ_PUT, "/api/vhosts/*", TAG_ADMINISTRATOR, put_vhost},
    {EVHTTP_REQ_DELETE, "/api/vhosts/{vhost}", TAG_ADMINISTRATOR, delete_vhost},
    {0},
};
