#include "broker/key_cache.h"

#include "base/memory.h"

enum { KEY_FOOTPRINT = sizeof(struct cached_key) + 32, SHARE_OF_MEMORY = 8 };

static struct cached_key *find(const struct key_cache *cache, const struct message_key *key)
{
    return MAP_FIND(key->is_message_id ? &cache->ids : &cache->headers,
                    bytes_at(key->digest, KEY_SIZE), struct cached_key);
}

static void forget(struct broker *broker, struct cached_key *cached)
{
    map_remove(cached->map, &cached->node);
    list_remove(&cached->in_broker);
    broker->cached_keys.count--;
    free(cached);
}

struct cached_key *key_cache_find(const struct broker *broker, const struct key_cache *cache,
                                  const struct message_key *key)
{
    struct cached_key *cached = find(cache, key);
    int64_t now = broker->clock.now;
    bool counts = cached && cached->expires_at > now &&
                  (!key->is_message_id || cached->taken_at + key->ttl > now);
    return counts ? cached : NULL;
}

void key_cache_remove(struct broker *broker, struct key_cache *cache, const struct message_key *key)
{
    struct cached_key *cached = find(cache, key);
    if (cached)
        forget(broker, cached);
}

static void make_room(struct broker *broker, struct map *map, int64_t kept)
{
    map_for_each (oldest, map, struct cached_key) {
        if (oldest->expires_at > broker->clock.now && (!kept || (int64_t)map_count(map) < kept))
            break;
        forget(broker, oldest);
    }
    if (broker->cached_keys.count > broker->meter.limit / SHARE_OF_MEMORY / KEY_FOOTPRINT)
        forget(broker, LIST_POP(&broker->cached_keys.by_age, struct cached_key, in_broker));
}

struct cached_key *key_cache_add(struct broker *broker, struct key_cache *cache,
                                 const struct message_key *key)
{
    struct map *map = key->is_message_id ? &cache->ids : &cache->headers;
    key_cache_remove(broker, cache, key);
    make_room(broker, map, key->kept);
    struct cached_key *cached = allocate(sizeof *cached);
    *cached = (struct cached_key){
        .map = map, .taken_at = broker->clock.now, .expires_at = broker->clock.now + key->ttl};
    memcpy(cached->digest, key->digest, KEY_SIZE);
    map_add(map, &cached->node, bytes_at(cached->digest, KEY_SIZE));
    list_append(&broker->cached_keys.by_age, &cached->in_broker);
    broker->cached_keys.count++;
    return cached;
}

void key_cache_clear_headers(struct broker *broker, struct key_cache *cache)
{
    map_for_each (cached, &cache->headers, struct cached_key)
        forget(broker, cached);
}

void key_cache_clear(struct broker *broker, struct key_cache *cache)
{
    key_cache_clear_headers(broker, cache);
    map_for_each (cached, &cache->ids, struct cached_key)
        forget(broker, cached);
}
