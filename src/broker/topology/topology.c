#include "broker/topology/topology.h"

#include "base/random.h"
#include "broker/exchange/check.h"
#include "broker/exchange/type_table.h"
#include "broker/ignored_arguments.h"
#include "broker/limit.h"
#include "broker/queue/check.h"
#include "broker/queue/type_table.h"
#include "broker/session/access.h"
#include "broker/topology/catalog.h"
#include "broker/topology/deletion.h"
#include "broker/topology/exchange_lifecycle.h"
#include "broker/topology/queue_lifecycle.h"
#include "broker/topology/vhost_lifecycle.h"
#include "broker/transfer/claim.h"
#include "broker/transfer/flow.h"
#include "broker/transfer/history_replay.h"

struct name_space {
    uint8_t data[UINT8_MAX];
};

/* RabbitMQ drops CR and LF from the names in most methods. The result lies in `space`. */
static struct bytes name_without_line_breaks(struct bytes name, struct name_space *space)
{
    size_t size = 0;
    for (size_t i = 0; i < name.size && size < sizeof space->data; i++)
        if (name.data[i] != '\r' && name.data[i] != '\n')
            space->data[size++] = name.data[i];
    return (struct bytes){space->data, size};
}

/* The request may find or miss something whose change has not been committed yet. */
static void depend_on_name(struct session *session, enum subject_kind kind, struct bytes name)
{
    const struct vhost *vhost = session->client->vhost;
    session_depend_on(session,
                      journal_ticket_of(vhost->journal, journal_subject(kind, vhost->name, name)));
}

/* NOT_YET while a change is under way on whose outcome the answer depends. */
static struct outcome await_ticket(struct session *session, uint64_t ticket)
{
    if (journal_is_complete(session->journal, ticket))
        return DONE;
    session_depend_on(session, ticket);
    return NOT_YET;
}

/* The same for whatever may create, purge or delete `target`, which may be NULL. */
static struct outcome await_target(struct session *session, struct target *target)
{
    uint64_t ticket = target ? target_open_ticket(target) : 0;
    if (ticket && !target->is_exchange) /* topology_await_incoming will not wait a second time */
        session_depend_on(session, target_queue(target)->last_ticket);
    return await_ticket(session, ticket);
}

static struct outcome check_not_reserved(const char *kind, struct bytes name)
{
    if (!bytes_start_with(name, BYTES("amq.")))
        return DONE;
    return refuse(REPLY_ACCESS_REFUSED, "%s name '%.*s' contains reserved prefix 'amq.*'", kind,
                  PRINT_BYTES(name));
}

static struct outcome check_not_default(struct bytes exchange_name)
{
    if (exchange_name.size)
        return DONE;
    return refuse(REPLY_ACCESS_REFUSED, "operation not permitted on the default exchange");
}

static struct outcome check_not_locked(const struct session *session, const struct queue *queue)
{
    return queue->owner && queue->owner != session->client ? resource_locked(queue) : DONE;
}

struct outcome topology_find_queue(struct session *session, struct bytes name, struct queue **queue)
{
    TRY(access_queue(session->client, ACCESS_READ, name));
    *queue = vhost_find_visible_queue(session->client->vhost, name);
    if (!*queue)
        return not_found("queue", name, session->client->vhost);
    TRY(await_target(session, &(*queue)->target));
    return check_not_locked(session, *queue);
}

struct outcome topology_await_incoming(struct session *session, const struct queue *queue)
{
    if (session->retrying || journal_is_complete(session->journal, queue->last_ticket))
        return DONE;
    session_depend_on(session, queue->last_ticket);
    return NOT_YET;
}

struct outcome topology_await_offsets(struct session *session, const struct queue *queue)
{
    if (!queue->type->is_stream)
        return DONE;
    TRY(topology_await_incoming(session, queue));
    return !queue->stored ||
                   queue->journal->store->stream_is_current(queue->stored, &session->stream_mark)
               ? DONE
               : NOT_YET;
}

static struct outcome check_same_queue(const struct session *session, const struct queue *queue,
                                       const struct queue_definition *definition)
{
    if (queue->owner != (definition->exclusive ? session->client : NULL))
        return resource_locked(queue);
    warn_of_ignored_arguments(queue->vhost, ON_QUEUE, queue->target.name, definition->arguments);
    struct subject subject = {"queue", queue->target.name, queue->vhost->name};
    if (!queue->owner) /* an exclusive queue ends with its connection either way */
        TRY(check_same_flag(&subject, "durable", definition->durable, queue->durable));
    TRY(check_same_flag(&subject, "auto_delete", definition->auto_delete, queue->auto_delete));
    return queue_arguments_check_same(&subject, definition->arguments, queue->arguments);
}

