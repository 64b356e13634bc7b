"""Streams beyond their conformance cases: where we differ, policies, the API, definitions and memory."""

import json
from base64 import b64encode
from urllib.request import Request, urlopen

import pytest

from cases_streams import OFFSET, STREAM, offsets, reader, stream_of
from harness import texts
from support import api, usage
from support.program import run


@pytest.mark.parametrize("start", ["", "soon", "-1h", 1.0, True, None, [], {}])
def test_a_start_that_is_none_closes_only_the_channel(t, start):
    queue, channel = t.queue(STREAM), t.channel()
    channel.call("basic.qos", prefetch_count=1)
    channel.refuses(406, "basic.consume", queue=queue, arguments={OFFSET: start})


@pytest.mark.parametrize("arguments", [{"x-pgque-mode": "shared"}, {"x-pgque-dead-letter": True},
                                       {"x-pgque-dead-interval": 5}, {"x-max-age": ""}, {"x-max-age": "-1s"}])
def test_a_declaration_is_refused(t, arguments):
    t.refuses(406, "queue.declare", **t.declaration(t.name(), STREAM | arguments))


def test_a_filter_is_exact_within_one_commit(t):
    queue, channel = t.queue(STREAM), t.channel()
    channel.call("tx.select")
    for value in "red", "blue", b"red", 7, "red":
        channel.publish("", queue, headers={"x-stream-filter-value": value})
    channel.call("tx.commit")
    assert offsets(reader(t, queue, "first", arguments={"x-stream-filter": "red"}), 3) == [0, 2, 4]
    unfiltered = {"x-stream-filter": [], "x-stream-match-unfiltered": True}
    assert offsets(reader(t, queue, "first", arguments=unfiltered), 1) == [3]


def test_headers_stay_whole_and_perl_can_read_the_offset(t):
    queue, headers = t.queue(STREAM), {"table": {"a": 1}, "list": [1, "a"], "bytes": b"\xff"}
    t.put(queue, "a", headers=headers)
    message = reader(t, queue, "first", conn=t.connect(header=b"AMQP\x01\x01\x00\x09")).delivery()
    assert (message.headers, message.headers.tags[OFFSET]) == (headers | {OFFSET: 0}, "I")


def test_a_delayed_message_gets_its_offset_when_it_is_due(t):
    queue = t.queue(STREAM)
    exchange = t.exchange("x-delayed-message", arguments={"x-delayed-type": "fanout"})
    t.bind(queue, exchange)
    t.put(queue, "now")
    t.send(exchange, "", "later", headers={"x-delay": 50})
    assert [(each.headers[OFFSET], each.text) for each in reader(t, queue, 0).deliveries(2)] == [
        (0, "now"), (1, "later")]


def test_a_consume_follows_its_channels_publishes(t):
    queue, channel = t.queue(STREAM), t.channel()
    channel.call("basic.qos", prefetch_count=9)
    channel.publish("", queue, "before")
    channel.consume(queue)
    channel.publish("", queue, "after")
    assert texts(channel.deliveries(1)) == ["after"]


@pytest.mark.parametrize("apply_to, definition, expected", [
    ("streams", {"max-length-bytes": 1 << 30}, ["stream"]),
    ("queues", {"max-length-bytes": 1 << 30}, ["classic", "stream"]),
    ("all", {"max-age": "7D", "stream-max-segment-size-bytes": 1000}, ["stream"]),
    ("all", {"max-length-bytes": 1 << 30, "message-ttl": 5}, ["classic"]),
    ("all", {"pgque-mode": "own"}, ["classic"])])
def test_which_policies_apply(t, shared_server, apply_to, definition, expected):
    queues = {type: t.queue({"x-queue-type": type}) for type in ("classic", "stream")}
    api.set_policy(shared_server, t.id, t.id, definition, apply_to=apply_to)
    assert [type for type, queue in queues.items()
            if api.call(shared_server, "GET", f"/api/queues/%2f/{queue}")[1]["policy"]] == expected


