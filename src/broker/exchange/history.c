#include "broker/exchange/history.h"

#include "base/log.h"
#include "broker/exchange/route.h"

#define LENGTH_ARGUMENT "x-recent-history-length"

enum {
    DEFAULT_LENGTH = 20,
    MEMORY_SHARE = 8,
    SAVE_INTERVAL_MS = 1000,
    PLACE_WEIGHT = 48, /* a place in the ring, and the allocator's overhead */
};

static struct outcome history_check_arguments(const struct subject *subject, struct bytes arguments)
{
    (void)subject;
    struct field field;
    int64_t length;
    if (!table_find(arguments, LENGTH_ARGUMENT, &field) ||
        (field_to_integer(field, &length) && length > 0))
        return DONE;
    bool is_text = field_is_string(field);
    return refuse(REPLY_PRECONDITION_FAILED,
                  "Invalid argument %s%s%s, '" LENGTH_ARGUMENT "' must be a positive integer",
                  is_text ? "<<\"" : "", field_text(field).text, is_text ? "\">>" : "");
}

const struct exchange_type history_exchange = {.name = "x-recent-history",
                                               .needs_plugin = true,
                                               .match = route_reach_every_binding,
                                               .check_arguments = history_check_arguments};

struct history *history_create(struct exchange *exchange)
{
    if (exchange->matcher != &history_exchange)
        return NULL;
    struct history *history = allocate(sizeof *history);
    *history = (struct history){.exchange = exchange, .length = DEFAULT_LENGTH};
    list_init(&history->in_journal);
    struct field field;
    if (table_find(exchange->arguments, LENGTH_ARGUMENT, &field))
        field_to_integer(field, &history->length);
    return history;
}

static int64_t weight_of(const struct message *message)
{
    return (int64_t)message_footprint(message) + PLACE_WEIGHT;
}

static void add_weight(struct history *history, int64_t weight)
{
    struct broker *broker = history->exchange->vhost->broker;
    broker->histories.weight += weight;
    heap_remove(&broker->histories.by_weight, &history->in_broker);
    history->in_broker.key -= weight;
    if (history->messages.count)
        heap_add(&broker->histories.by_weight, &history->in_broker);
}

static void save_soon(struct history *history)
{
    if (!history->exchange->durable || list_is_linked(&history->in_journal))
        return;
    struct journal *journal = history->exchange->vhost->journal;
    struct clock *clock = &journal->broker->clock;
    list_append(&journal->histories.changed, &history->in_journal);
    timer_set_by(clock, &journal->histories.timer, clock->now + SAVE_INTERVAL_MS);
}

static void drop_oldest(struct history *history)
{
    struct message *oldest = history_at(history, 0)->message;
    RING_POP(&history->messages, struct kept_message);
    if (history->unsaved_count > history->messages.count)
        history->unsaved_count = history->messages.count;
    add_weight(history, -weight_of(oldest));
    message_release(oldest);
}

void history_destroy(struct history *history)
{
    if (!history)
        return;
    while (history->messages.count)
        drop_oldest(history);
    list_remove(&history->in_journal);
    ring_free(&history->messages);
    free(history);
}

bool history_wants(const struct properties *properties)
{
    return !table_flag(properties_get(properties, PROPERTY_HEADERS), "x-recent-history-no-store");
}

static void note_cut(struct history *history)
{
    if (!history->was_cut)
        log_warning(RESOURCE " keeps fewer messages than its " LENGTH_ARGUMENT
                             ", as histories may fill only an eighth of --memory-limit",
                    PRINT_EXCHANGE(history->exchange));
    history->was_cut = true;
}

static int64_t most_weight(const struct broker *broker)
{
    return (int64_t)(broker->meter.limit / MEMORY_SHARE);
}

/* False if it alone is too large. */
static bool push(struct history *history, struct message *message)
{
    if (weight_of(message) > most_weight(history->exchange->vhost->broker)) {
        note_cut(history);
        return false;
    }
    *RING_PUSH(&history->messages, struct kept_message) =
        (struct kept_message){message_retain(message), history->next_number++};
    add_weight(history, weight_of(message));
    return true;
}

static void keep_within_limits(struct history *history)
{
    struct broker *broker = history->exchange->vhost->broker;
    if ((int64_t)history->messages.count > history->length)
        drop_oldest(history);
    while (broker->histories.weight > most_weight(broker)) {
        struct history *largest =
            CONTAINER_OF(heap_least(&broker->histories.by_weight), struct history, in_broker);
        note_cut(largest);
        drop_oldest(largest);
        save_soon(largest);
    }
}

void history_add(struct history *history, struct message *message)
{
    if (!push(history, message))
        return;
    history->unsaved_count++;
    save_soon(history);
    keep_within_limits(history);
}

void history_restore(struct history *history, int64_t number, struct message *message)
{
    history->next_number = number;
    if (message && push(history, message))
        keep_within_limits(history);
    history->next_number = number + 1;
}

void history_save_again(struct history *history)
{
    for (size_t i = 0; i < history->messages.count; i++)
        history_at(history, i)->number = history->next_number++;
    history->unsaved_count = history->messages.count;
    list_remove(&history->in_journal); /* it may be due, and must not be tried again at once */
    save_soon(history);
}
