/* A shovel from one start to one stop: its two clients, and what moves messages between them. The
 * clients dial again by themselves, unless the definition's reconnect-delay is 0. */
#pragma once

#include "supervisor/shovels/definition.h"
#include "supervisor/supervisor.h"

struct attempt;

struct attempt_status {
    struct shovel_status mover;
    size_t source_uri, target_uri; /* indexes into the definition's */
    const char *failure;           /* why it does not move messages, or NULL; has no password */
    bool has_ended; /* it has finished or stopped, or has failed and may not reconnect */
};

/* Borrows `definition`. `moved` counts towards a numeric src-delete-after. The supervisor is
 * hurried when the attempt has ended, and when it has moved more towards such a number. */
struct attempt *attempt_start(struct supervisor *supervisor,
                              const struct shovel_definition *definition, bool is_atomic,
                              uint64_t moved);

/* It ends within a few seconds, having settled what the brokers answered for by then. */
void attempt_stop(struct attempt *attempt);

/* Drops its connections. */
void attempt_free(struct attempt *attempt);

struct attempt_status attempt_status(const struct attempt *attempt);
