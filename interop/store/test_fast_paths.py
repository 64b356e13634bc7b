"""The store's ways of saving work change nothing that a client or a SQL subscriber sees."""

import random
from contextlib import closing

import pytest

from faults.test_outages import is_blocked, publisher_on, resumes
from harness import texts
from support.hangs import locked
from support.messages import numbered
from support.subscriber import Subscriber, rotate_every
from support.waiting import wait_until
from store.test_housekeeping import rotates

SMALL, LARGE = 10, 70_000  # a large body is too much for a small read, and for an array


@pytest.fixture
def database(shared_database):
    return shared_database


def send(database, queue, bodies):
    database.execute("select pgque.send_batch(%s, 'default', %s::text[])", queue, bodies)


def test_sql_batches_of_any_size_arrive_once_and_in_order(t, database):
    queue, sent = t.queue(), 0
    t.ch.consume(queue, no_ack=True)
    for sizes in ([SMALL], [SMALL] * 64, [SMALL] * 65, [SMALL], [SMALL] * 66, [SMALL, LARGE, SMALL],
                  [SMALL], [LARGE], [16_000] * 64, [SMALL] * 2):
        bodies = [numbered(sent + place, size) for place, size in enumerate(sizes)]
        send(database, queue, bodies)
        assert texts(t.ch.deliveries(len(bodies))) == bodies
        sent += len(bodies)
    t.ch.quiet()


def test_a_few_sql_events_overtake_no_backlog(t, database):
    queue, bodies = t.queue(), [numbered(number, 3000) for number in range(40)]
    for count, body in enumerate(bodies, 1):
        if count % 3:
            send(database, queue, [body])
        else:
            t.put(queue, body)
        t.reaches(queue, count)
    t.holds(queue, *bodies)


def test_interleaved_sql_transactions_keep_the_order_of_their_ids(t, database):
    queue = t.queue()
    with closing(database.connect()) as slow:
        slow.cursor().execute("begin; select pgque.send(%s, 'a'::text)", (queue,))
        send(database, queue, ["b"])
        slow.cursor().execute("select pgque.send(%s, 'c'::text); commit", (queue,))
    t.reaches(queue, 3)
    assert texts(t.drain(queue)) in (["a", "b", "c"], ["b", "a", "c"])


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_an_unacked_sql_event_outlasts_a_restart(make_server, template, amqp, how):
    with template.clone() as own:
        server = make_server(conninfo=own.conninfo).start()
        t = amqp(server)
        queue = t.queue()
        t.ch.consume(queue)
        send(own, queue, ["a", "b"])
        assert texts(t.ch.deliveries(2)) == ["a", "b"]
        wait_until(lambda: own.value("select unacked = 2 from pgque_amqp.cursor"), "a save")
        getattr(server, how)()
        amqp(server.start()).settles(queue, "a*", "b*")
        server.stop()


def test_single_and_batched_inserts_follow_the_rotation(t, database):
    queue, sent, chance = t.queue(), [], random.Random(1)
    subscriber = Subscriber(database, queue)
    t.ch.consume(queue, no_ack=True)
    t.ch.call("tx.select")
    rotate_every(database, queue, "1 ms")

    def traffic():
        for _ in range(6):
            for size in chance.choices([SMALL, SMALL, LARGE], k=chance.randint(1, 5)):
                sent.append(numbered(len(sent), size))
                t.ch.publish("", queue, sent[-1])
            t.ch.call("tx.commit")
        subscriber.work()
        subscriber.work()

    rotates(database, queue, 4, traffic)
    assert texts(t.ch.deliveries(len(sent))) == sent
    assert subscriber.finishes(len(sent)) == sent


@pytest.mark.parametrize("fault", ["select pgque.drop_queue(%s, true)",
                                   "update pgque.queue set queue_disable_insert = true where queue_name = %s"])
def test_a_prepared_insert_that_fails_costs_other_queues_nothing(t, database, fault):
    broken, sound = t.queue(), t.queue()
    publisher = t.channel()
    publisher.call("confirm.select")
    for number in range(10):
        t.put(broken, "before")
        t.put(sound, str(number))
    t.drain(broken)
    database.execute(fault, broken)
    publisher.conn.write(publisher.content("", broken, "after") + b"".join(
        publisher.content("", sound, str(number)) for number in range(10, 20)))
    confirms = publisher.confirms(1, 11)
    outcome = [confirms.pop(1)]
    assert set(confirms.values()) == {"ack"}
    t.holds(sound, *map(str, range(20)))
    assert "drop" in fault or outcome == ["nack"]
    t.holds(broken, *["after"] * outcome.count("ack"))


