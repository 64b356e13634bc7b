/* What is slow or locked waits on a side lane, holds up only its own queues, and keeps their order.
 * So does what goes on an extra lane. */
#include <stdio.h>

#include "requests.h"
#include "store/fake_postgres.h"
#include "store/writer/transaction.h"

enum { SETTLE_MS = 500, BLOCKED_AFTER_MS = 1000, SLOW_COMMIT_MS = 90, MINUTE_MS = 60000 };

static void prepare(struct test_client *client)
{
    declare_queue(client, "orders", true, "");
    declare_queue(client, "other", true, "");
    bind_queue(client, "orders", "amq.fanout", "", "");
    bind_queue(client, "other", "amq.fanout", "", "");
    select_confirms(client);
    pass_time(SETTLE_MS);
}

STORE_CONVERSATION(locked_queue_holds_up_no_other_and_keeps_its_order)
{
    prepare(client);
    lock_queue("orders");
    publish_each(client, "orders", "one two");
    publish_each(client, "other", "free");
    HEARS(client, "ack 3");
    EXPECT_TEXT(waiting_request(ROLE_RETRY_WRITER), "begin_appends append_one commit");
    EXPECT(postgres_store_is_healthy(store_under_test()));
    lock_queue(NULL);
    HEARS(client, "ack 1, ack 2");
    HOLDS(client, "orders", "one two");
    HOLDS(client, "other", "free");
}

STORE_CONVERSATION(message_to_a_locked_and_a_free_queue_is_not_overtaken_in_either)
{
    prepare(client);
    lock_queue("orders");
    PUBLISH(client, .exchange = "amq.fanout", .body = "both");
    publish_each(client, "other", "later");
    HEARS(client, "");
    lock_queue(NULL);
    HEARS(client, "ack 1, ack 2");
    HOLDS(client, "other", "both later");
}

STORE_CONVERSATION(long_lock_blocks_only_the_publishers_to_its_queue)
{
    prepare(client);
    struct test_client *bystander = connect_client();
    select_confirms(bystander);
    lock_queue("orders");
    publish_each(client, "orders", "one");
    pass_time(BLOCKED_AFTER_MS);
    answer_request(ROLE_RETRY_WRITER);
    HEARS(client, "connection.blocked");
    publish_each(bystander, "other", "free");
    HEARS(bystander, "ack 1");
    EXPECT(postgres_store_is_healthy(store_under_test()));
    lock_queue(NULL);
    HEARS(client, "connection.unblocked, ack 1");
}

STORE_CONVERSATION(declare_that_waits_holds_up_no_other_definition_or_message)
{
    prepare(client);
    struct test_client *declarer = connect_client();
    lock_queue("new");
    ask_for_queue(declarer, "new", true, "");
    declare_exchange(client, "events", "topic", "");
    declare_queue(client, "third", true, "");
    publish_each(client, "orders", "one");
    publish_each(client, "new", "early");
    HEARS(client, "ack 1");
    HEARS(declarer, "");
    lock_queue(NULL);
    HEARS(declarer, "ready 0");
    HEARS(client, "ack 2");
    HOLDS(client, "new", "early");
}

STORE_CONVERSATION(binding_a_locked_queue_holds_up_no_other_queue_of_the_exchange)
{
    prepare(client);
    struct test_client *binders[] = {connect_client(), connect_client()};
    lock_queue("orders");
    publish_each(client, "orders", "one");
    ask_to_bind(binders[0], "orders", "amq.direct", "key", "");
    ask_to_bind(binders[1], "other", "amq.direct", "key", "");
    publish_each(client, "other", "free");
    HEARS(client, "ack 2");
    HEARS(binders[0], "queue.bind-ok");
    HEARS(binders[1], "queue.bind-ok");
    lock_queue(NULL);
    HEARS(client, "ack 1");
}

STORE_CONVERSATION(sql_sends_are_noticed_while_a_side_lane_commits)
{
    prepare(client);
    consume(client, "orders", "ann");
    lock_queue("other");
    publish_each(client, "other", "slow");
    sql_send("news");
    pass_time(SETTLE_MS);
    HEARS(client, "ann gets news");
    lock_queue(NULL);
    pass_time(SETTLE_MS);
    HEARS(client, "ack 1");
    HOLDS(client, "other", "slow");
}

