#include "broker/action/replay_mark.h"

int64_t replay_original_id(const struct message *message, const struct queue *queue, int64_t id)
{
    struct field note;
    int64_t original;
    if (!table_find(message_notes(message), NOTE_REPLAY, &note) ||
        !field_to_integer(note, &original))
        return id;
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    struct bytes headers = properties_get(&properties, PROPERTY_HEADERS);
    bool is_from_here = bytes_equal(table_string(headers, REPLAY_QUEUE_HEADER), queue->target.name);
    return is_from_here && original < id ? original : id;
}

struct message *replay_mark(const struct message *message, const struct queue *queue,
                            int64_t original_id)
{
    struct envelope envelope = message_envelope(message);
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    struct buffer headers = {0};
    table_add_except(&headers, properties_get(&properties, PROPERTY_HEADERS),
                     (const char *const[]){REPLAY_HEADER, REPLAY_QUEUE_HEADER, NULL});
    table_add_integer(&headers, REPLAY_HEADER, 'l', original_id);
    table_add_string(&headers, REPLAY_QUEUE_HEADER, queue->target.name);
    properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&headers));

    struct buffer notes = {0};
    table_add_except(&notes, envelope.notes, (const char *const[]){NOTE_REPLAY, NULL});
    table_add_integer(&notes, NOTE_REPLAY, 'l', original_id);
    envelope.notes = buffer_bytes(&notes);
    struct message *marked = message_rewrap(message, envelope, &properties);
    buffer_free(&headers);
    buffer_free(&notes);
    return marked;
}
