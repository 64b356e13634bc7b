/* Work on very many messages is spread over loop turns, and clients see none of it half done. */
#include "requests.h"

#define TO_DEAD "x-dead-letter-exchange=amq.fanout"

enum { MANY = 20000, MOST_IN_A_TURN = 5000, MEMORY = 1 << 30 };

/* The bodies count up from 0. */
static void fill(struct test_client *client, const char *name, bool durable, const char *arguments,
                 int count)
{
    fixture_set_memory_limit(MEMORY);
    declare_queue(client, name, durable, arguments);
    for (int i = 0; i < count; i++) {
        char body[16];
        snprintf(body, sizeof body, "%d", i);
        PUBLISH(client, .key = name, .body = body);
        if (durable && i % 1000 == 0)
            store_commit();
    }
    store_commit();
}

static void declare_dead(struct test_client *client, bool durable)
{
    declare_queue(client, "dead", durable, "");
    bind_queue(client, "dead", "amq.fanout", "", "");
}

static void hold_all(struct test_client *client, const char *queue)
{
    consume(client, queue, "ann");
    heard(client);
    cancel(client, "ann");
    EXPECT_NUMBER(fixture_ready_count(queue), 0);
}

/* Runs held turns to their end. Returns the most by which one changed the queue's ready count. */
static int64_t largest_step(const char *queue, int64_t count)
{
    int64_t largest = 0;
    for (bool has_more = true; has_more;) {
        has_more = run_turn();
        int64_t step = llabs(fixture_ready_count(queue) - count);
        largest = step > largest ? step : largest;
        count = fixture_ready_count(queue);
    }
    hold_turns(false);
    return largest;
}

static void expect_in_order(struct test_client *client, const char *queue, int first, int last,
                            const char *flag)
{
    for (int i = first; i <= last; i++) {
        char wanted[32];
        snprintf(wanted, sizeof wanted, "got %d%s", i, flag);
        SEND(client, BASIC_GET, basic_get, .queue = amqp_cstring_bytes(queue), .no_ack = true);
        if (!HEARS(client, wanted))
            return;
    }
}

CONVERSATION(expiry_is_spread_over_turns_and_keeps_the_order)
{
    declare_dead(client, false);
    fill(client, "jobs", false, TO_DEAD " x-message-ttl=10", MANY);
    hold_turns(true);
    pass_time(10);
    EXPECT(largest_step("jobs", MANY) <= MOST_IN_A_TURN);
    expect_in_order(client, "dead", 0, MANY - 1, "");
}

CONVERSATION(a_count_and_a_get_wait_for_an_expiry_and_other_queues_do_not)
{
    struct test_client *getter = connect_client();
    struct test_client *bystander = connect_client();
    declare_queue(bystander, "instant", false, "x-message-ttl=0");
    consume(bystander, "instant", "bob");
    fill(client, "jobs", false, "x-message-ttl=10", MANY);
    pass_time(5);
    publish_each(client, "jobs", "young");
    hold_turns(true);
    pass_time(5);
    get(getter, "jobs");
    ask_for_count(client, "jobs");
    publish_each(bystander, "instant", "one");
    run_turn();
    HEARS(bystander, "bob gets one");
    HEARS(getter, "");
    HEARS(client, "");
    hold_turns(false);
    HEARS(getter, "got young");
    HEARS(client, "ready 0");
}

CONVERSATION(a_lowered_length_is_spread_over_turns_and_comes_before_deliveries)
{
    fill(client, "jobs", false, "", MANY);
    hold_turns(true);
    fixture_set_policy("{\"max-length\": 1}");
    SEND(client, BASIC_CONSUME, basic_consume, .queue = amqp_cstring_bytes("jobs"),
         .consumer_tag = amqp_cstring_bytes("ann"), .nowait = true);
    EXPECT(largest_step("jobs", MANY) <= MOST_IN_A_TURN);
    HEARS(client, "ann gets 19999");
}

CONVERSATION(many_queues_share_one_turn)
{
    enum { QUEUES = 20, EACH = 1000 };
    char names[QUEUES][16];
    for (int i = 0; i < QUEUES; i++) {
        snprintf(names[i], sizeof names[i], "q%d", i);
        fill(client, names[i], false, "", EACH);
    }
    size_t full = memory_used();
    hold_turns(true);
    fixture_set_policy("{\"max-length\": 0}");
    run_turn();
    EXPECT(memory_used() > full / 2);
    hold_turns(false);
    for (int i = 0; i < QUEUES; i++)
        EXPECT_NUMBER(fixture_ready_count(names[i]), 0);
}

CONVERSATION(deliveries_are_spread_over_turns)
{
    fill(client, "jobs", false, "", MANY);
    hold_turns(true);
    SEND(client, BASIC_CONSUME, basic_consume, .queue = amqp_cstring_bytes("jobs"), .no_ack = true);
    EXPECT(largest_step("jobs", MANY) <= MOST_IN_A_TURN);
    EXPECT_NUMBER(fixture_ready_count("jobs"), 0);
    heard(client);
}

