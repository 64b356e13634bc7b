/* The part of storage.h that concerns requests from SQL. */

#include "broker/action/letter_replay.h"
#include "codec/json.h"

struct request {
    struct queue *source;
    char *id;
};

static void on_recorded(void *context, json_t *answer, const char *failure)
{
    (void)context;
    (void)answer;
    (void)failure; /* the request is still open, and so is tried again */
}

static void record_failure(const struct journal *journal, const char *id, const char *reason)
{
    if (!journal->store)
        return;
    json_t *arguments =
        json_pack("{s:s, s:o}", "id", id, "reason", json_from_bytes(bytes_of_text(reason)));
    journal->store->ask(journal->store, "fail_request", arguments, on_recorded, NULL);
    json_decref(arguments);
}

/* A report was stored with the action itself. What an outage, a stop or the vhost's leaving has cut
 * short stays open for whoever owns the vhost next. */
static void on_done(void *context, json_t *report, const char *failure)
{
    (void)report;
    struct request *request = context;
    const struct queue *source = request->source;
    if (failure && !source->deleted && !source->broker->stopping && !source->journal->is_stalled)
        record_failure(source->journal, request->id, failure);
    queue_release(request->source);
    free(request->id);
    free(request);
}

static struct outcome start(struct request *request, const char *name, json_t *body)
{
    if (strcmp(name, LETTER_REPLAY_VERB) == 0)
        return letter_replay_start(request->source, body, request->id, on_done, request);
    for (enum action_verb verb = 0; verb < ACTION_VERB_COUNT && json_is_object(body); verb++)
        if (strcmp(name, action_names[verb]) == 0)
            return action_start(
                &(struct action_order){verb, request->source, body, request->id, on_done, request});
    return refuse(REPLY_NOT_IMPLEMENTED, "this server cannot read the request");
}

void storage_start_request(struct queue *queue, const struct request_record *record)
{
    if (queue->broker->stopping || action_is_under_way(queue->broker, record->id) ||
        letter_replay_is_under_way(queue->broker, record->id))
        return;
    struct request *request = allocate(sizeof *request);
    *request = (struct request){queue_retain(queue), format_text("%s", record->id)};
    json_t *body = json_loads(record->body, 0, NULL);
    struct outcome outcome = start(request, record->verb, body);
    json_decref(body);
    if (outcome.code)
        on_done(request, NULL, outcome_cause(outcome));
    free(outcome.text);
}
