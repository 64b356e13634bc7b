#include "broker/auth/user.h"

#include "base/buffer.h"
#include "broker/arguments.h"
#include "broker/limit.h"

struct user *user_find(const struct broker *broker, struct bytes name)
{
    return MAP_FIND(&broker->users, name, struct user);
}

void user_destroy(struct broker *broker, struct user *user)
{
    grants_free(&user->grants);
    map_remove(&broker->users, &user->node);
    bytes_free(user->name);
    bytes_free(user->password_hash);
    free(user);
}

static unsigned tags_of(const json_t *names)
{
    static const char *const words[] = {"management",    "policymaker",  "monitoring",
                                        "administrator", "impersonator", NULL};
    static const unsigned given[] = {
        TAG_MANAGEMENT, TAG_MANAGEMENT | TAG_POLICYMAKER, TAG_MANAGEMENT | TAG_MONITORING,
        TAG_MANAGEMENT | TAG_POLICYMAKER | TAG_MONITORING | TAG_ADMINISTRATOR, TAG_IMPERSONATOR};
    unsigned tags = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        int index = word_index(json_text(json_array_get(names, i)), words);
        tags |= index < 0 ? 0 : given[index];
    }
    return tags;
}

static void put_user(struct broker *broker, const json_t *item)
{
    struct user *user = user_find(broker, json_bytes(item, "name"));
    if (!user) {
        user = allocate_zeroed(sizeof *user);
        user->name = bytes_copy(json_bytes(item, "name"));
        map_add(&broker->users, &user->node, user->name);
    }
    struct buffer hash = {0};
    user->hashing = hashing_named(json_bytes(item, "hashing_algorithm"));
    if (user->hashing)
        buffer_add_from_base64(&hash, json_bytes(item, "password_hash"));
    if (!bytes_equal(buffer_bytes(&hash), user->password_hash)) {
        bytes_free(user->password_hash);
        user->password_hash = bytes_copy(buffer_bytes(&hash));
        user->right.is_set = user->wrong.is_set = user->has_had_check = false;
    }
    buffer_free(&hash);
    broker->has_slow_hashes |= hashing_is_slow(user->hashing);
    user->tags = tags_of(json_object_get(item, "tags"));
    const json_t *limits = json_object_get(item, "limits");
    user->limits =
        (struct user_counts){limit_in(limits, "max-connections"), limit_in(limits, "max-channels")};
    user->is_listed = true;
    grants_free(&user->grants);
}

static void put_grants(struct broker *broker, const char *kind,
                       void (*add)(struct map *grants, json_t *item))
{
    json_t *items = configuration_list(broker, kind);
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        struct user *user = user_find(broker, json_bytes(item, "user"));
        if (user)
            add(&user->grants, item);
    }
}

void users_load(struct broker *broker)
{
    broker->has_slow_hashes = false;
    map_for_each (user, &broker->users, struct user)
        user->is_listed = false;
    const json_t *items = configuration_list(broker, "users");
    for (size_t i = 0; i < json_array_size(items); i++)
        put_user(broker, json_array_get(items, i));
    put_grants(broker, "permissions", grants_add);
    put_grants(broker, "topic_permissions", grants_add_topic);
}

void users_drop_unlisted(struct broker *broker)
{
    map_for_each (user, &broker->users, struct user)
        if (!user->is_listed)
            user_destroy(broker, user);
}

struct grant *grant_find(const struct user *user, struct bytes vhost)
{
    return MAP_FIND(&user->grants, vhost, struct grant);
}
