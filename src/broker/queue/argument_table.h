/* The one description of every queue argument and policy key. The checks of declarations and of
 * policies, a queue's settings and the review of definitions all read it. */
#pragma once

#include "broker/arguments.h"

#define UNLIMITED INT64_MAX

/* Ten years, as in RabbitMQ. */
#define MAX_TTL INT64_C(315360000000)

#define RECEIPTS_ARGUMENT "x-pgque-receipts"

/* Replaces the type's default. An import from RabbitMQ 3 adds it unasked, so a redeclare need not
 * repeat it, and the API and an export show it apart from the other arguments. */
#define DEFAULT_LIMIT_ARGUMENT "x-pgque-default-delivery-limit"
#define DEFAULT_LIMIT_MEMBER "default_delivery_limit"

enum overflow { OVERFLOW_DROP_HEAD, OVERFLOW_REJECT_PUBLISH, OVERFLOW_REJECT_PUBLISH_DLX };

extern const char *const overflow_names[];

enum value_kind {
    VALUE_ANY,
    VALUE_INTEGER, /* from `least` to `most` */
    VALUE_BOOLEAN,
    VALUE_WORD,         /* one of `words` */
    VALUE_INTERVAL,     /* interval.h */
    VALUE_SHORT_STRING, /* at most 255 bytes */
};

enum argument_flag {
    /* A redeclare must give the same value, or leave it out as the first declaration did. */
    MUST_MATCH = 1,
    /* It tunes RabbitMQ's own storage or clustering, and is only accepted. A policy may give it any
     * integer, string or list of strings. */
    NO_EFFECT = 2,
    /* As an argument, it needs a durable queue that is not exclusive. */
    STORED_ONLY = 4,
    /* As an argument, it passes the check of values whatever its kind and limits. */
    UNCHECKED_ARGUMENT = 8,
    /* `types` restricts only the argument. */
    POLICY_FOR_ALL_TYPES = 16,
    /* RabbitMQ 4 refuses a policy with this key, so an export sets the key apart. */
    UNKNOWN_TO_RABBITMQ = 32,
    /* `fault` is the whole error text for an integer above `most`. */
    WHOLE_FAULT = 64,
    /* Beside delayed-retry-min, it is for classic queues too, as in LavinMQ. */
    CLASSIC_WITH_RETRY = 128,
    /* Beside x-delayed-retry-type, the argument may be 0, which RabbitMQ takes as not given. */
    ZERO_WITH_RETRY_TYPE = 256,
};

struct argument_spec {
    const char *argument;   /* NULL if only a policy gives it */
    const char *policy_key; /* NULL if only an argument gives it */

    /* Of enum applies_to. A queue of another type refuses the argument, and as on RabbitMQ a policy
     * that has the key passes over such a queue. */
    unsigned types;
    unsigned flags; /* of enum argument_flag */

    enum value_kind kind;
    int64_t least;
    int64_t most;
    const char *const *words; /* ends with NULL */

    /* The end of the error text for an argument that is above `most`, or is not in `words`. Without
     * it, x-queue-NAME gets "unsupported queue NAME". */
    const char *fault;
};

/* In the order in which a declaration's arguments are checked. */
extern const struct argument_spec argument_specs[];
extern const size_t argument_spec_count;

#define argument_specs_for_each(spec)                                                              \
    for (const struct argument_spec *(spec) = argument_specs;                                      \
         (spec) < argument_specs + argument_spec_count; (spec)++)

/* These give NULL for a name that the table lacks. */
const struct argument_spec *argument_named(const char *name);
const struct argument_spec *policy_key_named(const char *name);

/* Its `types`, where it is given in `table`, which holds arguments or a policy's keys. */
unsigned argument_types(const struct argument_spec *spec, struct bytes table, bool is_policy);

/* `spec` may be NULL, for a name that nothing reads. */
static inline bool argument_has_effect(const struct argument_spec *spec)
{
    return spec && !(spec->flags & NO_EFFECT);
}
