/* A link brings the messages of one upstream to one queue or exchange. This is what links of both
 * kinds share: a client at each end, the shovel between them, the status, and the stop. */
#pragma once

#include "broker/target.h"
#include "federation/report.h"

struct binding;
struct connection;
struct federation_link;
struct links;

/* What all of a server's links share. */
struct link_host {
    struct broker *broker;
    struct links *links;
    struct client_budget *budget;
    struct list stopping; /* links that have no target any more */
};

struct link_kind {
    const char *name;
    size_t size; /* of its own struct, which begins with the link and is zeroed */

    /* The upstream's connection has opened. It goes on to federation_link_start_shovel. */
    void (*connected)(struct federation_link *link);

    /* False skips the message. `publish` has its exchange and key as they came. */
    bool (*route)(struct federation_link *link, const struct arrival *arrival,
                  struct shovel_publish *publish, struct buffer *headers);

    /* The rest are optional. */

    /* Once after each `connected`: it must give up what it has of that connection. */
    void (*disconnected)(struct federation_link *link);
    void (*add_clean_up)(const struct federation_link *link, struct setup *setup);
    void (*count_binding)(struct federation_link *link, const struct binding *binding,
                          int difference);
    void (*review_demand)(struct federation_link *link);
};

struct federation_link {
    const struct link_kind *kind;
    struct link_host *host;
    struct list in_owner;
    struct target *target; /* NULL once it is stopping */
    struct upstream upstream;
    struct link_ends ends; /* owns its bytes; `upstream` and `uri` are of the last attempt */
    struct bytes label;    /* for the log */

    struct amqp_client *remote, *local; /* NULL if it never dials */
    struct client_watcher remote_watcher;
    struct shovel *shovel;
    struct setup_run *run;
    bool is_connected;
    bool is_set_up; /* the kind has all in place upstream */
    bool shovel_works;

    struct link_report report;
    bool is_withheld;
    bool owes_clean_up; /* until the upstream has answered it */
    bool is_cleaning_up;
    struct timer timer; /* ends its stop, or its wait as a withheld link */
};

/* Takes over `upstream`. */
struct federation_link *federation_link_create(struct link_host *host, const struct link_kind *kind,
                                               struct vhost *vhost, struct target *target,
                                               struct upstream upstream);

/* One of these follows. `policy` is for the name of its connections. A withheld link never dials.
 */
void federation_link_dial(struct federation_link *link, struct bytes policy);
void federation_link_withhold(struct federation_link *link);

/* Moves it to the host's `stopping`, where it frees itself within seconds. With `cleans_up`, a link
 * that is connected first deletes what it declared for itself, if its upstream allows that. It
 * does not call the broker, so a watcher may use it. */
void federation_link_stop(struct federation_link *link, bool cleans_up);

/* At once, with nothing more written. */
void federation_link_free(struct federation_link *link);

/* The broker's side of `local`, or NULL. */
struct connection *federation_link_connection(const struct federation_link *link);

/* The rest are for the kinds. */

/* Sets both ends, the ack mode and the hooks of `settings`. */
void federation_link_start_shovel(struct federation_link *link, struct shovel_settings settings);

/* Runs `setup` upstream, and frees it. `done` gets the link, and must clear `run`. */
void federation_link_run(struct federation_link *link, struct setup *setup, setup_done_fn *done);

void federation_link_note_set_up(struct federation_link *link);

/* Why it may miss messages though it runs: a constant, or NULL. Only a change is logged. */
void federation_link_warn(struct federation_link *link, const char *warning);

/* Gives up the connection, which is made again after the upstream's delay. */
void federation_link_fail(struct federation_link *link, struct bytes cause);
