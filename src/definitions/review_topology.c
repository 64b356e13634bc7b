#include "definitions/review_topology.h"

#include "broker/exchange/check.h"
#include "broker/exchange/hops.h"
#include "broker/exchange/type_table.h"
#include "broker/ignored_arguments.h"
#include "broker/queue/argument_table.h"
#include "broker/queue/check.h"
#include "broker/queue/type_table.h"
#include "broker/topology/vhost_lifecycle.h"
#include "broker/vhost.h"
#include "definitions/portable.h"

/* An item as the broker's checks take it. */
struct declaration {
    struct subject subject;
    struct buffer arguments;
    struct exchange_definition exchange;
    struct queue_definition queue;
};

static bool is_set(const json_t *item, const char *key)
{
    return json_is_true(json_object_get(item, key));
}

static json_t *argument(const json_t *item, const char *name)
{
    return json_object_get(json_object_get(item, "arguments"), name);
}

/* The caller frees `arguments`. */
static void declare(struct declaration *made, enum kind kind, const json_t *item)
{
    struct bytes name = json_bytes(item, "name");
    *made = (struct declaration){.subject = {kinds[kind].noun, name, json_bytes(item, "vhost")}};
    table_add_json(&made->arguments, json_object_get(item, "arguments"));
    struct bytes arguments = buffer_bytes(&made->arguments);
    bool durable = is_set(item, "durable");
    bool auto_delete = is_set(item, "auto_delete");
    made->exchange = (struct exchange_definition){name,        json_bytes(item, "type"), durable,
                                                  auto_delete, is_set(item, "internal"), arguments};
    made->queue = (struct queue_definition){name, durable, false, auto_delete, arguments};
}

static bool allows(struct finding *finding, const char *preface, struct outcome outcome)
{
    if (!outcome.code)
        return true;
    finding_note(finding, VERDICT_BLOCKS, "%s%s", preface, outcome_cause(outcome));
    free(outcome.text);
    return false;
}

static bool require_flag(struct finding *finding, const char *key, bool otherwise)
{
    if (!json_object_get(finding->item, key))
        json_object_set_new(finding->item, key, json_boolean(otherwise));
    return json_is_boolean(json_object_get(finding->item, key)) ||
           finding_note(finding, VERDICT_BLOCKS, "'%s' must be true or false, without quotes", key);
}

/* Erlang writes an empty table as an empty list. */
static bool require_arguments(struct finding *finding)
{
    json_t *given = json_object_get(finding->item, "arguments");
    if (!given || json_is_null(given) || (json_is_array(given) && !json_array_size(given)))
        return json_object_set_new(finding->item, "arguments", json_object()) == 0;
    struct buffer table = {0};
    bool is_table = json_is_object(given) && table_add_json(&table, given);
    buffer_free(&table);
    return is_table ||
           finding_note(finding, VERDICT_BLOCKS,
                        "'arguments' must be an object whose names have at most 255 bytes");
}

static bool require_declaration(struct finding *finding)
{
    return require_name(finding, "name", true) && require_flag(finding, "durable", true) &&
           require_flag(finding, "auto_delete", false) && require_arguments(finding);
}

static void leave_out(struct finding *finding, enum verdict verdict, const char *reason)
{
    finding->is_left_out = true;
    finding_note(finding, verdict, "left out: %s", reason);
}

static struct outcome check_new(enum kind kind, const struct declaration *wanted)
{
    if (kind == KIND_QUEUE)
        return queue_definition_check(&wanted->subject, &wanted->queue);
    if (!exchange_type_named(wanted->exchange.type))
        return unknown_exchange_type(wanted->exchange.type);
    return exchange_arguments_check(&wanted->subject, &wanted->exchange);
}

static struct outcome check_same(enum kind kind, const struct declaration *wanted,
                                 const struct declaration *current)
{
    const struct subject *subject = &wanted->subject;
    if (kind == KIND_EXCHANGE)
        return exchange_definition_check_same(subject, &wanted->exchange, &current->exchange);
    TRY(check_same_flag(subject, "durable", wanted->queue.durable, current->queue.durable));
    TRY(check_same_flag(subject, "auto_delete", wanted->queue.auto_delete,
                        current->queue.auto_delete));
    return queue_arguments_check_same(subject, wanted->queue.arguments, current->queue.arguments);
}

static bool can_be_declared(struct finding *finding, enum kind kind)
{
    const json_t *existing = index_find(finding->existing, kind, finding->item);
    struct declaration wanted;
    struct declaration current;
    declare(&wanted, kind, finding->item);
    declare(&current, kind, existing);
    bool can =
        allows(finding, "", check_new(kind, &wanted)) &&
        (!existing ||
         allows(finding, "the server has it otherwise: ", check_same(kind, &wanted, &current)));
    buffer_free(&wanted.arguments);
    buffer_free(&current.arguments);
    return can &&
           (!is_set(existing, "exclusive") ||
            finding_note(finding, VERDICT_BLOCKS, "a client has an exclusive queue of that name"));
}

