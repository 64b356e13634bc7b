"""A change that is slow, or waits for a lock, holds up only its own queues."""

import hashlib
import random

import pytest
from psycopg2.errors import OutOfMemory

from faults.test_outages import health, is_blocked, publisher_on, resumes
from store.test_housekeeping import rotates
from support.bulk import SLOW_COMMIT, Bulk, extra_backends
from support.cluster import Cluster
from support.database import Template, run_once
from support.hangs import backend_of, is_hanging, locked
from support.messages import barrier
from support.relay import Relay
from support.server import Server, frozen
from support.subscriber import Subscriber, rotate_every
from support.waiting import PATIENCE, wait_until


def is_waiting(database, role="writer-retry"):
    return database.rows("select from pg_stat_activity where datname = current_database() "
                         "and application_name = %s and wait_event_type = 'Lock'", f"pgque-amqp {role}")


def current_table(database, queue):
    return database.value("select pgque.current_event_table(%s)", queue)


def passes(t, database, queue):
    """From AMQP and from SQL."""
    t.put(queue, "from amqp")
    database.execute("select pgque.send(%s, 'from sql'::text)", queue)
    assert [t.take(queue).text for _ in range(2)] == ["from amqp", "from sql"]


def test_a_locked_table_blocks_only_the_publishers_to_its_queue(t, shared_database, shared_server):
    queue, other, publisher = t.queue(), t.queue(), publisher_on(t)
    with locked(shared_database, [current_table(shared_database, queue)], "access exclusive"):
        for text in "one", "two":
            publisher.publish("", queue, text)
        is_blocked(publisher)
        passes(t, shared_database, other)
        t.bind(t.queue(), t.exchange("fanout"))
        assert health(shared_server) == 200
    resumes(publisher, 2)
    t.holds(queue, "one", "two")


def test_a_declare_that_waits_holds_up_no_message_and_no_other_definition(t, shared_database, shared_server):
    other, exchange, declaring = t.queue(), t.exchange("direct"), t.channel(t.connect())
    with locked(shared_database, ["pgque_amqp.created_queue"], "exclusive"):
        declaring.send("queue.declare", queue="waits", durable=True)
        wait_until(lambda: is_waiting(shared_database), "the declare to wait")
        passes(t, shared_database, other)
        t.bind(other, exchange)
        t.exchange("topic")
        assert health(shared_server) == 200 and not declaring.inbox
    declaring.expect("queue.declare-ok")


def test_dead_letters_that_wait_hold_up_no_other_queue_and_all_arrive(t, shared_database, shared_server):
    queue, other = t.queue({"x-pgque-dead-letter": True}), t.queue()
    t.put(queue, "one", "two")
    with locked(shared_database, ["pgque.dead_letter"], "exclusive"):
        rejecting = t.channel(t.connect())
        for _ in range(2):
            rejecting.reject(rejecting.get(queue, no_ack=False), requeue=False)
        wait_until(lambda: is_waiting(shared_database), "the dead letters to wait")
        passes(t, shared_database, other)
        assert health(shared_server) == 200
    wait_until(lambda: shared_database.column("select ev_data from pgque.dlq_inspect(%s) order by ev_id",
                                              queue) == ["one", "two"], "both dead letters")


@pytest.mark.parametrize("kind", ["text", "binary"])
@pytest.mark.parametrize("fault", [None, "cut_after", "cut_before"])
def test_a_large_fan_out_is_sent_once_and_stored_once_in_each_queue(kind, fault, template, amqp):
    noise = random.Random(1).randbytes(1_500_000)
    body = noise.hex().encode() if kind == "text" else noise
    with template.clone() as database, Relay(database.conninfo) as relay, Server(relay.conninfo) as server:
        t = amqp(server.start())
        queues = [t.bound("amq.fanout") for _ in range(6)]
        t.put(queues[0], "before")
        sent_before = relay.bytes_asked
        if fault:
            setattr(relay, fault, "commit")
        t.send("amq.fanout", "", body, "after", type="big", priority=3)
        assert not (fault and getattr(relay, fault))
        assert relay.bytes_asked - sent_before < (2.2 if fault else 1.1) * len(body)
        server.restart()
        t = amqp(server)
        assert t.take(queues[0]).text == "before"
        for queue in queues:
            large, small = t.drain(queue)
            assert hashlib.sha256(large.body).digest() == hashlib.sha256(body).digest()
            assert (large.props, small.text) == ({"type": "big", "priority": 3, "delivery_mode": 2}, "after")


