#include "admin/api/connections.h"

#include "admin/http/columns.h"
#include "admin/http/listing.h"
#include "admin/views/clients.h"
#include "admin/views/samples.h"
#include "admin/views/totals.h"
#include "base/log.h"
#include "broker/reply_address.h"
#include "broker/topology/reply_queue.h"
#include "broker/vhost.h"

typedef void add_fn(struct listing *listing, struct client *client);

static void add_connection(struct listing *listing, struct client *client)
{
    listing_set_samples(listing, connection_add_samples);
    listing_add(listing, client, describe_connection);
}

static void add_channels(struct listing *listing, struct client *client)
{
    listing_set_samples(listing, channel_add_samples);
    list_for_each (session, &client->sessions, struct session, link)
        listing_add(listing, session, describe_channel);
}

static void add_consumers_of(struct listing *listing, const struct session *session)
{
    map_for_each (consumer, &session->consumers, struct consumer)
        if (!is_reply_address(consumer->queue->target.name))
            listing_add(listing, consumer, describe_consumer);
}

static bool is_in_paths_vhost(const struct call *call, struct client *client)
{
    return client_connection(client) &&
           (!call->values[0] || bytes_are(client->vhost->name, call->values[0]));
}

static void list_visible(struct call *call, add_fn *add)
{
    struct listing *listing = listing_create(call);
    list_for_each (client, &call->broker->clients, struct client, link)
        if (is_in_paths_vhost(call, client) && call_may_see_client(call, client))
            add(listing, client);
    listing_reply(listing);
}

static void list_connections(struct call *call)
{
    list_visible(call, add_connection);
}

static void list_channels(struct call *call)
{
    list_visible(call, add_channels);
}

static void list_consumers(struct call *call)
{
    struct listing *listing = listing_create(call);
    list_for_each (client, &call->broker->clients, struct client, link)
        if (is_in_paths_vhost(call, client) &&
            call_may_see(call, client->vhost->name, TAG_MONITORING))
            list_for_each (session, &client->sessions, struct session, link)
                add_consumers_of(listing, session);
    listing_reply(listing);
}

/* False after refusing a caller who is not that user, and lacks `tag`. */
static bool check_owner(struct call *call, struct bytes user_name, enum user_tag tag)
{
    if (call->tags & tag || bytes_equal(user_name, call->user_name))
        return true;
    call_refuse(call, HTTP_UNAUTHORIZED, "User not authorised to access object");
    return false;
}

/* NULL after answering. */
static struct client *find_client(struct call *call, struct bytes name, enum user_tag tag)
{
    list_for_each (client, &call->broker->clients, struct client, link) {
        const struct connection *connection = client_connection(client);
        if (!connection || !bytes_start_with(name, bytes_of_text(connection->peer.name)))
            continue;
        char *its_name = connection_name(connection);
        bool is_it = bytes_are(name, its_name);
        free(its_name);
        if (is_it)
            return check_owner(call, client_user_name(client), tag) ? client : NULL;
    }
    call_not_found(call);
    return NULL;
}

static void get_connection(struct call *call)
{
    struct client *client = find_client(call, bytes_of_text(call->values[0]), TAG_MONITORING);
    if (!client)
        return;
    json_t *item = describe_connection(client);
    connection_add_samples(item, client, &call->samples);
    call_reply_found(call, item);
}

static void list_channels_of_connection(struct call *call)
{
    struct client *client = find_client(call, bytes_of_text(call->values[0]), TAG_MONITORING);
    if (!client)
        return;
    struct listing *listing = listing_create(call);
    add_channels(listing, client);
    listing_reply(listing);
}

static void get_channel(struct call *call)
{
    const char *name = call->values[0];
    const char *number = strstr(name, " (");
    struct client *client =
        find_client(call, bytes_at(name, number ? (size_t)(number - name) : 0), TAG_MONITORING);
    if (!client)
        return;
    list_for_each (session, &client->sessions, struct session, link) {
        char its_number[16];
        snprintf(its_number, sizeof its_number, " (%u)", session->number);
        if (!number || strcmp(number, its_number) != 0)
            continue;
        struct listing *listing = listing_create(call);
        add_consumers_of(listing, session);
        json_t *item = describe_channel(session);
        channel_add_samples(item, session, &call->samples);
        listing_reply_within(listing, item, "consumer_details");
        return;
    }
    call_not_found(call);
}

static void force_close(const struct call *call, struct client *client)
{
    log_info("user '%.*s' closed the connection from %s", PRINT_BYTES(call->user_name),
             client_connection(client)->peer.name);
    client->events->force_close(
        client, refuse(REPLY_CONNECTION_FORCED, "%s",
                       call->reason ? call->reason : "Closed via management plugin"));
}

static void close_connection(struct call *call)
{
    struct client *client = find_client(call, bytes_of_text(call->values[0]), TAG_ADMINISTRATOR);
    if (!client)
        return;
    force_close(call, client);
    call_reply(call, HTTP_NOCONTENT, NULL);
}

static bool is_of_paths_user(const struct call *call, struct client *client)
{
    return client_connection(client) && bytes_are(client_user_name(client), call->values[0]);
}

static void list_connections_of_user(struct call *call)
{
    if (!check_owner(call, bytes_of_text(call->values[0]), TAG_MONITORING))
        return;
    struct listing *listing = listing_create(call);
    list_for_each (client, &call->broker->clients, struct client, link)
        if (is_of_paths_user(call, client))
            add_connection(listing, client);
    listing_reply(listing);
}

static void close_connections_of_user(struct call *call)
{
    if (!check_owner(call, bytes_of_text(call->values[0]), TAG_ADMINISTRATOR))
        return;
    list_for_each (client, &call->broker->clients, struct client, link)
        if (is_of_paths_user(call, client))
            force_close(call, client);
    call_reply(call, HTTP_NOCONTENT, NULL);
}

const struct api_route connection_routes[] = {
    {EVHTTP_REQ_GET, "/api/connections", TAG_MANAGEMENT, list_connections},
    {EVHTTP_REQ_GET, "/api/vhosts/{vhost}/connections", TAG_MANAGEMENT, list_connections},
    {EVHTTP_REQ_GET, "/api/connections/*", TAG_MANAGEMENT, get_connection},
    {EVHTTP_REQ_DELETE, "/api/connections/*", TAG_MANAGEMENT, close_connection},
    {EVHTTP_REQ_GET, "/api/connections/username/*", TAG_MANAGEMENT, list_connections_of_user},
    {EVHTTP_REQ_DELETE, "/api/connections/username/*", TAG_MANAGEMENT, close_connections_of_user},
    {EVHTTP_REQ_GET, "/api/connections/*/channels", TAG_MANAGEMENT, list_channels_of_connection},
    {EVHTTP_REQ_GET, "/api/channels", TAG_MANAGEMENT, list_channels},
    {EVHTTP_REQ_GET, "/api/vhosts/{vhost}/channels", TAG_MANAGEMENT, list_channels},
    {EVHTTP_REQ_GET, "/api/channels/*", TAG_MANAGEMENT, get_channel},
    {EVHTTP_REQ_GET, "/api/consumers", TAG_MANAGEMENT, list_consumers},
    {EVHTTP_REQ_GET, "/api/consumers/{vhost}", TAG_MANAGEMENT, list_consumers},
    {0},
};
