/* An exchange, and the interface of its type. */
#pragma once

#include "broker/key_cache.h"
#include "broker/target.h"
#include "broker/vhost.h"

struct binding;
struct history;
struct route;
struct routing;

/* A binding that is yet to be made. */
struct binding_request {
    struct bytes key;
    struct bytes arguments;
    const struct queue_type *queue_type; /* of its target; NULL for an exchange */
};

struct exchange_type {
    const char *name;
    bool needs_plugin;            /* on RabbitMQ 4.2 */
    bool is_random;               /* the same message may match another binding the next time */
    const char *internal_purpose; /* NULL for a type that applications declare */
    const char *fixed_argument;   /* that a redeclare must repeat, or NULL */

    /* Calls route_reach for each binding that matches. */
    void (*match)(struct exchange *exchange, const struct routing *routing, struct route *route);

    /* The rest are optional. `add` and `remove` keep exchange->index, which is NULL while there
     * are no bindings; the exchange's map of bindings is updated before either is called. */
    void (*add)(struct exchange *exchange, struct binding *binding);
    void (*remove)(struct exchange *exchange, struct binding *binding);
    struct outcome (*check_arguments)(const struct subject *subject, struct bytes arguments);
    struct outcome (*check_binding)(const struct binding_request *request);
};

extern const struct exchange_type direct_exchange;
extern const struct exchange_type fanout_exchange;
extern const struct exchange_type topic_exchange;
extern const struct exchange_type headers_exchange;
extern const struct exchange_type hash_exchange;
extern const struct exchange_type delayed_exchange;
extern const struct exchange_type random_exchange;
extern const struct exchange_type local_random_exchange;
extern const struct exchange_type modulus_hash_exchange;
extern const struct exchange_type history_exchange;
extern const struct exchange_type deduplication_exchange;
extern const struct exchange_type federation_upstream_exchange;

struct exchange_definition {
    struct bytes name;
    struct bytes type;
    bool durable;
    bool auto_delete;
    bool internal;
    struct bytes arguments;
};

struct exchange {
    struct map_node node;
    struct target target;
    struct vhost *vhost;
    const struct exchange_type *type;
    const struct exchange_type *matcher; /* the type that routes for it */
    bool durable;
    bool auto_delete;
    bool internal;
    bool delays;      /* it obeys the x-delay header */
    bool has_delayed; /* a message, since it was loaded */
    struct {
        bool is_known;
        int64_t count;
    } delayed; /* messages, as the HTTP API last had them counted */
    struct bytes arguments;
    const struct policy *policy;
    bool has_alternate;
    struct bytes alternate;
    struct deduplication deduplication;
    struct key_cache keys; /* unless it is durable */
    bool has_memory_route; /* the store knows that it has had a binding that is not stored */
    struct map bindings;
    void *index;
    struct history *history; /* NULL unless it keeps one */
    struct traffic *traffic;
    struct sample_log samples;
    struct list pending; /* in the work list of a routing or a deletion */
};

static inline struct exchange *target_exchange(struct target *target)
{
    return CONTAINER_OF(target, struct exchange, target);
}

void exchange_apply_policy(struct exchange *exchange);

struct exchange *vhost_find_exchange(const struct vhost *vhost, struct bytes name);
