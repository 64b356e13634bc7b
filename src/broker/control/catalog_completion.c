#include "broker/control/catalog_completion.h"

#include "broker/topology/catalog.h"
#include "broker/topology/deletion.h"
#include "broker/topology/topology_events.h"

/* Whose reply waits for what follows from the change. */
static struct session *open_session(const struct change *change)
{
    return change->session && change->session->client ? change->session : NULL;
}

/* Deleting a vhost marks anew what may be marked already, and only the last failure clears that. */
static void complete_deletion(struct target *target, const struct change *change,
                              const char *failure)
{
    if (!failure && target->is_being_deleted)
        target_remove(target, open_session(change));
    else if (failure && target->ticket == change->ticket)
        target_keep(target, failure);
}

static struct binding *binding_of(const struct exchange *source, const struct change *change)
{
    const struct bytes *values = change->values;
    struct target *target = vhost_find_target(source->vhost, values[VALUE_TO_EXCHANGE].data[0],
                                              values[VALUE_DESTINATION]);
    struct binding *binding =
        target ? binding_find(source, target, values[VALUE_KEY], values[VALUE_ARGUMENTS]) : NULL;
    return binding && binding->ticket == change->ticket ? binding : NULL;
}

static void complete_binding(const struct exchange *source, const struct change *change,
                             const char *failure)
{
    struct binding *binding = binding_of(source, change);
    if (binding && failure && change->kind == CHANGE_CREATE_BINDING)
        binding_destroy(binding);
    else if (binding && change->kind == CHANGE_CREATE_BINDING)
        event_binding_created(binding, session_user_name(change->session));
    else if (binding && !failure && change->kind == CHANGE_DELETE_BINDING)
        binding_remove(binding, open_session(change));
}

static void complete_memory_route(struct exchange *source, const struct change *change,
                                  const char *failure)
{
    source->has_memory_route = !failure;
    map_for_each (binding, &source->bindings, struct binding) {
        if (binding->ticket == change->ticket && failure)
            binding_destroy(binding);
        else if (binding->ticket == change->ticket)
            event_binding_created(binding, session_user_name(change->session));
    }
}

static void complete_creation(struct target *target, const struct change *change,
                              const char *failure)
{
    target->was_refused = failure != NULL;
    if (failure)
        target_remove(target, NULL);
    else
        event_target_created(target, session_user_name(change->session));
}

static struct target *subject_of(const struct journal *journal, const struct change *change)
{
    if (change->queue_count)
        return change->queues[0]->deleted ? NULL : &change->queues[0]->target;
    const struct vhost *vhost =
        MAP_FIND(&journal->broker->vhosts, change->values[VALUE_VHOST], struct vhost);
    return vhost ? vhost_find_target(vhost, true, change->values[VALUE_NAME]) : NULL;
}

void catalog_complete(struct journal *journal, const struct change *change, const char *failure)
{
    if (change->session && change_is_deletion(change))
        change->session->open_deletions--;
    struct target *target = change->kind == CHANGE_CONFIGURE ? NULL : subject_of(journal, change);
    if (!target)
        return;
    if (change->kind == CHANGE_DELETE_QUEUE || change->kind == CHANGE_DELETE_EXCHANGE)
        complete_deletion(target, change, failure);
    else if (change->kind == CHANGE_CREATE_BINDING || change->kind == CHANGE_DELETE_BINDING)
        complete_binding(target_exchange(target), change, failure);
    else if (change->kind == CHANGE_ADD_MEMORY_ROUTE)
        complete_memory_route(target_exchange(target), change, failure);
    else
        complete_creation(target, change, failure);
}
