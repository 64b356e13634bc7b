#include "definitions/shovel_check.h"

#include "broker/queue/check.h"
#include "codec/properties.h"
#include "definitions/uris.h"

#define SHOULD_BE(what) problem_set(problem, "%s should be " what, key->name)

struct key {
    const char *name;
    const char *former_name;                                                      /* or NULL */
    bool (*check)(const struct key *key, json_t *value, struct problem *problem); /* optional */
    const char *const *words;

    /* The key of the end's protocol, if the protocol "local" lacks this one. No former name is
     * known to that protocol either. */
    const char *unless_local;
};

static bool check_boolean(const struct key *key, json_t *value, struct problem *problem)
{
    return json_is_boolean(value) || SHOULD_BE("boolean");
}

static bool check_number(const struct key *key, json_t *value, struct problem *problem)
{
    return json_is_number(value) || SHOULD_BE("a number");
}

static bool check_name(const struct key *key, json_t *value, struct problem *problem)
{
    return (json_is_string(value) && json_string_length(value) <= UINT8_MAX) ||
           SHOULD_BE("binary, of at most 255 bytes");
}

static bool check_word(const struct key *key, json_t *value, struct problem *problem)
{
    return word_index(json_text(value), key->words) >= 0 ||
           problem_set(problem, "%s should be one of %s, %s and %s", key->name, key->words[0],
                       key->words[1], key->words[2]);
}

static bool check_delete_after(const struct key *key, json_t *value, struct problem *problem)
{
    return bytes_are(json_text(value), "never") || bytes_are(json_text(value), "queue-length") ||
           (json_is_integer(value) && json_integer_value(value) >= 0) ||
           SHOULD_BE("a number greater than or equal to 0, \"never\" or \"queue-length\"");
}

/* Erlang writes an empty object as []. */
static bool is_object(const json_t *value)
{
    return json_is_object(value) || (json_is_array(value) && !json_array_size(value));
}

static bool check_table(const struct key *key, json_t *value, struct problem *problem)
{
    struct buffer table = {0};
    bool is_table = is_object(value) && table_add_json(&table, value);
    buffer_free(&table);
    return is_table || SHOULD_BE("an object whose names have at most 255 bytes");
}

static bool check_queue_arguments(const struct key *key, json_t *value, struct problem *problem)
{
    if (!check_table(key, value, problem))
        return false;
    struct buffer table = {0};
    table_add_json(&table, value);
    const char *name = queue_argument_with_wrong_value(buffer_bytes(&table));
    buffer_free(&table);
    return !name || problem_set(problem, "invalid arg '%s' in %s", name, key->name);
}

static bool check_property(const char *name, json_t *value, struct problem *problem)
{
    for (enum property property = 0; property < PROPERTY_COUNT; property++) {
        if (property == PROPERTY_HEADERS || strcmp(property_names[property], name) != 0)
            continue;
        if (!property_widths[property])
            return check_name(&(struct key){.name = name}, value, problem);
        json_int_t most = property_widths[property] == 1 ? UINT8_MAX : INT64_MAX;
        return (json_is_integer(value) && json_integer_value(value) >= 0 &&
                json_integer_value(value) <= most) ||
               problem_set(problem, "%s should be a number from 0 to %lld", name, most);
    }
    return problem_set(problem, "Unrecognised terms [%s] in dest-publish-properties", name);
}

static bool check_properties(const struct key *key, json_t *value, struct problem *problem)
{
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!check_property(json_object_iter_key(at), json_object_iter_value(at), problem))
            return false;
    return is_object(value) || SHOULD_BE("an object");
}

static const char *const ack_modes[] = {"no-ack", "on-publish", "on-confirm", NULL};
static const char *const protocols[] = {"amqp091", "amqp10", "local", NULL};

