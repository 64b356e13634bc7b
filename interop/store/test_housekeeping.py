"""Ticks, retries and rotation, by the server alone and beside pg_cron."""

import subprocess
from contextlib import closing

import pytest

from harness import texts
from support.cluster import Cluster, postgres_bin
from support.database import Database, run_once
from support.messages import barrier, fill
from support.needs import unavailable
from support.server import Server
from support.subscriber import Subscriber, Worker, rotate_every, rows_changed, table_bytes
from support.waiting import wait_until
from sql.test_modes import consumers, send_and_stay_open, switch


@pytest.fixture
def database(shared_database):
    return shared_database


def switch_time(database, queue):
    return database.value("select queue_switch_time from pgque.get_queue_info(%s)", queue)


def rotates(database, queue, times, meanwhile):
    """Calls `meanwhile` until the queue has rotated so often, and returns when it did."""
    moments = [switch_time(database, queue)]

    def has_rotated():
        meanwhile()
        if (moment := switch_time(database, queue)) != moments[-1]:
            moments.append(moment)
        return len(moments) > times

    wait_until(has_rotated, f"{times} rotations")
    return moments[1:]


def is_blocked(server, queue, cause):
    wait_until(lambda: f"queue {queue} is blocked by {cause}" in server.log, f"{cause} in the log")


@pytest.mark.parametrize("known_to_amqp", [True, False])
def test_the_server_ticks_retries_and_rotates(known_to_amqp, t, database):
    queue = t.queue() if known_to_amqp else t.name()
    database.execute("select pgque.create_queue(%s)", queue)
    database.execute("select pgque.set_queue_config(%s, 'ticker_max_lag', '50 ms')", queue)
    subscriber = Subscriber(database, queue)
    database.execute("select pgque.send(%s, n::text) from generate_series(1, 25) n", queue)
    batch = wait_until(subscriber.receive, "a tick")
    database.execute("select pgque.nack(batch_id, m, '0 s') from pgque.receive(%s, 'app') m", queue)
    database.execute("select pgque.ack(%s)", batch[0][0])
    assert sorted(map(int, subscriber.finishes(25))) == [*range(1, 26)]
    rotate_every(database, queue, "1 ms")
    rotates(database, queue, 2, subscriber.work)
    if known_to_amqp:
        t.settles(queue, *map(str, range(1, 26)))


def test_a_sender_that_still_sees_the_previous_table_reaches_subscribers(t, database):
    queue = t.queue()
    subscriber = Subscriber(database, queue)
    rotate_every(database, queue, "1 hour")
    t.put(queue, "a")
    subscriber.finishes(1)
    with closing(database.connect()) as connection:
        sender = connection.cursor()
        sender.execute("begin isolation level repeatable read; select 1")
        overdue = database.value("update pgque.queue set queue_switch_time = now() - interval '2 hours' "
                                 "where queue_name = %s returning queue_switch_time", queue)
        wait_until(lambda: subscriber.work() and switch_time(database, queue) != overdue, "a rotation")
        for count, body in enumerate("bc", 2):
            t.put(queue, body)
            subscriber.finishes(count)
        sender.execute("select pgque.send(%s, 'd'::text); commit", (queue,))
    assert subscriber.finishes(4) == [*"abcd"]
    wait_until(lambda: database.value("select queue_switch_step2 from pgque.queue where queue_name = %s",
                                      queue), "the rotation's end")


def test_a_long_query_does_not_stop_rotation(t, database):
    queue = t.queue()
    t.ch.consume(queue, no_ack=True)
    rotate_every(database, queue, "1 ms")
    with closing(database.connect()) as connection:
        connection.cursor().execute("begin isolation level repeatable read; select 1")
        assert len(rotates(database, queue, 2, lambda: t.put(queue, "a"))) == 2


