#include "fake_store.h"

#include "base/ring.h"
#include "broker/queue/queue.h"
#include "broker/storage.h"
#include "fixture.h"

struct stored_queue {
    struct list link;
    struct queue *queue;
    struct queue_options options;
    struct ring offsets; /* a stream's: the id of the event at each offset */
    struct stream_bounds bounds;
};

struct asked_read {
    struct stored_queue *stored;
    struct stream_read *read;
};

/* Its index among all events is its id. */
struct event {
    struct stored_queue *stored; /* NULL once loaded or purged */
    struct message *message;
    int64_t enqueued_at;
    int64_t queue_ttl;
    const struct queue *retried_in; /* NULL unless it is a delayed retry */
    struct saved_entry retry;
    int64_t due;
};

static struct fake_store {
    struct store store;
    struct journal *journal;
    struct meter meter; /* what is stored does not count as the broker's memory */
    struct ring changes;
    struct ring events;
    struct list queues;
    struct ring to_load;
    struct ring stream_reads; /* struct asked_read */
    size_t stream_read_count;
    int64_t lost_offset;
    bool reads_held;
    size_t refills;
    const char *lost_body;
} fake;

static struct event *event_at(size_t id)
{
    return RING_AT(&fake.events, id, struct event);
}

static struct message *copy_message(const struct message *source, struct meter *meter)
{
    struct envelope envelope = message_envelope(source);
    struct message *copy = message_create(meter, &envelope, source->body_size);
    bytes_put(message_body_space(copy), message_body(source));
    return copy;
}

static struct stored_message read_event(size_t id)
{
    const struct event *event = event_at(id);
    return (struct stored_message){.message =
                                       copy_message(event->message, storage_meter(fake.journal)),
                                   .event = {.txid = 1, .id = (int64_t)id},
                                   .enqueued_at = event->enqueued_at,
                                   .queue_ttl = event->queue_ttl};
}

static void on_submit(struct store *store, struct change *change)
{
    (void)store;
    *RING_PUSH(&fake.changes, struct change *) = change;
}

static void on_set_options(struct stored_queue *stored, struct queue_options options)
{
    stored->options = options;
}

static void on_load(struct stored_queue *stored)
{
    *RING_PUSH(&fake.to_load, struct stored_queue *) = stored;
}

static void on_purge(struct stored_queue *stored)
{
    for (size_t id = 0; id < fake.events.count; id++) {
        if (event_at(id)->stored == stored)
            event_at(id)->stored = NULL;
        if (event_at(id)->retried_in == stored->queue)
            event_at(id)->retried_in = NULL;
    }
}

static bool on_is_counted(struct stored_queue *stored, struct count_mark *mark)
{
    (void)stored;
    (void)mark;
    return true;
}

/* This store outlasts no broker, so it keeps no cursor. */
static void on_save_soon(struct stored_queue *stored)
{
    (void)stored;
}

static enum sharing_state on_sharing(const struct stored_queue *stored)
{
    (void)stored;
    return NOT_SHARED;
}

static void on_read_stream(struct stored_queue *stored, struct stream_read *read)
{
    *RING_PUSH(&fake.stream_reads, struct asked_read) = (struct asked_read){stored, read};
    fake.stream_read_count++;
}

/* Events get their offsets as they commit, unless reads are held. */
static bool on_stream_is_current(struct stored_queue *stored, uint64_t *mark)
{
    if (*mark == 0)
        *mark = stored->offsets.count + 1;
    return (uint64_t)stored->bounds.next + 1 >= *mark;
}

static void attach(struct journal *journal)
{
    fake = (struct fake_store){.store = {.submit = on_submit,
                                         .set_options = on_set_options,
                                         .load = on_load,
                                         .purge = on_purge,
                                         .is_counted = on_is_counted,
                                         .save_soon = on_save_soon,
                                         .sharing = on_sharing,
                                         .read_stream = on_read_stream,
                                         .stream_is_current = on_stream_is_current},
                               .journal = journal,
                               .lost_offset = -1};
    list_init(&fake.queues);
    storage_set_store(journal, &fake.store);
}

