#include "store/reader/hand_overs.h"

#include "base/memory.h"
#include "store/reader/requests.h"

/* Finding the open senders reads all of PostgreSQL's locks, so not every poll does. */
enum { LOOK_MS = 200, RETRY_MS = 200 };

void hand_overs_free(struct hand_overs *hand_overs)
{
    bytes_free(hand_overs->awaited_senders);
}

static void await(struct hand_overs *hand_overs, int64_t id, struct bytes senders)
{
    bytes_free(hand_overs->awaited_senders);
    hand_overs->awaited_senders = bytes_copy(senders);
    hand_overs->awaited_id = id;
}

static void on_polled(void *argument, PGresult *const *results, const struct failure *failure)
{
    struct hand_overs *hand_overs = argument;
    hand_overs->is_polling = false;
    if (failure) {
        context_report(hand_overs->context, "look for publishes from SQL", failure);
        hand_overs->is_wanted = true;
        hand_overs->retry_at = context_now(hand_overs->context) + RETRY_MS;
        return;
    }
    struct row row = row_of(results[0], 0);
    hand_overs->next_id = row_integer(&row);
    bool have_ended = row_boolean(&row); /* the awaited senders */
    struct bytes senders = row_bytes(&row);
    if (row_boolean(&row))
        requests_fetch(hand_overs->context, hand_overs->connection);
    if (have_ended) {
        hand_overs->first_open = senders.size ? hand_overs->awaited_id : hand_overs->next_id;
        await(hand_overs, hand_overs->next_id, senders);
    }
    hand_overs->polled(hand_overs);
}

int64_t hand_overs_flush(struct hand_overs *hand_overs)
{
    int64_t now = context_now(hand_overs->context);
    if (hand_overs->is_polling || !hand_overs->connection->is_up)
        return NEVER;
    int64_t look_at =
        hand_overs->next_id > hand_overs->first_open ? hand_overs->looked_at + LOOK_MS : NEVER;
    int64_t poll_at = greater(hand_overs->is_wanted ? now : look_at, hand_overs->retry_at);
    if (now < poll_at)
        return poll_at;
    bool looks = now >= look_at;
    if (looks)
        hand_overs->looked_at = now;
    struct parameters parameters = {0};
    parameter_integer(&parameters, looks);
    parameter_bytes(&parameters, hand_overs->awaited_senders);
    pg_send(hand_overs->connection, "hand_overs", &parameters);
    pg_commit(hand_overs->connection, on_polled, hand_overs);
    hand_overs->is_polling = true;
    hand_overs->is_wanted = false;
    return NEVER;
}

void hand_overs_forget(struct hand_overs *hand_overs)
{
    hand_overs->first_open = 0;
    await(hand_overs, 0, NO_BYTES);
}
