/* What a shovel's owner asks of it, and what the shovel tells its owner. */
#pragma once

#include "client/setup.h"

enum shovel_ack_mode { SHOVEL_ON_CONFIRM, SHOVEL_ON_PUBLISH, SHOVEL_NO_ACK };

enum shovel_limit {
    SHOVEL_UNLIMITED,
    SHOVEL_UNTIL_COUNT,  /* `count` messages */
    SHOVEL_UNTIL_LENGTH, /* as many as the queue has when it is first reached */
    SHOVEL_UNTIL_EMPTY,
};

/* What becomes of a message that the target routes to no queue. Without confirms it is ignored. */
enum shovel_unroutable {
    SHOVEL_IGNORE_UNROUTABLE, /* it is not published as mandatory */
    SHOVEL_COUNT_UNROUTABLE,
    SHOVEL_RETRY_UNROUTABLE,
};

/* How a message is to be published. It begins as the message came. */
struct shovel_publish {
    struct bytes exchange, routing_key; /* of at most 255 bytes */
    struct bytes properties;
    struct buffer *space; /* empty, and the shovel's, for the hook to build those in */

    /* It may make the target close the channel. Until one such has been confirmed there, it waits
     * for all earlier answers, so that the close leaves none of them in doubt. */
    bool is_trial;
};

enum shovel_event {
    SHOVEL_TARGET_OPENED,  /* a new channel, after the setup */
    SHOVEL_SOURCE_OPENED,  /* likewise */
    SHOVEL_CONSUMING,      /* each time that a consumer starts */
    SHOVEL_SOURCE_REFUSED, /* a step of the setup failed, or the broker closed the channel */
    SHOVEL_TARGET_REFUSED,
    SHOVEL_NACKED,    /* `message`; it is tried again, and those after it wait */
    SHOVEL_RETURNED,  /* likewise, with SHOVEL_RETRY_UNROUTABLE */
    SHOVEL_TOO_LARGE, /* likewise: the target takes no frame as large as its header */
    SHOVEL_OVERTAKEN, /* the target took `message` after it had refused an earlier one */
    SHOVEL_SETTLED,   /* `message` was moved or skipped, as were all before it */
    SHOVEL_ENDED,     /* see SHOVEL_FINISHED and SHOVEL_STOPPED */
};

struct shovel_notice {
    enum shovel_event event;
    const struct client_message *message;
    struct reply reply; /* of a refusal */
    bool is_of_setup;   /* and then `step` and `reply` are as in a setup_result */
    size_t step;
};

/* shovel_create copies all of it. */
struct shovel_settings {
    struct amqp_client *source, *target; /* two different ones, which last as long as the shovel */

    /* Each is run before every opening of that end's channel. The source is left alone until the
     * target is ready, since taking messages would only raise their delivery counts. */
    struct setup source_setup, target_setup;

    struct bytes queue; /* empty for the one that source_setup declares last */
    struct bytes consumer_tag;
    struct bytes consumer_arguments; /* a table */
    uint16_t prefetch;               /* 0 for no limit but CLIENT_HELD_MAX */
    enum shovel_ack_mode ack_mode;   /* with a count or a length, no-ack works as on-publish */
    enum shovel_unroutable unroutable;
    enum shovel_limit limit;
    uint64_t count;
    int64_t retry_ms;  /* after a refused setup or a closed channel; 0 for a second */
    bool counts_queue; /* by a passive declare each second, for the status */
    bool starts_paused;
    bool gets; /* by basic.get, while a count shows messages, in place of a consumer */

    /* Each hook is optional. `route` may be asked more than once about a message. False skips it:
     * it is acked, and not published. */
    bool (*route)(void *context, const struct client_message *message,
                  struct shovel_publish *publish);
    void (*notice)(void *context, const struct shovel_notice *notice);
    void *context;
};

enum shovel_state {
    SHOVEL_STARTING, /* an end is not ready, or no longer */
    SHOVEL_RUNNING,
    SHOVEL_PAUSED,
    SHOVEL_BLOCKED,  /* the target blocks publishers, or has refused the next message */
    SHOVEL_FINISHED, /* it has reached its limit, and the brokers have all that it sent */
    SHOVEL_STOPPED,  /* the same, after shovel_stop */
};

struct shovel_status {
    enum shovel_state state;
    uint64_t moved, skipped;
    uint64_t unroutable;      /* among the moved */
    uint64_t remaining;       /* of a count or a length; UINT64_MAX without one */
    size_t held;              /* taken from the source, and not yet acked */
    size_t in_flight;         /* published, and not yet answered */
    uint32_t ready;           /* in the source's queue, when it was last counted */
    uint32_t other_consumers; /* likewise */
    unsigned counts;          /* how often it was */
    bool has_consumed;        /* on any connection */
};
