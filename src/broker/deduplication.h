/* What a queue or exchange knows a message by, and for how long. sql/functions/83_publish_once.sql
 * must agree with it. */
#pragma once

#include "broker/message.h"

enum { KEY_SIZE = 16 };

/* All zero is none. Times are in milliseconds. */
struct deduplication {
    int64_t window;      /* of a message_id, or 0 */
    struct bytes header; /* that holds the key, or empty. Borrowed from the arguments or policy */
    int64_t header_ttl;
    int64_t header_count;   /* only so many of the latest keys count; 0 for all */
    bool ends_when_settled; /* a header's key counts only while its message is in the queue */
};

struct message_key {
    uint8_t digest[KEY_SIZE];
    int64_t ttl;
    int64_t kept; /* as `header_count` */
    bool is_message_id;
};

static inline bool deduplicates(const struct deduplication *settings)
{
    return settings->window || settings->header.size;
}

/* The settings of LavinMQ and of RabbitMQ's plugin, for one that has x-message-deduplication. A
 * value that makes no sense counts as not given. `sees_settling` is for a queue that AMQP alone
 * empties. */
struct deduplication deduplication_by_header(struct bytes arguments, struct bytes policy,
                                             bool sees_settling);

/* False if the message passes unchecked. */
bool message_key_find(const struct deduplication *settings, const struct properties *properties,
                      struct message_key *key);
bool message_key_of(const struct deduplication *settings, const struct message *message,
                    struct message_key *key);
