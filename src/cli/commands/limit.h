/* The limits of single vhosts and users. */
#pragma once

#include "cli/commands/command.h"

extern const struct command limit_commands[];