STORE_CONVERSATION(lost_reply_on_a_side_lane_stalls_no_other_queue_and_repeats_nothing)
{
    prepare(client);
    publish_each(client, "orders", "first");
    lock_queue("orders");
    publish_each(client, "orders", "one two");
    lose_connection(ROLE_RETRY_WRITER, true);
    lock_queue(NULL);
    publish_each(client, "other", "free");
    pass_time(SETTLE_MS);
    HEARS(client, "ack 1, ack 4");
    restore_connection(ROLE_RETRY_WRITER);
    pass_time(SETTLE_MS);
    HEARS(client, "ack up to 3");
    EXPECT_TEXT(stored_bodies("orders"), "first one two");
    HOLDS(client, "orders", "first one two");
}

/* The retry lane is lost while it releases a message to "memory". */
static void lose_release(struct test_client *client, bool commits)
{
    declare_exchange(client, "later", "x-delayed-message", "x-delayed-type=fanout");
    declare_queue(client, "memory", false, "");
    bind_queue(client, "memory", "later", "", "");
    lock_queue(DELAYED_TABLE);
    PUBLISH(client, .exchange = "later", .headers = "x-delay=100", .body = "due");
    pass_time(SETTLE_MS);
    EXPECT_TEXT(waiting_request(ROLE_RETRY_WRITER), "release own_txid commit");
    lose_connection(ROLE_RETRY_WRITER, commits);
    lock_queue(NULL);
}

STORE_CONVERSATION(release_whose_reply_a_side_lane_lost_still_reaches_a_queue_in_memory)
{
    lose_release(client, true);
    restore_connection(ROLE_RETRY_WRITER);
    HOLDS(client, "memory", "due");
}

STORE_CONVERSATION(release_that_a_side_lane_did_not_commit_still_yields_to_a_cancel)
{
    lose_release(client, false);
    sql_cancel_delayed();
    restore_connection(ROLE_RETRY_WRITER);
    HOLDS(client, "memory", "");
}

/* Two other exchanges bring about a fetch that passes "one", and a slow one that has "two". */
STORE_CONVERSATION(delayed_messages_that_commit_during_a_fetch_keep_their_order)
{
    declare_exchange(client, "later", "x-delayed-message", "x-delayed-type=fanout");
    declare_exchange(client, "soon", "x-delayed-message", "x-delayed-type=fanout");
    declare_exchange(client, "last", "x-delayed-message", "x-delayed-type=fanout");
    declare_queue(client, "memory", false, "");
    bind_queue(client, "memory", "later", "", "");
    PUBLISH(client, .exchange = "soon", .headers = "x-delay=30");
    PUBLISH(client, .exchange = "last", .headers = "x-delay=200");
    hold_requests(ROLE_WRITER, true);
    PUBLISH(client, .exchange = "later", .headers = "x-delay=10", .body = "one");
    pass_time(50);
    PUBLISH(client, .exchange = "later", .headers = "x-delay=10", .body = "two");
    hold_requests(ROLE_READER, true);
    pass_time(200);
    EXPECT(strstr(waiting_request(ROLE_READER), "due_messages"));
    hold_requests(ROLE_WRITER, false);
    hold_requests(ROLE_READER, false);
    pass_time(SETTLE_MS);
    HOLDS(client, "memory", "one two");
}

/* Underscores fill the body. */
static void publish_bulk(struct test_client *client, const char *exchange, const char *key,
                         const char *start)
{
    static char body[BULK_BYTES + 1];
    memset(body, '_', BULK_BYTES);
    bytes_put((uint8_t *)body, bytes_of_text(start));
    PUBLISH(client, .exchange = exchange, .key = key, .body = body);
}

/* Has the main lane spend slow commits on bulk for both routing keys, until an extra lane helps or
 * would long have. */
static void keep_busy(const char *exchange, const char *one, const char *other)
{
    struct test_client *client = connect_client();
    bool has_help = false;
    hold_requests(ROLE_EXTRA_WRITER, true);
    for (int round = 0; round < 12 && !has_help; round++) {
        hold_requests(ROLE_WRITER, true);
        publish_each(client, "small", "first");
        publish_bulk(client, exchange, one, "");
        publish_bulk(client, exchange, other, "");
        has_help = *waiting_request(ROLE_EXTRA_WRITER);
        answer_request(ROLE_WRITER);
        pass_time(SLOW_COMMIT_MS);
        hold_requests(ROLE_WRITER, false);
    }
    hold_requests(ROLE_EXTRA_WRITER, false);
}

static void prepare_busy_queues(struct test_client *client)
{
    declare_queue(client, "small", true, "");
    declare_queue(client, "busy", true, "");
    declare_queue(client, "busy too", true, "");
    prepare(client);
}

