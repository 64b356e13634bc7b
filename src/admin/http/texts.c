#include "admin/http/texts.h"

#include "base/memory.h"

void texts_put(struct texts *texts, size_t index, struct buffer *text)
{
    texts->all = grow_array(texts->all, &texts->capacity, index + 1, sizeof *texts->all);
    while (texts->count <= index)
        texts->all[texts->count++] = (struct buffer){0};
    *buffer_reserve(text, 1) = '\0';
    texts->all[index] = *text;
    *text = (struct buffer){0};
}

void texts_free(struct texts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        buffer_free(&texts->all[i]);
    free(texts->all);
    *texts = (struct texts){0};
}

static int add_piece(const char *piece, size_t size, void *out)
{
    buffer_add(out, bytes_at(piece, size));
    return 0;
}

void text_add_json(struct buffer *out, const json_t *value)
{
    json_dump_callback(value, add_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

json_t *text_parse(const char *text, const char **end)
{
    json_error_t error;
    json_t *value = json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &error);
    if (end)
        *end = value ? text + error.position : NULL;
    return value;
}

const char *text_next_item(const char *at)
{
    return at && (at[0] == '[' || at[0] == ',') && at[1] != ']' ? at + 1 : NULL;
}
