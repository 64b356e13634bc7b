"""What docs/sql.md offers: sending, subscribing, decoding, the views and the rights."""

import base64
import json
from contextlib import contextmanager

import psycopg2
import pytest
from psycopg2.extras import Json

from harness import texts
from support.subscriber import Subscriber, rotate_every
from support.transactions import open_transaction
from support.waiting import wait_until
from wire import Typed

PROPERTIES = dict(
    content_type="a/b", content_encoding="c", delivery_mode=1, priority=200, correlation_id="é",
    reply_to="r", expiration="600000", message_id="", timestamp=2**40, type="kind", app_id="app",
    cluster_id="cluster",
    headers={"text": "é'\\", "small": -5, "large": 2**62, "real": 0.1, "yes": True, "void": None,
             "list": [1, [], {}], "table": {"a": {"b": "c"}}})


@pytest.fixture
def database(shared_database):
    return shared_database


def read(database, queue, count, columns):
    """Those columns of the next `count` events, for the subscriber of `subscribed`."""
    rows = []

    def receive():
        batch = database.rows(f"select batch_id, {columns} from pgque.receive(%s, 'app') m", queue)
        if batch:
            database.execute("select pgque.ack(%s)", batch[0][0])
        rows.extend(row[1:] for row in batch)
        return len(rows) >= count

    wait_until(receive, f"{count} events")
    return rows


def subscribed(t, database):
    queue = t.queue()
    Subscriber(database, queue, "app")
    return queue


@contextmanager
def refused(sqlstate, words):
    with pytest.raises(psycopg2.Error, match=words) as caught:
        yield
    assert caught.value.pgcode == sqlstate


@pytest.mark.parametrize("call", ["pgque.send_batch(%s, array[%s])", "pgque_amqp.publish('', %s, %s)"])
def test_a_message_arrives_on_commit_and_never_on_rollback(t, database, call):
    queue, cursor = t.queue(), database.connect().cursor()
    t.ch.consume(queue)
    cursor.execute(f"begin; select {call}; rollback", [queue, "undone"])
    cursor.execute(f"begin; select {call}; savepoint s; select {call}; rollback to s",
                   [queue, "kept", queue, "undone"])
    database.execute(f"select {call}", queue, "earlier")
    assert t.ch.delivery().text == "earlier"
    cursor.execute("commit")
    assert t.ch.delivery().text == "kept"
    t.ch.quiet()


def test_each_type_of_body_arrives_and_is_stored_as_the_server_would(t, database):
    queue = subscribed(t, database)
    bodies = ["é 'text'".encode(), b"", b"\0\xff" * 100]
    t.put(queue, *bodies, priority=3)
    for body in bodies:
        database.execute("""select pgque_amqp.publish('', %s, %s, '{"priority": 3}')""", queue, body)
    stored = read(database, queue, 6, "type, payload, extra1, extra2, extra3")
    assert stored[:3] == stored[3:]
    assert [t.take(queue).body for _ in range(6)] == bodies * 2
    database.execute("""select pgque_amqp.publish('', %s, '{"a":1}'::jsonb, null)""", queue)
    message = t.take(queue)
    assert (message.text, message.props["content_type"]) == ('{"a": 1}', "application/json")


def test_every_property_reaches_amqp_and_sql(t, database):
    queue = subscribed(t, database)
    properties = PROPERTIES | {"user_id": database.value("select session_user")}
    database.execute("select pgque_amqp.publish('', %s, 'a', %s)", queue, Json(properties))
    message = t.take(queue)
    assert message.props == properties
    assert [message.headers.tags[name] for name in ("small", "large", "real")] == ["I", "l", "d"]
    assert read(database, queue, 1, "type, pgque_amqp.properties(m)") == [("kind", properties)]


def test_a_priority_queue_orders_what_sql_published(t, database):
    queue = t.queue({"x-max-priority": 5})
    database.execute("select pgque_amqp.publish('', %s, n::text, jsonb_build_object('priority', n)) "
                     "from unnest(array[0, 9, 3]) n", queue)
    t.settles(queue, "9", "3", "0")


