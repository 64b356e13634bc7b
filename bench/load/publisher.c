#include "base.h"
#include "message.h"
#include "options.h"
#include "session.h"
#include "topology.h"
#include "worker.h"

#include <stdlib.h>

struct outbox {
    struct worker *worker;
    uint8_t *body;
    long sent, confirmed; /* `confirmed` has no gaps */
    bool *acked;          /* by tag, for confirms that come out of order */
};

static struct outbox outbox_new(struct worker *worker)
{
    return (struct outbox){.worker = worker,
                           .body = body_new(),
                           .acked = allocate(options.messages + 2, sizeof(bool))};
}

static void outbox_free(struct outbox *outbox)
{
    free(outbox->body);
    free(outbox->acked);
}

static long next_id(const struct outbox *outbox)
{
    return outbox->worker->index * options.messages + outbox->sent;
}

/* These two return the message's id. */
static long send_to(struct outbox *outbox, amqp_bytes_t exchange, amqp_bytes_t key)
{
    long id = next_id(outbox);
    outbox->sent++;
    body_write(outbox->body, id);
    wire_publish(outbox->worker->wire, exchange, key, outbox->worker->replies, outbox->body);
    return id;
}

static long send_next(struct outbox *outbox)
{
    struct name key;
    return send_to(outbox, topology_exchange(), topology_routing_key(next_id(outbox), &key));
}

static void take_confirm(struct outbox *outbox, struct method method)
{
    method_expect(method, AMQP_BASIC_ACK_METHOD);
    long tag = read_big_endian(method.arguments, 8);
    bool multiple = method.arguments[8] & 1;
    if (tag < 1 || tag > outbox->sent)
        die("a confirm came for a message that was not sent");
    outbox->acked[tag] = true;
    if (multiple && tag > outbox->confirmed)
        outbox->confirmed = tag;
    while (outbox->acked[outbox->confirmed + 1])
        outbox->confirmed++;
}

/* With a rate, a late confirm does not delay the next message. */
static bool next_is_due(const struct outbox *outbox, int64_t start_ns)
{
    if (outbox->sent == options.messages || outbox->sent - outbox->confirmed >= options.window)
        return false;
    return !options.rate ||
           !wire_wait(outbox->worker->wire, start_ns + outbox->sent * NS_PER_SECOND / options.rate);
}

static void publish(struct worker *worker)
{
    struct outbox outbox = outbox_new(worker);
    int64_t start_ns = now_ns();
    while (outbox.confirmed < options.messages) {
        if (next_is_due(&outbox, start_ns))
            send_next(&outbox);
        else
            take_confirm(&outbox, wire_read(worker->wire));
    }
    outbox_free(&outbox);
}

static void call(struct worker *worker)
{
    struct outbox outbox = outbox_new(worker);
    while (outbox.sent < options.messages) {
        long id = send_next(&outbox);
        struct method method;
        while ((method = wire_read(worker->wire)).id != AMQP_BASIC_DELIVER_METHOD)
            take_confirm(&outbox, method);
        struct delivery reply = wire_read_delivery(worker->wire, method);
        if (body_check(reply.body, outbox.body).id != id)
            die("call %ld got the reply to another", id);
        wire_ack(worker->wire, reply.tag);
    }
    while (outbox.confirmed < options.messages)
        take_confirm(&outbox, wire_read(worker->wire));
    outbox_free(&outbox);
}

static void declare_queue(struct wire *wire, amqp_bytes_t queue)
{
    amqp_table_entry_t type;
    wire_send(wire, AMQP_QUEUE_DECLARE_METHOD,
              &(amqp_queue_declare_t){
                  .queue = queue, .durable = 1, .arguments = topology_queue_arguments(&type)});
    method_expect(wire_read(wire), AMQP_QUEUE_DECLARE_OK_METHOD);
}

static void pass_through(struct outbox *outbox, amqp_bytes_t queue)
{
    struct wire *wire = outbox->worker->wire;
    long id = send_to(outbox, amqp_empty_bytes, queue);
    take_confirm(outbox, wire_read(wire));
    wire_consume(wire, queue, 0, false, amqp_empty_table);
    method_expect(wire_read(wire), AMQP_BASIC_CONSUME_OK_METHOD);
    struct delivery delivery = wire_read_delivery(wire, wire_read(wire));
    if (body_check(delivery.body, outbox->body).id != id)
        die("the queue of message %ld held another", id);
    wire_ack(wire, delivery.tag);
    wire_cancel(wire, 0);
}

static void delete_empty_queue(struct wire *wire, amqp_bytes_t queue)
{
    wire_send(wire, AMQP_QUEUE_DELETE_METHOD, &(amqp_queue_delete_t){.queue = queue});
    struct method deleted = wire_read(wire);
    method_expect(deleted, AMQP_QUEUE_DELETE_OK_METHOD);
    if (read_big_endian(deleted.arguments, 4))
        die("a message was left in %.*s", (int)queue.len, (const char *)queue.bytes);
}

static void churn(struct worker *worker)
{
    struct outbox outbox = outbox_new(worker);
    long first = now_ns() / 1000 * 1000; /* so that no run repeats a name of an earlier one */
    while (outbox.sent < options.messages) {
        struct name room;
        amqp_bytes_t queue =
            topology_queue_name(first + outbox.sent * options.publishers + worker->index, &room);
        declare_queue(worker->wire, queue);
        pass_through(&outbox, queue);
        delete_empty_queue(worker->wire, queue);
    }
    outbox_free(&outbox);
}

static amqp_connection_state_t open_with_confirms(void)
{
    amqp_connection_state_t session = session_open();
    amqp_confirm_select(session, 1);
    session_check(session, "confirm.select");
    return session;
}

void publisher_open(struct worker *worker, long index)
{
    *worker =
        (struct worker){.run = publish, .index = index, .wire = wire_new(open_with_confirms())};
}

void churner_open(struct worker *worker, long index)
{
    *worker = (struct worker){.run = churn, .index = index, .wire = wire_new(open_with_confirms())};
}

void caller_open(struct worker *worker, long index)
{
    amqp_connection_state_t session = open_with_confirms();
    amqp_queue_declare_ok_t *declared =
        amqp_queue_declare(session, 1, amqp_empty_bytes, 0, 0, 1, 1, amqp_empty_table);
    session_check(session, "queue.declare");
    *worker = (struct worker){
        .run = call, .index = index, .replies = amqp_bytes_malloc_dup(declared->queue)};
    worker->wire = wire_new(session);
    wire_consume(worker->wire, worker->replies, 0, false, amqp_empty_table);
    method_expect(wire_read(worker->wire), AMQP_BASIC_CONSUME_OK_METHOD);
}
