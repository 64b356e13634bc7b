/* The keys that a queue or exchange in memory has taken. All caches together take at most an eighth
 * of the memory limit, beyond which the oldest key of any is forgotten. */
#pragma once

#include "broker/broker.h"
#include "broker/deduplication.h"

/* All zero is an empty one. */
struct key_cache {
    struct map ids;     /* by digest, oldest first */
    struct map headers; /* likewise */
};

struct cached_key {
    struct map_node node;
    struct list in_broker;
    struct map *map;
    uint8_t digest[KEY_SIZE];
    int64_t taken_at;
    int64_t expires_at;
    bool is_pending; /* its message is not yet committed */
};

/* NULL unless `key` is a duplicate. */
struct cached_key *key_cache_find(const struct broker *broker, const struct key_cache *cache,
                                  const struct message_key *key);

/* The result lasts until the next call for any cache. */
struct cached_key *key_cache_add(struct broker *broker, struct key_cache *cache,
                                 const struct message_key *key);
void key_cache_remove(struct broker *broker, struct key_cache *cache,
                      const struct message_key *key);
void key_cache_clear_headers(struct broker *broker, struct key_cache *cache);
void key_cache_clear(struct broker *broker, struct key_cache *cache);