/* A queue or exchange that passes messages on does so with the rights of
 * whoever declares it. */
static struct outcome check_passing_on(const struct client *client, bool is_exchange,
                                       struct bytes name, struct bytes arguments)
{
    struct field target;
    if (!table_find(arguments, is_exchange ? "alternate-exchange" : "x-dead-letter-exchange",
                    &target) ||
        !field_is_string(target))
        return DONE;
    TRY((is_exchange ? access_exchange : access_queue)(client, ACCESS_READ, name));
    return access_exchange(client, ACCESS_WRITE, target.value);
}

/* The queues behind direct reply-to do not count. */
static struct outcome check_vhost_has_room(const struct vhost *vhost, struct bytes name)
{
    size_t limit = limit_in(limits_of_vhost(vhost->broker, vhost->name), "max-queues");
    if (map_count(&vhost->queues) - vhost->reply_queue_count < limit)
        return DONE;
    return refuse(REPLY_PRECONDITION_FAILED,
                  "cannot declare queue '%.*s': queue limit in vhost '%.*s' (%zu) is reached",
                  PRINT_BYTES(name), PRINT_BYTES(vhost->name), limit);
}

static struct outcome create_queue(struct session *session,
                                   const struct queue_definition *definition, struct queue **queue)
{
    const struct client *client = session->client;
    struct bytes name = definition->name;
    TRY(check_passing_on(client, false, name, definition->arguments));
    TRY(queue_definition_check(&(struct subject){"queue", name, client->vhost->name}, definition));
    if (!client->is_import)
        TRY(check_vhost_has_room(client->vhost, name));
    if (session->broker->counts.queues >= session->broker->limits.queues)
        return refuse(REPLY_PRECONDITION_FAILED,
                      "cannot declare queue '%.*s': queue limit (%zu) is reached",
                      PRINT_BYTES(name), session->broker->limits.queues);
    *queue = queue_create(client->vhost, definition, session->client);
    catalog_create_queue(*queue, session);
    return DONE;
}

/* The arguments, with the vhost's default type if it applies. They may lie in `space`. */
static struct bytes with_default_type(const struct vhost *vhost,
                                      const struct queue_definition *definition,
                                      struct buffer *space)
{
    const struct queue_type *type = vhost->default_queue_type;
    struct field given;
    if (!type || type == default_queue_type || !definition->durable || definition->exclusive ||
        definition->auto_delete || table_find(definition->arguments, "x-queue-type", &given))
        return definition->arguments;
    buffer_add(space, definition->arguments);
    table_add_string(space, "x-queue-type", bytes_of_text(type->name));
    return buffer_bytes(space);
}

static struct outcome create_or_match_queue(struct session *session,
                                            struct queue_definition definition,
                                            struct queue **queue)
{
    TRY(access_queue(session->client, ACCESS_CONFIGURE, definition.name));
    struct buffer space = {0};
    definition.arguments = with_default_type(session->client->vhost, &definition, &space);
    struct outcome outcome = *queue ? check_same_queue(session, *queue, &definition)
                                    : create_queue(session, &definition, queue);
    buffer_free(&space);
    return outcome;
}

struct outcome topology_declare_queue(struct session *session, struct queue_definition definition,
                                      bool passive, struct queue **queue)
{
    struct name_space space;
    definition.name = name_without_line_breaks(definition.name, &space);
    if (!passive)
        TRY(check_not_reserved("queue", definition.name));
    struct vhost *vhost = session->client->vhost;
    *queue = vhost_find_visible_queue(vhost, definition.name);
    if (!*queue && passive)
        return not_found("queue", definition.name, vhost);
    if (!*queue) {
        definition.name =
            definition.name.size ? bytes_copy(definition.name) : random_name("amq.gen-");
        struct outcome outcome = create_or_match_queue(session, definition, queue);
        bytes_free(definition.name);
        return outcome;
    }
    TRY(await_target(session, &(*queue)->target));
    TRY(passive ? check_not_locked(session, *queue)
                : create_or_match_queue(session, definition, queue));
    queue_renew_lease(*queue);
    TRY(sharing_count_unclaimed(session, *queue));
    TRY(topology_await_incoming(session, *queue));
    TRY(topology_await_offsets(session, *queue));
    return queue_catch_up(*queue);
}