def test_a_large_fan_out_is_not_mistaken_for_a_message_that_its_transaction_hands_back(database, server, amqp):
    """A third queue's insert keeps the writer busy, so that the two share its next transaction."""
    t = amqp(server)
    shared, other, slow = t.queue({"x-pgque-mode": "shared"}), t.queue(), t.queue()
    for queue in shared, other:
        t.bind(queue, "amq.fanout")
    leaving, publisher, writer = t.channel(), publisher_on(t), backend_of(database, "writer")
    leaving.consume(shared)
    t.put(shared, "handed back")
    leaving.delivery()
    database.execute(f"""
        create table public.gate ();
        create function public.wait_at_gate() returns trigger language plpgsql as $$
        begin
            while not exists (select from public.gate) loop perform pg_sleep(0.01); end loop;
            return null;
        end $$;
        create trigger waits after insert on {current_table(database, slow)}
        execute function public.wait_at_gate()""")
    publisher.publish("", slow, "waits")
    wait_until(lambda: is_hanging(database, writer), "the insert to wait")
    publisher.publish("amq.fanout", "", "large" * 60_000)
    leaving.close()
    barrier(t.channel(publisher.conn))
    database.execute("insert into public.gate default values")
    assert set(publisher.confirms(1, 2).values()) == {"ack"}
    assert [each.text[:11] for each in t.drain(other)] == ["largelargel"]


@pytest.mark.parametrize("role", ["writer-catalog", "writer-large", "writer-retry"])
def test_a_side_lane_comes_back_and_flags_nothing(role, t, shared_database):
    queue, pid = t.queue(), backend_of(shared_database, role)
    shared_database.execute("select pgque.send(%s, 'from sql'::text)", queue)
    t.reaches(queue, 1)
    shared_database.execute("select pg_terminate_backend(%s)", pid)
    wait_until(lambda: backend_of(shared_database, role) != pid, f"a new {role}")
    t.put(t.queue(), bytes(2_000_000))
    assert [(each.text, each.redelivered) for each in t.drain(queue)] == [("from sql", False)]


def test_a_retry_lane_that_is_cut_off_at_a_lock_comes_back_for_other_queues(t, shared_database):
    queue, other = t.queue(), t.queue()
    publisher, bystander = publisher_on(t), publisher_on(t)
    with locked(shared_database, [current_table(shared_database, queue)], "access exclusive"):
        publisher.publish("", queue, "waits")
        wait_until(lambda: shared_database.rows(
            "select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() "
            "and application_name = 'pgque-amqp writer-retry' and wait_event_type = 'Lock'"), "a wait to cut")
        with locked(shared_database, [current_table(shared_database, other)], "access exclusive"):
            bystander.publish("", other, "passes")
            is_blocked(bystander)
        resumes(bystander)
    assert set(publisher.confirms(1, 1).values()) == {"ack"}
    t.holds(queue, "waits")
    t.holds(other, "passes")


def test_lanes_that_share_many_queues_follow_their_rotation(template, amqp):
    with template.clone() as database, Relay(database.conninfo) as relay, Server(relay.conninfo) as server:
        t = amqp(server.start())
        bulk, consumer = Bulk(t, queues=80, filling=""), t.channel(t.connect())
        rotating = [t.bound(bulk.exchange, str(key)) for key in (20, 40, 60, 79)]
        subscribers = [Subscriber(database, queue) for queue in rotating]
        for queue in rotating:  # a backlog would hold back the rotation
            consumer.consume(queue, no_ack=True)
            rotate_every(database, queue, "1 ms")
        relay.delay = SLOW_COMMIT
        bulk.send_until(lambda: database.rows(
            "select from pg_stat_activity where pid = any (%s) and query ~ '^\\s*commit'",
            extra_backends(database)), "a commit of an extra lane")

        def traffic():
            bulk.send_round()
            for subscriber in subscribers:
                subscriber.work()

        relay.delay = 0
        rotates(database, rotating[-1], 3, traffic)
        bulk.check()
        for subscriber in subscribers:
            assert subscriber.finishes(bulk.rounds) == list(map(str, range(bulk.rounds)))


@pytest.mark.parametrize("cut", ["cut_after", "cut_before"])
def test_an_extra_lane_that_is_cut_off_for_good_loses_and_repeats_nothing(cut, template, amqp):
    with template.clone() as database, Relay(database.conninfo) as relay, \
            Server(relay.conninfo, "--publish-lanes", "2") as server:
        bulk = Bulk(amqp(server.start()))
        assert not extra_backends(database)
        relay.delay = SLOW_COMMIT
        bulk.send_until(lambda: extra_backends(database), "an extra lane")
        run_once(template.maintenance, f"alter database {database.name} allow_connections false")
        setattr(relay, cut, "commit")  # which the main lane does not send
        bulk.send_until(lambda: not getattr(relay, cut), "its commit")
        bulk.send_round()
        relay.delay = 0
        bulk.check()
        assert health(server) == 200 and "lost the writer-extra" in server.log
        assert not extra_backends(database)


