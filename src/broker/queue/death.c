#include "broker/queue/death.h"

#include "broker/routing.h"

static const char *const death_headers[] = {
    "x-first-death-exchange", "x-first-death-queue", "x-first-death-reason", "x-death",
    "x-last-death-exchange",  "x-last-death-queue",  "x-last-death-reason",  NULL};

enum { FIRST_HEADERS = 0, LATER_HEADERS = 3, LAST_HEADERS = 4 };

struct death {
    struct bytes exchange;
    struct bytes queue;
    struct bytes reason;
};

const char *death_reason_name(enum death_reason reason)
{
    static const char *const names[] = {[DEATH_REJECTED] = "rejected",
                                        [DEATH_EXPIRED] = "expired",
                                        [DEATH_MAXLEN] = "maxlen",
                                        [DEATH_DELIVERY_LIMIT] = "delivery_limit",
                                        [DEATH_HANDED_BACK] = ""};
    return names[reason];
}

/* The items of x-death, newest first. One that a client published is not counted on. */
static struct bytes history_of(const struct envelope *envelope, const struct properties *properties)
{
    struct field field;
    bool is_ours = table_flag(envelope->notes, NOTE_DEAD) &&
                   table_find(properties_get(properties, PROPERTY_HEADERS), "x-death", &field);
    return is_ours && field.tag == 'A' ? field.value : NO_BYTES;
}

static bool is_same_death(struct field record, const struct death *death)
{
    return record.tag == 'F' && bytes_equal(table_string(record.value, "queue"), death->queue) &&
           bytes_equal(table_string(record.value, "reason"), death->reason);
}

static void add_first_record(struct buffer *out, const struct death *death,
                             const struct routing *routing, int64_t now)
{
    if (properties_have(routing->properties, PROPERTY_EXPIRATION))
        table_add_string(out, "original-expiration",
                         routing->properties->values[PROPERTY_EXPIRATION]);
    table_add_integer(out, "count", 'l', 1);
    table_add_string(out, "reason", death->reason);
    table_add_string(out, "queue", death->queue);
    table_add_integer(out, "time", 'T', now / 1000);
    table_add_string(out, "exchange", death->exchange);
    size_t start = table_begin_nested(out, "routing-keys", 'A');
    struct routing_keys keys = routing->keys;
    keys.blind_copies = NO_BYTES;
    for (struct bytes key; routing_keys_next(&keys, &key);)
        array_add(out, (struct field){'S', key});
    buffer_end_length(out, start);
}

static void add_record_again(struct buffer *out, struct bytes record)
{
    struct bytes name;
    int64_t count;
    for (struct field field; table_next(&record, &name, &field);) {
        if (bytes_are(name, "count") && field_to_integer(field, &count) && count < INT64_MAX)
            table_add_integer(out, "count", 'l', count + 1);
        else
            table_add(out, name, field);
    }
}

static void add_history(struct buffer *headers, struct bytes history, const struct death *death,
                        const struct routing *routing, int64_t now)
{
    size_t array = table_begin_nested(headers, "x-death", 'A');
    buffer_add_u8(headers, 'F');
    size_t newest = buffer_begin_length(headers);
    struct field record;
    bool is_repeat = false;
    for (struct bytes rest = history; !is_repeat && array_next(&rest, &record);)
        is_repeat = is_same_death(record, death);
    if (is_repeat)
        add_record_again(headers, record.value);
    else
        add_first_record(headers, death, routing, now);
    buffer_end_length(headers, newest);
    while (array_next(&history, &record))
        if (!is_same_death(record, death))
            array_add(headers, record);
    buffer_end_length(headers, array);
}

static void add_summary(struct buffer *headers, const char *const *names, const struct death *death)
{
    table_add_string(headers, names[0], death->exchange);
    table_add_string(headers, names[1], death->queue);
    table_add_string(headers, names[2], death->reason);
}

/* A dead-letter routing key replaces the copies' keys too. */
static void add_notes(struct buffer *notes, struct bytes earlier, bool replaces_keys)
{
    struct field trace;
    if (replaces_keys && table_find(earlier, NOTE_TRACE, &trace))
        table_add(notes, BYTES(NOTE_TRACE), trace);
    if (replaces_keys)
        table_add(notes, BYTES(NOTE_COPIES), (struct field){'A', NO_BYTES});
    else
        table_add_except(notes, earlier, (const char *const[]){NOTE_DEAD, NULL});
    table_add_boolean(notes, NOTE_DEAD, true);
}

