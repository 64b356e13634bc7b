#include "broker/queue/settings.h"

#include <assert.h>

#include "base/memory.h"
#include "broker/queue/interval.h"

enum { DEFAULT_DEAD_INTERVAL = 30000, UNTYPED_RETRY_DELIVERY_LIMIT = 20 };

/* Two field tables. The functions below find a setting in them by the name of its argument. */
struct sources {
    struct bytes arguments;
    struct bytes policy;
};

static const struct argument_spec *spec_of(const char *name)
{
    const struct argument_spec *spec = argument_named(name);
    assert(argument_has_effect(spec));
    return spec;
}

/* A negative number sets no limit. `name` may be NULL. */
static bool find_integer(struct bytes table, const char *name, int64_t *value)
{
    struct field field;
    if (!name || !table_find(table, name, &field) || !field_to_integer(field, value))
        return false;
    *value = *value < 0 ? UNLIMITED : *value;
    return true;
}

static int64_t limit(struct sources sources, const char *name, int64_t fallback)
{
    int64_t argument = UNLIMITED;
    int64_t policy = UNLIMITED;
    bool has_argument = find_integer(sources.arguments, name, &argument);
    if (!find_integer(sources.policy, spec_of(name)->policy_key, &policy) && !has_argument)
        return fallback;
    return argument < policy ? argument : policy;
}

static bool find(struct sources sources, const char *name, struct field *field)
{
    const char *key = spec_of(name)->policy_key;
    return table_find(sources.arguments, name, field) ||
           (key && table_find(sources.policy, key, field));
}

static bool is_set(struct sources sources, const char *name)
{
    struct field field;
    return find(sources, name, &field) && field_is_true(field);
}

static bool find_string(struct sources sources, const char *name, struct bytes *value)
{
    struct field field;
    bool found = find(sources, name, &field);
    *value = found ? field.value : NO_BYTES;
    return found;
}

/* The place of the word among those that the table allows. The first if there is none. */
static int choice(struct sources sources, const char *name)
{
    struct bytes word;
    find_string(sources, name, &word);
    int index = word_index(word, spec_of(name)->words);
    return index < 0 ? 0 : index;
}

static int64_t interval(struct sources sources, const char *name, int64_t fallback)
{
    struct bytes text;
    int64_t value;
    return find_string(sources, name, &text) && interval_parse(text, &value) ? value : fallback;
}

/* RabbitMQ reads an x-max-priority of 0 as 1. */
static uint8_t max_priority(struct bytes arguments)
{
    int64_t most;
    if (!find_integer(arguments, "x-max-priority", &most))
        return 0;
    return most ? (uint8_t)most : 1;
}

/* As `limit`, but a value that is no positive integer counts as not given. */
static int64_t least_positive(struct sources sources, const char *name, int64_t fallback)
{
    const struct bytes tables[] = {sources.arguments, sources.policy};
    const char *const keys[] = {name, spec_of(name)->policy_key};
    int64_t least = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct field field;
        int64_t value;
        if (table_find(tables[i], keys[i], &field) && field_to_integer(field, &value) && value > 0)
            least = least ? lesser(least, value) : value;
    }
    return least ? least : fallback;
}

/* As on RabbitMQ, the policy's type beats the argument's, and an unknown one disables. */
static enum retry_type retry_type(struct sources sources)
{
    struct field field;
    if (!table_find(sources.policy, "delayed-retry-type", &field) &&
        !table_find(sources.arguments, "x-delayed-retry-type", &field))
        return RETRY_UNTYPED;
    int index = word_index(field.value, retry_type_names);
    return index < 0 ? RETRY_DISABLED : (enum retry_type)index;
}

/* A queue that an earlier release stored may have any values here. */
static struct back_off back_off_from(struct sources sources)
{
    int64_t min = least_positive(sources, "x-delayed-retry-min", 0);
    enum retry_type type = min ? retry_type(sources) : RETRY_DISABLED;
    return (struct back_off){
        .type = type,
        .min = min,
        .max =
            least_positive(sources, "x-delayed-retry-max", type == RETRY_UNTYPED ? UNLIMITED : min),
        .multiplier = least_positive(sources, "x-delayed-retry-multiplier", 0)};
}

/* SQL workers get no receipts, so a queue cannot have them and be shared. Where an argument asks
 * for one and the policy for the other, the argument counts. */
static void choose_receipts(struct queue_settings *settings, struct sources sources)
{
    settings->gives_receipts = is_set(sources, RECEIPTS_ARGUMENT);
    if (!settings->gives_receipts || settings->mode != MODE_SHARED)
        return;
    struct field field;
    if (table_find(sources.arguments, "x-pgque-mode", &field))
        settings->gives_receipts = false;
    else
        settings->mode = MODE_OWN;
}

static struct deduplication deduplication_from(struct sources sources, bool sees_settling)
{
    struct deduplication settings = {0};
    if (is_set(sources, "x-message-deduplication"))
        settings = deduplication_by_header(sources.arguments, sources.policy, sees_settling);
    int64_t window;
    struct bytes text;
    if (find_string(sources, "x-pgque-deduplicate", &text) && interval_parse(text, &window))
        settings.window = lesser(window, MAX_TTL);
    return settings;
}

struct queue_settings queue_settings_from(const struct queue_type *type, struct bytes arguments,
                                          struct bytes policy)
{
    struct sources sources = {arguments, policy};
    struct back_off back_off = back_off_from(sources);
    int64_t delivery_limit = back_off.type == RETRY_UNTYPED ? UNTYPED_RETRY_DELIVERY_LIMIT
                                                            : type->default_delivery_limit;
    struct queue_settings settings = {
        .single_active_consumer = is_set(sources, "x-single-active-consumer"),
        .max_priority = max_priority(arguments),
        .overflow = (enum overflow)choice(sources, "x-overflow"),
        .message_ttl = limit(sources, "x-message-ttl", UNLIMITED),
        .expires = limit(sources, "x-expires", UNLIMITED),
        .max_length = limit(sources, "x-max-length", UNLIMITED),
        .max_length_bytes = limit(sources, "x-max-length-bytes", UNLIMITED),
        .max_age = interval(sources, "x-max-age", UNLIMITED),
        .retain = interval(sources, "x-pgque-retain", 0),
        .delivery_limit = limit(sources, "x-delivery-limit",
                                limit(sources, DEFAULT_LIMIT_ARGUMENT, delivery_limit)),
        .back_off = back_off,
        .mode = (enum queue_mode)choice(sources, "x-pgque-mode"),
        .dead_interval = limit(sources, "x-pgque-dead-interval", DEFAULT_DEAD_INTERVAL),
        .dead_letters_to_pgque = is_set(sources, "x-pgque-dead-letter"),
        .consumer_timeout = limit(sources, "x-consumer-timeout", UNLIMITED),
    };
    settings.has_dead_letter_exchange =
        find_string(sources, "x-dead-letter-exchange", &settings.dead_letter_exchange);
    settings.has_dead_letter_key =
        find_string(sources, "x-dead-letter-routing-key", &settings.dead_letter_key);
    choose_receipts(&settings, sources);
    settings.deduplication =
        deduplication_from(sources, !type->is_stream && settings.mode == MODE_OWN);
    if (type->adjust_settings)
        type->adjust_settings(&settings, policy);
    struct bytes strategy;
    find_string(sources, "x-dead-letter-strategy", &strategy);
    settings.retries_dead_letters =
        bytes_are(strategy, "at-least-once") && settings.overflow == OVERFLOW_REJECT_PUBLISH;
    return settings;
}
