#include "requests.h"

static void prepare(struct test_client *client)
{
    declare_queue(client, "stored", true, "");
    declare_queue(client, "memory", false, "");
    select_confirms(client);
}

CONVERSATION(confirm_waits_for_commit)
{
    prepare(client);
    publish_each(client, "stored", "one");
    pass_time(5000);
    HEARS(client, "");
    store_commit();
    HEARS(client, "ack 1");
}

CONVERSATION(one_commit_gives_one_confirm)
{
    prepare(client);
    publish_each(client, "stored", "one two three");
    store_commit();
    HEARS(client, "ack up to 3");
}

CONVERSATION(failed_commit_nacks_only_its_message)
{
    prepare(client);
    publish_each(client, "stored", "one two three");
    store_commit_one();
    store_fail_one("disk full");
    store_commit_one();
    HEARS(client, "ack 1, nack 2, ack 3");
    HOLDS(client, "stored", "one three");
}

CONVERSATION(failed_commit_without_confirms_closes_the_connection)
{
    declare_queue(client, "stored", true, "");
    publish_each(client, "stored", "one");
    store_fail_one("disk full");
    HEARS(client, "connection closed 541 INTERNAL_ERROR - disk full");
}

CONVERSATION(overtaking_confirms_never_cover_an_uncommitted_message)
{
    prepare(client);
    publish_each(client, "stored", "one");
    publish_each(client, "memory", "two three");
    HEARS(client, "ack 2, ack 3");
    store_commit();
    HEARS(client, "ack 1");
}

CONVERSATION(message_for_both_kinds_of_queue_waits_for_commit)
{
    prepare(client);
    bind_queue(client, "stored", "amq.fanout", "", "");
    bind_queue(client, "memory", "amq.fanout", "", "");
    PUBLISH(client, .exchange = "amq.fanout", .body = "one");
    HEARS(client, "");
    store_commit();
    HEARS(client, "ack 1");
}

CONVERSATION(return_comes_before_its_confirm)
{
    prepare(client);
    PUBLISH(client, .key = "nowhere", .body = "one", .mandatory = true);
    PUBLISH(client, .key = "nowhere", .body = "two");
    HEARS(client, "returned one, ack 1, ack 2");
}

CONVERSATION(delivery_waits_for_commit)
{
    declare_queue(client, "stored", true, "");
    consume(client, "stored", "ann");
    publish_each(client, "stored", "one");
    HEARS(client, "");
    store_commit();
    HEARS(client, "ann gets one");
}

CONVERSATION(commit_outlives_its_publisher)
{
    struct test_client *publisher = connect_client();
    prepare(publisher);
    publish_each(publisher, "stored", "one");
    disconnect(publisher);
    HOLDS(client, "stored", "one");
}

CONVERSATION(durable_declare_waits_for_commit_and_redeclare_is_free)
{
    ask_for_queue(client, "stored", true, "");
    HEARS(client, "");
    store_commit();
    HEARS(client, "ready 0");
    ask_for_queue(client, "stored", true, "");
    HEARS(client, "ready 0");
    EXPECT_NUMBER(store_pending(), 0);
}

CONVERSATION(failed_declare_leaves_no_queue)
{
    ask_for_queue(client, "stored", true, "");
    store_fail_one("disk full");
    HEARS(client, "connection closed 541 INTERNAL_ERROR - disk full");
    struct test_client *other = connect_client();
    store_commit();
    ask_for_count(other, "stored");
    HEARS(other, "channel closed 404 NOT_FOUND - no queue 'stored' in vhost '/'");
}

CONVERSATION(waiting_channel_keeps_its_order_and_holds_up_no_other)
{
    ask_for_queue(client, "stored", true, "");
    get(client, "stored");
    open_channel(client, 2);
    store_commit();
    HEARS(client, "ready 0, basic.get-empty");
}
