#include "cli/commands/limit.h"

#include "cli/console/listing.h"

static bool set_limit(struct invocation *invocation, const char *route)
{
    const char *const *operands = invocation->operands;
    int64_t value;
    if (!bytes_to_integer(bytes_of_text(operands[2]), &value))
        return invocation_refuse(invocation, "invalid limit; give a whole number");
    return api_put(&invocation->api, API_PATH(route, operands[0], operands[1]),
                   json_pack("{s:I}", "value", (json_int_t)value));
}

static bool clear_limit(struct invocation *invocation, const char *route)
{
    return api_delete(&invocation->api,
                      API_PATH(route, invocation->operands[0], invocation->operands[1]));
}

static bool list_vhost_limits(struct invocation *invocation)
{
    return invocation_list(invocation, API_PATH("vhost-limits"), COLUMNS("vhost", "value"));
}

static bool set_vhost_limit(struct invocation *invocation)
{
    return set_limit(invocation, "vhost-limits");
}

static bool clear_vhost_limit(struct invocation *invocation)
{
    return clear_limit(invocation, "vhost-limits");
}

static bool list_user_limits(struct invocation *invocation)
{
    return invocation_list(invocation, API_PATH("user-limits"), COLUMNS("user", "value"));
}

static bool set_user_limit(struct invocation *invocation)
{
    return set_limit(invocation, "user-limits");
}

static bool clear_user_limit(struct invocation *invocation)
{
    return clear_limit(invocation, "user-limits");
}

const struct command limit_commands[] = {
    {"vhost limits", "", "list vhosts' limits", list_vhost_limits, {&json_flag, API_FLAGS}},
    {"vhost set-limit",
     "NAME LIMIT N",
     "set max-connections or max-queues",
     set_vhost_limit,
     {API_FLAGS}},
    {"vhost clear-limit", "NAME LIMIT", "lift a vhost's limit", clear_vhost_limit, {API_FLAGS}},
    {"user limits", "", "list users' limits", list_user_limits, {&json_flag, API_FLAGS}},
    {"user set-limit",
     "NAME LIMIT N",
     "set max-connections or max-channels",
     set_user_limit,
     {API_FLAGS}},
    {"user clear-limit", "NAME LIMIT", "lift a user's limit", clear_user_limit, {API_FLAGS}},
    {0},
};
