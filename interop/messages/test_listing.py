"""pgque_amqp.messages(), and the function that pages through a durable queue for it."""

import base64
import json

import psycopg2
import pytest

from backup.moving import between, move
from support import dumps
from support.cluster import Cluster
from support.messages import barrier
from support.modes import switch
from support.program import run
from support.scattered import change_rows, hold_scattered, saved
from support.subscriber import Worker, rotate_every
from support.waiting import wait_until

HOUR = 3_600_000
PAGE = "select id, state, place from pgque_amqp._messages(%s, %s, %s, %s, %s)"


def listed(database, queue, columns="id, state, body_text"):
    return database.rows(f"select {columns} from pgque_amqp.messages(%s)", queue)


def shows(database, queue, *expected, columns="state, body_text"):
    wait_until(lambda: listed(database, queue, columns) == list(expected), f"a listing of {expected}")


def page(database, queue, count, after=None, **conditions):
    return [row[0] for row in database.rows(PAGE, queue, json.dumps(conditions), count, json.dumps(after), None)]


def waits(milliseconds):
    return {"x-delayed-retry-type": "all", "x-delayed-retry-min": milliseconds}


def test_the_columns(t, shared_database):
    exchange = t.exchange()
    queue = t.bound(exchange, "key")
    t.send(exchange, "key", '{"order": 42}', message_id="m", headers={"n": 1})
    t.put(queue, b"\xff\0")
    shared_database.execute("select pgque.send(%s, 'kind', 'sent'::text)", queue)
    t.hold(queue, 1)
    shows(shared_database, queue,
          ("unacked", 1, exchange, "key", "m", {"n": 1}, None, b'{"order": 42}'.hex(), '{"order": 42}', True),
          ("ready", 0, "", queue, None, None, None, "ff00", None, True),
          ("ready", 0, "", queue, None, None, "kind", b"sent".hex(), "sent", True),
          columns="state, deliveries, exchange, routing_key, properties ->> 'message_id', properties -> 'headers', "
                  "properties ->> 'type', encode(body, 'hex'), body_text, published_at > now() - interval '1 hour'")
    assert [message.redelivered for message in t.hold(queue, 2)] == [False, False]


def test_it_needs_a_durable_queue_and_a_reader_and_keeps_no_lock(t, shared_database):
    queue = t.queue()
    t.put(queue, "one")
    for arguments, error in [(("absent", "/"), 'no durable queue "absent"'), ((queue, "absent"), 'no vhost "absent"'),
                             ((t.queue(durable=False, exclusive=True), "/"), "in the server's memory")]:
        with pytest.raises(psycopg2.errors.UndefinedObject, match=error):
            shared_database.rows("select from pgque_amqp.messages(%s, %s)", *arguments)
    with shared_database.connect().cursor() as cursor:
        cursor.execute(f"begin; set local role {shared_database.engine}_reader; "
                       "select body_text from pgque_amqp.messages(%s)", [queue])
        assert cursor.fetchall() == [("one",)]
        assert t.ch.call("queue.delete", queue=queue).message_count == 1
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            cursor.execute("set local role pg_monitor; select from pgque_amqp.messages('any')")


def test_filters_and_a_search_that_is_continued(t, shared_database):
    queue = t.queue()
    t.put(queue, "one", message_id="m1", headers={"a=b": "c", "n": 7})
    t.put(queue, b"\xfftwo", correlation_id="c2")
    t.put(queue, *["other"] * 40)
    shared_database.execute("select pgque.send(%s, 'kind', 'two'::text)", queue)
    ids = page(shared_database, queue, 100)
    for conditions, expected in [
            ({"message_id": "m1"}, ids[:1]), ({"message_id": "m"}, []), ({"correlation_id": "c2"}, ids[1:2]),
            ({"header": "n"}, ids[:1]), ({"header": "n:7"}, ids[:1]), ({"header": "a=b=c"}, ids[:1]),
            ({"header": "n=8"}, []), ({"routing_key": queue}, ids), ({"routing_key": "x"}, []),
            ({"contains": base64.b64encode(b"two").decode()}, [ids[1], ids[-1]]), ({"states": ["waiting"]}, []),
            ({"since": "2000-01-01T00:00:00Z"}, ids), ({"until": "2000-01-01T00:00:00Z"}, []),
            ({"ids": [ids[-1], ids[3], 10 ** 9]}, [ids[3], ids[-1]])]:
        assert page(shared_database, queue, 100, **conditions) == expected, conditions

    wanted, found, calls = json.dumps({"contains": base64.b64encode(b"two").decode()}), [], 0
    rows = [(None, None, None)]
    while rows and rows[-1][1] is None:
        rows = shared_database.rows(PAGE, queue, wanted, 100, json.dumps(rows[-1][2]), 10)
        found, calls = found + [id for id, state, _ in rows if state], calls + 1
    assert (found, calls) == ([ids[1], ids[-1]], 5)


