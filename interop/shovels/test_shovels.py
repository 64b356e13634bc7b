"""Shovels on one server that keeps running: definitions, what they do to messages, and refusals."""

import json
import subprocess
import time
from urllib.request import Request, urlopen

import pytest

from harness import texts
from security.test_tls import pem, shared_server
from support import api
from support.accounts import PASSWORD, add_user, change, permit, url_of
from support.messages import fill
from support.metrics import metric
from support.nodes import at, read
from support.ports import free_port
from support.program import SECRET
from support.shovels import LOCAL, Shovel, arrive, definition, numbers_in
from support.waiting import wait_until

__all__ = ["pem", "shared_server"]
MEMORY = dict(durable=False)


@pytest.fixture
def server(shared_server):
    return shared_server


@pytest.fixture(params=["one transaction", "over TCP"])
def ends(request, server):
    """The URIs for both ways of moving."""
    return {"src_uri": LOCAL if request.param == "one transaction" else server.url}


@pytest.fixture(scope="module")
def other(shared_server):
    change(shared_server, "PUT", "vhosts", "other")
    permit(shared_server, "guest", "other")
    return "other"


def refusal(server, value, login="guest:guest"):
    status, reply = api.call(server, "PUT", "/api/parameters/shovel/%2f/bad", {"value": value}, login)
    assert status == 400 and SECRET not in reply["reason"], reply
    return reply["reason"]


@pytest.mark.parametrize("keys, cause", [
    ({"src-url": f"amqp://a:{SECRET}@127.0.0.1"}, "Unrecognised terms [src-url]"),
    ({"src-exchange": "x"}, "Cannot specify 'src-exchange' and 'src-queue'"),
    ({"dest-exchange": "x", "dest-queue": "q"}, "Cannot specify 'dest-exchange' and 'dest-queue'"),
    ({"ack-mode": "no-ack", "delete-after": 1}, "Cannot specify 'no-ack' and numerical"),
    ({"ack-mode": "never"}, "ack-mode should be one of"),
    ({"src-queue": 5}, "src-queue should be binary"),
    ({"dest-queue": "q" * 256}, "dest-queue should be binary"),
    ({"prefetch-count": "5"}, "prefetch-count should be a number"),
    ({"src-delete-after": -1}, "src-delete-after should be a number"),
    ({"src-predeclared": "true"}, "should be boolean"),
    ({"src-queue-args": {"x-max-length": "a"}}, "invalid arg 'x-max-length' in src-queue-args"),
    ({"src-consumer-args": 5}, "should be an object"),
    ({"publish-properties": {"headers": {}}}, "Unrecognised terms [headers]"),
    ({"dest-publish-properties": {"priority": 256}}, "priority should be a number"),
    ({"src-protocol": "local", "src-prefetch-count": 1}, "Unrecognised terms"),
    ({"dest-protocol": "amqp10", "dest-address": "q"}, "AMQP 1.0"),
    ({"src-uri": [LOCAL, 5]}, "should be a URI"),
    ({"dest-uri": f"http://a:{SECRET}@127.0.0.1"}, "not a valid URI"),
    ({"dest-uri": "amqp:///none"}, 'may not connect to vhost "none"'),
])
def test_a_wrong_definition_is_refused(server, keys, cause):
    assert cause in refusal(server, definition(src_queue="q") | keys)


def test_a_definition_needs_both_ends(server):
    assert "Must specify 'src-exchange' or 'src-queue'" in refusal(server, 5)
    assert 'Key "dest-uri" not found' in refusal(server, {"src-queue": "q", "src-uri": LOCAL})


@pytest.mark.parametrize("mode", ["on-confirm", "on-publish", "no-ack"])
def test_a_queue_moves_in_order(server, t, ends, mode):
    source, target = t.queue(**MEMORY), t.queue(**MEMORY)
    fill(t, source, range(300))
    before = metric(server, "pgque_amqp_shovel_forwarded_total")
    with Shovel(server, **ends, src_queue=source, dest_queue=target, ack_mode=mode, prefetch_count=20) as shovel:
        wait_until(lambda: shovel.status().get("forwarded") == 300)
        arrive(t, target, 300)
        assert metric(server, 'rabbitmq_shovel_dynamic{status="running"}') >= 1
    wait_until(lambda: t.counts(source) == (0, 0))
    assert numbers_in(t, target) == list(range(300))
    assert metric(server, "pgque_amqp_shovel_forwarded_total") == before + 300


