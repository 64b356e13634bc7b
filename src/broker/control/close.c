#include "broker/control/close.h"

#include "broker/queue/paging.h"
#include "broker/session/admission.h"
#include "broker/topology/deletion.h"
#include "broker/transfer/ack.h"
#include "broker/transfer/tx.h"

void consumer_cancel(struct consumer *consumer)
{
    struct queue *queue = consumer->queue;
    consumer_detach(consumer);
    queue->broker->progressed = true;
    if (queue->consumer_count) {
        queue_choose_active_consumer(queue);
    } else if (queue->auto_delete && target_auto_deletes(&queue->target)) {
        queue_abandon(queue);
    } else {
        queue_renew_lease(queue);
        paging_note_drain(queue, NULL);
        queue_schedule(queue);
    }
}

void session_close(struct session *session)
{
    for (struct consumer *consumer; (consumer = MAP_FIRST(&session->consumers, struct consumer));)
        consumer_cancel(consumer);
    tx_discard(session);
    deliveries_close(session);
    list_remove(&session->confirms.link);
    list_remove(&session->waiting);
    list_remove(&session->link);
    free_log_note(&session->broker->freed, session);
    session->client->journal_weight -= session->journal_weight;
    free(session->traffic);
    sample_log_free(&session->samples);
    admission_add_channels(session->client, -1);
    session->client = NULL;
    session_release(session);
}

void client_end(struct client *client)
{
    list_for_each (queue, &client->exclusive_queues, struct queue, in_owner)
        queue_delete(queue, NULL);
    admission_end(client);
    client->vhost->client_count--;
    list_remove(&client->link);
    free_log_note(&client->vhost->broker->freed, client);
    *client = (struct client){0};
}