def test_each_mode_rotates_at_its_period_and_loses_nothing(t, database):
    own, shared, sql_only = (t.queue({"x-pgque-mode": mode}) for mode in ("own", "shared", "sql-only"))
    exchange, sent = t.exchange("fanout"), []
    readers = [Subscriber(database, own), Worker(database, shared), Subscriber(database, sql_only)]
    moments = {queue: set() for queue in (own, shared, sql_only)}
    for queue in moments:
        t.bind(queue, exchange)
    t.send(exchange, "", "held")
    held = t.hold(own, 1) + t.hold(shared, 1)
    for queue in moments:
        rotate_every(database, queue, "2 s")
    t.ch.consume(own, no_ack=True)

    def traffic():
        sent.append(str(len(sent)))
        t.send(exchange, "", sent[-1])
        for reader, queue in zip(readers, moments):
            reader.work()
            reader.work()
            moments[queue].add(switch_time(database, queue))
        return all(len(seen) > 3 for seen in moments.values())

    wait_until(traffic, "three rotations of each queue", interval=0.05)
    for seen in map(sorted, moments.values()):
        assert all((later - earlier).total_seconds() >= 2 for earlier, later in zip(seen, seen[1:]))
    assert texts(t.ch.deliveries(len(sent))) == sent
    for message in held:
        t.ch.nack(message, requeue=True)
    assert t.ch.delivery().text == "held"
    for reader in readers:
        assert sorted(reader.finishes(len(sent) + 1)) == sorted(["held", *sent])


def test_the_info_functions_show_what_amqp_has_not_settled(t, database):
    queue = t.queue()

    def pending():
        return database.value("select pending_events from pgque.get_consumer_info(%s, 'amqp')", queue)

    def ticked():
        return database.value("select ev_new = 0 from pgque.get_queue_info(%s)", queue)

    t.put(queue, "PgQue does not count a queue's first id")
    t.take(queue)
    wait_until(lambda: ticked() and pending() == 0, "amqp to catch up")
    fill(t, queue, range(100))
    wait_until(lambda: ticked() and pending() >= 100, "a tick")
    assert pending() <= 102  # PgQue counts ids, and a forced tick may draw one
    held = t.hold(queue, 100)
    t.ch.ack(held[-2], multiple=True)
    wait_until(lambda: database.value("select unacked = 1 from pgque_amqp.cursor "
                                      "where pgque_name = %s", queue), "a save")
    assert pending() > 0
    t.ch.ack(held[-1])
    wait_until(lambda: pending() == 0, "amqp to catch up")
    assert database.value("select last_tick = last_tick_id and current_batch is null "
                          "from pgque.get_consumer_info(%s, 'amqp'), pgque.get_queue_info(%s)",
                          queue, queue)


def test_the_log_names_the_subscriber_lock_or_ticker_that_blocks_rotation(t, database, shared_server):
    behind, locked, paused = t.queue(), t.queue(), t.queue()
    database.execute("select pgque.set_queue_config(%s, 'ticker_paused', 'true')", paused)
    subscriber = Subscriber(database, behind, "sleeper")
    with closing(database.connect()) as dump:
        dump.cursor().execute(f"begin; lock table {database.event_table(locked)} in access share mode")
        for queue in (behind, locked, paused):
            t.put(queue, "a")
            t.take(queue)
            rotate_every(database, queue, "1 ms")
        is_blocked(shared_server, behind, "a subscriber that is behind: sleeper")
        is_blocked(shared_server, locked, "a lock")
        is_blocked(shared_server, paused, "a lack of ticks")
    rotates(database, behind, 1, subscriber.work)
    assert subscriber.done == ["a"]


def test_a_long_transaction_is_named_and_costs_no_queue_its_ticks(t, database, shared_server):
    own, unread = t.queue(), t.queue()
    switch(shared_server, database, unread, "sql-only")
    wait_until(lambda: consumers(database, unread) == [], "no subscription")
    sender = send_and_stay_open(database, own, "slow")
    for queue in (own, unread):
        t.put(queue, "a")
        rotate_every(database, queue, "1 ms")
    t.take(own)
    for queue in (own, unread):
        is_blocked(shared_server, queue, "a long write transaction")
    subscriber = Subscriber(database, unread)
    sender.execute("commit")
    t.put(unread, "b")
    assert subscriber.finishes(1) == ["b"]
    t.settles(own, "slow")


def test_tables_shrink_past_an_unacked_message_and_no_row_changes_per_message(template, amqp):
    count = 20000
    with template.clone() as database, Server(database.conninfo) as server:
        t = amqp(server.start())
        queue, channel = t.queue(), t.channel()
        t.put(queue, "held")
        t.hold(queue, 1)
        channel.consume(queue)
        fill(t, queue, range(count), 100)
        channel.ack(channel.deliveries(count)[-1], multiple=True)
        channel.close()
        assert table_bytes(database, queue) > 3 << 20
        rotate_every(database, queue, "1 ms")
        wait_until(lambda: table_bytes(database, queue) < 256 << 10, "the tables to shrink")
        barrier(t.ch)
        t.conn.close()
        server.stop()
        assert rows_changed(database) < count / 10
        amqp(server.start()).settles(queue, "held*")


