"""Publishing to one queue with a message's own exchange, key and stream offset."""

import time
from types import SimpleNamespace

import pytest

from support.accounts import PASSWORD, add_user, change, permit, url_of
from support.offsets import declare, read
from support.origins import EXCHANGE, copy, deaths, origin, position, retry_loop
from support.waiting import wait_until
from wire import Typed


def died(queue, reason, count=1, keys=("mail.send",)):
    return {"queue": queue, "reason": reason, "count": count, "routing-keys": list(keys)}


def test_the_capability_is_announced(t):
    assert t.conn.greeting.server_properties["capabilities"]["pgque-amqp.keep_origin"] is True


def test_only_the_named_queue_gets_the_message_as_it_was(t, shared_database):
    exchange = t.exchange("fanout")
    queue, other = t.bound(exchange), t.bound(exchange)
    headers = {"z": Typed("s", 1), "CC": [other], "a": [{"b": None}]}
    t.send(EXCHANGE, queue, "1", headers=origin(exchange, "key", headers), priority=3)
    t.send(EXCHANGE, queue, "2", headers=origin("", other))
    t.send(EXCHANGE, queue, "3", headers=origin("gone", "", **{"empty-headers": True}))
    stored = shared_database.rows(
        f"select exchange, routing_key, properties::text like '%%origin%%' from {shared_database.event_table(queue)},"
        " pgque_amqp.decode_event(ev_type, ev_data, ev_extra1) where routing_key <> %s order by ev_id", "none")
    assert stored == [(exchange, "key", False), ("", other, False), ("gone", "", False)]
    first, second, third = t.drain(queue)
    assert (first.exchange, first.routing_key, first.props["priority"]) == (exchange, "key", 3)
    assert list(first.headers.tags.items()) == [("z", "s"), ("CC", "A"), ("a", "A")]
    assert "headers" not in second.props and third.props["headers"] == {}
    t.holds(other)


def test_a_missing_queue_returns_the_message_and_a_full_one_nacks(t):
    t.ch.publish(EXCHANGE, "none", "1", headers=origin("amq.direct", "key"), mandatory=True)
    returned = t.ch.expect("basic.return")
    assert (returned.reply_code, returned.exchange, returned.routing_key) == (312, EXCHANGE, "none")
    full = t.queue({"x-max-length": 1, "x-overflow": "reject-publish"})
    t.send(EXCHANGE, full, "1", headers=origin())
    assert t.offer(EXCHANGE, full, "2", headers=origin()) == ["nack"]


@pytest.mark.parametrize("headers", [
    {}, {"x-pgque-origin": "text"}, {"x-pgque-origin": {"exchange": ""}}, origin(exchange=1), origin(key="k" * 256),
    origin(offset=-1), origin(offset=10 ** 15), origin(offset="1"), origin(time=-1), origin(offset=0)])
def test_a_wrong_origin_is_refused(t, headers):
    t.ch.publish(EXCHANGE, t.queue(durable=False), headers=headers)
    t.ch.closed_with(406, "basic.publish")


def test_deaths_are_counted_on(t):
    loop = retry_loop(t)
    history = [died(loop.wait, "expired", 4), died(loop.mail, "rejected", 4)]
    t.send(EXCHANGE, loop.mail, "1", headers=origin(loop.work, loop.key, {"x-death": history}))
    t.ch.reject(t.take(loop.mail, no_ack=False), requeue=False)
    assert deaths(t.take(loop.mail)) == [(loop.wait, "expired", 5), (loop.mail, "rejected", 5)]


def test_only_a_true_history_closes_a_cycle(t):
    exchange = t.exchange("fanout")
    earlier, witness = t.bound(exchange), t.bound(exchange)
    queue = t.queue({"x-message-ttl": 0, "x-dead-letter-exchange": exchange})
    true = [died(earlier, "expired")]
    t.send(EXCHANGE, queue, "cycle", headers=origin(headers={"x-death": true}))
    t.send(EXCHANGE, queue, "republished", headers=origin(headers={"x-death": [*true, died(queue, "expired")]}))
    t.send(EXCHANGE, queue, "with expiration", headers=origin(headers={"x-death": true}), expiration="1")
    t.settles(witness, "cycle", "republished", "with expiration")
    t.holds(earlier, "republished", "with expiration")


def test_cc_routes_a_dead_letter_unless_a_dead_letter_key_had_replaced_it(t):
    exchange = t.exchange()
    main, copied = t.bound(exchange, "main"), t.bound(exchange, "copy")
    queue = t.queue({"x-message-ttl": 0, "x-dead-letter-exchange": exchange})
    for body, keys in (("kept", ["main", "copy"]), ("replaced", ["first", "copy"])):
        headers = {"CC": ["copy"], "x-death": [died("other", "rejected", keys=keys)]}
        t.send(EXCHANGE, queue, body, headers=origin(exchange, "main", headers))
    t.settles(main, "kept", "replaced")
    t.holds(copied, "kept")


