#include "federation/upstream.h"

#include "broker/configuration.h"
#include "broker/queue/argument_table.h"
#include "definitions/upstream_check.h"

enum { DEFAULT_PREFETCH = 1000, DEFAULT_RECONNECT_SECONDS = 5, LEAST_RECONNECT_MS = 100 };

static bool is_of(const json_t *parameter, const char *component)
{
    return bytes_are(json_bytes(parameter, "component"), component);
}

bool upstreams_are_defined(const struct broker *broker)
{
    const json_t *parameters = configuration_list(broker, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++)
        if (is_of(json_array_get(parameters, i), UPSTREAM_COMPONENT))
            return true;
    return false;
}

bool policy_federates(const struct policy *policy)
{
    struct bytes keys = policy_settings(policy);
    struct field field;
    return table_find(keys, UPSTREAM_KEY, &field) || table_find(keys, UPSTREAM_SET_KEY, &field) ||
           table_find(keys, UPSTREAM_PATTERN_KEY, &field);
}

/* A new object, with the values of the vhost's parameters of that component under their names. */
static json_t *values_of(const struct vhost *vhost, const char *component)
{
    json_t *values = json_object();
    const json_t *parameters = configuration_list(vhost->broker, "parameters");
    for (size_t i = configuration_place_of(parameters, "vhost", vhost->name);
         i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        if (!bytes_equal(json_bytes(parameter, "vhost"), vhost->name))
            break;
        if (is_of(parameter, component))
            json_object_set(values, json_string_value(json_object_get(parameter, "name")),
                            json_object_get(parameter, "value"));
    }
    return values;
}

static json_t *value_named(const json_t *values, struct bytes name)
{
    return json_object_getn(values, (const char *)name.data, name.size);
}

/* Each of these gives a new upstream set. */

static json_t *set_matching(json_t *upstreams, struct bytes pattern_text)
{
    json_t *set = json_array();
    struct problem problem;
    struct pattern *pattern = pattern_compile(pattern_text, &problem);
    for (void *at = json_object_iter(upstreams); pattern && at;
         at = json_object_iter_next(upstreams, at))
        if (pattern_matches(pattern, bytes_of_text(json_object_iter_key(at))))
            json_array_append_new(set, json_pack("{s:s}", "upstream", json_object_iter_key(at)));
    pattern_free(pattern);
    return set;
}

static json_t *set_named(const struct vhost *vhost, json_t *upstreams, struct bytes name)
{
    if (bytes_are(name, "all"))
        return set_matching(upstreams, NO_BYTES);
    json_t *sets = values_of(vhost, UPSTREAM_SET_COMPONENT);
    json_t *set = json_incref(value_named(sets, name));
    json_decref(sets);
    return set ? set : json_array();
}

static json_t *set_of_policy(const struct vhost *vhost, json_t *upstreams, struct bytes keys)
{
    struct field field;
    if (table_find(keys, UPSTREAM_KEY, &field))
        return json_pack("[{s:o}]", "upstream", json_from_bytes(field.value));
    if (table_find(keys, UPSTREAM_SET_KEY, &field))
        return set_named(vhost, upstreams, field.value);
    if (table_find(keys, UPSTREAM_PATTERN_KEY, &field))
        return set_matching(upstreams, field.value);
    return json_array();
}

json_t *upstreams_for(const struct vhost *vhost, const struct policy *policy)
{
    json_t *found = json_array();
    json_t *upstreams = values_of(vhost, UPSTREAM_COMPONENT);
    json_t *set = set_of_policy(vhost, upstreams, policy_settings(policy));
    for (size_t i = 0; i < json_array_size(set); i++) {
        json_t *member = json_array_get(set, i);
        json_t *settings = json_copy(value_named(upstreams, json_bytes(member, "upstream")));
        json_object_update(settings, member);
        json_array_append_new(found, settings);
    }
    json_decref(set);
    json_decref(upstreams);
    return found;
}

/* RabbitMQ stores any number, so one that is out of range counts as the nearest that is not. */
static double number_within(const json_t *settings, const char *key, double otherwise, double least,
                            double most)
{
    const json_t *given = json_object_get(settings, key);
    if (!json_is_number(given))
        return otherwise;
    double number = json_number_value(given);
    return number < least ? least : number > most ? most : number;
}

static int64_t integer_within(const json_t *settings, const char *key, int64_t otherwise,
                              int64_t least, int64_t most)
{
    return (int64_t)number_within(settings, key, (double)otherwise, (double)least, (double)most);
}

static json_t *with_defaults(json_t *given, struct bytes downstream_name, const char *source_key)
{
    json_t *settings = json_pack(
        "{s:s+, s:s, s:o}", "consumer-tag", "federation-link-",
        json_string_value(json_object_get(given, "upstream")), "queue-type", "classic", source_key,
        json_stringn_nocheck((const char *)downstream_name.data, downstream_name.size));
    json_object_update(settings, given);
    json_t *uri = json_object_get(settings, "uri");
    if (!json_is_array(uri))
        json_object_set_new(settings, "uri", json_pack("[O]", uri));
    return settings;
}

struct upstream upstream_read(json_t *settings, struct bytes downstream_name, bool is_exchange)
{
    const char *source_key = is_exchange ? "exchange" : "queue";
    json_t *all = with_defaults(settings, downstream_name, source_key);
    int ack_mode = word_index(json_bytes(all, "ack-mode"), upstream_ack_modes);
    double delay = number_within(all, "reconnect-delay", DEFAULT_RECONNECT_SECONDS, 0, INT32_MAX);
    return (struct upstream){
        .settings = all,
        .name = json_bytes(all, "upstream"),
        .uris = json_object_get(all, "uri"),
        .source = json_bytes(all, source_key),
        .consumer_tag = json_bytes(all, "consumer-tag"),
        .queue_type = json_bytes(all, "queue-type"),
        .max_hops = integer_within(all, "max-hops", 1, 0, INT16_MAX),
        .expires = integer_within(all, "expires", NOT_GIVEN, 1, MAX_TTL),
        .message_ttl = integer_within(all, "message-ttl", NOT_GIVEN, 0, MAX_TTL),
        .reconnect_ms = greater((int64_t)(delay * 1000), LEAST_RECONNECT_MS),
        .prefetch =
            (uint16_t)integer_within(all, "prefetch-count", DEFAULT_PREFETCH, 0, UINT16_MAX),
        .ack_mode = ack_mode < 0 ? SHOVEL_ON_CONFIRM : (enum shovel_ack_mode)ack_mode,
        .trusts_user_id = json_is_true(json_object_get(all, "trust-user-id")),
        .cleans_up = !bytes_are(json_bytes(all, "resource-cleanup-mode"), "never"),
    };
}

void upstream_free(struct upstream *upstream)
{
    json_decref(upstream->settings);
}

bool upstream_dials(const struct upstream *upstream)
{
    bool dials = false;
    for (size_t i = 0; i < json_array_size(upstream->uris); i++) {
        struct uri uri;
        struct problem problem;
        dials |= !uri_parse(&uri, json_text(json_array_get(upstream->uris, i)), &problem) ||
                 !uri_is_local(&uri);
        uri_free(&uri);
    }
    return dials;
}

bool upstream_has_address(const struct upstream *upstream, struct bytes address)
{
    bool has = false;
    for (size_t i = 0; i < json_array_size(upstream->uris); i++) {
        char *text = uri_without_credentials(json_text(json_array_get(upstream->uris, i)));
        has |= bytes_are(address, text);
        free(text);
    }
    return has;
}
