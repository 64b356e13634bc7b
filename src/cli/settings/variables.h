/* The environment's variables that begin with PGQUE_AMQP_. */
#pragma once

#include "base/log.h"

#define VARIABLE_PREFIX "PGQUE_AMQP_"

/* PREFIX_LOG_LEVEL for --log-level. The caller frees it. */
char *variable_of_flag(const char *prefix, const char *flag);

/* Logs each one that nothing reads, with the nearest that exists, and without its value. */
void variables_warn_of_unknown(void);

/* Sets each variable of the commands from the file that its NAME_FILE names, if that is set. */
bool variables_read_command_files(struct problem *problem);
