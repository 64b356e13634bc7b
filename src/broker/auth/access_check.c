#include "broker/auth/access_check.h"

#include <ctype.h>

#include "base/pattern.h"
#include "broker/auth/grant.h"
#include "broker/auth/password.h"
#include "broker/limit.h"
#include "broker/queue/type_table.h"
#include "codec/json.h"

enum { PATTERN_MAX = 128 << 10, PASSWORD_MAX = 4096 };

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

bool name_check(const json_t *item, const char *key, bool may_be_empty, struct problem *problem)
{
    struct bytes name = json_bytes(item, key);
    return (json_is_string(json_object_get(item, key)) && (name.size || may_be_empty) &&
            name.size <= UINT8_MAX && bytes_are_text(name)) ||
           problem_set(problem, "'%s' must be a string of at most 255 bytes", key);
}

static json_t *split_at_commas(const char *text)
{
    json_t *words = json_array();
    while (*(text += strspn(text, ", "))) {
        size_t length = strcspn(text, ",");
        size_t end = length;
        while (isspace((unsigned char)text[end - 1]) && end > 1)
            end--;
        json_array_append_new(words, json_stringn(text, end));
        text += length;
    }
    return words;
}

static bool check_tags(json_t *item, struct problem *problem)
{
    json_t *tags = json_object_get(item, "tags");
    if (is_absent(tags) || json_is_string(tags)) {
        json_object_set_new(item, "tags",
                            split_at_commas(is_absent(tags) ? "" : json_string_value(tags)));
        return true;
    }
    bool are_strings = json_is_array(tags);
    for (size_t i = 0; i < json_array_size(tags); i++)
        are_strings &= json_is_string(json_array_get(tags, i));
    return are_strings ||
           problem_set(problem, "'tags' must be a list of strings, or one string with commas");
}

static bool check_hash(json_t *user, struct problem *problem)
{
    if (is_absent(json_object_get(user, "hashing_algorithm")))
        json_object_set_new(user, "hashing_algorithm",
                            json_string("rabbit_password_hashing_sha256"));
    if (is_absent(json_object_get(user, "password_hash")))
        json_object_set_new(user, "password_hash", json_string(""));
    const struct hashing *hashing = hashing_named(json_bytes(user, "hashing_algorithm"));
    if (!hashing)
        return problem_set(problem, "unknown hashing_algorithm '%.*s'",
                           PRINT_BYTES(json_bytes(user, "hashing_algorithm")));
    struct buffer hash = {0};
    bool is_valid = json_is_string(json_object_get(user, "password_hash")) &&
                    buffer_add_from_base64(&hash, json_bytes(user, "password_hash")) &&
                    (hash.size == 0 || password_hash_is_valid(hashing, buffer_bytes(&hash)));
    buffer_free(&hash);
    return is_valid || problem_set(problem, "password_hash is not the base64 of a hash by %.*s",
                                   PRINT_BYTES(json_bytes(user, "hashing_algorithm")));
}

static bool check_no_limits(const json_t *item, struct problem *problem)
{
    const json_t *limits = json_object_get(item, "limits");
    return (!json_object_size(limits) && !json_array_size(limits)) ||
           problem_set(problem, "a vhost's limits are set at /api/vhost-limits");
}

bool user_check(json_t *user, struct problem *problem)
{
    const json_t *password = json_object_get(user, "password");
    if (is_absent(password) || (json_is_string(password) && !json_string_length(password)))
        json_object_del(user, "password");
    else if (!json_is_string(password) || json_string_length(password) > PASSWORD_MAX)
        return problem_set(problem, "'password' must be a string of at most %d bytes",
                           PASSWORD_MAX);
    else if (json_bytes(user, "password_hash").size)
        return problem_set(problem, "both_password_and_password_hash_are_provided");
    return name_check(user, "name", false, problem) && check_tags(user, problem) &&
           check_hash(user, problem) && limits_check(user, "limits", user_limit_names, problem);
}

/* Definitions give these inside `metadata`, and the API beside it. */
static void lift(json_t *vhost, const char *key, const char *otherwise)
{
    if (!is_absent(json_object_get(vhost, key)) && !bytes_are(json_bytes(vhost, key), "undefined"))
        return;
    json_t *value = json_object_get(json_object_get(vhost, "metadata"), key);
    bool is_given = !is_absent(value) && !bytes_are(json_text(value), "undefined");
    json_object_set_new(vhost, key, is_given ? json_incref(value) : json_string(otherwise));
}

/* One that is not given stays out, and so stays as it is. */
static bool check_flag(json_t *vhost, const char *key, struct problem *problem)
{
    json_t *flag = json_object_get(vhost, key);
    if (is_absent(flag))
        flag = json_object_get(json_object_get(vhost, "metadata"), key);
    if (is_absent(flag)) {
        json_object_del(vhost, key);
        return true;
    }
    bool is_set = json_is_true(flag) || bytes_are(json_text(flag), "true");
    if (!is_set && !json_is_false(flag) && !bytes_are(json_text(flag), "false"))
        return problem_set(problem, "'%s' must be true or false", key);
    json_object_set_new(vhost, key, json_boolean(is_set));
    return true;
}

bool vhost_check(json_t *vhost, struct problem *problem)
{
    lift(vhost, "description", "");
    lift(vhost, "tags", "");
    lift(vhost, "default_queue_type", default_queue_type->name);
    if (!queue_type_named(json_bytes(vhost, "default_queue_type")))
        return problem_set(problem, "default_queue_type must be " QUEUE_TYPE_CHOICES);
    if (!json_is_string(json_object_get(vhost, "description")))
        return problem_set(problem, "'description' must be a string");
    const json_t *database = json_object_get(vhost, "database");
    if (!is_absent(database) && !json_string_length(database))
        return problem_set(problem, "'database' must be libpq's conninfo for a new database");
    return name_check(vhost, "name", false, problem) && check_tags(vhost, problem) &&
           check_flag(vhost, "tracing", problem) &&
           check_flag(vhost, "protected_from_deletion", problem) && check_no_limits(vhost, problem);
}

static bool check_patterns(const json_t *item, enum access first, struct problem *problem)
{
    for (size_t i = first; i < ACCESS_COUNT; i++) {
        const json_t *text = json_object_get(item, access_names[i]);
        if (!json_is_string(text) || json_string_length(text) > PATTERN_MAX)
            return problem_set(problem, "'%s' must be a regular expression of at most %d bytes",
                               access_names[i], PATTERN_MAX);
        if (!pattern_check(json_text(text), problem))
            return false;
    }
    return name_check(item, "user", false, problem) && name_check(item, "vhost", false, problem);
}

bool permission_check(json_t *permission, struct problem *problem)
{
    return check_patterns(permission, ACCESS_CONFIGURE, problem);
}

bool topic_permission_check(json_t *permission, struct problem *problem)
{
    return name_check(permission, "exchange", true, problem) &&
           check_patterns(permission, ACCESS_WRITE, problem);
}
