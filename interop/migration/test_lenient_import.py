"""Definitions that RabbitMQ imports though no client could declare them, and --skip-unsupported."""

import base64
import hashlib
import json

import pytest

from migration.test_definitions import binding, check, exported, post, shop, with_verdict
from support import accounts, api
from support.program import run


def operator_policy(**fields):
    value = {"pattern": "", "priority": 0, "apply-to": "queues", "definition": {"max-length": 1}} | fields
    return {"component": "operator_policy", "name": "o", "value": value}


@pytest.mark.parametrize("kind, item, note", [
    ("queues", {"name": "orders"}, "the first counts"),
    ("queues", {"name": "a\r\nb"}, "line breaks"),
    ("queues", {"name": ""}, "left out"),
    ("queues", {"name": "q", "type": None}, ""),
    ("queues", {"name": "q", "type": "rabbit_quorum_queue"}, "replicas"),
    ("queues", {"name": "q", "arguments": {"x-queue-leader-locator": "min-masters"}}, "dropped"),
    ("exchanges", {"name": "x", "type": "direct", "durable": "true", "internal": None}, ""),
    ("queues", {"name": "q", "durable": False, "arguments": {"x-queue-type": "quorum"}}, "left out"),
    ("queues", {"name": "q", "auto_delete": True, "type": "stream"}, "left out"),
    ("global_parameters", {"name": "mqtt_port_to_vhost_mapping", "value": {"1883": "/"}}, "left out"),
    ("exchanges", {"name": "amq.direct"}, "comes with it"),
    ("exchanges", {"name": "x", "type": "direct", "arguments": {"alternate-exchange": None}}, "dropped"),
    ("bindings", binding("events", "orders", routing_key=None), ""),
    ("bindings", binding("", "orders", routing_key="other"), "left out"),
    ("bindings", binding("amq.rabbitmq.log", "orders"), "left out"),
    ("policies", {"name": "p", "pattern": r"[\w-.]", "definition": {"expires": 10**12}}, "ten years"),
    ("policies", {"name": "p", "pattern": "", "priority": 1.5, "definition": {"expires": 1}}, "fraction"),
    ("parameters", operator_policy(definition={"message-ttl": 10**13}), "ten years"),
    ("parameters", operator_policy(priority=1.5), "fraction"),
    ("parameters", operator_policy(definition={"ha-mode": "all"}), "no effect"),
    ("global_parameters", {"name": "g"}, "left out"),
    ("vhosts", {"name": "v", "limits": {"max-exchanges": 1}}, "limits are dropped"),
    ("vhosts", {"name": "v", "metadata": {"default_queue_type": ""}}, ""),
    ("users", {"name": "u", "password_hash": "eHh4eHh4", "hashing_algorithm": "SHA256"}, "no password logs in"),
])
def test_check_accepts_what_rabbitmq_does(kind, item, note):
    _, before = check(shop())
    status, findings = check(shop(**{kind: [item]}))
    (added,) = (each for each in findings if each not in before)
    assert status == 0 and note in added["note"]


def test_a_policy_is_no_parameter_as_on_rabbitmq():
    status, findings = check(shop(parameters=[operator_policy() | {"component": "policy"}]))
    assert status == 1 and list(with_verdict(findings, "blocks")) == [("parameter", "o")]


def test_an_unknown_section_is_passed_over():
    status, findings = check(shop() | {"comments": ["by the platform team"]})
    assert status == 0 and ("section", "comments") in with_verdict(findings, "differs")


def test_the_first_of_a_repeated_key_counts(server):
    value = r'''{"a": [1, -2.5e1,true,null, {}, [[]], "é,:]}\""], "b":{"c":1,"\u0063":2}, "a": 0}'''
    text = ' {"global_parameters": [{"name": "%s", "value": %s, "name": "x"}],\r\n"global_parameters": []}\n'
    assert run("import", "-", "--url", server.http_url, stdin=text % ("file", value)).returncode == 0
    assert api.call(server, "POST", "/api/definitions", (text % ("body", value)).encode())[0] == 204
    for name in ("file", "body"):
        assert api.call(server, "GET", f"/api/global-parameters/{name}")[1]["value"] == {
            "a": [1, -25, True, None, {}, [[]], 'é,:]}"'], "b": {"c": 1}}


def test_odd_users_and_patterns_work_as_on_rabbitmq(server, amqp):
    old_hash = base64.b64encode(b"salt" + hashlib.md5(b"salt" + accounts.PASSWORD.encode()).digest()).decode()
    names = [f"team.billing.europe.invoices.credit-notes.awaiting-approval.{number}" for number in range(300)]
    rights = {"vhost": "/", "configure": "|".join(f"^{name}$" for name in names), "write": r"[\w-.]", "read": ""}
    document = {
        "users": [{"name": "broken", "password_hash": "eHh4eHh4"}, {"name": "old", "tags": "monitoring"},
                  {"name": "old", "password_hash": old_hash + "\n", "tags": "management"}],
        "permissions": [rights | {"user": name} for name in ("broken", "old")]}
    result = run("import", "-", "--url", server.http_url, stdin=json.dumps(document))
    assert result.returncode == 0 and "user 'broken': no password logs in" in result.stderr
    assert "user 'broken'" in server.log
    assert not any(accounts.logs_in(server, "broken", password) for password in ("", "xxxxxx", "xx"))
    login = f"old:{accounts.PASSWORD}"
    assert [api.call(server, "PUT", f"/api/queues/%2F/{name}", {}, login)[0]
            for name in (names[-1], names[-1] + "0")] == [201, 401]


def test_what_blocks_is_skipped_with_what_depends_on_it(server):
    assert post(server, shop())[0] == 204
    wanted = exported(server)
    assert api.call(server, "DELETE", "/api/vhosts/shop%2Feu")[0] == 204
    rights = {"user": "guest", "configure": "", "write": ".*", "read": ".*"}
    document = shop(
        exchanges=[{"name": "jms", "type": "x-jms-topic"}], bindings=[binding("jms", "orders")],
        vhosts=[{"name": "own", "database": "dbname=own"}], queues=[{"vhost": "own", "name": "inside"}],
        permissions=[rights], topic_permissions=[rights | {"exchange": "events", "write": "("}])
    assert post(server, document)[0] == 400
    result = run("import", "-", "--skip-unsupported", "--url", server.http_url, stdin=json.dumps(document))
    assert result.returncode == 0, result.stderr
    assert all(name in result.stdout for name in ("jms -> orders", "inside", "any routing key", "left out: 6"))
    assert exported(server) == wanted
    assert post(server, shop(), "?skip-unsupported=true") == (200, {"skipped": []})
    assert post(server, {"queues": {}}, "?skip-unsupported=true")[0] == 400
