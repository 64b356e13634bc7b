#include "base/buffer.h"

#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

enum { FIRST_CAPACITY = 256 };

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->size + extra;
    buffer->data = grow_array(buffer->data, &buffer->capacity,
                              needed < FIRST_CAPACITY ? FIRST_CAPACITY : needed, 1);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_consume(struct buffer *buffer, size_t count)
{
    buffer->size -= count;
    if (count && buffer->size)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

void buffer_add_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf((char *)buffer_reserve(buffer, length + 1), length + 1, format, arguments);
    va_end(arguments);
    buffer->size += length;
}

void buffer_add_base64(struct buffer *buffer, struct bytes value)
{
    uint8_t *out = buffer_reserve(buffer, (value.size + 2) / 3 * 4 + 1);
    buffer->size += (size_t)EVP_EncodeBlock(out, value.data, (int)value.size);
}

bool buffer_add_from_base64(struct buffer *buffer, struct bytes text)
{
    if (text.size == 0)
        return true;
    size_t whole = text.size / 4 * 3;
    const uint8_t *padding = memchr(text.data, '=', text.size);
    size_t padded = padding ? (size_t)(text.data + text.size - padding) : 0;
    if (text.size % 4 != 0 || padded > 2 || (padded && text.data[text.size - 1] != '=') ||
        EVP_DecodeBlock(buffer_reserve(buffer, whole), text.data, (int)text.size) != (int)whole)
        return false;
    buffer->size += whole - padded;
    return true;
}
