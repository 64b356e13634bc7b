#include "store/pgque/rotation.h"

#include "base/memory.h"

enum { LARGE_BYTES = 512 << 10, LOG_AGAIN_MS = 60000, EVENT_TABLES = 3 };

struct rotation {
    int64_t due_at;      /* NEVER while its tables are empty */
    bool has_new_events; /* since the last try began */
    bool is_hurried;
    size_t recent_bytes; /* of its events, halved by each rotation */
    uint64_t rotations;  /* since the queue was opened */
    int64_t tries_without_tick;
    int64_t logged_at;
};

void rotation_create(struct stored_queue *stored)
{
    stored->rotation = allocate_zeroed(sizeof *stored->rotation);
}

void rotation_free(struct stored_queue *stored)
{
    free(stored->rotation);
}

void rotation_note_events(struct stored_queue *stored)
{
    stored->rotation->has_new_events = true;
    if (stored->rotation->due_at == NEVER)
        stored->rotation->due_at = 0;
}

void rotation_add_bytes(struct stored_queue *stored, size_t bytes)
{
    stored->rotation->recent_bytes += bytes;
}

bool rotation_is_due(const struct stored_queue *stored)
{
    return stored->rotation->due_at <= context_now(stored->context);
}

bool rotation_is_large(const struct stored_queue *stored)
{
    return stored->rotation->recent_bytes >= LARGE_BYTES;
}

bool rotation_may_hold(const struct stored_queue *stored, size_t bytes)
{
    return stored->rotation->rotations < EVENT_TABLES ||
           stored->rotation->recent_bytes >= bytes >> (EVENT_TABLES - 1);
}

void rotation_begin_try(struct stored_queue *stored)
{
    stored->rotation->has_new_events = false;
}

void rotation_hurry(struct stored_queue *stored)
{
    stored->rotation->is_hurried = true;
}

bool rotation_is_hurried(const struct stored_queue *stored)
{
    return stored->rotation->is_hurried;
}

void rotation_note_empty(struct stored_queue *stored)
{
    stored->rotation->is_hurried = false;
    if (!stored->rotation->has_new_events)
        stored->rotation->due_at = NEVER;
}

void rotation_note_rotated(struct stored_queue *stored)
{
    stored->rotation->recent_bytes /= 2;
    stored->rotation->rotations++;
    stored->rotation->is_hurried = false;
}

void rotation_put_off(struct stored_queue *stored, int64_t delay)
{
    stored->rotation->due_at = context_now(stored->context) + delay;
    stored->rotation->is_hurried = false;
}

int64_t rotation_count_missing_tick(struct stored_queue *stored, bool lacks_tick)
{
    struct rotation *rotation = stored->rotation;
    return rotation->tries_without_tick = lacks_tick ? rotation->tries_without_tick + 1 : 0;
}

bool rotation_may_log(struct stored_queue *stored)
{
    if (context_now(stored->context) - stored->rotation->logged_at < LOG_AGAIN_MS)
        return false;
    stored->rotation->logged_at = context_now(stored->context);
    return true;
}
