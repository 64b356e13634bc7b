#include "broker/queue/argument_table.h"

#include "base/memory.h"
#include "broker/policy.h"
#include "broker/queue/back_off.h"
#include "broker/storage.h"

const char *const overflow_names[] = {"drop-head", "reject-publish", "reject-publish-dlx", NULL};

static const char *const queue_modes[] = {"default", "lazy", NULL};
static const char *const strategies[] = {"at-most-once", "at-least-once", NULL};
static const char *const locators[] = {"client-local", "balanced", "random", "least-leaders", NULL};

enum { CLASSIC = FOR_CLASSIC_QUEUES, QUORUM = FOR_QUORUM_QUEUES, STREAM = FOR_STREAMS };
enum { FOREIGN = UNCHECKED_ARGUMENT | UNKNOWN_TO_RABBITMQ };

/* A row begins with where the value may be given. An argument's name has "x-" before `name`. */
#define ARGUMENT(name) .argument = "x-" name, .policy_key = NULL
#define POLICY(name) .argument = NULL, .policy_key = name
#define SAME(name) .argument = (name), .policy_key = (name)
#define BOTH(name) .argument = "x-" name, .policy_key = name

/* Then come the types, the flags, one of these, and the fault if there is one. */
#define ANY .kind = VALUE_ANY
#define INTEGER(from, to) .kind = VALUE_INTEGER, .least = (from), .most = (to)
#define BOOLEAN .kind = VALUE_BOOLEAN
#define WORD(list) .kind = VALUE_WORD, .words = (list)
#define INTERVAL .kind = VALUE_INTERVAL
#define SHORT_STRING .kind = VALUE_SHORT_STRING