def test_the_server_waits_out_pg_crons_last_run_and_then_ticks(t, database):
    queue = t.queue()
    subscriber = Subscriber(database, queue)
    database.execute("update pgque.config set ticker_job_id = 1")
    t.put(queue, "a")
    wait_until(lambda: database.value("select ev_new > 0 from pgque.get_queue_info(%s)", queue),
               "the server to ask for a tick")
    stopped = database.value("update pgque.config set ticker_job_id = null returning now()")
    t.put(queue, "b")
    assert subscriber.finishes(2) == ["a", "b"]
    assert database.value("select min(tick_time) > %s + interval '1 s' from pgque.tick "
                          "join pgque.queue on queue_id = tick_queue "
                          "where queue_name = %s and tick_time > %s", stopped, queue, stopped)


@pytest.fixture
def with_pg_cron(template):
    """A cluster that will load pg_cron at its next start, and in it a copy of the template."""
    with template.clone() as source, Cluster() as cluster, \
            Database(cluster.conninfo(), "template0") as copy:
        if not copy.rows("select from pg_available_extensions where name = 'pg_cron'"):
            unavailable("needs pg_cron")
        if copy.connect().server_version < source.connect().server_version:
            pytest.skip("needs a PostgreSQL as new as the template's")
        if source.engine == "pgque":
            run_once(cluster.conninfo(), "create role pgque_reader; create role pgque_writer;"
                                         "create role pgque_admin")
        dump = subprocess.check_output([postgres_bin() / "pg_dump", "--format=custom", source.conninfo])
        subprocess.run([postgres_bin() / "pg_restore", "--no-owner", "--dbname", copy.conninfo],
                       input=dump, check=True)
        with open(cluster.data / "postgresql.conf", "a") as file:
            file.write(f"shared_preload_libraries = pg_cron\ncron.host = '{cluster.directory}'\n"
                       f"cron.database_name = {copy.name}\n")
        yield cluster, copy


def schedule(cluster, database):
    """The jobs of pgque.start(), in loops that run from the cluster's start: pg_cron 1.4 would wait
    for the next minute."""
    cluster.stop()
    cluster.start()
    with closing(database.connect()) as connection:
        sql = connection.cursor()
        sql.execute("create extension pg_cron")
        for call in ("ticker", "maint", "maint_rotate_tables_step2", "maint_retry_events"):
            sql.execute("select cron.schedule(%s, '@reboot', %s)", (call, f"""do $$ begin loop
                perform pgque.{call}(); commit; perform pg_sleep(0.02); commit; end loop; end $$"""))
        sql.execute("update pgque.config set ticker_job_id = jobid from cron.job where jobname = 'ticker'")
    cluster.stop()
    cluster.start()


def test_beside_pg_cron_nothing_is_repeated_or_lost(with_pg_cron, amqp):
    cluster, database = with_pg_cron
    with Server(database.conninfo) as server:
        server.start().stop()
        database.close()
        schedule(cluster, database)
        t, sent = amqp(server.start()), []
        queue = t.queue()
        subscriber, retrier = Subscriber(database, queue), Subscriber(database, queue, "retrier")
        rotate_every(database, queue, "1 ms")
        t.ch.consume(queue, no_ack=True)

        def retry_each_once():
            if batch := retrier.receive():
                database.execute("select pgque.nack(batch_id, m, '0 s') from pgque.receive("
                                 "%s, 'retrier', 1000000) m where retry_count is null", queue)
                database.execute("select pgque.ack(%s)", batch[0][0])
                retrier.done += [payload for _, payload in batch]
            return len(retrier.done) >= 2 * len(sent)

        def traffic():
            sent.extend([f"amqp {len(sent)}", f"sql {len(sent)}"])
            sender = send_and_stay_open(database, queue, sent[-1])
            t.put(queue, sent[-2])
            for _ in range(3):
                subscriber.work()
                retry_each_once()
            sender.execute("commit")
            sender.connection.close()

        for mode in ("shared", "own"):
            rotates(database, queue, 4, traffic)
            switch(server, database, queue, mode)
        rotates(database, queue, 4, traffic)
        assert sorted(texts(t.ch.deliveries(len(sent)))) == sorted(sent)
        assert sorted(subscriber.finishes(len(sent))) == sorted(sent)
        wait_until(retry_each_once, "every retry")
        assert sorted(retrier.done) == sorted(2 * sent)
        t.ch.quiet()
        assert database.rows("select distinct status, return_message from cron.job_run_details "
                             "where start_time > pg_postmaster_start_time()") == [("running", None)]
