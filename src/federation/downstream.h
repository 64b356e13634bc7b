/* A queue or exchange that a policy federates, with a link for each of its upstreams. */
#pragma once

#include "federation/link.h"

struct downstream {
    struct list in_all;
    struct list in_due; /* of those that the federation's timer is to look at */
    struct link_host *host;
    struct target *target;
    struct vhost *vhost;
    struct list links;
    bool is_stale; /* its links may not be those that it should have */
};

/* Whether it should have one. */
bool target_is_federated(struct target *target);

/* Sets the target's `watch`. It starts stale, with no links. */
struct downstream *downstream_create(struct link_host *host, struct target *target);

/* Stops its links as federation_link_stop does, and clears the target's `watch`. */
void downstream_destroy(struct downstream *downstream, bool cleans_up);

/* Stops and starts links until they are those of its policy. One that would dial is only listed,
 * if it `withholds`. It stays stale if a link has to wait for an earlier one. */
void downstream_update(struct downstream *downstream, bool withholds);

/* Each leaves it stale, with no links, and with everything upstream in place. */
void downstream_stop(struct downstream *downstream);
void downstream_abort(struct downstream *downstream);
