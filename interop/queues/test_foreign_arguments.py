"""Arguments of RabbitMQ 4.3 and LavinMQ are obeyed, or named in the log and by `check`."""

import json

from support.api import set_policy
from support.program import run

OF_BOTH = {"x-message-deduplication": "yes"}
OF_QUEUE = OF_BOTH | {"x-consumer-disconnected-timeout": 1000}
OF_EXCHANGE = OF_BOTH | {"x-alternate-exchange": "other", "x-algorithm": "jump", "x-match": "any"}
OF_CONSUMER = {"x-stream-automatic-offset-tracking": "true", "x-filter-match-type": "all",
               "x-consumer-timeout": "soon", "x-stream-filter": "red", "x-stream-match-unfiltered": True}
POLICY_KEY = "consumer-disconnected-timeout"


def test_the_log_names_them_at_first_use_and_at_each_start_without_a_flood(server, amqp):
    t = amqp(server)
    queue, exchange = t.queue(OF_QUEUE), t.exchange(arguments=OF_EXCHANGE)
    set_policy(server, "grace", f"^{queue}$", {POLICY_KEY: 1000})
    quiet = t.queue({"x-message-deduplication": False, "x-consumer-timeout": 60000})
    for _ in range(2):
        t.queue(OF_QUEUE, queue)
        t.ch.call("basic.consume", queue=queue, arguments=OF_CONSUMER)
    for _ in range(50):
        t.queue(OF_BOTH, exclusive=True)
    stored = [f"{name} of queue '{queue}' in vhost '/' has no effect" for name in OF_QUEUE]
    stored += [f"{name} of exchange '{exchange}'" for name in OF_EXCHANGE]
    stored += [f"{POLICY_KEY} of the policy of queue '{queue}'"]
    server.stop()
    for line in stored + [f"{name} of a consumer of queue '{queue}'" for name in OF_CONSUMER]:
        assert server.log.count(f"warning {line}") == 1, line
    assert server.log.count("warning x-message-deduplication of") == 20 and "no more uses of x-message-deduplication" in server.log
    assert f"'{quiet}'" not in server.log
    earlier = server.log
    amqp(server.start()).counts(queue)
    assert all(line in server.log.removeprefix(earlier) for line in stored)


def test_check_names_them():
    document = {"vhosts": [{"name": "/"}],
                "queues": [{"vhost": "/", "name": "q", "arguments": OF_QUEUE}],
                "exchanges": [{"vhost": "/", "name": "x", "type": "headers", "arguments": OF_EXCHANGE}],
                "policies": [{"vhost": "/", "name": "p", "pattern": "", "definition": {POLICY_KEY: 1}}]}
    result = run("check", "-", "--json", stdin=json.dumps(document))
    notes = {each["name"]: each["note"] for each in json.loads(result.stdout) if each["verdict"] == "differs"}
    assert result.returncode == 0
    for item, names in ("q", OF_QUEUE), ("x", OF_EXCHANGE), ("p", [POLICY_KEY]):
        assert all(f"{name} has no effect" in notes[item] for name in names)


def test_a_consumers_timeout_replaces_the_queues(t):
    queue = t.queue({"x-consumer-timeout": 3600000})
    t.put(queue, "slow")
    channel = t.channel()
    channel.call("basic.consume", queue=queue, arguments={"x-consumer-timeout": 20})
    channel.expect("basic.deliver")
    assert "Timeout value used: 20 ms" in channel.expect("channel.close").reply_text
    channel.send("channel.close-ok")
    t.settles(queue, "slow*")


def test_any_exchange_can_delay(t, shared_database):
    exchange = t.exchange(arguments={"x-delayed-exchange": True})
    queue = t.bound(exchange, "key")
    t.send(exchange, "key", "a", headers={"x-delay": 20})
    assert t.take(queue).headers == {"x-delay": -20}
    publish = """select pgque_amqp.publish(%s, 'key', 'b', '{"headers": {"x-delay": 30}}')"""
    assert shared_database.value(publish, exchange) is None
    assert t.take(queue).headers == {"x-delay": -30}
    t.bind(queue, plain := t.exchange(arguments={"x-delayed-exchange": False}), "key")
    assert shared_database.value(publish, plain) == 1


def test_a_hash_exchange_can_hash_on_a_header(t):
    exchange = t.exchange("x-consistent-hash", arguments={"x-hash-on": "h"})
    queues = [t.bound(exchange, "1") for _ in range(3)]
    for number in range(12):
        t.send(exchange, str(number), "m", headers={"h": "same"})
    assert sorted(t.counts(queue)[0] for queue in queues) == [0, 0, 12]
