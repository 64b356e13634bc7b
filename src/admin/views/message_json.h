/* A message's properties and payload as the management API writes them. */
#pragma once

#include "admin/http/members.h"
#include "broker/message_filter.h"
#include "codec/properties.h"

enum { LISTED_BODY_BYTES = 64 << 10 };

/* Adds to `encoded` the properties that an object names. */
struct outcome properties_from_json(const struct broker *broker, const json_t *object,
                                    struct buffer *encoded);

/* From valid properties: an object, or [] if there are none, as in RabbitMQ. */
json_t *json_from_properties(struct bytes encoded);

/* With the columns of pgque_amqp.messages() as keys. A body is cut to `most_body_bytes`, which is
 * usually LISTED_BODY_BYTES; `body_bytes` and `body_truncated` tell of that. */
json_t *json_from_listed(const struct listed_message *listed, size_t most_body_bytes);

/* Sets `payload` and `payload_encoding`: base64 if that is wanted, or the bytes are not UTF-8. */
void json_set_payload(json_t *item, struct bytes payload, bool wants_base64);
