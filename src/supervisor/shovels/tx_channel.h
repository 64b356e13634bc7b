/* A transactional channel at one end of an atomic shovel. It is opened after that end's setup, and
 * again, after a delay, whenever it is refused or lost. */
#pragma once

#include "client/setup.h"

struct tx_channel;

/* `opened` and `message` are optional. */
struct tx_channel_calls {
    /* tx.select has been sent. `queue` is the one that the setup declared last. */
    void (*opened)(struct tx_channel *end, struct bytes queue);
    bool (*method)(struct tx_channel *end, uint32_t method, struct bytes fields);
    void (*message)(struct tx_channel *end, struct client_message *message);

    /* `reply` is the broker's refusal, of the channel or of the setup, or NULL. */
    void (*closed)(struct tx_channel *end, const struct reply *reply);
};

/* Its owner sets the first four members, and then calls tx_channel_init. */
struct tx_channel {
    const struct tx_channel_calls *calls;
    struct amqp_client *client;
    const struct setup *setup;
    int64_t retry_ms;

    struct client_channel *channel; /* or NULL */
    struct setup_run *run;
    struct client_watcher watcher;
    struct event *retry;
    bool is_wanted;
};

void tx_channel_init(struct tx_channel *end);
void tx_channel_free(struct tx_channel *end);

/* Opens it, unless it is open or on its way. */
void tx_channel_want(struct tx_channel *end);

/* Closes it, without a call of `closed`, and opens it again after the delay. */
void tx_channel_reopen(struct tx_channel *end, int64_t delay_ms);
