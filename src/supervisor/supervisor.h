/* Decides where and when the work runs that the server does as a client of brokers: shovels and
 * federation links. Each runs on the one server that owns its vhost, while that holds its lease. */
#pragma once

#include "client/settings.h"
#include "net/link.h"

struct supervisor;

/* One kind of such work. */
struct service {
    struct list link;

    /* Starts and stops its work as supervisor_order says. Called between events, when the
     * configuration or the conditions have changed, and about four times a second besides. */
    void (*review)(struct service *service);

    /* Whether all has ended that was ordered to stop. */
    bool (*has_stopped)(const struct service *service);

    /* Drops what still runs, and frees the service. */
    void (*destroy)(struct service *service);
};

struct conditions {
    bool holds_lease;
    bool may_dial; /* the database is known to be no copy */
};

enum order {
    ORDER_RUN,
    ORDER_STOP,     /* take no more messages, settle those under way, and close */
    ORDER_ABORT,    /* close at once: the vhost is, or may be, another server's */
    ORDER_WITHHOLD, /* close at once: this database is, or may be, a copy */
};

#define WITHHELD_DIAL_REASON                                                                       \
    "this database is, or may be, a copy, so nothing outside it is dialled; see pgque-amqp "       \
    "promote --help"

struct supervisor {
    struct links *links; /* has the event base */
    struct broker *broker;
    struct list services;
    struct client_budget budget; /* of all their clients */
    struct conditions conditions;
    bool is_stopping;
    bool is_hurried;
    int64_t reviewed_version; /* of the configuration */
    int64_t review_at;
};

void supervisor_init(struct supervisor *supervisor, struct links *links);

/* Takes over `service`. */
void supervisor_add(struct supervisor *supervisor, struct service *service);

/* Whether this server has the vhost ready. Unlike vhost_find_ready, it holds while the server
 * stops. */
bool supervisor_has_vhost(const struct supervisor *supervisor, struct bytes name);

/* For work that is defined in `vhost`. It `dials` if any of its ends is not local. */
enum order supervisor_order(const struct supervisor *supervisor, struct bytes vhost, bool dials);

/* Call on each loop turn. */
void supervisor_review(struct supervisor *supervisor, struct conditions conditions);

/* Has the services reviewed on the next loop turn, which must not wait for an event. */
void supervisor_hurry(struct supervisor *supervisor);

static inline bool supervisor_is_hurried(const struct supervisor *supervisor)
{
    return supervisor->is_hurried;
}

/* Orders all to stop. The broker must go on serving until they have. */
void supervisor_stop(struct supervisor *supervisor);
bool supervisor_has_stopped(const struct supervisor *supervisor);

/* Destroys the services. May be called again. */
void supervisor_free(struct supervisor *supervisor);
