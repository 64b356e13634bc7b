#include "requests.h"

static void fill_jobs(struct test_client *client, bool durable, const char *bodies)
{
    declare_queue(client, "jobs", durable, "");
    publish_each(client, "jobs", bodies);
    store_commit();
}

FOR_BOTH_KINDS(consumers_take_turns)
{
    declare_queue(client, "jobs", durable, "");
    consume(client, "jobs", "ann");
    consume(client, "jobs", "bob");
    publish_each(client, "jobs", "a b c");
    store_commit();
    HEARS(client, "ann gets a, bob gets b, ann gets c");
}

FOR_BOTH_KINDS(prefetch_limits_each_consumer)
{
    fill_jobs(client, durable, "a b c d e f");
    limit_consumers(client, 2);
    consume(client, "jobs", "ann");
    HEARS(client, "ann gets a, ann gets b");
    consume(client, "jobs", "bob");
    HEARS(client, "bob gets c, bob gets d");
    ack(client, 4);
    HEARS(client, "bob gets e");
    ack(client, 1);
    HEARS(client, "ann gets f");
}

FOR_BOTH_KINDS(global_prefetch_limits_the_channel)
{
    fill_jobs(client, durable, "a b c d");
    limit_channel(client, 2);
    consume(client, "jobs", "ann");
    HEARS(client, "ann gets a, ann gets b");
    consume(client, "jobs", "bob");
    HEARS(client, "");
    cancel(client, "ann");
    ack(client, 1);
    HEARS(client, "bob gets c");
    limit_channel(client, 3);
    HEARS(client, "bob gets d");
}

FOR_BOTH_KINDS(multiple_ack_frees_all_up_to_its_tag)
{
    fill_jobs(client, durable, "a b c d e f");
    limit_consumers(client, 3);
    consume(client, "jobs", "ann");
    HEARS(client, "ann gets a, ann gets b, ann gets c");
    SEND(client, BASIC_ACK, basic_ack, .delivery_tag = 2, .multiple = true);
    HEARS(client, "ann gets d, ann gets e");
}

FOR_BOTH_KINDS(requeue_keeps_the_place)
{
    fill_jobs(client, durable, "a b c d");
    for (int i = 0; i < 3; i++)
        get(client, "jobs");
    HEARS(client, "got a, got b, got c");
    requeue(client, 3);
    requeue(client, 1);
    requeue(client, 2);
    HOLDS(client, "jobs", "a* b* c* d");
}

FOR_BOTH_KINDS(lost_connection_gives_back_only_what_was_unsettled)
{
    fill_jobs(client, durable, "a b c d");
    struct test_client *worker = connect_client();
    consume(worker, "jobs", "ann");
    ack(worker, 2);
    SEND(worker, BASIC_REJECT, basic_reject, .delivery_tag = 3, .requeue = false);
    disconnect(worker);
    HOLDS(client, "jobs", "a* d*");
}

FOR_BOTH_KINDS(second_ack_closes_the_channel)
{
    fill_jobs(client, durable, "a");
    get(client, "jobs");
    ack(client, 1);
    ack(client, 1);
    HEARS(client, "got a, channel closed 406 PRECONDITION_FAILED - unknown delivery tag 1");
}

FOR_BOTH_KINDS(purge_spares_unacked_messages)
{
    fill_jobs(client, durable, "a b c");
    get(client, "jobs");
    HEARS(client, "got a");
    purge(client, "jobs");
    if (durable)
        HEARS(client, "");
    store_commit();
    HEARS(client, "purged 2");
    requeue(client, 1);
    HOLDS(client, "jobs", "a*");
}

FOR_BOTH_KINDS(deleting_a_queue_cancels_its_consumers)
{
    fill_jobs(client, durable, "a b");
    struct test_client *worker = connect_client();
    consume(worker, "jobs", "ann");
    SEND(client, QUEUE_DELETE, queue_delete, .queue = amqp_cstring_bytes("jobs"));
    store_commit();
    HEARS(client, "queue.delete-ok");
    HEARS(worker, "ann gets a, ann gets b, basic.cancel");
    declare_queue(client, "jobs", durable, "");
    ack(worker, 1);
    requeue(worker, 2);
    HOLDS(client, "jobs", "");
}

FOR_BOTH_KINDS(stragglers_survive_acks_in_random_order)
{
    enum { COUNT = 400 };
    uint64_t tags[COUNT];
    unsigned seed = 1;
    declare_queue(client, "jobs", durable, "");
    struct test_client *worker = connect_client();
    consume(worker, "jobs", "ann");
    for (unsigned i = 0; i < COUNT; i++) {
        char body[16];
        snprintf(body, sizeof body, "%u", i + 1);
        publish_each(client, "jobs", body);
        store_commit();
        unsigned place = draw(&seed, i + 1);
        tags[i] = place < i ? tags[place] : 0;
        tags[place] = i + 1;
    }
    for (unsigned i = 0; i < COUNT; i++)
        if (tags[i] % 100 != 1)
            ack(worker, tags[i]);
    disconnect(worker);
    HOLDS(client, "jobs", "1* 101* 201* 301*");
}

FOR_BOTH_KINDS(higher_priority_goes_first_up_to_the_maximum)
{
    declare_queue(client, "jobs", durable, "x-max-priority=5");
    PUBLISH(client, .key = "jobs", .body = "none");
    PUBLISH(client, .key = "jobs", .body = "five", .priority = 5);
    PUBLISH(client, .key = "jobs", .body = "two", .priority = 2);
    PUBLISH(client, .key = "jobs", .body = "nine", .priority = 9);
    HOLDS(client, "jobs", "five nine two none");
}

FOR_BOTH_KINDS(requeued_message_keeps_its_priority)
{
    declare_queue(client, "jobs", durable, "x-max-priority=5");
    PUBLISH(client, .key = "jobs", .body = "low", .priority = 1);
    store_commit();
    get(client, "jobs");
    HEARS(client, "got low");
    PUBLISH(client, .key = "jobs", .body = "high", .priority = 2);
    requeue(client, 1);
    HOLDS(client, "jobs", "high low*");
}

FOR_BOTH_KINDS(plain_queue_ignores_priority)
{
    fill_jobs(client, durable, "first");
    PUBLISH(client, .key = "jobs", .body = "second", .priority = 9);
    HOLDS(client, "jobs", "first second");
}
