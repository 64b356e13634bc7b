/* A growing array of bytes. All zero is an empty buffer. */
#pragma once

#include "base/bytes.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);

/* Removes the first `count` bytes. */
void buffer_consume(struct buffer *buffer, size_t count);

/* Makes room for `extra` more bytes and returns where they go, without counting them. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || buffer->capacity - buffer->size < extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

/* Counts `extra` more bytes, for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t extra)
{
    uint8_t *at = buffer_reserve(buffer, extra);
    buffer->size += extra;
    return at;
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return bytes_at(buffer->data, buffer->size);
}

static inline void buffer_add(struct buffer *buffer, struct bytes value)
{
    bytes_put(buffer_extend(buffer, value.size), value);
}

static inline void buffer_add_u8(struct buffer *buffer, uint8_t value)
{
    *buffer_extend(buffer, 1) = value;
}

static inline void buffer_add_u32(struct buffer *buffer, uint32_t value)
{
    write_u32(buffer_extend(buffer, 4), value);
}

static inline void buffer_add_u64(struct buffer *buffer, uint64_t value)
{
    write_u64(buffer_extend(buffer, 8), value);
}

static inline void buffer_add_short_string(struct buffer *buffer, struct bytes value)
{
    write_short_string(buffer_extend(buffer, 1 + value.size), value);
}

static inline void buffer_add_long_string(struct buffer *buffer, struct bytes value)
{
    buffer_add_u32(buffer, (uint32_t)value.size);
    buffer_add(buffer, value);
}

/* Leaves room for a 32-bit length, which buffer_end_length sets to the bytes added in between. */
static inline size_t buffer_begin_length(struct buffer *buffer)
{
    buffer_add_u32(buffer, 0);
    return buffer->size;
}

static inline void buffer_end_length(struct buffer *buffer, size_t start)
{
    write_u32(buffer->data + start - 4, (uint32_t)(buffer->size - start));
}

/* Adds no NUL. */
void buffer_add_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_add_base64(struct buffer *buffer, struct bytes value);

/* Adds what `text` decodes to. Adds nothing and returns false unless it is padded base64. */
bool buffer_add_from_base64(struct buffer *buffer, struct bytes text);
