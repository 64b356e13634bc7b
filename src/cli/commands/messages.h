/* The commands for the messages in a queue. */
#pragma once

#include "cli/commands/command.h"

extern const struct command message_commands[];
