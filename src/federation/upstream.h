/* The upstreams that a policy gives a queue or exchange, and what each says of a link. */
#pragma once

#include "broker/vhost.h"
#include "codec/json.h"
#include "shovel/shovel.h"

enum { NOT_GIVEN = -1 };

/* All its bytes lie in `settings`. */
struct upstream {
    json_t *settings;
    struct bytes name;
    const json_t *uris;  /* an array */
    struct bytes source; /* the name of the queue or exchange upstream */
    struct bytes consumer_tag;
    struct bytes queue_type;
    int64_t max_hops;
    int64_t expires;     /* or NOT_GIVEN */
    int64_t message_ttl; /* likewise */
    int64_t reconnect_ms;
    uint16_t prefetch;
    enum shovel_ack_mode ack_mode;
    bool trusts_user_id;
    bool cleans_up;
};

bool upstreams_are_defined(const struct broker *broker);

bool policy_federates(const struct policy *policy);

/* A new array, with the settings of each upstream that `policy` names and the vhost has. */
json_t *upstreams_for(const struct vhost *vhost, const struct policy *policy);

/* `settings` is an item of that array. Release the result with upstream_free. */
struct upstream upstream_read(json_t *settings, struct bytes downstream_name, bool is_exchange);
void upstream_free(struct upstream *upstream);

/* Whether any of its URIs leads out of this server. */
bool upstream_dials(const struct upstream *upstream);

/* `address` is a URI without credentials. */
bool upstream_has_address(const struct upstream *upstream, struct bytes address);
