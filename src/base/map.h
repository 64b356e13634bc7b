/* An intrusive hash table from bytes to items, in order of insertion. Clients choose the keys, so
 * the hash is keyed with a secret. All zero is an empty map. */
#pragma once

#include <uthash.h>

#include "base/bytes.h"

struct map_node {
    UT_hash_handle hh;
};

struct map {
    struct map_node *first;
};

/* `key` must not be present, and its bytes must last until the node is removed. */
void map_add(struct map *map, struct map_node *node, struct bytes key);
void map_remove(struct map *map, struct map_node *node);
struct map_node *map_find(const struct map *map, struct bytes key);
size_t map_count(const struct map *map);

/* SipHash-1-3. */
uint64_t hash_bytes(const uint64_t key[2], struct bytes value);

static inline void *map_item(void *node, size_t offset)
{
    return node ? (char *)node - offset : NULL;
}

/* Items hold their `struct map_node` in a member called `node`. */
#define MAP_FIND(map, key, type) ((type *)map_item(map_find(map, key), offsetof(type, node)))
#define MAP_FIRST(map, type) ((type *)map_item((map)->first, offsetof(type, node)))

/* The body may remove or free `item`, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define map_for_each(item, map, type)                                                              \
    for (type *item = MAP_FIRST(map, type), *item##_next;                                          \
         item && (item##_next = map_item(item->node.hh.next, offsetof(type, node)), true);         \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
