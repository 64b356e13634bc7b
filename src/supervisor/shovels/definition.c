#include "supervisor/shovels/definition.h"

#include "definitions/shovel_check.h"

enum { RECONNECT_SECONDS = 5, MOST_RECONNECT_SECONDS = 86400, PREFETCH = 1000 };

static json_t *end_member(const json_t *value, const char *prefix, const char *rest)
{
    char *key = format_text("%s-%s", prefix, rest);
    json_t *member = json_object_get(value, key);
    free(key);
    return member;
}

/* The protocol "local" takes only the login and the vhost from a URI with a host. Nobody was
 * checked for access to that vhost, so it must log in as a client of that host would. */
static void drop_host(struct uri *uri)
{
    if (uri_is_local(uri))
        return;
    free(uri->host);
    uri->host = NULL;
    if (!uri->user)
        uri->user = format_text("guest");
    if (!uri->password)
        uri->password = format_text("guest");
}

static void add_uri(struct shovel_end *end, struct bytes text, bool is_local)
{
    struct problem problem;
    struct uri *uri = &end->uris[end->uri_count];
    if (!uri_parse(uri, text, &problem))
        return;
    end->uri_count++;
    if (is_local)
        drop_host(uri);
    char *shown = uri_without_credentials(text);
    json_array_append_new(end->shown_uris, json_from_bytes(bytes_of_text(shown)));
    free(shown);
}

static struct shovel_end read_end(const json_t *value, const char *prefix, json_t *uris)
{
    bool is_local = bytes_are(json_text(end_member(value, prefix, "protocol")), "local");
    struct shovel_end end = {.protocol = is_local ? "local" : "amqp091",
                             .uris = allocate((json_array_size(uris) + 1) * sizeof *end.uris),
                             .shown_uris = json_array(),
                             .queue = end_member(value, prefix, "queue"),
                             .exchange = end_member(value, prefix, "exchange"),
                             .key = end_member(value, prefix, "exchange-key")};
    for (size_t i = 0; i < json_array_size(uris); i++)
        add_uri(&end, json_text(json_array_get(uris, i)), is_local);
    json_decref(uris);
    return end;
}

static bool dials(const struct shovel_end *end)
{
    for (size_t i = 0; i < end->uri_count; i++)
        if (!uri_is_local(&end->uris[i]))
            return true;
    return false;
}

static void add_queue(struct setup *setup, const json_t *value, const char *prefix)
{
    amqp_queue_declare_t declare = {.queue = to_amqp(json_text(end_member(value, prefix, "queue"))),
                                    .passive =
                                        json_is_true(end_member(value, prefix, "predeclared")),
                                    .durable = true};
    struct buffer arguments = {0};
    table_add_json(&arguments, end_member(value, prefix, "queue-args"));
    if (declare.passive)
        setup_add(setup, AMQP_QUEUE_DECLARE_METHOD, &declare, NO_BYTES);
    else
        setup_add_unless_found(setup, AMQP_QUEUE_DECLARE_METHOD, &declare,
                               buffer_bytes(&arguments));
    buffer_free(&arguments);
}

static void add_bound_queue(struct setup *setup, const struct shovel_end *end)
{
    setup_add(setup, AMQP_QUEUE_DECLARE_METHOD,
              &(amqp_queue_declare_t){.queue = to_amqp(NO_BYTES), .exclusive = true}, NO_BYTES);
    setup_add(setup, AMQP_QUEUE_BIND_METHOD,
              &(amqp_queue_bind_t){.queue = to_amqp(NO_BYTES),
                                   .exchange = to_amqp(json_text(end->exchange)),
                                   .routing_key = to_amqp(json_text(end->key))},
              NO_BYTES);
}

/* RabbitMQ accepts any number. */
static double number_up_to(const json_t *number, double most, double if_absent)
{
    double value = number ? json_number_value(number) : if_absent;
    return value < 0 ? 0 : value > most ? most : value;
}

