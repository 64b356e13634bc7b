/* Counters in the shape of RabbitMQ's `message_stats`: each as NAME, and NAME_details.rate for a
 * second. Each function returns a new object, in which all counters are present. */
#pragma once

#include <jansson.h>

#include "broker/session/session.h"
#include "broker/vhost.h"

struct statistic {
    const char *name;
    const char *details;
    unsigned kinds; /* that it is the sum of */
};

#define STATISTIC(name, kinds)                                                                     \
    {                                                                                              \
        name, name "_details", kinds                                                               \
    }

/* Every counter. Each table ends with one that has no name, and the list with NULL. */
extern const struct statistic *const counter_tables[];

json_t *queue_message_stats(const struct queue *queue);
json_t *exchange_message_stats(const struct exchange *exchange);

/* For the sum of some channels or vhosts. */
json_t *channel_message_stats(const struct traffic_sum *sum);

/* recv_oct and send_oct. */
json_t *connection_byte_stats(const struct traffic_sum *sum);
