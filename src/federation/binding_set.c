#include "federation/binding_set.h"

#include "base/buffer.h"

struct wanted_binding {
    struct map_node node;
    struct list changed;
    struct buffer identity; /* the key as a short string, and the arguments */
    int64_t count;
    bool is_bound;
};

void binding_set_init(struct binding_set *set)
{
    set->all = (struct map){0};
    list_init(&set->changed);
}

static void forget(struct binding_set *set, struct wanted_binding *binding)
{
    map_remove(&set->all, &binding->node);
    list_remove(&binding->changed);
    buffer_free(&binding->identity);
    free(binding);
}

void binding_set_clear(struct binding_set *set)
{
    map_for_each (binding, &set->all, struct wanted_binding)
        forget(set, binding);
}

static struct wanted_binding *find_or_add(struct binding_set *set, struct bytes key,
                                          struct bytes arguments)
{
    struct buffer identity = {0};
    buffer_add_short_string(&identity, key);
    buffer_add(&identity, arguments);
    struct wanted_binding *binding =
        MAP_FIND(&set->all, buffer_bytes(&identity), struct wanted_binding);
    if (binding) {
        buffer_free(&identity);
        return binding;
    }
    binding = allocate(sizeof *binding);
    *binding = (struct wanted_binding){.identity = identity};
    list_init(&binding->changed);
    map_add(&set->all, &binding->node, buffer_bytes(&identity));
    return binding;
}

void binding_set_count(struct binding_set *set, struct bytes key, struct bytes arguments,
                       int difference)
{
    struct wanted_binding *binding = find_or_add(set, key, arguments);
    binding->count += difference;
    list_remove(&binding->changed);
    if (binding->count && !binding->is_bound)
        list_insert_after(&set->changed, &binding->changed);
    else if (!binding->count && binding->is_bound)
        list_append(&set->changed, &binding->changed);
    else if (!binding->count)
        forget(set, binding);
}

void binding_set_repeat(struct binding_set *set)
{
    map_for_each (binding, &set->all, struct wanted_binding)
        list_enlist(&set->changed, &binding->changed);
}

bool binding_set_send(struct binding_set *set,
                      void (*send)(void *context, const struct binding_change *change),
                      void *context)
{
    struct wanted_binding *binding = LIST_POP(&set->changed, struct wanted_binding, changed);
    if (!binding)
        return false;
    binding->is_bound = binding->count > 0;
    struct binding_change change = {.binds = binding->is_bound,
                                    .arguments = buffer_bytes(&binding->identity)};
    take_short_string(&change.arguments, &change.key);
    send(context, &change);
    if (!change.binds)
        forget(set, binding);
    return true;
}
