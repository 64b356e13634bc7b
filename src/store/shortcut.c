#include "store/shortcut.h"

#include <stdio.h>

#include "store/state.h"

enum { WORTH_AFTER_APPENDS = 4, IDLE_MS = 5000 };

static void vacate(struct shortcut *shortcut)
{
    if (shortcut->stored) {
        shortcut->stored->shortcut = NULL;
        shortcut->stored->plain_appends = 0;
        stored_queue_release(shortcut->stored);
    }
    shortcut->stored = NULL;
    shortcut->is_ready = false;
}

bool shortcut_is_wanted(struct stored_queue *stored)
{
    if (stored->shortcut || ++stored->plain_appends < WORTH_AFTER_APPENDS)
        return stored->shortcut && !stored->shortcut->is_preparing;
    struct shortcuts *shortcuts = &stored->store->writer.shortcuts;
    size_t place = shortcuts->next++ % MOST_SHORTCUTS;
    struct shortcut *shortcut = &shortcuts->places[place];
    int64_t now = store_now(stored->store);
    if (shortcut->is_preparing ||
        (shortcut->stored && !shortcut->stored->is_closed && now - shortcut->used_at < IDLE_MS))
        return false;
    vacate(shortcut);
    snprintf(shortcut->name, sizeof shortcut->name, "append_%zu", place);
    shortcut->stored = stored_queue_retain(stored);
    shortcut->used_at = now;
    stored->shortcut = shortcut;
    return true;
}

static void on_prepared(void *context, PGresult *const *results, const struct failure *failure)
{
    (void)results;
    struct shortcut *shortcut = context;
    shortcut->is_preparing = false;
    shortcut->is_ready = !failure && shortcut->stored;
}

void shortcut_prepare(struct stored_queue *stored, const char *text)
{
    struct shortcut *shortcut = stored->shortcut;
    if (!shortcut || shortcut->is_preparing)
        return;
    struct pipeline *pipeline = stored->store->writer.pipeline;
    struct parameters parameters = {0};
    parameter_bytes(&parameters, bytes_of_text(shortcut->name));
    pipeline_send(pipeline, "deallocate", &parameters);
    pipeline_prepare(pipeline, shortcut->name, text);
    pipeline_commit(pipeline, on_prepared, shortcut);
    shortcut->is_preparing = true;
    shortcut->is_ready = false;
}

const char *shortcut_or_append(struct stored_queue *stored)
{
    if (!shortcut_is_ready(stored))
        return "append";
    stored->shortcut->used_at = store_now(stored->store);
    return stored->shortcut->name;
}

void shortcuts_forget(struct shortcuts *shortcuts)
{
    for (size_t i = 0; i < MOST_SHORTCUTS; i++)
        vacate(&shortcuts->places[i]);
}
