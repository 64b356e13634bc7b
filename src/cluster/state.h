/* What the parts of the cluster share. */
#pragma once

#include "broker/configuration.h"
#include "cluster/database.h"
#include "net/link.h"

struct api;
struct instance_review;
struct event_relay;
struct node_rpc;

struct cluster {
    struct links *links;
    const struct api *api;
    struct broker *broker;
    struct database_set databases;
    struct problem failure;
    bool has_failed;
    bool is_leaving;

    int64_t leaving_since;
    int64_t silent_until; /* 0 unless it has just woken from being frozen */
    struct timer lease_timer;

    int64_t shown_lease; /* to the vhosts' own databases */

    struct instance_review *instance_review;
    int64_t seen_version;
    size_t withheld_count; /* as last logged */
    bool is_settling;      /* vhosts are loading or stopping, so each loop turn reviews placement */
    struct timer review_timer;

    /* Gets each request of another server, and borrows it. It must be answered in the end with
     * node_rpc_reply or node_rpc_switch. */
    void (*serve_rpc)(struct cluster *cluster, struct node_rpc *rpc, json_t *request);
    struct list rpcs;
    struct list
        unproven_rpcs; /* those accepted whose caller has yet to prove itself, oldest first */
    size_t unproven_count;
    struct list relays;
    struct list forwards;
    struct list probes;
    struct event_relay *event_relay;
    struct list counterparts; /* user_counts.c */
    struct {
        struct list calls;
        json_t *nodes; /* as last reviewed */
        json_t *gone;  /* the `name` of each that has left those lately, and `at` what time */
    } status;
};

static inline void cluster_set_timer(struct cluster *cluster, struct timer *timer, int64_t delay)
{
    timer_set(&cluster->broker->clock, timer, cluster->broker->clock.now + delay);
}

/* This server's id in pgque_amqp.node, or 0 while it has no row there. */
static inline int64_t this_node(const struct cluster *cluster)
{
    return cluster->databases.main->store ? cluster->databases.main->bootstrap.membership.node : 0;
}

/* The other server that has the vhost, or NULL. */
json_t *remote_owner(const struct cluster *cluster, struct bytes vhost);
