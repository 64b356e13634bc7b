#include "supervisor/shovels/tx_channel.h"

static bool on_method(void *context, uint32_t method, struct bytes fields)
{
    struct tx_channel *end = context;
    return end->calls->method(end, method, fields);
}

static void on_message(void *context, struct client_message *message)
{
    struct tx_channel *end = context;
    if (end->calls->message)
        end->calls->message(end, message);
    else
        free(message);
}

static void on_closed(void *context, const struct reply *reply)
{
    struct tx_channel *end = context;
    end->channel = NULL;
    tx_channel_reopen(end, reply ? end->retry_ms : 0);
    end->calls->closed(end, reply);
}

static void open_channel(struct tx_channel *end, struct bytes queue)
{
    static const struct client_channel_calls calls = {on_method, on_message, on_closed};
    end->channel = client_channel_open(end->client, &calls, end);
    if (!end->channel) {
        tx_channel_reopen(end, end->retry_ms);
        return;
    }
    client_send(end->channel, AMQP_TX_SELECT_METHOD, &(amqp_tx_select_t){0});
    if (end->calls->opened)
        end->calls->opened(end, queue);
}

static void on_set_up(void *context, const struct setup_result *result)
{
    struct tx_channel *end = context;
    end->run = NULL;
    if (result->outcome == SETUP_DONE)
        open_channel(end, result->queue);
    else
        on_closed(end, result->outcome == SETUP_REFUSED ? &result->reply : NULL);
}

static void start(struct tx_channel *end)
{
    if (!end->is_wanted || end->channel || end->run || evtimer_pending(end->retry, NULL) ||
        client_status(end->client)->state != CLIENT_OPEN)
        return;
    if (!end->setup->steps.size)
        open_channel(end, NO_BYTES);
    else if (!(end->run = setup_start(end->client, end->setup, on_set_up, end)))
        tx_channel_reopen(end, end->retry_ms);
}

static void on_retry(evutil_socket_t socket, short events, void *context)
{
    (void)socket;
    (void)events;
    start(context);
}

static void on_client_event(struct client_watcher *watcher, enum client_event event)
{
    if (event == CLIENT_OPENED)
        start(CONTAINER_OF(watcher, struct tx_channel, watcher));
}

void tx_channel_init(struct tx_channel *end)
{
    end->retry = evtimer_new(client_base(end->client), on_retry, end);
    end->watcher.notice = on_client_event;
    client_watch(end->client, &end->watcher);
}

static void close_channel(struct tx_channel *end)
{
    setup_abandon(end->run);
    client_channel_close(end->channel);
    end->run = NULL;
    end->channel = NULL;
}

void tx_channel_free(struct tx_channel *end)
{
    close_channel(end);
    event_free(end->retry);
    client_unwatch(end->client, &end->watcher);
}

void tx_channel_want(struct tx_channel *end)
{
    end->is_wanted = true;
    start(end);
}

void tx_channel_reopen(struct tx_channel *end, int64_t delay_ms)
{
    close_channel(end);
    evtimer_add(end->retry, (&(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000}));
}
