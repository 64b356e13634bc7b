#include "admin/import/undo.h"

#include "admin/calls/batch.h"
#include "admin/http/edit.h"
#include "admin/import/plan.h"
#include "admin/import/uri.h"
#include "broker/exchange/type_table.h"

static void note_leftover(struct call *call, const char *reason)
{
    if (reason && !json_object_get(call->body, "leftover"))
        json_object_set_new(call->body, "leftover", json_string(reason));
}

static void note_failures(struct call *call, const json_t *requests, const json_t *failed)
{
    note_leftover(call, failed ? batch_reason(failed) : NULL);
    for (size_t i = 0; i < json_array_size(requests); i++)
        if (json_number_at(json_array_get(requests, i), "status") >= HTTP_INTERNAL)
            json_object_set_new(call->body, "is_interrupted", json_true());
}

static void finish(struct waiter *waiter, const char *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    struct bytes cause = json_bytes(call->body, "cause");
    struct bytes leftover = json_bytes(call->body, "leftover");
    struct problem problem;
    if (failure)
        problem_set(&problem,
                    "the import was interrupted; a server finishes or undoes it as soon as it can: "
                    "%.*s",
                    PRINT_BYTES(cause));
    else if (leftover.size)
        problem_set(&problem,
                    "the import failed, and a part of it remains (%.*s), which importing again "
                    "completes: %.*s",
                    PRINT_BYTES(leftover), PRINT_BYTES(cause));
    else
        problem_set(&problem, "the import failed, and was undone: %.*s", PRINT_BYTES(cause));
    log_warning("%s", problem.text);
    call_refuse(call, call->status, problem.text);
}

/* The plan stays if an outage got in the way, so that the import is resumed. */
static void remove_plan(struct call *call, json_t *earlier, const json_t *failed)
{
    note_failures(call, earlier, failed);
    call->waiter.done = finish;
    if (call->broker->journal.is_stalled || call->broker->stopping ||
        json_object_get(call->body, "is_interrupted"))
        finish(&call->waiter, "the database is unavailable");
    else
        call_submit_edit(call, plan_removal(call));
}

static void add_deletion_if_vacant(json_t *requests, enum kind kind, json_t *item)
{
    char *uri = import_uri(kind, item);
    batch_add(requests, EVHTTP_REQ_DELETE, format_text("%s?if-vacant=true", uri), NULL);
    json_object_set(json_array_get(requests, json_array_size(requests) - 1), "subject", item);
    free(uri);
}

static void delete_vhosts(struct call *call, json_t *earlier, const json_t *failed)
{
    note_failures(call, earlier, failed);
    json_t *requests = json_array();
    const json_t *added = json_object_get(call->body, "new_vhosts");
    for (size_t i = 0; i < json_array_size(added); i++)
        add_deletion_if_vacant(requests, KIND_VHOST, json_array_get(added, i));
    batch_run(call, requests, BATCH_TRIES_ALL, remove_plan);
}

/* An auto-delete exchange that was there before went with the last of the import's bindings. */
static void restore_exchanges(struct call *call, json_t *earlier, const json_t *failed)
{
    note_failures(call, earlier, failed);
    json_t *requests = json_array();
    const json_t *exchanges = json_object_get(call->body, "auto_delete");
    for (size_t i = 0; i < json_array_size(exchanges); i++) {
        json_t *exchange = json_array_get(exchanges, i);
        batch_add(requests, EVHTTP_REQ_PUT, import_uri(KIND_EXCHANGE, exchange), exchange);
    }
    batch_run(call, requests, BATCH_TRIES_ALL, delete_vhosts);
}

static const json_t *request_for(const struct call *call, enum kind kind, size_t place)
{
    return json_array_get(items_of(json_object_get(call->body, "made"), kind), place);
}

/* Before it was interrupted, an import may have made whatever is not there otherwise. */
static bool was_made(const struct call *call, enum kind kind, size_t place)
{
    int64_t status = json_number_at(request_for(call, kind, place), "status");
    return status == HTTP_CREATED || (kind != KIND_BINDING && json_number_at(call->body, "tries") &&
                                      status != HTTP_BADREQUEST);
}

static bool has_end(const json_t *index, const json_t *binding, enum kind kind, const char *key)
{
    return index_find_named(index, kind, json_object_get(binding, "vhost"),
                            json_object_get(binding, key));
}

