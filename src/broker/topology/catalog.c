#include "broker/topology/catalog.h"

#include <inttypes.h>
#include <stdio.h>

#include "broker/topology/topology_events.h"
#include "broker/transfer/change.h"

enum { SETTINGS_RETRY_MS = 1000, MOST_DIGITS = 24 };

static struct bytes flag(bool value)
{
    return value ? BYTES("\1") : BYTES("\0");
}

bool target_is_stored(struct target *target)
{
    return target->is_exchange ? target_exchange(target)->durable : target_queue(target)->is_stored;
}

bool binding_is_stored(const struct binding *binding)
{
    return binding->source->durable && target_is_stored(binding->target);
}

bool change_is_deletion(const struct change *change)
{
    return change->kind == CHANGE_DELETE_QUEUE || change->kind == CHANGE_DELETE_EXCHANGE ||
           change->kind == CHANGE_DELETE_BINDING;
}

/* Returns its ticket. */
static uint64_t submit(struct vhost *vhost, struct change *change, const struct bytes *values,
                       size_t count, struct session *session)
{
    change_set_values(change, values, count);
    change->subjects[0] = journal_subject(change->queue_count ? SUBJECT_QUEUE : SUBJECT_EXCHANGE,
                                          vhost->name, values[VALUE_NAME]);
    if (session)
        session->open_deletions += change_is_deletion(change);
    journal_submit(vhost->journal, change, session);
    return change->ticket;
}

/* The queue's message TTL in decimal, for a change that is about to be submitted. */
static struct bytes ttl_to_store(struct queue *queue, char digits[MOST_DIGITS])
{
    queue->stored_ttl = queue->settings.message_ttl;
    snprintf(digits, MOST_DIGITS, "%" PRId64, queue->stored_ttl);
    return bytes_of_text(digits);
}

static uint64_t hash_of(const struct deduplication *settings)
{
    const uint64_t ttls[2] = {(uint64_t)settings->window, (uint64_t)settings->header_ttl};
    const uint64_t rest[2] = {hash_bytes(ttls, settings->header), (uint64_t)settings->header_count};
    return deduplicates(settings) ? hash_bytes(rest, NO_BYTES) | 2 : NO_DEDUPLICATION;
}

static void update_deduplication(struct queue *queue, struct session *session)
{
    const struct deduplication *settings = &queue->settings.deduplication;
    if (queue->keys.stored_settings == hash_of(settings))
        return;
    queue->keys.stored_settings = hash_of(settings);
    uint8_t window[8];
    uint8_t ttl[8];
    uint8_t count[8];
    write_u64(window, (uint64_t)settings->window);
    write_u64(ttl, (uint64_t)settings->header_ttl);
    write_u64(count, (uint64_t)settings->header_count);
    struct bytes values[] = {
        queue->vhost->name, queue->target.name,        bytes_at(window, sizeof window),
        settings->header,   bytes_at(ttl, sizeof ttl), bytes_at(count, sizeof count)};
    queue->broker->open_setting_changes++;
    submit(queue->vhost, change_create(CHANGE_SET_DEDUPLICATION, &queue, 1), values,
           COUNT_OF(values), session);
}

void catalog_create_queue(struct queue *queue, struct session *session)
{
    if (!queue->is_stored) {
        event_target_created(&queue->target, session_user_name(session));
        return;
    }
    char digits[MOST_DIGITS];
    const char *mode = queue->type->is_stream ? "stream" : mode_names[queue->settings.mode];
    struct bytes values[] = {queue->vhost->name, queue->target.name,  flag(queue->auto_delete),
                             queue->arguments,   bytes_of_text(mode), ttl_to_store(queue, digits)};
    queue->target.ticket = submit(queue->vhost, change_create(CHANGE_CREATE_QUEUE, &queue, 1),
                                  values, COUNT_OF(values), session);
    update_deduplication(queue, session);
}

