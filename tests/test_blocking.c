#include "requests.h"

/* Eight of these pass three quarters of the memory limit, so the ninth waits. */
enum { LARGE = FIXTURE_MEMORY / 10 };

static void publish_large(struct test_client *client, const char *queue, int count)
{
    for (int i = 0; i < count; i++)
        PUBLISH(client, .key = queue, .body = "large", .size = LARGE);
}

CONVERSATION(full_memory_blocks_the_publisher_until_there_is_room)
{
    declare_queue(client, "memory", false, "");
    publish_large(client, "memory", 8);
    HEARS(client, "");
    publish_large(client, "memory", 1);
    HEARS(client, "connection.blocked");
    struct test_client *other = connect_client();
    purge(other, "memory");
    HEARS(other, "purged 8");
    HEARS(client, "connection.unblocked");
    HOLDS(client, "memory", "large");
}

CONVERSATION(body_that_is_only_announced_blocks_nobody)
{
    declare_queue(client, "memory", false, "");
    struct test_client *model = connect_client();
    publish_large(model, "nowhere", 1);
    for (int i = 0; i < 20; i++) {
        struct test_client *slow = connect_silently();
        send_bytes(slow, bytes_at(model->sent.data, model->sent.size - LARGE));
        HEARS(slow, "connection.start, connection.tune, connection.open-ok, channel.open-ok");
    }
    publish_large(client, "memory", 1);
    HOLDS(client, "memory", "large");
}

CONVERSATION(full_memory_lets_a_message_through_to_a_waiting_consumer)
{
    declare_queue(client, "memory", false, "");
    publish_large(client, "memory", 9);
    HEARS(client, "connection.blocked");
    struct test_client *other = connect_client();
    declare_queue(other, "replies", false, "");
    consume(other, "replies", "ann");
    publish_each(other, "replies", "done");
    HEARS(other, "ann gets done");
}

CONVERSATION(full_memory_lets_the_next_message_through_after_an_ack)
{
    declare_queue(client, "memory", false, "");
    publish_large(client, "memory", 9);
    HEARS(client, "connection.blocked");
    struct test_client *server = connect_client();
    struct test_client *caller = connect_client();
    declare_queue(caller, "replies", false, "");
    consume(caller, "replies", "ann");
    publish_each(server, "replies", "one two");
    HEARS(server, "connection.blocked");
    HEARS(caller, "ann gets one");
    ack(caller, 1);
    HEARS(caller, "ann gets two");
}

CONVERSATION(read_ahead_is_given_back_when_its_reader_has_gone)
{
    declare_queue(client, "stored", true, "");
    for (int i = 0; i < 20; i++)
        PUBLISH(client, .key = "stored", .body = "a", .size = 5000);
    store_commit();
    limit_consumers(client, 1);
    consume(client, "stored", "ann");
    HEARS(client, "ann gets a");
    EXPECT(memory_used() > 60000);
    cancel(client, "ann");
    pass_time(2000);
    EXPECT(memory_used() < 30000);
}

CONVERSATION(slow_store_paces_the_publisher_without_a_notice)
{
    declare_queue(client, "stored", true, "");
    publish_large(client, "stored", 3);
    EXPECT_NUMBER(store_pending(), 2);
    store_commit();
    EXPECT_NUMBER(store_pending(), 1);
    HOLDS(client, "stored", "large large large");
}

CONVERSATION(stalled_store_blocks_only_its_own_publishers)
{
    declare_queue(client, "stored", true, "");
    declare_queue(client, "memory", false, "");
    struct test_client *other = connect_client();
    store_stall(true);
    publish_each(client, "stored", "one two");
    HEARS(client, "connection.blocked");
    EXPECT_NUMBER(store_pending(), 0);
    publish_each(other, "memory", "free");
    HOLDS(other, "memory", "free");
    store_stall(false);
    HEARS(client, "connection.unblocked");
    HOLDS(client, "stored", "one two");
}

CONVERSATION(stalled_store_pauses_its_deliveries)
{
    declare_queue(client, "stored", true, "");
    publish_each(client, "stored", "one");
    store_commit();
    store_stall(true);
    consume(client, "stored", "ann");
    HEARS(client, "");
    store_stall(false);
    HEARS(client, "ann gets one");
}
