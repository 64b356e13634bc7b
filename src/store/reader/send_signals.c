#include "store/reader/send_signals.h"

#include "base/memory.h"

enum {
    /* Reading so many takes about half a percent of a core. */
    MOST_AVOIDABLE_READS = 50000,
    COUNTED_MS = 30000,
    /* Senders to these wait until the transaction ends. */
    QUEUES_AT_ONCE = 4,
    STILL_AFTER_MS = 1000,
};

/* Holds a reference to each queue from `done` on. */
struct signal_addition {
    struct send_signals *signals;
    size_t done;
    size_t sent;
    size_t count;
    struct stored_queue *queues[];
};

void send_signals_take(struct send_signals *signals, struct integers values)
{
    bool has_values = values.count == 1 + SEND_SIGNALS;
    int64_t former_sum = send_signals_sum(signals);
    signals->next_hand_over = has_values ? integer_at(values, 0) : -1;
    for (size_t i = 0; i < SEND_SIGNALS; i++) {
        int64_t value = has_values ? integer_at(values, 1 + i) : -1;
        signals->is_changed[i] |= value < 0 || value != signals->values[i];
        signals->values[i] = value;
    }
    if (signals->next_hand_over < 0 || send_signals_sum(signals) != former_sum)
        signals->changed_at = context_now(signals->context);
}

int64_t send_signals_sum(const struct send_signals *signals)
{
    uint64_t sum = (uint64_t)signals->next_hand_over;
    for (size_t i = 0; i < SEND_SIGNALS; i++)
        sum += (uint64_t)signals->values[i];
    return (int64_t)sum;
}

bool send_signals_are_still(const struct send_signals *signals)
{
    for (size_t i = 0; i < SEND_SIGNALS; i++)
        if (signals->is_changed[i])
            return false;
    return context_now(signals->context) - signals->changed_at > STILL_AFTER_MS;
}

bool send_signals_take_change(struct send_signals *signals, size_t signal)
{
    bool is_changed = signals->is_changed[signal];
    signals->is_changed[signal] = false;
    return is_changed;
}

static void end_addition(struct signal_addition *addition)
{
    while (addition->done < addition->count)
        stored_queue_release(addition->queues[addition->done++]);
    struct send_signals *signals = addition->signals;
    signals->is_adding = false;
    signals->avoidable_reads = 0;
    signals->connection->wants_renewal = true; /* its backend has cached all those tables */
    free(addition);
}

static void add_next(struct signal_addition *addition);

static void on_added(void *argument, PGresult *const *results, const struct failure *failure)
{
    (void)results;
    struct signal_addition *addition = argument;
    struct store_context *context = addition->signals->context;
    for (; addition->done < addition->sent; addition->done++) {
        sequence_forget_oid(addition->queues[addition->done]);
        stored_queue_release(addition->queues[addition->done]);
    }
    if (failure)
        context_report(context, "add send signals", failure);
    if (failure || addition->done == addition->count || context->is_stopping ||
        !context_is_ready(context))
        end_addition(addition);
    else
        add_next(addition);
}

static void add_next(struct signal_addition *addition)
{
    struct array names = {0};
    while (addition->sent < addition->count && names.count < QUEUES_AT_ONCE)
        array_add_text(&names, addition->queues[addition->sent++]->name);
    struct parameters parameters = {0};
    parameter_texts(&parameters, &names);
    pg_send(addition->signals->connection, "add_signals", &parameters);
    pg_commit(addition->signals->connection, on_added, addition);
}

static void begin_addition(struct send_signals *signals)
{
    const struct map *queues = &signals->context->queues;
    struct signal_addition *addition =
        allocate_zeroed(sizeof *addition + map_count(queues) * sizeof(struct stored_queue *));
    addition->signals = signals;
    map_for_each (stored, queues, struct stored_queue)
        if (sequence_lacks_signal(stored))
            addition->queues[addition->count++] = stored_queue_retain(stored);
    signals->is_adding = true;
    add_next(addition);
}

void send_signals_note_reads(struct send_signals *signals, size_t count)
{
    int64_t now = context_now(signals->context);
    if (now - signals->counted_since > COUNTED_MS) {
        signals->counted_since = now;
        signals->avoidable_reads = 0;
    }
    signals->avoidable_reads += count;
    if (signals->avoidable_reads > MOST_AVOIDABLE_READS && !signals->is_adding &&
        signals->connection->is_up)
        begin_addition(signals);
}
