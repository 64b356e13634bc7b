#include "admin/api/parameters.h"

#include "admin/calls/items.h"
#include "admin/http/columns.h"
#include "admin/http/edit.h"
#include "admin/http/listing.h"
#include "broker/auth/access_check.h"
#include "definitions/components.h"

static const struct item_kind parameters = {"parameters", {"component", "vhost", "name"}};
static const struct item_kind global_parameters = {"global_parameters", {"name"}};

/* Only administrators and its author see its passwords, which may be those of other users. */
static json_t *describe(const struct call *call, json_t *parameter)
{
    const struct component *component = component_named(json_bytes(parameter, "component"));
    bool sees_secrets = !call_query_is_true(call, "mask-passwords") &&
                        (call->tags & TAG_ADMINISTRATOR ||
                         bytes_equal(json_bytes(parameter, "author"), call->user_name));
    json_t *described = json_copy(parameter);
    json_object_del(described, "author");
    if (!sees_secrets && !component)
        json_object_set_new(described, "value", json_null());
    else if (!sees_secrets && component->without_secrets)
        json_object_set_new(described, "value",
                            component->without_secrets(json_object_get(parameter, "value")));
    return described;
}

/* The router does this only for a vhost that comes first in the path. False after answering. */
static bool check_vhost(struct call *call, const char *if_missing)
{
    return !call->values[1] || call_check_vhost(call, bytes_of_text(call->values[1]), if_missing);
}

static bool check_tag(struct call *call, enum user_tag tag)
{
    if (call->tags & tag)
        return true;
    call_refuse(call, HTTP_UNAUTHORIZED, "Not administrator user");
    return false;
}

static bool check_may_change(struct call *call)
{
    const struct component *component = component_named(bytes_of_text(call->values[0]));
    return !component || check_tag(call, component->tag);
}

/* A new name for the cluster deletes the upstream queues of every vhost's federated exchanges. */
static bool check_may_change_global(struct call *call)
{
    return strcmp(call->values[0], "cluster_name") != 0 || check_tag(call, TAG_ADMINISTRATOR);
}

static void list_parameters(struct call *call)
{
    if (!check_vhost(call, "Not Found"))
        return;
    json_t *selected = items_select(call, &parameters);
    json_t *visible = json_array();
    for (size_t i = 0; i < json_array_size(selected); i++)
        if (call_may_see(call, json_bytes(json_array_get(selected, i), "vhost"), TAG_ADMINISTRATOR))
            json_array_append_new(visible, describe(call, json_array_get(selected, i)));
    json_decref(selected);
    call_reply_list(call, visible);
}

static void get_parameter(struct call *call)
{
    if (!check_vhost(call, "Not Found"))
        return;
    json_t *parameter = items_find(call, &parameters);
    call_reply_found(call, parameter ? describe(call, parameter) : NULL);
    json_decref(parameter);
}

static void put_parameter(struct call *call)
{
    if (!check_vhost(call, "vhost_not_found") || !check_may_change(call))
        return;
    struct problem problem;
    const struct user *author = call->is_trusted ? NULL : user_find(call->broker, call->user_name);
    items_name_body(call, &parameters);
    json_object_set_new(call->body, "author", json_from_bytes(call->user_name));
    if (parameter_check(call->body, author, &problem))
        items_put(call, &parameters);
    else
        call_refuse(call, HTTP_BADREQUEST, problem.text);
}

static void delete_parameter(struct call *call)
{
    if (check_vhost(call, "Not Found") && check_may_change(call))
        items_delete(call, &parameters);
}

static void list_global(struct call *call)
{
    call_reply_list(call, items_select(call, &global_parameters));
}

static void get_global(struct call *call)
{
    call_reply_found(call, items_find(call, &global_parameters));
}

static void put_global(struct call *call)
{
    if (!check_may_change_global(call))
        return;
    struct problem problem;
    items_name_body(call, &global_parameters);
    if (global_parameter_check(call->body, &problem))
        items_put(call, &global_parameters);
    else
        call_refuse(call, HTTP_BADREQUEST, problem.text);
}

static void delete_global(struct call *call)
{
    if (check_may_change_global(call))
        items_delete(call, &global_parameters);
}

static void get_cluster_name(struct call *call)
{
    call_reply(call, HTTP_OK, json_pack("{s:s}", "name", configuration_cluster_name(call->broker)));
}

static void put_cluster_name(struct call *call)
{
    struct problem problem;
    if (name_check(call->body, "name", false, &problem))
        call_edit(call,
                  json_pack("{s:{s:[{s:s, s:O}]}}", "put", global_parameters.name, "name",
                            "cluster_name", "value", json_object_get(call->body, "name")),
                  HTTP_NOCONTENT);
    else
        call_refuse(call, HTTP_BADREQUEST, problem.text);
}

const struct api_route parameter_routes[] = {
    {EVHTTP_REQ_GET, "/api/parameters", TAG_POLICYMAKER, list_parameters},
    {EVHTTP_REQ_GET, "/api/parameters/*", TAG_POLICYMAKER, list_parameters},
    {EVHTTP_REQ_GET, "/api/parameters/*/*", TAG_POLICYMAKER, list_parameters},
    {EVHTTP_REQ_GET, "/api/parameters/*/*/*", TAG_POLICYMAKER, get_parameter},
    {EVHTTP_REQ_PUT, "/api/parameters/*/*/*", TAG_POLICYMAKER, put_parameter},
    {EVHTTP_REQ_DELETE, "/api/parameters/*/*/*", TAG_POLICYMAKER, delete_parameter},
    {EVHTTP_REQ_GET, "/api/global-parameters", TAG_POLICYMAKER, list_global},
    {EVHTTP_REQ_GET, "/api/global-parameters/*", TAG_POLICYMAKER, get_global},
    {EVHTTP_REQ_PUT, "/api/global-parameters/*", TAG_POLICYMAKER, put_global},
    {EVHTTP_REQ_DELETE, "/api/global-parameters/*", TAG_POLICYMAKER, delete_global},
    {EVHTTP_REQ_GET, "/api/cluster-name", TAG_MANAGEMENT, get_cluster_name},
    {EVHTTP_REQ_PUT, "/api/cluster-name", TAG_ADMINISTRATOR, put_cluster_name},
    {0},
};
