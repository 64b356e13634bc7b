#include "admin/http/call.h"

#include "admin/http/scheduler.h"
#include "amqp/connection.h"
#include "broker/vhost.h"

struct call *call_create(const struct api *api, api_respond_fn *respond, void *context)
{
    struct call *call = allocate(sizeof *call);
    *call = (struct call){.api = api,
                          .server = api->server,
                          .broker = api->server->broker,
                          .respond = respond,
                          .context = context};
    evhttp_parse_query_str("", &call->query);
    return call;
}

static void end(struct call *call, const struct api_response *response)
{
    call->respond(call->context, response);
    texts_free(&call->texts);
    json_decref(call->body);
    evhttp_clear_headers(&call->query);
    for (size_t i = 0; i < MOST_PATH_VALUES; i++)
        free(call->values[i]);
    bytes_free(call->user_name);
    free(call->location);
    free(call->head.continuation);
    free(call);
}

void call_reply(struct call *call, int status, json_t *body)
{
    end(call, &(struct api_response){.status = status, .body = body, .location = call->location});
    json_decref(body);
}

/* Gathers all that a producer writes, for a caller that wants it whole. */
struct gathering {
    struct task task;
    struct call *call;
    struct producer *producer;
    struct buffer text;
};

static void gather(struct task *task)
{
    struct gathering *gathering = CONTAINER_OF(task, struct gathering, task);
    struct buffer *text = &gathering->text;
    if (gathering->producer->produce(gathering->producer, text))
        return;
    task_end(task);
    gathering->producer->destroy(gathering->producer);
    if (gathering->call->form == ANSWER_AS_TEXT)
        end(gathering->call,
            &(struct api_response){.status = HTTP_OK, .text = text, .head = gathering->call->head});
    else
        call_reply(gathering->call, HTTP_OK,
                   json_loadb((const char *)text->data, text->size, JSON_ALLOW_NUL, NULL));
    buffer_free(text);
    free(gathering);
}

void call_reply_produced(struct call *call, struct producer *producer)
{
    struct scheduler *scheduler = call->api->scheduler;
    if (call->form == ANSWER_AS_PRODUCER) {
        end(call, &(struct api_response){.status = HTTP_OK,
                                         .producer = producer,
                                         .scheduler = scheduler,
                                         .head = call->head});
        return;
    }
    struct gathering *gathering = allocate(sizeof *gathering);
    *gathering = (struct gathering){.call = call, .producer = producer};
    task_start(scheduler, &gathering->task, gather);
}

void call_refuse(struct call *call, int status, const char *reason)
{
    const char *error = status == HTTP_BADREQUEST ? "bad_request"
                        : status == HTTP_UNAUTHORIZED
                            ? (call->user_name.data ? "not_authorised" : "not_authorized")
                        : status == HTTP_NOTFOUND  ? "Object Not Found"
                        : status == HTTP_BADMETHOD ? "Method Not Allowed"
                                                   : "Service Unavailable";
    call_refuse_as(call, status, error, reason);
}

void call_refuse_as(struct call *call, int status, const char *error, const char *reason)
{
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

const char *call_query(const struct call *call, const char *key)
{
    const char *value = evhttp_find_header(&call->query, key);
    return value ? value : "";
}

bool call_query_is_true(const struct call *call, const char *key)
{
    return strcmp(call_query(call, key), "true") == 0;
}

void call_reply_report(void *context, json_t *report, const char *failure)
{
    if (failure)
        call_refuse(context, HTTP_SERVUNAVAIL, failure);
    else
        call_reply(context, json_object_get(report, "error") ? HTTP_CONFLICT : HTTP_OK,
                   json_incref(report));
}

struct vhost *call_vhost(const struct call *call)
{
    return MAP_FIND(&call->broker->vhosts, bytes_of_text(call->values[0]), struct vhost);
}

bool call_may_see(const struct call *call, struct bytes vhost, unsigned tags)
{
    const struct user *user = user_find(call->broker, call->user_name);
    return call->tags & tags || (user && grant_find(user, vhost));
}

bool call_covers(const struct call *call, struct bytes vhost, unsigned tags)
{
    return call->values[0] ? bytes_are(vhost, call->values[0]) : call_may_see(call, vhost, tags);
}

bool call_check_vhost(struct call *call, struct bytes vhost, const char *if_missing)
{
    if (!configuration_vhost(call->broker, vhost))
        call_refuse(call, HTTP_NOTFOUND, if_missing);
    else if (!call_may_see(call, vhost, TAG_ADMINISTRATOR))
        call_refuse(call, HTTP_UNAUTHORIZED, "User not authorised to access virtual host");
    else
        return true;
    return false;
}

bool call_may_see_client(const struct call *call, const struct client *client)
{
    return call->tags & TAG_MONITORING || bytes_equal(client_user_name(client), call->user_name);
}
