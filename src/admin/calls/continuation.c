#include "admin/calls/continuation.h"

static void translate(struct buffer *text, size_t start, const char *from, const char *to)
{
    for (size_t i = start; i < text->size; i++) {
        const char *found = strchr(from, text->data[i]);
        if (found)
            text->data[i] = (uint8_t)to[found - from];
    }
}

static void add_part(struct buffer *text, struct bytes part)
{
    buffer_add_u8(text, '.');
    size_t start = text->size;
    buffer_add_base64(text, part);
    translate(text, start, "+/=", "-_~");
}

char *continuation_format(const struct search_place *place, struct bytes queue)
{
    struct buffer parts = {0};
    if (place->detail || queue.size)
        add_part(&parts, place->detail ? bytes_of_text(place->detail) : NO_BYTES);
    if (queue.size)
        add_part(&parts, queue);
    char *text = format_text("%lld%.*s", (long long)place->id, PRINT_BYTES(buffer_bytes(&parts)));
    buffer_free(&parts);
    return text;
}

static struct bytes take_part(const char **text)
{
    struct bytes part = bytes_at(*text, strcspn(*text, "."));
    *text += part.size + ((*text)[part.size] == '.');
    return part;
}

static bool decode(struct bytes part, struct buffer *out)
{
    struct buffer base64 = {0};
    buffer_add(&base64, part);
    translate(&base64, 0, "-_~", "+/=");
    bool is_sound = buffer_add_from_base64(out, buffer_bytes(&base64));
    buffer_free(&base64);
    return is_sound;
}

bool continuation_parse(const char *text, struct search_place *place, struct buffer *queue)
{
    struct buffer detail = {0};
    bool is_sound = bytes_to_integer(take_part(&text), &place->id) && place->id >= 0 &&
                    decode(take_part(&text), &detail) && bytes_are_text(buffer_bytes(&detail)) &&
                    decode(take_part(&text), queue) && !*text;
    place->detail = detail.size ? format_text("%.*s", PRINT_BYTES(buffer_bytes(&detail))) : NULL;
    buffer_free(&detail);
    return is_sound;
}
