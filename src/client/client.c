#include "client/client.h"

#include "client/channel.h"
#include "client/input.h"
#include "client/socket.h"

enum { DEFAULT_TIMEOUT_MS = 10000, CONGESTED_BYTES = 1 << 20, OVER_BUDGET_BYTES = 64 << 10 };

static bool is_budget_spent(const struct amqp_client *client)
{
    const struct client_budget *budget = client->settings.budget;
    return budget && budget->used >= budget->limit;
}

static bool is_full(const struct amqp_client *client)
{
    return client->held >= (is_budget_spent(client) ? OVER_BUDGET_BYTES : CLIENT_HELD_MAX);
}

/* `part` is one of the client's counts that the budget sums. */
static void set_budgeted(struct amqp_client *client, size_t *part, size_t size)
{
    if (client->settings.budget)
        client->settings.budget->used += size - *part;
    *part = size;
}

static void clear_connection(struct amqp_client *client)
{
    if (client->transport)
        client->transport->close(client->transport);
    client->transport = NULL;
    client->step = AWAITS_TRANSPORT;
    client->status.state = CLIENT_DOWN;
    client->status.is_blocked = client->was_congested = false;
    if (client->status.server_properties.data)
        bytes_free(client->status.server_properties);
    client->status.server_properties = (struct bytes){0};
    buffer_free(&client->input);
    output_free(&client->output);
    set_budgeted(client, &client->budgeted_output, 0);
    channels_end(client);
}

static void free_if_unwanted(struct amqp_client *client)
{
    if (client->is_calling || !client_is_unwanted(client))
        return;
    clear_connection(client);
    alarm_free(&client->alarm);
    for (size_t i = 0; i < client->settings.uri_count; i++)
        uri_free((struct uri *)&client->settings.uris[i]);
    free((void *)client->settings.uris);
    free((void *)client->settings.connection_name);
    SSL_CTX_free(client->settings.tls);
    free(client);
}

/* After a loss it begins again with the first URI. */
static void drop(struct amqp_client *client)
{
    bool was_open = client->step == HANDSHAKE_DONE;
    bool was_asked = client->is_to_end;
    client->status.was_full = was_open && !client->is_reading;
    clear_connection(client);
    client->is_lost = false;
    client->failures = was_open ? 0 : (client->failures + 1) % client->settings.uri_count;
    client->dial_at = client->failures ? 0 : alarm_now() + client->settings.reconnect_ms;
    client->is_to_end |= !client->failures && !client->settings.reconnect_ms;
    if (!was_asked)
        client_notify(client, was_open ? CLIENT_LOST : CLIENT_FAILED);
    alarm_set_at_once(&client->alarm);
}

/* Ends each call from the loop. */
static void leave(struct amqp_client *client)
{
    if (client->is_lost)
        drop(client);
    client->is_calling = false;
    free_if_unwanted(client);
}

static void on_opened(void *context)
{
    struct amqp_client *client = context;
    client->step = AWAITS_START;
    client->is_reading = true;
    client->heard_at = alarm_now();
    buffer_add(client_output(client), BYTES("AMQP\0\0\x09\x01"));
}

static void on_received(void *context, struct bytes input)
{
    struct amqp_client *client = context;
    client->is_calling = true;
    if (client->status.state == CLIENT_OPEN)
        client->heard_at = alarm_now();
    input_receive(client, input);
    leave(client);
}

static void on_drained(void *context)
{
    alarm_set_at_once(&((struct amqp_client *)context)->alarm);
}

static void on_ended(void *context, const char *cause)
{
    struct amqp_client *client = context;
    client->is_calling = true;
    client_lose(client, "%s", cause);
    leave(client);
}

static int64_t timeout_of(const struct uri *uri)
{
    return uri->connection_timeout > 0 ? uri->connection_timeout : DEFAULT_TIMEOUT_MS;
}

static void dial(struct amqp_client *client)
{
    const struct client_settings *settings = &client->settings;
    const struct uri *uri = &settings->uris[client->failures];
    struct transport_user user = {on_opened, on_received, on_drained, on_ended, client};
    client->status.state = CLIENT_CONNECTING;
    client->status.uri_index = client->failures;
    client->status.uri = uri;
    client->status.close_code = 0;
    if (!uri_is_local(uri))
        client->transport = socket_dial(client->base, uri, settings->tls, timeout_of(uri), user);
    else if (settings->dial_local)
        client->transport = settings->dial_local(settings->dial_context, uri, user);
    else
        client_lose(client, "the URI has no host");
}

static void wait_to_dial(struct amqp_client *client, int64_t now)
{
    if (client->is_to_end) {
        client->status.state = CLIENT_CLOSED;
        client_notify(client, CLIENT_ENDED);
    } else if (now >= client->dial_at) {
        dial(client);
    } else {
        alarm_set_by(&client->alarm, client->dial_at);
    }
}

