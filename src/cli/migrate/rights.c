#include "cli/migrate/rights.h"

#include "base/memory.h"
#include "broker/auth/grant.h"

static const char *giving(const struct survey_of_brokers *survey)
{
    return survey->settings->is_dry_run ? "would give" : "giving";
}

/* NULL if the login has it already. At the source it only reads. */
static json_t *lacking_permission(const struct survey_of_brokers *survey, enum side side,
                                  const char *vhost)
{
    const struct surveyed_broker *broker = &survey->brokers[side];
    json_t *wanted = json_pack("{s:s, s:s}", "vhost", vhost, "user", broker->amqp.user);
    const json_t *current = index_find(broker->index, KIND_PERMISSION, wanted);
    bool has_all = true;
    for (size_t i = 0; i < ACCESS_COUNT; i++) {
        const char *had = json_text_at(current, access_names[i]);
        const char *pattern = side == TO || i == ACCESS_READ ? ".*" : had;
        has_all &= strcmp(had, pattern) == 0;
        json_object_set_new(wanted, access_names[i], json_string(pattern));
    }
    if (has_all) {
        json_decref(wanted);
        return NULL;
    }
    char *before = format_text("; before: configure '%s', write '%s', read '%s'",
                               json_text_at(current, "configure"), json_text_at(current, "write"),
                               json_text_at(current, "read"));
    log_info("%s user '%s' %s in vhost '%s' of the %s%s", giving(survey), broker->amqp.user,
             side == FROM ? "permission to read all" : "every permission", vhost,
             side == FROM ? "source" : "target", current ? before : "");
    free(before);
    return wanted;
}

static json_t *own_user(const struct surveyed_broker *broker)
{
    json_t *name = json_string(broker->amqp.user);
    json_t *user = index_find_named(broker->index, KIND_USER, NULL, name);
    json_decref(name);
    return user;
}

/* A user whom a plugin logs in gets rights from that alone, and a lack shows when it connects. */
bool rights_grant_at_source(struct survey_of_brokers *survey)
{
    struct surveyed_broker *source = &survey->brokers[FROM];
    const json_t *vhosts = own_user(source) ? items_of(source->definitions, KIND_VHOST) : NULL;
    for (size_t i = 0; i < json_array_size(vhosts); i++) {
        const char *vhost = json_text_at(json_array_get(vhosts, i), "name");
        json_t *wanted = lacking_permission(survey, FROM, vhost);
        if (!wanted || survey->settings->is_dry_run)
            json_decref(wanted);
        else if (!api_put(&source->api, API_PATH("permissions", vhost, source->amqp.user), wanted))
            return survey_fail_at(survey, FROM);
    }
    return true;
}

static void add_tag(const struct survey_of_brokers *survey, json_t *document)
{
    static const char tag[] = "impersonator";
    const json_t *user = own_user(&survey->brokers[TO]);
    const json_t *tags = json_object_get(user, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++)
        if (bytes_are(json_text(json_array_get(tags, i)), tag))
            return;
    log_info("%s user '%s' the tag %s at the target", giving(survey), json_text_at(user, "name"),
             tag);
    json_t *tagged = json_deep_copy(user);
    json_array_append_new(json_object_get(tagged, "tags"), json_string(tag));
    json_array_append_new(items_of(document, KIND_USER), tagged);
}

void rights_add_for_target(const struct survey_of_brokers *survey, json_t *document)
{
    if (!own_user(&survey->brokers[TO]))
        return;
    add_tag(survey, document);
    json_t *coming = json_object();
    index_add_all(coming, document);
    const json_t *vhosts = items_of(survey->brokers[FROM].definitions, KIND_VHOST);
    for (size_t i = 0; i < json_array_size(vhosts); i++) {
        const json_t *vhost = json_array_get(vhosts, i);
        if (index_find(coming, KIND_VHOST, vhost) ||
            index_find(survey->brokers[TO].index, KIND_VHOST, vhost))
            json_array_append_new(items_of(document, KIND_PERMISSION),
                                  lacking_permission(survey, TO, json_text_at(vhost, "name")));
    }
    json_decref(coming);
}
