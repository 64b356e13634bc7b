#include "admin/api/limits.h"

#include "admin/calls/items.h"
#include "admin/http/edit.h"
#include "admin/http/listing.h"
#include "broker/limit.h"

/* What has limits. The path's first value names one, and its second the limit. */
struct holder {
    struct item_kind kind;
    const char *key;
    const char *edit_list;
    const char *const *limit_names;
};

static const struct holder vhosts = {
    {"vhosts", {"name"}}, "vhost", "vhost_limits", vhost_limit_names};
static const struct holder users = {{"users", {"name"}}, "user", "user_limits", user_limit_names};

/* NULL unless the caller may see them. Without the monitoring tag, users see only their own. */
static json_t *visible_limits(const struct call *call, const struct holder *holder, json_t *item)
{
    struct bytes name = json_bytes(item, "name");
    if (holder == &vhosts)
        return call_may_see(call, name, TAG_ADMINISTRATOR) ? limits_of_vhost(call->broker, name)
                                                           : NULL;
    return call->tags & (TAG_MONITORING | TAG_POLICYMAKER) || bytes_equal(name, call->user_name)
               ? json_object_get(item, "limits")
               : NULL;
}

static void list_limits(struct call *call, const struct holder *holder)
{
    json_t *selected = items_select(call, &holder->kind);
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(selected); i++) {
        json_t *item = json_array_get(selected, i);
        json_t *limits = visible_limits(call, holder, item);
        if (json_object_size(limits))
            json_array_append_new(list, json_pack("{s:O, s:O}", holder->key,
                                                  json_object_get(item, "name"), "value", limits));
    }
    json_decref(selected);
    call_reply_list(call, list);
}

static void edit_limit(struct call *call, const struct holder *holder, const char *action)
{
    call_edit(call,
              json_pack("{s:{s:[{s:s, s:s, s:O*}]}}", action, holder->edit_list, holder->key,
                        call->values[0], "name", call->values[1], "value",
                        json_object_get(call->body, "value")),
              HTTP_NOCONTENT);
}

static void put_limit(struct call *call, const struct holder *holder)
{
    struct problem problem;
    if (limit_check(call->values[1], json_object_get(call->body, "value"), holder->limit_names,
                    &problem))
        edit_limit(call, holder, "put");
    else
        call_refuse(call, HTTP_BADREQUEST, problem.text);
}

static void list_vhost_limits(struct call *call)
{
    list_limits(call, &vhosts);
}

static void put_vhost_limit(struct call *call)
{
    put_limit(call, &vhosts);
}

/* As on RabbitMQ, a limit that is not set can be deleted: Terraform does so at each update. */
static void delete_vhost_limit(struct call *call)
{
    edit_limit(call, &vhosts, "delete");
}

static bool lacks_user(const struct call *call)
{
    return call->values[0] && !user_find(call->broker, bytes_of_text(call->values[0]));
}

static void list_user_limits(struct call *call)
{
    if (lacks_user(call))
        call_not_found(call);
    else
        list_limits(call, &users);
}

static void put_user_limit(struct call *call)
{
    if (lacks_user(call))
        call_refuse(call, HTTP_BADREQUEST, "no_such_user");
    else
        put_limit(call, &users);
}

static void delete_user_limit(struct call *call)
{
    if (lacks_user(call))
        call_not_found(call);
    else
        edit_limit(call, &users, "delete");
}

const struct api_route limit_routes[] = {
    {EVHTTP_REQ_GET, "/api/vhost-limits", TAG_MANAGEMENT, list_vhost_limits},
    {EVHTTP_REQ_GET, "/api/vhost-limits/{vhost}", TAG_MANAGEMENT, list_vhost_limits},
    {EVHTTP_REQ_PUT, "/api/vhost-limits/{vhost}/*", TAG_ADMINISTRATOR, put_vhost_limit},
    {EVHTTP_REQ_DELETE, "/api/vhost-limits/{vhost}/*", TAG_ADMINISTRATOR, delete_vhost_limit},
    {EVHTTP_REQ_GET, "/api/user-limits", TAG_MANAGEMENT, list_user_limits},
    {EVHTTP_REQ_GET, "/api/user-limits/*", TAG_MANAGEMENT, list_user_limits},
    {EVHTTP_REQ_PUT, "/api/user-limits/*/*", TAG_ADMINISTRATOR, put_user_limit},
    {EVHTTP_REQ_DELETE, "/api/user-limits/*/*", TAG_ADMINISTRATOR, delete_user_limit},
    {0},
};
