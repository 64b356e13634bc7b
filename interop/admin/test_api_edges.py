"""Topology and messages over HTTP: odd bytes, limits, commits, and calls that are cut short."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import api
from support.waiting import wait_until
from wire import Typed


def declare(server, name, **fields):
    assert api.call(server, "PUT", f"/api/queues/%2f/{name}", {"durable": True} | fields) == (201, None)


def put(server, queue, payload, **more):
    return api.publish(server, "%2f", "amq.default", queue, payload, **more)


def test_bytes_that_are_not_text_are_escaped(shared_server, t):
    table = {b"k\xff": b"v\xfe", "nul": "a\0b", "nan": float("nan"), "price": Typed("D", (2, 150)),
             "time": Typed("T", 7), "void": None}
    shown = {"k\\xff": "v\\xfe", "nul": "a\\x00b", "nan": None, "price": 1.5, "time": 7, "void": None}
    t.ch.call("queue.declare", queue="odd\0", exclusive=True, arguments=table)
    t.ch.call("exchange.declare", exchange="odd\0", type="fanout", auto_delete=True, arguments=table)
    t.ch.call("queue.bind", queue="odd\0", exchange="odd\0", routing_key="\0", arguments=table)
    for kind in ("queues", "exchanges"):
        assert api.call(shared_server, "GET", f"/api/{kind}?name=odd&columns=name,arguments") == (
            200, [{"name": "odd\\x00", "arguments": shown}])
    assert {"routing_key": "\\x00", "arguments": shown} in api.call(
        shared_server, "GET", "/api/bindings?columns=routing_key,arguments")[1]
    queue = t.queue()
    t.put(queue, b"a\0b", headers=table)
    [message] = api.get(shared_server, "%2f", queue)[1]
    assert (message["payload"], message["properties"]["headers"]) == ("a\0b", shown)


def test_a_queue_shows_its_node_consumers_and_rates(shared_server, t):
    queue = t.queue()
    t.put(queue, "a", "b")
    t.ch.consume(queue, prefetch=1)
    t.ch.delivery()
    shown = api.call(shared_server, "GET", f"/api/queues/%2f/{queue}")[1]
    assert shown["node"] == api.call(shared_server, "GET", "/api/overview")[1]["node"]
    assert (shown["messages"], shown["messages_ready"], shown["messages_unacknowledged"]) == (2, 1, 1)
    assert [(each["prefetch_count"], each["messages_unacknowledged"]) for each in shown["consumer_details"]] == [(1, 1)]
    assert shown["message_stats"]["publish"] == 2 and shown["message_stats"]["publish_details"]["rate"] >= 0


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize("body, cause", [
    ({"exclusive": True}, "needs an AMQP connection"),
    ({"arguments": "none"}, "arguments must be an object"),
    ({"arguments": nested(100)}, "nested too deeply"),
    ({"arguments": {"n" * 256: 1}}, "longer than 255 bytes"),
    ({"arguments": {"a": "v" * 130000}}, "larger than 120 KiB"),
], ids=["exclusive", "text", "deep", "long name", "large"])
def test_a_refusal_names_its_cause(shared_server, body, cause):
    status, reply = api.call(shared_server, "PUT", "/api/queues/%2f/refused", body)
    assert status == 400 and cause in reply["reason"]


def test_what_was_answered_survives_a_kill(server):
    declare(server, "kept")
    declare(server, "purged")
    assert put(server, "purged", "gone") == put(server, "kept", "here") == (200, {"routed": True})
    assert api.call(server, "DELETE", "/api/queues/%2f/purged/contents") == (204, None)
    path = "/api/bindings/%2f/e/amq.topic/q/kept"
    assert api.call(server, "POST", path, {"arguments": {"a": 1}}) == (201, None)
    bindings = api.call(server, "GET", path)
    server.kill()
    server.start()
    assert api.call(server, "GET", path) == bindings
    assert [message["payload"] for message in api.get(server, "%2f", "kept")[1]] == ["here"]
    assert api.get(server, "%2f", "purged") == (200, [])


def test_a_reply_of_messages_is_bounded(make_server, amqp):
    server = make_server("--memory-limit", "64M", "--max-message-size", "600K").start()
    t = amqp(server)
    queue = t.queue()
    t.put(queue, *[b"m" * 600000] * 3)
    assert [m["message_count"] for m in api.get(server, "%2f", queue, "ack_requeue_false")[1]] == [2, 1]
    assert "larger than configured max size" in put(server, queue, "m" * 700000)[1]["reason"]
    assert t.counts(queue)[0] == 1


def test_a_publish_waits_for_its_commit_and_is_no_connection(server, database):
    declare(server, "held")
    table = database.value("select pgque.current_event_table('held')")
    with ThreadPoolExecutor() as pool, database.connect() as blocker:
        blocker.cursor().execute(f"begin; lock table {table} in share mode")
        answer = pool.submit(put, server, "held", "m")
        wait_until(lambda: database.value(
            "select count(*) from pg_locks where not granted and relation = %s::regclass", table))
        assert api.call(server, "GET", "/api/connections") == (200, [])
        assert not answer.done()
        blocker.cursor().execute("rollback")
        assert answer.result() == (200, {"routed": True})


def test_a_waiting_call_ends_with_its_vhost_or_the_server(server, database):
    def cut_short(vhost, name, end):
        assert api.call(server, "PUT", f"/api/queues/{vhost}/q", {"durable": True})[0] == 201
        table = database.value("select pgque.current_event_table(pgque_amqp.queue_name(%s, 'q'))", name)
        with ThreadPoolExecutor() as pool, database.connect() as blocker:
            blocker.cursor().execute(f"begin; lock table {table} in share mode")
            answer = pool.submit(api.publish, server, vhost, "amq.default", "q", "m")
            wait_until(lambda: database.value(
                "select count(*) from pg_locks where not granted and relation = %s::regclass", table))
            ended = pool.submit(end)
            status, reply = answer.result()
            blocker.cursor().execute("rollback")
            ended.result()
        return status, reply["reason"]

    assert api.call(server, "PUT", "/api/vhosts/v")[0] == 201
    assert cut_short("v", "v", lambda: api.call(server, "DELETE", "/api/vhosts/v")) == (503, "vhost 'v' is deleted")
    assert cut_short("%2f", "/", server.stop) == (503, "the server is stopping")


@pytest.mark.parametrize("kind, status", [("text/plain", 400), ("application/json; charset=utf-8", 200)])
def test_a_post_that_another_site_could_make_is_refused(shared_server, kind, status):
    message = {"properties": {}, "routing_key": "nowhere", "payload": "m", "payload_encoding": "string"}
    reply, _ = api.exchange(shared_server, "POST", "/api/exchanges/%2f/amq.default/publish", message,
                            headers={"Origin": "http://elsewhere.example", "Content-Type": kind})
    assert reply.status == status
