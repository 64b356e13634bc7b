#include "broker/session/client.h"

#include "broker/auth/user.h"

void client_open(struct client *client, const struct client_events *events, struct vhost *vhost,
                 struct user *user)
{
    *client = (struct client){.events = events, .vhost = vhost, .user = user};
    client->grant = user ? grant_find(user, vhost->name) : NULL;
    vhost->client_count++;
    list_init(&client->sessions);
    list_init(&client->exclusive_queues);
    list_append(&vhost->broker->clients, &client->link);
}

struct bytes client_user_name(const struct client *client)
{
    return client->user ? client->user->name : NO_BYTES;
}

char *client_name(const struct client *client)
{
    return client && client->events->name ? client->events->name(client) : format_text("%s", "");
}

void client_block(struct client *client, enum block_cause cause)
{
    if (!client->blocked)
        client->events->block(client, cause == BLOCKED_BY_MEMORY ? "low on memory"
                                                                 : "waiting for PostgreSQL");
    client->blocked |= cause;
}

void client_unblock(struct client *client, enum block_cause cause)
{
    if (client->blocked == cause)
        client->events->block(client, NULL);
    client->blocked &= ~(unsigned)cause;
}

void vhost_close_clients(struct vhost *vhost, const char *reason)
{
    vhost->is_closing_clients = true;
    list_for_each (client, &vhost->broker->clients, struct client, link)
        if (client->vhost == vhost)
            client->events->force_close(client, refuse(REPLY_CONNECTION_FORCED, "%s", reason));
    vhost->is_closing_clients = false;
}
