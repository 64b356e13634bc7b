#include "definitions/parse.h"

#include <string.h>

/* These take their part from the front of `rest`, which jansson has found to be valid and not too
 * deep. Each value is followed by at least a closing bracket. */

static uint8_t skip_separators(struct bytes *rest)
{
    while (strchr(" \t\r\n,:", *rest->data))
        *rest = (struct bytes){rest->data + 1, rest->size - 1};
    return *rest->data;
}

static json_t *take_scalar(struct bytes *rest)
{
    json_error_t end;
    json_t *value = json_loadb((const char *)rest->data, rest->size,
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
    *rest = (struct bytes){rest->data + end.position, rest->size - (size_t)end.position};
    return value;
}

static bool take_bracket(struct bytes *rest, uint8_t bracket)
{
    if (skip_separators(rest) != bracket)
        return false;
    *rest = (struct bytes){rest->data + 1, rest->size - 1};
    return true;
}

static json_t *take_value(struct bytes *rest)
{
    if (take_bracket(rest, '[')) {
        json_t *array = json_array();
        while (!take_bracket(rest, ']'))
            json_array_append_new(array, take_value(rest));
        return array;
    }
    if (!take_bracket(rest, '{'))
        return take_scalar(rest);
    json_t *object = json_object();
    while (!take_bracket(rest, '}')) {
        json_t *key = take_scalar(rest);
        json_t *value = take_value(rest);
        if (!json_object_get(object, json_string_value(key)))
            json_object_set(object, json_string_value(key), value);
        json_decref(key);
        json_decref(value);
    }
    return object;
}

/* jansson can only refuse a repeated key, or keep the last. */
json_t *definitions_parse(struct bytes text, json_error_t *error)
{
    json_t *document =
        json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, error);
    if (document || json_error_code(error) != json_error_duplicate_key)
        return document;
    json_t *with_last = json_loadb((const char *)text.data, text.size, 0, error);
    if (!with_last)
        return NULL;
    json_decref(with_last);
    return take_value(&text);
}
