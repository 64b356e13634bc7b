#include "admin/call.h"

#include <event2/buffer.h>
#include <stdio.h>

struct call *call_create(struct evhttp_request *request, struct broker *broker)
{
    struct call *call = allocate_zeroed(sizeof *call);
    call->request = request;
    call->broker = broker;
    return call;
}

static void add_body(struct evhttp_request *request, const json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT);
    char length[24];
    snprintf(length, sizeof length, "%zu", strlen(text));
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "application/json");
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    free(text);
}

void call_reply(struct call *call, int status, json_t *body)
{
    if (body)
        add_body(call->request, body);
    evhttp_send_reply(call->request, status, NULL, NULL);
    json_decref(body);
    json_decref(call->body);
    for (size_t i = 0; i < MOST_PATH_VALUES; i++)
        free(call->values[i]);
    free(call);
}

void call_refuse(struct call *call, int status, const char *reason)
{
    const char *error = status == HTTP_BADREQUEST     ? "bad_request"
                        : status == HTTP_UNAUTHORIZED ? "not_authorized"
                        : status == HTTP_NOTFOUND     ? "Object Not Found"
                        : status == HTTP_BADMETHOD    ? "Method Not Allowed"
                                                      : "Service Unavailable";
    struct bytes text = bytes_of_text(reason);
    while (!bytes_are_utf8(text)) /* it may have been cut inside a character */
        text.size--;
    call_reply(call, status,
               json_pack("{s:s, s:s%}", "error", error, "reason", text.data, text.size));
}

void call_not_found(struct call *call)
{
    call_refuse(call, HTTP_NOTFOUND, "Not Found");
}

static void on_edited(struct waiter *waiter, const char *failure)
{
    struct call *call = CONTAINER_OF(waiter, struct call, waiter);
    if (failure)
        call_refuse(call, HTTP_SERVUNAVAIL, failure);
    else
        call_reply(call, call->status, NULL);
}

void call_edit(struct call *call, const char *verb, const char *kind, json_t *item, int status)
{
    if (call->broker->store_stalled || call->broker->stopping) {
        json_decref(item);
        call_refuse(call, HTTP_SERVUNAVAIL, "the database is unavailable");
        return;
    }
    call->status = status;
    call->waiter.done = on_edited;
    configuration_edit(call->broker, json_pack("{s:{s:[o]}}", verb, kind, item), &call->waiter);
}
