#include "admin/api/users.h"

#include "admin/calls/hashing.h"
#include "admin/calls/items.h"
#include "admin/http/columns.h"
#include "admin/http/edit.h"
#include "admin/http/listing.h"
#include "broker/auth/access_check.h"

static const struct item_kind users = {"users", {"name"}};

static void list_users(struct call *call)
{
    call_reply_list(call, items_select(call, &users));
}

static void list_users_without_permissions(struct call *call)
{
    const json_t *permissions = configuration_list(call->broker, "permissions");
    json_t *permitted = json_object();
    for (size_t i = 0; i < json_array_size(permissions); i++)
        json_object_set_new(
            permitted, json_string_value(json_object_get(json_array_get(permissions, i), "user")),
            json_true());
    const json_t *all = configuration_list(call->broker, users.name);
    json_t *others = json_array();
    for (size_t i = 0; i < json_array_size(all); i++)
        if (!json_object_get(permitted,
                             json_string_value(json_object_get(json_array_get(all, i), "name"))))
            json_array_append(others, json_array_get(all, i));
    json_decref(permitted);
    call_reply_list(call, others);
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

/* All go in one commit. A name that no user has is passed over, as on RabbitMQ. */
static void delete_users(struct call *call)
{
    const json_t *names = json_object_get(call->body, "users");
    const json_t *all = configuration_list(call->broker, users.name);
    json_t *gone = json_array();
    bool is_sound = json_is_array(names);
    for (size_t i = 0; is_sound && i < json_array_size(names); i++) {
        is_sound = json_is_string(json_array_get(names, i));
        json_array_append(gone, configuration_find_named(all, json_text(json_array_get(names, i))));
    }
    if (is_sound)
        call_edit(call, json_pack("{s:{s:O}}", "delete", users.name, gone), HTTP_NOCONTENT);
    else
        call_refuse(call, HTTP_BADREQUEST, "'users' must be an array of names");
    json_decref(gone);
}

const struct api_route user_routes[] = {
    {EVHTTP_REQ_GET, "/api/whoami", TAG_MANAGEMENT, who_am_i},
    {EVHTTP_REQ_GET, "/api/users", TAG_ADMINISTRATOR, list_users},
    {EVHTTP_REQ_GET, "/api/users/without-permissions", TAG_ADMINISTRATOR,
     list_users_without_permissions},
    {EVHTTP_REQ_POST, "/api/users/bulk-delete", TAG_ADMINISTRATOR, delete_users},
    {EVHTTP_REQ_GET, "/api/users/*", TAG_ADMINISTRATOR, get_user},
    {EVHTTP_REQ_PUT, "/api/users/*", TAG_ADMINISTRATOR, put_user},
    {EVHTTP_REQ_DELETE, "/api/users/*", TAG_ADMINISTRATOR, delete_user},
    {0},
};