@pytest.mark.parametrize("arguments", [{}, {"x-max-priority": 5}], ids=["plain", "ranked"])
def test_a_page_may_follow_a_message_that_has_left(t, shared_database, arguments):
    queue = t.queue(arguments)
    t.put(queue, "a", "b")
    t.put(queue, "c", "d", "e", priority=3)
    ids = page(shared_database, queue, 10)
    t.ch.ack(t.hold(queue, 2)[1])
    wait_until(lambda: not shared_database.value("select pgque_amqp._is_unsettled(%s, %s)", queue, ids[1]), "the save")
    assert shared_database.value("select bool_and(pgque_amqp._is_unsettled(%s, id)) from unnest(%s) id",
                                 queue, ids[:1] + ids[2:])
    assert page(shared_database, queue, 10, ids[1]) == ids[2:]
    assert page(shared_database, queue, 10, 10 ** 9) == []


def test_a_retry_keeps_its_id(t, shared_database):
    queue = t.queue(waits(1))
    t.put(queue, "one", "two")
    first, second = page(shared_database, queue, 10)
    t.ch.nack(t.hold(queue, 1)[0], requeue=True)
    table = shared_database.event_table(queue)
    wait_until(lambda: shared_database.rows(f"select from {table} where ev_owner = 0"), "the release")
    shows(shared_database, queue, (first, "ready", 1), (second, "ready", 0), columns="id, state, deliveries")


def test_copies_of_events_with_one_id_stay_apart(t, shared_database):
    queue = t.queue()
    rotate_every(shared_database, queue, "100 ms")
    t.put(queue, "one")
    (id,) = page(shared_database, queue, 10)
    table = shared_database.value("select pgque.current_event_table(%s)", queue)
    shared_database.execute(f"select pgque.send(%s, 'a', 'three'::text); "
                            f"insert into {table} (ev_id, ev_time, ev_data) values (%s, now(), 'two')", queue, id)
    parent = shared_database.event_table(queue)
    wait_until(lambda: shared_database.value(f"select count(distinct ev_data) from {parent} where ev_owner = 0") == 3, "copies")
    shows(shared_database, queue, ("ready", "one"), ("ready", "two"), ("ready", "three"))


def test_a_shared_queue_lists_what_its_group_has(t, shared_server, shared_database):
    queue = t.queue()
    t.put(queue, "one", "two")
    before = listed(shared_database, queue)
    switch(shared_server, shared_database, queue, "shared")
    worker = Worker(shared_database, queue)
    wait_until(worker.receive, "the hand-back")
    shows(shared_database, queue, *((id, "unacked", body) for id, _, body in before), columns="id, state, body_text")
    t.put(queue, "three")
    shared_database.execute("select pgque.nack(m.batch_id, m, '1 hour') from pgque.receive_coop(%s, 'amqp', 'worker', 9) m "
                            "where payload = 'one'", queue)
    worker.work()
    shows(shared_database, queue, ("ready", "three"), ("waiting", "one"))
    assert page(shared_database, queue, 9, states=["waiting"]) == [before[0][0]]