static const struct key keys[] = {
    {"ack-mode", NULL, check_word, ack_modes, NULL},
    {"reconnect-delay", NULL, check_number, NULL, NULL},
    {"internal", NULL, check_boolean, NULL, NULL},
    {"internal_owner", NULL, check_table, NULL, NULL},
    {"src-protocol", NULL, check_word, protocols, NULL},
    {"src-uri", NULL, NULL, NULL, NULL},
    {"src-queue", NULL, check_name, NULL, NULL},
    {"src-queue-args", NULL, check_queue_arguments, NULL, NULL},
    {"src-predeclared", NULL, check_boolean, NULL, NULL},
    {"src-exchange", NULL, check_name, NULL, NULL},
    {"src-exchange-key", NULL, check_name, NULL, NULL},
    {"src-consumer-args", NULL, check_table, NULL, NULL},
    {"src-consumer-name", NULL, check_name, NULL, NULL},
    {"src-prefetch-count", "prefetch-count", check_number, NULL, "src-protocol"},
    {"src-delete-after", "delete-after", check_delete_after, NULL, NULL},
    {"dest-protocol", NULL, check_word, protocols, NULL},
    {"dest-uri", NULL, NULL, NULL, NULL},
    {"dest-queue", NULL, check_name, NULL, NULL},
    {"dest-queue-args", NULL, check_queue_arguments, NULL, NULL},
    {"dest-predeclared", NULL, check_boolean, NULL, NULL},
    {"dest-exchange", NULL, check_name, NULL, NULL},
    {"dest-exchange-key", NULL, check_name, NULL, NULL},
    {"dest-add-forward-headers", "add-forward-headers", check_boolean, NULL, NULL},
    {"dest-add-timestamp-header", "add-timestamp-header", check_boolean, NULL, NULL},
    {"dest-publish-properties", "publish-properties", check_properties, NULL, "dest-protocol"},
};

static const struct key *key_named(const char *name)
{
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (strcmp(key->name, name) == 0 ||
            (key->former_name && strcmp(key->former_name, name) == 0))
            return key;
    return NULL;
}

json_t *shovel_member(const json_t *value, const char *key)
{
    json_t *member = json_object_get(value, key);
    const char *former_name = key_named(key)->former_name;
    return member || !former_name ? member : json_object_get(value, former_name);
}

json_t *shovel_uris(const json_t *value, const char *key)
{
    json_t *uris = json_object_get(value, key);
    return json_is_array(uris) ? json_copy(uris) : json_pack("[O*]", uris);
}

static bool check_members(json_t *value, struct bytes name, struct problem *problem)
{
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const struct key *key = key_named(json_object_iter_key(at));
        if (!key || (key->unless_local && bytes_are(json_bytes(value, key->unless_local), "local")))
            return problem_set(problem, "Unrecognised terms [%s] in %.*s", json_object_iter_key(at),
                               PRINT_BYTES(name));
        struct key as_given = *key;
        as_given.name = json_object_iter_key(at);
        if (key->check && !key->check(&as_given, json_object_iter_value(at), problem))
            return false;
    }
    return true;
}

static bool check_end(const json_t *value, const char *key, const struct user *author,
                      struct problem *problem)
{
    return json_object_get(value, key) ? uris_check(value, key, author, BYTES("/"), problem)
                                       : problem_set(problem, "Key \"%s\" not found", key);
}

static bool check_combinations(const json_t *value, struct problem *problem)
{
    if (!json_object_get(value, "src-exchange") && !json_object_get(value, "src-queue"))
        return problem_set(problem, "Must specify 'src-exchange' or 'src-queue'");
    if (json_object_get(value, "src-exchange") && json_object_get(value, "src-queue"))
        return problem_set(problem, "Cannot specify 'src-exchange' and 'src-queue'");
    if (json_object_get(value, "dest-exchange") && json_object_get(value, "dest-queue"))
        return problem_set(problem, "Cannot specify 'dest-exchange' and 'dest-queue'");
    if (json_is_integer(shovel_member(value, "src-delete-after")) &&
        bytes_are(json_bytes(value, "ack-mode"), "no-ack"))
        return problem_set(problem, "Cannot specify 'no-ack' and numerical 'delete-after'");
    return true;
}

bool shovel_check(json_t *parameter, const struct user *author, struct problem *problem)
{
    json_t *value = json_object_get(parameter, "value");
    if (bytes_are(json_bytes(value, "src-protocol"), "amqp10") ||
        bytes_are(json_bytes(value, "dest-protocol"), "amqp10"))
        return problem_set(problem, "AMQP 1.0 (amqp10) is not supported; a shovel's protocols are "
                                    "amqp091 and local");
    struct problem cause;
    return (check_members(value, json_bytes(parameter, "name"), &cause) &&
            check_combinations(value, &cause) && check_end(value, "src-uri", author, &cause) &&
            check_end(value, "dest-uri", author, &cause)) ||
           problem_set(problem, "Validation failed: %s", cause.text);
}

json_t *shovel_without_secrets(const json_t *value)
{
    json_t *shown = json_deep_copy(value);
    uris_mask(shown, "src-uri");
    uris_mask(shown, "dest-uri");
    return shown;
}