def test_an_insert_that_is_prepared_at_a_lock_blocks_only_its_own_queue(t, database):
    queue, other, publisher = t.queue(), t.queue(), publisher_on(t)
    for text in "123":
        t.put(queue, text)
    with locked(database, [database.value("select pgque.current_event_table(%s)", queue)], "access exclusive"):
        publisher.publish("", queue, "4")
        is_blocked(publisher)
        t.put(other, "passes")
    resumes(publisher, 1)
    t.holds(queue, "1", "2", "3", "4")


def test_plans_are_made_again_once_the_queues_have_doubled(template, make_server):
    renew = "select pgque_amqp._renew_plans(); select current_setting('pgque_amqp.planned_for')"
    with template.clone() as own:
        make_server(conninfo=own.conninfo).start().stop()
        own.execute("select pgque.create_queue('first')")
        before = own.value(renew)
        assert own.value(renew) == before
        own.execute("select pgque.create_queue(repeat('x', 50) || n) from generate_series(1, 40) as n")
        assert own.value(renew) != before


def test_a_rotation_names_only_its_own_subtransaction(shared_server, database):
    asked = "select pgque_amqp._own_subtransaction(xmin) from marks where name = %s"
    database.execute("create table marks (name text)")
    with closing(database.connect()) as connection:
        own = connection.cursor()
        own.execute("begin; insert into marks values ('top')")
        database.execute("insert into marks values ('other')")
        own.execute("savepoint s; insert into marks values ('sub'); release s")
        found = {}
        for name in ("top", "other", "sub"):
            own.execute(asked, (name,))
            (found[name],) = own.fetchone()
        own.execute("select xmin::text::bigint from marks where name = 'sub'")
        assert found == {"top": None, "other": None, "sub": own.fetchone()[0]}


def test_a_new_subscriber_does_not_wait_for_the_ticks_of_other_queues(t, database):
    exchange, queues = t.exchange("fanout"), [t.queue() for _ in range(150)]
    for queue in queues:
        t.bind(queue, exchange)
    subscriber = Subscriber(database, queues[-1])
    t.send(exchange, "", "a")
    assert subscriber.finishes(1) == ["a"]

    def ticks():
        return database.column(
            "select queue_name from pgque.queue join pgque.tick on tick_queue = queue_id "
            "where queue_name = any (%s) and tick_event_seq > 1 group by 1 order by min(tick_time)", queues)

    wait_until(lambda: len(ticks()) == len(queues), "a tick of every queue")
    assert queues[-1] in ticks()[:-5]  # five take their turn at a time


def test_a_tick_that_is_owed_at_a_stop_is_made_after_the_start(make_server, template, amqp):
    with template.clone() as own:
        server = make_server(conninfo=own.conninfo).start()
        t = amqp(server)
        queue = t.queue()
        subscriber = Subscriber(own, queue)
        own.execute("update pgque.queue set queue_ticker_paused = true, queue_ticker_idle_period = '1 day'")
        t.put(queue, "a")
        t.holds(queue, "a")
        server.stop()
        own.execute("update pgque.queue set queue_ticker_paused = false")
        server.start()
        assert subscriber.finishes(1) == ["a"]
        server.stop()


def test_queues_with_events_leave_empty_ones_their_hourly_rotation(make_server, template, amqp):
    with template.clone() as own:
        server = make_server(conninfo=own.conninfo).start()
        empty, *used = (amqp(server).queue() for _ in range(12))
        server.stop()
        own.execute("update pgque.queue set queue_switch_time = now() - interval '2 hours', "
                    "queue_switch_step2 = 0")
        assert empty in own.column("select subject from pgque_amqp._maintenance_tasks(%s, '{}', false, false)", used)
        rotated = set(own.column("select subject from pgque_amqp._maintenance_tasks(%s, %s, false, false)",
                                 used, used[:3]))
        assert rotated >= set(used[:3]) and len(rotated & set(used[3:])) == 2  # the small ones take turns


def test_ticks_slow_down_when_the_subscriber_leaves(t, database):
    queue = t.queue()
    subscriber = Subscriber(database, queue)
    t.put(queue, "a")
    subscriber.finishes(1)
    database.execute("select pgque.unsubscribe(%s, 'app')", queue)
    t.ch.consume(queue, no_ack=True)

    def is_slow():
        t.put(queue, "b")
        last = database.column("select tick_time from pgque.tick join pgque.queue on queue_id = tick_queue "
                               "where queue_name = %s order by tick_id desc limit 3", queue)
        return len(last) == 3 and all((later - earlier).total_seconds() > 0.9
                                      for later, earlier in zip(last, last[1:]))

    wait_until(is_slow, "a tick a second")