static void watch_silence(struct amqp_client *client, int64_t now)
{
    bool is_open = client->status.state == CLIENT_OPEN;
    bool reads = !is_open || !is_full(client);
    if (!client->is_reading)
        client->heard_at = now;
    if (reads != client->is_reading)
        client->transport->set_reading(client->transport, client->is_reading = reads);
    int64_t patience = is_open ? 2 * client->heartbeat_ms : timeout_of(client->status.uri);
    if (patience && now - client->heard_at >= patience)
        client_lose(client, "silent for %d s", (int)((patience + 999) / 1000));
    else if (patience)
        alarm_set_by(&client->alarm, client->heard_at + patience);
}

static void write_output(struct amqp_client *client, int64_t now)
{
    int64_t pause = client->status.state == CLIENT_OPEN ? client->heartbeat_ms / 2 : 0;
    if (pause && !output_size(&client->output) && now - client->spoke_at >= pause)
        frame_add(&client->output.open, FRAME_HEARTBEAT, 0, 0);
    client->was_congested |= client_is_congested(client);
    if (output_size(&client->output)) {
        client->transport->write(client->transport, output_seal(&client->output));
        client->spoke_at = now;
    }
    set_budgeted(client, &client->budgeted_output, output_size(&client->output));
    client->is_over_budget = is_budget_spent(client);
    if (pause)
        alarm_set_by(&client->alarm, client->spoke_at + pause);
    if (client->was_congested && !client_is_congested(client)) {
        client->was_congested = false;
        client_notify(client, CLIENT_DRAINED);
    }
}

static void take_turn(void *context)
{
    struct amqp_client *client = context;
    int64_t now = alarm_now();
    client->is_calling = true;
    if (client->status.state == CLIENT_DOWN) {
        wait_to_dial(client, now);
    } else if (client->step != AWAITS_TRANSPORT && !client->is_lost) {
        watch_silence(client, now);
        write_output(client, now);
    }
    leave(client);
}

struct amqp_client *client_create(struct event_base *base, const struct client_settings *settings)
{
    struct amqp_client *client = allocate(sizeof *client);
    struct uri *uris = allocate(settings->uri_count * sizeof *uris);
    for (size_t i = 0; i < settings->uri_count; i++)
        uris[i] = uri_copy(&settings->uris[i]);
    *client = (struct amqp_client){.settings = *settings, .status.uri = uris, .base = base};
    client->settings.uris = uris;
    if (settings->connection_name)
        client->settings.connection_name = format_text("%s", settings->connection_name);
    if (settings->tls)
        SSL_CTX_up_ref(settings->tls);
    list_init(&client->watchers);
    alarm_init(&client->alarm, base, take_turn, client);
    alarm_set_at_once(&client->alarm);
    return client;
}

void client_free(struct amqp_client *client)
{
    if (!client)
        return;
    client->is_let_go = true;
    free_if_unwanted(client);
}

void client_watch(struct amqp_client *client, struct client_watcher *watcher)
{
    list_append(&client->watchers, &watcher->link);
    client->watcher_count++;
}

void client_unwatch(struct amqp_client *client, struct client_watcher *watcher)
{
    list_remove(&watcher->link);
    client->watcher_count--;
    free_if_unwanted(client);
}

void client_close(struct amqp_client *client)
{
    client->is_to_end = true;
    alarm_set_at_once(&client->alarm);
    if (client->status.state == CLIENT_CONNECTING)
        client_lose(client, "the connection was closed");
    if (client->status.state != CLIENT_OPEN)
        return;
    frame_add_method(client_output(client), 0, AMQP_CONNECTION_CLOSE_METHOD,
                     &(amqp_connection_close_t){.reply_code = AMQP_REPLY_SUCCESS});
    client->status.state = CLIENT_CLOSING;
    client->heard_at = alarm_now();
}

void client_reconnect(struct amqp_client *client, const char *cause)
{
    if (client->status.state == CLIENT_OPEN)
        client_lose(client, "%s", cause);
}

struct transport *client_transport(const struct amqp_client *client)
{
    return client->transport;
}

const struct client_status *client_status(const struct amqp_client *client)
{
    return &client->status;
}

struct event_base *client_base(const struct amqp_client *client)
{
    return client->base;
}

bool client_server_has(const struct amqp_client *client, const char *capability)
{
    return client->status.state == CLIENT_OPEN &&
           table_has_capability(client->status.server_properties, capability);
}

bool client_is_congested(const struct amqp_client *client)
{
    return output_size(&client->output) >=
           (client->is_over_budget ? OVER_BUDGET_BYTES : CONGESTED_BYTES);
}

void client_hold(struct amqp_client *client, size_t size)
{
    set_budgeted(client, &client->held, client->held + size);
    if (is_full(client))
        alarm_set_at_once(&client->alarm);
}

void client_release(struct amqp_client *client, size_t size)
{
    if (!client->is_reading)
        alarm_set_at_once(&client->alarm);
    set_budgeted(client, &client->held, client->held - size);
}
