/* The queues that a message has reached. Exchange types add to them. */
#pragma once

#include "broker/exchange/binding.h"
#include "broker/routing.h"

/* An exchange that deduplicates the message. Behind it are the route's queues and delayers from
 * the first that it names up to those of the next gate. */
struct gate {
    struct message_key key;
    size_t parent; /* the number of the gate that the message passes before, from 1; or 0 */
    size_t first_queue;
    size_t first_delayer;
    bool is_stored;
    uint8_t name_size;
    uint8_t name[UINT8_MAX];
};

static inline struct bytes gate_name(const struct gate *gate)
{
    return bytes_at(gate->name, gate->name_size);
}

/* Hears each step of a route that is only being tried. */
struct route_observer {
    void (*ask)(struct route_observer *observer, const struct exchange *exchange);

    /* These are about the exchange that was asked last. */
    void (*reach)(struct route_observer *observer, const struct target *target);
    void (*fall_back)(struct route_observer *observer, struct bytes alternate);
};

/* Reused from one message to the next. All zero to begin with. */
struct route {
    struct queue **queues;
    size_t count;
    size_t capacity;
    struct bytes *delayers; /* the names of the exchanges at which it is to wait */
    size_t delayer_count;
    size_t delayer_capacity;
    int64_t delay;
    struct bytes *histories; /* the names of the exchanges that are to keep it */
    size_t history_count;
    size_t history_capacity;
    struct gate *gates;
    size_t gate_count;
    size_t gate_capacity;
    bool is_late_reply; /* its requester has gone, which the responder is not told */
    uint64_t stamp;
    bool matched;                    /* the exchange being asked has a matching binding */
    struct list exchanges;           /* reached and not yet asked */
    struct route_observer *observer; /* NULL but during route_try */
};

static inline bool route_is_empty(const struct route *route)
{
    return route->count == 0 && route->delayer_count == 0 && !route->is_late_reply;
}

void route_reach(struct route *route, struct target *target);

/* Reaches the target of each binding in a list linked by `in_index`. */
void route_reach_all(struct route *route, const struct list *bindings);

/* The `match` of the types that pass every message along every binding. */
void route_reach_every_binding(struct exchange *exchange, const struct routing *routing,
                               struct route *route);

void route_free(struct route *route);
