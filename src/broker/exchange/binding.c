#include "broker/exchange/binding.h"

#include "broker/queue/queue.h"
#include "broker/watcher.h"

enum { IDENTITY_KEY_OFFSET = sizeof(uint64_t) + 1 };

static struct buffer identity_of(const struct target *target, struct bytes key,
                                 struct bytes arguments)
{
    struct buffer identity = {0};
    buffer_add_u64(&identity, (uintptr_t)target);
    buffer_add_short_string(&identity, key);
    table_add_sorted(&identity, arguments);
    return identity;
}

struct binding *binding_find(const struct exchange *source, const struct target *target,
                             struct bytes key, struct bytes arguments)
{
    struct buffer identity = identity_of(target, key, arguments);
    struct binding *binding = MAP_FIND(&source->bindings, buffer_bytes(&identity), struct binding);
    buffer_free(&identity);
    return binding;
}

struct binding *binding_create(struct exchange *source, struct target *target, struct bytes key,
                               struct bytes arguments)
{
    struct binding *binding = allocate_zeroed(sizeof *binding);
    struct buffer identity = identity_of(target, key, arguments);
    binding->identity = bytes_copy(buffer_bytes(&identity));
    buffer_free(&identity);
    binding->key = (struct bytes){binding->identity.data + IDENTITY_KEY_OFFSET, key.size};
    binding->arguments = bytes_after(binding->identity, IDENTITY_KEY_OFFSET + key.size);
    source->vhost->broker->counts.bindings++;
    binding->source = source;
    binding->target = target;
    map_add(&source->bindings, &binding->node, binding->identity);
    list_append(&target->bindings, &binding->at_target);
    if (source->matcher->add)
        source->matcher->add(source, binding);
    if (source->target.watch)
        source->vhost->broker->watcher->binding_added(binding);
    return binding;
}

void binding_destroy(struct binding *binding)
{
    struct exchange *source = binding->source;
    if (source->target.watch)
        source->vhost->broker->watcher->binding_removed(binding);
    source->vhost->broker->counts.bindings--;
    free_log_note(&source->vhost->broker->freed, binding);
    map_remove(&source->bindings, &binding->node);
    if (source->matcher->remove)
        source->matcher->remove(source, binding);
    list_remove(&binding->at_target);
    bytes_free(binding->identity);
    free(binding);
}

struct target *vhost_find_target(const struct vhost *vhost, bool is_exchange, struct bytes name)
{
    if (is_exchange) {
        struct exchange *exchange = vhost_find_exchange(vhost, name);
        return exchange ? &exchange->target : NULL;
    }
    struct queue *queue = vhost_find_visible_queue(vhost, name);
    return queue ? &queue->target : NULL;
}
