/* The command that takes over a whole RabbitMQ. */
#pragma once

#include "cli/commands/command.h"

extern const struct command migrate_commands[];
