#include "store/pg/values.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

enum { ARRAY_HEADER_SIZE = 20, BYTEA_OID = 17, TEXT_OID = 25, BIGINT_OID = 20, TID_OID = 27 };

#define POSTGRES_EPOCH_MS INT64_C(946684800000)

const int binary_formats[MAX_PARAMETERS] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

void parameter_bytes(struct parameters *parameters, struct bytes value)
{
    assert(parameters->count < MAX_PARAMETERS);
    parameters->values[parameters->count] = value.size ? (const char *)value.data : "";
    parameters->lengths[parameters->count++] = (int)value.size;
}

void parameter_integer(struct parameters *parameters, int64_t value)
{
    uint8_t *number = parameters->numbers[parameters->count];
    write_u64(number, (uint64_t)value);
    parameter_bytes(parameters, bytes_at(number, sizeof value));
}

void parameter_time(struct parameters *parameters, int64_t milliseconds)
{
    parameter_integer(parameters, (milliseconds - POSTGRES_EPOCH_MS) * 1000);
}

void parameter_owned(struct parameters *parameters, void *block, size_t size)
{
    assert(parameters->count < MAX_PARAMETERS);
    parameters->owned[parameters->count] = block;
    parameters->values[parameters->count] = block;
    parameters->lengths[parameters->count++] = (int)size;
}

void parameter_owned_text(struct parameters *parameters, char *text)
{
    parameter_owned(parameters, text, text ? strlen(text) : 0);
}

void parameter_set(struct parameters *parameters, const struct range_set *set)
{
    parameter_owned_text(parameters, set_to_text(set));
}

void parameters_free(struct parameters *parameters)
{
    for (int i = 0; i < parameters->count; i++)
        free(parameters->owned[i]);
    *parameters = (struct parameters){0};
}

static struct buffer *next_item(struct array *array)
{
    if (array->count++ == 0)
        buffer_extend(&array->encoded, ARRAY_HEADER_SIZE);
    return &array->encoded;
}

void array_add_text(struct array *array, struct bytes text)
{
    buffer_add_long_string(next_item(array), text);
}

void array_add_integer(struct array *array, int64_t value)
{
    write_u64(write_u32(buffer_extend(next_item(array), 12), sizeof value), (uint64_t)value);
}

void array_pad(struct array *array, uint32_t count)
{
    while (array->count < count)
        buffer_add_u32(next_item(array), UINT32_MAX);
}

size_t array_begin_item(struct array *array)
{
    return buffer_begin_length(next_item(array));
}

static void parameter_array(struct parameters *parameters, struct array *array, uint32_t type)
{
    if (array->count == 0)
        buffer_extend(&array->encoded, ARRAY_HEADER_SIZE);
    const uint32_t header[] = {1 /* dimension */, 0 /* flags */, type, array->count, 1 /* base */};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        write_u32(array->encoded.data + 4 * i, header[i]);
    parameter_owned(parameters, array->encoded.data, array->encoded.size);
    *array = (struct array){0};
}

void parameter_texts(struct parameters *parameters, struct array *array)
{
    parameter_array(parameters, array, TEXT_OID);
}

void parameter_blobs(struct parameters *parameters, struct array *array)
{
    parameter_array(parameters, array, BYTEA_OID);
}

void parameter_integers(struct parameters *parameters, struct array *array)
{
    parameter_array(parameters, array, BIGINT_OID);
}

void parameter_row_ids(struct parameters *parameters, struct array *array)
{
    parameter_array(parameters, array, TID_OID);
}

struct bytes row_bytes(struct row *row)
{
    int column = row->column++;
    assert(row->index < PQntuples(row->result) && column < PQnfields(row->result));
    return bytes_at(PQgetvalue(row->result, row->index, column),
                    (size_t)PQgetlength(row->result, row->index, column));
}

int64_t row_integer(struct row *row)
{
    struct bytes value = row_bytes(row);
    if (value.size == sizeof(int64_t))
        return (int64_t)read_u64(value.data);
    return value.size == sizeof(int32_t) ? (int32_t)read_u32(value.data) : value.data[0];
}

int64_t row_time(struct row *row)
{
    return row_integer(row) / 1000 + POSTGRES_EPOCH_MS;
}

/* A sender may choose any time, and those near infinity would overflow. */
int64_t row_exact_time(struct row *row)
{
    const int64_t farthest = INT64_MAX / 2;
    int64_t time = row_integer(row);
    return (time > farthest    ? farthest
            : time < -farthest ? -farthest
                               : time) +
           POSTGRES_EPOCH_MS * 1000;
}

void row_set(struct row *row, struct range_set *set)
{
    set_from_text(set, row_text(row));
}

struct integers row_integers(struct row *row)
{
    struct bytes value = row_bytes(row);
    if (value.size < ARRAY_HEADER_SIZE)
        return (struct integers){value.data, 0};
    return (struct integers){value.data + ARRAY_HEADER_SIZE, (value.size - ARRAY_HEADER_SIZE) / 12};
}

char *set_to_text(const struct range_set *set)
{
    enum { RANGE_TEXT_MAX = 48 };
    char *text = allocate(set->count * RANGE_TEXT_MAX + sizeof "{}");
    char *at = text;
    *at++ = '{';
    for (size_t i = 0; i < set->count; i++) {
        at += sprintf(at, "%s[%" PRId64 ",", i ? "," : "", set->ranges[i].start);
        if (set->ranges[i].end != RANGE_OPEN)
            at += sprintf(at, "%" PRId64, set->ranges[i].end);
        *at++ = ')';
    }
    memcpy(at, "}", sizeof "}");
    return text;
}

void set_from_text(struct range_set *set, const char *text)
{
    set->count = 0;
    for (const char *open = strchr(text, '['); open; open = strchr(open + 1, '[')) {
        char *at;
        int64_t start = strtoll(open + 1, &at, 10);
        if (*at == ',')
            range_set_add(set, start, at[1] == ')' ? RANGE_OPEN : strtoll(at + 1, NULL, 10));
    }
}
