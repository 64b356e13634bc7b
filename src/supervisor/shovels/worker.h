/* One definition of a shovel, on the server that owns its vhost. It starts and stops attempts as
 * the supervisor orders. */
#pragma once

#include "supervisor/shovels/attempt.h"
#include "supervisor/shovels/progress.h"

/* After either of the last two it starts no attempt. */
enum shovel_outcome { SHOVEL_GOES_ON, SHOVEL_IS_DONE, SHOVEL_GAVE_UP };

struct shovel_worker {
    struct map_node node;
    struct bytes key; /* of its owner's map */
    struct supervisor *supervisor;
    struct shovel_definition definition;
    struct attempt *attempt; /* or NULL */
    bool is_atomic;          /* that attempt */
    bool is_stopping;        /* likewise, and not by its own choice */
    bool is_retired;         /* it is to make way for a new worker, or for none */
    enum shovel_outcome outcome;
    struct problem failure; /* why it has no attempt; may be empty */
    int64_t started_at;     /* by the wall clock */
    uint64_t forwarded;     /* by the attempts that have ended */
    uint64_t inherited;     /* moved by earlier workers, towards a number */
    struct progress progress;
};

struct shovel_worker *shovel_worker_create(struct supervisor *supervisor, json_t *parameter);
void shovel_worker_free(struct shovel_worker *worker);

void shovel_worker_review(struct shovel_worker *worker);

/* Whether it has no attempt, and waits for no answer of the database. */
bool shovel_worker_is_idle(const struct shovel_worker *worker);

uint64_t shovel_worker_forwarded(const struct shovel_worker *worker);
