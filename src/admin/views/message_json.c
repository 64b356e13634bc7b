#include "admin/views/message_json.h"

#include "base/iso_time.h"

static struct outcome encode(const json_t *object, struct bytes headers, struct buffer *encoded)
{
    struct properties properties = {0};
    uint8_t numbers[PROPERTY_COUNT][sizeof(uint64_t)];
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        const char *name = property_names[property];
        size_t width = property_widths[property];
        struct bytes value = headers;
        uint64_t number = 0;
        if (!json_object_get(object, name))
            continue;
        if (width) {
            TRY(member_unsigned(object, name, width == 1 ? UINT8_MAX : UINT64_MAX, &number));
            value = bytes_at(write_u64(numbers[property], number) - width, width);
        } else if (property != PROPERTY_HEADERS) {
            TRY(member_short_string(object, name, &value));
        }
        properties_set(&properties, property, value);
    }
    properties_encode(&properties, encoded);
    return DONE;
}

struct outcome properties_from_json(const struct broker *broker, const json_t *object,
                                    struct buffer *encoded)
{
    if (!json_is_object(object) && !(json_is_array(object) && !json_array_size(object)))
        return BAD_REQUEST("properties must be an object");
    struct buffer headers = {0};
    struct outcome outcome = member_table(broker, object, "headers", &headers);
    if (!outcome.code)
        outcome = encode(object, buffer_bytes(&headers), encoded);
    buffer_free(&headers);
    return outcome;
}

static json_t *json_from_property(enum property property, struct bytes value,
                                  json_string_fn *from_string)
{
    if (property == PROPERTY_HEADERS)
        return json_from_field((struct field){'F', value}, from_string);
    if (property_widths[property] == 0)
        return from_string(value);
    return json_from_unsigned(value.size == 1 ? value.data[0] : read_u64(value.data));
}

static json_t *properties_to_object(struct bytes encoded, json_string_fn *from_string)
{
    struct properties properties;
    properties_parse(encoded, &properties);
    json_t *object = json_object();
    for (enum property property = 0; property < PROPERTY_COUNT; property++)
        if (properties_have(&properties, property))
            json_object_set_new(
                object, property_names[property],
                json_from_property(property, properties.values[property], from_string));
    return object;
}

json_t *json_from_properties(struct bytes encoded)
{
    return read_u16(encoded.data) ? properties_to_object(encoded, json_from_bytes) : json_array();
}

json_t *json_from_listed(const struct listed_message *listed, size_t most_body_bytes)
{
    struct envelope envelope = message_envelope(listed->message);
    struct bytes whole = message_body(listed->message);
    struct bytes body = bytes_cut_between_characters(whole, most_body_bytes);
    size_t size = whole.size + listed->omitted_bytes;
    char time[ISO_TIME_SIZE];
    return json_pack("{s:I, s:s, s:s, s:I, s:o, s:o, s:o, s:o, s:o?, s:I, s:b}", "id",
                     (json_int_t)listed->id, "state", message_state_names[listed->state],
                     "published_at", iso_time_format(listed->published_at, time), "deliveries",
                     (json_int_t)listed->deliveries, "exchange", json_from_bytes(envelope.exchange),
                     "routing_key", json_from_bytes(envelope.routing_key), "properties",
                     properties_to_object(envelope.properties, json_from_bytes_exactly), "body",
                     json_base64(body), "body_text",
                     bytes_are_text(body) ? json_from_bytes(body) : NULL, "body_bytes",
                     (json_int_t)size, "body_truncated", body.size < size);
}

void json_set_payload(json_t *item, struct bytes payload, bool wants_base64)
{
    struct buffer base64 = {0};
    wants_base64 = wants_base64 || !bytes_are_utf8(payload);
    if (wants_base64) {
        buffer_add_base64(&base64, payload);
        payload = buffer_bytes(&base64);
    }
    json_object_set_new(item, "payload", json_stringn((const char *)payload.data, payload.size));
    json_object_set_new(item, "payload_encoding", json_string(wants_base64 ? "base64" : "string"));
    buffer_free(&base64);
}
