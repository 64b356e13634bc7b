#include "admin/http/members.h"

#include <errno.h>
#include <inttypes.h>

/* Headers reach a consumer in one frame, of 128 KiB by default, with the other properties. */
enum { MOST_TABLE_KIB = 120 };

struct outcome member_flag(const json_t *object, const char *key, bool *flag)
{
    const json_t *value = json_object_get(object, key);
    *flag = json_is_true(value) || bytes_are(json_text(value), "true");
    if (!value || *flag || json_is_false(value) || bytes_are(json_text(value), "false"))
        return DONE;
    return BAD_REQUEST("%s must be true or false", key);
}

struct outcome member_short_string(const json_t *object, const char *key, struct bytes *text)
{
    const json_t *value = json_object_get(object, key);
    *text = json_text(value);
    if (!value || (json_is_string(value) && text->size <= UINT8_MAX))
        return DONE;
    return BAD_REQUEST("%s must be a string of at most 255 bytes", key);
}

struct outcome member_table(const struct broker *broker, const json_t *object, const char *key,
                            struct buffer *table)
{
    json_t *value = json_object_get(object, key);
    table->size = 0;
    /* Erlang writes an empty table as [], and Go as null. */
    if (!value || json_is_null(value) || (json_is_array(value) && !json_array_size(value)))
        return DONE;
    if (!json_is_object(value))
        return BAD_REQUEST("%s must be an object", key);
    if (!table_add_json(table, value))
        return BAD_REQUEST("a name in %s is longer than 255 bytes", key);
    if (table->size > (size_t)MOST_TABLE_KIB * 1024)
        return BAD_REQUEST("%s are larger than %d KiB", key, MOST_TABLE_KIB);
    enum table_fault fault = table_check(buffer_bytes(table), broker->limits.table_depth);
    return fault ? BAD_REQUEST("%s: %s", key, table_fault_text(fault)) : DONE;
}

struct outcome member_integer(const json_t *object, const char *key, int64_t most, int64_t *value)
{
    const json_t *given = json_object_get(object, key);
    if (!given)
        return DONE;
    *value = json_integer_value(given);
    if ((json_is_integer(given) || bytes_to_integer(json_text(given), value)) && *value >= 0 &&
        *value <= most)
        return DONE;
    return BAD_REQUEST("%s must be a whole number from 0 to %" PRId64, key, most);
}

static bool read_unsigned(const json_t *given, uint64_t *value)
{
    int64_t clamped = json_integer_value(given);
    if ((!json_is_integer(given) && !bytes_to_integer(json_text(given), &clamped)) || clamped < 0)
        return false;
    errno = 0;
    *value =
        json_is_integer(given) ? (uint64_t)clamped : strtoull(json_string_value(given), NULL, 10);
    return errno == 0;
}

struct outcome member_unsigned(const json_t *object, const char *key, uint64_t most,
                               uint64_t *value)
{
    const json_t *given = json_object_get(object, key);
    if (!given || (read_unsigned(given, value) && *value <= most))
        return DONE;
    return BAD_REQUEST("%s must be a whole number from 0 to %" PRIu64, key, most);
}

struct outcome members_require(const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        if (!json_object_get(object, *keys))
            return BAD_REQUEST("%s is missing", *keys);
    return DONE;
}
