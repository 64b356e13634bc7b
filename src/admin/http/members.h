/* The members of a request's body, in the forms that RabbitMQ's tools send. */
#pragma once

#include "broker/broker.h"
#include "broker/outcome.h"
#include "codec/json.h"

/* A refusal that is answered with 400. */
#define BAD_REQUEST(...) refuse(REPLY_PRECONDITION_FAILED, __VA_ARGS__)

/* These read one member of a body. One that is absent is false or empty. */
struct outcome member_flag(const json_t *object, const char *key, bool *flag);
struct outcome member_short_string(const json_t *object, const char *key, struct bytes *text);
struct outcome member_table(const struct broker *broker, const json_t *object, const char *key,
                            struct buffer *table);

/* From a number or its digits. Leaves `value` as it is if the member is absent. */
struct outcome member_integer(const json_t *object, const char *key, int64_t most, int64_t *value);

/* The same, but a string of digits that is too large is refused, and not taken as the greatest. */
struct outcome member_unsigned(const json_t *object, const char *key, uint64_t most,
                               uint64_t *value);

/* `keys` ends with NULL. */
struct outcome members_require(const json_t *object, const char *const *keys);
