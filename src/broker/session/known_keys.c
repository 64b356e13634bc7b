#include "broker/session/known_keys.h"

#include "base/buffer.h"
#include "base/memory.h"

struct known_key {
    struct map_node node;
    struct buffer name;
    bool for_good;
    unsigned trial;
};

static struct buffer name_of(const struct key_check *check)
{
    struct buffer name = {0};
    buffer_add(&name, check->queue ? BYTES("q") : BYTES("e"));
    buffer_add(&name, bytes_at(check->key.digest, KEY_SIZE));
    buffer_add(&name, check->name);
    return name;
}

static struct known_key *find(const struct known_keys *known, const struct key_check *check)
{
    struct buffer name = name_of(check);
    struct known_key *key = MAP_FIND(&known->duplicates, buffer_bytes(&name), struct known_key);
    buffer_free(&name);
    return key;
}

bool known_keys_have(const struct known_keys *known, const struct key_check *check)
{
    const struct known_key *key = find(known, check);
    return key && (key->for_good || key->trial == known->trial);
}

void known_keys_add(struct known_keys *known, const struct key_check *check, bool for_good)
{
    struct known_key *key = find(known, check);
    if (!key) {
        key = allocate_zeroed(sizeof *key);
        key->name = name_of(check);
        map_add(&known->duplicates, &key->node, buffer_bytes(&key->name));
    }
    key->for_good |= for_good;
    key->trial = known->trial;
}

void known_keys_clear(struct known_keys *known)
{
    map_for_each (key, &known->duplicates, struct known_key) {
        map_remove(&known->duplicates, &key->node);
        buffer_free(&key->name);
        free(key);
    }
    known->is_asked = false;
}