/* Afterwards the main lane commits a message to "other", and an extra lane has begun on "one" for
 * "orders". Both wait for the test to answer them. */
static void start_both_lanes(struct test_client *client)
{
    prepare_busy_queues(client);
    keep_busy("", "busy", "busy too");
    hold_requests(ROLE_WRITER, true);
    hold_requests(ROLE_EXTRA_WRITER, true);
    publish_each(client, "other", "free");
    publish_bulk(client, "", "orders", "one");
    EXPECT_TEXT(waiting_request(ROLE_EXTRA_WRITER), "begin begin_side_lane");
    answer_request(ROLE_EXTRA_WRITER);
    EXPECT_TEXT(waiting_request(ROLE_EXTRA_WRITER), "begin_appends append_one commit");
}

STORE_CONVERSATION(one_busy_queue_or_fan_out_opens_no_extra_lane)
{
    prepare_busy_queues(client);
    keep_busy("", "busy", "busy");
    keep_busy("amq.fanout", "", "");
    EXPECT(!is_opened(ROLE_EXTRA_WRITER));
}

STORE_CONVERSATION(busy_queues_open_one_extra_lane_until_it_is_long_unused)
{
    prepare_busy_queues(client);
    keep_busy("", "busy", "busy too");
    EXPECT(is_connected(ROLE_EXTRA_WRITER) && !is_opened(ROLE_SECOND_EXTRA_WRITER));
    pass_time(MINUTE_MS);
    EXPECT(!is_opened(ROLE_EXTRA_WRITER));
}

STORE_CONVERSATION(small_messages_for_many_queues_open_an_extra_lane_and_keep_their_order)
{
    enum { QUEUES = 4 * BULK_QUEUES };
    char names[QUEUES][16];
    for (int i = 0; i < QUEUES; i++) {
        snprintf(names[i], sizeof names[i], "q%d", i);
        declare_queue(client, names[i], true, "");
    }
    const char *bodies[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};
    bool has_help = false;
    for (size_t round = 0; round < COUNT_OF(bodies); round++) {
        hold_requests(ROLE_WRITER, true);
        hold_requests(ROLE_EXTRA_WRITER, true);
        for (int i = 0; i < QUEUES; i++)
            publish_each(client, names[i], bodies[round]);
        has_help |= *waiting_request(ROLE_EXTRA_WRITER) != 0;
        answer_request(ROLE_WRITER);
        pass_time(SLOW_COMMIT_MS);
        hold_requests(ROLE_EXTRA_WRITER, false);
        hold_requests(ROLE_WRITER, false);
    }
    EXPECT(has_help);
    for (int i = 0; i < QUEUES; i++)
        EXPECT_TEXT(stored_bodies(names[i]), "a b c d e f g h i j k l");
}

STORE_CONVERSATION(queues_commit_side_by_side_and_a_fan_out_waits_for_both)
{
    start_both_lanes(client);
    publish_each(client, "orders", "two");
    PUBLISH(client, .exchange = "amq.fanout", .body = "both");
    hold_requests(ROLE_WRITER, false);
    HEARS(client, "ack 1");
    EXPECT_TEXT(stored_bodies("other"), "free");
    hold_requests(ROLE_EXTRA_WRITER, false);
    HEARS(client, "ack 2, ack up to 4");
    EXPECT_TEXT(stored_bodies("orders"), "one two both");
    EXPECT_TEXT(stored_bodies("other"), "free both");
}

STORE_CONVERSATION(delayed_messages_do_not_overtake_each_other_on_an_extra_lane)
{
    declare_exchange(client, "later", "x-delayed-message", "x-delayed-type=direct");
    prepare_busy_queues(client);
    keep_busy("", "busy", "busy too");
    hold_requests(ROLE_WRITER, true);
    PUBLISH(client, .exchange = "later", .headers = "x-delay=60000");
    PUBLISH(client, .exchange = "later", .headers = "x-delay=60000", .size = BULK_BYTES);
    HEARS(client, "");
    hold_requests(ROLE_WRITER, false);
    HEARS(client, "ack 1, ack 2");
}

STORE_CONVERSATION(delayed_messages_stay_on_the_main_lane)
{
    declare_exchange(client, "later", "x-delayed-message", "x-delayed-type=direct");
    prepare_busy_queues(client);
    keep_busy("", "busy", "busy too");
    hold_requests(ROLE_WRITER, true);
    publish_each(client, "orders", "one");
    PUBLISH(client, .exchange = "later", .headers = "x-delay=60000", .size = BULK_BYTES);
    HEARS(client, "");
    hold_requests(ROLE_WRITER, false);
    HEARS(client, "ack 1, ack 2");
}

