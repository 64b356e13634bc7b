"""x-delayed-message exchanges."""

import struct
import time

import pytest

from backup.moving import serve_refusal
from cases_ext import forward_to, not_before
from harness import texts
from support.messages import consume_all, numbered
from support.restarts import BACKLOG, BACKLOG_BODY, SMALL_MEMORY, either_end, numbers_in, restarted
from wire import Typed

HOUR = 3_600_000


def delayed(t, type="fanout", name=None):
    return t.exchange("x-delayed-message", name, arguments={"x-delayed-type": type})


def delay(t, exchange, milliseconds, *bodies, key=""):
    t.send(exchange, key, *bodies, headers={"x-delay": milliseconds})


def waiting(database):
    return database.value("select count(*) from pgque_amqp.delayed")


@pytest.mark.parametrize("kind", ["durable", "exclusive"])
def test_each_arrives_at_its_own_time(amqp, shared_server, kind):
    t = amqp(shared_server, kind)
    exchange = delayed(t, name=delayed(t))
    t.ch.consume(t.bound(exchange), no_ack=True)
    started = time.monotonic()
    t.conn.write(b"".join(t.ch.content(exchange, "", str(wait), headers={"x-delay": wait})
                          for wait in (900, 100, 500)))
    for wait in (100, 500, 900):
        message = t.ch.delivery()
        not_before(started, wait / 1000)
        assert (message.text, message.exchange, message.headers) == (str(wait), exchange, {"x-delay": -wait})


def test_a_delay_may_be_any_number_or_a_string(t):
    exchange = delayed(t)
    queue = t.bound(exchange)
    values = [*(Typed(tag, 100) for tag in "bBsuIil"), Typed("L", struct.pack(">q", 100)),
              Typed("f", 100.0), Typed("d", 100.5), Typed("S", "100"), Typed("x", b"100")]
    for value in values:
        delay(t, exchange, value, "late")
    assert [t.take(queue).headers["x-delay"] for _ in values] == [-100] * len(values)


def test_without_a_positive_delay_a_message_is_routed_at_once(t):
    exchange = delayed(t)
    queue = t.bound(exchange)
    t.send(exchange, "", "now")
    for value in (0, -5, "soon", "", True, Typed("d", float("nan"))):
        delay(t, exchange, value, "now")
    t.holds(queue, *["now"] * 7)


def test_the_longest_delays_do_not_wrap_around(t):
    exchange = delayed(t)
    queue = t.bound(exchange)
    for value in (Typed("l", 2**32 + 1), Typed("l", 2**63 - 1), Typed("d", float("inf"))):
        delay(t, exchange, value, "never")
    delay(t, exchange, 50, "soon")
    t.settles(queue, "soon")


def test_routing_happens_when_the_delay_ends(t):
    exchange, early, late = delayed(t, "topic"), t.queue(), t.queue()
    t.bind(early, exchange, "b.*")
    delay(t, exchange, 1000, "one", key="a.b")
    t.bind(late, exchange, "a.*")
    t.settles(late, "one")
    t.holds(early)


@pytest.mark.parametrize("arguments", [{}, {"x-delayed-type": "nope"}, {"x-delayed-type": 1},
                                       {"x-delayed-type": "x-delayed-message"}])
def test_an_invalid_delayed_type_is_406_and_creates_nothing(t, arguments):
    name = t.name()
    t.refuses(406, "exchange.declare", exchange=name, type="x-delayed-message", arguments=arguments)
    assert t.status("exchange", name) == 404


def test_a_dead_letter_may_be_delayed_and_a_ttl_starts_after_the_delay(t):
    exchange, dead = delayed(t), t.queue()
    queue = t.bind(t.queue(forward_to(dead) | {"x-message-ttl": 200}), exchange)
    started = time.monotonic()
    t.put(t.queue({"x-dead-letter-exchange": exchange, "x-max-length": 0}), "one", headers={"x-delay": 200})
    assert t.take(dead).headers["x-last-death-queue"] == queue
    not_before(started, 0.4)


def test_a_transaction_stores_its_delays_at_the_commit(amqp, server, database):
    t = amqp(server)
    exchange = delayed(t)
    t.ch.call("tx.select")
    for end, stored in (("tx.rollback", 0), ("tx.commit", 1)):
        t.ch.publish(exchange, "", "one", headers={"x-delay": HOUR})
        t.ch.call(end)
        assert waiting(database) == stored


@either_end
def test_it_is_stored_before_the_confirm_and_survives(amqp, server, database, how):
    t = amqp(server)
    exchange = delayed(t, "direct")
    queue = t.bound(exchange, "key")
    delay(t, exchange, HOUR, "much later", key="key")
    assert waiting(database) == 1
    started = time.monotonic()
    delay(t, exchange, 700, b"\x00\xff", key="key")
    t = amqp(restarted(server, how, t))
    message = t.take(queue)
    not_before(started, 0.7)
    assert (message.body, message.routing_key) == (b"\x00\xff", "key")
    assert waiting(database) == 1


def test_those_of_a_deleted_exchange_are_dropped_when_due(amqp, server, database, wait_until):
    t = amqp(server)
    gone, kept = delayed(t), delayed(t)
    queue = t.bind(t.bound(gone), kept)
    delay(t, gone, 600, "dropped")
    t.ch.call("exchange.delete", exchange=gone)
    delay(t, kept, 600, "kept")
    wait_until(lambda: waiting(database) == 0, "the delays to end")
    assert texts(t.drain(queue)) == ["kept"]


def fill_delayed(t, exchange, milliseconds):
    for at in range(0, BACKLOG, 100):
        delay(t, exchange, milliseconds, *(numbered(n, BACKLOG_BODY) for n in range(at, at + 100)))


@either_end
def test_restarts_amid_releasing_a_backlog_lose_and_double_nothing(amqp, make_server, database, wait_until, how):
    server = make_server(*SMALL_MEMORY).start()
    t = amqp(server)
    exchange = delayed(t)
    queue = t.bound(exchange)
    fill_delayed(t, exchange, HOUR)
    database.execute("update pgque_amqp.delayed set due_ms = due_ms - %s", HOUR)
    t = amqp(restarted(server, how, t))
    for released in (1, BACKLOG // 3, 2 * BACKLOG // 3):
        wait_until(lambda: t.counts(queue)[0] >= released, "releases", interval=0.002)
        t = amqp(restarted(server, how, t))
    wait_until(lambda: waiting(database) == 0, "the last release")
    assert numbers_in(t, queue) == list(range(BACKLOG))


def test_those_due_for_a_queue_in_memory_wait_in_the_database_for_room(amqp, make_server, database):
    t = amqp(make_server(*SMALL_MEMORY).start(), "exclusive")
    exchange = delayed(t)
    queue = t.bound(exchange)
    fill_delayed(t, exchange, 1)
    assert waiting(database) > BACKLOG // 2
    assert [number for number, _ in consume_all(t, queue, BACKLOG, BACKLOG_BODY)] == list(range(BACKLOG))


def test_a_stored_type_that_the_server_lacks_is_refused_at_start(server, database, amqp):
    delayed(amqp(server), "fanout")
    server.stop()
    database.execute("update pgque_amqp.exchange set arguments = overlay(arguments placing 'future' "
                     "from position('fanout' in arguments))")
    assert "does not understand" in serve_refusal("--database", database.conninfo)
