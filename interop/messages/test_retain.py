"""pgque-retain: which finished messages are kept, and for how long. test_replay.py puts them back."""

import time

import psycopg2
import pytest

from backup.moving import between, move
from support import api, dumps
from support.cluster import Cluster
from support.messages import fill, numbered
from support.program import run
from support.subscriber import rotate_every
from support.waiting import wait_until

KEEPS = {"x-pgque-retain": "1h"}


def done(database, queue):
    return database.column("select body_text from pgque_amqp.messages(%s) where state = 'done'", queue)


def await_done(database, queue, bodies):
    wait_until(lambda: done(database, queue) == bodies, f"{len(bodies)} messages that are done")


def events(database, queue):
    return database.value(f"select count(*) from {database.event_table(queue)}")


def rotates_as_pg_cron(database, queue):
    table = database.value("select pgque.current_event_table(%s)", queue)
    database.execute("delete from pgque.subscription")
    database.execute("select pgque.maint_rotate_tables_step1(%s)", queue)
    database.execute("select pgque.maint_rotate_tables_step2()")
    return database.value("select pgque.current_event_table(%s)", queue) != table


@pytest.mark.parametrize("arguments, flags, cause", [
    ({"x-pgque-retain": 60}, {}, "unacceptable_type"),
    ({"x-pgque-retain": "0s"}, {}, "such as 1h"),
    ({"x-pgque-retain": "soon"}, {}, "such as 1h"),
    (KEEPS, {"durable": False}, "only a durable queue"),
    (KEEPS | {"x-queue-type": "stream"}, {}, "rabbit_stream_queue"),
])
def test_what_cannot_work_is_refused(t, arguments, flags, cause):
    channel = t.channel()
    channel.send("queue.declare", **t.declaration(t.name(), arguments, **flags))
    assert cause in channel.expect("channel.close").reply_text
    channel.send("channel.close-ok")


def test_the_key_waits_for_older_servers(shared_server, shared_database):
    with pytest.raises(psycopg2.Error, match="server old is of a release without pgque-retain"):
        shared_database.execute(
            "insert into pgque_amqp.node (id, name, host, port, uses_tls) values (99, 'old', 'localhost', 1, false); "
            "select pgque_amqp._configure(%s)", '{"put": {"policies": [{"definition": {"pgque-retain": "1h"}}]}}')


def test_each_ending_is_done_once_and_in_order(t, shared_database):
    queue = t.queue(KEEPS | {"x-max-priority": 1, "x-delayed-retry-type": "all", "x-delayed-retry-min": 1})
    t.put(queue, "retried", "rejected", "in a transaction", "no ack", "held")
    fill(t, queue, range(5000))
    t.put(queue, "first", priority=1)
    t.take(queue)
    retried, rejected = t.hold(queue, 2)
    t.ch.reject(rejected, requeue=False)
    channel = t.channel()
    channel.call("tx.select")
    channel.ack(t.take(queue, channel, no_ack=False))
    channel.call("tx.commit")
    t.take(queue)
    t.hold(queue, 1)
    t.ch.call("queue.purge", queue=queue)
    t.ch.reject(retried, requeue=True)
    t.take(queue)
    await_done(shared_database, queue, ["retried", "rejected", "in a transaction", "no ack",
                                        *map(numbered, range(5000)), "first"])
    assert shared_database.rows("select body_text, state, deliveries from pgque_amqp.messages(%s) limit 2",
                                queue) == [("held", "unacked", 1), ("retried", "done", 2)]


def test_a_large_purge_is_listed_afterwards(t, shared_database):
    queue = t.queue(KEEPS)
    shared_database.execute(f"insert into {shared_database.value('select pgque.current_event_table(%s)', queue)} "
                            "(ev_time, ev_data) select now(), n::text from generate_series(1, 20000) as n")
    t.reaches(queue, 20000)
    t.ch.call("queue.purge", queue=queue)
    await_done(shared_database, queue, [str(n) for n in range(1, 20001)])


def test_a_policy_holds_rotation_until_it_is_lowered_or_removed(t, shared_server, shared_database):
    database, lowered, removed = shared_database, t.queue(), t.queue()
    for queue in lowered, removed:
        t.put(queue, "before the key", "kept", "copied forward")
        t.take(queue)
        api.set_policy(shared_server, queue, f"^{queue}$", {"pgque-retain": "1h"})
        t.take(queue)
        rotate_every(database, queue, "10 ms")
    for queue in lowered, removed:
        wait_until(lambda: events(database, queue) > 3, "a copy")
        t.take(queue)
    for queue in lowered, removed:
        wait_until(lambda: database.value("select verdict from pgque_amqp._rotate(%s)", queue) == "retained")
        await_done(database, queue, ["kept", "copied forward"])
    api.set_policy(shared_server, lowered, f"^{lowered}$", {"pgque-retain": "1s"})
    api.delete_policy(shared_server, removed)
    for queue in lowered, removed:
        await_done(database, queue, [])
        wait_until(lambda: events(database, queue) == 0, "empty tables")
    assert "blocked" not in shared_server.log


def test_the_time_counts_from_the_finish(t, shared_database):
    queue = t.queue({"x-pgque-retain": "1s"})
    t.put(queue, "one")
    message, = t.hold(queue, 1)
    began = time.monotonic()
    t.ch.ack(message)
    wait_until(lambda: not shared_database.rows("select from pgque_amqp.messages(%s)", queue), "its time to end")
    assert time.monotonic() - began >= 1


def test_they_outlast_a_kill_repair_move_and_rotation_by_others(template, database, server, amqp):
    t = amqp(server)
    t.put(t.queue(KEEPS, name="jobs"), "one", "two")
    t.drain("jobs")
    await_done(database, "jobs", ["one", "two"])
    server.kill()
    assert done(database, "jobs") == ["one", "two"]
    with Cluster() as cluster, dumps.restored(database, cluster) as copy, template.clone() as target:
        assert run("repair", "--database", copy.conninfo).returncode == 0
        move(*between(copy, target))
        assert done(target, "jobs") == ["one", "two"]
        rotate_every(target, "jobs", "0.001 ms")
        target.execute("update pgque_amqp.cursor set uncounted = '{}'")  # which would hold rotation too
        assert [rotates_as_pg_cron(target, "jobs") for _ in range(3)] == [True, True, False]
        assert done(target, "jobs") == ["one", "two"]
