#include "broker/session/admission.h"

#include "broker/limit.h"

struct outcome admission_check_connection(const struct vhost *vhost, const struct user *user)
{
    if (!user) /* the server itself, which is not counted */
        return DONE;
    size_t limit = limit_in(limits_of_vhost(vhost->broker, vhost->name), "max-connections");
    if (vhost->connection_count >= limit)
        return refuse(
            REPLY_NOT_ALLOWED,
            "access to vhost '%.*s' refused for user '%.*s': connection limit (%zu) is reached",
            PRINT_BYTES(vhost->name), PRINT_BYTES(user->name), limit);
    if (user->here.connections + user->elsewhere.connections >= user->limits.connections)
        return refuse(REPLY_NOT_ALLOWED,
                      "connection refused for user '%.*s': user connection limit (%zu) is reached",
                      PRINT_BYTES(user->name), user->limits.connections);
    return DONE;
}

struct outcome admission_check_channel(const struct client *client)
{
    const struct user *user = client->user;
    if (!client->is_counted ||
        user->here.channels + user->elsewhere.channels < user->limits.channels)
        return DONE;
    return refuse(REPLY_NOT_ALLOWED,
                  "number of channels opened for user '%.*s' has reached the maximum allowed user "
                  "limit of (%zu)",
                  PRINT_BYTES(user->name), user->limits.channels);
}

static void add(const struct client *client, int connections, int channels)
{
    if (!client->is_counted)
        return;
    client->vhost->connection_count += (size_t)connections;
    client->user->here.connections += (size_t)connections;
    client->user->here.channels += (size_t)channels;
    client->vhost->broker->user_count_changes += user_is_limited(client->user);
}

void admission_count(struct client *client)
{
    client->is_counted = client->user != NULL;
    add(client, 1, 0);
}

void admission_end(struct client *client)
{
    add(client, -1, 0);
}

void admission_add_channels(const struct client *client, int count)
{
    add(client, 0, count);
}
