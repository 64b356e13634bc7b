"""Operators remove and move the server's subscriptions, while it and others rotate the tables."""

from contextlib import closing

import pytest

from admin.test_monitoring import scrape
from admin.test_pgque_api import report
from sql.test_modes import consumers, switch
from store.test_housekeeping import is_blocked
from support.messages import consume_all, fill
from support.subscriber import Subscriber, Worker, rotate_every
from support.waiting import wait_until

COUNT = 300
UNSUBSCRIBE = "select pgque.unsubscribe(%(queue)s, %(holder)s)"
MOVE = ("select pgque.register_consumer_at(%(queue)s, %(holder)s, last_tick_id) "
        "from pgque.get_queue_info(%(queue)s)")
RESUBSCRIBE = f"{UNSUBSCRIBE}; select pgque.subscribe(%(queue)s, %(holder)s)"
REMOVE_GROUP = ("select pgque.unregister_subconsumer(%(queue)s, 'amqp', member) "
                "from pgque_amqp._group(%(queue)s) where member is not null;"
                "select pgque.unsubscribe(%(queue)s, 'amqp'), pgque.unsubscribe(%(queue)s, 'amqp-held')")


def fill_backlog(t, queue):
    """With no consumer, the first commit is loaded and the second only counted."""
    fill(t, queue, range(COUNT // 2))
    fill(t, queue, range(COUNT // 2, COUNT))


def tick(database, queue):
    database.execute("select pgque_amqp._force_tick(%s)", queue)


def rotate_after(database, queue, harm, holder, rotation):
    """Each rotation shares a transaction with the harm, so that no repair comes between the two."""
    with closing(database.connect()) as connection:
        for _ in range(4):
            database.execute("select pgque.maint_rotate_tables_step2()")
            tick(database, queue)
            connection.cursor().execute(
                f"""update pgque.queue set queue_switch_time = now() - interval '2 minutes'
                    where queue_name = %(queue)s; {harm}; select {rotation}""",
                {"queue": queue, "holder": holder})


def holder_is_before_the_backlog(database, queue, holder):
    """Rotation goes by the tick's oldest open transaction, which may be another database's. There are more
    events once some have been copied forward."""
    return COUNT <= database.value(
        f"""select count(*) from {database.event_table(queue)}, pgque_amqp._subscription(%s, %s) s
            join pgque.tick t on (t.tick_queue, t.tick_id) = (s.queue_id, s.tick_id)
            where ev_txid::text::bigint >= pgque_amqp._xmin(t.tick_snapshot)""", queue, holder)


@pytest.mark.parametrize("rotation", ["pgque_amqp._rotate(%(queue)s)", "pgque.maint()"], ids=["ours", "maint"])
def test_no_rotation_passes_the_cursor_and_the_subscriptions_come_back(rotation, server, database, amqp):
    t = amqp(server)
    cases = [(t.queue(), UNSUBSCRIBE, "amqp"), (t.queue(), MOVE, "amqp"), (t.queue(), RESUBSCRIBE, "amqp"),
             (t.queue(), UNSUBSCRIBE, "amqp-held"), (t.queue(), MOVE, "amqp-held"),
             (t.queue({"x-pgque-mode": "shared"}), REMOVE_GROUP, "amqp")]
    for queue, _, holder in cases:
        fill_backlog(t, queue)
        if holder == "amqp-held":
            switch(server, database, queue, "sql-only")
    server.stop()
    if "maint" not in rotation:  # as for a role that may not create triggers
        database.execute("alter function pgque_amqp.guard_rotation rename to unused; "
                         "create function pgque_amqp.guard_rotation() returns trigger language plpgsql "
                         "as 'begin return null; end'; drop function pgque_amqp.unused cascade")
    for case in cases:
        rotate_after(database, *case, rotation)
    t = amqp(server.start())
    for queue, harm, holder in cases:
        assert holder_is_before_the_backlog(database, queue, holder)
        found = consume_all(t, queue, COUNT)
        assert found == [(number, harm == REMOVE_GROUP) for number in range(COUNT)]


def test_a_running_server_puts_its_subscription_back_each_time(server, database, amqp):
    t = amqp(server)
    queue = t.queue()
    fill_backlog(t, queue)
    for harm in (UNSUBSCRIBE, MOVE):
        rotate_after(database, queue, harm, "amqp", "pgque.maint()")
        wait_until(lambda: holder_is_before_the_backlog(database, queue, "amqp"), "the subscription")
    assert f'PgQue queue "{queue}" was removed or moved' in server.log
    assert consume_all(t, queue, COUNT) == [(number, False) for number in range(COUNT)]


def test_a_group_that_a_worker_makes_anew_goes_on_where_the_old_one_stood(server, database, amqp):
    t = amqp(server)
    queue = t.queue({"x-pgque-mode": "shared"})
    t.put(queue, "done")
    t.take(queue)
    t.put(queue, "handed back")
    channel = t.channel()
    t.hold(queue, 1, channel)
    channel.close()
    wait_until(lambda: database.rows(f"select from {database.event_table(queue)} where ev_owner > 0"),
               "the message to go back to the group")
    t.put(queue, "waiting")
    tick(database, queue)
    with closing(database.connect()) as connection:
        connection.cursor().execute(
            f"{REMOVE_GROUP}; select pgque.subscribe_subconsumer(%(queue)s, 'amqp', 'worker')",
            {"queue": queue})
    assert sorted(Worker(database, queue).finishes(2)) == ["handed back", "waiting"]
    assert consumers(database, queue) == ["amqp", "amqp-held", "amqp.server", "amqp.worker"]


def test_a_queue_that_sql_made_gets_its_guards(server, database, amqp):
    database.execute("select pgque.create_queue('adopted')")
    amqp(server).queue(name="adopted")
    wait_until(lambda: database.value("select count(*) from pg_trigger where tgname = 'pgque_amqp_guard'") == 3,
               "a trigger on each table")


def test_a_backlog_is_not_reported_as_blocking_rotation(server, database, amqp):
    t = amqp(server)
    own, shared, watched = t.queue(), t.queue({"x-pgque-mode": "shared"}), t.queue()
    Subscriber(database, watched, "sleeper")
    for queue in (own, shared, watched):
        fill(t, queue, range(COUNT), 5000)
        rotate_every(database, queue, "1 ms")
    is_blocked(server, watched, "a subscriber that is behind: sleeper\n")
    assert report(server, watched)["rotation_blocked_by"] == {"cause": "subscriber", "subscribers": ["sleeper"]}
    metrics = scrape(server, login="guest:guest")
    for queue in (own, shared):
        assert f"queue {queue} is blocked" not in server.log
        assert report(server, queue)["rotation_blocked_by"] is None
        assert [value for series, value in metrics.items()
                if series.startswith("pgque_amqp_rotation_blocked") and f'"{queue}"' in series] == [0]
