"""Exchanges, queues, bindings and messages over HTTP. Every expected value is RabbitMQ 4.2.5's: with
PGQUE_AMQP_TEST_ACCESS_ON=HOST:AMQP_PORT:HTTP_PORT these tests run on that broker instead."""

import uuid
from urllib.parse import quote, unquote

import pytest

from support import api
from support.accounts import PASSWORD, add_user, change, permit
from support.waiting import wait_until


class Place:
    """A vhost, which V stands for in paths, with a durable queue `q` bound to an exchange `x`."""

    def __init__(self, broker):
        self.broker, self.vhost = broker, f"v{uuid.uuid4().hex[:8]}"
        change(broker, "PUT", "vhosts", self.vhost)
        assert self.status("PUT", "queues/V/q", {"durable": True}) == 201
        assert self.status("PUT", "exchanges/V/x", {"type": "direct", "durable": "true"}) == 201
        assert self.status("POST", "bindings/V/e/x/q/q", {"routing_key": "k"}) == 201

    def path(self, path):
        return "/api/" + path.replace("/V", f"/{self.vhost}", 1)

    def call(self, method, path, body=None, **login):
        return api.call(self.broker, method, self.path(path), body, **login)

    def status(self, *request, **login):
        return self.call(*request, **login)[0]

    def read(self, path, **login):
        status, reply = self.call("GET", path, **login)
        assert status == 200, reply
        return reply

    def publish(self, payload, key="k", **more):
        return api.publish(self.broker, self.vhost, "x", key, payload, **more)

    def get(self, *mode, queue="q", **more):
        status, reply = api.get(self.broker, self.vhost, queue, *mode, **more)
        assert status == 200, reply
        return reply


@pytest.fixture
def place(broker):
    made = Place(broker)
    yield made
    made.call("DELETE", "vhosts/V")


@pytest.fixture(scope="module")
def unchanged(broker):
    made = Place(broker)
    yield made
    made.call("DELETE", "vhosts/V")


