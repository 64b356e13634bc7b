#include "admin/api/users.h"

#include "admin/calls/hashing.h"
#include "admin/calls/items.h"
#include "admin/http/columns.h"
#include "admin/http/listing.h"
#include "broker/auth/access_check.h"

static const struct item_kind users = {"users", {"name"}};

static void list_users(struct call *call)
{
    call_reply_list(call, items_select(call, &users));
}

static void get_user(struct call *call)
{
    call_reply_found(call, items_find(call, &users));
}

static void who_am_i(struct call *call)
{
    call->values[0] = format_text("%.*s", PRINT_BYTES(call->user_name));
    json_t *user = items_find(call, &users);
    call_reply_found(call, json_pack("{s:s, s:O, s:b}", "name", call->values[0], "tags",
                                     json_object_get(user, "tags"), "is_internal_user", true));
    json_decref(user);
}

/* As on RabbitMQ, limits that the body leaves out stay. */
static void store_user(struct call *call)
{
    json_t *old = items_find(call, &users);
    json_object_update_missing(json_object_get(call->body, "limits"),
                               json_object_get(old, "limits"));
    json_decref(old);
    items_put(call, &users);
}

static void put_user(struct call *call)
{
    struct problem problem;
    items_name_body(call, &users);
    if (!json_object_get(call->body, "tags"))
        call_refuse(call, HTTP_BADREQUEST, "tags_not_present");
    else if (!user_check(call->body, &problem))
        call_refuse(call, HTTP_BADREQUEST, problem.text);
    else
        hash_passwords(call, json_pack("[O]", call->body), store_user);
}

static void delete_user(struct call *call)
{
    items_delete(call, &users);
}

const struct api_route user_routes[] = {
    {EVHTTP_REQ_GET, "/api/whoami", TAG_MANAGEMENT, who_am_i},
    {EVHTTP_REQ_GET, "/api/users", TAG_ADMINISTRATOR, list_users},
    {EVHTTP_REQ_GET, "/api/users/*", TAG_ADMINISTRATOR, get_user},
    {EVHTTP_REQ_PUT, "/api/users/*", TAG_ADMINISTRATOR, put_user},
    {EVHTTP_REQ_DELETE, "/api/users/*", TAG_ADMINISTRATOR, delete_user},
    {0},
};