@pytest.mark.parametrize("sizes", [(2_000_000, 1), (1, 2_000_000)], ids=["large_first", "locked_first"])
def test_a_queue_in_memory_gets_what_sql_published_in_order(sizes, t, shared_database):
    exchange, stored, in_memory = t.exchange("direct"), t.queue(), t.queue(durable=False)
    for queue, key in (stored, "both"), (in_memory, "both"), (in_memory, "one"):
        t.bind(queue, exchange, key)
    with locked(shared_database, [current_table(shared_database, stored)], "access exclusive"):
        shared_database.execute("select pgque_amqp.publish(%s, 'both', repeat('a', %s)), "
                                "pgque_amqp.publish(%s, 'one', repeat('b', %s))",
                                exchange, sizes[0], exchange, sizes[1])
        wait_until(lambda: is_waiting(shared_database), "the first to wait")
    assert [t.take(in_memory).text[0] for _ in sizes] == ["a", "b"]


@pytest.fixture(scope="module")
def small_lock_table():
    with Cluster(max_locks_per_transaction=10, max_connections=20) as cluster:
        yield Template.with_pgq(cluster)


def leave_locks(database, server, count):
    """Takes the rest of the cluster's lock table, at a moment when the server has no locks to give back."""
    with frozen(server):
        wait_until(lambda: not database.rows("select from pg_locks where locktype = 'relation' and not fastpath"))
        with pytest.raises(OutOfMemory):
            database.execute("select count(pg_advisory_lock(7, n)) from generate_series(1, 100000) n")
    database.execute("select pg_advisory_unlock(7, n) from generate_series(1, %s) n", count)


def test_a_lock_table_that_others_filled_is_waited_out(small_lock_table, amqp):
    with small_lock_table.clone() as database, Server(database.conninfo) as server:
        t = amqp(server.start())
        queues, publisher = [t.bound("amq.fanout") for _ in range(30)], publisher_on(t)
        leave_locks(database, server, 30)
        publisher.publish("amq.fanout", "", "to all")
        is_blocked(publisher)
        database.execute("select pg_advisory_unlock_all()")
        resumes(publisher)
        t.holds(queues[0], "to all")
        t.holds(queues[-1], "to all")


def test_a_fan_out_past_the_lock_table_names_the_setting(small_lock_table, amqp):
    with small_lock_table.clone() as database, Server(database.conninfo) as server:
        t = amqp(server.start())
        queues, publisher = [t.bound("amq.fanout") for _ in range(50)], publisher_on(t)
        leave_locks(database, server, 60)  # or PostgreSQL's spare memory would let it pass the stated size
        publisher.publish("amq.fanout", "", "to all")
        closed = publisher.expect("channel.close")
        assert (closed.reply_code, closed.reply_text) == (
            406, "PRECONDITION_FAILED - too many queues for one transaction; raise "
                 "max_locks_per_transaction in PostgreSQL")
        t.put(queues[0], "to one")
        database.execute("select pg_advisory_unlock_all()")
        t.holds(queues[0], "to one")


def test_backends_are_renewed_after_many_deleted_queues_with_no_outage(database, server, amqp):
    t = amqp(server)
    queue, stream = t.queue(), t.queue({"x-queue-type": "stream"})
    renewed = ("writer-catalog", "reader", "indexer")
    old = {role: backend_of(database, role) for role in ("writer", *renewed)}
    for name in [t.queue() for _ in range(250)]:  # all at once, so that none gets the tables of another
        t.ch.call("queue.delete", queue=name)
    wait_until(lambda: health(server) != 200 or all(backend_of(database, role) != old[role] for role in renewed),
               "new backends")
    assert health(server) == 200
    passes(t, database, queue)
    t.put(stream, "indexed")
    t.reaches(stream, 1)
    t.queue()
    assert backend_of(database, "writer") == old["writer"] and "lost the" not in server.log


def test_the_backend_that_rotates_is_renewed_after_many_rotations(database, server, amqp):
    t = amqp(server)
    exchange, old = t.exchange("fanout"), {role: backend_of(database, role) for role in ("janitor", "reader")}
    queues = [t.bound(exchange) for _ in range(32)]
    for queue in queues:
        t.ch.consume(queue, no_ack=True)
        rotate_every(database, queue, "1 ms")
    wait_until(lambda: t.send(exchange, "", "a") or backend_of(database, "janitor") != old["janitor"],
               "a new backend", timeout=4 * PATIENCE, interval=0.2)
    assert health(server) == 200
    rotates(database, queues[0], 1, lambda: t.put(queues[0], "b"))
    assert backend_of(database, "reader") == old["reader"] and "lost the" not in server.log
