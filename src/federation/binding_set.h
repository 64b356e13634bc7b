/* The bindings that a link wants on its internal exchange, and the changes that the upstream has
 * still to be told. Downstream bindings that differ only in their targets share one. */
#pragma once

#include "base/list.h"
#include "base/map.h"

struct binding_set {
    struct map all;
    struct list changed;
};

struct binding_change {
    bool binds; /* or else unbinds */
    struct bytes key;
    struct bytes arguments;
};

void binding_set_init(struct binding_set *set);

/* Forgets all, and leaves it ready for use. */
void binding_set_clear(struct binding_set *set);

/* `difference` is 1 for a downstream binding that came, and -1 for one that went. */
void binding_set_count(struct binding_set *set, struct bytes key, struct bytes arguments,
                       int difference);

/* Has every binding sent once more, after the changes that are waiting. */
void binding_set_repeat(struct binding_set *set);

/* Passes on the next change, or returns false if there is none. Bindings come before unbindings, so
 * that a change of key leaves no gap, and an auto-delete exchange is not left without any. */
bool binding_set_send(struct binding_set *set,
                      void (*send)(void *context, const struct binding_change *change),
                      void *context);
