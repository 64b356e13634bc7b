#include "admin/api/absent.h"

#include "admin/http/listing.h"

static void list_none(struct call *call)
{
    call_reply_list(call, json_array());
}

const struct api_route absent_routes[] = {
    {EVHTTP_REQ_GET, "/api/deprecated-features", TAG_MANAGEMENT, list_none},
    {EVHTTP_REQ_GET, "/api/deprecated-features/used", TAG_MANAGEMENT, list_none},
    {0},
};
