/* Borrowed runs of bytes, and big-endian numbers. AMQP names may hold NUL, so they are never C
 * strings. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define NO_BYTES BYTES("")
/* The two arguments of a "%.*s". */
#define PRINT_BYTES(value) (int)(value).size, (const char *)(value).data

static inline struct bytes bytes_at(const void *data, size_t size)
{
    return size ? (struct bytes){data, size} : NO_BYTES;
}

static inline struct bytes bytes_of_text(const char *text)
{
    return bytes_at(text, strlen(text));
}

static inline bool bytes_start_with(struct bytes value, struct bytes prefix)
{
    return value.size >= prefix.size &&
           (prefix.size == 0 || memcmp(value.data, prefix.data, prefix.size) == 0);
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && bytes_start_with(a, b);
}

static inline bool bytes_are(struct bytes value, const char *text)
{
    return bytes_equal(value, bytes_of_text(text));
}

static inline struct bytes bytes_after(struct bytes value, size_t count)
{
    return (struct bytes){value.data + count, value.size - count};
}

static inline struct bytes bytes_without_order_mark(struct bytes text)
{
    const struct bytes mark = BYTES("\xEF\xBB\xBF");
    return bytes_start_with(text, mark) ? bytes_after(text, mark.size) : text;
}

/* Copies `value` to `out`, and returns the address after it. */
static inline uint8_t *bytes_put(uint8_t *out, struct bytes value)
{
    if (value.size)
        memcpy(out, value.data, value.size);
    return out + value.size;
}

int bytes_compare(struct bytes a, struct bytes b);

/* Reads an optional sign and decimal digits, and nothing else. Saturates on overflow. */
bool bytes_to_integer(struct bytes text, int64_t *value);

bool bytes_are_utf8(struct bytes value);

/* At most `most` bytes from the start. If it is UTF-8, no character is cut in two. */
struct bytes bytes_cut_between_characters(struct bytes text, size_t most);

/* Whether PostgreSQL's `text` can hold it: UTF-8 without NUL. */
bool bytes_are_text(struct bytes value);

static inline uint16_t read_u16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t read_u32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return be32toh(value);
}

static inline uint64_t read_u64(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return be64toh(value);
}

static inline uint8_t *write_u16(uint8_t *at, uint16_t value)
{
    value = htobe16(value);
    return mempcpy(at, &value, sizeof value);
}

static inline uint8_t *write_u32(uint8_t *at, uint32_t value)
{
    value = htobe32(value);
    return mempcpy(at, &value, sizeof value);
}

static inline uint8_t *write_u64(uint8_t *at, uint64_t value)
{
    value = htobe64(value);
    return mempcpy(at, &value, sizeof value);
}

/* AMQP's short string: `value` has at most 255 bytes. */
static inline uint8_t *write_short_string(uint8_t *at, struct bytes value)
{
    *at = (uint8_t)value.size;
    return bytes_put(at + 1, value);
}

/* Each of these moves the front of `input` to `taken`, or returns false if it is too short. */
static inline bool take_bytes(struct bytes *input, size_t count, struct bytes *taken)
{
    if (input->size < count)
        return false;
    *taken = (struct bytes){input->data, count};
    *input = bytes_after(*input, count);
    return true;
}

static inline bool take_short_string(struct bytes *input, struct bytes *taken)
{
    struct bytes length;
    return take_bytes(input, 1, &length) && take_bytes(input, length.data[0], taken);
}

static inline bool take_long_string(struct bytes *input, struct bytes *taken)
{
    struct bytes length;
    return take_bytes(input, 4, &length) && take_bytes(input, read_u32(length.data), taken);
}
