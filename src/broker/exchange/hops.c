#include "broker/exchange/hops.h"

struct bytes hops_in(struct bytes table, const char *name)
{
    struct field field;
    return table_find(table, name, &field) && field.tag == 'A' ? field.value : NO_BYTES;
}

static bool has_string(struct bytes table, const char *name, struct bytes value)
{
    struct field field;
    return table_find(table, name, &field) && field_is_string(field) &&
           bytes_equal(field.value, value);
}

bool hops_include(struct bytes hops, struct place place)
{
    for (struct field hop; array_next(&hops, &hop);)
        if (hop.tag == 'F' && has_string(hop.value, "cluster-name", place.cluster_name) &&
            has_string(hop.value, "vhost", place.vhost))
            return true;
    return false;
}

bool hops_allow(struct bytes headers, int64_t max_hops, struct place next)
{
    struct bytes hops = hops_in(headers, RECEIVED_FROM_HEADER);
    int64_t count = 0;
    struct field hop;
    for (struct bytes rest = hops; array_next(&rest, &hop);)
        count++;
    return !count || (count < max_hops && !hops_include(hops, next));
}
