/* A client's fields, for the modules of src/client alone. */
#pragma once

#include "amqp/output.h"
#include "base/alarm.h"
#include "client/settings.h"
#include "client/status.h"

enum handshake_step { AWAITS_TRANSPORT, AWAITS_START, AWAITS_TUNE, AWAITS_OPEN_OK, HANDSHAKE_DONE };

struct amqp_client {
    struct client_settings settings;
    struct client_status status;
    struct event_base *base;
    struct alarm alarm; /* for its next turn */
    struct list watchers;
    size_t watcher_count;
    bool is_let_go;  /* by its owner */
    bool is_calling; /* out, so it is freed only when that is over */
    bool is_to_end;
    size_t failures; /* in a row, since the last delay */
    int64_t dial_at;
    size_t held;
    size_t budgeted_output; /* as of the last write */
    bool is_over_budget;    /* likewise, so that no other client's work ends a congestion unseen */

    /* Of the present connection. */
    struct transport *transport;
    enum handshake_step step;
    bool is_lost; /* and not yet cleared away */
    bool is_reading, was_congested;
    uint32_t frame_max;
    size_t header_max; /* of what the broker takes */
    uint16_t channel_max;
    int64_t heartbeat_ms, heard_at, spoke_at;
    struct buffer input; /* the beginning of a frame */
    struct output output;
    struct client_channel **channels; /* by number */
    size_t channel_slots;
    size_t arriving; /* bytes of the channels' incomplete messages */
};

static inline bool client_is_unwanted(const struct amqp_client *client)
{
    return client->is_let_go && !client->watcher_count;
}

/* Where frames are added, to be written at the end of the turn. */
static inline struct buffer *client_output(struct amqp_client *client)
{
    alarm_set_at_once(&client->alarm);
    return &client->output.open;
}

/* Stops the reading of frames, and has the connection dropped. The first cause stands. */
void client_lose(struct amqp_client *client, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Likewise, for a message whose `part` no later connection could take either. */
void client_lose_to_size(struct amqp_client *client, const char *part, int most);

void client_notify(struct amqp_client *client, enum client_event event);
