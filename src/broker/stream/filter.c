#include "broker/stream/filter.h"

#include <stdlib.h>

#include "base/memory.h"

static int compare(const void *one, const void *other)
{
    return bytes_compare(*(const struct bytes *)one, *(const struct bytes *)other);
}

/* Counts the strings that the field is or holds, and puts them in `values` unless that is NULL. */
static size_t strings_of(struct field field, struct bytes *values)
{
    if (field.tag != 'A') {
        if (values)
            values[0] = field.value;
        return 1;
    }
    size_t count = 0;
    for (struct field item; array_next(&field.value, &item);) {
        if (values && field_is_string(item))
            values[count] = item.value;
        count += field_is_string(item);
    }
    return count;
}

struct stream_filter stream_filter_from(struct bytes arguments)
{
    struct stream_filter filter = {0};
    struct field field;
    if (!table_find(arguments, "x-stream-filter", &field) ||
        (field.tag != 'A' && !field_is_string(field)))
        return filter;
    filter.values = allocate((strings_of(field, NULL) + 1) * sizeof *filter.values);
    filter.count = strings_of(field, filter.values);
    qsort(filter.values, filter.count, sizeof *filter.values, compare);
    filter.matches_unfiltered = table_flag(arguments, "x-stream-match-unfiltered");
    return filter;
}

void stream_filter_free(struct stream_filter *filter)
{
    free(filter->values);
}

/* As on RabbitMQ, an empty value is the same as none. */
bool stream_filter_passes(const struct stream_filter *filter, const struct message *message)
{
    if (!filter->values)
        return true;
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    struct bytes value =
        table_string(properties_get(&properties, PROPERTY_HEADERS), "x-stream-filter-value");
    return (value.size == 0 && filter->matches_unfiltered) ||
           bsearch(&value, filter->values, filter->count, sizeof *filter->values, compare);
}