static void read_settings(struct shovel_definition *definition)
{
    const json_t *value = definition->value;
    const json_t *limit = shovel_member(value, "src-delete-after");
    struct bytes ack_mode = json_bytes(value, "ack-mode");
    table_add_json(&definition->consumer_arguments, json_object_get(value, "src-consumer-args"));
    definition->settings = (struct shovel_settings){
        .queue = json_text(definition->source.queue),
        .consumer_tag = json_bytes(value, "src-consumer-name"),
        .consumer_arguments = buffer_bytes(&definition->consumer_arguments),
        .prefetch = (uint16_t)number_up_to(shovel_member(value, "src-prefetch-count"), UINT16_MAX,
                                           PREFETCH),
        .ack_mode = bytes_are(ack_mode, "no-ack")       ? SHOVEL_NO_ACK
                    : bytes_are(ack_mode, "on-publish") ? SHOVEL_ON_PUBLISH
                                                        : SHOVEL_ON_CONFIRM,
        .unroutable = definition->target.queue ? SHOVEL_RETRY_UNROUTABLE : SHOVEL_IGNORE_UNROUTABLE,
        .limit = json_is_integer(limit)                        ? SHOVEL_UNTIL_COUNT
                 : bytes_are(json_text(limit), "queue-length") ? SHOVEL_UNTIL_LENGTH
                                                               : SHOVEL_UNLIMITED,
        .count = (uint64_t)json_integer_value(limit),
        .retry_ms = definition->reconnect_ms};
    if (definition->source.queue)
        add_queue(&definition->settings.source_setup, value, "src");
    else
        add_bound_queue(&definition->settings.source_setup, &definition->source);
    if (definition->target.queue)
        add_queue(&definition->settings.target_setup, value, "dest");
}

static void encode_properties(const json_t *object, struct buffer *encoded)
{
    struct properties properties = {0};
    uint8_t numbers[PROPERTY_COUNT][sizeof(uint64_t)];
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        const json_t *value = json_object_get(object, property_names[property]);
        size_t width = property_widths[property];
        uint8_t *end = write_u64(numbers[property], (uint64_t)json_integer_value(value));
        if (value)
            properties_set(&properties, property,
                           width ? bytes_at(end - width, width) : json_text(value));
    }
    if (properties.flags)
        properties_encode(&properties, encoded);
}

void shovel_definition_read(struct shovel_definition *definition, json_t *parameter)
{
    json_t *value = json_object_get(parameter, "value");
    double delay = number_up_to(json_object_get(value, "reconnect-delay"), MOST_RECONNECT_SECONDS,
                                RECONNECT_SECONDS);
    *definition = (struct shovel_definition){
        .parameter = json_incref(parameter),
        .value = value,
        .vhost = json_bytes(parameter, "vhost"),
        .name = json_bytes(parameter, "name"),
        .source = read_end(value, "src", shovel_uris(value, "src-uri")),
        .target = read_end(value, "dest", shovel_uris(value, "dest-uri")),
        .reconnect_ms = (int64_t)(delay * 1000),
        .adds_forward_headers = json_is_true(shovel_member(value, "dest-add-forward-headers")),
        .adds_timestamp = json_is_true(shovel_member(value, "dest-add-timestamp-header"))};
    definition->dials = dials(&definition->source) || dials(&definition->target);
    encode_properties(shovel_member(value, "dest-publish-properties"), &definition->properties);
    read_settings(definition);
}

static void end_free(struct shovel_end *end)
{
    for (size_t i = 0; i < end->uri_count; i++)
        uri_free(&end->uris[i]);
    free(end->uris);
    json_decref(end->shown_uris);
}

void shovel_definition_free(struct shovel_definition *definition)
{
    end_free(&definition->source);
    end_free(&definition->target);
    setup_free(&definition->settings.source_setup);
    setup_free(&definition->settings.target_setup);
    buffer_free(&definition->consumer_arguments);
    buffer_free(&definition->properties);
    json_decref(definition->parameter);
}
