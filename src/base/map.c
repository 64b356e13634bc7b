#include "base/map.h"

#include "base/memory.h"
#include "base/random.h"

static uint64_t rotate(uint64_t value, int bits)
{
    return value << bits | value >> (64 - bits);
}

static inline void sip_round(uint64_t v[4])
{
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32);
    v[2] += v[1];
    v[0] += v[3];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static inline void sip_absorb(uint64_t v[4], uint64_t word)
{
    v[3] ^= word;
    sip_round(v);
    v[0] ^= word;
}

uint64_t hash_bytes(const uint64_t key[2], struct bytes value)
{
    uint64_t v[4] = {key[0] ^ 0x736f6d6570736575U, key[1] ^ 0x646f72616e646f6dU,
                     key[0] ^ 0x6c7967656e657261U, key[1] ^ 0x7465646279746573U};
    uint64_t last = (uint64_t)value.size << 56;
    for (; value.size >= 8; value = bytes_after(value, 8))
        sip_absorb(v, __builtin_bswap64(read_u64(value.data)));
    for (size_t i = 0; i < value.size; i++)
        last |= (uint64_t)value.data[i] << (8 * i);
    sip_absorb(v, last);
    v[2] ^= 0xff;
    for (int i = 0; i < 3; i++)
        sip_round(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static unsigned secret_hash(struct bytes key)
{
    static uint64_t secret[2];
    if (!secret[0])
        random_fill(secret, sizeof secret);
    return (unsigned)hash_bytes(secret, key);
}

void map_add(struct map *map, struct map_node *node, struct bytes key)
{
    unsigned hash = secret_hash(key);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, map->first, key.data, (unsigned)key.size, hash, node);
}

void map_remove(struct map *map, struct map_node *node)
{
    HASH_DELETE(hh, map->first, node);
}

struct map_node *map_find(const struct map *map, struct bytes key)
{
    if (!map->first)
        return NULL;
    struct map_node *found = NULL;
    unsigned hash = secret_hash(key);
    HASH_FIND_BYHASHVALUE(hh, map->first, key.size ? key.data : NO_BYTES.data, (unsigned)key.size,
                          hash, found);
    return found;
}

size_t map_count(const struct map *map)
{
    return HASH_COUNT(map->first);
}
