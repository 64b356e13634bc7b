#include "supervisor/shovels/forward.h"

#include "broker/configuration.h"
#include "broker/message.h"

#define ROUTE_HEADER "x-shovelled"
#define TIMESTAMP_HEADER "x-shovelled-timestamp"

struct hop {
    const struct shovel_definition *definition;
    const struct broker *broker;
    size_t source_uri, target_uri;
};

static void add_if_given(struct buffer *table, const char *name, const json_t *text)
{
    if (text)
        table_add_string(table, name, json_text(text));
}

static void add_hop(struct buffer *array, const struct hop *hop)
{
    const struct shovel_end *source = &hop->definition->source;
    const struct shovel_end *target = &hop->definition->target;
    buffer_add_u8(array, 'F');
    size_t start = buffer_begin_length(array);
    table_add_string(array, "shovelled-by", bytes_of_text(configuration_cluster_name(hop->broker)));
    table_add_string(array, "shovel-type", BYTES("dynamic"));
    table_add_string(array, "shovel-name", hop->definition->name);
    table_add_string(array, "shovel-vhost", hop->definition->vhost);
    add_if_given(array, "src-uri", json_array_get(source->shown_uris, hop->source_uri));
    add_if_given(array, "dest-uri", json_array_get(target->shown_uris, hop->target_uri));
    add_if_given(array, "src-queue", source->queue);
    add_if_given(array, "src-exchange", source->exchange);
    if (source->exchange)
        table_add_string(array, "src-exchange-key", json_text(source->key));
    add_if_given(array, "dest-exchange", target->exchange);
    add_if_given(array, "dest-exchange-key", target->key);
    add_if_given(array, "dest-queue", target->queue);
    buffer_end_length(array, start);
}

/* The latest hop comes first. */
static void add_route(struct buffer *table, struct bytes own, const struct hop *hop)
{
    size_t array = table_begin_nested(table, ROUTE_HEADER, 'A');
    add_hop(table, hop);
    struct field earlier;
    if (table_find(own, ROUTE_HEADER, &earlier) && earlier.tag == 'A')
        buffer_add(table, earlier.value);
    buffer_end_length(table, array);
}

static void add_headers(struct buffer *table, struct bytes own, const struct hop *hop)
{
    const struct shovel_definition *definition = hop->definition;
    const char *replaced[4] = {RECEIPT_HEADER};
    size_t count = 1;
    if (definition->adds_forward_headers)
        replaced[count++] = ROUTE_HEADER;
    if (definition->adds_timestamp)
        replaced[count++] = TIMESTAMP_HEADER;
    table_add_except(table, own, replaced);
    if (definition->adds_forward_headers)
        add_route(table, own, hop);
    if (definition->adds_timestamp)
        table_add_integer(table, TIMESTAMP_HEADER, 'l',
                          clock_wall_time(&hop->broker->clock) / 1000);
}

static void replace_properties(struct properties *properties, struct bytes encoded)
{
    struct properties given;
    properties_parse(encoded, &given);
    for (enum property property = 0; property < PROPERTY_COUNT; property++)
        if (properties_have(&given, property))
            properties_set(properties, property, given.values[property]);
}

static bool changes_headers(const struct shovel_definition *definition, struct bytes encoded)
{
    return definition->adds_forward_headers || definition->adds_timestamp ||
           (encoded.size &&
            memmem(encoded.data, encoded.size, RECEIPT_HEADER, strlen(RECEIPT_HEADER)));
}

/* Headers that cannot be read stay as they are. */
static void change_properties(const struct hop *hop, struct shovel_publish *publish)
{
    const struct shovel_definition *definition = hop->definition;
    struct properties properties;
    struct buffer headers = {0};
    properties_parse(publish->properties, &properties);
    replace_properties(&properties, buffer_bytes(&definition->properties));
    struct bytes own = properties_get(&properties, PROPERTY_HEADERS);
    if (changes_headers(definition, own) &&
        table_check(own, (unsigned)hop->broker->limits.table_depth) == TABLE_VALID) {
        add_headers(&headers, own, hop);
        properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&headers));
    }
    properties_encode(&properties, publish->space);
    publish->properties = buffer_bytes(publish->space);
    buffer_free(&headers);
}

void shovel_forward(const struct shovel_definition *definition, const struct broker *broker,
                    size_t source_uri, size_t target_uri, struct shovel_publish *publish)
{
    const struct shovel_end *target = &definition->target;
    if (target->queue || target->exchange)
        publish->exchange = json_text(target->exchange);
    if (target->queue || target->key)
        publish->routing_key = json_text(target->queue ? target->queue : target->key);
    if (definition->properties.size || changes_headers(definition, publish->properties))
        change_properties(&(struct hop){definition, broker, source_uri, target_uri}, publish);
}
