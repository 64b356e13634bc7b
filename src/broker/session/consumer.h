/* Consumers, their credit, and whose turn it is. */
#pragma once

#include "broker/queue/queue.h"
#include "broker/session/session.h"

struct consumer_definition {
    struct bytes tag; /* none to have one made */
    bool no_ack;
    bool exclusive;
    struct bytes arguments;
};

struct consumer {
    struct map_node node;
    struct list in_session;
    struct list in_queue;
    struct list in_waiting;
    struct session *session;
    struct queue *queue; /* NULL once cancelled; it then lasts until its deliveries are settled */
    struct bytes tag;
    struct bytes arguments;
    bool no_ack;
    bool exclusive;
    bool is_outranked; /* it stays the active consumer, and gets nothing, until all is settled */
    int64_t priority;
    int64_t timeout; /* its x-consumer-timeout; negative if the queue's applies */
    uint16_t prefetch;
    size_t unacked;
    struct stream_reader *reader; /* NULL unless its queue is a stream */
};

/* Deliveries start later in the loop turn, so the caller's reply comes first. */
struct outcome consumer_start(struct session *session, struct queue *queue,
                              const struct consumer_definition *definition,
                              struct consumer **started);

/* Cancels it because its queue is going, and tells the client. */
void consumer_cancel_with_notice(struct consumer *consumer);

/* The consumer that gets the queue's next message, or NULL if none has credit. */
struct consumer *consumer_with_turn(struct queue *queue);

void consumer_note_delivery(struct consumer *consumer);

/* Gives back the credit of one delivery. May free a cancelled consumer. */
void consumer_note_settled(struct consumer *consumer);

void consumers_set_prefetch(struct session *session, uint16_t count, bool shared);

/* As queue.declare-ok reports it. */
uint32_t queue_consumer_count(const struct queue *queue);

/* Ends congestion. */
void client_drained(struct client *client);

/* Takes it off its queue and session. It is freed once its deliveries are settled. */
void consumer_detach(struct consumer *consumer);

/* For a queue that has consumers, after one came or went. With x-single-active-consumer, a vacancy
 * goes to the oldest of the highest priority. */
void queue_choose_active_consumer(struct queue *queue);

/* Gives a turn to all that have left the waiting consumers. */
void queue_wake_consumers(struct queue *queue);
