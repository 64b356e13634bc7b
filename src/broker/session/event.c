#include "broker/session/event.h"

#include "broker/outbox_messages.h"

#include <inttypes.h>
#include <stdio.h>

enum { PERSISTENT = 2 };

void event_publish(struct broker *broker, const char *key, json_t *headers)
{
    int64_t now = clock_wall_time(&broker->clock);
    struct buffer table = {0};
    table_add_integer(&table, "timestamp_in_ms", 'l', now);
    uint8_t seconds[sizeof now];
    write_u64(seconds, (uint64_t)now / 1000);
    const uint8_t mode = PERSISTENT;
    if (table_add_json(&table, headers)) {
        struct properties properties = {0};
        properties_set(&properties, PROPERTY_HEADERS, buffer_bytes(&table));
        properties_set(&properties, PROPERTY_DELIVERY_MODE, bytes_at(&mode, sizeof mode));
        properties_set(&properties, PROPERTY_TIMESTAMP, bytes_at(seconds, sizeof seconds));
        struct envelope envelope = {BYTES(EVENT_EXCHANGE), bytes_of_text(key), NO_BYTES, NO_BYTES};
        outbox_add(&broker->events.outbox, envelope, &properties, NO_BYTES);
    } else {
        broker->ever.dropped_events++;
    }
    buffer_free(&table);
    json_decref(headers);
}

void event_publish_by(struct broker *broker, const char *key, json_t *headers, struct bytes user)
{
    json_object_set_new(headers, "user_who_performed_action", event_text(user));
    event_publish(broker, key, headers);
}

json_t *event_text(struct bytes text)
{
    return json_stringn_nocheck(text.size ? (const char *)text.data : "", text.size);
}

static void print_binary(FILE *out, struct bytes text)
{
    fputs(text.size ? "<<\"" : "<<", out);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\')
            fputc('\\', out);
        fputc(text.data[i], out);
    }
    fputs(text.size ? "\">>" : ">>", out);
}

/* NOLINTBEGIN(misc-no-recursion): table_check has limited the depth. */
static void print_entry(FILE *out, const struct bytes *name, struct field field);

static void print_list(FILE *out, struct field list)
{
    struct bytes name;
    struct field item;
    bool is_table = list.tag == 'F';
    fputc('[', out);
    while (is_table ? table_next(&list.value, &name, &item) : array_next(&list.value, &item)) {
        print_entry(out, is_table ? &name : NULL, item);
        fputs(list.value.size ? "," : "", out);
    }
    fputc(']', out);
}

static void print_entry(FILE *out, const struct bytes *name, struct field field)
{
    int64_t integer;
    double real;
    fputc('{', out);
    if (name) {
        print_binary(out, *name);
        fputc(',', out);
    }
    fprintf(out, "%s,", field_type_name(field));
    if (field_is_string(field))
        print_binary(out, field.value);
    else if (field.tag == 'F' || field.tag == 'A')
        print_list(out, field);
    else if (field.tag == 't')
        fputs(field_is_true(field) ? "true" : "false", out);
    else if (field_to_integer(field, &integer))
        fprintf(out, "%" PRId64, integer);
    else if (field_to_float(field, &real))
        fprintf(out, "%.15g", real);
    else
        fputs("undefined", out);
    fputc('}', out);
}
/* NOLINTEND(misc-no-recursion) */

json_t *event_table(struct bytes table)
{
    json_t *entries = json_array();
    struct bytes name;
    for (struct field field; table_next(&table, &name, &field);) {
        char *text;
        size_t size;
        FILE *out = open_memstream(&text, &size);
        print_entry(out, &name, field);
        fclose(out);
        json_array_append_new(entries, event_text(bytes_at(text, size)));
        free(text);
    }
    return entries;
}

static void review_alarm(struct broker *broker, const char *source, bool *was_on, bool is_on)
{
    if (*was_on != is_on && events_are_wanted(broker))
        event_publish(broker, is_on ? "alarm.set" : "alarm.cleared",
                      json_pack("{s:s, s:s*}", "source", source, "node", broker->node_name));
    *was_on = is_on;
}

void events_review_alarms(struct broker *broker)
{
    review_alarm(broker, "memory", &broker->events.had_memory_alarm, broker->memory_alarm);
    review_alarm(broker, "disk", &broker->events.had_disk_alarm, broker->journal.is_stalled);
}
