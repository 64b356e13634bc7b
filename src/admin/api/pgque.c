#include "admin/api/pgque.h"

#include "admin/calls/store_query.h"
#include "admin/http/columns.h"
#include "admin/http/listing.h"
#include "broker/vhost.h"

/* Asks about one vhost after another, so that other calls get their turns between. */
struct report {
    struct call *call;
    const char *question;
    json_t *vhosts;
    size_t next;
    json_t *queues;
};

static void end_report(struct report *report, const char *failure)
{
    if (failure)
        call_refuse(report->call, HTTP_SERVUNAVAIL, failure);
    else
        call_reply_list(report->call, json_incref(report->queues));
    json_decref(report->queues);
    json_decref(report->vhosts);
    free(report);
}

static void continue_report(void *context, json_t *queues, const char *failure)
{
    struct report *report = context;
    struct broker *broker = report->call->broker;
    json_array_extend(report->queues, queues);
    while (!failure && report->next < json_array_size(report->vhosts)) {
        const char *name = json_string_value(json_array_get(report->vhosts, report->next++));
        if (!MAP_FIND(&broker->vhosts, bytes_of_text(name), struct vhost))
            continue;
        json_t *arguments = json_pack("{s:s}", "vhost", name);
        store_query(broker, report->question, arguments, continue_report, report);
        json_decref(arguments);
        return;
    }
    end_report(report, failure);
}

/* Monitoring users see every vhost here, since /metrics is made from this list. */
static void start_report(struct call *call, const char *question)
{
    struct report *report = allocate(sizeof *report);
    *report = (struct report){
        .call = call, .question = question, .vhosts = json_array(), .queues = json_array()};
    map_for_each (vhost, &call->broker->vhosts, struct vhost)
        if (call_covers(call, vhost->name, TAG_MONITORING))
            json_array_append_new(report->vhosts,
                                  json_stringn((const char *)vhost->name.data, vhost->name.size));
    continue_report(report, NULL, NULL);
}

static void list_queues(struct call *call)
{
    start_report(call, "queues");
}

static void count_dead_letters(struct call *call)
{
    start_report(call, "count_dead_letters");
}

static void on_queue_reported(void *context, json_t *queues, const char *failure)
{
    if (failure)
        call_refuse(context, HTTP_SERVUNAVAIL, failure);
    else
        call_reply_found(context, json_incref(json_array_get(queues, 0)));
}

static void get_queue(struct call *call)
{
    json_t *arguments = json_pack("{s:s, s:s}", "vhost", call->values[0], "name", call->values[1]);
    store_query(call->broker, "queues", arguments, on_queue_reported, call);
    json_decref(arguments);
}

const struct api_route pgque_routes[] = {
    {EVHTTP_REQ_GET, "/api/pgque/queues", TAG_MANAGEMENT, list_queues},
    {EVHTTP_REQ_GET, "/api/pgque/queues/{vhost}", TAG_MANAGEMENT, list_queues},
    {EVHTTP_REQ_GET, "/api/pgque/queues/{vhost}/*", TAG_MANAGEMENT, get_queue},
    {EVHTTP_REQ_GET, "/api/pgque/dead-letters", TAG_MANAGEMENT, count_dead_letters},
    {0},
};
