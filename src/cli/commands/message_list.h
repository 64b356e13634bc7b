/* The commands that look at messages, and change none. */
#pragma once

#include "cli/commands/message_flags.h"

extern const struct command_flag message_count_flag, message_after_flag;

bool list_messages(struct invocation *invocation);
bool find_messages(struct invocation *invocation);
bool print_message_body(struct invocation *invocation);
