#include "topology.h"

#include "base.h"
#include "options.h"
#include "session.h"

#include <stdio.h>
#include <string.h>

/* Definitions are sent on many channels at once, so that a broker can commit them in groups. */
#define CHANNELS 32
#define SENT_BETWEEN_WAITS 512

/* A prime, so that a short run still uses bindings from all over the table. */
#define BINDING_STRIDE 15485863

typedef void define_fn(amqp_connection_state_t session, amqp_channel_t channel, long index);

static amqp_bytes_t numbered(long number, const char *suffix, struct name *room)
{
    int size = snprintf(room->text, sizeof room->text, "%s.%ld%s", options.name, number, suffix);
    return (amqp_bytes_t){size, room->text};
}

amqp_bytes_t topology_queue_name(long queue, struct name *room)
{
    return numbered(queue, "", room);
}

bool topology_has_streams(void)
{
    return strcmp(options.type, "stream") == 0;
}

amqp_bytes_t topology_exchange(void)
{
    return amqp_cstring_bytes(options.fanout || options.bindings ? options.name : "");
}

static long binding_of(long id)
{
    return id % options.bindings * BINDING_STRIDE % options.bindings;
}

long topology_queue_of(long id)
{
    if (options.bindings)
        return binding_of(id) % options.queues;
    return (options.queues > options.publishers ? id : id / options.messages) % options.queues;
}

amqp_bytes_t topology_routing_key(long id, struct name *room)
{
    if (options.bindings)
        return numbered(binding_of(id), ".event", room);
    return topology_queue_name(topology_queue_of(id), room);
}

static void send_method(amqp_connection_state_t session, amqp_channel_t channel,
                        amqp_method_number_t id, void *fields)
{
    int status = amqp_send_method(session, channel, id, fields);
    if (status)
        die("%s: %s", amqp_method_name(id), amqp_error_string2(status));
}

amqp_table_t topology_queue_arguments(amqp_table_entry_t *room)
{
    *room =
        (amqp_table_entry_t){amqp_cstring_bytes("x-queue-type"),
                             {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(options.type)}}};
    return (amqp_table_t){1, room};
}

static void declare_queue(amqp_connection_state_t session, amqp_channel_t channel, long queue)
{
    struct name room;
    amqp_table_entry_t type;
    send_method(session, channel, AMQP_QUEUE_DECLARE_METHOD,
                &(amqp_queue_declare_t){.queue = topology_queue_name(queue, &room),
                                        .durable = 1,
                                        .nowait = 1,
                                        .arguments = topology_queue_arguments(&type)});
}

static void delete_queue(amqp_connection_state_t session, amqp_channel_t channel, long queue)
{
    struct name room;
    send_method(session, channel, AMQP_QUEUE_DELETE_METHOD,
                &(amqp_queue_delete_t){.queue = topology_queue_name(queue, &room), .nowait = 1});
}

static void bind_queue(amqp_connection_state_t session, amqp_channel_t channel, long binding)
{
    struct name queue, pattern;
    send_method(
        session, channel, AMQP_QUEUE_BIND_METHOD,
        &(amqp_queue_bind_t){.queue = topology_queue_name(binding % options.queues, &queue),
                             .exchange = topology_exchange(),
                             .routing_key = numbered(binding, binding % 2 ? ".*" : ".#", &pattern),
                             .nowait = 1});
}

/* A channel answers basic.qos only after what was sent on it before. */
static void wait_for_channels(amqp_connection_state_t session)
{
    for (int channel = 1; channel <= CHANNELS; channel++) {
        amqp_basic_qos(session, channel, 0, 0, 0);
        session_check(session, "changing queues and bindings");
    }
    amqp_maybe_release_buffers(session);
}

static void define_each(long count, define_fn *define)
{
    amqp_connection_state_t session = session_open();
    for (int channel = 2; channel <= CHANNELS; channel++) {
        amqp_channel_open(session, channel);
        session_check(session, "channel.open");
    }
    for (long done = 1; done <= count; done++) {
        define(session, 1 + done % CHANNELS, done - 1);
        if (done % SENT_BETWEEN_WAITS == 0 || done == count)
            wait_for_channels(session);
    }
    session_close(session);
}

void topology_declare(void)
{
    define_each(options.queues, declare_queue);
    if (!topology_exchange().len)
        return;
    amqp_connection_state_t session = session_open();
    amqp_exchange_declare(session, 1, topology_exchange(),
                          amqp_cstring_bytes(options.fanout ? "fanout" : "topic"), 0, 1, 0, 0,
                          amqp_empty_table);
    session_check(session, "exchange.declare");
    session_close(session);
    define_each(options.fanout ? options.queues : options.bindings, bind_queue);
}

void topology_delete(void)
{
    define_each(options.queues, delete_queue);
    if (!topology_exchange().len)
        return;
    amqp_connection_state_t session = session_open();
    amqp_exchange_delete(session, 1, topology_exchange(), 0);
    session_check(session, "exchange.delete");
    session_close(session);
}

void topology_check_empty(void)
{
    amqp_connection_state_t session = session_open();
    for (long queue = 0; queue < options.queues; queue++) {
        struct name room;
        amqp_queue_declare_ok_t *found = amqp_queue_declare(
            session, 1, topology_queue_name(queue, &room), 1, 0, 0, 0, amqp_empty_table);
        session_check(session, "queue.declare");
        if (found->message_count)
            die("%u messages too many are left in %s", found->message_count, room.text);
        amqp_maybe_release_buffers(session);
    }
    session_close(session);
}
