"""amq.rabbitmq.event and the firehose. The keys and headers are those that RabbitMQ 4.2 sends."""

import subprocess
from types import SimpleNamespace

import pika
import pytest

from support import api
from support.accounts import add_user, change, url_of
from support.metrics import metric
from support.nodes import owner_of, read
from support.server import BINARY
from support.waiting import wait_until

EVENTS, TRACE = "amq.rabbitmq.event", "amq.rabbitmq.trace"
BY = "user_who_performed_action"


def connect(server, vhost="/", **properties):
    parameters = pika.URLParameters(url_of(server, vhost=vhost))
    parameters.client_properties = properties
    return pika.BlockingConnection(parameters)


def listen(channel, exchange, *keys, queue="", **arguments):
    queue = channel.queue_declare(queue, durable=bool(queue), exclusive=not queue, arguments=arguments).method.queue
    for key in keys:
        channel.queue_bind(queue, exchange, key)
    return queue


def take(channel, queue, last):
    """The messages up to the first that has the key `last`."""
    taken = []

    def has_last():
        while (got := channel.basic_get(queue, auto_ack=True))[0]:
            taken.append(SimpleNamespace(key=got[0].routing_key, headers=got[1].headers, properties=got[1], body=got[2]))
            if taken[-1].key == last:
                return True
    wait_until(has_last, last)
    return taken


def keys_of(messages):
    return [each.key for each in messages]


@pytest.fixture
def channel(shared_server):
    with connect(shared_server) as connection:
        yield connection.channel()


def test_only_the_default_vhost_has_the_exchanges(shared_server, channel):
    change(shared_server, "PUT", "vhosts", "plain")
    for vhost, wanted in [("%2f", {EVENTS, TRACE, "amq.rabbitmq.log"}), ("plain", {TRACE})]:
        listed = wait_until(lambda: read(shared_server, f"exchanges/{vhost}"))
        assert {each["name"] for each in listed if each["internal"] and each["type"] == "topic"} == wanted
    channel.confirm_delivery()
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="403"):
        channel.basic_publish(EVENTS, "user.created", b"")


@pytest.mark.parametrize("durable", [True, False])
def test_a_clients_life(shared_server, channel, durable):
    queue = listen(channel, EVENTS, "#")
    take(channel, queue, "binding.created")
    with connect(shared_server, connection_name="zoë") as connection:
        other = connection.channel()
        other.exchange_declare("x", "topic", durable=durable)
        for _ in range(2):
            other.queue_declare("q", durable=durable, arguments={"x-max-length": 5})
            other.queue_bind("q", "x", "k", {"b": "c"})
        other.basic_cancel(other.basic_consume("q", print, consumer_tag="tag"))
        other.queue_delete("q")
        other.exchange_delete("x")
    events = take(channel, queue, "connection.closed")
    assert keys_of(events) == """user.authentication.success connection.created channel.created exchange.created
        queue.created binding.created consumer.created consumer.deleted binding.deleted queue.deleted
        exchange.deleted channel.closed connection.closed""".split()
    headers = {each.key: each.headers for each in events}
    for key, wanted in {
        "user.authentication.success": {"name": "guest", "peer_host": "{127,0,0,1}", "auth_mechanism": "PLAIN"},
        "connection.created": {"user_provided_name": "zoë", "port": shared_server.port, "protocol": "{0,9,1}"},
        "channel.created": {"connection": headers["connection.closed"]["pid"], "number": 1, "user": "guest"},
        "exchange.created": {"name": "x", "type": "topic", "durable": durable, "arguments": [], BY: "guest"},
        "queue.created": {"name": "q", "vhost": "/", "type": "rabbit_classic_queue", "exclusive": False,
                          "arguments": ['{<<"x-max-length">>,signedint,5}'], BY: "guest"},
        "binding.created": {"source_name": "x", "destination_kind": "queue", "destination_name": "q",
                            "routing_key": "k", "arguments": ['{<<"b">>,longstr,<<"c">>}'], BY: "guest"},
        "consumer.created": {"consumer_tag": "tag", "queue": "q", "ack_required": True,
                             "channel": headers["channel.closed"]["pid"]},
        "binding.deleted": {BY: "rmq-internal"},
        "queue.deleted": {"name": "q", BY: "guest"},
    }.items():
        assert headers[key].items() >= wanted.items(), key
    for event in events:
        assert (event.body, event.properties.delivery_mode) == (b"", 2)
        assert event.properties.timestamp == event.headers["timestamp_in_ms"] // 1000


