#include "definitions/lenient.h"

#include <strings.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "broker/auth/password.h"
#include "broker/queue/argument_table.h"
#include "broker/queue/type_table.h"
#include "broker/topology/operator_policy.h"

static void remove_characters(json_t *item, const char *key, const char *unwanted)
{
    struct bytes text = json_bytes(item, key);
    struct buffer kept = {0};
    for (size_t i = 0; i < text.size; i++)
        if (!strchr(unwanted, text.data[i]))
            buffer_add_u8(&kept, text.data[i]);
    if (kept.size < text.size)
        json_object_set_new(item, key, json_from_bytes(buffer_bytes(&kept)));
    buffer_free(&kept);
}

static void remove_line_breaks(struct finding *finding, const char *key)
{
    size_t size = json_bytes(finding->item, key).size;
    remove_characters(finding->item, key, "\r\n");
    if (json_bytes(finding->item, key).size < size)
        finding_note(finding, VERDICT_DIFFERS, "its %s loses its line breaks, as in a declare",
                     key);
}

/* RabbitMQ also takes the name of a type's Erlang module. What names no type is removed. */
static void read_queue_type(json_t *item, const char *key)
{
    static const char *const modules[][2] = {{"rabbit_classic_queue", "classic"},
                                             {"rabbit_quorum_queue", "quorum"},
                                             {"rabbit_stream_queue", "stream"}};
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (bytes_are(json_bytes(item, key), modules[i][0]))
            json_object_set_new(item, key, json_string(modules[i][1]));
    if (!queue_type_named(json_bytes(item, key)))
        json_object_del(item, key);
}

static void read_vhost(struct finding *finding)
{
    json_t *places[] = {finding->item, json_object_get(finding->item, "metadata")};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        json_t *given = json_incref(json_object_get(places[i], "default_queue_type"));
        read_queue_type(places[i], "default_queue_type");
        if (json_string_length(given) && !bytes_are(json_text(given), "undefined") &&
            !json_object_get(places[i], "default_queue_type"))
            finding_note(finding, VERDICT_DIFFERS, "there is no queue type '%s' to be its default",
                         json_string_value(given));
        json_decref(given);
    }
    /* Those that are fit have become a parameter by now. */
    if (json_object_del(finding->item, "limits") == 0)
        finding_note(finding, VERDICT_DIFFERS, "its limits are dropped: they are not valid");
}

/* Before 3.6 all hashes were MD5, and no file says so. */
static void name_old_hashing(json_t *user, struct bytes hash)
{
    static const char md5[] = "rabbit_password_hashing_md5";
    if (!json_is_string(json_object_get(user, "hashing_algorithm")))
        json_object_set_new(user, "hashing_algorithm",
                            json_string(password_hash_is_valid(hashing_named(BYTES(md5)), hash)
                                            ? md5
                                            : "rabbit_password_hashing_sha256"));
}

static void read_user(struct finding *finding)
{
    json_t *user = finding->item;
    remove_characters(user, "password_hash", " \t\r\n");
    struct buffer hash = {0};
    if (buffer_add_from_base64(&hash, json_bytes(user, "password_hash"))) {
        name_old_hashing(user, buffer_bytes(&hash));
        const struct hashing *hashing = hashing_named(json_bytes(user, "hashing_algorithm"));
        if (hash.size && !json_bytes(user, "password").size &&
            (!hashing || !password_hash_is_valid(hashing, buffer_bytes(&hash)))) {
            finding_note(finding, VERDICT_DIFFERS,
                         "no password logs in, as password_hash is no hash by a known "
                         "hashing_algorithm; set one with pgque-amqp user");
            json_object_del(user, "password_hash");
        }
        if (!hashing)
            json_object_del(user, "hashing_algorithm");
    }
    buffer_free(&hash);
}

static void read_flag(json_t *item, const char *key)
{
    const json_t *value = json_object_get(item, key);
    const char *word = json_string_value(value);
    if (json_is_null(value))
        json_object_del(item, key);
    else if (word)
        json_object_set_new(item, key,
                            json_boolean(!strcasecmp(word, "true") || !strcasecmp(word, "yes")));
    else if (json_is_integer(value))
        json_object_set_new(item, key, json_boolean(json_integer_value(value)));
}

static void drop_argument(struct finding *finding, const char *name)
{
    if (json_object_del(json_object_get(finding->item, "arguments"), name) == 0)
        finding_note(finding, VERDICT_DIFFERS, "%s is dropped: its value means nothing", name);
}

static void read_exchange(struct finding *finding)
{
    json_t *exchange = finding->item;
    remove_line_breaks(finding, "name");
    read_flag(exchange, "durable");
    read_flag(exchange, "auto_delete");
    read_flag(exchange, "internal");
    if (!json_is_string(
            json_object_get(json_object_get(exchange, "arguments"), "alternate-exchange")))
        drop_argument(finding, "alternate-exchange");
}

static void read_queue(struct finding *finding)
{
    static const char locator[] = "x-queue-leader-locator";
    json_t *queue = finding->item;
    remove_line_breaks(finding, "name");
    read_queue_type(queue, "type");
    if (json_is_false(json_object_get(queue, "durable")))
        json_object_del(queue, "type");
    if (word_index(json_bytes(json_object_get(queue, "arguments"), locator),
                   argument_named(locator)->words) < 0)
        drop_argument(finding, locator);
}

static void read_binding(struct finding *finding)
{
    remove_line_breaks(finding, "source");
    remove_line_breaks(finding, "destination");
    if (json_is_null(json_object_get(finding->item, "routing_key")))
        json_object_del(finding->item, "routing_key");
}

static void cut_numbers(struct finding *finding, json_t *policy)
{
    const json_t *priority = json_object_get(policy, "priority");
    double number = json_real_value(priority);
    if (json_is_real(priority) && number > INT32_MIN && number < INT32_MAX) {
        json_object_set_new(policy, "priority", json_integer((json_int_t)number));
        if (number != (double)(json_int_t)number)
            finding_note(finding, VERDICT_DIFFERS, "its priority loses its fraction");
    }
    static const char *const times[] = {"message-ttl", "expires"};
    json_t *definition = json_object_get(policy, "definition");
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (json_number_at(definition, times[i]) > MAX_TTL) {
            json_object_set_new(definition, times[i], json_integer(MAX_TTL));
            finding_note(finding, VERDICT_DIFFERS, "%s is cut to ten years", times[i]);
        }
    }
}

static void read_policy(struct finding *finding)
{
    cut_numbers(finding, finding->item);
}

static void read_parameter(struct finding *finding)
{
    if (bytes_are(json_bytes(finding->item, "component"), OPERATOR_POLICY_COMPONENT))
        cut_numbers(finding, json_object_get(finding->item, "value"));
}

void lenient_read(enum kind kind, struct finding *finding)
{
    static void (*const readers[KIND_COUNT])(struct finding * finding) = {
        [KIND_VHOST] = read_vhost,         [KIND_USER] = read_user,
        [KIND_EXCHANGE] = read_exchange,   [KIND_QUEUE] = read_queue,
        [KIND_BINDING] = read_binding,     [KIND_POLICY] = read_policy,
        [KIND_PARAMETER] = read_parameter,
    };
    if (readers[kind])
        readers[kind](finding);
}