const struct argument_spec argument_specs[] = {
    /* check.c looks the type up before all else, and compares it last. */
    {ARGUMENT("queue-type"), FOR_QUEUES, 0, SHORT_STRING},
    {BOTH("expires"), CLASSIC | QUORUM, MUST_MATCH, INTEGER(1, MAX_TTL),
     .fault = "value_too_large"},
    {BOTH("message-ttl"), CLASSIC | QUORUM, MUST_MATCH, INTEGER(0, MAX_TTL),
     .fault = "value_too_large"},
    /* As on RabbitMQ, check.c checks this value after the others, with a text of its own. */
    {BOTH("dead-letter-exchange"), CLASSIC | QUORUM, MUST_MATCH | UNCHECKED_ARGUMENT, SHORT_STRING},
    {BOTH("dead-letter-routing-key"), CLASSIC | QUORUM, MUST_MATCH, SHORT_STRING},
    {BOTH("dead-letter-strategy"), QUORUM, MUST_MATCH, WORD(strategies),
     .fault = "invalid_dlx_strategy"},
    {BOTH("max-length"), CLASSIC | QUORUM, MUST_MATCH, INTEGER(0, UNLIMITED)},
    {BOTH("max-length-bytes"), FOR_QUEUES, MUST_MATCH, INTEGER(0, UNLIMITED)},
    {BOTH("max-in-memory-length"), QUORUM, MUST_MATCH | NO_EFFECT, INTEGER(0, UNLIMITED)},
    {BOTH("max-in-memory-bytes"), QUORUM, MUST_MATCH | NO_EFFECT, INTEGER(0, UNLIMITED)},
    {ARGUMENT("max-priority"), CLASSIC, MUST_MATCH, INTEGER(0, UINT8_MAX),
     .fault = "max_value_exceeded"},
    {BOTH("overflow"), CLASSIC | QUORUM, MUST_MATCH, WORD(overflow_names),
     .fault = "invalid_overflow"},
    {BOTH("queue-mode"), CLASSIC, MUST_MATCH | NO_EFFECT, WORD(queue_modes)},
    {BOTH("queue-version"), CLASSIC, MUST_MATCH | NO_EFFECT | POLICY_FOR_ALL_TYPES, INTEGER(1, 2)},
    {ARGUMENT("single-active-consumer"), CLASSIC | QUORUM, MUST_MATCH, BOOLEAN},
    {BOTH("delivery-limit"), QUORUM, MUST_MATCH | CLASSIC_WITH_RETRY,
     INTEGER(INT64_MIN, UNLIMITED)},
    {ARGUMENT("quorum-initial-group-size"), QUORUM, MUST_MATCH | NO_EFFECT, INTEGER(1, UNLIMITED)},
    {BOTH("queue-leader-locator"), FOR_QUEUES, MUST_MATCH | NO_EFFECT, WORD(locators),
     .fault = "invalid_queue_locator_arg"},
    {BOTH("consumer-timeout"), FOR_QUEUES, UNCHECKED_ARGUMENT, INTEGER(0, UNLIMITED)},

    /* RabbitMQ compares none of these in a redeclare. */
    {BOTH("delayed-retry-type"), CLASSIC | QUORUM, UNKNOWN_TO_RABBITMQ, WORD(retry_type_names),
     .fault = "expected disabled, all, failed or returned"},
    {BOTH("delayed-retry-min"), CLASSIC | QUORUM, UNKNOWN_TO_RABBITMQ | ZERO_WITH_RETRY_TYPE,
     INTEGER(1, UNLIMITED)},
    {BOTH("delayed-retry-max"), CLASSIC | QUORUM, UNKNOWN_TO_RABBITMQ | ZERO_WITH_RETRY_TYPE,
     INTEGER(1, UNLIMITED)},
    {BOTH("delayed-retry-multiplier"), CLASSIC | QUORUM, UNKNOWN_TO_RABBITMQ, INTEGER(1, INT32_MAX),
     .fault = "value_too_large"},

    {ARGUMENT("pgque-default-delivery-limit"), QUORUM, 0, INTEGER(INT64_MIN, UNLIMITED)},
    {BOTH("pgque-mode"), CLASSIC | QUORUM, MUST_MATCH | STORED_ONLY | UNKNOWN_TO_RABBITMQ,
     WORD(mode_names), .fault = "expected own, sql-only or shared"},
    {BOTH("pgque-dead-interval"), CLASSIC | QUORUM, MUST_MATCH | STORED_ONLY | UNKNOWN_TO_RABBITMQ,
     INTEGER(1, MAX_TTL), .fault = "value_too_large"},
    {BOTH("pgque-dead-letter"), CLASSIC | QUORUM, MUST_MATCH | STORED_ONLY | UNKNOWN_TO_RABBITMQ,
     BOOLEAN},
    {BOTH("pgque-receipts"), CLASSIC | QUORUM, MUST_MATCH | STORED_ONLY | UNKNOWN_TO_RABBITMQ,
     BOOLEAN},
    {BOTH("pgque-retain"), CLASSIC | QUORUM, MUST_MATCH | STORED_ONLY | UNKNOWN_TO_RABBITMQ,
     INTERVAL, .fault = "expected a time such as 1h or 7D"},

    {BOTH("pgque-deduplicate"), FOR_QUEUES, MUST_MATCH | UNKNOWN_TO_RABBITMQ, INTERVAL,
     .fault = "expected a time such as 10m"},

    /* Release 0.1.0 took any value for these. An exchange has the first as an argument only. */
    {SAME("x-message-deduplication"), FOR_QUEUES, FOREIGN, BOOLEAN},
    {SAME("x-deduplication-header"), FOR_EXCHANGES | FOR_QUEUES, FOREIGN, SHORT_STRING},
    {SAME("x-cache-ttl"), FOR_EXCHANGES | FOR_QUEUES, FOREIGN, INTEGER(0, UNLIMITED)},
    {SAME("x-cache-size"), FOR_EXCHANGES | FOR_QUEUES, FOREIGN, INTEGER(0, UNLIMITED)},
    {POLICY("x-cache-persistence"), FOR_EXCHANGES | FOR_QUEUES, NO_EFFECT | UNKNOWN_TO_RABBITMQ,
     ANY},

    {BOTH("max-age"), STREAM, MUST_MATCH, INTERVAL, .fault = "invalid_max_age"},
    {BOTH("stream-max-segment-size-bytes"), STREAM, MUST_MATCH | NO_EFFECT | WHOLE_FAULT,
     INTEGER(0, 3000000000), .fault = "Exceeded max value for x-stream-max-segment-size-bytes"},
    /* As on RabbitMQ, every type takes this, and only a stream checks it: stream.c. */
    {BOTH("stream-filter-size-bytes"), FOR_QUEUES, NO_EFFECT, ANY},
    {BOTH("initial-cluster-size"), STREAM, MUST_MATCH | NO_EFFECT, INTEGER(1, UNLIMITED)},

    /* Federation passes over a queue that has this. */
    {ARGUMENT("internal-purpose"), FOR_QUEUES, 0, ANY},

    {POLICY("alternate-exchange"), FOR_EXCHANGES | FOR_QUEUES, 0, SHORT_STRING},
    {POLICY(UPSTREAM_KEY), FOR_EXCHANGES | FOR_QUEUES, 0, SHORT_STRING},
    {POLICY(UPSTREAM_SET_KEY), FOR_EXCHANGES | FOR_QUEUES, 0, SHORT_STRING},
    {POLICY(UPSTREAM_PATTERN_KEY), FOR_EXCHANGES | FOR_QUEUES, 0, ANY}, /* policy_check.c */
    {POLICY("queue-master-locator"), CLASSIC, NO_EFFECT, ANY},
    {POLICY("target-group-size"), QUORUM, NO_EFFECT, ANY},
    {POLICY("consumer-disconnected-timeout"), FOR_QUEUES, NO_EFFECT | UNKNOWN_TO_RABBITMQ, ANY},
    {POLICY("ha-mode"), CLASSIC, NO_EFFECT | UNKNOWN_TO_RABBITMQ, ANY},
    {POLICY("ha-params"), CLASSIC, NO_EFFECT | UNKNOWN_TO_RABBITMQ, ANY},
    {POLICY("ha-sync-mode"), CLASSIC, NO_EFFECT | UNKNOWN_TO_RABBITMQ, ANY},
    {POLICY("ha-sync-batch-size"), CLASSIC, NO_EFFECT | UNKNOWN_TO_RABBITMQ, ANY},
    {POLICY("ha-promote-on-shutdown"), CLASSIC, NO_EFFECT | UNKNOWN_TO_RABBITMQ, ANY},
    {POLICY("ha-promote-on-failure"), CLASSIC, NO_EFFECT | UNKNOWN_TO_RABBITMQ, ANY},
};

const size_t argument_spec_count = COUNT_OF(argument_specs);

const struct argument_spec *argument_named(const char *name)
{
    argument_specs_for_each (spec)
        if (spec->argument && strcmp(spec->argument, name) == 0)
            return spec;
    return NULL;
}

unsigned argument_types(const struct argument_spec *spec, struct bytes table, bool is_policy)
{
    struct field field;
    bool is_for_classic =
        spec->flags & CLASSIC_WITH_RETRY &&
        table_find(table, is_policy ? "delayed-retry-min" : "x-delayed-retry-min", &field);
    return spec->types | (is_for_classic ? CLASSIC : 0);
}

const struct argument_spec *policy_key_named(const char *name)
{
    argument_specs_for_each (spec)
        if (spec->policy_key && strcmp(spec->policy_key, name) == 0)
            return spec;
    return NULL;
}