def test_the_configuration_without_its_secrets(shared_server, channel):
    queue = listen(channel, EVENTS, "vhost.#", "user.#", "#.permission.*", "policy.*", "parameter.*")
    for path, body in [
        ("vhosts/shop", {"description": "d"}), ("vhosts/shop", {"description": "e"}),
        ("users/ann", {"password": "hunter1", "tags": "management"}),
        ("users/ann", {"password": "hunter2", "tags": "management"}),
        ("permissions/shop/ann", {"configure": "a", "write": "b", "read": "c"}),
        ("policies/shop/p", {"pattern": "^q", "definition": {"max-length": 5}}),
        ("global-parameters/plain", {"value": {"a": 1}}),
        ("global-parameters/sync", {"value": {"uri": "amqp://ann:hunter3@127.0.0.1"}}),
    ]:
        assert api.call(shared_server, "PUT", "/api/" + path, body)[0] in (201, 204)
    assert api.call(shared_server, "PUT", "/api/policies/shop/bad", {"pattern": "("})[0] == 400
    with pytest.raises(pika.exceptions.AMQPConnectionError):
        pika.BlockingConnection(pika.URLParameters(shared_server.url.replace("guest:guest", "ann:hunter4")))
    stored = read(shared_server, "users/ann")["password_hash"]
    change(shared_server, "DELETE", "users", "ann")
    change(shared_server, "DELETE", "vhosts", "shop")
    events = take(channel, queue, "vhost.deleted")
    assert keys_of(events) == """vhost.created permission.created vhost.updated user.created user.tags.set
        user.password.changed permission.created policy.set parameter.set parameter.set user.authentication.failure
        permission.deleted user.deleted policy.cleared permission.deleted vhost.deleted""".split()
    assert events[7].headers.items() >= {"name": "p", "vhost": "shop", "definition": {"max-length": 5}, BY: "guest"}.items()
    assert events[8].headers.items() >= {"component": "global", "name": "plain", "value": {"a": 1}}.items()
    assert "hunter" not in repr(events) and stored not in repr(events)


def test_a_queues_policies(shared_server, channel):
    queue = listen(channel, EVENTS, "queue.policy.*")
    channel.queue_declare("limited", exclusive=True)
    for kind, length in [("policies", 9), ("operator-policies", 5)]:
        change(shared_server, "PUT", kind, "/", "p", pattern="^limited$", definition={"max-length": length})
    for kind in ("policies", "operator-policies"):
        change(shared_server, "DELETE", kind, "/", "p")
    assert [each.headers.get("definition") for each in take(channel, queue, "queue.policy.cleared")] == [
        {"max-length": 9}, {"max-length": 5}, {"max-length": 5}, None]


def test_bindings_survive_an_import_and_a_crash(server):
    bindings = [{"source": source, "vhost": "/", "destination": "audit", "destination_type": "queue",
                 "routing_key": "user.created", "arguments": {}} for source in (EVENTS, "amq.rabbitmq.log", TRACE)]
    status, reply = api.call(server, "POST", "/api/definitions", {
        "exchanges": [{"name": EVENTS, "vhost": "/", "type": "topic", "durable": True, "internal": True}],
        "queues": [{"name": "audit", "vhost": "/", "durable": True}], "bindings": bindings})
    assert status in (200, 204), reply
    change(server, "PUT", "users", "ann", password="x", tags="")
    wait_until(lambda: read(server, "queues/%2f/audit")["messages"])
    server.kill()
    server.start()
    assert sorted(read(server, "definitions")["bindings"], key=lambda each: each["source"]) == bindings
    change(server, "PUT", "users", "bob", password="x", tags="")
    with connect(server) as connection:
        channel = connection.channel()
        assert [take(channel, "audit", "user.created")[0].headers["name"] for _ in range(2)] == ["ann", "bob"]