struct outcome topology_delete_queue(struct session *session, struct bytes name,
                                     struct delete_conditions conditions, uint32_t *message_count)
{
    struct name_space space;
    name = name_without_line_breaks(name, &space);
    TRY(access_queue(session->client, ACCESS_CONFIGURE, name));
    struct queue *queue = vhost_find_visible_queue(session->client->vhost, name);
    *message_count = 0;
    if (!queue) {
        depend_on_name(session, SUBJECT_QUEUE, name);
        return DONE;
    }
    TRY(await_target(session, &queue->target));
    TRY(check_not_locked(session, queue));
    if (queue->type->refuses_conditional_delete && (conditions.if_unused || conditions.if_empty))
        return refuse(REPLY_NOT_IMPLEMENTED,
                      "cannot delete " RESOURCE ". queue.delete operations with %s flag set are "
                      "not supported by %s queues",
                      PRINT_QUEUE(queue), conditions.if_unused ? "if-unused" : "if-empty",
                      queue->type->name);
    if (queue->type->is_stream) /* RabbitMQ ignores AMQP's conditions, and reports no messages */
        conditions.if_unused = conditions.if_empty = false;
    TRY(topology_await_incoming(session, queue));
    if (conditions.if_vacant)
        TRY(topology_await_offsets(session, queue));
    TRY(queue_catch_up(queue));
    bool has_waiting = queue->ready.count || queue->incoming.count || queue_delayed(queue).count ||
                       (queue->type->is_stream && queue_depth(queue));
    if ((conditions.if_empty && has_waiting) ||
        (conditions.if_vacant && (has_waiting || queue->unacked.count)))
        return refuse(REPLY_PRECONDITION_FAILED, RESOURCE " not empty", PRINT_QUEUE(queue));
    if (conditions.if_unused && queue->consumer_count)
        return refuse(REPLY_PRECONDITION_FAILED, RESOURCE " in use", PRINT_QUEUE(queue));
    *message_count = queue_message_count(queue) + (uint32_t)queue_delayed(queue).count;
    queue_delete(queue, session);
    return DONE;
}

static struct outcome check_same_exchange(const struct exchange *exchange,
                                          const struct exchange_definition *definition)
{
    struct subject subject = {"exchange", exchange->target.name, exchange->vhost->name};
    struct exchange_definition current = {
        exchange->target.name, bytes_of_text(exchange->type->name),
        exchange->durable,     exchange->auto_delete,
        exchange->internal,    exchange->arguments};
    warn_of_ignored_arguments(exchange->vhost, ON_EXCHANGE, subject.name, definition->arguments);
    return exchange_definition_check_same(&subject, definition, &current);
}

struct outcome topology_declare_exchange(struct session *session,
                                         struct exchange_definition definition, bool passive)
{
    const struct exchange_type *type = exchange_type_named(definition.type);
    if (!passive && !type)
        return unknown_exchange_type(definition.type);
    struct name_space space;
    definition.name = name_without_line_breaks(definition.name, &space);
    TRY(check_not_default(definition.name));
    if (!passive)
        TRY(access_exchange(session->client, ACCESS_CONFIGURE, definition.name));
    struct vhost *vhost = session->client->vhost;
    depend_on_name(session, SUBJECT_EXCHANGE, definition.name);
    TRY(await_target(session, vhost_find_target(vhost, true, definition.name)));
    const struct exchange *exchange = vhost_find_exchange(vhost, definition.name);
    if (exchange)
        return passive ? DONE : check_same_exchange(exchange, &definition);
    if (passive)
        return not_found("exchange", definition.name, vhost);

    TRY(check_not_reserved("exchange", definition.name));
    struct subject subject = {"exchange", definition.name, vhost->name};
    TRY(exchange_arguments_check(&subject, &definition));
    TRY(check_passing_on(session->client, true, definition.name, definition.arguments));
    if (declared_exchange_count(session->broker) >= session->broker->limits.exchanges)
        return refuse(REPLY_PRECONDITION_FAILED,
                      "cannot declare exchange '%.*s': exchange limit (%zu) is reached",
                      PRINT_BYTES(definition.name), session->broker->limits.exchanges);
    catalog_create_exchange(exchange_create(vhost, &definition), session);
    return DONE;
}

