#include "admin/api/absent.h"

#include "admin/http/listing.h"

static void list_none(struct call *call)
{
    call_reply_list(call, json_array());
}

static void refuse_operator_policy(struct call *call)
{
    call_refuse(call, HTTP_BADREQUEST, "operator policies are not supported; use a policy");
}

static void refuse_limit(struct call *call)
{
    call_refuse(call, HTTP_BADREQUEST,
                "limits for one vhost or user are not supported; see the server's --max- flags");
}

const struct api_route absent_routes[] = {
    {EVHTTP_REQ_GET, "/api/operator-policies", TAG_MANAGEMENT, list_none},
    {EVHTTP_REQ_GET, "/api/operator-policies/{vhost}", TAG_MANAGEMENT, list_none},
    {EVHTTP_REQ_GET, "/api/operator-policies/{vhost}/*", TAG_MANAGEMENT, call_not_found},
    {EVHTTP_REQ_DELETE, "/api/operator-policies/{vhost}/*", TAG_ADMINISTRATOR, call_not_found},
    {EVHTTP_REQ_PUT, "/api/operator-policies/{vhost}/*", TAG_ADMINISTRATOR, refuse_operator_policy},
    {EVHTTP_REQ_GET, "/api/vhost-limits", TAG_MANAGEMENT, list_none},
    {EVHTTP_REQ_GET, "/api/vhost-limits/{vhost}", TAG_MANAGEMENT, list_none},
    {EVHTTP_REQ_PUT, "/api/vhost-limits/{vhost}/*", TAG_ADMINISTRATOR, refuse_limit},
    {EVHTTP_REQ_GET, "/api/user-limits", TAG_MANAGEMENT, list_none},
    {EVHTTP_REQ_GET, "/api/user-limits/*", TAG_MANAGEMENT, list_none},
    {EVHTTP_REQ_PUT, "/api/user-limits/*/*", TAG_ADMINISTRATOR, refuse_limit},
    {EVHTTP_REQ_GET, "/api/deprecated-features", TAG_ADMINISTRATOR, list_none},
    {EVHTTP_REQ_GET, "/api/deprecated-features/used", TAG_ADMINISTRATOR, list_none},
    {0},
};