static void update_ttl(struct queue *queue)
{
    if (queue->stored_ttl == queue->settings.message_ttl)
        return;
    char digits[MOST_DIGITS];
    bool is_late = queue->stored_ttl == NO_TTL;
    struct bytes values[] = {queue->vhost->name, queue->target.name, ttl_to_store(queue, digits),
                             flag(is_late)};
    queue->broker->open_setting_changes++;
    submit(queue->vhost, change_create(CHANGE_SET_TTL, &queue, 1), values, COUNT_OF(values), NULL);
}

void catalog_update_settings(struct queue *queue)
{
    if (!queue->is_stored || queue->vhost->state != VHOST_READY)
        return;
    update_ttl(queue);
    update_deduplication(queue, NULL);
}

static void on_settings_due(struct timer *timer)
{
    catalog_update_settings(CONTAINER_OF(timer, struct queue, settings_timer));
}

void catalog_complete_setting(const struct change *change, bool committed)
{
    struct queue *queue = change->queues[0];
    struct broker *broker = queue->broker;
    broker->open_setting_changes--;
    if (committed || queue->deleted)
        return;
    if (change->kind == CHANGE_SET_TTL)
        queue->stored_ttl = NO_TTL;
    else
        queue->keys.stored_settings = UNKNOWN_DEDUPLICATION;
    queue->settings_timer.fire = on_settings_due;
    timer_set_by(&broker->clock, &queue->settings_timer, broker->clock.now + SETTINGS_RETRY_MS);
}

void catalog_create_exchange(struct exchange *exchange, struct session *session)
{
    if (!exchange->durable) {
        event_target_created(&exchange->target, session_user_name(session));
        return;
    }
    struct bytes values[] = {
        exchange->vhost->name,       exchange->target.name,    bytes_of_text(exchange->type->name),
        flag(exchange->auto_delete), flag(exchange->internal), exchange->arguments};
    exchange->target.ticket =
        submit(exchange->vhost, change_create(CHANGE_CREATE_EXCHANGE, NULL, 0), values,
               COUNT_OF(values), session);
}

struct change *catalog_delete_target(struct target *target, struct session *session)
{
    struct queue *queue = target->is_exchange ? NULL : target_queue(target);
    struct vhost *vhost = queue ? queue->vhost : target_exchange(target)->vhost;
    struct change *change = queue ? change_create(CHANGE_DELETE_QUEUE, &queue, 1)
                                  : change_create(CHANGE_DELETE_EXCHANGE, NULL, 0);
    struct bytes values[] = {vhost->name, target->name};
    target->is_being_deleted = true;
    target->ticket = submit(vhost, change, values, COUNT_OF(values), session);
    return change;
}

/* So that SQL, which cannot see such a binding, leaves the routing to the server. Other requests
 * for the exchange wait, as their bindings would rely on it. */
static void record_memory_route(struct binding *binding, struct session *session)
{
    struct exchange *source = binding->source;
    source->has_memory_route = true;
    struct bytes values[] = {source->vhost->name, source->target.name};
    source->target.ticket = binding->ticket =
        submit(source->vhost, change_create(CHANGE_ADD_MEMORY_ROUTE, NULL, 0), values,
               COUNT_OF(values), session);
}

static void record_binding(enum change_kind kind, struct binding *binding, struct session *session)
{
    const struct target *target = binding->target;
    struct vhost *vhost = binding->source->vhost;
    struct bytes values[] = {vhost->name,
                             binding->source->target.name,
                             flag(target->is_exchange),
                             target->name,
                             binding->key,
                             binding->arguments};
    struct change *change = change_create(kind, NULL, 0);
    change->subjects[1] = journal_subject(target->is_exchange ? SUBJECT_EXCHANGE : SUBJECT_QUEUE,
                                          vhost->name, target->name);
    binding->ticket = submit(vhost, change, values, COUNT_OF(values), session);
}

void catalog_create_binding(struct binding *binding, struct session *session)
{
    if (binding_is_stored(binding))
        record_binding(CHANGE_CREATE_BINDING, binding, session);
    else if (binding->source->durable && !binding->source->has_memory_route)
        record_memory_route(binding, session);
    else
        event_binding_created(binding, session_user_name(session));
}

void catalog_delete_binding(struct binding *binding, struct session *session)
{
    record_binding(CHANGE_DELETE_BINDING, binding, session);
}