static const struct exchange_type *matcher_of(const json_t *exchange)
{
    const struct exchange_type *type = exchange_type_named(json_bytes(exchange, "type"));
    return type == &delayed_exchange
               ? exchange_type_named(json_text(argument(exchange, "x-delayed-type")))
               : type;
}

/* A queue's arguments that never have an effect are noted apart. */
static void note_ignored_arguments(struct finding *finding, enum argument_place place)
{
    struct buffer arguments = {0};
    table_add_json(&arguments, json_object_get(finding->item, "arguments"));
    for (const struct ignored_argument *ignored = NULL;
         (ignored = ignored_argument_after(ignored, place, buffer_bytes(&arguments)));)
        if (place != ON_QUEUE || argument_has_effect(argument_named(ignored->name)))
            finding_note(finding, VERDICT_DIFFERS, "%s has no effect: %s", ignored->name,
                         ignored->consequence);
    buffer_free(&arguments);
}

static void note_exchange_differences(struct finding *finding)
{
    const struct exchange_type *matcher = matcher_of(finding->item);
    if (matcher == &hash_exchange)
        finding_note(finding, VERDICT_DIFFERS,
                     "a key stays with one queue, but not with the one it had on RabbitMQ");
    if (matcher == &history_exchange)
        finding_note(finding, VERDICT_DIFFERS, "a crash loses the last second of its history");
    note_ignored_arguments(finding, ON_EXCHANGE);
}

void review_exchange(struct finding *finding)
{
    if (!require_declaration(finding) || !require_flag(finding, "internal", false))
        return;
    struct bytes name = json_bytes(finding->item, "name");
    if (standard_exchange_type(json_bytes(finding->item, "vhost"), name)) {
        leave_out(finding, VERDICT_WORKS, "the vhost comes with it");
    } else if (name_is_reserved(name)) {
        leave_out(finding, VERDICT_DIFFERS, "RabbitMQ's own exchange does not exist here");
    } else if (require_name(finding, "type", false) && can_be_declared(finding, KIND_EXCHANGE)) {
        note_exchange_differences(finding);
    }
}

/* `rabbitmqctl export_definitions` gives the type beside the arguments. Some versions write
 * "undefined" for a queue that was declared without one. */
static void settle_queue_type(struct finding *finding)
{
    json_t *queue = finding->item;
    json_t *arguments = json_object_get(queue, "arguments");
    json_t *type = json_object_get(arguments, "x-queue-type");
    if (type && !bytes_are(json_text(type), "undefined"))
        return;
    const json_t *vhost =
        index_find_named(finding->known, KIND_VHOST, NULL, json_object_get(queue, "vhost"));
    json_t *given = json_object_get(queue, "type");
    if (given)
        json_object_set(arguments, "x-queue-type", given);
    else if (!type && is_set(queue, "durable") && !is_set(queue, "auto_delete"))
        json_object_set(arguments, "x-queue-type", json_object_get(vhost, "default_queue_type"));
    else if (type)
        json_object_set_new(arguments, "x-queue-type", json_string(default_queue_type->name));
}

/* RabbitMQ 3 has no default limit. An import changes no queue that exists. */
static void keep_unlimited_deliveries(struct finding *finding)
{
    if (argument(finding->item, "x-delivery-limit") ||
        argument(finding->item, DEFAULT_LIMIT_ARGUMENT))
        return;
    json_object_set_new(json_object_get(finding->item, "arguments"), DEFAULT_LIMIT_ARGUMENT,
                        json_integer(-1));
    finding_note(
        finding, VERDICT_DIFFERS,
        "as on RabbitMQ 3, it has no delivery limit unless a policy sets one, if the import "
        "creates it; a quorum queue that a client creates has a limit of 20");
}

static bool is_transient_with_replicas(const json_t *queue)
{
    const struct queue_type *type = queue_type_named(json_text(argument(queue, "x-queue-type")));
    return type && (type->is_replicated || type->is_stream) &&
           (!is_set(queue, "durable") || is_set(queue, "auto_delete"));
}