struct message *death_record(const struct message *message, const struct queue *queue,
                             enum death_reason reason)
{
    struct envelope envelope = message_envelope(message);
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    struct routing routing = routing_of(&envelope, &properties);
    struct death death = {envelope.exchange, queue->target.name,
                          bytes_of_text(death_reason_name(reason))};
    struct bytes history = history_of(&envelope, &properties);

    struct buffer headers = {0};
    table_add_except(&headers, properties_get(&properties, PROPERTY_HEADERS),
                     death_headers + (history.size ? LATER_HEADERS : FIRST_HEADERS));
    add_history(&headers, history, &death, &routing, clock_wall_time(&queue->broker->clock));
    if (!history.size)
        add_summary(&headers, death_headers + FIRST_HEADERS, &death);
    add_summary(&headers, death_headers + LAST_HEADERS, &death);
    struct buffer sorted = {0};
    table_add_sorted(&sorted, buffer_bytes(&headers));
    properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&sorted));
    properties_unset(&properties, PROPERTY_EXPIRATION);

    const struct queue_settings *settings = &queue->settings;
    struct buffer notes = {0};
    add_notes(&notes, envelope.notes, settings->has_dead_letter_key);
    envelope.notes = buffer_bytes(&notes);
    envelope.exchange = settings->dead_letter_exchange;
    if (settings->has_dead_letter_key)
        envelope.routing_key = settings->dead_letter_key;
    struct message *dead_letter = message_rewrap(message, envelope, &properties);
    buffer_free(&headers);
    buffer_free(&sorted);
    buffer_free(&notes);
    return dead_letter;
}

static bool first_item(struct bytes table, const char *name, struct field *item)
{
    struct field array;
    return table_find(table, name, &array) && array.tag == 'A' && array_next(&array.value, item);
}

/* The header may be a publisher's, as from another broker, so nothing in it is counted on. */
struct message *death_undo(const struct message *dead_letter, struct bytes *queue_name)
{
    struct envelope envelope = message_envelope(dead_letter);
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    struct field record, field;
    if (!first_item(properties_get(&properties, PROPERTY_HEADERS), "x-death", &record) ||
        record.tag != 'F' || !(*queue_name = table_string(record.value, "queue")).size)
        return NULL;
    if (table_find(record.value, "exchange", &field) && field_is_string(field))
        envelope.exchange = field.value;
    if (first_item(record.value, "routing-keys", &field) && field_is_string(field))
        envelope.routing_key = field.value;
    if (envelope.exchange.size > UINT8_MAX || envelope.routing_key.size > UINT8_MAX)
        return NULL;
    struct buffer notes = {0};
    table_add_except(&notes, envelope.notes, (const char *const[]){NOTE_COPIES, NULL});
    envelope.notes = buffer_bytes(&notes);
    struct message *message = message_rewrap(dead_letter, envelope, &properties);
    buffer_free(&notes);
    return message;
}

static bool closes_cycle(struct bytes history, struct bytes queue_name)
{
    for (struct field record; array_next(&history, &record) && record.tag == 'F';) {
        if (bytes_are(table_string(record.value, "reason"), death_reason_name(DEATH_REJECTED)))
            return false;
        if (bytes_equal(table_string(record.value, "queue"), queue_name))
            return true;
    }
    return false;
}

bool death_closes_cycle(const struct message *dead_letter, struct bytes queue_name)
{
    struct envelope envelope = message_envelope(dead_letter);
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    return closes_cycle(history_of(&envelope, &properties), queue_name);
}

/* Whether the newest record has just these keys. If not, a dead-letter routing key replaced them.
 */
static bool died_with_keys(struct bytes history, struct routing_keys keys)
{
    struct field record, recorded, item;
    if (!array_next(&history, &record) || record.tag != 'F' ||
        !table_find(record.value, "routing-keys", &recorded) || recorded.tag != 'A')
        return false;
    for (struct bytes key; routing_keys_next(&keys, &key);)
        if (!array_next(&recorded.value, &item) || !bytes_equal(item.value, key))
            return false;
    return true;
}

/* A dead letter has no expiration, and is never in a queue that closes a cycle. To count on a
 * header that a client has published again would drop the message for a cycle that it is not in. */
void death_adopt_history(struct buffer *notes, struct bytes routing_key,
                         const struct properties *properties, struct bytes queue_name)
{
    struct field history;
    if (!table_find(properties_get(properties, PROPERTY_HEADERS), "x-death", &history) ||
        history.tag != 'A' || properties_have(properties, PROPERTY_EXPIRATION) ||
        closes_cycle(history.value, queue_name))
        return;
    struct routing routing = routing_of(&(struct envelope){.routing_key = routing_key}, properties);
    add_notes(notes, NO_BYTES, !died_with_keys(history.value, routing.keys));
}
