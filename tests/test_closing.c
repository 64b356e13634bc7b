/* Connections that the server closes. */
#include "amqp/finish.h"
#include "amqp/frame.h"
#include "broker/exchange/exchange.h"
#include "broker/queue/queue.h"
#include "broker/reply_address.h"
#include "requests.h"

static void consume_from_auto_delete(struct test_client *client, const char *name, bool durable)
{
    SEND(client, QUEUE_DECLARE, queue_declare, .queue = amqp_cstring_bytes(name),
         .durable = durable, .auto_delete = true, .nowait = true);
    fixture_commit();
    consume(client, name, name);
}

CONVERSATION(forced_close_leaves_only_the_queues_that_a_restart_would)
{
    consume_from_auto_delete(client, "stored", true);
    consume_from_auto_delete(client, "memory", false);
    SEND(client, BASIC_CONSUME, basic_consume, .queue = amqp_cstring_bytes(REPLY_QUEUE),
         .no_ack = true, .nowait = true);
    struct vhost *vhost = fixture_queue("stored")->vhost;
    EXPECT_NUMBER(vhost->reply_queue_count, 1);
    vhost_close_clients(vhost, OUTAGE_REASON);
    fixture_commit();
    EXPECT(strstr(heard(client), "320 CONNECTION_FORCED"));
    EXPECT(fixture_queue("stored"));
    EXPECT(!fixture_queue("memory"));
    EXPECT_NUMBER(vhost->reply_queue_count, 0);
}

CONVERSATION(forced_close_deletes_an_exchange_in_memory_with_its_last_queue)
{
    SEND(client, EXCHANGE_DECLARE, exchange_declare, .exchange = amqp_cstring_bytes("brief"),
         .type = amqp_cstring_bytes("fanout"), .auto_delete = true, .nowait = true);
    consume_from_auto_delete(client, "memory", false);
    bind_queue(client, "memory", "brief", "", "");
    struct vhost *vhost = fixture_queue("memory")->vhost;
    EXPECT(vhost_find_exchange(vhost, BYTES("brief")));
    vhost_close_clients(vhost, OUTAGE_REASON);
    fixture_commit();
    EXPECT(strstr(heard(client), "320 CONNECTION_FORCED"));
    EXPECT(!vhost_find_exchange(vhost, BYTES("brief")));
}

/* That closes all channels while the server goes through them. */
CONVERSATION(stop_meets_a_malformed_ack_behind_a_blocked_publish)
{
    declare_queue(client, "jobs", true, "");
    open_channel(client, 2);
    client->channel = 1;
    store_stall(true);
    publish_each(client, "jobs", "one");
    send_frame(client, FRAME_METHOD, BYTES("\0\x3C\0\x50"));
    HEARS(client, "connection.blocked");
    connection_shut_down(client->connection);
    run_until_idle();
    EXPECT(strstr(heard(client), "320 CONNECTION_FORCED"));
    EXPECT_NUMBER(client->connection->state, CONNECTION_CLOSING);
}
