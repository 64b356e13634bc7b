#include "admin/api/federation.h"

#include "admin/http/listing.h"
#include "admin/views/clients.h"
#include "admin/views/node.h"
#include "federation/federation.h"

static void add_local_end(json_t *item, struct connection *connection)
{
    if (!connection || connection->state != CONNECTION_OPEN)
        return;
    char *name = connection_name(connection);
    json_object_set_new(item, "local_connection", json_string(name));
    free(name);
    struct session *session = LIST_FIRST_OF(&connection->client.sessions, struct session, link);
    if (session)
        json_object_set_new(item, "local_channel", describe_channel(session));
}

static json_t *describe_link(const struct federation_link *link)
{
    json_t *item = link_report_describe(&link->report, link->ends.uri);
    json_object_set_new(item, "node", json_string(node_name()));
    if (link->report.status == LINK_RUNNING)
        add_local_end(item, federation_link_connection(link));
    return item;
}

static bool is_in_view(const struct call *call, const struct federation_link *link)
{
    struct bytes vhost = link->ends.downstream.vhost;
    return (!call->values[0] || bytes_are(vhost, call->values[0])) &&
           call_may_see(call, vhost, TAG_ADMINISTRATOR);
}

struct selection {
    const struct call *call;
    bool only_down;
    json_t *items;
};

static void select_link(void *context, struct federation_link *link)
{
    struct selection *selection = context;
    if (is_in_view(selection->call, link) &&
        (!selection->only_down || link->report.status == LINK_ERROR))
        json_array_append_new(selection->items, describe_link(link));
}

static void reply_selected(struct call *call, bool only_down)
{
    struct selection selection = {call, only_down, json_array()};
    federation_visit_links(call->api->federation, select_link, &selection);
    call_reply_list(call, selection.items);
}

static void list_links(struct call *call)
{
    reply_selected(call, false);
}

static void list_down_links(struct call *call)
{
    reply_selected(call, true);
}

struct search {
    const struct call *call;
    struct federation_link *found;
};

static void match_id(void *context, struct federation_link *link)
{
    struct search *search = context;
    if (is_in_view(search->call, link) &&
        bytes_are(json_bytes(link->report.identity, "id"), search->call->values[1]))
        search->found = link;
}

/* The path's node is passed over: a link is wherever its vhost is by now. */
static void restart_link(struct call *call)
{
    struct search search = {.call = call};
    federation_visit_links(call->api->federation, match_id, &search);
    if (!search.found) {
        call_not_found(call);
        return;
    }
    federation_restart_link(call->api->federation, search.found);
    call_reply(call, HTTP_NOCONTENT, NULL);
}

const struct api_route federation_routes[] = {
    {EVHTTP_REQ_GET, "/api/federation-links", TAG_MONITORING, list_links},
    {EVHTTP_REQ_GET, "/api/federation-links/state/down", TAG_MONITORING, list_down_links},
    {EVHTTP_REQ_GET, "/api/federation-links/{vhost}", TAG_MONITORING, list_links},
    {EVHTTP_REQ_GET, "/api/federation-links/{vhost}/state/down", TAG_MONITORING, list_down_links},
    {EVHTTP_REQ_DELETE, "/api/federation-links/vhost/{vhost}/*/*/restart",
     TAG_MONITORING | TAG_POLICYMAKER, restart_link},
    {0},
};