def test_another_default_vhost_and_a_start_without_its_flag(make_server):
    server = make_server("--default-vhost", "shop").start()
    with connect(server, "shop") as connection:
        listen(connection.channel(), EVENTS, "user.created", queue="audit")
    flags, server.flags = server.flags, []
    server.restart()
    wait_until(lambda: "binding from 'amq.rabbitmq.event' to 'audit' in vhost 'shop'" in server.log)
    server.flags = flags
    server.restart()
    with connect(server, "shop") as connection:
        add_user(server, "ann", vhost="shop")
        assert take(connection.channel(), "audit", "user.created")[0].headers["name"] == "ann"


def test_another_servers_events_arrive_once(make_server):
    first, second = make_server().start(), make_server().start()
    wait_until(lambda: len(read(first, "nodes")) == 2)
    change(second, "PUT", "vhosts", "far")
    assert (owner_of("/", first, second), owner_of("far", first, second)) == (first, second)
    with connect(first) as connection:
        channel = connection.channel()
        queue = listen(channel, EVENTS, "queue.deleted", "user.created", "user.deleted", queue="audit")

        def is_heard():
            change(second, "PUT", "queues", "far", "probe")
            change(second, "DELETE", "queues", "far", "probe")
            return channel.basic_get(queue, auto_ack=True)[0]
        wait_until(is_heard, "the second server to learn of the binding")
        change(second, "PUT", "users", "ann", password="x", tags="")
        change(second, "DELETE", "users", "ann")
        assert keys_of(take(channel, queue, "user.deleted")).count("user.created") == 1
    first.stop()
    change(second, "PUT", "users", "bob", password="x", tags="")
    with connect(second) as connection:
        assert take(connection.channel(), "audit", "user.created")[-1].headers["name"] == "bob"


