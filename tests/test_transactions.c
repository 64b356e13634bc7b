#include "requests.h"

#define TIMED_OUT                                                                                  \
    "channel closed 406 PRECONDITION_FAILED - delivery acknowledgement on channel 1 timed out. "   \
    "Timeout value used: 100 ms. This timeout value can be configured, see consumers doc guide "   \
    "to learn more"

/* Leaves the ack of "job" staged. */
static void begin_with_job(struct test_client *client, bool durable, const char *arguments)
{
    declare_queue(client, "jobs", durable, arguments);
    publish_each(client, "jobs", "job");
    store_commit();
    SEND(client, TX_SELECT, tx_select, 0);
    get(client, "jobs");
    HEARS(client, "tx.select-ok, got job");
    ack(client, 1);
}

FOR_BOTH_KINDS(nothing_of_a_commit_shows_until_the_store_has_it)
{
    struct test_client *worker = connect_client();
    declare_queue(client, "results", durable, "");
    consume(worker, "results", "ann");
    begin_with_job(client, true, "");
    publish_each(client, "results", "result");
    SEND(client, TX_COMMIT, tx_commit, 0);
    HEARS(client, "");
    HEARS(worker, "");
    store_commit();
    HEARS(client, "tx.commit-ok");
    HEARS(worker, "ann gets result");
}

FOR_BOTH_KINDS(commit_that_the_store_fails_undoes_acks_and_publishes)
{
    declare_queue(client, "results", durable, "");
    begin_with_job(client, true, "");
    publish_each(client, "results", "result");
    SEND(client, TX_COMMIT, tx_commit, 0);
    store_fail_one("disk full");
    store_fail_one("disk full");
    HEARS(client, "connection closed 541 INTERNAL_ERROR - disk full");
    struct test_client *other = connect_client();
    HOLDS(other, "results", "");
    HOLDS(other, "jobs", "job*");
}

CONVERSATION(commit_that_the_store_fails_keeps_the_message_of_a_queue_in_memory)
{
    declare_queue(client, "results", true, "");
    begin_with_job(client, false, "");
    publish_each(client, "results", "result");
    SEND(client, TX_COMMIT, tx_commit, 0);
    while (store_pending())
        store_fail_one("disk full");
    HEARS(client, "connection closed 541 INTERNAL_ERROR - disk full");
    HOLDS(connect_client(), "jobs", "job*");
}

FOR_BOTH_KINDS(queue_may_be_deleted_before_the_commit)
{
    begin_with_job(client, durable, "");
    publish_each(client, "jobs", "more");
    SEND(client, QUEUE_DELETE, queue_delete, .queue = amqp_cstring_bytes("jobs"), .nowait = true);
    store_commit();
    declare_queue(client, "jobs", durable, "");
    SEND(client, TX_COMMIT, tx_commit, 0);
    store_commit();
    HEARS(client, "tx.commit-ok");
    HOLDS(client, "jobs", "");
}

CONVERSATION(commit_outlives_its_connection)
{
    begin_with_job(client, true, "");
    publish_each(client, "jobs", "next");
    SEND(client, TX_COMMIT, tx_commit, 0);
    disconnect(client);
    HOLDS(connect_client(), "jobs", "next");
}

FOR_BOTH_KINDS(consumer_timeout_spares_a_staged_ack_until_it_is_rolled_back)
{
    begin_with_job(client, durable, "x-consumer-timeout=100");
    pass_time(1000);
    HEARS(client, "");
    SEND(client, TX_ROLLBACK, tx_rollback, 0);
    HEARS(client, "tx.rollback-ok, " TIMED_OUT);
}
