#include "cli/commands.h"
#include "cli/listing.h"

static bool list_vhosts(struct invocation *invocation)
{
    return invocation_list(invocation, API_PATH("vhosts"), COLUMNS("name"));
}

/* A PUT on a vhost that exists would replace its description and tags. */
static bool add_vhost(struct invocation *invocation)
{
    const char *const *path = API_PATH("vhosts", invocation->operands[0]);
    json_t *current = api_get(&invocation->api, path);
    if (!current)
        return invocation->api.status == HTTP_NOTFOUND &&
               api_put(&invocation->api, path, json_object());
    json_decref(current);
    return true;
}

static bool delete_vhost(struct invocation *invocation)
{
    return api_delete(&invocation->api, API_PATH("vhosts", invocation->operands[0]));
}

const struct command vhost_commands[] = {
    {"vhost list", "", "list vhosts", list_vhosts, {&json_flag, API_FLAGS}},
    {"vhost add", "NAME", "add a vhost, unless it exists", add_vhost, {API_FLAGS}},
    {"vhost delete",
     "NAME",
     "delete a vhost with its queues and messages",
     delete_vhost,
     {API_FLAGS}},
    {0},
};
