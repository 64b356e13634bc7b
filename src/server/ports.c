#include "server/ports.h"

bool ports_are_available(const struct server_settings *settings, struct problem *problem)
{
    return (!settings->listen.port ||
            address_is_available(&settings->listen, "--listen", problem)) &&
           (!settings->tls_listen.port ||
            address_is_available(&settings->tls_listen, "--tls-listen", problem)) &&
           (!settings->https.port || address_is_available(&settings->https, "--https", problem)) &&
           (!settings->http.port || address_is_available(&settings->http, "--http", problem));
}

bool ports_load_certificates(struct ports *ports, const struct server_settings *settings,
                             struct problem *problem)
{
    if (!settings->tls.certificate_file)
        return true;
    ports->tls = tls_load(&settings->tls, problem);
    return ports->tls != NULL;
}

void ports_reload_certificates(struct ports *ports)
{
    struct problem problem;
    if (!ports->tls)
        log_info("SIGHUP reads the TLS files again, and there are none");
    else if (tls_reload(ports->tls, &problem))
        log_info("read the TLS files again");
    else
        log_error("%s; the old files stay in use", problem.text);
}

static bool open_amqp_port(struct ports *ports, struct node *node, const struct address *address,
                           const struct tls *tls, struct problem *problem)
{
    if (!address->port)
        return true;
    int socket = address_listen(address, tls ? "--tls-listen" : "--listen", problem);
    if (socket < 0)
        return false;
    listener_add_port(ports->listener, socket, tls);
    node->endpoints[node->endpoint_count++] =
        (struct endpoint){tls ? "amqp/ssl" : "amqp", address, tls != NULL};
    log_info("pgque-amqp " PGQUE_AMQP_VERSION " is listening on %s:%u%s", address->host,
             address->port, tls ? " with TLS" : "");
    return true;
}

static bool open_http_port(struct ports *ports, struct node *node, const struct address *address,
                           const struct tls *tls, struct problem *problem)
{
    if (!address->port)
        return true;
    int socket = address_listen(address, tls ? "--https" : "--http", problem);
    if (socket < 0)
        return false;
    http_server_add_port(ports->http, socket, tls);
    node->endpoints[node->endpoint_count++] =
        (struct endpoint){tls ? "https" : "http", address, tls != NULL};
    return true;
}

bool ports_open_http(struct ports *ports, const struct server_settings *settings, struct node *node,
                     struct problem *problem)
{
    if (!ports->is_http_open)
        ports->is_http_open = open_http_port(ports, node, &settings->https, ports->tls, problem) &&
                              open_http_port(ports, node, &settings->http, NULL, problem);
    return ports->is_http_open;
}

bool ports_open_amqp(struct ports *ports, const struct server_settings *settings, struct node *node,
                     struct problem *problem)
{
    if (!ports->is_amqp_open)
        ports->is_amqp_open =
            open_amqp_port(ports, node, &settings->tls_listen, ports->tls, problem) &&
            open_amqp_port(ports, node, &settings->listen, NULL, problem);
    return ports->is_amqp_open;
}
