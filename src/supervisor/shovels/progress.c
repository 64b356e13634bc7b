#include "supervisor/shovels/progress.h"

#include "broker/control/reconfigure.h"
#include "broker/storage.h"

enum { RETRY_MS = 1000 };

/* It lasts until the store answers. */
struct progress_request {
    struct waiter waiter;
    struct progress *progress; /* NULL once that is freed */
};

static struct progress_request *begin_request(struct progress *progress)
{
    const struct broker *broker = progress->supervisor->broker;
    if (progress->request || broker->clock.now < progress->retry_at || !broker->journal.store)
        return NULL;
    progress->request = allocate(sizeof *progress->request);
    *progress->request = (struct progress_request){.progress = progress};
    return progress->request;
}

static void end_request(struct progress_request *request, const char *failure)
{
    struct progress *progress = request->progress;
    free(request);
    if (!progress)
        return;
    progress->request = NULL;
    if (failure)
        progress->retry_at = progress->supervisor->broker->clock.now + RETRY_MS;
    else
        supervisor_hurry(progress->supervisor);
}

static void on_saved(void *context, json_t *answer, const char *failure)
{
    struct progress_request *request = context;
    if (request->progress && !failure) {
        request->progress->is_loaded = true;
        request->progress->saved = (uint64_t)json_integer_value(answer);
    }
    end_request(request, failure);
}

void progress_save(struct progress *progress, uint64_t moved)
{
    struct progress_request *request =
        progress->is_loaded && moved <= progress->saved ? NULL : begin_request(progress);
    if (!request)
        return;
    struct store *store = progress->supervisor->broker->journal.store;
    json_t *question = json_copy(progress->parameter);
    json_object_set_new(question, "moved", json_integer((json_int_t)moved));
    const char *refusal = store->ask(store, "shovel_progress", question, on_saved, request);
    json_decref(question);
    if (refusal)
        end_request(request, refusal);
}

static void on_deleted(struct waiter *waiter, const char *failure)
{
    end_request(CONTAINER_OF(waiter, struct progress_request, waiter), failure);
}

void progress_delete_shovel(struct progress *progress)
{
    struct progress_request *request = begin_request(progress);
    if (!request)
        return;
    request->waiter.done = on_deleted;
    configuration_edit(progress->supervisor->broker,
                       json_pack("{s:{s:[O]}}", "delete", "parameters", progress->parameter),
                       &request->waiter);
}

void progress_free(struct progress *progress)
{
    if (progress->request)
        progress->request->progress = NULL;
}
