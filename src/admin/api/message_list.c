#include "admin/api/message_list.h"

#include "admin/calls/access.h"
#include "admin/calls/resources.h"
#include "admin/calls/search.h"

#define MESSAGES "/api/pgque/queues/{vhost}/{name}/messages"

static void list_messages(struct call *call)
{
    struct queue *queue = call_find_queue(call, queue_name_in_path(call, 1), ACCESS_READ);
    struct search_request request;
    if (queue && search_request_read(call, &request))
        search_queue(call, queue, request);
}

static void get_body(struct call *call)
{
    struct queue *queue = call_find_queue(call, queue_name_in_path(call, 1), ACCESS_READ);
    if (!queue)
        return;
    json_t *conditions = json_pack("{s:[s]}", "ids", call->values[2]);
    struct search_request request = {.count = 1};
    struct problem problem;
    if (message_filter_parse(&request.filter, conditions, (const char *const[]){NULL}, &problem)) {
        request.filter.states = (1U << MESSAGE_STATE_COUNT) - 1;
        search_for_body(call, queue, request);
    } else {
        message_filter_free(&request.filter);
        call_refuse(call, HTTP_BADREQUEST, "a message's id is a whole number");
    }
    json_decref(conditions);
}

static void find_messages(struct call *call)
{
    struct search_request request;
    if (!evhttp_find_header(&call->query, "message_id") &&
        !evhttp_find_header(&call->query, "correlation_id"))
        call_refuse(call, HTTP_BADREQUEST, "give message_id or correlation_id");
    else if (search_request_read(call, &request))
        search_vhost(call, request);
}

const struct api_route message_list_routes[] = {
    {EVHTTP_REQ_GET, MESSAGES, TAG_MANAGEMENT, list_messages},
    {EVHTTP_REQ_GET, MESSAGES "/*/body", TAG_MANAGEMENT, get_body},
    {EVHTTP_REQ_GET, "/api/pgque/vhosts/{vhost}/messages", TAG_MANAGEMENT, find_messages},
    {0},
};