def test_an_id_is_found_behind_greater_ones(database, server, amqp):
    """As a transaction leaves it that sent late, and a group's retry once the queue is `own` again."""
    t = amqp(server)
    for queue in "late", "jobs":
        t.queue(name=queue)
    switch(server, database, "jobs", "shared")
    switch(server, database, "jobs", "own")
    t.ch.conn.drop()
    server.stop()
    with database.connect().cursor() as early:
        early.execute("begin; select pg_current_xact_id()")
        first = database.value("select pgque.send('late', 'a', 'first'::text)")
        early.execute("select pgque.send('late', 'a', 'second'::text); commit")
    assert database.column("select pgque_amqp._unsettled_among('late', array[%s::bigint])", first) == [first]

    table = database.value("select pgque.current_event_table('jobs')")
    old = database.value("select nextval(queue_event_seq) from pgque.queue where queue_name = 'jobs'")
    fill = f"insert into {table} (ev_time) select now() from generate_series(1, %s)"
    database.execute(fill, 20_000)
    database.execute(f"{fill}; insert into {table} (ev_id, ev_time, ev_owner) "
                     "select %s, now(), owners[1] from pgque_amqp.cursor where pgque_name = 'jobs'", 5000, old)
    assert page(database, "jobs", 9, ids=[old]) == [old]


def test_a_stream_is_listed_by_offset(t, shared_database):
    queue = t.queue({"x-queue-type": "stream"})
    bodies = [str(number) for number in range(300)]
    t.put(queue, *bodies)
    shows(shared_database, queue, *(("ready", body) for body in bodies))
    wait_until(lambda: shared_database.value("select next_offset from pgque_amqp.stream where pgque_name = %s", queue) == 300)
    ids, _, texts = zip(*listed(shared_database, queue))
    assert list(texts) == bodies
    assert page(shared_database, queue, 3, ids[200]) == list(ids[201:204])


def test_ids_outlast_the_server_repair_and_move(template, database, server, amqp):
    t = amqp(server)
    rotate_every(database, t.queue(waits(HOUR), name="jobs"), "100 ms")
    t.put("jobs", "one", "two", "three")
    one, two, three = page(database, "jobs", 10)
    t.ch.nack(t.hold("jobs", 2)[0], requeue=True)
    barrier(t.ch)
    wait_until(lambda: database.rows(f"select from {database.event_table('jobs')} where ev_owner = 0"), "copies")
    shows(database, "jobs", (two, "unacked"), (three, "ready"), (one, "waiting"), columns="id, state")
    server.kill()
    expected = [(two, "ready", "two"), (three, "ready", "three"), (one, "waiting", "one")]
    shows(database, "jobs", *expected, columns="id, state, body_text")
    with Cluster() as cluster, dumps.restored(database, cluster) as copy, template.clone() as target:
        assert run("repair", "--database", copy.conninfo).returncode == 0
        assert listed(copy, "jobs") == expected
        move(*between(copy, target))
        assert listed(target, "jobs") == expected


def test_changes_to_a_long_cursor_count(database, server, amqp):
    t = amqp(server)
    channel, held = hold_scattered(t, database, t.queue(name="jobs"), 200)
    ids = page(database, "jobs", 1000)
    channel.ack(held[5])
    channel.ack(held[150])
    saved(database, 198)
    assert change_rows(database)
    left = [id for id in ids if id not in (ids[5], ids[150])]
    assert listed(database, "jobs", "id, state") == [(id, "unacked") for id in left]
    assert database.column("select id from generate_series(%s::bigint, %s) id where pgque_amqp._is_pending('jobs', id)",
                           ids[0], ids[-1] + 1) == left


def test_large_transactions_are_paged_in_order_of_id(database, server, amqp):
    """Bodies of mixed sizes make PostgreSQL put rows into earlier blocks. The ids have a gap."""
    t = amqp(server)
    t.queue(name="big")
    t.ch.conn.drop()
    server.stop()
    send = (f"insert into {database.value('select pgque.current_event_table(%s)', 'big')} (ev_time, ev_data) "
            "select now(), repeat('x', n * n %% 401) from generate_series(1, %s) n; ")
    database.execute(send, 3)
    database.execute(send + "select nextval(queue_event_seq) from pgque.queue where queue_name = 'big'; " + send, 9000, 14000)
    database.execute(send, 3)
    ids = database.column(f"select ev_id from {database.event_table('big')} order by 1")
    assert database.column("select id from pgque_amqp.messages('big')") == ids
    for at in 0, 2, 8990, 15000, len(ids) - 9:
        assert page(database, "big", 20, ids[at]) == ids[at + 1:at + 21]
    assert page(database, "big", 5, ids[9002] + 1) == ids[9003:9008]
    assert page(database, "big", 9, ids=ids[::5000]) == ids[::5000]
