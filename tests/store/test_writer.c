/* The writer's state machine: commits, failures, lost connections and the stop. */
#include "requests.h"
#include "store/fake_postgres.h"

enum { RETRY_MS = 200, POLL_MS = 20, SAVE_MS = 100 };

/* Afterwards the writer has nothing to do, and waits for the test to answer it. */
static void prepare(struct test_client *client)
{
    declare_queue(client, "orders", true, "");
    select_confirms(client);
    pass_time(2 * SAVE_MS);
    hold_requests(ROLE_WRITER, true);
}

/* The writer comes back, and the watcher has taken its next snapshot. */
static void recover(void)
{
    restore_connection(ROLE_WRITER);
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "resume");
    hold_requests(ROLE_WRITER, false);
    pass_time(POLL_MS);
}

STORE_CONVERSATION(what_arrives_during_a_commit_forms_the_next)
{
    prepare(client);
    publish_each(client, "orders", "one two three");
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "begin_appends append_one");
    HEARS(client, "");
    answer_request(ROLE_WRITER);
    HEARS(client, "ack 1");
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "begin_appends append_many");
    hold_requests(ROLE_WRITER, false);
    HEARS(client, "ack up to 3");
    HOLDS(client, "orders", "one two three");
}

STORE_CONVERSATION(commit_whose_reply_was_lost_is_confirmed_and_not_repeated)
{
    prepare(client);
    publish_each(client, "orders", "one");
    lose_connection(ROLE_WRITER, true);
    HEARS(client, "connection.blocked");
    EXPECT(!postgres_store_is_healthy(store_under_test()));
    recover();
    HEARS(client, "connection.unblocked, ack 1");
    EXPECT(postgres_store_is_healthy(store_under_test()));
    EXPECT_TEXT(stored_bodies("orders"), "one");
    HOLDS(client, "orders", "one*");
}

STORE_CONVERSATION(transaction_that_was_lost_before_its_commit_is_repeated)
{
    prepare(client);
    publish_each(client, "orders", "one two");
    lose_connection(ROLE_WRITER, false);
    recover();
    HEARS(client, "connection.blocked, connection.unblocked, ack up to 2");
    EXPECT_TEXT(insert_history(), "1! 2");
    HOLDS(client, "orders", "one two");
}

STORE_CONVERSATION(later_messages_wait_until_a_recovered_commit_is_counted)
{
    prepare(client);
    publish_each(client, "orders", "one two");
    lose_connection(ROLE_WRITER, true);
    hold_requests(ROLE_READER, true);
    recover();
    EXPECT_TEXT(stored_bodies("orders"), "one");
    HEARS(client, "connection.blocked");
    hold_requests(ROLE_READER, false);
    HEARS(client, "connection.unblocked, ack up to 2");
    HOLDS(client, "orders", "one* two");
}

STORE_CONVERSATION(recovered_commit_outlasts_a_second_loss)
{
    prepare(client);
    publish_each(client, "orders", "one");
    lose_connection(ROLE_WRITER, true);
    hold_requests(ROLE_READER, true);
    recover();
    hold_requests(ROLE_WRITER, true);
    lose_connection(ROLE_WRITER, false);
    hold_requests(ROLE_READER, false);
    recover();
    HEARS(client, "connection.blocked, connection.unblocked, ack 1");
    EXPECT_TEXT(stored_bodies("orders"), "one");
    HOLDS(client, "orders", "one*");
}

STORE_CONVERSATION(reconnect_while_idle_keeps_what_is_loaded)
{
    prepare(client);
    publish_each(client, "orders", "one");
    answer_request(ROLE_WRITER);
    lose_connection(ROLE_WRITER, false);
    sql_send("two");
    recover();
    HEARS(client, "ack 1");
    HOLDS(client, "orders", "one two*");
}

STORE_CONVERSATION(resume_is_asked_again_while_the_old_backend_lives)
{
    prepare(client);
    publish_each(client, "orders", "one");
    lose_connection(ROLE_WRITER, false);
    tables_set_verdict("locked");
    restore_connection(ROLE_WRITER);
    answer_request(ROLE_WRITER);
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "");
    pass_time(RETRY_MS);
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "resume");
    lose_connection(ROLE_WRITER, false);
    pass_time(RETRY_MS);
    tables_set_verdict("resumed");
    recover();
    HEARS(client, "connection.blocked, connection.unblocked, ack 1");
    EXPECT_TEXT(stored_bodies("orders"), "one");
}

