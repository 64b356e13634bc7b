#include "cli/commands/policy.h"

#include "cli/console/listing.h"

static const struct command_flag priority_flag = {
    "--priority", "N", "of the policies that match, the highest applies (default 0)"};
static const struct command_flag apply_to_flag = {"--apply-to", "KIND",
                                                  "such as queues or exchanges (default all)"};
static const struct command_flag operator_flag = {
    "--operator", NULL, "operator policies, which bound what policies and arguments set"};

static const char *route(const struct invocation *invocation)
{
    return invocation_flag(invocation, &operator_flag) ? "operator-policies" : "policies";
}

static bool list_policies(struct invocation *invocation)
{
    return invocation_list(
        invocation, API_PATH(route(invocation)),
        COLUMNS("vhost", "name", "pattern", "apply-to", "priority", "definition"));
}

static bool set_policy(struct invocation *invocation)
{
    const struct arguments *arguments = &invocation->arguments;
    const char *const *operands = invocation->operands;
    int64_t priority;
    if (!bytes_to_integer(bytes_of_text(arguments_value(arguments, &priority_flag, "0")),
                          &priority) ||
        priority < INT32_MIN || priority > INT32_MAX)
        return invocation_refuse(invocation,
                                 "invalid value for --priority; give a whole number of 32 bits");
    json_t *definition = json_loads(operands[2], JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(definition)) {
        json_decref(definition);
        return invocation_refuse(invocation,
                                 "the definition is not a JSON object with distinct keys; "
                                 "write it like '{\"max-length\": 1000}'");
    }
    return api_put(
        &invocation->api, API_PATH(route(invocation), invocation_vhost(invocation), operands[0]),
        json_pack("{s:o, s:s, s:s, s:I}", "definition", definition, "pattern", operands[1],
                  "apply-to", arguments_value(arguments, &apply_to_flag, "all"), "priority",
                  (json_int_t)priority));
}

static bool delete_policy(struct invocation *invocation)
{
    return api_delete(&invocation->api, API_PATH(route(invocation), invocation_vhost(invocation),
                                                 invocation->operands[0]));
}

const struct command policy_commands[] = {
    {"policy list",
     "",
     "list policies",
     list_policies,
     {&vhost_filter_flag, &json_flag, &operator_flag, API_FLAGS}},
    {"policy set",
     "NAME PATTERN DEFINITION",
     "add or replace a policy; DEFINITION is a JSON object",
     set_policy,
     {&vhost_flag, &priority_flag, &apply_to_flag, &operator_flag, API_FLAGS}},
    {"policy delete",
     "NAME",
     "delete a policy",
     delete_policy,
     {&vhost_flag, &operator_flag, API_FLAGS}},
    {0},
};