@pytest.mark.parametrize("properties, sqlstate, words", [
    ([], "22023", "must be a JSON object"),
    ({"contentType": None}, "22023", 'unknown property "contentType"'),
    ({"priority": "1"}, "22023", '"priority" must be a JSON number'),
    ({"priority": 256}, "22023", "from 0 to 255"),
    ({"timestamp": 1.5}, "22023", '"timestamp" must be an integer'),
    ({"headers": ["BCC"]}, "22023", '"headers" must be a JSON object'),
    ({"expiration": "soon"}, "22023", "expiration"),
    ({"expiration": "9" * 30}, "22023", "expiration"),
    ({"headers": {"BCC": "a"}}, "22023", "must be arrays"),
    ({"reply_to": "amq.rabbitmq.reply-to"}, "22023", "direct reply-to"),
    ({"user_id": "someone else"}, "42501", "user_id"),
    ({"type": "é" * 128}, "22001", '"type" has 256 bytes'),
    ({"headers": {"n" * 256: 1}}, "22001", "header's name"),
    ({"headers": {"a": "a" * 140000}}, "54000", "properties take over"),
    ({"headers": {"a": json.loads("[" * 64 + "]" * 64)}}, "54000", "nest deeper"),
], ids=lambda value: str(value)[:30])
def test_bad_properties_are_refused(shared_server, database, properties, sqlstate, words):
    with refused(sqlstate, words):
        database.execute("select pgque_amqp.publish('amq.direct', '', '', %s)", Json(properties))


def test_bad_addresses_are_refused(t, database):
    for exchange, key, vhost, sqlstate, words in [
            ("missing", "", "/", "42704", 'no durable exchange "missing"'),
            ("", "", "missing", "42704", 'no vhost "missing"'),
            (t.exchange(internal=True), "", "/", "42501", "internal exchange"),
            ("amq.rabbitmq.trace", "", "/", "42501", "internal exchange"),
            ("", "k" * 256, "/", "22001", "routing key"),
            ("", None, "/", "22004", "must not be null")]:
        with refused(sqlstate, words):
            database.execute("select pgque_amqp.publish(%s, %s, '', vhost => %s)", exchange, key, vhost)


def test_a_snapshot_from_before_a_rotation_cannot_publish(t, database):
    queue, cursor = t.queue(), database.connect().cursor()
    table = "select pgque.current_event_table(%s)"
    cursor.execute("begin isolation level repeatable read; select pgque_amqp.publish('', %s, 'a'); commit",
                   [queue])
    assert t.take(queue).text == "a"
    cursor.execute(f"begin isolation level repeatable read; {table}", [queue])
    (before,) = cursor.fetchone()
    rotate_every(database, queue, "1 second")
    wait_until(lambda: database.value(table, queue) != before, "a rotation")
    with refused("40001", "could not serialize"):
        cursor.execute("select pgque_amqp.publish('', %s, 'b')", [queue])
    cursor.execute("rollback")


def test_every_field_type_is_decoded(t, database):
    fields = [(Typed("b", -1), -1), (Typed("B", 255), 255), (Typed("s", -2), -2), (Typed("u", 65535), 65535),
              (Typed("I", -2**31), -2**31), (Typed("i", 2**32 - 1), 2**32 - 1), (Typed("l", -2**63), -2**63),
              (Typed("L", b"\xff" * 8), -1), (Typed("T", 2**64 - 1), 2**64 - 1), (Typed("f", -0.1), -0.1),
              (5e-324, 5e-324), (0.0, 0), (1 / 3, 1 / 3), (float("-inf"), "-Infinity"), (float("nan"), "NaN"),
              (Typed("D", (2, 12345)), 123.45), (False, False), (b"bytes", "bytes"),
              (b"\0", {"base64": "AA=="}), ("\udcff", {"base64": "/w=="})]
    queue = subscribed(t, database)
    t.put(queue, "a", headers={"\udcff": [sent for sent, _ in fields]})
    assert read(database, queue, 1, "pgque_amqp.properties(m) -> 'headers'") == [
        ({"\\377": [decoded for _, decoded in fields]},)]


def test_sql_decodes_any_event_as_amqp_delivers_it(t, database):
    queue, exchange = subscribed(t, database), t.exchange("fanout")
    t.bind(queue, exchange)
    t.send(exchange, "key", "é", b"\0\xff", **PROPERTIES)
    database.execute("select pgque.send(%s, %s, 'plain')", queue, "é" * 200)
    valid = "pgque-amqp/1/base64:" + base64.b64encode(bytes(8)).decode()
    for data, extra in [("YQ==", valid), ("not base64!", valid), ("a", valid[:-4]), (None, "pgque-amqp/1/text:?")]:
        database.execute("select pgque.insert_event(%s, 'kind', %s, %s, null, null, null)", queue, data, extra)
    rows = read(database, queue, 7, "(pgque_amqp.decode_event(type, payload, extra1)).exchange, "
                "pgque_amqp.body(m), pgque_amqp.properties(m), pgque_amqp.body_text(m)")
    messages = [t.take(queue) for _ in rows]
    assert [(exchange, bytes(body), properties) for exchange, body, properties, _ in rows] == [
        (message.exchange, message.body, message.props) for message in messages]
    assert [row[3] for row in rows] == ["é", None, "plain", "a", "not base64!", "a", ""]


