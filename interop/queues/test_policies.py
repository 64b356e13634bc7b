"""Policies, set over HTTP."""

import pytest

from cases_ext import deaths, forward_to
from harness import texts
from support import api
from support.restarts import either_end, restarted

PATH = "/api/policies/%2f/"
VALID = {"pattern": "^nothing$", "definition": {"max-length": 1}}


@pytest.fixture
def policy(t, shared_server):
    """Sets a policy for this test's names, unless it is given a pattern."""
    def put(definition, name="only", pattern=None, **fields):
        api.set_policy(shared_server, f"{t.id}-{name}", pattern or t.id, definition, **fields)
    return put


def kept_of_five(t, queue):
    for body in "abcde":
        t.offer("", queue, body)
    return "".join(texts(t.drain(queue)))


def test_put_get_list_and_delete(server):
    path = PATH + "caf%C3%A9%2F'1"
    stored = VALID | {"vhost": "/", "name": "café/'1", "apply-to": "all", "priority": 0}
    assert api.call(server, "PUT", path, VALID) == (201, None)
    assert api.call(server, "GET", path) == (200, stored)
    assert api.call(server, "PUT", path, VALID | {"priority": -3}) == (204, None)
    for listing in ("/api/policies", "/api/policies/%2f"):
        assert api.call(server, "GET", listing) == (200, [stored | {"priority": -3}])
    assert [api.call(server, method, path)[0] for method in ("DELETE", "DELETE", "GET")] == [204, 404, 404]
    assert api.call(server, "PUT", "/api/policies/missing/name", VALID)[0] == 404


@pytest.mark.parametrize("login", [None, "guest:wrong", "nobody:guest"])
def test_a_change_needs_a_login(shared_server, login):
    assert api.call(shared_server, "PUT", PATH + "intruder", VALID, login)[0] == 401
    assert api.call(shared_server, "GET", PATH + "intruder")[0] == 404


@pytest.mark.parametrize("body, cause", [
    (b"{", "JSON"),
    ([], "object"),
    ({"definition": {"max-length": 1}}, "pattern"),
    ({"pattern": "a"}, "definition"),
    (VALID | {"pattern": "("}, "regular expression"),
    (VALID | {"priority": "1"}, "priority"),
    (VALID | {"apply-to": "bindings"}, "apply-to"),
    (VALID | {"definition": {}}, "definition"),
    (VALID | {"definition": {"federation-upstream-pattern": "("}}, "regular expression"),
    (VALID | {"definition": {"federation-upstream": "a", "federation-upstream-set": "all"}}, "together"),
    *((VALID | {"definition": {key: value}}, key) for key, value in [
        ("max-length", -1), ("max-length", "1"), ("message-ttl", 1.5), ("expires", 0),
        ("overflow", "drop-tail"), ("dead-letter-exchange", 1), ("dead-letter-routing-key", "k" * 256),
        ("federation-upstream-set", 1), ("federation-upstream-pattern", 1), ("no-such-key", 1),
        ("ha-params", 1e300), ("ha-params", [1e300])]),
])
def test_an_invalid_policy_is_refused_with_its_cause(shared_server, body, cause):
    status, reply = api.call(shared_server, "PUT", PATH + "invalid", body)
    assert status == 400 and cause in reply["reason"]
    assert api.call(shared_server, "GET", PATH + "invalid")[0] == 404


def test_a_pattern_matches_anywhere_in_the_name_unless_anchored(t, policy):
    policy({"max-length": 1}, pattern=rf"{t.id}\.\d+$")
    assert kept_of_five(t, t.queue(name=f"jobs.{t.id}.12")) == "e"
    assert kept_of_five(t, t.queue(name=f"{t.id}.12.other")) == "abcde"


def test_only_the_highest_priority_applies(t, policy, shared_server):
    queue = t.queue()
    policy({"max-length": 3}, "high", priority=10)
    policy({"max-length": 1, "overflow": "reject-publish"}, "low", priority=9)
    assert kept_of_five(t, queue) == "cde"
    api.delete_policy(shared_server, f"{t.id}-high")
    assert kept_of_five(t, queue) == "a"
    api.delete_policy(shared_server, f"{t.id}-low")
    assert kept_of_five(t, queue) == "abcde"


@pytest.mark.parametrize("apply_to, expected", [
    ("all", "classic quorum exchange"), ("queues", "classic quorum"), ("exchanges", "exchange"),
    ("classic_queues", "classic"), ("quorum_queues", "quorum"), ("streams", "")])