static void lose_extra_lane(struct test_client *client, bool commits)
{
    start_both_lanes(client);
    publish_each(client, "orders", "two");
    admit_connections(false);
    lose_connection(ROLE_EXTRA_WRITER, commits);
    hold_requests(ROLE_WRITER, false);
    pass_time(SETTLE_MS);
    EXPECT(!is_opened(ROLE_EXTRA_WRITER) && postgres_store_is_healthy(store_under_test()));
    EXPECT_TEXT(stored_bodies("orders"), "one two");
    EXPECT(strstr(heard(client), "3"));
}

STORE_CONVERSATION(lost_reply_of_an_extra_lane_is_settled_without_its_connection)
{
    lose_extra_lane(client, true);
}

STORE_CONVERSATION(lost_transaction_of_an_extra_lane_is_repeated_on_the_main_lane)
{
    lose_extra_lane(client, false);
}

STORE_CONVERSATION(neither_a_stop_nor_a_handover_leaves_an_extra_lane_behind)
{
    start_both_lanes(client);
    hold_requests(ROLE_WRITER, false);
    HEARS(client, "ack 1");
    EXPECT(!postgres_store_is_at_rest(store_under_test()));
    postgres_store_stop(store_under_test());
    pass_time(SETTLE_MS);
    EXPECT(!postgres_store_has_stopped(store_under_test()));
    hold_requests(ROLE_EXTRA_WRITER, false);
    pass_time(SETTLE_MS);
    HEARS(client, "ack 2");
    EXPECT(postgres_store_has_stopped(store_under_test()) && !is_opened(ROLE_EXTRA_WRITER));
}

STORE_CONVERSATION(extra_lane_that_hangs_blocks_only_the_publishers_to_its_queues)
{
    start_both_lanes(client);
    hold_requests(ROLE_WRITER, false);
    pass_time(BLOCKED_AFTER_MS);
    HEARS(client, "ack 1, connection.blocked");
    struct test_client *bystander = connect_client();
    select_confirms(bystander);
    publish_each(bystander, "other", "passes");
    HEARS(bystander, "ack 1");
    hold_requests(ROLE_EXTRA_WRITER, false);
    HEARS(client, "connection.unblocked, ack 2");
}

STORE_CONVERSATION(extra_lane_that_cannot_connect_is_not_tried_again_for_a_minute)
{
    prepare_busy_queues(client);
    admit_connections(false);
    keep_busy("", "busy", "busy too");
    EXPECT(is_opened(ROLE_EXTRA_WRITER));
    publish_bulk(client, "", "orders", "one");
    HEARS(client, "ack 1");
    pass_time(4 * SETTLE_MS);
    keep_busy("", "busy", "busy too");
    EXPECT(!is_opened(ROLE_EXTRA_WRITER));
    pass_time(MINUTE_MS);
    keep_busy("", "busy", "busy too");
    EXPECT(is_opened(ROLE_EXTRA_WRITER));
}

STORE_CONVERSATION(extra_lane_gives_its_place_to_a_connection_that_was_lost)
{
    prepare_busy_queues(client);
    keep_busy("", "busy", "busy too");
    lose_connection(ROLE_READER, false);
    EXPECT(!is_opened(ROLE_EXTRA_WRITER));
}

static void note_sent(char *list, size_t size, const char *body)
{
    snprintf(list + strlen(list), size - strlen(list), "%s%s", *list ? " " : "", body);
}

static bool is_failable(enum role role)
{
    return *waiting_request(role) && strcmp(waiting_request(role), "rollback") != 0;
}

static void disturb_extra_lane(unsigned *seed)
{
    unsigned kind = draw(seed, 12);
    if (kind < 3)
        hold_requests(kind ? ROLE_EXTRA_WRITER : ROLE_WRITER, draw(seed, 4));
    else if (kind == 3 && is_connected(ROLE_EXTRA_WRITER))
        lose_connection(ROLE_EXTRA_WRITER, draw(seed, 2));
    else if (kind == 4 && is_failable(ROLE_EXTRA_WRITER))
        fail_request(ROLE_EXTRA_WRITER, FAILURE_TRANSIENT);
    else if (kind < 8 && *waiting_request(ROLE_WRITER))
        answer_request(ROLE_WRITER);
    else if (*waiting_request(ROLE_EXTRA_WRITER))
        answer_request(ROLE_EXTRA_WRITER);
}