def test_subscribers_see_each_message_once_whatever_amqp_does(t, database):
    queue = t.queue()
    first, second = Subscriber(database, queue, "first"), Subscriber(database, queue, "second")
    bodies = ['{"b": 1,  "a": "é😀"}', "it's \\ \r\n", "", *map(str, range(200))]
    t.put(queue, *bodies[:100])
    t.ch.nack(*t.hold(queue, 1), requeue=True)
    assert t.ch.call("queue.purge", queue=queue).message_count == 100
    t.put(queue, *bodies[100:])
    assert first.finishes(len(bodies)) == bodies
    t.ch.call("queue.delete", queue=queue)
    outlasts_a_dropped_queue(t, database)
    assert second.finishes(len(bodies)) == first.work() == bodies


def exists(database, queue):
    return bool(database.rows("select from pgque.queue where queue_name = %s", queue))


def outlasts_a_dropped_queue(t, database):
    """Returns once the server has dropped a queue that was deleted just now."""
    queue = t.queue()
    t.ch.call("queue.delete", queue=queue)
    wait_until(lambda: not exists(database, queue), "the drop")


def test_an_existing_pgque_queue_is_adopted_and_never_dropped(t, database):
    queue = t.name()
    database.execute("select pgque.create_queue(%s)", queue)
    settings = "select queue_id, queue_rotation_period from pgque.queue where queue_name = %s"
    before = database.rows(settings, queue)
    database.execute("select pgque.send(%s, 'before')", queue)
    t.queue(name=queue)
    database.execute("select pgque.send(%s, 'after')", queue)
    assert texts([t.take(queue)]) == ["after"]
    t.ch.call("queue.delete", queue=queue)
    outlasts_a_dropped_queue(t, database)
    assert database.rows(settings, queue) == before


def test_the_views_show_queues_exchanges_and_bindings(t, database):
    exchange, queue = t.exchange("topic", arguments={"n": 1}), t.queue({"x-pgque-mode": "shared"})
    t.bind(queue, exchange, "a.#", {"k": "v"})
    assert database.rows("select * from pgque_amqp.queues where name = %s", queue) == [
        ("/", queue, queue, "shared", False, {"x-pgque-mode": "shared"})]
    assert database.rows("select * from pgque_amqp.exchanges where name = %s", exchange) == [
        ("/", exchange, "topic", False, False, {"n": 1})]
    assert database.rows("select * from pgque_amqp.bindings where source = %s", exchange) == [
        ("/", exchange, queue, "queue", "a.#", {"k": "v"})]


@pytest.mark.parametrize("mode", ["own", "shared"])
def test_depths_count_each_message_once(t, database, mode):
    def shows(*depth):
        wait_until(lambda: database.rows("select ready, unacked, dead_letters from pgque_amqp.depths "
                                         "where name = %s", queue) == [depth], f"depth {depth}")

    queue = t.queue({"x-pgque-mode": mode, "x-pgque-dead-letter": True})
    t.put(queue, *"abc")
    database.execute("select pgque.send(%s, 'd')", queue)
    shows(4, 0, 0)
    first, _ = t.hold(queue, 2)
    shows(2, 2, 0)
    t.ch.reject(first, requeue=False)
    shows(2, 1, 1)


def test_users_views_and_grants_outlast_a_reinstall(make_server, template):
    with template.clone() as database:
        server = make_server(conninfo=database.conninfo).start()
        server.stop()
        database.execute("""
            create view mine as select d.*, pgque_amqp.properties(null::pgque.message)
            from pgque_amqp.depths d, pgque_amqp.bindings, pgque_amqp.queues, pgque_amqp.exchanges;
            create function send() returns integer return pgque_amqp.publish('amq.topic', '', '');
            grant execute on function pgque_amqp.publish(text, text, text, jsonb, text) to pg_monitor;
            update pgque_amqp.server set functions_digest = null""")
        server.start().stop()
        assert database.value("select functions_digest is not null from pgque_amqp.server")
        assert database.rows("table mine") == []
        assert database.value("set role pg_monitor; select send()") == 0


def test_depths_outlasts_a_queue_that_is_dropped_after_its_snapshot(t, database):
    queue = t.queue()
    with open_transaction(database) as rows:
        rows("set transaction isolation level repeatable read; select from pgque_amqp.queues")
        t.ch.call("queue.delete", queue=queue)
        wait_until(lambda: not database.rows("select from pgque.queue where queue_name = %s", queue), "the drop")
        assert rows("select ready from pgque_amqp.depths where name = %s", queue) == [(None,)]
