#include "client/state.h"

#include <stdarg.h>
#include <stdio.h>

#include "broker/outcome.h"
#include "codec/table.h"

void client_lose(struct amqp_client *client, const char *format, ...)
{
    if (client->is_lost)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(client->status.cause.text, sizeof client->status.cause.text, format, arguments);
    va_end(arguments);
    client->is_lost = true;
    alarm_set_at_once(&client->alarm);
}

void client_lose_to_size(struct amqp_client *client, const char *part, int most)
{
    client->status.close_code = REPLY_FRAME_ERROR;
    client_lose(client, "it sent a message with more than %d bytes of %s", most, part);
}

/* A watcher may remove any other. */
void client_notify(struct amqp_client *client, enum client_event event)
{
    struct list untold;
    list_take_all(&untold, &client->watchers);
    while (!list_is_empty(&untold)) {
        struct client_watcher *watcher = LIST_POP(&untold, struct client_watcher, link);
        list_append(&client->watchers, &watcher->link);
        watcher->notice(watcher, event);
    }
}