def test_the_firehose(shared_server):
    change(shared_server, "PUT", "vhosts", "traced", tracing=True)
    with connect(shared_server, "traced") as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        trace = listen(channel, TRACE, "#", queue="trace")
        listen(channel, "amq.direct", "k", queue="q")
        channel.basic_publish("amq.direct", "k", b"body", pika.BasicProperties(
            content_type="t", priority=3, timestamp=5, headers={"h": 1, "CC": ["c"], "BCC": ["d"]}))
        channel.basic_reject(channel.basic_get("q")[0].delivery_tag)
        channel.basic_get("q", auto_ack=True)
        channel.basic_publish("", "nowhere", b"")
        published, first, again, _ = traces = take(channel, trace, "publish.")
        assert keys_of(traces) == ["publish.amq.direct", "deliver.q", "deliver.q", "publish."]
        common = {"exchange_name": "amq.direct", "routing_keys": ["k", "c", "d"], "vhost": "traced", "user": "guest",
                  "channel": 1, "node": read(shared_server, "overview")["node"],
                  "connection": read(shared_server, "vhosts/traced/connections")[0]["name"],
                  "properties": {"content_type": "t", "priority": 3, "timestamp": 5, "headers": {"h": 1, "CC": ["c"]}}}
        assert (published.headers, published.body) == (common | {"routed_queues": ["q"]}, b"body")
        assert (first.headers, again.headers) == (common | {"redelivered": 0}, common | {"redelivered": 1})

        # A copy that has been a dead letter is not traced either, and a long key is cut.
        listen(channel, TRACE, "publish.#", queue="brief",
               **{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"})
        channel.exchange_declare("x" * 255)
        channel.basic_publish("x" * 255, "", b"")
        take(channel, "q", "q")
        change(shared_server, "PUT", "vhosts", "traced", tracing=False)
        channel.basic_publish("amq.topic", "", b"")
        change(shared_server, "PUT", "vhosts", "traced", tracing=True)
        channel.basic_publish("", "", b"")
        assert keys_of(take(channel, trace, "publish.")) == ["publish." + "x" * 247, "publish."]


def test_a_publish_is_copied_before_its_delivery_from_memory(shared_server):
    change(shared_server, "PUT", "vhosts", "ordered", tracing=True)
    with connect(shared_server, "ordered") as connection:
        channel = connection.channel()
        trace = listen(channel, TRACE, "#")
        channel.queue_declare("q", exclusive=True)
        channel.basic_consume("q", lambda *_: None, auto_ack=True)
        channel.basic_publish("", "q", b"")
        assert keys_of(take(channel, trace, "deliver.q")) == ["publish.", "deliver.q"]


def test_a_shovel_of_the_firehose_does_not_feed_it_or_show_its_password(shared_server, channel):
    events = listen(channel, EVENTS, "parameter.set")
    change(shared_server, "PUT", "vhosts", "fed", tracing=True)
    user = add_user(shared_server, vhost="fed", password="hunter5")
    with connect(shared_server, "fed") as connection:
        fed = connection.channel()
        trace = listen(fed, TRACE, "#")
        listen(fed, TRACE, "#", queue="copies")
        fed.queue_declare("kept", durable=True)
        change(shared_server, "PUT", "parameters", "shovel", "fed", "keep", value={
            "src-uri": f"amqp://{user}:hunter5@/fed", "src-queue": "copies",
            "dest-uri": "amqp:///fed", "dest-queue": "kept"})
        for exchange in ("amq.topic", "amq.direct"):
            fed.basic_publish(exchange, "", b"")
            assert take(fed, "kept", "kept")[0].headers["exchange_name"] == exchange
        assert keys_of(take(fed, trace, "publish.amq.direct")) == ["publish.amq.topic", "publish.amq.direct"]
    change(shared_server, "DELETE", "vhosts", "fed")
    (event,) = take(channel, events, "parameter.set")
    assert event.headers["value"]["src-queue"] == "copies" and "hunter" not in repr(event)


def test_the_command_turns_tracing_on_and_off(shared_server):
    def run(*words):
        return subprocess.run([BINARY, "vhost", *words, "--url", shared_server.http_url], capture_output=True)
    for word, wanted in [("trace-on", True), ("trace-off", False)]:
        assert run(word, "/").returncode == 0
        assert read(shared_server, "vhosts/%2f")["tracing"] is wanted
    assert run("trace-on", "missing").returncode == 1


def test_copies_are_dropped_before_they_block_publishers_and_alarms_get_through(make_server):
    server = make_server("--memory-limit", "16M").start()
    change(server, "PUT", "vhosts", "/", tracing=True)
    with connect(server) as listener, connect(server) as publisher:
        watching, channel = listener.channel(), publisher.channel()
        alarms = listen(watching, EVENTS, "alarm.*")
        listen(watching, TRACE, "#")
        channel.confirm_delivery()
        for _ in range(100):
            channel.basic_publish("", "nowhere", bytes(200000))
        assert metric(server, "pgque_amqp_traces_dropped_total") >= 50
        assert watching.basic_get(alarms)[0] is None
        full, flood = listen(watching, "amq.fanout", ""), publisher.channel()
        for _ in range(25):
            flood.basic_publish("amq.fanout", "", bytes(200000))
        assert take(watching, alarms, "alarm.set")[-1].headers["source"] == "memory"
        watching.queue_purge(full)
        take(watching, alarms, "alarm.cleared")
