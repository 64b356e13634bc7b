/* Which of a queue's messages are meant: docs/messages.md. It is matched here for messages in
 * memory, and handed to SQL for stored ones; the two must agree. */
#pragma once

#include <jansson.h>

#include "base/log.h"
#include "broker/message.h"

enum message_state {
    MESSAGE_READY,
    MESSAGE_UNACKED,
    MESSAGE_WAITING, /* for a retry, or at a delayed exchange */
    MESSAGE_DONE,
    MESSAGE_STATE_COUNT
};

extern const char *const message_state_names[MESSAGE_STATE_COUNT];

bool message_state_parse(struct bytes name, enum message_state *state);

/* A message with what its queue knows of it. */
struct listed_message {
    int64_t id;
    enum message_state state;
    int64_t published_at; /* in microseconds since 1970 */
    uint32_t deliveries;
    const struct message *message;
    size_t omitted_bytes; /* of the body, which `message` lacks at its end */
};

enum filter_text {
    FILTER_CONTAINS, /* bytes of the body */
    FILTER_ROUTING_KEY,
    FILTER_HEADER, /* NAME, NAME=VALUE or NAME:VALUE */
    FILTER_MESSAGE_ID,
    FILTER_CORRELATION_ID,
    FILTER_TEXT_COUNT
};

/* A message must meet every condition that is given. */
struct message_filter {
    json_t *source;                        /* owns the texts */
    unsigned states;                       /* a bit for each message_state; 0 if none was named */
    struct bytes texts[FILTER_TEXT_COUNT]; /* `data` is NULL for one that is not given */
    int64_t since; /* as `published_at`, which may equal either; INT64_MIN if not given */
    int64_t until; /* INT64_MAX if not given */
    bool has_ids;
    int64_t *ids; /* ascending, without repeats */
    size_t id_count;
};

/* Reads `ids`, `state`, `contains`, `routing_key`, `header`, `message_id`, `correlation_id`,
 * `since` and `until`, and keeps a reference to `object`. Any other key is refused unless it is
 * among `other_keys`, which ends with NULL. message_filter_free is due after a failure too. */
bool message_filter_parse(struct message_filter *filter, json_t *object,
                          const char *const *other_keys, struct problem *problem);
void message_filter_free(struct message_filter *filter);

/* Whether it has no condition at all. */
bool message_filter_is_empty(const struct message_filter *filter);

/* Its place in `ids`, or NULL. */
const int64_t *message_filter_find_id(const struct message_filter *filter, int64_t id);

/* With no state named, all but MESSAGE_DONE. */
bool message_filter_takes_state(const struct message_filter *filter, enum message_state state);
bool message_filter_takes_id(const struct message_filter *filter, int64_t id);
bool message_filter_takes_content(const struct message_filter *filter,
                                  const struct message *message);
bool message_filter_matches(const struct message_filter *filter,
                            const struct listed_message *listed);

/* For SQL, with only the conditions that are given: `ids` and `states` are arrays, the times are in
 * ISO 8601, `contains` is in base64, and the other texts are as they came. */
json_t *message_filter_to_json(const struct message_filter *filter);
