#include "definitions/upstream_check.h"

#include "base/memory.h"
#include "broker/arguments.h"
#include "definitions/uris.h"

const char *const upstream_ack_modes[] = {"on-confirm", "on-publish", "no-ack", NULL};

enum key_kind { KEY_STRING, KEY_NUMBER, KEY_BOOLEAN, KEY_WORD };

/* Those that an upstream has, and that a member of a set may replace. */
static const struct upstream_key {
    const char *name;
    enum key_kind kind;
    const char *const *words;
} shared_keys[] = {
    {"exchange", KEY_STRING, NULL},
    {"queue", KEY_STRING, NULL},
    {"consumer-tag", KEY_STRING, NULL},
    {"prefetch-count", KEY_NUMBER, NULL},
    {"reconnect-delay", KEY_NUMBER, NULL},
    {"max-hops", KEY_NUMBER, NULL},
    {"expires", KEY_NUMBER, NULL},
    {"message-ttl", KEY_NUMBER, NULL},
    {"trust-user-id", KEY_BOOLEAN, NULL},
    {"ack-mode", KEY_WORD, upstream_ack_modes},
    {"resource-cleanup-mode", KEY_WORD, (const char *const[]){"default", "never", NULL}},
    {"queue-type", KEY_WORD, (const char *const[]){"classic", "quorum", NULL}},

    /* These have no effect. Only RabbitMQ 3 has the last. */
    {"bind-nowait", KEY_BOOLEAN, NULL},
    {"channel-use-mode", KEY_WORD, (const char *const[]){"multiple", "single", NULL}},
    {"ha-policy", KEY_STRING, NULL},
};

static bool refuse_word(const struct upstream_key *key, struct problem *problem)
{
    struct buffer choices = {0};
    for (const char *const *word = key->words; *word; word++) {
        buffer_add(&choices, word == key->words ? NO_BYTES : BYTES(", "));
        buffer_add(&choices, bytes_of_text(*word));
    }
    problem_set(problem, "%s should be one of %.*s", key->name, PRINT_BYTES(choices));
    buffer_free(&choices);
    return false;
}

static bool check_value(const struct upstream_key *key, const json_t *value,
                        struct problem *problem)
{
    if (key->kind == KEY_STRING)
        return json_is_string(value) || problem_set(problem, "%s should be a string", key->name);
    if (key->kind == KEY_NUMBER)
        return json_is_number(value) || problem_set(problem, "%s should be a number", key->name);
    if (key->kind == KEY_BOOLEAN)
        return json_is_boolean(value) || problem_set(problem, "%s should be a boolean", key->name);
    return word_index(json_text(value), key->words) >= 0 || refuse_word(key, problem);
}

static const struct upstream_key *shared_key_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(shared_keys); i++)
        if (strcmp(shared_keys[i].name, name) == 0)
            return &shared_keys[i];
    return NULL;
}

/* The caller checks the value of `own_key`. */
static bool check_keys(json_t *settings, const char *own_key, struct problem *problem)
{
    if (!json_object_get(settings, own_key))
        return problem_set(problem, "key \"%s\" not found", own_key);
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at)) {
        const char *name = json_object_iter_key(at);
        const struct upstream_key *key = shared_key_named(name);
        if (!key && strcmp(name, own_key) != 0)
            return problem_set(problem, "unrecognised key \"%s\"", name);
        if (key && !check_value(key, json_object_iter_value(at), problem))
            return false;
    }
    return true;
}

bool upstream_check(json_t *parameter, const struct user *author, struct problem *problem)
{
    json_t *value = json_object_get(parameter, "value");
    return check_keys(value, "uri", problem) &&
           uris_check(value, "uri", author, json_bytes(parameter, "vhost"), problem);
}

bool upstream_set_check(json_t *parameter, const struct user *author, struct problem *problem)
{
    (void)author;
    json_t *members = json_object_get(parameter, "value");
    /* Erlang does not tell an empty object from an empty list. */
    if (!json_is_array(members) && !(json_is_object(members) && !json_object_size(members)))
        return problem_set(problem, "an upstream set should be a list");
    for (size_t i = 0; i < json_array_size(members); i++) {
        json_t *member = json_array_get(members, i);
        if (!check_keys(member, "upstream", problem))
            return false;
        if (!json_is_string(json_object_get(member, "upstream")))
            return problem_set(problem, "upstream should be a string");
    }
    return true;
}

json_t *upstream_without_secrets(const json_t *value)
{
    json_t *copy = json_deep_copy(value);
    uris_mask(copy, "uri");
    return copy;
}
