#include "broker/message_filter.h"

#include "base/iso_time.h"
#include "base/memory.h"
#include "codec/json.h"

const char *const message_state_names[MESSAGE_STATE_COUNT] = {"ready", "unacked", "waiting",
                                                              "done"};

static const char *const text_keys[FILTER_TEXT_COUNT] = {"contains", "routing_key", "header",
                                                         "message_id", "correlation_id"};

static int compare_ids(const void *one, const void *other)
{
    int64_t a = *(const int64_t *)one;
    int64_t b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

static bool read_id(const json_t *value, int64_t *id)
{
    *id = json_integer_value(value);
    return json_is_integer(value) || bytes_to_integer(json_text(value), id);
}

static bool parse_ids(struct message_filter *filter, const json_t *ids, struct problem *problem)
{
    size_t count = json_array_size(ids);
    filter->has_ids = true;
    filter->ids = allocate((count + 1) * sizeof *filter->ids);
    bool is_sound = json_is_array(ids);
    for (size_t i = 0; is_sound && i < count; i++)
        is_sound = read_id(json_array_get(ids, i), &filter->ids[i]);
    if (!is_sound)
        return problem_set(problem, "ids is an array of whole numbers");
    qsort(filter->ids, count, sizeof *filter->ids, compare_ids);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || filter->ids[i] != filter->ids[filter->id_count - 1])
            filter->ids[filter->id_count++] = filter->ids[i];
    return true;
}

bool message_state_parse(struct bytes name, enum message_state *state)
{
    for (*state = 0; *state < MESSAGE_STATE_COUNT; (*state)++)
        if (bytes_are(name, message_state_names[*state]))
            return true;
    return false;
}

static bool parse_states(struct message_filter *filter, struct bytes names, struct problem *problem)
{
    for (;;) {
        const uint8_t *comma = memchr(names.data, ',', names.size);
        size_t size = comma ? (size_t)(comma - names.data) : names.size;
        enum message_state state;
        if (!message_state_parse(bytes_at(names.data, size), &state))
            return problem_set(problem,
                               "state is ready, unacked, waiting or done, or several with commas");
        filter->states |= 1U << state;
        if (!comma)
            return true;
        names = bytes_after(names, size + 1);
    }
}

static bool parse_time(const char *key, const json_t *value, int64_t *time, struct problem *problem)
{
    return iso_time_parse(json_text(value), time) ||
           problem_set(problem, "%s is a time in ISO 8601, such as 2026-01-31T09:30:00Z", key);
}

static bool parse_text(struct message_filter *filter, enum filter_text which, const json_t *value,
                       struct problem *problem)
{
    struct bytes text = filter->texts[which] = json_text(value);
    if (!json_is_string(value) || (which != FILTER_CONTAINS && !bytes_are_text(text)))
        return problem_set(problem, "%s is a string of UTF-8", text_keys[which]);
    /* An empty one is in every body, so a script's unset variable would choose all messages. */
    if (!text.size && (which == FILTER_CONTAINS || which == FILTER_HEADER))
        return problem_set(problem, "%s must not be empty", text_keys[which]);
    return true;
}

static bool parse_member(struct message_filter *filter, const char *key, const json_t *value,
                         const char *const *other_keys, struct problem *problem)
{
    for (; *other_keys; other_keys++)
        if (strcmp(key, *other_keys) == 0)
            return true;
    for (enum filter_text which = 0; which < FILTER_TEXT_COUNT; which++)
        if (strcmp(key, text_keys[which]) == 0)
            return parse_text(filter, which, value, problem);
    if (strcmp(key, "ids") == 0)
        return parse_ids(filter, value, problem);
    if (strcmp(key, "state") == 0)
        return parse_states(filter, json_text(value), problem);
    if (strcmp(key, "since") == 0)
        return parse_time(key, value, &filter->since, problem);
    if (strcmp(key, "until") == 0)
        return parse_time(key, value, &filter->until, problem);
    return problem_set(problem, "unknown parameter '%s'", key);
}

bool message_filter_parse(struct message_filter *filter, json_t *object,
                          const char *const *other_keys, struct problem *problem)
{
    *filter = (struct message_filter){
        .source = json_incref(object), .since = INT64_MIN, .until = INT64_MAX};
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!parse_member(filter, json_object_iter_key(at), json_object_iter_value(at), other_keys,
                          problem))
            return false;
    return filter->since <= filter->until || problem_set(problem, "since is later than until");
}

void message_filter_free(struct message_filter *filter)
{
    json_decref(filter->source);
    free(filter->ids);
    *filter = (struct message_filter){0};
}

bool message_filter_is_empty(const struct message_filter *filter)
{
    for (enum filter_text which = 0; which < FILTER_TEXT_COUNT; which++)
        if (filter->texts[which].data)
            return false;
    return !filter->states && !filter->has_ids && filter->since == INT64_MIN &&
           filter->until == INT64_MAX;
}

