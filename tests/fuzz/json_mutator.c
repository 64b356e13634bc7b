/* Mutates the JSON object with which an input ends, and keeps it JSON. Changing bytes rarely does,
 * and jansson, which is not instrumented, gives libFuzzer nothing to steer by. */
#include "codec/json.h"
#include "target.h"

/* The names are libFuzzer's. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

enum { MOST_TEXT = 600, MOST_TRIES = 8 };

/* From nothing, libFuzzer makes a word of the dictionary about one time in four. */
static json_t *mutated_text(struct bytes text)
{
    uint8_t space[MOST_TEXT];
    text = bytes_cut_between_characters(text, sizeof space);
    size_t size = 0;
    for (int i = 0; i < MOST_TRIES && (size < 2 || !bytes_are_text(bytes_at(space, size))); i++) {
        bytes_put(space, text);
        size = LLVMFuzzerMutate(space, text.size, sizeof space);
    }
    return json_from_bytes(bytes_at(space, size));
}

static void *any_member(json_t *object, unsigned *seed)
{
    void *at = json_object_iter(object);
    for (unsigned left = at ? draw(seed, (unsigned)json_object_size(object)) : 0; left; left--)
        at = json_object_iter_next(object, at);
    return at;
}

static size_t any_index(const json_t *array, unsigned *seed)
{
    return json_array_size(array) ? draw(seed, (unsigned)json_array_size(array)) : 0;
}

static json_t *any_container(json_t *root, unsigned *seed)
{
    while (draw(seed, 6)) {
        json_t *child = json_is_array(root) ? json_array_get(root, any_index(root, seed))
                                            : json_object_iter_value(any_member(root, seed));
        if (json_is_array(child) || json_is_object(child))
            root = child;
    }
    return root;
}

static json_t *new_value(json_t *root, json_t *old, unsigned *seed)
{
    static const char *const values[] = {"null",
                                         "true",
                                         "false",
                                         "[]",
                                         "{}",
                                         "\"\"",
                                         "0",
                                         "1",
                                         "-1",
                                         "255",
                                         "256",
                                         "65536",
                                         "0.5",
                                         "1e300",
                                         "-1e300",
                                         "2147483648",
                                         "4294967296",
                                         "9223372036854775807",
                                         "-9223372036854775808",
                                         "\"9223372036854775808\""};
    switch (draw(seed, 8)) {
    case 0:
        return json_deep_copy(any_container(root, seed));
    case 1:
        return json_pack("[O*]", old);
    case 2:
        return mutated_text(NO_BYTES);
    case 3:
    case 4:
        return mutated_text(json_text(old));
    default:
        return json_loads(values[draw(seed, COUNT_OF(values))], JSON_DECODE_ANY, NULL);
    }
}

static void mutate_array(json_t *root, json_t *array, unsigned *seed)
{
    size_t index = any_index(array, seed);
    json_t *old = json_array_get(array, index);
    unsigned way = draw(seed, 4);
    if (way == 0)
        json_array_remove(array, index);
    else if (way == 1)
        json_array_set_new(array, index, new_value(root, old, seed));
    else
        json_array_append_new(array, way == 2 ? json_deep_copy(old) : new_value(root, old, seed));
}

static void mutate_object(json_t *root, json_t *object, unsigned *seed)
{
    void *member = any_member(object, seed);
    json_t *old = json_object_iter_value(member);
    unsigned way = member ? draw(seed, 6) : 0;
    json_t *key = way < 2 ? mutated_text(NO_BYTES) : json_string(json_object_iter_key(member));
    if (way == 2)
        json_object_del(object, json_string_value(key));
    else
        json_object_set_new(object, json_string_value(key),
                            way == 1 ? json_deep_copy(old) : new_value(root, old, seed));
    json_decref(key);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    char *text = draw(&seed, 4) ? memchr(data, '{', size) : NULL;
    size_t start = text ? (size_t)(text - (char *)data) : size;
    json_t *root = text && start < most ? json_loadb(text, size - start, 0, NULL) : NULL;
    if (!root)
        return LLVMFuzzerMutate(data, size, most);
    json_t *container = any_container(root, &seed);
    (json_is_array(container) ? mutate_array : mutate_object)(root, container, &seed);
    size_t written = json_dumpb(root, text, most - start, JSON_COMPACT);
    json_decref(root);
    return written <= most - start ? start + written : size;
}
