/* The commands that export, check and import definitions. */
#pragma once

#include "cli/commands/command.h"

extern const struct command_flag skip_unsupported_flag;
extern const struct command definition_commands[];
