/* The flags and operands by which the `messages` commands choose messages. */
#pragma once

#include "cli/commands/command.h"

extern const struct command_flag state_flag, contains_flag, routing_key_flag, header_flag;
extern const struct command_flag message_id_flag, correlation_id_flag, since_flag, until_flag;
#define FILTER_FLAGS                                                                               \
    &state_flag, &contains_flag, &routing_key_flag, &header_flag, &message_id_flag,                \
        &correlation_id_flag, &since_flag, &until_flag

extern const struct command_flag delayed_exchange_flag;

/* The messages of the queue or exchange that is the first operand, and then these segments. */
#define MESSAGES_PATH(invocation, ...)                                                             \
    API_PATH("pgque",                                                                              \
             invocation_flag(invocation, &delayed_exchange_flag) ? "exchanges" : "queues",         \
             invocation_vhost(invocation), (invocation)->operands[0], "messages", __VA_ARGS__)

/* Sets `key` to the flag's value, if it was given. Refuses a repeated flag, since a condition that
 * was left out would choose more messages. */
bool invocation_add_text(struct invocation *invocation, const struct command_flag *flag,
                         json_t *object, const char *key);

/* The API's filter for those of FILTER_FLAGS that were given, with `ids` if that list of words,
 * which ends with NULL, has any. NULL, with the invocation refused, if one is no number. */
json_t *invocation_filter(struct invocation *invocation, const char *const *ids);
