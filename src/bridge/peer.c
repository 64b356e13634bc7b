#include "bridge/peer.h"

#include <stdarg.h>
#include <stdio.h>

#include "broker/outcome.h"

enum { RECONNECT_MS = 1000 };

static struct problem describe(const struct peer *peer, const char *what)
{
    const struct uri *uri = client_status(peer->client)->uri;
    struct problem whole;
    problem_set(&whole, "the %s, %s port %d: %s", peer->role, uri->host, uri->port, what);
    return whole;
}

void peer_fail(struct peer *peer, const char *format, ...)
{
    struct problem what;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.text, sizeof what.text, format, arguments);
    va_end(arguments);
    if (!peer->has_failed)
        peer->cause = describe(peer, what.text);
    peer->has_failed = true;
}

static bool may_pass(uint16_t close_code)
{
    return !close_code || close_code == REPLY_CONNECTION_FORCED ||
           close_code == REPLY_RESOURCE_ERROR || close_code == REPLY_INTERNAL_ERROR;
}

/* One that was never open fails, since the cause is then likely a mistake. */
static void on_down(struct peer *peer, const struct client_status *status, bool was_open)
{
    struct problem cause = describe(peer, status->cause.text);
    if (!status->openings) {
        peer_fail(peer, "%s; check its URL%s", status->cause.text,
                  status->uri->is_secure ? ", --ca and --cert" : "");
    } else if (was_open && !may_pass(status->close_code)) {
        peer_fail(peer, "%s; mend that, and run the bridge again", status->cause.text);
    } else if (!peer->has_failed && (was_open || strcmp(cause.text, peer->cause.text) != 0)) {
        log_warning("%s; connecting again", cause.text);
        peer->cause = cause;
    }
}

static void on_client(struct client_watcher *watcher, enum client_event event)
{
    struct peer *peer = CONTAINER_OF(watcher, struct peer, watcher);
    const struct client_status *status = client_status(peer->client);
    if (event == CLIENT_OPENED)
        log_info("connected to the %s, %s port %d, vhost %s", peer->role, status->uri->host,
                 status->uri->port, status->uri->vhost);
    else if (event == CLIENT_FAILED || event == CLIENT_LOST)
        on_down(peer, status, event == CLIENT_LOST);
    else if (event == CLIENT_BLOCKED)
        log_warning("the %s blocks publishers: %s; waiting", peer->role, status->cause.text);
    else if (event == CLIENT_UNBLOCKED)
        log_info("the %s takes messages again", peer->role);
}

void peer_init(struct peer *peer, const char *role, struct event_base *base, const struct uri *uri,
               const struct bridge_settings *settings)
{
    struct client_settings client = {.uris = uri,
                                     .uri_count = 1,
                                     .reconnect_ms = RECONNECT_MS,
                                     .connection_name = "pgque-amqp bridge",
                                     .heartbeat_seconds = settings->heartbeat_seconds,
                                     .tls = settings->tls};
    *peer = (struct peer){role, client_create(base, &client), .watcher.notice = on_client};
    client_watch(peer->client, &peer->watcher);
}

void peer_free(struct peer *peer)
{
    client_unwatch(peer->client, &peer->watcher);
    client_free(peer->client);
}