def test_apply_to(t, policy, apply_to, expected):
    spare = t.exchange("fanout")
    caught, exchange = t.bound(spare), t.exchange()
    policy({"max-length": 1, "alternate-exchange": spare}, apply_to=apply_to)
    found = [type for type in ("classic", "quorum") if kept_of_five(t, t.queue({"x-queue-type": type})) == "e"]
    t.send(exchange, "", "exchange")
    assert found + texts(t.drain(caught)) == expected.split()


@pytest.mark.parametrize("type, key, applies", [
    ("classic", {"delivery-limit": 3}, False), ("quorum", {"delivery-limit": 3}, True),
    ("classic", {"dead-letter-strategy": "at-least-once"}, False),
    ("classic", {"max-in-memory-length": 1}, False),
    ("quorum", {"queue-mode": "lazy"}, False), ("classic", {"queue-mode": "lazy"}, True),
    ("classic", {"ha-mode": "nodes", "ha-params": ["a", "b"]}, True)])
def test_a_key_that_the_queues_type_lacks_leaves_it_to_the_next_policy(t, policy, type, key, applies):
    policy({"max-length": 1} | key, "high", priority=1)
    policy({"max-length": 3}, "low")
    assert kept_of_five(t, t.queue({"x-queue-type": type})) == ("e" if applies else "cde")


@pytest.mark.parametrize("argument, kept", [(1, "e"), (3, "de")])
def test_the_lower_of_two_numbers_counts(t, policy, argument, kept):
    policy({"max-length": 2})
    assert kept_of_five(t, t.queue({"x-max-length": argument})) == kept


@pytest.mark.parametrize("type, kept", [("classic", "de"), ("quorum", "ab")])
def test_overflow_follows_the_argument_but_for_quorum_queues_the_policy(t, policy, type, kept):
    policy({"max-length": 2, "overflow": "reject-publish"})
    assert kept_of_five(t, t.queue({"x-queue-type": type, "x-overflow": "drop-head"})) == kept


def test_the_arguments_dead_letter_route_wins(t, policy):
    own, other = t.queue(), t.queue()
    queue = t.queue(forward_to(own))
    policy({"max-length": 0, "dead-letter-routing-key": other}, pattern=f"^{queue}$")
    t.put(queue, "one")
    t.settles(own, "one")


@pytest.mark.parametrize("kind", ["durable", "exclusive"])
def test_a_length_limit_applies_to_messages_that_are_already_there(amqp, shared_server, policy, kind):
    t = amqp(shared_server, kind)
    queue, dead = t.queue(), t.queue()
    t.put(queue, "old")
    policy({"max-length": 0, "dead-letter-exchange": "", "dead-letter-routing-key": dead}, pattern=f"^{queue}$")
    assert deaths(t.take(dead)) == [(queue, "maxlen", 1)]
    t.queue(name=queue)  # a policy is no argument, so the redeclare still matches


def test_a_consumer_timeout_applies_to_messages_that_are_already_out(t, policy):
    queue, channel = t.queue(), t.channel()
    t.put(queue, "slow")
    t.hold(queue, 1, channel)
    policy({"consumer-timeout": 1})
    channel.closed_with(406, None)


def test_expires_applies_to_a_queue_that_is_already_there(t, policy):
    exchange = t.exchange(auto_delete=True)
    queue = t.bound(exchange)
    policy({"expires": 1})
    t.vanishes("exchange", exchange)  # asking for the queue would renew it
    assert t.status("queue", queue) == 404


@either_end
def test_policies_and_their_removal_survive(amqp, server, how):
    t = amqp(server)
    limited, freed, expiring, dead = t.queue(), t.queue(), t.queue({"x-message-ttl": 30}), t.queue()
    api.set_policy(server, "limited", f"^{limited}$", {"max-length": 2})
    api.set_policy(server, "freed", f"^{freed}$", {"max-length": 2})
    api.set_policy(server, "dead", f"^{expiring}$", {"dead-letter-exchange": "", "dead-letter-routing-key": dead})
    api.delete_policy(server, "freed")
    t.put(expiring, "due while the server is down")
    t = amqp(restarted(server, how, t))
    assert [kept_of_five(t, queue) for queue in (limited, freed)] == ["de", "abcde"]
    assert t.take(dead).text == "due while the server is down"