struct outcome topology_delete_exchange(struct session *session, struct bytes name, bool if_unused)
{
    struct name_space space;
    name = name_without_line_breaks(name, &space);
    TRY(check_not_default(name));
    struct vhost *vhost = session->client->vhost;
    depend_on_name(session, SUBJECT_EXCHANGE, name);
    if (bytes_start_with(name, BYTES("amq.")))
        return refuse(REPLY_ACCESS_REFUSED, "deletion of system " RESOURCE " not allowed",
                      PRINT_RESOURCE("exchange", name, vhost));
    TRY(access_exchange(session->client, ACCESS_CONFIGURE, name));
    struct exchange *exchange = vhost_find_exchange(vhost, name);
    if (!exchange)
        return DONE;
    TRY(await_target(session, &exchange->target));
    if (if_unused && session->open_deletions)
        return NOT_YET;
    if (if_unused && map_count(&exchange->bindings))
        return refuse(REPLY_PRECONDITION_FAILED, RESOURCE " in use", PRINT_EXCHANGE(exchange));
    exchange_delete(exchange, session);
    return DONE;
}

/* Either end is NULL if it does not exist. */
struct binding_ends {
    struct name_space names[2];
    struct exchange *source;
    struct target *target;
};

/* Strips the definition's names, which then live in `ends`. */
static struct outcome find_ends(struct session *session, struct binding_definition *definition,
                                struct binding_ends *ends)
{
    definition->source = name_without_line_breaks(definition->source, &ends->names[0]);
    definition->target = name_without_line_breaks(definition->target, &ends->names[1]);
    TRY((definition->to_exchange ? access_exchange : access_queue)(session->client, ACCESS_WRITE,
                                                                   definition->target));
    if (definition->to_exchange)
        TRY(check_not_default(definition->target));
    TRY(check_not_default(definition->source));
    TRY(access_exchange(session->client, ACCESS_READ, definition->source));
    struct vhost *vhost = session->client->vhost;
    depend_on_name(session, SUBJECT_EXCHANGE, definition->source);
    depend_on_name(session, definition->to_exchange ? SUBJECT_EXCHANGE : SUBJECT_QUEUE,
                   definition->target);
    ends->source = vhost_find_exchange(vhost, definition->source);
    ends->target = vhost_find_target(vhost, definition->to_exchange, definition->target);
    TRY(await_target(session, ends->source ? &ends->source->target : NULL));
    TRY(await_target(session, ends->target));
    return ends->source ? access_topic(session->client, ACCESS_READ, ends->source, definition->key)
                        : DONE;
}

struct outcome topology_bind(struct session *session, struct binding_definition definition)
{
    struct binding_ends ends;
    TRY(find_ends(session, &definition, &ends));
    const struct vhost *vhost = session->client->vhost;
    if (!ends.source)
        return not_found("exchange", definition.source, vhost);
    if (!ends.target)
        return not_found(definition.to_exchange ? "exchange" : "queue", definition.target, vhost);
    if (ends.source->matcher->check_binding)
        TRY(ends.source->matcher->check_binding(&(struct binding_request){
            definition.key, definition.arguments,
            definition.to_exchange ? NULL : target_queue(ends.target)->type}));
    if (!definition.to_exchange)
        TRY(check_not_locked(session, target_queue(ends.target)));
    const struct binding *binding =
        binding_find(ends.source, ends.target, definition.key, definition.arguments);
    if (binding)
        return await_ticket(session, binding->ticket);
    if (session->broker->counts.bindings >= session->broker->limits.bindings)
        return refuse(REPLY_PRECONDITION_FAILED, "binding limit (%zu) is reached",
                      session->broker->limits.bindings);
    TRY(history_replay_check_room(session, ends.source, ends.target));
    catalog_create_binding(
        binding_create(ends.source, ends.target, definition.key, definition.arguments), session);
    history_replay(session, ends.source, ends.target);
    return DONE;
}

struct outcome topology_unbind(struct session *session, struct binding_definition definition)
{
    struct binding_ends ends;
    TRY(find_ends(session, &definition, &ends));
    if (!ends.source || !ends.target)
        return DONE;
    struct binding *binding =
        binding_find(ends.source, ends.target, definition.key, definition.arguments);
    if (!binding)
        return DONE;
    if (!definition.to_exchange)
        TRY(check_not_locked(session, target_queue(ends.target)));
    TRY(await_ticket(session, binding->ticket));
    binding_delete(binding, session);
    return DONE;
}
