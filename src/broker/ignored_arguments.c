#include "broker/ignored_arguments.h"

#include "base/log.h"

enum { PERIOD_MINUTES = 10, PERIOD_MS = PERIOD_MINUTES * 60 * 1000, MOST_NAMED = 20 };

#define NO_FILTER "only a stream filters its messages"
#define NO_GRACE_PERIOD "a consumer's messages are requeued when its connection ends"

static bool is_table(struct field value)
{
    return value.tag == 'F';
}

static bool is_or_holds_table(struct field value)
{
    struct bytes items = value.tag == 'A' ? value.value : NO_BYTES;
    for (struct field item; array_next(&items, &item);)
        if (is_table(item))
            return true;
    return is_table(value);
}

static bool is_not_false(struct field value)
{
    return value.tag != 't' || field_is_true(value);
}

static bool is_no_boolean(struct field value)
{
    return value.tag != 't';
}

static bool is_no_duration(struct field value)
{
    int64_t milliseconds;
    return !field_to_integer(value, &milliseconds) || milliseconds < 0;
}

static const struct ignored_argument table[] = {
    /* RabbitMQ refuses these, and release 0.1.0 did not. */
    {"x-stream-filter", ON_QUEUE_CONSUMER, NO_FILTER, NULL},
    {"x-stream-match-unfiltered", ON_QUEUE_CONSUMER, NO_FILTER, NULL},

    /* RabbitMQ 4.3 */
    {"x-consumer-disconnected-timeout", ON_QUEUE, NO_GRACE_PERIOD, NULL},
    {"consumer-disconnected-timeout", IN_POLICY, NO_GRACE_PERIOD, NULL},
    {"x-consumer-timeout", ON_QUEUE | ON_CONSUMER, "it must be an integer, 0 or above",
     is_no_duration},

    /* LavinMQ */
    {"x-message-deduplication", ON_QUEUE | ON_EXCHANGE, "it must be a boolean", is_no_boolean},
    {"x-alternate-exchange", ON_EXCHANGE, "give alternate-exchange instead", NULL},
    {"x-algorithm", ON_EXCHANGE, "keys are shared out by rendezvous hashing", NULL},
    {"x-match", ON_EXCHANGE, "give it to each binding instead", NULL},
    {"x-stream-automatic-offset-tracking", ON_CONSUMER, "no offset is kept for a consumer tag",
     is_not_false},
    {"x-stream-filter", ON_STREAM_CONSUMER, "there are no filters by header or by place",
     is_or_holds_table},
    {"x-filter-match-type", ON_CONSUMER, "a message passes if it matches any one filter", NULL},
};

/* What the log has said of one row of the table. */
struct argument_warnings {
    int64_t period_end;
    size_t count;
    uint64_t named[MOST_NAMED]; /* hashes of the objects */
};

const struct ignored_argument *ignored_argument_after(const struct ignored_argument *previous,
                                                      enum argument_place place,
                                                      struct bytes arguments)
{
    struct field value;
    for (const struct ignored_argument *row = previous ? previous + 1 : table;
         row < table + COUNT_OF(table); row++)
        if (row->places & place && table_find(arguments, row->name, &value) &&
            (!row->is_ignored || row->is_ignored(value)))
            return row;
    return NULL;
}

static struct argument_warnings *warnings_of(struct broker *broker,
                                             const struct ignored_argument *row)
{
    if (!broker->argument_warnings)
        broker->argument_warnings =
            allocate_zeroed(COUNT_OF(table) * sizeof *broker->argument_warnings);
    struct argument_warnings *warnings = &broker->argument_warnings[row - table];
    if (!warnings->count || broker->clock.now >= warnings->period_end)
        *warnings = (struct argument_warnings){.period_end = broker->clock.now + PERIOD_MS};
    return warnings;
}

/* False if the object has been named in this period, or too many have. */
static bool add_object(struct argument_warnings *warnings, uint64_t object)
{
    if (warnings->count == MOST_NAMED)
        return false;
    for (size_t i = 0; i < warnings->count; i++)
        if (warnings->named[i] == object)
            return false;
    warnings->named[warnings->count++] = object;
    return true;
}

static const char *kind_at(enum argument_place place)
{
    return place == ON_EXCHANGE  ? "exchange"
           : place & ON_CONSUMER ? "a consumer of queue"
           : place == IN_POLICY  ? "the policy of queue"
                                 : "queue";
}

void warn_of_ignored_arguments(const struct vhost *vhost, enum argument_place place,
                               struct bytes name, struct bytes arguments)
{
    for (const struct ignored_argument *row = NULL;
         (row = ignored_argument_after(row, place, arguments));) {
        struct argument_warnings *warnings = warnings_of(vhost->broker, row);
        const uint64_t key[2] = {place, hash_bytes((const uint64_t[2]){0}, vhost->name)};
        if (!add_object(warnings, hash_bytes(key, name)))
            continue;
        log_warning("%s of " RESOURCE " has no effect: %s", row->name,
                    PRINT_RESOURCE(kind_at(place), name, vhost), row->consequence);
        if (warnings->count == MOST_NAMED)
            log_warning("no more uses of %s are logged for up to %d minutes", row->name,
                        PERIOD_MINUTES);
    }
}