void review_queue(struct finding *finding)
{
    if (!require_declaration(finding))
        return;
    struct bytes name = json_bytes(finding->item, "name");
    if (!name.size || name_is_reserved(name)) {
        leave_out(finding, VERDICT_DIFFERS,
                  "a client gets a new server-named queue when it connects");
        return;
    }
    settle_queue_type(finding);
    portable_restore_queue(finding->item);
    if (is_transient_with_replicas(finding->item)) {
        leave_out(finding, VERDICT_DIFFERS,
                  "a queue of its type is durable and not auto-delete, so RabbitMQ's import does "
                  "not create it either");
        return;
    }
    if (!can_be_declared(finding, KIND_QUEUE))
        return;
    json_t *arguments = json_object_get(finding->item, "arguments");
    const struct queue_type *type = queue_type_named(json_bytes(arguments, "x-queue-type"));
    if (type && type->is_replicated)
        finding_note(finding, VERDICT_DIFFERS, "it has replicas only if PostgreSQL has");
    if (type && type->default_delivery_limit != UNLIMITED && finding->is_from_rabbitmq_3)
        keep_unlimited_deliveries(finding);
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at))
        if (bytes_start_with(bytes_of_text(json_object_iter_key(at)), BYTES("x-")) &&
            !argument_has_effect(argument_named(json_object_iter_key(at))))
            finding_note(finding, VERDICT_DIFFERS, "%s has no effect", json_object_iter_key(at));
    note_ignored_arguments(finding, ON_QUEUE);
    if (bytes_are(json_bytes(arguments, PURPOSE_ARGUMENT), "federation"))
        finding_note(finding, VERDICT_WORKS,
                     "it belongs to a downstream broker's federation link, and fills until that "
                     "has this server as its upstream");
    note_missing_exchange(finding, json_object_get(arguments, "x-dead-letter-exchange"));
}

static bool require_binding(struct finding *finding)
{
    if (!json_object_get(finding->item, "routing_key"))
        json_object_set_new(finding->item, "routing_key", json_string(""));
    struct bytes type = json_bytes(finding->item, "destination_type");
    if (!bytes_are(type, "queue") && !bytes_are(type, "exchange"))
        return finding_note(finding, VERDICT_BLOCKS,
                            "'destination_type' must be queue or exchange");
    return require_name(finding, "source", true) && require_name(finding, "destination", true) &&
           require_name(finding, "routing_key", true) && require_arguments(finding);
}

/* NULL if the binding leads to an exchange. */
static const struct queue_type *destination_type(const struct finding *finding)
{
    const json_t *binding = finding->item;
    if (destination_kind(binding) != KIND_QUEUE)
        return NULL;
    const json_t *queue =
        index_find_named(finding->known, KIND_QUEUE, json_object_get(binding, "vhost"),
                         json_object_get(binding, "destination"));
    const struct queue_type *type = queue_type_named(json_text(argument(queue, "x-queue-type")));
    return type ? type : default_queue_type;
}

static void check_with_source(struct finding *finding)
{
    const json_t *binding = finding->item;
    json_t *name = json_object_get(binding, "source");
    const struct exchange_type *matcher =
        standard_exchange_type(json_bytes(binding, "vhost"), json_text(name));
    if (!matcher)
        matcher = matcher_of(index_find_named(finding->known, KIND_EXCHANGE,
                                              json_object_get(binding, "vhost"), name));
    if (!matcher || !matcher->check_binding)
        return;
    struct declaration wanted;
    declare(&wanted, KIND_BINDING, binding);
    allows(finding, "",
           matcher->check_binding(&(struct binding_request){json_bytes(binding, "routing_key"),
                                                            wanted.queue.arguments,
                                                            destination_type(finding)}));
    buffer_free(&wanted.arguments);
}

static bool is_in_default_vhost_only(struct bytes vhost, struct bytes exchange)
{
    return standard_exchange_type(default_vhost_name(), exchange) &&
           !standard_exchange_type(vhost, exchange);
}

void review_binding(struct finding *finding)
{
    if (!require_binding(finding))
        return;
    enum kind kind = destination_kind(finding->item);
    struct bytes source = json_bytes(finding->item, "source");
    struct bytes destination = json_bytes(finding->item, "destination");
    if (kind == KIND_QUEUE && name_is_reserved(destination)) {
        leave_out(finding, VERDICT_DIFFERS, "so is its server-named queue");
    } else if (!source.size || !destination.size) {
        if (kind == KIND_QUEUE && !source.size &&
            bytes_equal(destination, json_bytes(finding->item, "routing_key")))
            leave_out(finding, VERDICT_WORKS, "every queue has it");
        else
            leave_out(finding, VERDICT_DIFFERS, "the default exchange takes no bindings");
    } else if (is_in_default_vhost_only(json_bytes(finding->item, "vhost"), source)) {
        leave_out(finding, VERDICT_DIFFERS,
                  "only the vhost that --default-vhost names has its source");
    } else if (require_known(finding, KIND_EXCHANGE, "source") &&
               require_known(finding, kind, "destination")) {
        check_with_source(finding);
        if (bytes_are(source, "amq.rabbitmq.log"))
            finding_note(finding, VERDICT_DIFFERS,
                         "the log goes to standard error only, so it receives nothing");
    }
}
