#include "admin/api/policies.h"

#include "admin/calls/items.h"
#include "admin/http/columns.h"
#include "admin/http/edit.h"
#include "admin/http/listing.h"
#include "broker/topology/operator_policy.h"
#include "broker/topology/policy_check.h"

static const struct item_kind policies = {"policies", {"vhost", "name"}};
static const struct item_kind operator_policies = {"operator_policies", {"vhost", "name"}};

static void list_visible(struct call *call, const struct item_kind *kind)
{
    json_t *selected = items_select(call, kind);
    for (size_t i = json_array_size(selected); i--;)
        if (!call_may_see(call, json_bytes(json_array_get(selected, i), "vhost"),
                          TAG_ADMINISTRATOR))
            json_array_remove(selected, i);
    call_reply_list(call, selected);
}

static void list_policies(struct call *call)
{
    list_visible(call, &policies);
}

static void get_policy(struct call *call)
{
    call_reply_found(call, items_find(call, &policies));
}

static void put_policy(struct call *call)
{
    struct problem problem;
    items_name_body(call, &policies);
    if (policy_check(call->body, &problem))
        items_put(call, &policies);
    else
        call_refuse(call, HTTP_BADREQUEST, problem.text);
}

static void delete_policy(struct call *call)
{
    items_delete(call, &policies);
}

static void list_operator_policies(struct call *call)
{
    list_visible(call, &operator_policies);
}

static void get_operator_policy(struct call *call)
{
    call_reply_found(call, items_find(call, &operator_policies));
}

static bool has_operator_policy(const struct call *call)
{
    return configuration_parameter(call->broker, bytes_of_text(call->values[0]),
                                   OPERATOR_POLICY_COMPONENT,
                                   bytes_of_text(call->values[1])) != NULL;
}

/* It is stored as a runtime parameter. */
static void edit_operator_policy(struct call *call, const char *action)
{
    call_edit(call,
              json_pack("{s:{s:[{s:s, s:s, s:s, s:O*}]}}", action, "parameters", "vhost",
                        call->values[0], "component", OPERATOR_POLICY_COMPONENT, "name",
                        call->values[1], "value", call->body),
              has_operator_policy(call) ? HTTP_NOCONTENT : HTTP_CREATED);
}

static void put_operator_policy(struct call *call)
{
    struct problem problem;
    if (operator_policy_check(call->body, &problem))
        edit_operator_policy(call, "put");
    else
        call_refuse(call, HTTP_BADREQUEST, problem.text);
}

static void delete_operator_policy(struct call *call)
{
    if (has_operator_policy(call))
        edit_operator_policy(call, "delete");
    else
        call_not_found(call);
}

const struct api_route policy_routes[] = {
    {EVHTTP_REQ_GET, "/api/policies", TAG_MANAGEMENT, list_policies},
    {EVHTTP_REQ_GET, "/api/policies/{vhost}", TAG_MANAGEMENT, list_policies},
    {EVHTTP_REQ_GET, "/api/policies/{vhost}/*", TAG_POLICYMAKER, get_policy},
    {EVHTTP_REQ_PUT, "/api/policies/{vhost}/*", TAG_POLICYMAKER, put_policy},
    {EVHTTP_REQ_DELETE, "/api/policies/{vhost}/*", TAG_POLICYMAKER, delete_policy},
    {EVHTTP_REQ_GET, "/api/operator-policies", TAG_MANAGEMENT, list_operator_policies},
    {EVHTTP_REQ_GET, "/api/operator-policies/{vhost}", TAG_MANAGEMENT, list_operator_policies},
    {EVHTTP_REQ_GET, "/api/operator-policies/{vhost}/*", TAG_ADMINISTRATOR, get_operator_policy},
    {EVHTTP_REQ_PUT, "/api/operator-policies/{vhost}/*", TAG_ADMINISTRATOR, put_operator_policy},
    {EVHTTP_REQ_DELETE, "/api/operator-policies/{vhost}/*", TAG_ADMINISTRATOR,
     delete_operator_policy},
    {0},
};
