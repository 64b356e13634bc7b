#include "admin/routes.h"
#include "broker/policy_check.h"

static bool has_vhost(const struct call *call)
{
    return map_find(&call->broker->vhosts, bytes_of_text(call->values[0]));
}

/* Those that the path names: by vhost and name, by vhost, or all. */
static json_t *select_policies(const struct call *call)
{
    json_t *all = configuration_list(call->broker, "policies");
    json_t *selected = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *policy = json_array_get(all, i);
        if ((!call->values[0] || bytes_are(json_bytes(policy, "vhost"), call->values[0])) &&
            (!call->values[1] || bytes_are(json_bytes(policy, "name"), call->values[1])))
            json_array_append(selected, policy);
    }
    return selected;
}

/* A new reference, or NULL. */
static json_t *find_policy(const struct call *call)
{
    json_t *selected = select_policies(call);
    json_t *policy = json_incref(json_array_get(selected, 0));
    json_decref(selected);
    return policy;
}

static void list_policies(struct call *call)
{
    if (call->values[0] && !has_vhost(call))
        call_not_found(call);
    else
        call_reply(call, HTTP_OK, select_policies(call));
}

static void get_policy(struct call *call)
{
    json_t *policy = find_policy(call);
    if (policy)
        call_reply(call, HTTP_OK, policy);
    else
        call_not_found(call);
}

static void put_policy(struct call *call)
{
    struct problem problem;
    if (!has_vhost(call)) {
        call_refuse(call, HTTP_NOTFOUND, "vhost_not_found");
    } else if (!policy_check(call->body, &problem)) {
        call_refuse(call, HTTP_BADREQUEST, problem.text);
    } else {
        json_t *old = find_policy(call);
        int status = old ? HTTP_NOCONTENT : HTTP_CREATED;
        json_decref(old);
        json_object_set_new(call->body, "vhost", json_string(call->values[0]));
        json_object_set_new(call->body, "name", json_string(call->values[1]));
        call_edit(call, "put", "policies", json_incref(call->body), status);
    }
}

static void delete_policy(struct call *call)
{
    json_t *policy = find_policy(call);
    if (policy)
        call_edit(call, "delete", "policies", policy, HTTP_NOCONTENT);
    else
        call_not_found(call);
}

const struct api_route policy_routes[] = {
    {EVHTTP_REQ_GET, "/api/policies", list_policies},
    {EVHTTP_REQ_GET, "/api/policies/*", list_policies},
    {EVHTTP_REQ_GET, "/api/policies/*/*", get_policy},
    {EVHTTP_REQ_PUT, "/api/policies/*/*", put_policy},
    {EVHTTP_REQ_DELETE, "/api/policies/*/*", delete_policy},
    {0},
};