static void create_queue(struct queue *queue)
{
    struct stored_queue *stored = allocate_zeroed(sizeof *stored);
    stored->queue = queue;
    stored->options = storage_attach(queue, stored);
    list_append(&fake.queues, &stored->link);
}

static void load_backlog(const struct stored_queue *stored, uint8_t level)
{
    size_t room = storage_room(stored->queue, level);
    struct tally loaded = {0};
    for (size_t id = 0; id < fake.events.count && tally_weight(loaded) < room; id++) {
        struct event *event = event_at(id);
        if (event->stored != stored || storage_level_of(stored->queue, event->message) != level)
            continue;
        event->stored = NULL;
        loaded = (struct tally){loaded.count + 1, loaded.bytes + event->message->body_size};
        storage_load(stored->queue, level, read_event(id));
    }
}

/* As the real store does, this hands the message over at once if the queue has room for it. */
static void append(struct stored_queue *stored, const struct message *message)
{
    if (!stored || stored->options.is_deleted)
        return;
    *RING_PUSH(&fake.events, struct event) =
        (struct event){.stored = stored,
                       .message = copy_message(message, &fake.meter),
                       .enqueued_at = storage_clock(fake.journal)->now,
                       .queue_ttl = stored->queue->settings.message_ttl};
    if (stored->options.is_stream) {
        *RING_PUSH(&stored->offsets, size_t) = fake.events.count - 1;
        stored->bounds.bytes += message->body_size;
        return;
    }
    uint8_t level = storage_level_of(stored->queue, message);
    storage_add_to_backlog(stored->queue, level, (struct tally){1, message->body_size});
    if (!fake.reads_held)
        load_backlog(stored, level);
    storage_flow(stored->queue);
}

static void delay_retry(const struct change *change)
{
    struct event *event = event_at((size_t)storage_entry(change->entry).event.id);
    event->retried_in = change->queues[0];
    event->retry = storage_entry(change->entry);
    event->due = change->due;
}

static void release_retries(struct queue *queue)
{
    int64_t next_due = NEVER;
    for (size_t id = 0; id < fake.events.count; id++) {
        struct event *event = event_at(id);
        if (event->retried_in != queue)
            continue;
        if (event->due <= storage_clock(fake.journal)->now && storage_retry_room(queue)) {
            event->retried_in = NULL;
            storage_load_retry(queue, event->retry);
        } else {
            next_due = lesser(next_due, event->due);
        }
    }
    storage_set_next_retry(queue, next_due);
}

static void complete_next(const char *failure)
{
    struct change *change = *RING_AT(&fake.changes, 0, struct change *);
    RING_POP(&fake.changes, struct change *);
    if (!failure && change->kind == CHANGE_APPEND)
        for (size_t i = 0; i < change->queue_count; i++)
            append(storage_attached(change->queues[i]), change->message);
    if (!failure && change->kind == CHANGE_CREATE_QUEUE)
        create_queue(change->queues[0]);
    if (!failure && change->kind == CHANGE_DELAY_RETRY)
        delay_retry(change);
    if (!failure && change->kind == CHANGE_RELEASE_RETRIES)
        release_retries(change->queues[0]);
    storage_complete(fake.journal, change, failure);
}

static void page_in(struct queue *queue)
{
    struct entry *entries[64];
    size_t count = storage_choose_paged_out(queue, entries, COUNT_OF(entries));
    for (size_t i = 0; i < count; i++) {
        size_t id = (size_t)storage_entry(entries[i]).event.id;
        bool lost = fake.lost_body && bytes_start_with(message_body(event_at(id)->message),
                                                       bytes_of_text(fake.lost_body));
        storage_page_in(queue, entries[i], lost ? (struct stored_message){0} : read_event(id));
    }
    fake.refills += count;
}

static size_t id_at(const struct stored_queue *stored, int64_t offset)
{
    return *RING_AT(&stored->offsets, (size_t)offset, size_t);
}

static int64_t start_of(const struct stored_queue *stored, const struct stream_read *read)
{
    int64_t offset = greater(read->since ? 0 : read->offset, stored->bounds.first);
    while (
        offset < stored->bounds.next &&
        (offset == fake.lost_offset || event_at(id_at(stored, offset))->enqueued_at < read->since))
        offset++;
    return offset;
}

