"""Operator policies, beside policies and arguments."""

import pytest

from support import api
from support.accounts import PASSWORD, add_user, change
from support.nodes import read

PATH = "/api/operator-policies/%2f/"
VALID = {"pattern": "^nothing$", "definition": {"max-length": 1}}


@pytest.fixture
def operate(t, shared_server):
    def put(definition, name="only", **fields):
        change(shared_server, "PUT", "operator-policies", "/", f"{t.id}-{name}", pattern=t.id,
               definition=definition, **fields)
    return put


def kept_of_five(t, queue):
    t.offer("", queue, *"abcde")
    return "".join(message.text for message in t.drain(queue))


def test_it_is_a_parameter_that_only_an_administrator_changes(shared_server):
    value = VALID | {"apply-to": "all", "priority": 0}
    stored = value | {"vhost": "/", "name": "o"}
    maker = f"{add_user(shared_server, tags='policymaker')}:{PASSWORD}"
    assert [api.call(shared_server, "PUT", PATH + "o", stored)[0] for _ in range(2)] == [201, 204]
    assert api.call(shared_server, "GET", PATH + "o") == (200, stored)
    assert stored in api.call(shared_server, "GET", "/api/operator-policies", login=maker)[1]
    assert read(shared_server, "parameters/operator_policy/%2f/o")["value"] == value
    for path in PATH + "o", "/api/parameters/operator_policy/%2f/o":
        assert api.call(shared_server, "PUT", path, VALID | {"value": VALID}, maker)[0] == 401
        assert api.call(shared_server, "DELETE", path, login=maker)[0] == 401
    assert [api.call(shared_server, method, PATH + "o")[0] for method in ("DELETE", "DELETE", "GET")] \
        == [204, 404, 404]


@pytest.mark.parametrize("unfit", [
    {"definition": {"dead-letter-exchange": "x"}}, {"definition": {"pgque-mode": "shared"}}, {"definition": {}},
    {"definition": {"max-length": -1}}, {"pattern": "("}, {"priority": "1"}])
def test_an_unfit_one_is_refused(shared_server, unfit):
    assert api.call(shared_server, "PUT", PATH + "unfit", VALID | unfit)[0] == 400


@pytest.mark.parametrize("operator, policy, argument", [(2, 3, 4), (3, 2, 4), (4, 3, 2)])
def test_the_lowest_limit_counts(t, shared_server, operate, operator, policy, argument):
    queue = t.queue({"x-max-length": argument})
    operate({"max-length": operator})
    api.set_policy(shared_server, t.id, t.id, {"max-length": policy, "dead-letter-exchange": "none"})
    assert kept_of_five(t, queue) == "de"
    shown = read(shared_server, f"queues/%2f/{queue}")
    assert (shown["policy"], shown["operator_policy"]) == (t.id, f"{t.id}-only")
    assert shown["effective_policy_definition"] == {"max-length": min(operator, policy),
                                                    "dead-letter-exchange": "none"}


def test_the_operators_overflow_counts(t, shared_server, operate):
    api.set_policy(shared_server, t.id, t.id, {"max-length": 2, "overflow": "drop-head"})
    operate({"overflow": "reject-publish"})
    assert kept_of_five(t, t.queue()) == "ab"


@pytest.mark.parametrize("operator, policy", [(-1, 3), (3, -1)])
def test_no_delivery_limit_yields_to_one(t, shared_server, operate, operator, policy):
    api.set_policy(shared_server, t.id, t.id, {"delivery-limit": policy})
    operate({"delivery-limit": operator})
    queue = t.queue({"x-queue-type": "quorum"})
    assert read(shared_server, f"queues/%2f/{queue}")["delivery_limit"] == 3


def test_the_highest_that_fits_the_type_applies_until_it_is_deleted(t, shared_server, operate):
    queue = t.queue()
    operate({"max-length": 1}, "a", priority=9)
    operate({"max-length": 3}, "b", priority=10)
    operate({"max-length": 2, "delivery-limit": 1}, "c", priority=11)
    assert kept_of_five(t, queue) == "cde"
    for name in "ab":
        change(shared_server, "DELETE", "operator-policies", "/", f"{t.id}-{name}")
    assert kept_of_five(t, queue) == "abcde"
    assert read(shared_server, f"queues/%2f/{queue}")["operator_policy"] is None


def test_it_holds_for_what_sql_publishes_while_no_server_runs(server, database, amqp):
    queue = amqp(server).queue()
    change(server, "PUT", "operator-policies", "/", "short", pattern="", definition={"max-length": 2})
    server.kill()
    for body in "abcde":
        database.execute("select pgque_amqp.publish('', %s, %s::text)", queue, body)
    t = amqp(server.start())
    t.reaches(queue, 2)
    assert [message.text for message in t.drain(queue)] == ["d", "e"]


def test_an_export_sets_the_keys_of_rabbitmq_3_apart(shared_server):
    value = {"pattern": "^old$", "definition": {"ha-mode": "all"}, "priority": 0, "apply-to": "queues"}
    change(shared_server, "PUT", "parameters", "operator_policy", "/", "old", value=value)
    [exported] = [item for item in read(shared_server, "definitions")["parameters"] if item["name"] == "old"]
    assert exported["value"] == value | {"definition": {"queue-version": 2}}
    change(shared_server, "DELETE", "operator-policies", "/", "old")
    assert api.call(shared_server, "POST", "/api/definitions", {"parameters": [exported]}) == (204, None)
    assert read(shared_server, "parameters/operator_policy/%2f/old")["value"] == value