MESSAGE = {"routing_key": "k", "payload": "", "payload_encoding": "string", "properties": {}}
GET = {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"}


@pytest.mark.parametrize("method, path, body, status", [
    ("PUT", "queues/V/q", {"durable": True, "arguments": []}, 204),
    ("PUT", "queues/V/q", {"durable": False}, 400),
    ("PUT", "queues/V/new", {"durable": "perhaps"}, 400),
    ("PUT", "queues/V/new", {"arguments": {"x-message-ttl": "soon"}}, 400),
    ("PUT", "queues/V/amq.q", {}, 401),
    ("PUT", "queues/nowhere/q", {}, 404),
    ("GET", "queues/nowhere", None, 404),
    ("GET", "queues/V/none", None, 404),
    ("DELETE", "queues/V/none", None, 404),
    ("DELETE", "queues/V/none/contents", None, 404),
    ("PUT", "exchanges/V/x", {"durable": True}, 204),
    ("PUT", "exchanges/V/x", {"type": "topic", "durable": True}, 400),
    ("PUT", "exchanges/V/new", {"type": "unknown"}, 400),
    ("PUT", "exchanges/V/amq.new", {"type": "topic"}, 401),
    ("DELETE", "exchanges/V/amq.direct", None, 401),
    ("DELETE", "exchanges/V/none", None, 404),
    ("DELETE", "exchanges/V/x?if-unused=true", None, 400),
    ("POST", "bindings/V/e/none/q/q", {}, 404),
    ("POST", "bindings/V/e/x/q/none", {}, 404),
    ("POST", "bindings/V/e/amq.default/q/q", {}, 401),
    ("GET", "bindings/V/e/x/q/q/other", None, 404),
    ("DELETE", "bindings/V/e/x/q/q/other", None, 404),
    ("POST", "exchanges/V/none/publish", MESSAGE, 404),
    ("POST", "exchanges/V/x/publish", {}, 400),
    ("POST", "exchanges/V/x/publish", MESSAGE | {"payload": 1}, 400),
    ("POST", "exchanges/V/x/publish", MESSAGE | {"payload_encoding": "hex"}, 400),
    ("POST", "exchanges/V/x/publish", MESSAGE | {"payload_encoding": "base64", "payload": "!"}, 400),
    ("POST", "exchanges/V/x/publish", MESSAGE | {"properties": {"priority": "high"}}, 400),
    ("POST", "exchanges/V/x/publish", MESSAGE | {"properties": {"user_id": "other"}}, 400),
    ("POST", "queues/V/none/get", GET, 404),
    ("POST", "queues/V/q/get", {}, 400),
    ("POST", "queues/V/q/get", GET | {"ackmode": "maybe"}, 400),
    ("POST", "queues/V/q/get", GET | {"encoding": "hex"}, 400),
    ("GET", "exchanges/V?page=0", None, 400),
    ("GET", "exchanges/V?page=9", None, 400),
    ("GET", "exchanges/V?page=1&page_size=501", None, 400),
    ("GET", "exchanges/V?page=1&name=(&use_regex=true", None, 400),
])
def test_status(unchanged, method, path, body, status):
    assert unchanged.status(method, path, body) == status


def test_an_exchange_is_described_and_deleted(place):
    wanted = {"type": "topic", "durable": False, "auto_delete": True, "internal": True,
              "arguments": {"alternate-exchange": "x", "n": [1, 2.5, {"deep": True}]}}
    assert place.status("PUT", "exchanges/V/a%2Fb", wanted) == 201
    assert place.read("exchanges/V/a%2Fb").items() >= (wanted | {"name": "a/b", "vhost": place.vhost}).items()
    assert place.read("exchanges/V/amq.default?columns=name,type") == {"name": "", "type": "direct"}
    assert place.status("DELETE", "exchanges/V/a%2Fb") == 204
    assert place.status("GET", "exchanges/V/a%2Fb") == 404


def test_a_queue_has_what_tools_read(place):
    policy = {"pattern": "^q$", "definition": {"max-length": 9}}
    assert place.status("PUT", "policies/V/short", policy) == 201
    place.publish("four")
    wanted = {"name": "q", "vhost": place.vhost, "type": "classic", "state": "running", "durable": True,
              "auto_delete": False, "exclusive": False, "consumers": 0, "messages": 1,
              "messages_ready": 1, "messages_unacknowledged": 0, "message_bytes": 4,
              "policy": "short", "effective_policy_definition": {"max-length": 9}}
    wait_until(lambda: place.read("queues/V/q").items() >= wanted.items())
    assert place.status("DELETE", "queues/V/q?if-empty=true") == 400
    assert place.status("DELETE", "queues/V/q/contents") == 204
    assert place.get() == []
    assert place.status("DELETE", "queues/V/q?if-empty=true&if-unused=true") == 204
    assert place.read("queues/V") == []


def test_lists_are_filtered_sorted_and_paged(unchanged):
    assert unchanged.read("exchanges/V?page=2&page_size=1&name=^AMQ.(d|f|to)&use_regex=true&columns=name"
                          ) | {"total_count": 0} == {
        "filtered_count": 3, "item_count": 1, "items": [{"name": "amq.fanout"}], "page": 2,
        "page_count": 3, "page_size": 1, "total_count": 0}
    assert unchanged.read("queues/V?page=1&name=none") == {
        "filtered_count": 0, "item_count": 0, "items": [], "page": 1, "page_count": 0,
        "page_size": 100, "total_count": 1}
    assert unchanged.read("exchanges/V?page=1&name=DIR&columns=name")["items"] == [{"name": "amq.direct"}]
    assert unchanged.read("exchanges/V?sort=type&sort_reverse=true&columns=name,arguments.none")[0] == {
        "name": "amq.topic", "arguments": {}}


@pytest.mark.parametrize("key, packed", [
    ("", "~"), ("a b/~_.#*-é", "a+b%2F%7E_.%23%2A-%C3%A9"), ("#" * 255, "%23" * 255)],
    ids=["empty", "marks", "long"])
def test_a_binding_is_found_by_its_location(unchanged, key, packed):
    path = "bindings/V/e/x/e/amq.topic"
    reply, _ = api.exchange(unchanged.broker, "POST", unchanged.path(path), {"routing_key": key})
    assert (reply.status, reply.getheader("Location")) == (201, f"amq.topic/{quote(packed)}")
    wanted = {"source": "x", "vhost": unchanged.vhost, "destination": "amq.topic", "routing_key": key,
              "destination_type": "exchange", "arguments": {}, "properties_key": packed}
    assert unchanged.read(f"{path}/{quote(packed)}") == wanted
    assert unchanged.read(path) == unchanged.read("exchanges/V/amq.topic/bindings/destination") == [wanted]
    assert unchanged.status("DELETE", f"{path}/{quote(packed)}") == 204
    assert unchanged.read(path) == []


def test_arguments_tell_bindings_apart(place):
    path = "bindings/V/e/x/q/q"
    replies = [api.exchange(place.broker, "POST", place.path(path), {"routing_key": "k", "arguments": arguments})[0]
               for arguments in ({"b": 1, "a": 2}, {"a": 2, "b": 1}, {"a": 3})]
    first, same, other = (reply.getheader("Location").split("/")[-1] for reply in replies)
    assert first == same != other
    assert place.status("DELETE", f"{path}/{first}") == 204
    assert {b["properties_key"]: b["arguments"] for b in place.read(path)} == {"k": {}, unquote(other): {"a": 3}}


def test_the_default_exchange_is_bound_to_every_queue(unchanged):
    for path, wanted in {"bindings/V": [("", "q"), ("x", "k")], "queues/V/q/bindings": [("", "q"), ("x", "k")],
                         "exchanges/V/amq.default/bindings/source": [("", "q")],
                         "exchanges/V/x/bindings/source": [("x", "k")]}.items():
        assert [(b["source"], b["routing_key"]) for b in unchanged.read(path)] == wanted


def test_a_message_comes_back_as_it_was_published(place):
    properties = {"content_type": "text/plain", "content_encoding": "utf-8", "delivery_mode": 2,
                  "priority": 3, "correlation_id": "c", "reply_to": "r", "expiration": "600000",
                  "message_id": "m", "timestamp": 1 << 33, "type": "t", "user_id": "guest", "app_id": "a",
                  "headers": {"s": "é", "n": -1, "f": 1.5, "b": True, "a": [1, "x"], "t": {"k": "v"}}}
    assert place.publish("héllo", properties=properties) == (200, {"routed": True})
    assert place.publish("/wA=", payload_encoding="base64") == (200, {"routed": True})
    assert place.publish("lost", key="other") == (200, {"routed": False})
    common = {"redelivered": False, "exchange": "x", "routing_key": "k"}
    assert place.get() == [
        common | {"payload_bytes": 6, "message_count": 1, "properties": properties,
                  "payload": "héllo", "payload_encoding": "string"},
        common | {"payload_bytes": 2, "message_count": 0, "properties": [],
                  "payload": "/wA=", "payload_encoding": "base64"}]
    for options, wanted in [({"truncate": 3}, ("hé", "string")), ({"truncate": 2}, ("h", "string")),
                            ({"truncate": 2, "encoding": "base64"}, ("aMM=", "base64"))]:
        [got] = place.get(count="1", **options)
        assert (got["payload"], got["payload_encoding"], got["payload_bytes"]) == (*wanted, 6)


@pytest.mark.parametrize("mode, left, dead", [
    ("ack_requeue_true", "abc", ""), ("reject_requeue_true", "abc", ""),
    ("ack_requeue_false", "c", ""), ("reject_requeue_false", "c", "ab")])
def test_ackmodes(place, mode, left, dead):
    def payloads(queue):
        return "".join(message["payload"] for message in place.get(queue=queue))

    arguments = {"x-dead-letter-exchange": "x", "x-dead-letter-routing-key": "k"}
    assert place.status("PUT", "queues/V/work", {"durable": True, "arguments": arguments}) == 201
    for payload in "abc":
        api.publish(place.broker, place.vhost, "amq.default", "work", payload)
    assert [message["payload"] for message in place.get(mode, queue="work", count=2)] == ["a", "b"]
    assert payloads("work") == left
    wait_until(lambda: payloads("q") == dead)


def test_a_full_queue_refuses_a_publish(place):
    arguments = {"x-max-length": 1, "x-overflow": "reject-publish"}
    assert place.status("PUT", "queues/V/full", {"durable": True, "arguments": arguments}) == 201
    assert [api.publish(place.broker, place.vhost, "amq.default", "full", "m")[0] for _ in "12"] == [200, 400]


def test_permissions_apply(place):
    user = add_user(place.broker, tags="management", vhost=place.vhost)
    permit(place.broker, user, place.vhost, configure="^mine", write="^mine", read="^mine")
    login = f"{user}:{PASSWORD}"
    assert place.status("PUT", "queues/V/mine", {}, login=login) == 201
    for request in [("PUT", "queues/V/new", {}), ("DELETE", "queues/V/q"), ("DELETE", "queues/V/q/contents"),
                    ("PUT", "exchanges/V/new", {}), ("DELETE", "exchanges/V/x"),
                    ("POST", "bindings/V/e/x/q/mine", {}), ("DELETE", "bindings/V/e/x/q/q/k"),
                    ("POST", "queues/V/q/get", GET), ("GET", "queues/%2f")]:
        assert place.status(*request, login=login) == 401, request
    assert place.publish("m", login=login)[0] in (400, 401)
    assert place.get() == []
    for kind in ("queues", "exchanges", "bindings"):
        assert {item["vhost"] for item in place.read(kind, login=login)} == {place.vhost}
    change(place.broker, "DELETE", "users", user)