STORE_CONVERSATION(database_that_was_put_back_fails_the_store)
{
    prepare(client);
    publish_each(client, "orders", "one");
    lose_connection(ROLE_WRITER, false);
    tables_set_verdict("rewound");
    recover();
    pass_time(2 * RETRY_MS);
    const struct problem *failure = postgres_store_failure(store_under_test());
    EXPECT(failure && strstr(failure->text, "put back to an earlier state"));
    EXPECT_TEXT(stored_bodies("orders"), "");
    HEARS(client, "connection.blocked");
}

STORE_CONVERSATION(transient_failure_is_tried_again_whole_after_a_pause)
{
    prepare(client);
    publish_each(client, "orders", "one two");
    fail_request(ROLE_WRITER, FAILURE_TRANSIENT);
    hold_requests(ROLE_WRITER, false);
    pass_time(RETRY_MS - 1);
    HEARS(client, "");
    pass_time(1);
    HEARS(client, "ack up to 2");
    EXPECT_TEXT(insert_history(), "1! 2");
}

STORE_CONVERSATION(failed_transaction_is_halved_until_the_fault_stands_alone)
{
    prepare(client);
    refuse_body("bad");
    publish_each(client, "orders", "first a b c d e bad g h");
    hold_requests(ROLE_WRITER, false);
    /* A failure with a prepared insert is first tried again without. */
    EXPECT_TEXT(insert_history(), "1 8! 4 4! 2! 2! 1 2! 1! 1 1");
    HEARS(client, "ack 1, ack up to 5, ack 6, nack 7, ack 8, ack 9");
    HOLDS(client, "orders", "first a b c d e g h");
}

STORE_CONVERSATION(busy_queue_gets_a_prepared_insert_and_loses_it_with_the_connection)
{
    prepare(client);
    hold_requests(ROLE_WRITER, false);
    publish_each(client, "orders", "a b c");
    hold_requests(ROLE_WRITER, true);
    publish_each(client, "orders", "d");
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "begin_appends check_inserts append_0");
    lose_connection(ROLE_WRITER, false);
    restore_connection(ROLE_WRITER);
    answer_request(ROLE_WRITER);
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "begin_appends append_one");
    hold_requests(ROLE_WRITER, false);
    HEARS(client, "ack 1, ack 2, ack 3, connection.blocked, connection.unblocked, ack 4");
}

STORE_CONVERSATION(slow_commit_blocks_publishers_until_it_ends)
{
    prepare(client);
    publish_each(client, "orders", "one");
    pass_time(999);
    HEARS(client, "");
    pass_time(1);
    HEARS(client, "connection.blocked");
    hold_requests(ROLE_WRITER, false);
    HEARS(client, "connection.unblocked, ack 1");
}

STORE_CONVERSATION(stop_commits_and_saves_first)
{
    prepare(client);
    publish_each(client, "orders", "one");
    postgres_store_stop(store_under_test());
    answer_request(ROLE_WRITER);
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "save own_txid");
    answer_request(ROLE_WRITER);
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "stop");
    fail_request(ROLE_WRITER, FAILURE_TRANSIENT);
    EXPECT(!postgres_store_has_stopped(store_under_test()));
    hold_requests(ROLE_WRITER, false);
    pass_time(RETRY_MS);
    EXPECT(postgres_store_has_stopped(store_under_test()));
    HEARS(client, "ack 1");
}

STORE_CONVERSATION(connection_that_comes_back_after_the_stop_is_recorded_is_no_failure)
{
    prepare(client);
    lose_connection(ROLE_CATALOG_WRITER, false);
    postgres_store_stop(store_under_test());
    run_until_idle();
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "stop");
    refuse_connection(ROLE_CATALOG_WRITER);
    hold_requests(ROLE_WRITER, false);
    pass_time(RETRY_MS);
    EXPECT(postgres_store_has_stopped(store_under_test()));
    EXPECT(!postgres_store_failure(store_under_test()));
}

/* A cursor covers no event of its own transaction, so a crash would bring those back. */
STORE_CONVERSATION(purge_is_saved_after_the_messages_that_it_drops)
{
    prepare(client);
    struct test_client *purger = connect_client();
    publish_each(client, "orders", "one two");
    purge(purger, "orders");
    answer_request(ROLE_WRITER);
    publish_each(client, "orders", "three");
    pass_time(2 * SAVE_MS);
    answer_request(ROLE_WRITER);
    answer_request(ROLE_WRITER); /* the save that fell due, behind which the others have met */
    EXPECT_TEXT(waiting_request(ROLE_WRITER), "begin_appends append_one");
    hold_requests(ROLE_WRITER, false);
    HEARS(client, "ack 1, ack 2, ack 3");
    HEARS(purger, "purged 3");
    HOLDS(client, "orders", "");
}
