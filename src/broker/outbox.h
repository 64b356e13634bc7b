/* Messages that the broker publishes about itself: events, and the firehose's copies. They wait
 * here, so that they can be made in the middle of any other work, and nobody waits for them: what
 * finds no room is dropped and counted. transfer/outbox_send.h takes them to their queues. */
#pragma once

#include <stdint.h>

#include "base/ring.h"
#include "base/timer.h"

struct broker;
struct exchange;

struct outbox {
    struct broker *broker;
    struct exchange *exchange; /* NULL while its vhost is not on this server */
    struct ring unrouted;      /* struct message * */
    struct ring for_store;     /* routed, and waiting for room in the journal */
    size_t weight;             /* of both */
    uint64_t *dropped;
    struct timer timer;
};