bool message_filter_takes_state(const struct message_filter *filter, enum message_state state)
{
    return filter->states ? filter->states & 1U << state : state != MESSAGE_DONE;
}

const int64_t *message_filter_find_id(const struct message_filter *filter, int64_t id)
{
    return filter->has_ids ? bsearch(&id, filter->ids, filter->id_count, sizeof id, compare_ids)
                           : NULL;
}

bool message_filter_takes_id(const struct message_filter *filter, int64_t id)
{
    return !filter->has_ids || message_filter_find_id(filter, id);
}

/* Whether the value, as a listing shows it, is written so. */
static bool field_reads_as(struct field field, struct bytes text)
{
    if (field_is_string(field))
        return bytes_equal(field.value, text);
    if (field.tag == 'F' || field.tag == 'A' || field.tag == 'V')
        return false;
    json_t *value = json_from_field(field, json_from_bytes);
    json_t *wanted = json_loadb((const char *)text.data, text.size, JSON_DECODE_ANY, NULL);
    bool is_equal =
        json_is_number(value) && json_is_number(wanted) && json_typeof(value) != json_typeof(wanted)
            ? json_number_value(value) == json_number_value(wanted)
            : json_equal(value, wanted);
    json_decref(value);
    json_decref(wanted);
    return is_equal;
}

/* A name may itself hold `=` or `:`, so the text is not split: each header is tried against it. */
static bool has_header(struct bytes headers, struct bytes wanted)
{
    struct bytes name;
    for (struct field field; table_next(&headers, &name, &field);) {
        if (!bytes_start_with(wanted, name))
            continue;
        struct bytes rest = bytes_after(wanted, name.size);
        if (!rest.size || ((rest.data[0] == '=' || rest.data[0] == ':') &&
                           field_reads_as(field, bytes_after(rest, 1))))
            return true;
    }
    return false;
}

static bool has_property(const struct properties *properties, enum property property,
                         struct bytes wanted)
{
    return !wanted.data || (properties_have(properties, property) &&
                            bytes_equal(properties->values[property], wanted));
}

bool message_filter_takes_content(const struct message_filter *filter,
                                  const struct message *message)
{
    const struct bytes *texts = filter->texts;
    struct envelope envelope = message_envelope(message);
    struct bytes body = message_body(message);
    struct bytes key = texts[FILTER_ROUTING_KEY];
    struct bytes header = texts[FILTER_HEADER];
    struct bytes part = texts[FILTER_CONTAINS];
    struct properties properties;
    properties_parse(envelope.properties, &properties);
    return (!key.data || bytes_equal(envelope.routing_key, key)) &&
           has_property(&properties, PROPERTY_MESSAGE_ID, texts[FILTER_MESSAGE_ID]) &&
           has_property(&properties, PROPERTY_CORRELATION_ID, texts[FILTER_CORRELATION_ID]) &&
           (!header.data || has_header(properties_get(&properties, PROPERTY_HEADERS), header)) &&
           (!part.data || memmem(body.data, body.size, part.data, part.size));
}

bool message_filter_matches(const struct message_filter *filter,
                            const struct listed_message *listed)
{
    return message_filter_takes_state(filter, listed->state) &&
           message_filter_takes_id(filter, listed->id) && listed->published_at >= filter->since &&
           listed->published_at <= filter->until &&
           message_filter_takes_content(filter, listed->message);
}

static json_t *ids_to_json(const struct message_filter *filter)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < filter->id_count; i++)
        json_array_append_new(ids, json_integer(filter->ids[i]));
    return ids;
}

static json_t *states_to_json(const struct message_filter *filter)
{
    json_t *names = json_array();
    for (enum message_state state = 0; state < MESSAGE_STATE_COUNT; state++)
        if (message_filter_takes_state(filter, state))
            json_array_append_new(names, json_string(message_state_names[state]));
    return names;
}

json_t *message_filter_to_json(const struct message_filter *filter)
{
    char since[ISO_TIME_SIZE], until[ISO_TIME_SIZE];
    json_t *object = json_pack(
        "{s:o*, s:o*, s:s*, s:s*}", "ids", filter->has_ids ? ids_to_json(filter) : NULL, "states",
        filter->states ? states_to_json(filter) : NULL, "since",
        filter->since == INT64_MIN ? NULL : iso_time_format(filter->since, since), "until",
        filter->until == INT64_MAX ? NULL : iso_time_format(filter->until, until));
    for (enum filter_text which = 0; which < FILTER_TEXT_COUNT; which++) {
        struct bytes text = filter->texts[which];
        if (text.data)
            json_object_set_new(object, text_keys[which],
                                which == FILTER_CONTAINS ? json_base64(text)
                                                         : json_from_bytes(text));
    }
    return object;
}