static void disturb(unsigned *seed)
{
    static const char *const locks[] = {"orders", "other", "third", NULL};
    enum role role = draw(seed, 2) ? ROLE_WRITER : ROLE_RETRY_WRITER;
    unsigned kind = draw(seed, 8);
    if (kind < 2)
        lock_queue(locks[draw(seed, COUNT_OF(locks))]);
    else if (kind == 2)
        hold_requests(role, draw(seed, 2));
    else if (kind == 3)
        pass_time(draw(seed, 250));
    else if (!is_connected(role))
        restore_connection(role);
    else if (kind == 4)
        lose_connection(role, draw(seed, 2));
    else if (kind == 5 && is_failable(role))
        fail_request(role, FAILURE_TRANSIENT);
    else if (*waiting_request(role))
        answer_request(role);
}

static void calm_down(void)
{
    lock_queue(NULL);
    for (enum role role = ROLE_WRITER; role <= ROLE_RETRY_WRITER; role++) {
        if (!is_connected(role))
            restore_connection(role);
        hold_requests(role, false);
    }
    hold_requests(ROLE_EXTRA_WRITER, false);
    pass_time(4 * SETTLE_MS);
}

/* Drains the queue, and compares what it had without the flags. */
static void expect_drained(struct test_client *client, const char *queue, const char *bodies)
{
    char found[1024] = "";
    for (;;) {
        SEND(client, BASIC_GET, basic_get, .queue = amqp_cstring_bytes(queue), .no_ack = true);
        char body[16];
        if (sscanf(heard(client), "got %15[^*_]", body) != 1)
            break;
        note_sent(found, sizeof found, body);
    }
    EXPECT_TEXT(found, bodies);
}

static unsigned next_seed;
static bool uses_extra_lanes;
static unsigned turns_of_extra_lane; /* after which it was seen to have a transaction */

static void disturb_at_random(unsigned *seed, int turn)
{
    if (uses_extra_lanes && turn % 10 == 0) {
        calm_down();
        lose_connection(ROLE_REPORTS, false); /* which ends any pause between trials of a lane */
        restore_connection(ROLE_REPORTS);
        keep_busy("", "busy", "busy too");
        hold_requests(ROLE_WRITER, true);
        hold_requests(ROLE_EXTRA_WRITER, true);
    }
    for (unsigned left = draw(seed, 4); left; left--)
        (uses_extra_lanes && draw(seed, 4) ? disturb_extra_lane : disturb)(seed);
    turns_of_extra_lane += *waiting_request(ROLE_EXTRA_WRITER) != '\0';
}

static void converse_at_random(struct test_client *client)
{
    static const char *const queues[] = {"orders", "other", "third"};
    char sent[COUNT_OF(queues)][1024] = {""};
    unsigned seed = next_seed;
    prepare_busy_queues(client);
    declare_queue(client, "third", true, "");
    for (int number = 0; number < 50; number++) {
        disturb_at_random(&seed, number);
        char body[16];
        snprintf(body, sizeof body, "%d", number);
        unsigned target = draw(&seed, COUNT_OF(queues) + 1);
        bool is_fanned = target == COUNT_OF(queues);
        const char *exchange = is_fanned ? "amq.fanout" : "";
        const char *key = is_fanned ? "" : queues[target];
        if (uses_extra_lanes && draw(&seed, 2))
            publish_bulk(client, exchange, key, body);
        else
            PUBLISH(client, .exchange = exchange, .key = key, .body = body);
        for (unsigned i = 0; i < COUNT_OF(queues); i++)
            if (is_fanned ? i < 2 : i == target)
                note_sent(sent[i], sizeof sent[i], body);
    }
    calm_down();
    EXPECT(!strstr(heard(client), "nack"));
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        EXPECT_TEXT(stored_bodies(queues[i]), sent[i]);
        expect_drained(client, queues[i], sent[i]);
    }
}

static void converse_with_seeds(unsigned count)
{
    unsigned failures = CU_get_number_of_failures();
    for (next_seed = 1; next_seed <= count && CU_get_number_of_failures() == failures; next_seed++)
        fixture_run(&store_on_fake_postgres, converse_at_random);
}

TEST(each_queue_gets_each_message_once_and_in_order_through_locks_and_losses)
{
    uses_extra_lanes = false;
    converse_with_seeds(200);
}

TEST(each_queue_gets_each_message_once_and_in_order_with_extra_lanes)
{
    uses_extra_lanes = true;
    converse_with_seeds(40);
    EXPECT(turns_of_extra_lane > 100);
}
