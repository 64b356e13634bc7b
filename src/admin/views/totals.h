/* Totals over the vhosts that a caller may see. Counting walks their queues and clients. */
#pragma once

#include "admin/http/call.h"
#include "broker/queue/queue.h"

struct client;

struct totals {
    json_int_t connections;
    json_int_t channels;
    json_int_t publishers; /* channels that have published */
    json_int_t consumers;
    json_int_t exchanges;
    json_int_t queues;
    json_int_t ready;
    json_int_t unacked;
    json_int_t delayed;
    json_int_t unconfirmed;
    struct traffic_sum traffic;
};

struct totals totals_count(const struct call *call);

/* A new object with `messages`, `messages_ready` and `messages_unacknowledged`. */
json_t *describe_lengths(const struct totals *totals);

/* Without those of clients: connections, channels, publishers and unconfirmed. */
struct totals totals_of_vhost(const struct vhost *vhost);

/* What is ready, unacked or delayed. */
struct tally queue_contents(const struct queue *queue);
/* Of a stream, all that it keeps. */
int64_t queue_ready_bytes(const struct queue *queue);

/* NULL for a client that the server has made for itself. */
struct connection *client_connection(struct client *client);