/* Adds to the index `reached` all that the import's bindings lead to from it, or from `sources`. */
static void follow_bindings(const struct call *call, const json_t *sources, json_t *reached)
{
    const json_t *bindings = plan_items(call, KIND_BINDING);
    for (size_t before = SIZE_MAX; before != json_object_size(reached);) {
        before = json_object_size(reached);
        for (size_t i = 0; i < json_array_size(bindings); i++) {
            json_t *binding = json_array_get(bindings, i);
            if (!has_end(sources, binding, KIND_EXCHANGE, "source") &&
                !has_end(reached, binding, KIND_EXCHANGE, "source"))
                continue;
            json_t *end = json_pack("{s:O, s:O}", "vhost", json_object_get(binding, "vhost"),
                                    "name", json_object_get(binding, "destination"));
            index_add(reached, destination_kind(binding), end);
            index_add(reached, KIND_BINDING, binding);
            json_decref(end);
        }
    }
}

static void add_deletions(struct call *call, enum kind kind, json_t *requests)
{
    const json_t *items = plan_items(call, kind);
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        const json_t *request = request_for(call, kind, i);
        if (!was_made(call, kind, i))
            continue;
        if (index_find(json_object_get(call->body, "kept"), kind, item))
            note_leftover(call, "what a delayed exchange needs for its messages");
        else if (kind != KIND_BINDING)
            add_deletion_if_vacant(requests, kind, item);
        else
            batch_add(
                requests, EVHTTP_REQ_DELETE,
                format_text("%s%s", json_string_value(json_object_get(request, "uri")),
                            strrchr(json_string_value(json_object_get(request, "location")), '/')),
                NULL);
    }
}

static void delete_topology(struct call *call, json_t *earlier, const json_t *failed)
{
    note_failures(call, earlier, failed);
    json_t *kept = json_object_get(call->body, "kept");
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        const json_t *request = json_array_get(earlier, i);
        int64_t status = json_number_at(request, "status");
        if (status >= HTTP_BADREQUEST && status != HTTP_NOTFOUND)
            index_add(kept, KIND_EXCHANGE, json_object_get(request, "subject"));
    }
    follow_bindings(call, NULL, kept);
    json_t *requests = json_array();
    add_deletions(call, KIND_BINDING, requests);
    add_deletions(call, KIND_QUEUE, requests);
    add_deletions(call, KIND_EXCHANGE, requests);
    batch_run(call, requests, BATCH_TRIES_ALL, restore_exchanges);
}

static void index_delaying(json_t *index, const json_t *exchanges)
{
    for (size_t i = 0; i < json_array_size(exchanges); i++) {
        json_t *exchange = json_array_get(exchanges, i);
        if (exchange_type_named(json_bytes(exchange, "type")) == &delayed_exchange ||
            json_object_get(json_object_get(exchange, "arguments"), "x-delayed-exchange"))
            index_add(index, KIND_EXCHANGE, exchange);
    }
}

/* These go first, as their fate decides that of the rest. One that another leads to is kept
 * unasked, and so is one that was there before, and would go with its last binding. */
static void delete_delayed_exchanges(struct call *call)
{
    const json_t *exchanges = plan_items(call, KIND_EXCHANGE);
    json_t *delaying = json_object();
    json_t *reached = json_object();
    json_t *kept = json_object();
    json_t *requests = json_array();
    index_delaying(kept, json_object_get(call->body, "auto_delete"));
    index_delaying(delaying, exchanges);
    json_object_update(delaying, kept);
    follow_bindings(call, delaying, reached);
    for (size_t i = 0; i < json_array_size(exchanges); i++) {
        json_t *exchange = json_array_get(exchanges, i);
        if (!index_find(delaying, KIND_EXCHANGE, exchange) || !was_made(call, KIND_EXCHANGE, i))
            continue;
        if (index_find(reached, KIND_EXCHANGE, exchange))
            index_add(kept, KIND_EXCHANGE, exchange);
        else
            add_deletion_if_vacant(requests, KIND_EXCHANGE, exchange);
    }
    json_object_set_new(call->body, "kept", kept);
    json_decref(delaying);
    json_decref(reached);
    batch_run(call, requests, BATCH_TRIES_ALL, delete_topology);
}

void import_undo(struct call *call, const json_t *failed)
{
    bool is_outage = json_number_at(failed, "status") >= HTTP_INTERNAL;
    call->status = is_outage ? HTTP_SERVUNAVAIL : HTTP_BADREQUEST;
    json_object_set_new(
        call->body, "cause",
        json_sprintf("%.*s: %s", PRINT_BYTES(json_bytes(failed, "uri")), batch_reason(failed)));
    delete_delayed_exchanges(call);
}
