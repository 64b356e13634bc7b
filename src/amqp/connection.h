/* One AMQP connection and its output. It knows nothing of sockets. */
#pragma once

#include <jansson.h>

#include "amqp/method.h"
#include "amqp/output.h"
#include "amqp/settings.h"
#include "broker/auth/login.h"
#include "broker/session/client.h"

#define NO_USER_NAME "none" /* as RabbitMQ shows an unrestricted connection's */

struct connection;

/* The input that all connections hold; allowance.h keeps it within bounds. */
struct allowance {
    size_t held;
    struct list paused;      /* until there is room, or their own publishes go through */
    struct list queued;      /* for the turn */
    struct connection *turn; /* the one that is still read while the allowance is exceeded */
    size_t progress;         /* bytes from the one that has the turn, since the last check */
    bool was_held_back;      /* we have held that one back since then */
    struct timer check_timer;
};

/* One connection's part. */
struct holding {
    struct list link;
    size_t deferred; /* frames that wait in channels */
    size_t arrived;  /* of messages that are not whole yet */
    size_t declared; /* the size that those will have */
    size_t blocked;  /* whole messages that wait to be published */
    size_t counted;  /* in the allowance */
    bool is_held_back;
};

/* What all connections share. */
struct amqp_server {
    struct broker *broker;
    struct amqp_settings settings;
    amqp_pool_t pool; /* holds the method being handled */
    struct allowance allowance;
    size_t open_connections;

    /* Told of each connection that starts or ends AWAITS_OWNER. */
    void (*seeks_owner)(void *cluster, struct connection *connection, bool seeks);
    void *cluster;
};

enum connection_state {
    CONNECTION_AWAITS_HEADER,
    CONNECTION_AWAITS_START_OK,
    CONNECTION_AWAITS_VERDICT, /* on its password */
    CONNECTION_AWAITS_TUNE_OK,
    CONNECTION_AWAITS_OPEN,
    CONNECTION_AWAITS_OWNER, /* its vhost is on another server, or is not ready */
    CONNECTION_OPEN,
    CONNECTION_FINISHING, /* one side is done; the channels finish what has been read */
    CONNECTION_STOPPING,  /* we sent connection.close because we stop, and still take acks */
    CONNECTION_CLOSING,   /* we sent connection.close */
    CONNECTION_LINGERING, /* nothing more to say or to read; the client may close first */
    CONNECTION_CLOSED,    /* the socket is to be closed */
};

/* What we send when FINISHING ends. */
enum finish_with { FINISH_WITH_NOTHING, FINISH_WITH_CLOSE_OK, FINISH_WITH_SHUTDOWN };

struct peer {
    char name[64];     /* address and port, for the log */
    char our_name[64]; /* those that it connected to */
    struct login_origin origin;
    bool is_encrypted;
    bool is_in_process;    /* a shovel or a federation link, whose login has been checked */
    bool is_unrestricted;  /* such a one that has no user: all is allowed to it */
    bool has_no_socket;    /* so it cannot be relayed */
    int64_t relaying_node; /* 0 if it came directly */
    char *certified_name;  /* from its certificate, or NULL. The connection frees it. */
    json_t *tls_details;   /* as tls_describe gives them, or NULL. Likewise. */
};

struct connection {
    struct amqp_server *server;
    struct peer peer;
    enum connection_state state;

    /* Asks the owner to look at the connection's output and state before the loop turn ends. */
    void (*wake)(void *owner);
    void *owner;

    struct buffer partial_frame;
    struct output output;
    size_t metered_output;
    size_t reply_bytes; /* output other than deliveries, since the client last caught up */
    struct holding holding;
    struct traffic *traffic; /* its bytes */
    struct sample_log samples;

    bool is_legacy; /* opened with AMQP 1 1 0 9, as the pure-Perl clients do */
    bool wants_cancel_notice;
    bool wants_block_notice;
    bool wants_reset; /* when CLOSED, so that the client's next write fails instead of vanishing */
    enum finish_with finish_with;
    bool wants_login_notice;
    bool orders_publishes, sends_large_headers; /* see amqp/extensions.h */
    const char *mechanism;
    struct login login;
    size_t login_bytes;
    struct buffer early_input; /* that came while it awaited a verdict or an owner */
    struct bytes vhost_name;
    void *owner_lookup; /* the cluster's */
    struct bytes user_name;
    struct bytes client_properties; /* a table, as it came */
    int64_t opened_at;              /* by the wall clock */
    uint32_t frame_max;
    uint16_t channel_max;
    uint16_t heartbeat;

    struct client client; /* valid from OPEN to STOPPING */
    struct map channels;
    struct channel *last_channel;

    struct timer state_timer;
    struct timer heartbeat_timer;
    int64_t heard_at;
    bool has_written;
};

/* As RabbitMQ names it, by both ends. The caller frees it. */
char *connection_name(const struct connection *connection);

/* The port in one of a peer's names. */
int peer_port_of(const char *address);

void connection_count_bytes(struct connection *connection, enum traffic_kind kind, size_t count);

/* Call after draining any of output_seal(&connection->output). */
void connection_output_drained(struct connection *connection);

/* Call after adding to the output. */
void connection_note_output(struct connection *connection, bool is_delivery);

void connection_send(struct connection *connection, uint16_t channel, uint32_t method,
                     const void *fields);

/* Sends connection.close or channel.close, and frees the error's text. */
void connection_send_close(struct connection *connection, uint16_t channel, struct outcome error,
                           uint32_t cause);

static inline struct clock *connection_clock(const struct connection *connection)
{
    return &connection->server->broker->clock;
}