def test_queues_are_declared_and_messages_marked(server, t, amqp, other):
    source, target, there = t.name(), t.name(), amqp(at(server, other))
    with Shovel(server, src_queue=source, src_queue_args={"x-queue-type": "quorum"}, src_consumer_name="mine",
                src_consumer_args={"x-priority": 3}, dest_uri="amqp://guest:guest@/other", dest_queue=target,
                dest_queue_args={"x-max-length": 9}, add_forward_headers=True, dest_add_timestamp_header=True,
                publish_properties={"app_id": "shovel", "priority": 4}) as shovel:
        status = shovel.reaches("running")
        assert status.pop("timestamp") and status.pop("node")
        assert status == dict(
            name=shovel.name, vhost="/", type="dynamic", state="running", blocked_status="running", forwarded=0,
            pending=0, remaining="unlimited", remaining_unacked="unlimited", src_uri=LOCAL, src_queue=source,
            src_protocol="amqp091", dest_uri="amqp:///other", dest_queue=target, dest_protocol="amqp091")
        (consumer,) = (queue := read(server, f"queues/%2f/{source}"))["consumer_details"]
        assert (queue["type"], consumer["consumer_tag"], consumer["arguments"]) == ("quorum", "mine", {"x-priority": 3})
        assert read(server, f"queues/other/{target}")["arguments"]["x-max-length"] == 9
        api.publish(server, "%2f", "amq.default", source, "one", properties={
            "app_id": "own", "type": "kept", "headers": {"a": 1, "x-shovelled": [{"shovel-name": "earlier"}]}})
        arrive(there, target, 1)
    properties = api.get(server, other, target)[1][0]["properties"]
    headers = properties.pop("headers")
    assert properties == {"app_id": "shovel", "priority": 4, "type": "kept"}
    assert 0 <= time.time() - headers.pop("x-shovelled-timestamp") < 3600
    assert headers == {"a": 1, "x-shovelled": [
        {"shovelled-by": read(server, "cluster-name")["name"], "shovel-type": "dynamic", "shovel-name": shovel.name,
         "shovel-vhost": "/", "src-uri": LOCAL, "dest-uri": "amqp:///other", "src-queue": source, "dest-queue": target},
        {"shovel-name": "earlier"}]}


@pytest.mark.parametrize("keys, key", [({}, "a.b"), ({"dest_exchange_key": "new"}, "new")])
def test_an_exchange_at_either_end(server, t, ends, keys, key):
    source, target = t.exchange("topic", **MEMORY), t.exchange("fanout", **MEMORY)
    queue = t.bind(t.queue(**MEMORY), target)
    with Shovel(server, **ends, src_exchange=source, src_exchange_key="a.*", dest_exchange=target, **keys) as shovel:
        shovel.reaches("running")
        t.send(source, "b.b", "no")
        t.send(source, "a.b", "yes")
        message = t.take(queue)
    assert (message.text, message.exchange, message.routing_key) == ("yes", target, key)


def test_without_a_destination_a_message_keeps_its_exchange_and_key(server, t, amqp, other):
    there = amqp(at(server, other))
    source, target = t.bind(t.queue(**MEMORY), "amq.direct", "k"), there.bind(there.queue(**MEMORY), "amq.direct", "k")
    t.send("amq.direct", "k", "one")
    with Shovel(server, src_queue=source, dest_protocol="local", dest_uri="amqp://127.0.0.1:1/other"):
        assert there.take(target).text == "one"


