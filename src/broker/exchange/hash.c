/* Consistent-hash exchanges, by weighted rendezvous hashing. A message's queue depends only on its
 * key and on the names and weights bound, so it is the same after a restart, and binding or
 * unbinding a queue moves only that queue's keys. */
#include <math.h>

#include "broker/exchange/route.h"

static const char *const hashed_names[] = {"correlation_id", "message_id", "timestamp", NULL};
static const enum property hashed_properties[] = {PROPERTY_CORRELATION_ID, PROPERTY_MESSAGE_ID,
                                                  PROPERTY_TIMESTAMP};

static struct outcome hash_check_arguments(const struct subject *subject, struct bytes arguments)
{
    TRY(check_string_argument(subject, "hash-header", arguments));
    TRY(check_string_argument(subject, "hash-property", arguments));
    struct field header;
    struct field property;
    if (!table_find(arguments, "hash-property", &property))
        return DONE;
    if (table_find(arguments, "hash-header", &header))
        return refuse(REPLY_PRECONDITION_FAILED,
                      "hash-header and hash-property are mutually exclusive");
    if (word_index(property.value, hashed_names) < 0)
        return refuse(REPLY_PRECONDITION_FAILED, "Unsupported property: %.*s",
                      PRINT_BYTES(property.value));
    return DONE;
}

static struct outcome hash_check_binding(const struct binding_request *request)
{
    struct bytes key = request->key;
    int64_t weight;
    if (!bytes_to_integer(key, &weight))
        return refuse(REPLY_PRECONDITION_FAILED, "The binding key must be an integer: <<\"%.*s\">>",
                      PRINT_BYTES(key));
    if (weight <= 0)
        return refuse(REPLY_PRECONDITION_FAILED, "The binding key must be greater than 0");
    return DONE;
}

static uint64_t hash_of(uint64_t seed, struct bytes value)
{
    return hash_bytes((const uint64_t[2]){seed, 0}, value);
}

static uint64_t hash_header(struct bytes headers, struct bytes wanted)
{
    struct field field;
    int64_t number;
    if (!table_find_bytes(headers, wanted, &field))
        return 0;
    return field_to_integer(field, &number) ? (uint64_t)number : hash_of(0, field.value);
}

static uint64_t hash_message(struct bytes arguments, const struct routing *routing)
{
    struct field field;
    int index = word_index(table_string(arguments, "hash-property"), hashed_names);
    if (table_find(arguments, "hash-header", &field) || /* or LavinMQ's name for it */
        (index < 0 && table_find(arguments, "x-hash-on", &field) && field_is_string(field)))
        return hash_header(properties_get(routing->properties, PROPERTY_HEADERS), field.value);
    return hash_of(0, index < 0 ? routing->keys.first
                                : properties_get(routing->properties, hashed_properties[index]));
}

static void hash_match(struct exchange *exchange, const struct routing *routing,
                       struct route *route)
{
    uint64_t seed = hash_message(exchange->arguments, routing);
    struct target *winner = NULL;
    double best = 0;
    map_for_each (binding, &exchange->bindings, struct binding) {
        int64_t weight = 1;
        bytes_to_integer(binding->key, &weight);
        double chance = ((double)(hash_of(seed, binding->target->name) >> 12) + 0.5) / 0x1p52;
        double score = (double)weight / -log(chance);
        if (score > best) {
            best = score;
            winner = binding->target;
        }
    }
    if (winner)
        route_reach(route, winner);
}

const struct exchange_type hash_exchange = {.name = "x-consistent-hash",
                                            .needs_plugin = true,
                                            .match = hash_match,
                                            .check_arguments = hash_check_arguments,
                                            .check_binding = hash_check_binding};
