/* A shovel's parameter, read into what its clients and its mover need. */
#pragma once

#include "codec/json.h"
#include "codec/properties.h"
#include "shovel/shovel.h"

struct shovel_end {
    const char *protocol;
    struct uri *uris;
    json_t *shown_uris; /* an array as long, without credentials */
    size_t uri_count;

    /* Strings, or NULL. */
    json_t *queue, *exchange, *key;
};

struct shovel_definition {
    json_t *parameter; /* holds what the rest borrows */
    json_t *value;
    struct bytes vhost, name;
    struct shovel_end source, target;
    int64_t reconnect_ms; /* 0 for never */
    bool dials;           /* a URI has a host */

    bool adds_forward_headers, adds_timestamp;
    struct buffer properties; /* encoded: those that replace a message's own */

    struct shovel_settings settings; /* without clients and hooks */
    struct buffer consumer_arguments;
};

/* The parameter has passed shovel_check. */
void shovel_definition_read(struct shovel_definition *definition, json_t *parameter);
void shovel_definition_free(struct shovel_definition *definition);