static void answer_stream_read(void)
{
    struct asked_read asked = *RING_AT(&fake.stream_reads, 0, struct asked_read);
    RING_POP(&fake.stream_reads, struct asked_read);
    struct stored_message messages[256];
    struct tally taken = {0};
    int64_t first = start_of(asked.stored, asked.read);
    for (int64_t offset = first;
         offset < asked.stored->bounds.next && offset != fake.lost_offset &&
         taken.count < (int64_t)COUNT_OF(messages) && tally_weight(taken) < asked.read->most_bytes;
         offset++) {
        messages[taken.count] = read_event(id_at(asked.stored, offset));
        taken.bytes += messages[taken.count++].message->body_size;
    }
    asked.read->done(asked.read, first, messages, (size_t)taken.count);
}

/* What has committed since the last turn is one chunk. */
static void give_offsets(struct stored_queue *stored)
{
    if (stored->bounds.next == (int64_t)stored->offsets.count)
        return;
    stored->bounds.last_chunk = stored->bounds.next;
    stored->bounds.next = (int64_t)stored->offsets.count;
    storage_set_stream(stored->queue, stored->bounds);
    storage_wake(stored->queue);
}

static void serve_streams(void)
{
    list_for_each (stored, &fake.queues, struct stored_queue, link)
        give_offsets(stored);
    while (fake.stream_reads.count)
        answer_stream_read();
}

/* Answers the queues that asked for messages or bodies, unless reads are held. */
static bool end_turn(void)
{
    if (!fake.reads_held)
        serve_streams();
    while (!fake.reads_held && fake.to_load.count) {
        struct stored_queue *stored = *RING_AT(&fake.to_load, 0, struct stored_queue *);
        RING_POP(&fake.to_load, struct stored_queue *);
        if (stored->options.is_deleted)
            continue;
        if (storage_needs_bodies(stored->queue))
            page_in(stored->queue);
        for (int level = stored->options.max_priority; level >= 0; level--)
            load_backlog(stored, (uint8_t)level);
        storage_schedule(stored->queue);
    }
    return false;
}

static void detach(void)
{
    while (store_pending())
        complete_next(NULL);
    while (fake.stream_reads.count)
        answer_stream_read();
    for (size_t id = 0; id < fake.events.count; id++)
        message_release(event_at(id)->message);
    list_for_each (stored, &fake.queues, struct stored_queue, link) {
        storage_detach(stored->queue);
        storage_release(stored->queue);
        ring_free(&stored->offsets);
        free(stored);
    }
    ring_free(&fake.changes);
    ring_free(&fake.events);
    ring_free(&fake.to_load);
    ring_free(&fake.stream_reads);
}

const struct fixture_store fake_store = {attach, end_turn, store_commit, detach};

void store_commit(void)
{
    for (size_t left = store_pending(); left; left--)
        complete_next(NULL);
    run_until_idle();
}

void store_fail_one(const char *failure)
{
    if (EXPECT(store_pending() > 0))
        complete_next(failure);
    run_until_idle();
}

void store_commit_one(void)
{
    store_fail_one(NULL);
}

void store_hold_reads(bool held)
{
    fake.reads_held = held;
    run_until_idle();
}

void store_stall(bool stalled)
{
    storage_set_stalled(fake.journal, stalled);
    run_until_idle();
}

size_t store_pending(void)
{
    return fake.changes.count;
}

size_t store_refills(void)
{
    return fake.refills;
}

void store_lose(const char *body)
{
    fake.lost_body = body;
}

size_t store_stream_reads(void)
{
    return fake.stream_read_count;
}

struct queue_options store_options(const char *queue)
{
    return fixture_stored_queue(queue)->options;
}

void store_free_before(const char *stream, int64_t offset)
{
    struct stored_queue *stored = fixture_stored_queue(stream);
    stored->bounds.first = offset;
    storage_set_stream(stored->queue, stored->bounds);
    run_until_idle();
}

void store_lose_offset(int64_t offset)
{
    fake.lost_offset = offset;
}
