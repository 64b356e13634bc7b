#include "admin/api/delayed_messages.h"

#include <inttypes.h>

#include "admin/calls/access.h"
#include "admin/calls/resources.h"
#include "admin/calls/search_request.h"
#include "admin/calls/store_query.h"
#include "admin/calls/stored_body.h"
#include "admin/http/edit.h"
#include "base/memory.h"
#include "broker/action/order.h"
#include "codec/json.h"

#define MESSAGES "/api/pgque/exchanges/{vhost}/*/messages"

/* A listing ends with the step that passes either, and says where it continues. */
enum { LISTING_MS = 1000, LISTING_BYTES = 8 << 20 };

enum { MOST_LEFT_IDS = 1000 };

/* A call that the database serves in short steps. */
struct steps {
    struct call *call;
    json_t *arguments; /* of the next step */
    struct buffer text;
    int64_t deadline;
    json_int_t count;  /* of the messages listed or removed */
    json_t *not_found; /* the ids that a removal was given, and has not met */
    json_t *leaving;   /* those that it met while a release or another cancel was deleting them */
};

/* SQL takes the name as text, so one that holds NUL is not found. */
static bool check_exchange(struct call *call, bool cancels)
{
    struct bytes name = exchange_name_in_path(call, 1);
    if (!call_check_exchange_access(call, ACCESS_READ, name) ||
        (cancels && !call_check_exchange_access(call, ACCESS_WRITE, name)))
        return false;
    if (bytes_are_text(name) && exchange_of_path(call))
        return true;
    call_not_found(call);
    return false;
}

static struct steps *steps_create(struct call *call, const struct message_filter *filter)
{
    struct steps *steps = allocate(sizeof *steps);
    *steps = (struct steps){.call = call,
                            .deadline = call->broker->clock.now + LISTING_MS,
                            .arguments = json_pack("{s:s, s:s, s:o*}", "vhost", call->values[0],
                                                   "name", call->values[1], "filter",
                                                   filter ? message_filter_to_json(filter) : NULL)};
    return steps;
}

static void steps_free(struct steps *steps)
{
    json_decref(steps->arguments);
    json_decref(steps->not_found);
    json_decref(steps->leaving);
    buffer_free(&steps->text);
    free(steps);
}

static void set_number(struct steps *steps, const char *key, int64_t number)
{
    json_object_set_new(steps->arguments, key, json_integer(number));
}

/* False if the step has reached the end. */
static bool take_place(struct steps *steps, const json_t *answer)
{
    set_number(steps, "due", json_number_at(answer, "due"));
    set_number(steps, "id", json_number_at(answer, "id"));
    return json_number_at(answer, "due") != 0;
}

static void on_listed(void *context, json_t *answer, const char *failure)
{
    struct steps *steps = context;
    struct call *call = steps->call;
    if (failure) {
        call_refuse(call, HTTP_SERVUNAVAIL, failure);
        steps_free(steps);
        return;
    }
    const json_t *messages = json_object_get(answer, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++) {
        buffer_add(&steps->text, steps->count++ ? BYTES(",") : NO_BYTES);
        text_add_json(&steps->text, json_array_get(messages, i));
    }
    json_int_t wanted =
        json_number_at(steps->arguments, "count") - (json_int_t)json_array_size(messages);
    set_number(steps, "count", wanted);
    bool has_more = take_place(steps, answer);
    if (has_more && wanted && call->broker->clock.now < steps->deadline &&
        steps->text.size < LISTING_BYTES) {
        store_query(call->broker, "list_delayed", steps->arguments, on_listed, steps);
        return;
    }
    if (has_more)
        call->head.continuation = format_text("%" PRId64 ".%" PRId64, json_number_at(answer, "due"),
                                              json_number_at(answer, "id"));
    buffer_add(&steps->text, BYTES("]"));
    call_reply_produced(call, producer_of_text(&steps->text));
    steps_free(steps);
}

static bool read_number(struct steps *steps, const char *key, struct bytes digits)
{
    int64_t number;
    if (!bytes_to_integer(digits, &number) || number < 0)
        return false;
    set_number(steps, key, number);
    return true;
}

/* An id, or a continuation, which is the due time, a dot and the id. */
static bool read_after(struct steps *steps, const char *after)
{
    const char *dot = strchr(after, '.');
    return (!dot || read_number(steps, "due", bytes_at(after, (size_t)(dot - after)))) &&
           read_number(steps, "id", bytes_of_text(dot ? dot + 1 : after));
}

