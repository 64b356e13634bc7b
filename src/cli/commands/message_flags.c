#include "cli/commands/message_flags.h"

#include "base/memory.h"

const struct command_flag state_flag = {"--state", "STATES",
                                        "ready, unacked, waiting or done, or several with commas"};
const struct command_flag contains_flag = {"--contains", "TEXT", "with this in the body"};
const struct command_flag routing_key_flag = {"--routing-key", "KEY", "with this routing key"};
const struct command_flag header_flag = {"--header", "NAME[=VALUE]", "with this header"};
const struct command_flag message_id_flag = {"--message-id", "TEXT", "with this message_id"};
const struct command_flag correlation_id_flag = {"--correlation-id", "TEXT",
                                                 "with this correlation_id"};
const struct command_flag since_flag = {"--since", "TIME", "published then or later, in ISO 8601"};
const struct command_flag until_flag = {"--until", "TIME", "published then or earlier"};
const struct command_flag delayed_exchange_flag = {"--exchange", NULL,
                                                   "QUEUE names a delayed exchange instead"};

static const struct {
    const struct command_flag *flag;
    const char *key;
} conditions[] = {{&state_flag, "state"},
                  {&contains_flag, "contains"},
                  {&routing_key_flag, "routing_key"},
                  {&header_flag, "header"},
                  {&message_id_flag, "message_id"},
                  {&correlation_id_flag, "correlation_id"},
                  {&since_flag, "since"},
                  {&until_flag, "until"}};

bool invocation_add_text(struct invocation *invocation, const struct command_flag *flag,
                         json_t *object, const char *key)
{
    const struct arguments *arguments = &invocation->arguments;
    for (size_t i = 0; i < arguments->given_count; i++) {
        if (arguments->given[i].flag != flag)
            continue;
        struct problem mistake;
        if (json_object_get(object, key))
            problem_set(&mistake, "%s is given twice; give it once", flag->name);
        else if (json_object_set_new(object, key, json_string(arguments->given[i].value)) != 0)
            problem_set(&mistake, "the value of %s is not UTF-8; check its encoding", flag->name);
        else
            continue;
        return invocation_refuse(invocation, mistake.text);
    }
    return true;
}

static bool add_conditions(struct invocation *invocation, json_t *filter)
{
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        if (!invocation_add_text(invocation, conditions[i].flag, filter, conditions[i].key))
            return false;
    return true;
}

static bool add_ids(struct invocation *invocation, json_t *filter, const char *const *words)
{
    if (*words)
        json_object_set_new(filter, "ids", json_array());
    for (int64_t id; *words; words++) {
        if (!bytes_to_integer(bytes_of_text(*words), &id))
            return invocation_refuse(invocation,
                                     "an id is not a number; see pgque-amqp messages list");
        json_array_append_new(json_object_get(filter, "ids"), json_integer(id));
    }
    return true;
}

json_t *invocation_filter(struct invocation *invocation, const char *const *ids)
{
    json_t *filter = json_object();
    if (add_conditions(invocation, filter) && add_ids(invocation, filter, ids))
        return filter;
    json_decref(filter);
    return NULL;
}
