#include "base/map.h"
#include "test.h"

/* The key is the bytes 0 to 15, and the input the bytes from 0 up to its size. The hashes are those
 * of `openssl mac -macopt size:8 -macopt c-rounds:1 -macopt d-rounds:3 ... SIPHASH`. */
TEST(hash_is_siphash_1_3)
{
    const uint64_t key[2] = {0x0706050403020100, 0x0F0E0D0C0B0A0908};
    const uint64_t hashes[] = {
        0xABAC0158050FC4DC, 0xC9F49BF37D57CA93, 0x82CB9B024DC7D44D, 0x8BF80AB8E7DDF7FB,
        0xCF75576088D38328, 0xDEF9D52F49533B67, 0xC50D2B50C59F22A7, 0xD3927D989BB11140,
        0x369095118D299A8E, 0x25A48EB36C063DE4, 0x79DE85EE92FF097F, 0x70C118C1F94DC352,
        0x78A384B157B4D9A2, 0x306F760C1229FFA7, 0x605AA111C0F95D34, 0xD320D86D2A519956,
        0xCC4FDD1A7D908B66, 0x9CF2689063DBD80C,
    };
    uint8_t input[COUNT_OF(hashes)];
    for (size_t size = 0; size < COUNT_OF(hashes); size++) {
        input[size] = (uint8_t)size;
        EXPECT_NUMBER(hash_bytes(key, bytes_at(input, size)), hashes[size]);
    }
}

struct item {
    struct map_node node;
    uint32_t key;
};

TEST(map_finds_binary_keys_and_keeps_their_order)
{
    struct item items[1000] = {0};
    struct map map = {0};
    for (uint32_t i = 0; i < COUNT_OF(items); i++) {
        items[i].key = i;
        map_add(&map, &items[i].node, bytes_at(&items[i].key, sizeof i));
    }
    uint32_t next = 0;
    map_for_each (item, &map, struct item) {
        struct bytes key = bytes_at(&next, sizeof next);
        EXPECT(MAP_FIND(&map, key, struct item) == item);
        map_remove(&map, &item->node);
        EXPECT(map_find(&map, key) == NULL);
        next++;
    }
    EXPECT_NUMBER(next, COUNT_OF(items));
    EXPECT_NUMBER(map_count(&map), 0);
}