@pytest.mark.parametrize("is_allowed, rights, headers", [
    (True, dict(write="^amq.(default|direct)$"), origin("amq.direct")),
    (False, dict(write="^amq.default$"), origin("amq.direct")),
    (False, dict(write="^amq.direct$"), origin("amq.direct")),
    (True, {}, origin("amq.topic", "mine", {"CC": ["mine.too"]})),
    (False, {}, origin("amq.topic", "theirs")),
    (False, {}, origin("amq.topic", "mine", {"CC": ["theirs"]})),
    (True, dict(configure="^gone$"), origin("gone", "mine")),
    (False, dict(configure="^gone$"), origin("gone", "theirs")),
    (False, {}, origin("gone", "mine")),
    (False, dict(configure=".*"), origin("inner")),
    (False, dict(configure=".*"), origin("amq.rabbitmq.event")),
    (True, dict(tags="impersonator"), origin("inner")),
    (True, dict(tags="administrator"), origin("amq.rabbitmq.event")),
    (False, dict(tags="administrator", write="^amq.default$"), origin("inner")),
    (False, {}, origin(offset=5)),
])
def test_permissions(t, amqp, shared_server, is_allowed, rights, headers):
    t.exchange(name="inner", internal=True)
    queue = t.queue(durable=False)
    user = add_user(shared_server, tags=rights.get("tags", ""))
    permit(shared_server, user, configure=rights.get("configure", ""), write=rights.get("write", ".*"), read="")
    for exchange in ("amq.topic", "gone"):
        change(shared_server, "PUT", "topic-permissions", "/", user, exchange=exchange, write="^mine", read="")
    channel = amqp(SimpleNamespace(url=url_of(shared_server, user, PASSWORD))).publisher
    channel.publish(EXCHANGE, queue, headers=headers)
    if is_allowed:
        channel.expect("basic.ack")
    else:
        channel.closed_with(403, "basic.publish")
    assert t.counts(queue)[0] == is_allowed


def test_a_refusal_comes_after_the_earlier_confirms(t):
    queue = t.queue()
    good = t.publisher.content(EXCHANGE, queue, headers=origin())
    t.conn.write(good * 50 + t.publisher.content(EXCHANGE, queue) + good)
    assert set(t.publisher.confirms(1, 50).values()) == {"ack"}
    t.publisher.closed_with(406, "basic.publish")
    assert t.counts(queue)[0] == 50


def at_own_offsets(offsets):
    return [(offset, str(offset)) for offset in offsets]


def test_a_stream_keeps_offsets_with_their_gaps_and_takes_none_twice(t):
    stream = declare(t, t.name())
    offsets = [1000, 1001, 1005, 1006, 10 ** 12, 10 ** 12 + 1]
    copy(t, stream, [1000, 1001, 1001, 1005, 7])
    assert position(t, stream) == {"exists": True, "stream": True, "first": 1000, "next": 1006, "copied": 1006}
    copy(t, stream, offsets)
    assert read(t, stream, 6) == at_own_offsets(offsets)
    for start, first in ((0, 0), (1001, 1), (1003, 2), (5000, 4)):
        assert read(t, stream, 6 - first, start) == at_own_offsets(offsets[first:])
    assert position(t, "none")["exists"] is position(t, t.queue())["stream"] is False


def test_a_taken_offset_gives_way_to_the_next(t):
    stream = declare(t, t.name())
    copy(t, stream, [0])
    t.put(stream, "own")
    copy(t, stream, [1, 2, 9])
    assert read(t, stream, 5) == [(0, "0"), (1, "own"), (2, "1"), (3, "2"), (9, "9")]


def test_a_copy_is_sought_and_freed_by_its_own_times(t, shared_server, shared_database):
    stream, now = declare(t, t.name()), int(time.time())
    for offsets, age in (([10, 11], 9000), ([20], 5000), ([21, 50], 1000)):
        copy(t, stream, offsets, time=now - age)
    t.put(stream, "own")
    for age, offset in ((9000, 10), (8999, 20), (4000, 21), (500, 51)):
        assert read(t, stream, 1, Typed("T", now - age))[0][0] == offset
    copy(t, stream, [60])
    change(shared_server, "PUT", "policies", "/", stream, pattern=stream, definition={"max-age": "100s"})
    wait_until(lambda: shared_database.value(
        "select first_offset from pgque_amqp.stream where pgque_name = %s", stream) == 51)
    assert read(t, stream, 2) == [(51, "own"), (60, "60")]
