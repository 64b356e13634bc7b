#include "broker/queue/receipts.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <stdio.h>

static void ask_for_check(const struct queue *queue)
{
    if (queue->stored && !queue->deleted)
        queue->journal->store->check_receipts(queue->stored);
}

void receipts_follow(struct queue *queue)
{
    if (queue->receipts)
        return;
    queue->receipts = allocate_zeroed(sizeof *queue->receipts);
    receipts_check_before_delivery(queue);
}

/* It must agree with pgque_amqp.ack. */
void receipt_format(const struct receipts *receipts, struct event_key event,
                    char receipt[RECEIPT_SIZE])
{
    const struct receipt_key *key = &receipts->key;
    size_t size = (size_t)snprintf(receipt, RECEIPT_SIZE, "%" PRId64 ".%" PRId64 ".%" PRId64,
                                   key->number, event.id, event.txid);
    uint8_t mac[EVP_MAX_MD_SIZE] = {0};
    HMAC(EVP_sha256(), key->secret, sizeof key->secret, (const uint8_t *)receipt, size, mac, NULL);
    snprintf(receipt + size, RECEIPT_SIZE - size, ".%016" PRIx64 "%016" PRIx64, read_u64(mac),
             read_u64(mac + 8));
}

void receipts_want_check(struct queue *queue, enum check_state *state)
{
    *state = CHECK_WANTED;
    ask_for_check(queue);
}

void receipts_revoke(struct queue *queue, int64_t id)
{
    struct receipts *receipts = queue->receipts;
    if (range_set_contains(&receipts->booked, id) || range_set_contains(&receipts->revoking, id))
        return;
    range_set_add(&receipts->to_revoke, id, id + 1);
    ask_for_check(queue);
}

struct outcome receipts_catch_up(struct queue *queue)
{
    if (!queue->receipts || !queue->stored || queue->deleted || queue->journal->is_stalled)
        return DONE;
    enum check_state *state = &queue->receipts->before_reply;
    if (*state == CHECK_UNWANTED)
        receipts_want_check(queue, state);
    if (*state != CHECK_DONE)
        return NOT_YET;
    *state = CHECK_UNWANTED;
    return DONE;
}
