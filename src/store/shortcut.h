/* Prepared inserts for the busiest queues. An ordinary append has to find its table and plan its
 * insert each time, which costs more than writing a few events. A shortcut names one table, checks
 * that it is still the current one, and otherwise does an ordinary append. */
#pragma once

#include "store/stored_queue.h"

enum { MOST_SHORTCUTS = 256 }; /* each holds a plan in PostgreSQL's memory */

struct shortcut {
    struct stored_queue *stored; /* retained, or NULL */
    char name[16];
    bool is_preparing;
    bool is_ready;
    int64_t used_at;
};

struct shortcuts {
    struct shortcut places[MOST_SHORTCUTS];
    size_t next; /* to be given away, if it is free or idle */
};

/* Whether the queue's next append is to return the text of a shortcut. */
bool shortcut_is_wanted(struct stored_queue *stored);

/* Prepares `text` on the writer's connection, which is up. */
void shortcut_prepare(struct stored_queue *stored, const char *text);

static inline bool shortcut_is_ready(const struct stored_queue *stored)
{
    return stored->shortcut && stored->shortcut->is_ready;
}

/* The name of the statement for the queue's next append. */
const char *shortcut_or_append(struct stored_queue *stored);

/* After a lost connection, and after a failure that one of them may have caused. */
void shortcuts_forget(struct shortcuts *shortcuts);
