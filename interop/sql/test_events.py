"""A durable queue is an ordinary PgQue queue: what SQL sees in it, and what SQL sends to it."""

import base64

import psycopg2.errors
import pytest

from harness import texts


@pytest.fixture
def database(shared_database):
    return shared_database


def events(database, queue):
    return database.rows(f"select ev_type, ev_data from {database.event_table(queue)} order by ev_id")


def test_ev_type_is_the_type_property_or_else_the_routing_key(t, database):
    exchange = t.exchange("fanout")
    queue = t.bound(exchange)
    t.send(exchange, "order.key", "typed", type="order.created")
    t.send(exchange, "order.key", "untyped")
    assert events(database, queue) == [("order.created", "typed"), ("order.key", "untyped")]


def test_ev_data_is_text_verbatim_and_other_bytes_in_base64(t, database):
    queue = t.queue()
    text = ["", '{"b": 1,  "a": "é😀"}', "it's \\ {a,b} \"quoted\"\r\n", "NULL", "YWJj"]
    binary = [b"a\0b", b"\xff\xfe", b"\xed\xa0\x80", bytes(range(256))]
    t.put(queue, *text, *binary)
    stored = [data for _, data in events(database, queue)]
    assert stored[:len(text)] == text
    assert [base64.b64decode(data) for data in stored[len(text):]] == binary


def test_a_long_body_is_compressed_with_lz4_where_postgresql_has_it(t, database):
    queue = t.queue()
    t.put(queue, "order " * 10_000)
    methods = database.value("select enumvals from pg_settings where name = 'default_toast_compression'")
    stored = database.column(f"select pg_column_compression(ev_data) from {database.event_table(queue)}")
    assert stored == ["lz4" if "lz4" in methods else "pglz"]


@pytest.mark.parametrize("priorities", [{}, {"x-max-priority": 3}], ids=["plain", "priorities"])
def test_what_sql_sends_comes_after_a_backlog_that_was_confirmed_before(t, database, priorities):
    """The get gives the queue a small window. One message fills it, and the next waits in memory behind that."""
    queue = t.queue(priorities)
    t.put(queue, "first")
    t.drain(queue)
    for body in ["x" * 20_000, "confirmed"]:
        t.put(queue, body)
    database.execute("select pgque.send(%s, 'sql', 'sent'::text)", queue)
    t.reaches(queue, 3)
    assert [body[:9] for body in texts(t.drain(queue))] == ["x" * 9, "confirmed", "sent"]


def test_only_durable_shared_queues_are_pgque_queues(t, database):
    names = [t.queue(), t.queue(durable=False), t.queue(exclusive=True)]
    assert database.column(f"select queue_name from {database.engine}.queue where queue_name = any(%s)",
                           names) == names[:1]


def test_a_sql_event_arrives_persistent_through_the_default_exchange(t, database):
    queue = t.queue()
    t.ch.consume(queue)
    database.execute("select pgque.send(%s, 'order.created', %s::text)", queue, "é body")
    message = t.ch.delivery()
    assert (message.text, message.exchange, message.routing_key) == ("é body", "", queue)
    assert (message.props["type"], message.props["delivery_mode"]) == ("order.created", 2)
    assert not message.redelivered


def test_all_105_events_of_one_batch_arrive(t, database):
    queue = t.queue()
    database.execute("select pgque.send(%s, n::text) from generate_series(1, 105) n", queue)
    t.reaches(queue, 105)
    t.ch.consume(queue)
    assert texts(t.ch.deliveries(105)) == [str(number) for number in range(1, 106)]
    t.ch.quiet()


def test_an_open_transaction_holds_back_nothing_and_arrives_on_commit(t, database):
    queue = t.queue()
    t.ch.consume(queue)
    slow, undone = database.connect().cursor(), database.connect().cursor()
    slow.execute("begin; select pgque.send(%s, 'slow'::text)", [queue])
    undone.execute("begin; select pgque.send(%s, 'undone'::text)", [queue])
    database.execute("select pgque.send(%s, 'quick'::text)", queue)
    assert t.ch.delivery().text == "quick"
    undone.execute("rollback")
    slow.execute("commit")
    assert t.ch.delivery().text == "slow"
    t.ch.quiet()


def test_an_unchanged_redeclare_or_rebind_writes_nothing(t, database, wait_until):
    exchange, arguments = t.exchange("topic"), {"x-unknown": 1}
    queue = t.bind(t.queue(arguments), exchange, "key.#", arguments)
    tables = database.value("select string_agg(format('pgque_amqp.%I', tablename), ', ') "
                            "from pg_tables where schemaname = 'pgque_amqp'")
    locker = database.connect().cursor()

    def forbid_writes():
        try:
            locker.execute(f"begin; lock {tables} in share mode nowait")
        except psycopg2.errors.LockNotAvailable:
            locker.execute("rollback")
            return False
        return True

    wait_until(forbid_writes, "a lock on our schema's tables")
    try:
        t.exchange("topic", name=exchange)
        t.bind(t.queue(arguments, name=queue), exchange, "key.#", arguments)
    finally:
        locker.execute("rollback")