static void list_delayed(struct call *call)
{
    struct search_request request;
    if (!check_exchange(call, false) || !search_request_read(call, &request))
        return;
    struct steps *steps = steps_create(call, &request.filter);
    set_number(steps, "count", (int64_t)request.count);
    set_number(steps, "body_bytes", (int64_t)request.body_bytes);
    buffer_add(&steps->text, BYTES("["));
    if (request.after && !read_after(steps, request.after)) {
        call_refuse(call, HTTP_BADREQUEST, "after is a message's id, or an answer's X-Pgque-After");
        steps_free(steps);
    } else {
        store_query(call->broker, "list_delayed", steps->arguments, on_listed, steps);
    }
    message_filter_free(&request.filter);
}

static void get_body(struct call *call)
{
    if (!check_exchange(call, false))
        return;
    struct steps *steps = steps_create(call, NULL);
    if (read_number(steps, "id", bytes_of_text(call->values[2])))
        reply_with_stored_body(call, "delayed_body", steps->arguments);
    else
        call_refuse(call, HTTP_BADREQUEST, "a message's id is a number");
    steps_free(steps);
}

/* Adds the ids to a set, which is an object, or takes them out. */
static void mark_ids(json_t *set, const json_t *ids, bool is_in)
{
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_t *id = json_array_get(ids, i);
        char *key = format_text("%lld", json_integer_value(id));
        if (is_in)
            json_object_set(set, key, id);
        else
            json_object_del(set, key);
        free(key);
    }
}

static void add_left(json_t *left, const char *reason, json_t *set)
{
    json_t *ids = json_array();
    for (void *at = json_object_iter(set); at && json_array_size(ids) < MOST_LEFT_IDS;
         at = json_object_iter_next(set, at))
        json_array_append(ids, json_object_iter_value(at));
    if (json_array_size(ids))
        json_object_set_new(
            left, reason,
            json_pack("{s:I, s:O}", "count", (json_int_t)json_object_size(set), "ids", ids));
    json_decref(ids);
}

static json_t *removal_answer(const struct steps *steps)
{
    json_t *left = json_object();
    add_left(left, "not_found", steps->not_found);
    add_left(left, "leaving", steps->leaving);
    return json_pack("{s:I, s:o}", "removed", steps->count, "left", left);
}

static void on_removed(void *context, json_t *answer, const char *failure)
{
    struct steps *steps = context;
    struct call *call = steps->call;
    const json_t *found = json_object_get(answer, "found");
    const json_t *removed = json_object_get(answer, "removed");
    steps->count += (json_int_t)json_array_size(removed);
    mark_ids(steps->not_found, found, false);
    mark_ids(steps->leaving, found, true);
    mark_ids(steps->leaving, removed, false);
    if (take_place(steps, answer)) {
        store_query(call->broker, "remove_delayed", steps->arguments, on_removed, steps);
        return;
    }
    if (failure) {
        char *reason =
            format_text("stopped after at least %lld were removed: %s", steps->count, failure);
        call_refuse(call, HTTP_SERVUNAVAIL, reason);
        free(reason);
    } else {
        call_reply(call, HTTP_OK, removal_answer(steps));
    }
    steps_free(steps);
}

/* All of them must be asked for in so many words. */
static bool read_removal(json_t *body, struct message_filter *filter, struct problem *problem)
{
    const json_t *all = json_object_get(body, "all");
    if (!order_read_filter(filter, body, (const char *const[]){"all", NULL}, problem))
        return false;
    return (message_filter_is_empty(filter) ? json_is_true(all) : !all) ||
           problem_set(problem, "the body has either ids, conditions or {\"all\": true}");
}

static void remove_delayed(struct call *call)
{
    if (!check_exchange(call, true) || !call_check_writable(call))
        return;
    struct message_filter filter;
    struct problem problem;
    if (read_removal(call->body, &filter, &problem)) {
        struct steps *steps = steps_create(call, &filter);
        steps->not_found = json_object();
        steps->leaving = json_object();
        mark_ids(steps->not_found,
                 json_object_get(json_object_get(steps->arguments, "filter"), "ids"), true);
        store_query(call->broker, "remove_delayed", steps->arguments, on_removed, steps);
    } else {
        call_refuse(call, HTTP_BADREQUEST, problem.text);
    }
    message_filter_free(&filter);
}

const struct api_route delayed_message_routes[] = {
    {EVHTTP_REQ_GET, MESSAGES, TAG_MANAGEMENT, list_delayed},
    {EVHTTP_REQ_GET, MESSAGES "/*/body", TAG_MANAGEMENT, get_body},
    {EVHTTP_REQ_POST, MESSAGES "/remove", TAG_MANAGEMENT, remove_delayed},
    {0},
};
