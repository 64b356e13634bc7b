#include "admin/import/import.h"

#include "admin/calls/batch.h"
#include "admin/calls/hashing.h"
#include "admin/http/edit.h"
#include "admin/http/forwarder.h"
#include "admin/import/running.h"
#include "admin/import/undo.h"
#include "admin/import/uri.h"

/* A vhost is unavailable for a while after a start or an outage. What fails for longer is undone.
 */
enum { MOST_TRIES = 60 };

static void refuse_for_now(struct call *call, const char *cause)
{
    struct problem problem;
    problem_set(&problem,
                "the import was interrupted; if it has begun, a server finishes it as soon as it "
                "can: %s",
                cause);
    log_warning("%s", problem.text);
    call_refuse(call, HTTP_SERVUNAVAIL, problem.text);
}

static void on_failed(struct call *call, const json_t *failed)
{
    int64_t tries = json_number_at(call->body, "tries");
    bool is_outage = call->broker->journal.is_stalled || call->broker->stopping;
    if (is_outage ||
        (tries && tries < MOST_TRIES && json_number_at(failed, "status") >= HTTP_INTERNAL))
        refuse_for_now(call, batch_reason(failed));
    else
        import_undo(call, failed);
}

struct answer {
    api_respond_fn *respond;
    void *context;
    json_t *skipped;
};

static void answer_with_skipped(void *context, const struct api_response *response)
{
    struct answer *answer = context;
    const struct api_response listed = {.status = HTTP_OK, .body = answer->skipped};
    answer->respond(answer->context, response->status == HTTP_NOCONTENT ? &listed : response);
    json_decref(answer->skipped);
    free(answer);
}

/* The call ends in the forwarder, which answers with a status alone. */
static void list_skipped_on_success(struct call *call, json_t *skipped)
{
    struct answer *answer = allocate(sizeof *answer);
    *answer = (struct answer){call->respond, call->context, json_pack("{s:O}", "skipped", skipped)};
    call->respond = answer_with_skipped;
    call->context = answer;
}

static void on_configured(struct waiter *waiter, const char *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    if (!failure || !plan_is_pending(call)) {
        call_conclude_edit(waiter, failure);
        return;
    }
    json_t *failed =
        json_pack("{s:s, s:i, s:{s:o}}", "uri", "the configuration", "status", HTTP_SERVUNAVAIL,
                  "answer", "reason", json_from_bytes(bytes_of_text(failure)));
    on_failed(call, failed);
    json_decref(failed);
}

static void configure(struct call *call)
{
    json_t *put = json_object();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (kinds[kind].is_configuration)
            json_object_set(put, kinds[kind].list, plan_items(call, kind));
    json_t *edits = plan_removal(call);
    json_object_set_new(edits, "put", put);
    call->status = HTTP_NOCONTENT;
    call->waiter.done = on_configured;
    call_submit_edit(call, edits);
}

/* A resumed import tries every binding, since an undo knows one only by the answer. */
static void declare_all(struct call *call, enum kind kind, batch_done_fn *done)
{
    json_t *requests = json_array();
    const json_t *items = plan_items(call, kind);
    for (size_t i = 0; i < json_array_size(items); i++)
        batch_add(requests, kind == KIND_BINDING ? EVHTTP_REQ_POST : EVHTTP_REQ_PUT,
                  import_uri(kind, json_array_get(items, i)), json_array_get(items, i));
    json_object_set(json_object_get(call->body, "made"), kinds[kind].list, requests);
    bool tries_all = kind == KIND_BINDING && json_number_at(call->body, "tries");
    batch_run(call, requests, tries_all ? BATCH_TRIES_ALL : BATCH_STOPS_AT_FAILURE, done);
}

static void on_bound(struct call *call, json_t *requests, const json_t *failed)
{
    (void)requests;
    if (failed)
        on_failed(call, failed);
    else if (call->broker->journal.is_stalled || call->broker->stopping)
        refuse_for_now(call, "the database is unavailable");
    else if (!plan_is_pending(call))
        call_refuse(call, HTTP_SERVUNAVAIL, "another server has ended the import; import again");
    else
        configure(call);
}

static void on_queues_declared(struct call *call, json_t *requests, const json_t *failed)
{
    (void)requests;
    if (failed)
        on_failed(call, failed);
    else
        declare_all(call, KIND_BINDING, on_bound);
}

static void on_exchanges_declared(struct call *call, json_t *requests, const json_t *failed)
{
    (void)requests;
    if (failed)
        on_failed(call, failed);
    else
        declare_all(call, KIND_QUEUE, on_queues_declared);
}

static void on_begun(struct waiter *waiter, const char *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    if (failure)
        refuse_for_now(call, failure);
    else
        declare_all(call, KIND_EXCHANGE, on_exchanges_declared);
}

static bool has_topology(const struct call *call)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (!kinds[kind].is_configuration && json_array_size(plan_items(call, kind)))
            return true;
    return false;
}

/* Passwords have been hashed by now, so the stored plan has none of them. */
static void begin(struct call *call)
{
    if (!has_topology(call)) {
        configure(call);
        return;
    }
    char *plan = json_dumps(call->body, JSON_COMPACT);
    call->waiter.done = on_begun;
    call_submit_edit(call, json_pack("{s:{s:O, s:[{s:O, s:I, s:s}]}}", "put", "vhosts",
                                     json_object_get(call->body, "new_vhosts"), "imports", "id",
                                     json_object_get(call->body, "id"), "node",
                                     (json_int_t)call->api->forwarder->this_node(call->api), "plan",
                                     plan));
    free(plan);
}

void import_apply(struct call *call, json_t *plan)
{
    json_decref(call->body);
    call->body = plan;
    if (json_object_get(plan, "skipped"))
        list_skipped_on_success(call, json_object_get(plan, "skipped"));
    import_mark_running(call);
    hash_passwords(call, json_incref(plan_items(call, KIND_USER)), begin);
}

void import_resume(struct call *call)
{
    import_mark_running(call);
    declare_all(call, KIND_EXCHANGE, on_exchanges_declared);
}
