/* All that a server is told when it starts. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "amqp/settings.h"
#include "base/address.h"
#include "broker/broker.h"
#include "net/tls.h"
#include "store/catalog/first_user.h"

/* Strings are borrowed. Exactly one of `database` and `data_dir` is not NULL; an empty `database`
 * leaves everything to libpq's environment. */
struct server_settings {
    const char *database;
    const char *data_dir;
    int64_t database_timeout_ms;
    int64_t database_wait_ms;
    size_t publish_lanes;
    struct first_user first_user;
    json_t *definitions;   /* to load at start, or NULL: objects with a "path" and a "document" */
    struct address listen; /* port 0 is off, in each of these */
    struct address tls_listen;
    struct address advertise;
    struct address http;
    struct address https;
    size_t http_body_size;
    struct networks http_proxies;
    struct tls_settings tls;
    struct broker_limits limits;
    struct amqp_settings amqp;
};
