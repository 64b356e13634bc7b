/* What a queue's arguments and policy mean. */
#pragma once

#include "broker/deduplication.h"
#include "broker/queue/argument_table.h"
#include "broker/queue/back_off.h"
#include "broker/queue/type.h"
#include "broker/storage.h"

/* Times are in milliseconds. Its bytes are borrowed from the arguments or the policy. */
struct queue_settings {
    bool single_active_consumer;
    bool gives_receipts;
    uint8_t min_priority; /* lower priorities count as this */
    uint8_t max_priority;
    enum overflow overflow;
    int64_t message_ttl;
    int64_t expires;
    int64_t max_length;
    int64_t max_length_bytes;
    int64_t max_age; /* of a stream's messages */
    int64_t retain;  /* how long finished messages are kept; 0 for not at all */
    int64_t delivery_limit;
    struct back_off back_off;
    struct deduplication deduplication;
    int64_t consumer_timeout;
    enum queue_mode mode;
    int64_t dead_interval;      /* after which a silent SQL worker's batch is taken over */
    bool dead_letters_to_pgque; /* rejected and expired messages go to PgQue's table too */
    bool has_dead_letter_exchange;
    bool has_dead_letter_key;
    bool retries_dead_letters; /* at-least-once: one that no queue takes is kept */
    struct bytes dead_letter_exchange;
    struct bytes dead_letter_key;
};

/* The arguments must have passed queue_definition_check. Where they and the policy both give a
 * setting, the lower of two numbers counts, and otherwise the argument. */
struct queue_settings queue_settings_from(const struct queue_type *type, struct bytes arguments,
                                          struct bytes policy);
