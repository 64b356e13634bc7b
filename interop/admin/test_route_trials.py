"""POST /api/pgque/exchanges/VHOST/NAME/route: where a message would go."""

import uuid

import pytest

from support import accounts, api


class Vhost:
    def __init__(self, server):
        self.server, self.name = server, uuid.uuid4().hex
        accounts.change(server, "PUT", "vhosts", self.name)

    def exchange(self, name, kind, arguments=None):
        accounts.change(self.server, "PUT", "exchanges", self.name, name, type=kind, durable=True,
                        arguments=arguments or {})

    def bind(self, source, kind, target, key="", arguments=None):
        if kind == "q":
            accounts.change(self.server, "PUT", "queues", self.name, target)
        path = f"/api/bindings/{self.name}/e/{source}/{kind}/{target}"
        assert api.call(self.server, "POST", path, {"routing_key": key, "arguments": arguments or {}})[0] == 201

    def ask(self, exchange, body, **login):
        return api.call(self.server, "POST", f"/api/pgque/exchanges/{self.name}/{exchange}/route", body, **login)

    def route(self, exchange, key="", **headers):
        status, answer = self.ask(exchange, {"routing_key": key, "properties": {"headers": headers}})
        assert status == 200, answer
        return answer

    def filled(self):
        return [queue["name"] for queue in api.call(self.server, "GET", f"/api/queues/{self.name}")[1]
                if queue["messages"]]


@pytest.fixture
def vhost(shared_server):
    return Vhost(shared_server)


@pytest.mark.parametrize("kind, binding_key", [
    ("direct", "k"), ("topic", "*"), ("fanout", ""), ("headers", ""), ("x-consistent-hash", "1"),
    ("x-modulus-hash", ""), ("x-recent-history", ""), ("x-message-deduplication", "")])
def test_the_answer_is_where_a_publish_then_goes(vhost, kind, binding_key):
    vhost.exchange("x", kind)
    for queue in "abcde":
        vhost.bind("x", "q", queue, binding_key, {"h": int(queue < "c")})
    answer = vhost.route("x", "k", h=1)
    assert answer["routed"] and vhost.filled() == []
    api.publish(vhost.server, vhost.name, "x", "k", "", properties={"headers": {"h": 1}})
    assert sorted(answer["queues"]) == vhost.filled()


def test_the_steps_follow_bindings_round_a_cycle_and_to_an_alternate(vhost):
    vhost.exchange("first", "topic")
    vhost.exchange("second", "direct", {"alternate-exchange": "rest"})
    vhost.exchange("rest", "fanout")
    vhost.bind("first", "e", "second", "#")
    vhost.bind("first", "q", "all", "#")
    vhost.bind("first", "q", "all", "*")
    vhost.bind("rest", "e", "first")
    vhost.bind("rest", "q", "all")
    answer = vhost.route("first", "k")
    assert answer["queues"] == ["all"]
    assert [(step["exchange"], step["queues"], step["exchanges"], step.get("alternate")) for step in answer["steps"]] == [
        ("first", ["all"], ["second"], None), ("second", [], ["rest"], "rest"), ("rest", ["all"], ["first"], None)]


def test_a_missing_alternate_is_named(vhost):
    vhost.exchange("x", "direct", {"alternate-exchange": "gone"})
    answer = vhost.route("x")
    assert (answer["routed"], answer["steps"][0]["alternate"], answer["steps"][0]["exchanges"]) == (False, "gone", [])


def test_copies_count_and_a_headers_exchange_does_not_see_blind_ones(vhost):
    for queue in "abcd":
        vhost.bind("amq.direct", "q", queue, queue)
    for exchange in ("amq.direct", "amq.default"):
        assert vhost.route(exchange, "a", CC=["b"], BCC=["c"])["queues"] == ["a", "b", "c"]
    vhost.bind("amq.headers", "q", "d", arguments={"BCC": ["c"]})
    assert vhost.route("amq.headers", BCC=["c"])["queues"] == []


@pytest.mark.parametrize("kind", ["x-random", "x-local-random"])
def test_a_random_pick_says_so(vhost, kind):
    vhost.exchange("x", kind)
    vhost.bind("x", "q", "a")
    assert not vhost.route("x")["steps"][0]["by_chance"]
    vhost.bind("x", "q", "b")
    answer = vhost.route("x")
    assert answer["steps"][0]["by_chance"] and answer["queues"] in (["a"], ["b"])


def test_a_delay_is_followed_and_leaves_the_exchanges_vacant(vhost):
    for name in ("one", "two"):
        vhost.exchange(name, "x-delayed-message", {"x-delayed-type": "fanout"})
        vhost.bind("amq.fanout", "e", name)
        vhost.bind(name, "q", f"after-{name}")
    answer = vhost.route("amq.fanout", **{"x-delay": 5000})
    assert answer["routed"] and answer["queues"] == []
    assert [(each["exchange"], each["delay_ms"], each["queues"]) for each in answer["delayed"]] == [
        ("one", 5000, ["after-one"]), ("two", 5000, ["after-two"])]
    assert api.call(vhost.server, "DELETE", f"/api/exchanges/{vhost.name}/one?if-vacant=true")[0] == 204


def test_neither_a_key_nor_a_history_is_kept(vhost):
    vhost.exchange("once", "x-message-deduplication")
    vhost.exchange("history", "x-recent-history")
    vhost.bind("once", "e", "history")
    vhost.bind("once", "q", "a")
    headers = {"x-deduplication-header": "key"}
    assert [step["deduplicates"] for step in vhost.route("once", **headers)["steps"]] == [True, False]
    vhost.bind("history", "q", "late")
    assert vhost.filled() == []
    api.publish(vhost.server, vhost.name, "once", "", "", properties={"headers": headers})
    assert vhost.filled() == ["a", "late"]


def test_refusals(vhost):
    assert vhost.ask("amq.direct", {})[0] == 200
    assert vhost.ask("missing", {})[0] == 404
    for body in ({"routing_key": "k" * 256}, {"properties": 1}, {"properties": {"headers": {"CC": "a"}}}):
        assert vhost.ask("amq.direct", body)[0] == 400
    stranger = accounts.add_user(vhost.server, tags="management")
    assert vhost.ask("amq.direct", {}, login=f"{stranger}:{accounts.PASSWORD}")[0] == 401
