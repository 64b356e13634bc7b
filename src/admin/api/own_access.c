#include "admin/api/own_access.h"

#include "admin/http/listing.h"

static json_t *describe(const struct grant *grant)
{
    json_t *item = json_pack("{s:O}", "vhost", json_object_get(grant->item, "vhost"));
    for (size_t i = 0; i < ACCESS_COUNT; i++)
        json_object_set(item, access_names[i], json_object_get(grant->item, access_names[i]));
    return item;
}

static void list_permissions(struct call *call)
{
    struct user *user = user_find(call->broker, call->user_name);
    json_t *items = json_array();
    if (user)
        map_for_each (grant, &user->grants, struct grant)
            json_array_append_new(items, describe(grant));
    call_reply_list(call, items);
}

/* Only the user's patterns are consulted, so any server can answer, and the answer does not tell
 * whether the vhost or the name exists. */
static void judge_name(struct call *call)
{
    const struct user *user = user_find(call->broker, call->user_name);
    struct grant *grant = user ? grant_find(user, bytes_of_text(call->values[0])) : NULL;
    struct bytes name = bytes_at(call->values[1], call->value_sizes[1]);
    json_t *rights = json_object();
    for (enum access access = 0; access < ACCESS_COUNT; access++)
        json_object_set_new(rights, access_names[access],
                            json_boolean(grant && grant_allows(grant, access, name)));
    call_reply(call, HTTP_OK, rights);
}

const struct api_route own_access_routes[] = {
    {EVHTTP_REQ_GET, "/api/pgque/access", TAG_MANAGEMENT, list_permissions},
    {EVHTTP_REQ_GET, "/api/pgque/access/*/{name}", TAG_MANAGEMENT, judge_name},
    {0},
};
