"""Whatever SQL puts into an event's columns is delivered or shown, also in a SQL_ASCII database."""

import base64

import pytest

from support import api
from support.database import run_once
from support.letters import make_dead_letters
from support.waiting import wait_until

LATIN = b"caf\xe9"
RAW = "convert_from(%s, 'SQL_ASCII')"
ENVELOPE = base64.b64encode(bytes(8)).decode()  # no exchange, key, notes or properties


@pytest.fixture(scope="module")
def shared_database(template):
    """PostgreSQL will not clone a database into another encoding, so the clone is relabelled."""
    with template.clone() as fresh:
        run_once(template.maintenance, f"update pg_database set encoding = 0 where datname = '{fresh.name}'")
        assert fresh.value("show server_encoding") == "SQL_ASCII"
        yield fresh


def long_string(data):
    return len(data).to_bytes(4, "big") + data


def insert(database, queue, kind=b"default", body=b"", extras=(None,) * 4, time="now", retry=None):
    database.execute(f"select {database.engine}.insert_event_raw(%s, null, %s, null, %s, {', '.join([RAW] * 6)})",
                     queue, time, retry, kind, body, *extras)


@pytest.mark.parametrize("size", [1, 10_000], ids=["small read", "page"])
def test_bytes_that_are_not_utf8_are_delivered(shared_database, t, size):
    queue = t.queue()
    t.ch.consume(queue)
    insert(shared_database, queue, body=LATIN * size, extras=[b"pgque-amqp/1/text:\xff", *[LATIN] * 3])
    insert(shared_database, queue, body=b"next")
    assert [message.body for message in t.ch.deliveries(2)] == [LATIN * size, b"next"]


@pytest.mark.parametrize("kind, cut", [(LATIN, LATIN), (b"\x80" * 300, b"\x80" * 252),
                                       ("é".encode() * 200, "é".encode() * 127)], ids=["latin", "tails", "utf8"])
def test_a_type_of_any_bytes_is_delivered_and_decoded_alike(shared_database, t, kind, cut):
    queue = t.queue()
    insert(shared_database, queue, kind=kind)
    assert t.take(queue).props["type"].encode(errors="surrogateescape") == cut
    assert shared_database.value(
        f"select (pgque_amqp.decode_event({RAW}, '', null)).properties->>'type' = pgque_amqp.readable(%s)", kind, cut)


def test_reports_show_dead_letters_and_subscribers_of_any_bytes(shared_database, shared_server, t):
    queue = t.queue({"x-queue-type": "quorum", "x-delivery-limit": 0})
    shared_database.execute(f"select pgque.subscribe(%s, {RAW})", queue, LATIN)
    insert(shared_database, queue, kind=LATIN, body=LATIN)
    t.ch.reject(t.take(queue, no_ack=False), requeue=True)
    path = f"/api/pgque/queues/%2f/{queue}"
    (letter,) = wait_until(lambda: api.call(shared_server, "GET", f"{path}/dead-letters")[1], "a dead letter")
    assert (letter["payload_encoding"], base64.b64decode(letter["payload"])) == ("base64", LATIN)
    assert letter["properties"]["type"] == r"caf\351"
    assert [each["name"] for each in api.call(shared_server, "GET", path)[1]["subscribers"]] == [r"caf\xe9"]


def test_a_long_dead_letter_is_cut_between_characters(shared_database, shared_server, t):
    queue = make_dead_letters(t, shared_database, "語" * 6400)
    status, letters = api.call(shared_server, "GET", f"/api/pgque/queues/%2f/{queue}/dead-letters")
    assert status == 200, letters
    assert [(each["payload"], each["truncated"]) for each in letters] == [("語" * 3333, True)]


def test_a_queue_whose_name_is_not_utf8_is_ticked_and_rotated(shared_database, shared_server):
    shared_database.execute(f"select pgque.create_queue({RAW})", LATIN)
    shared_database.execute(f"select pgque.set_queue_config({RAW}, 'rotation_period', '1 ms')", LATIN)
    shared_database.execute(f"select pgque.set_queue_config({RAW}, 'ticker_max_lag', '10 ms')", LATIN)
    shared_database.execute(f"select pgque.set_queue_config({RAW}, 'ticker_idle_period', '10 ms')", LATIN)
    shared_database.execute(f"select pgque.send({RAW}, 'x'::text)", LATIN)
    wait_until(lambda: shared_database.value(
        f"select queue_cur_table from pgque.queue where queue_name = {RAW}", LATIN), "a rotation")


@pytest.mark.parametrize("filler", [0, 100], ids=["small read", "page"])
def test_nulls_and_absurd_values_are_delivered(shared_database, t, filler):
    queue = t.queue({"x-max-priority": 3, "x-max-length-bytes": 100_000})
    own = f"pgque-amqp/1/text:{ENVELOPE}".encode()
    shared_database.execute("begin")
    insert(shared_database, queue, kind=None, body=None)
    insert(shared_database, queue, body=b"future", time="infinity")
    insert(shared_database, queue, body=b"past", time="-infinity")
    insert(shared_database, queue, body=b"retry", retry=-2**31)
    insert(shared_database, queue, body=b"size", extras=[own, None, b"999999999", None])
    insert(shared_database, queue, body=b"priority", extras=[own, b"-1", b"x", None])
    insert(shared_database, queue, body=b"%", extras=[own.replace(b"text", b"base64"), None, b"0", None])
    insert(shared_database, queue, kind=b"t" * 100_000, body=b"long", extras=[b"e" * 100_000, *[None] * 3])
    shared_database.execute("select pgque.send(%s, 'more'::text) from generate_series(1, %s)", queue, filler)
    shared_database.execute("commit")
    t.settles(queue, "", "future", "past", "retry", "size", "priority", "%", "long", *["more"] * filler)


def test_a_backlog_with_ids_that_no_sequence_gives_is_delivered(shared_database, t):
    queue = t.queue()
    shared_database.execute(
        f"select {shared_database.engine}.insert_event_raw(%s, n, now(), null, null, 'default', n::text, "
        "null, null, null, null) from generate_series(-2, 100) n", queue)
    t.settles(queue, *map(str, range(-2, 101)))


def test_sends_are_delivered_after_the_sequence_is_set_back(shared_database, t):
    queue = t.queue()
    t.ch.consume(queue)
    shared_database.execute("select pgque.send(%s, 'before'::text) from generate_series(1, 10)", queue)
    t.ch.deliveries(10)
    # A save also counts, and would find the event.
    wait_until(lambda: shared_database.value(
        "select unacked = 10 from pgque_amqp.cursor where pgque_name = %s", queue), "a save")
    shared_database.execute("select setval(queue_event_seq, 1), pgque.send(queue_name, 'after'::text) "
                            "from pgque.queue where queue_name = %s", queue)
    assert t.ch.delivery().text == "after"


def test_an_envelope_too_long_for_a_frame_is_not_valid(shared_database, t):
    queue = t.queue()
    headers = b"\1hS" + long_string(bytes(130 << 10))
    envelope = b"pgque-amqp/1/text:" + base64.b64encode(bytes(6) + b"\x20\0" + long_string(headers))
    insert(shared_database, queue, body=b"body", extras=[envelope, *[None] * 3])
    message = t.take(queue)
    assert (message.body, message.props) == (b"body", {"delivery_mode": 2, "type": "default"})
    assert shared_database.value("select (pgque_amqp.decode_event('default', '', %s)).properties",
                                 envelope.decode()) == message.props