def test_the_api_shows_a_stream_and_removes_nothing(t, shared_server):
    queue = stream_of(t, ["one", "two"])
    path = f"/api/queues/%2f/{queue}"
    reader(t, queue, "first").deliveries(2)
    for status, reply in (api.call(shared_server, "DELETE", path + "/contents"),
                          api.get(shared_server, "%2f", queue)):
        assert status == 400 and "not supported by stream queues" in reply["reason"]
    assert api.call(shared_server, "DELETE", path + "?if-vacant=true")[0] == 400
    shown = api.call(shared_server, "GET", path)[1]
    node = shown["node"]
    expected = dict(type="stream", messages=2, messages_ready=2, messages_unacknowledged=0, message_bytes=6,
                    consumers=1, leader=node, members=[node], online=[node], readers={node: 1},
                    first_offset=0, committed_offset=1)
    assert {key: shown[key] for key in expected} == expected
    assert shown["message_stats"]["deliver"] == 2
    assert [(each["arguments"], each["active"]) for each in shown["consumer_details"]] == [({OFFSET: "first"}, True)]


def test_status_and_the_metrics_count_what_a_stream_keeps(t, shared_server):
    queue = stream_of(t, "abc")
    reader(t, queue, "first").deliveries(3)
    rows = [line.split()[:6] for line in run("status", "--url", shared_server.http_url).stdout.splitlines()]
    assert ["/", queue, "stream", "3", "0", "1"] in rows
    request = Request(f"{shared_server.http_url}/metrics/per-object",
                      headers={"Authorization": f"Basic {b64encode(b'guest:guest').decode()}"})
    with urlopen(request) as reply:
        assert f'rabbitmq_queue_messages_ready{{vhost="/",queue="{queue}"}} 3' in reply.read().decode().splitlines()


def test_definitions_with_streams_pass_and_come_back(server):
    arguments = STREAM | {"x-max-age": "7D", "x-stream-max-segment-size-bytes": 1000}
    policy = {"vhost": "logs", "name": "kept", "pattern": "", "apply-to": "streams", "priority": 0,
              "definition": {"max-age": "1M"}}
    document = {"vhosts": [{"name": "logs", "default_queue_type": "stream"}], "policies": [policy],
                "permissions": [{"vhost": "logs", "user": "guest", "configure": ".*", "write": ".*", "read": ".*"}],
                "queues": [{"vhost": "logs", "name": "given", "arguments": arguments},
                           {"vhost": "logs", "name": "imported"}]}
    checked = run("check", "-", stdin=json.dumps(document))
    assert checked.returncode == 0 and "x-stream-max-segment-size-bytes has no effect" in checked.stdout
    assert api.call(server, "POST", "/api/definitions", document)[0] < 300
    assert api.call(server, "PUT", "/api/queues/logs/declared", {"durable": True})[0] == 201
    exported = api.call(server, "GET", "/api/definitions")[1]
    assert {each["name"]: each["arguments"] for each in exported["queues"]} == {
        "given": arguments, "imported": STREAM, "declared": STREAM}
    assert exported["policies"] == [policy]


def test_readers_at_many_places_stay_within_the_memory_limit(make_server, amqp):
    count, limit = 2000, 16 << 20
    server = make_server("--memory-limit", str(limit)).start()
    t, at_start = amqp(server), usage.peak_resident(server)
    queue = t.queue(STREAM)
    for first in range(0, count, 200):
        t.put(queue, *(str(number).ljust(10000) for number in range(first, first + 200)))
    for start in range(0, count, 20):  # these never read their sockets again
        reader(t, queue, start, prefetch=5 if start % 500 else 65535, conn=t.connect())
    channel = reader(t, queue, "first", prefetch=100, conn=t.connect())
    for number in range(count):
        message = channel.delivery()
        assert message.headers[OFFSET] == int(message.text) == number
        channel.ack(message)
    assert usage.is_sanitized(server) or usage.peak_resident(server) - at_start < limit
