"""Replaying what pgque-retain has kept."""

import json

import pytest

from support import api
from support.messages import barrier, consume_all, fill
from support.program import run
from support.subscriber import Subscriber
from support.waiting import wait_until

KEEPS = {"x-pgque-retain": "1h"}
EVER = {"since": "2000-01-01T00:00:00Z"}


@pytest.fixture
def post(shared_server):
    return lambda queue, verb, body: api.call(
        shared_server, "POST", f"/api/pgque/queues/%2f/{queue}/messages/{verb}", body)


@pytest.fixture
def replay(post):
    def replayed(queue, body):
        status, report = post(queue, "replay", body)
        assert status == 200, report
        return report["replayed"]
    return replayed


def listed(server, queue, query=""):
    status, messages = api.call(server, "GET", f"/api/pgque/queues/%2f/{queue}/messages?{query}")
    assert status == 200, messages
    return messages


def test_a_period_comes_back_at_the_tail_as_it_was(t, shared_server, replay):
    queue, exchange = t.queue(KEEPS), t.exchange("fanout")
    t.bind(queue, exchange)
    for body in "early", b"\0\xff", b"\xfe" * 2_000_000, "late":
        t.send(exchange, "key", body, message_id="m", headers={"mine": 1})
    originals = t.drain(queue)
    t.put(queue, "waiting")
    done = listed(shared_server, queue, "state=done")
    assert [m["id"] for m in listed(shared_server, queue, f"state=done&after={done[2]['id']}")] == [done[3]["id"]]
    assert replay(queue, {"since": done[1]["published_at"], "until": done[2]["published_at"]}) == 2
    waiting, *copies = t.drain(queue)
    assert waiting.text == "waiting"
    assert [m.body for m in copies] == [m.body for m in originals[1:3]]
    for copy, original in zip(copies, done[1:]):
        assert (copy.exchange, copy.routing_key, copy.redelivered) == (exchange, "key", False)
        assert copy.props["message_id"] == "m"
        assert copy.headers == {"mine": 1, "x-pgque-replay": original["id"], "x-pgque-replay-queue": queue}


def test_only_ids_bring_back_what_no_consumer_finished(t, shared_server, post, replay):
    queue, other = t.queue(KEEPS), t.queue()
    t.put(queue, "acked", "rejected", "unacked", "removed", "moved", "purged")
    ids = [message["id"] for message in listed(shared_server, queue)]
    acked, rejected, _ = t.hold(queue, 3)
    t.ch.ack(acked)
    t.ch.reject(rejected, requeue=False)
    assert post(queue, "remove", {"contains": "removed"})[0] == 200
    assert post(queue, "move", {"contains": "moved", "to": other})[0] == 200
    t.ch.call("queue.purge", queue=queue)
    assert replay(queue, EVER | {"to": other}) == 1
    assert post(queue, "replay", {"ids": ids[1:]}) == (
        200, {"replayed": 4, "left": {"not_found": {"count": 1, "ids": [ids[2]]}}})
    t.holds(other, "moved", "acked")
    t.holds(queue, "rejected", "removed", "moved", "purged")


def test_a_second_replay_gives_each_message_once(t, shared_server, replay):
    queue = t.queue(KEEPS)
    fill(t, queue, range(2100))
    for _ in range(2):
        assert consume_all(t, queue, 2100) == [(number, False) for number in range(2100)]
        assert replay(queue, EVER) == 2100
    since = listed(shared_server, queue, "count=1")[0]["published_at"]
    t.take(queue)
    assert replay(queue, {"since": since}) == 1


@pytest.mark.parametrize("to_memory", [False, True])
def test_nothing_is_pushed_out(t, post, to_memory):
    limit = {"x-max-length": 2}
    queue = t.queue(KEEPS | limit)
    target = t.queue(limit, durable=False) if to_memory else queue
    t.put(queue, "one", "two")
    t.drain(queue)
    t.put(target, "waiting")
    status, report = post(queue, "replay", EVER | {"to": target})
    assert (status, report["replayed"], report["left"]["no_room"]["count"]) == (409, 1, 1)
    t.holds(target, "waiting", "one")


@pytest.mark.parametrize("mode", ["own", "shared"])
def test_subscribers_get_them_only_if_asked(t, shared_database, replay, mode):
    queue = t.queue(KEEPS | {"x-pgque-mode": mode})
    subscriber = Subscriber(shared_database, queue)
    t.put(queue, "one", "two")
    assert [t.take(queue).text for _ in range(2)] == ["one", "two"]
    assert replay(queue, {"contains": "one"}) == replay(queue, {"contains": "two", "subscribers": True}) == 1
    assert [t.take(queue).text for _ in range(2)] == ["one", "two"]
    assert subscriber.finishes(3) == ["one", "two", "two"]


def test_a_receipt_counts_as_a_consumer_and_deduplication_lets_it_through(t, shared_database, replay):
    queue = t.queue(KEEPS | {"x-pgque-receipts": True, "x-pgque-deduplicate": "1h"})
    t.put(queue, "one", message_id="m")
    message, = t.hold(queue, 1)
    assert shared_database.value("select pgque_amqp.ack(%s)", message.headers["x-pgque-receipt"])
    t.ch.reject(message, requeue=True)
    barrier(t.ch)
    wait_until(lambda: replay(queue, EVER), "the settled message")
    again, = t.hold(queue, 1)
    assert shared_database.value("select pgque_amqp.ack(%s)", again.headers["x-pgque-receipt"])


def test_waiting_messages_keep_their_deduplication_keys(t, replay):
    queue = t.queue(KEEPS | {"x-message-deduplication": True})
    t.put(queue, "done")
    t.take(queue)
    t.put(queue, "waiting", headers={"x-deduplication-header": "key"})
    assert replay(queue, EVER) == 1
    t.put(queue, "duplicate", headers={"x-deduplication-header": "key"})
    t.holds(queue, "waiting", "done")


def test_from_sql_and_the_command_line(t, shared_server, shared_database):
    queue, other = t.queue(KEEPS), t.queue()
    t.put(queue, "one")
    t.take(queue)
    request = shared_database.value("select pgque_amqp.replay_messages(%s, %s)", queue, json.dumps(EVER))
    assert wait_until(lambda: shared_database.value("select pgque_amqp.outcome(%s)", request))["replayed"] == 1
    t.settles(queue, "one")
    result = run("messages", "replay", queue, "--since", EVER["since"], "--to", other, "--url", shared_server.http_url)
    assert (result.stdout, result.stderr) == ("replayed 1\n", "")
    t.holds(other, "one")


@pytest.mark.parametrize("arguments, body, status, cause", [
    ({}, EVER, 400, "pgque-retain"),
    (KEEPS, {}, 400, "name the messages"),
    (KEEPS, {"since": "yesterday"}, 400, "since"),
    (KEEPS, {"state": "ready"}, 400, "done"),
    (KEEPS, EVER | {"subscribers": "yes"}, 400, "subscribers"),
    (KEEPS | {"x-pgque-mode": "sql-only"}, EVER, 400, "subscribers"),
    (KEEPS, EVER | {"to": "nowhere"}, 404, "nowhere"),
])
def test_refusals(t, post, arguments, body, status, cause):
    got, reply = post(t.queue(arguments), "replay", body)
    assert got == status and cause in reply["reason"]
