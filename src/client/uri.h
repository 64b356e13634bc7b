/* AMQP URIs, read as RabbitMQ's shovel and federation read them:
 * amqp[s]://USER:PASSWORD@HOST:PORT/VHOST?KEY=VALUE&..., where every part may be absent. */
#pragma once

#include "base/bytes.h"
#include "base/log.h"

enum { URI_UNSET = -1 };

enum uri_mechanism { URI_PLAIN = 1, URI_AMQPLAIN = 2, URI_EXTERNAL = 4 };

/* Each text is decoded, and NULL if it is absent. */
struct uri {
    bool is_secure;
    char *user;     /* the client logs in as guest without one, but for a local URI */
    char *password; /* likewise */
    char *host;     /* absent for the local broker; an IPv6 address has no brackets */
    uint16_t port;  /* the scheme's, if none was given */
    char *vhost;    /* a lone slash is the empty name */

    unsigned mechanisms;        /* those of auth_mechanism, or PLAIN and AMQPLAIN */
    int64_t heartbeat;          /* seconds; this and the next three may be URI_UNSET */
    int64_t connection_timeout; /* milliseconds */
    int64_t frame_max, channel_max;

    /* Only for amqps. */
    char *cacertfile, *certfile, *keyfile, *key_password;
    char *server_name_indication; /* "disable" sends no name, and checks none */
    int64_t depth;                /* or URI_UNSET */
    bool skips_verification;      /* verify=verify_none */
};

/* A URI with nothing given, which is the local broker. */
struct uri uri_empty(void);

/* `problem` quotes nothing that could be part of a password. After a failure there is nothing to
 * free, though uri_free is harmless. */
bool uri_parse(struct uri *uri, struct bytes text, struct problem *problem);
struct uri uri_copy(const struct uri *uri);
void uri_free(struct uri *uri);

static inline bool uri_is_local(const struct uri *uri)
{
    return !uri->host;
}

/* The vhost that a client opens. */
static inline const char *uri_vhost(const struct uri *uri)
{
    return uri->vhost ? uri->vhost : "/";
}

/* These take any text, but keep only the scheme of one that is not valid. The caller frees the
 * result. */

/* Without user, password and query, as RabbitMQ shows it in a status or in x-received-from. */
char *uri_without_credentials(struct bytes text);

/* With `mask` in place of the login's password and of the key's. */
char *uri_with_passwords_masked(struct bytes text, const char *mask);
