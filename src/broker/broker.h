/* The root of everything that AMQP can see. The broker has no socket, no SQL and no clock of its
 * own: it is handed a store and the time.
 *
 * Each subfolder includes only this folder and those before it:
 *   queue/     one queue's entries, limits, paging and settings
 *   stream/    readers of streams, and the pages that they share
 *   exchange/  exchanges, bindings and routing
 *   auth/      users, passwords and permissions
 *   session/   clients, channels, consumers, confirms and events
 *   transfer/  moves messages between publishers, queues, consumers and the store
 *   action/    removes and moves chosen messages
 *   topology/  declares and deletes queues, exchanges, bindings and vhosts
 *   control/   the loop turn, completed changes, closing and reconfiguring */
#pragma once

#include "base/free_log.h"
#include "base/histogram.h"
#include "base/list.h"
#include "base/map.h"
#include "base/sample_log.h"
#include "base/timer.h"
#include "broker/journal.h"
#include "broker/meter.h"
#include "broker/outbox.h"
#include "broker/traffic.h"

struct argument_warnings;
struct route;
struct target_watcher;

#define FIRST_COMMIT_SECONDS 0.00025 /* the bound of the first bucket */

struct broker_limits {
    size_t memory;
    size_t message_size;
    size_t transaction_size;
    size_t table_depth;
    size_t consumers; /* on one channel */
    size_t queues;
    size_t exchanges;
    size_t bindings;
    int64_t outage_ms; /* for which clients stay while the store is stalled; 0 for ever */
};

struct broker {
    struct broker_limits limits;
    const char *node_name; /* for events */
    struct journal journal;
    struct worker *worker; /* for slow hashes */
    struct clock clock;
    struct meter meter;
    struct map vhosts;
    struct map users;
    bool has_slow_hashes;                /* some user's password has one */
    struct failed_logins *failed_logins; /* NULL until it is needed */
    struct json_t *configuration;
    int64_t configuration_version; /* from that, as each loop turn asks for it */
    struct list clients;
    uint64_t user_count_changes;    /* rises when a user with limits gains or loses a connection or
                                       channel */
    struct target_watcher *watcher; /* NULL while nothing is federated */
    struct free_log freed; /* vhosts, queues, exchanges, bindings, clients, sessions, consumers */

    struct list actions; /* in the order in which they were asked for */
    struct list letter_replays;
    struct list scheduled_queues;
    struct list deferred_queues; /* see queue/budget.h. Holds a reference to each */
    struct list paced_queues;    /* whose dead letters wait for room in a journal */
    uint64_t turn;               /* the number of this loop turn */
    size_t steps;                /* that queues have taken in it */
    struct list waiting_sessions;
    struct list confirming_sessions;
    bool progressed; /* something happened that a waiting session may be waiting for */

    struct {
        size_t queues;
        size_t exchanges;
        size_t standard_exchanges; /* among those */
        size_t bindings;
    } counts;
    struct {
        uint64_t traffic[TRAFFIC_KIND_COUNT];
        uint64_t connections;
        uint64_t accepted_logins; /* over AMQP */
        uint64_t refused_logins;
        uint64_t channels;
        uint64_t queues;
        uint64_t queue_declarations;
        int64_t lost_messages;
        uint64_t dropped_events;
        uint64_t dropped_traces;
        struct histogram commit_seconds;
        struct histogram commit_messages; /* of the commits that have any */
    } ever;                               /* totals since the start */
    size_t staged_weight;                 /* of open AMQP transactions */
    struct {
        struct heap by_weight;
        int64_t weight;
    } histories; /* exchange/history.h */
    struct {
        struct list by_age;
        size_t count;
    } cached_keys; /* key_cache.h */
    size_t waiting_dead_letters;
    size_t open_setting_changes; /* until these complete, a policy is not wholly in force */
    size_t unread_queues[READ_STATE_COUNT]; /* how many are in each state but READS_WORK */

    /* In how many databases each part of `struct ticking` holds. */
    int stalled_schedulers;
    int blocked_tickers;

    size_t consumed_stored_queues; /* these share the memory for reading ahead */
    bool memory_alarm;
    bool has_unblocked_queue; /* a change that was blocked has completed */
    bool stopping;            /* consumers now leave because we do, so nothing is auto-deleted */

    struct {
        struct list pages; /* in the order in which they make room */
        size_t weight;     /* of those */
        size_t readers;
        struct list fetching; /* readers that divide the pages' budget, by their last read */
        size_t fetching_count;
        struct timer idle_timer;
    } streams;

    struct {
        struct outbox outbox;
        bool are_wanted_elsewhere; /* by the server that has the default vhost */
        bool had_memory_alarm;
        bool had_disk_alarm;
    } events; /* session/event.h */

    struct argument_warnings *argument_warnings; /* NULL until the first; ignored_arguments.c */
    struct route *route;                         /* reused from one message to the next */
};
