/* Takes over a whole broker: its definitions and its messages. docs/migrating.md has the rules. */
#pragma once

#include "base/log.h"
#include "cli/migrate/settings.h"

/* Runs until the source may be switched off, and then returns true; or until SIGTERM or SIGINT. A
 * dry run returns true if nothing blocks. */
bool migration_run(const struct migration_settings *settings, struct problem *problem);
