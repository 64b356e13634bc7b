/* The commands that take chosen messages out of a queue, or put them back. */
#pragma once

#include "cli/commands/message_flags.h"

extern const struct command_flag all_messages_flag, to_queue_flag, subscribers_flag;

bool remove_messages(struct invocation *invocation);
bool move_messages(struct invocation *invocation);
bool return_messages(struct invocation *invocation);
bool replay_messages(struct invocation *invocation);
