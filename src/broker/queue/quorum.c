/* The quorum queue, as a client of RabbitMQ 4 sees it. Replication is left to PostgreSQL. */
#include "broker/queue/entry.h"
#include "broker/queue/settings.h"
#include "broker/queue/type.h"

enum {
    DEFAULT_DELIVERY_LIMIT = 20,
    /* There are two priorities: up to this, and above. */
    NORMAL_PRIORITY = 4,
    /* One message in this many may be of normal priority while those of high priority wait. */
    PRIORITY_CYCLE = 3,
};

static void adjust_settings(struct queue_settings *settings, struct bytes policy)
{
    settings->min_priority = NORMAL_PRIORITY;
    settings->max_priority = NORMAL_PRIORITY + 1;
    /* As on RabbitMQ, this is the one word for which the policy beats the argument. */
    int overflow = word_index(table_string(policy, "overflow"), overflow_names);
    if (overflow >= 0)
        settings->overflow = (enum overflow)overflow;
    if (settings->overflow == OVERFLOW_REJECT_PUBLISH_DLX)
        settings->overflow = OVERFLOW_DROP_HEAD;
}

/* What came back goes first. Then the last message of each cycle is of normal priority, if that is
 * the older. */
static struct entry *mix_priorities(const struct subqueue *high, const struct subqueue *low,
                                    uint64_t departures)
{
    struct entry *urgent = subqueue_head(high);
    struct entry *normal = subqueue_head(low);
    bool urgent_is_back = urgent && urgent->state == ENTRY_REQUEUED;
    if (normal && normal->state == ENTRY_REQUEUED)
        return urgent_is_back && urgent->place.key < normal->place.key ? urgent : normal;
    if (urgent_is_back || departures % PRIORITY_CYCLE != PRIORITY_CYCLE - 1 || !urgent)
        return urgent;
    return normal && urgent->event.id < normal->event.id ? urgent : normal;
}

const struct queue_type quorum_queue = {
    .name = "quorum",
    .apply_to = "quorum_queues",
    .subject = FOR_QUORUM_QUEUES,
    .default_delivery_limit = DEFAULT_DELIVERY_LIMIT,
    .is_replicated = true,
    .reports_delivery_count = true,
    .requeues_in_order_of_return = true,
    .redelivers_before_trimming = true,
    .ignores_exclusive_consume = true,
    .refuses_global_prefetch = true,
    .refuses_conditional_delete = true,
    .counts_only_active_consumer = true,
    .replaces_active_consumer = true,
    .refuses_get_with_active_consumer = true,
    .check_definition = check_lasting,
    .adjust_settings = adjust_settings,
    .mix_priorities = mix_priorities,
};
