#include "broker/session/access.h"

#include "broker/exchange/exchange.h"

static struct outcome check(const struct client *client, enum access access, const char *kind,
                            struct bytes name)
{
    if (!client->user || (client->grant && grant_allows(client->grant, access, name)))
        return DONE;
    return refuse(REPLY_ACCESS_REFUSED, "%s access to " RESOURCE " refused for user '%.*s'",
                  access_names[access], PRINT_RESOURCE(kind, name, client->vhost),
                  PRINT_BYTES(client->user->name));
}

struct outcome access_queue(const struct client *client, enum access access, struct bytes name)
{
    return check(client, access, "queue", name);
}

struct outcome access_exchange(const struct client *client, enum access access, struct bytes name)
{
    return check(client, access, "exchange", name.size ? name : BYTES("amq.default"));
}

struct outcome access_topic(const struct client *client, enum access access,
                            const struct exchange *exchange, struct bytes key)
{
    return exchange->type == &topic_exchange
               ? access_topic_named(client, access, exchange->target.name, key)
               : DONE;
}

struct outcome access_topic_named(const struct client *client, enum access access,
                                  struct bytes exchange, struct bytes key)
{
    if (!client->grant)
        return DONE;
    struct grant *topic = MAP_FIND(&client->grant->topics, exchange, struct grant);
    if (!topic || grant_allows(topic, access, key))
        return DONE;
    return refuse(
        REPLY_ACCESS_REFUSED, "%s access to topic '%.*s' in " RESOURCE " refused for user '%.*s'",
        access_names[access], PRINT_BYTES(key), PRINT_RESOURCE("exchange", exchange, client->vhost),
        PRINT_BYTES(client->user->name));
}
