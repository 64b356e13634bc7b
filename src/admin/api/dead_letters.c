#include "admin/api/dead_letters.h"

#include "admin/calls/access.h"
#include "admin/calls/store_query.h"
#include "admin/calls/stored_body.h"
#include "admin/http/columns.h"
#include "admin/http/edit.h"
#include "broker/action/letter_replay.h"

#define LETTERS "/api/pgque/queues/{vhost}/*/dead-letters"

enum { USUAL_COUNT = 100, MOST_COUNT = 1000, MOST_IDS = 100000 };

/* A purge, which takes a transaction for each thousand letters. */
struct clearing {
    struct call *call;
    json_t *arguments;
    json_int_t count;
};

static bool check_access(struct call *call, enum access access)
{
    return call_check_access(call, access, bytes_of_text(call->values[1]));
}

static bool read_number(struct call *call, const char *key, int64_t *number)
{
    const char *text = evhttp_find_header(&call->query, key);
    return !text || bytes_to_integer(bytes_of_text(text), number);
}

static void on_listed(void *context, json_t *letters, const char *failure)
{
    if (failure)
        call_refuse(context, HTTP_SERVUNAVAIL, failure);
    else
        call_reply_found(context, json_is_array(letters) ? json_incref(letters) : NULL);
}

static void list(struct call *call, const char *question, int64_t count, int most)
{
    int64_t after = 0;
    if (!read_number(call, "count", &count) || count < 1 || count > most) {
        char *reason = format_text("count is a number from 1 to %d", most);
        call_refuse(call, HTTP_BADREQUEST, reason);
        free(reason);
    } else if (!read_number(call, "after", &after)) {
        call_refuse(call, HTTP_BADREQUEST, "after is the id of a dead letter");
    } else if (check_access(call, ACCESS_READ)) {
        json_t *arguments =
            json_pack("{s:s, s:s, s:I, s:I}", "vhost", call->values[0], "name", call->values[1],
                      "after", (json_int_t)after, "count", (json_int_t)count);
        store_query(call->broker, question, arguments, on_listed, call);
        json_decref(arguments);
    }
}

static void list_letters(struct call *call)
{
    list(call, "list_dead_letters", USUAL_COUNT, MOST_COUNT);
}

static void list_ids(struct call *call)
{
    list(call, "list_dead_letter_ids", MOST_IDS, MOST_IDS);
}

static void get_body(struct call *call)
{
    int64_t id;
    if (!bytes_to_integer(bytes_of_text(call->values[2]), &id)) {
        call_refuse(call, HTTP_BADREQUEST, "a dead letter's id is a number");
    } else if (check_access(call, ACCESS_READ)) {
        json_t *arguments = json_pack("{s:s, s:s, s:I}", "vhost", call->values[0], "name",
                                      call->values[1], "id", (json_int_t)id);
        reply_with_stored_body(call, "dead_letter_body", arguments);
        json_decref(arguments);
    }
}

static void on_cleared(void *context, json_t *step, const char *failure)
{
    struct clearing *clearing = context;
    struct call *call = clearing->call;
    clearing->count += json_number_at(step, "count");
    if (json_is_integer(json_object_get(step, "after"))) {
        json_object_update(clearing->arguments, step);
        store_query(call->broker, "clear_dead_letters", clearing->arguments, on_cleared, clearing);
        return;
    }
    if (failure) {
        char *reason =
            format_text("stopped after at least %lld were purged: %s", clearing->count, failure);
        call_refuse(call, HTTP_SERVUNAVAIL, reason);
        free(reason);
    } else {
        call_reply_found(call,
                         json_is_null(step) ? NULL : json_pack("{s:I}", "purged", clearing->count));
    }
    json_decref(clearing->arguments);
    free(clearing);
}

static void purge_letters(struct call *call)
{
    if (!letters_are_named(call->body, 0)) {
        call_refuse(call, HTTP_BADREQUEST, LETTERS_BODY_RULE);
        return;
    }
    if (!check_access(call, ACCESS_READ) || !call_check_writable(call))
        return;
    struct clearing *clearing = allocate(sizeof *clearing);
    *clearing =
        (struct clearing){.call = call,
                          .arguments = json_pack("{s:s, s:s, s:b, s:O*}", "vhost", call->values[0],
                                                 "name", call->values[1], "replays", false, "ids",
                                                 json_object_get(call->body, "ids"))};
    store_query(call->broker, "clear_dead_letters", clearing->arguments, on_cleared, clearing);
}

static void replay_letters(struct call *call)
{
    if (!check_access(call, ACCESS_READ) || !check_access(call, ACCESS_WRITE) ||
        !call_check_writable(call))
        return;
    struct queue *queue =
        vhost_find_visible_queue(call_vhost(call), bytes_of_text(call->values[1]));
    if (!queue || !queue->is_stored) {
        call_not_found(call);
        return;
    }
    struct outcome outcome = letter_replay_start(queue, call->body, NULL, call_reply_report, call);
    if (outcome.code)
        call_refuse(call, HTTP_BADREQUEST, outcome_cause(outcome));
    free(outcome.text);
}

const struct api_route dead_letter_routes[] = {
    {EVHTTP_REQ_GET, LETTERS, TAG_MANAGEMENT, list_letters},
    {EVHTTP_REQ_GET, LETTERS "/ids", TAG_MANAGEMENT, list_ids},
    {EVHTTP_REQ_GET, LETTERS "/*/body", TAG_MANAGEMENT, get_body},
    {EVHTTP_REQ_POST, LETTERS "/replay", TAG_MANAGEMENT, replay_letters},
    {EVHTTP_REQ_POST, LETTERS "/purge", TAG_MANAGEMENT, purge_letters},
    {0},
};
