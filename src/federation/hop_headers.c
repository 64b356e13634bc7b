#include "federation/hop_headers.h"

#include "base/memory.h"
#include "base/timer.h"
#include "broker/message.h"

#define ORIGINAL_EXCHANGE_HEADER "x-original-exchange"
#define ORIGINAL_KEY_HEADER "x-original-routing-key"

/* Adds the array `name`, of `hop` and then the items `earlier`. Frees `hop`. */
static void add_hops(struct buffer *table, const char *name, struct buffer *hop,
                     struct bytes earlier)
{
    size_t array = table_begin_nested(table, name, 'A');
    array_add(table, (struct field){'F', buffer_bytes(hop)});
    buffer_add(table, earlier);
    buffer_end_length(table, array);
    buffer_free(hop);
}

static int64_t integer_in(struct field hop, const char *name)
{
    struct field field;
    int64_t value;
    return hop.tag == 'F' && table_find(hop.value, name, &field) && field_to_integer(field, &value)
               ? greater(0, lesser(value, INT32_MAX))
               : 0;
}

void hop_add_to_exchange_message(const struct link_ends *ends, const struct arrival *arrival,
                                 struct buffer *headers)
{
    struct buffer hop = {0};
    table_add_string(&hop, "uri", ends->uri);
    table_add_string(&hop, "exchange", ends->name);
    table_add_boolean(&hop, "redelivered", arrival->redelivered);
    if (ends->upstream.cluster_name.size)
        table_add_string(&hop, "cluster-name", ends->upstream.cluster_name);
    table_add_string(&hop, "vhost", ends->upstream.vhost);
    table_add_except(headers, arrival->headers,
                     (const char *const[]){RECEIVED_FROM_HEADER, RECEIPT_HEADER, NULL});
    add_hops(headers, RECEIVED_FROM_HEADER, &hop, hops_in(arrival->headers, RECEIVED_FROM_HEADER));
}

/* A message may go back and forth between queues for ever, so each link has one hop with a count.
 * Returns that count, and adds the other links' hops to `others`. */
static int64_t take_visits(const struct link_ends *ends, struct bytes hops, struct buffer *others)
{
    int64_t visits = 0;
    for (struct field hop; array_next(&hops, &hop);) {
        if (hop.tag == 'F' && bytes_equal(table_string(hop.value, "uri"), ends->uri) &&
            bytes_equal(table_string(hop.value, "queue"), ends->name))
            visits = integer_in(hop, "visit-count");
        else
            array_add(others, hop);
    }
    return visits;
}

/* CC is renamed, since on the default exchange it would name more queues. */
static void add_queue_headers(struct buffer *headers, struct bytes given, bool is_first_hop)
{
    struct bytes name;
    for (struct field field; table_next(&given, &name, &field);) {
        bool is_origin =
            bytes_are(name, ORIGINAL_EXCHANGE_HEADER) || bytes_are(name, ORIGINAL_KEY_HEADER);
        if (!bytes_are(name, RECEIVED_FROM_HEADER) && !bytes_are(name, RECEIPT_HEADER) &&
            !(is_origin && is_first_hop))
            table_add(headers, bytes_are(name, "CC") ? BYTES("x-original-cc") : name, field);
    }
}

void hop_add_to_queue_message(const struct link_ends *ends, const struct arrival *arrival,
                              struct buffer *headers)
{
    struct bytes hops = hops_in(arrival->headers, RECEIVED_FROM_HEADER);
    add_queue_headers(headers, arrival->headers, !hops.size);
    if (!hops.size) {
        table_add_string(headers, ORIGINAL_EXCHANGE_HEADER, arrival->exchange);
        table_add_string(headers, ORIGINAL_KEY_HEADER, arrival->routing_key);
    }
    struct buffer others = {0};
    struct buffer hop = {0};
    table_add_string(&hop, "uri", ends->uri);
    table_add_string(&hop, "queue", ends->name);
    table_add_boolean(&hop, "redelivered", arrival->redelivered);
    table_add_integer(&hop, "visit-count", 'l', take_visits(ends, hops, &others) + 1);
    add_hops(headers, RECEIVED_FROM_HEADER, &hop, buffer_bytes(&others));
    buffer_free(&others);
}

/* A binding travels against the messages, so it counts down from the strictest link so far. */
static int64_t hops_left(const struct link_ends *ends, struct bytes hops)
{
    struct field latest;
    if (hops_include(hops, ends->upstream))
        return 0;
    if (!array_next(&hops, &latest))
        return ends->max_hops;
    return lesser(integer_in(latest, "hops") - 1, ends->max_hops);
}

bool hop_add_to_binding(const struct link_ends *ends, char suffix, struct bytes arguments,
                        struct buffer *upstream_arguments)
{
    struct bytes hops = hops_in(arguments, BOUND_FROM_ARGUMENT);
    int64_t left = hops_left(ends, hops);
    if (left <= 0)
        return false;
    struct buffer hop = {0};
    table_add_string(&hop, "cluster-name", ends->downstream.cluster_name);
    table_add_string(&hop, "vhost", ends->downstream.vhost);
    char *exchange = format_text("%.*s:%.*s %c", PRINT_BYTES(ends->downstream.vhost),
                                 PRINT_BYTES(ends->name), suffix);
    table_add_string(&hop, "exchange", bytes_of_text(exchange));
    free(exchange);
    table_add_integer(&hop, "hops", 'I', left);
    table_add_except(upstream_arguments, arguments,
                     (const char *const[]){BOUND_FROM_ARGUMENT, NULL});
    add_hops(upstream_arguments, BOUND_FROM_ARGUMENT, &hop, hops);
    return true;
}
