#include "broker/vhost.h"

struct vhost *vhost_find_ready(const struct broker *broker, struct bytes name)
{
    struct vhost *vhost = MAP_FIND(&broker->vhosts, name, struct vhost);
    return vhost && vhost->state == VHOST_READY && !broker->stopping ? vhost : NULL;
}

struct outcome not_found(const char *kind, struct bytes name, const struct vhost *vhost)
{
    return refuse(REPLY_NOT_FOUND, "no " RESOURCE, PRINT_RESOURCE(kind, name, vhost));
}

static const char *default_name = "/";

struct bytes default_vhost_name(void)
{
    return bytes_of_text(default_name);
}

void default_vhost_choose(const char *name)
{
    default_name = name;
}