@pytest.mark.parametrize("limit, moved", [("queue-length", 30), (12, 12), (0, 0)])
def test_it_deletes_itself(server, t, ends, limit, moved):
    source, target = t.queue(**MEMORY), t.queue(**MEMORY)
    fill(t, source, range(30))
    Shovel(server, **ends, src_queue=source, dest_queue=target, src_delete_after=limit, src_prefetch_count=5).ends()
    assert (numbers_in(t, target), numbers_in(t, source)) == (list(range(moved)), list(range(moved, 30)))


def test_a_full_target_loses_and_doubles_nothing(server, t, ends):
    source, target = t.queue(), t.queue({"x-max-length": 7, "x-overflow": "reject-publish"})
    fill(t, source, range(20))
    with Shovel(server, **ends, src_queue=source, dest_queue=target) as shovel:
        shovel.reaches("blocked")
        assert t.counts(target)[0] == 7
        assert [t.take(target).text for _ in range(20)] == [f"{number}:" for number in range(20)]
    wait_until(lambda: t.counts(source) == (0, 0))
    t.holds(target)


def test_it_waits_for_what_is_missing(server, t, ends):
    source, exchange = t.name(), t.name()
    with Shovel(server, **ends, src_queue=source, src_predeclared=True, dest_exchange=exchange) as shovel:
        shovel.reaches("terminated", reason=f"source: NOT_FOUND - no queue '{source}'")
        t.put(t.queue({"x-queue-type": "quorum", "x-delivery-limit": 0}, source), "one", "two")
        shovel.reaches("terminated", reason=f"destination: NOT_FOUND - no exchange '{exchange}'")
        target = t.bind(t.queue(**MEMORY), spare := t.exchange("fanout", **MEMORY))
        t.exchange("fanout", exchange, arguments={"alternate-exchange": spare}, **MEMORY)
        assert texts([t.take(target), t.take(target)]) == ["one", "two"]


def test_deleted_queues_are_declared_again(server, t, ends):
    source, target = t.queue(**MEMORY), t.queue(**MEMORY)
    with Shovel(server, **ends, src_queue=source, dest_queue=target) as shovel:
        shovel.reaches("running")
        for queue in (source, target):
            t.ch.call("queue.delete", queue=queue)
            wait_until(lambda: t.status("queue", source) == 200)
        t.put(source, "kept")
        wait_until(lambda: t.status("queue", target) == 200)
        assert t.take(target).text == "kept"


def test_it_follows_its_definition_and_the_api(server, t):
    source, first, second = (t.queue(**MEMORY) for _ in range(3))
    shovel = Shovel(server, src_queue=source, dest_queue=first)
    t.put(source, "one")
    assert t.take(first).text == "one"
    shovel.define(src_queue=source, dest_queue=second)
    wait_until(lambda: shovel.status().get("dest_queue") == second)
    t.put(source, "two")
    wait_until(lambda: shovel.status().get("forwarded") == 1)
    assert t.take(second).text == "two"
    path = f"/api/shovels/vhost/%2f/{shovel.name}"
    assert api.call(server, "GET", path)[1]["value"] == definition(src_queue=source, dest_queue=second)
    assert shovel.name in [item["name"] for item in read(server, "shovels/%2f")]
    assert api.call(server, "DELETE", path + "/restart")[0] == 204
    wait_until(lambda: shovel.status().get("forwarded") == 0)
    assert api.call(server, "DELETE", path)[0] == 204
    assert not shovel.status()
    assert [api.call(server, *request)[0] for request in [
        ("GET", path), ("DELETE", path + "/restart"), ("GET", "/api/shovels/none"), ("GET", shovel.path)]] == [404] * 4
    wait_until(lambda: t.counts(source) == (0, 0))


def test_it_gives_up_without_a_reconnect_delay_until_it_is_restarted(server, t):
    source = t.name()
    with Shovel(server, src_queue=source, src_predeclared=True, dest_exchange="amq.fanout",
                reconnect_delay=0) as shovel:
        shovel.reaches("terminated", reason="its reconnect-delay is 0")
        t.queue(name=source, **MEMORY)
        api.call(server, "DELETE", f"/api/shovels/vhost/%2f/{shovel.name}/restart")
        shovel.reaches("running")


