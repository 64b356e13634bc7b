#include "supervisor/supervisor.h"

#include "broker/configuration.h"
#include "broker/vhost.h"

/* No timer is set for this: the cluster wakes the loop four times a second. */
enum { REVIEW_MS = 100 };

/* It is not metered: that could block the very publishes that would free it. */
enum { SHARE_OF_MEMORY = 8 };

void supervisor_init(struct supervisor *supervisor, struct links *links)
{
    *supervisor = (struct supervisor){.links = links, .broker = links->server->broker};
    supervisor->budget.limit = supervisor->broker->meter.limit / SHARE_OF_MEMORY;
    list_init(&supervisor->services);
}

void supervisor_add(struct supervisor *supervisor, struct service *service)
{
    list_append(&supervisor->services, &service->link);
}

static const struct vhost *find_ready(const struct supervisor *supervisor, struct bytes name)
{
    const struct vhost *vhost = MAP_FIND(&supervisor->broker->vhosts, name, struct vhost);
    return vhost && vhost->state == VHOST_READY ? vhost : NULL;
}

bool supervisor_has_vhost(const struct supervisor *supervisor, struct bytes name)
{
    return find_ready(supervisor, name) != NULL;
}

enum order supervisor_order(const struct supervisor *supervisor, struct bytes vhost, bool dials)
{
    const struct vhost *found = find_ready(supervisor, vhost);
    if (!found || found->is_being_deleted || !supervisor->conditions.holds_lease)
        return ORDER_ABORT;
    if (dials && !supervisor->conditions.may_dial)
        return ORDER_WITHHOLD;
    return supervisor->is_stopping ? ORDER_STOP : ORDER_RUN;
}

static void review_services(struct supervisor *supervisor)
{
    supervisor->reviewed_version = configuration_version(supervisor->broker);
    supervisor->review_at = supervisor->broker->clock.now + REVIEW_MS;
    supervisor->is_hurried = false;
    list_for_each (service, &supervisor->services, struct service, link)
        service->review(service);
}

void supervisor_review(struct supervisor *supervisor, struct conditions conditions)
{
    bool has_changed = conditions.holds_lease != supervisor->conditions.holds_lease ||
                       conditions.may_dial != supervisor->conditions.may_dial ||
                       configuration_version(supervisor->broker) != supervisor->reviewed_version;
    supervisor->conditions = conditions;
    if (has_changed || supervisor->is_hurried ||
        supervisor->broker->clock.now >= supervisor->review_at)
        review_services(supervisor);
}

void supervisor_hurry(struct supervisor *supervisor)
{
    supervisor->is_hurried = true;
}

void supervisor_stop(struct supervisor *supervisor)
{
    supervisor->is_stopping = true;
    review_services(supervisor);
}

bool supervisor_has_stopped(const struct supervisor *supervisor)
{
    list_for_each (service, &supervisor->services, struct service, link)
        if (!service->has_stopped(service))
            return false;
    return true;
}

void supervisor_free(struct supervisor *supervisor)
{
    for (struct service *service;
         (service = LIST_POP(&supervisor->services, struct service, link));)
        service->destroy(service);
}
