/* The commands that look at messages, and change none. */
#pragma once

#include "cli/commands/message_flags.h"

extern const struct command_flag message_count_flag, message_after_flag;

/* Prints the listing at `path` by FILTER_FLAGS, the two above and json_flag, and follows its
 * continuations. The column `body` of a table has the start of the body. */
bool invocation_list_messages(struct invocation *invocation, const char *const *path,
                              const char *const *columns);

bool list_messages(struct invocation *invocation);
bool find_messages(struct invocation *invocation);
bool print_message_body(struct invocation *invocation);
