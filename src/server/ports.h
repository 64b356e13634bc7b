/* The listening sockets for AMQP and HTTP, and their certificates. */
#pragma once

#include "admin/http/http_server.h"
#include "admin/views/node.h"
#include "net/listener.h"
#include "server/settings.h"

struct ports {
    struct listener *listener;
    struct http_server *http;
    struct tls *tls; /* or NULL */
    bool is_http_open;
    bool is_amqp_open;
};

/* Tries each address, and keeps none. */
bool ports_are_available(const struct server_settings *settings, struct problem *problem);

/* Reads the TLS files, if any are set. */
bool ports_load_certificates(struct ports *ports, const struct server_settings *settings,
                             struct problem *problem);

/* Reads them again, and logs the result. */
void ports_reload_certificates(struct ports *ports);

/* Each starts to listen, unless it has already, and adds its ports to the endpoints of `node`. */
bool ports_open_http(struct ports *ports, const struct server_settings *settings, struct node *node,
                     struct problem *problem);
bool ports_open_amqp(struct ports *ports, const struct server_settings *settings, struct node *node,
                     struct problem *problem);