FOR_BOTH_KINDS(a_requeue_is_spread_over_turns_and_is_counted_whole)
{
    struct test_client *holder = connect_client();
    fill(client, "jobs", durable, "", MANY);
    hold_all(holder, "jobs");
    publish_each(client, "jobs", "later");
    store_commit();
    hold_turns(true);
    disconnect(holder);
    ask_for_count(client, "jobs");
    EXPECT(largest_step("jobs", 1) <= MOST_IN_A_TURN);
    HEARS(client, "ready 20001");
    expect_in_order(client, "jobs", 0, MANY - 1, "*");
    HOLDS(client, "jobs", "later");
}

FOR_BOTH_KINDS(a_purge_takes_all_of_a_requeue_before_it)
{
    fill(client, "jobs", durable, "", MANY);
    hold_all(client, "jobs");
    hold_turns(true);
    SEND(client, BASIC_NACK, basic_nack, .multiple = true, .requeue = true);
    purge(client, "jobs");
    hold_turns(false);
    store_commit();
    HEARS(client, "purged 20000");
    HOLDS(client, "jobs", "");
}

CONVERSATION(a_purge_empties_at_once_and_frees_over_turns)
{
    fill(client, "jobs", false, "", MANY);
    get(client, "jobs");
    get(client, "jobs");
    requeue(client, 2);
    HEARS(client, "got 0, got 1");
    size_t full = memory_used();
    hold_turns(true);
    purge(client, "jobs");
    publish_each(client, "jobs", "after");
    requeue(client, 1);
    run_turn();
    HEARS(client, "purged 19999");
    EXPECT(memory_used() > full / 2);
    hold_turns(false);
    EXPECT(memory_used() < full / 100);
    HOLDS(client, "jobs", "0* after");
}

CONVERSATION(a_delete_frees_messages_and_dead_letters_over_turns)
{
    struct test_client *holder = connect_client();
    declare_dead(client, true);
    fill(client, "jobs", false, TO_DEAD, MANY);
    hold_all(holder, "jobs");
    store_stall(true);
    SEND(holder, BASIC_NACK, basic_nack, .delivery_tag = MANY / 2, .multiple = true);
    size_t full = memory_used();
    hold_turns(true);
    SEND(client, QUEUE_DELETE, queue_delete, .queue = amqp_cstring_bytes("jobs"), .nowait = true);
    disconnect(holder);
    run_turn();
    EXPECT(memory_used() > full / 2);
    hold_turns(false);
    EXPECT(memory_used() < full / 100);
    store_stall(false);
}

CONVERSATION(one_read_of_publishes_to_a_fanout_is_spread_over_turns)
{
    enum { QUEUES = 100, PUBLISHES = 500 };
    for (int i = 0; i < QUEUES; i++) {
        char name[16];
        snprintf(name, sizeof name, "q%d", i);
        fill(client, name, false, "", 0);
        bind_queue(client, name, "amq.fanout", "", "");
    }
    hold_turns(true);
    for (int i = 0; i < PUBLISHES; i++)
        PUBLISH(client, .exchange = "amq.fanout", .body = "one");
    EXPECT(largest_step("q0", 0) < PUBLISHES / 2);
    EXPECT_NUMBER(fixture_ready_count("q0"), PUBLISHES);
}

CONVERSATION(few_dead_letters_wait_in_the_store_and_each_queue_gets_its_turn)
{
    declare_dead(client, true);
    declare_queue(client, "other-dead", true, "");
    bind_queue(client, "other-dead", "amq.direct", "other", "");
    fill(client, "other", false, "x-dead-letter-exchange=amq.direct x-message-ttl=20", 1);
    fill(client, "jobs", false, TO_DEAD " x-message-ttl=10", MANY);
    pass_time(20);
    EXPECT(store_pending() > 0 && store_pending() < 3000);
    while (store_pending() && fixture_ready_count("other-dead") == 0)
        store_commit_one();
    EXPECT(fixture_ready_count("dead") < MANY / 4);
    while (store_pending())
        store_commit();
    EXPECT_NUMBER(fixture_ready_count("dead"), MANY);
    expect_in_order(client, "dead", 0, MANY - 1, "");
}

CONVERSATION(dead_letters_of_few_queues_wait_in_the_store)
{
    enum { QUEUES = 200 };
    declare_dead(client, true);
    for (int i = 0; i < QUEUES; i++) {
        char name[16];
        snprintf(name, sizeof name, "q%d", i);
        fill(client, name, true, TO_DEAD " x-message-ttl=10", 1);
    }
    pass_time(10);
    EXPECT(store_pending() > 0 && store_pending() < QUEUES);
    while (store_pending())
        store_commit();
    EXPECT_NUMBER(fixture_ready_count("dead"), QUEUES);
}