def test_it_tries_each_uri_and_verifies_tls(server, t, pem):
    source, target = t.queue(**MEMORY), t.queue(**MEMORY)
    secure = f"amqps://guest:guest@127.0.0.1:{server.tls_port}"
    t.put(source, "one")
    with Shovel(server, src_queue=source, dest_queue=target, dest_uri=secure) as shovel:
        shovel.reaches("terminated", reason="certificate")
        shovel.define(src_queue=source, dest_queue=target,
                      dest_uri=[f"amqp://127.0.0.1:{free_port()}", f"{secure}?cacertfile={pem / 'ca.crt'}"])
        assert t.take(target).text == "one"
        assert shovel.status()["dest_uri"] == f"amqps://127.0.0.1:{server.tls_port}"


@pytest.mark.parametrize("is_local", [True, False])
def test_no_password_is_shown(server, t, is_local):
    uri = f"amqp://guest:{SECRET}@" if is_local else url_of(server, password=SECRET)
    with Shovel(server, src_queue="q", dest_uri=uri) as shovel:
        status = shovel.reaches("terminated", reason="ACCESS_REFUSED")
        request = Request(f"{server.http_url}/metrics/per-object", headers={"Authorization": "Basic Z3Vlc3Q6Z3Vlc3Q="})
        with urlopen(request) as reply:
            metrics = reply.read().decode()
        assert f'pgque_amqp_shovel_state{{vhost="/",shovel="{shovel.name}",status="terminated"}} 1' in metrics
        shown = json.dumps([status, read(server, f"shovels/vhost/%2f/{shovel.name}")])
        assert SECRET not in shown + metrics + server.log


def test_a_local_uri_gives_no_more_than_on_rabbitmq(server, t, other):
    login = f"{add_user(server, tags='policymaker')}:{PASSWORD}"
    elsewhere = definition(src_queue="q", src_uri=[LOCAL, "amqp://guest@/other"])
    assert "may not connect" in refusal(server, elsewhere, login)
    assert api.call(server, "GET", "/api/shovels", login=login)[0] == 401
    with Shovel(server, login=login, src_queue="q", dest_protocol="local",
                dest_uri=f"amqp://{add_user(server, vhost=other)}@127.0.0.1:1/other") as shovel:
        shovel.reaches("terminated", reason="ACCESS_REFUSED")
    permit(server, reader := add_user(server), read="^$")
    assert "another user" in refusal(server, definition(src_queue="q", src_uri=f"amqp://{reader}@"), login)
    with Shovel(server, src_uri=f"amqp://{reader}@", src_queue=t.queue(**MEMORY)) as shovel:
        shovel.reaches("terminated", reason=f"refused for user '{reader}'")
        watcher = f"{add_user(server, tags='monitoring', vhost=other)}:{PASSWORD}"
        assert api.call(server, "GET", "/api/shovels", login=watcher) == (200, [])
        assert {"none", reader} <= {item["user"] for item in read(server, "connections")}
        assert api.call(server, "GET", "/api/connections", login=login) == (200, [])


def test_it_logs_in_by_the_certificate_and_encrypted_key_that_its_uri_names(server, t, pem):
    source, target = t.queue(**MEMORY), t.queue(**MEMORY)
    add_user(server, "CN=zoë,O=Shop\\, Inc")
    subprocess.run(["openssl", "pkey", "-in", "client.key", "-aes128", "-passout", f"pass:{SECRET}", "-out", "locked.key"],
                   cwd=pem, check=True)
    uri = (f"amqps://127.0.0.1:{server.tls_port}?auth_mechanism=external&cacertfile={pem / 'ca.crt'}"
           f"&certfile={pem / 'client.crt'}&keyfile={pem / 'locked.key'}")
    t.put(source, "one")
    with Shovel(server, src_queue=source, dest_queue=target, dest_uri=uri) as shovel:
        shovel.reaches("terminated", reason="cannot use certfile and keyfile")
        shovel.define(src_queue=source, dest_queue=target, dest_uri=f"{uri}&password={SECRET}")
        assert t.take(target).text == "one"
        assert SECRET not in json.dumps(shovel.status()) + server.log
