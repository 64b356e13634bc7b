"""Servers that share a database look like one broker."""

import importlib
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPSConnection
from types import SimpleNamespace

import pytest

import harness
from conformance import run
import wire
from support import api
from support.accounts import PASSWORD, add_user, change, logs_in, permit, url_of
from support.bridge import Bridge
from support.messages import numbered
from support.nodes import at, owner_of, read
from support.ports import free_port
from support.server import Server
from support.waiting import PATIENCE, wait_until
from security.test_tls import dial, over, pem, start

__all__ = ["dial", "pem"]  # fixtures

SERVER_HEADER = b"PGQA\0\0\0\1"


@pytest.fixture(scope="module")
def owner(shared_server):
    return shared_server


@pytest.fixture(scope="module")
def relay(owner, shared_database):
    with Server(shared_database.conninfo) as second:
        assert owner_of("/", second.start(), owner) is owner
        wait_until(lambda: len(read(owner, "nodes")) == 2, "the owner to know the other")
        yield second


def test_conformance_cases_pass_through_a_relay(relay):
    groups = ("core", "lifecycle", "ext")
    for group in groups:
        importlib.import_module(f"cases_{group}")
    cases = [case for case in harness.CASES if case.group in groups][::9]
    with ThreadPoolExecutor(12) as pool:
        problems = pool.map(lambda case: run.run(case, relay.url)[0], cases)
    assert len(cases) > 20
    assert {case.name: problem for case, problem in zip(cases, problems) if problem} == {}


def test_large_messages_pass_through_a_relay(relay, amqp):
    t, bodies = amqp(relay), [numbered(1, size) for size in (0, 65536, 12 << 20, 10)]
    t.put(queue := t.queue(durable=False), *bodies)
    t.holds(queue, *bodies)


def test_a_relayed_bridge_keeps_the_order_after_a_refusal(relay, server, amqp):
    old, new = amqp(server), amqp(relay)
    queue = new.queue({"x-max-length-bytes": 1000, "x-overflow": "reject-publish"}, name=old.queue())
    bodies = [f"{number}:".ljust(900 if number == 100 else 4) for number in range(150)]
    old.put(queue, *bodies)
    with Bridge(server.url, relay.url, "--queue", queue) as bridge:
        bridge.says("the target nacks")
        assert [new.take(queue).text for _ in bodies] == bodies


def test_a_relayed_consumer_that_stops_reading_slows_only_itself(relay, amqp):
    t, reader = amqp(relay), amqp(relay)
    bodies, queue = [numbered(n, 100_000) for n in range(300)], t.queue(durable=False)
    reader.conn.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    reader.ch.consume(queue, no_ack=True)
    t.put(queue, *bodies)
    assert t.counts(queue)[0] > 0
    assert harness.texts(reader.ch.deliveries(len(bodies))) == bodies


def test_an_exclusive_queue_is_locked_on_every_server_and_goes_with_its_client(owner, relay, amqp):
    holder, other = amqp(relay, "exclusive"), amqp(owner)
    queue = holder.queue()
    assert other.status("queue", queue) == 405
    holder.conn.drop()
    other.vanishes("queue", queue)


def test_a_relayed_client_keeps_its_address(owner, relay, amqp, monkeypatch):
    own = subprocess.run(["hostname", "-I"], capture_output=True, text=True).stdout.split()
    if not (source := next((address for address in own if "." in address), None)):
        pytest.skip("this machine has no IPv4 address but loopback")
    user, connect = add_user(owner), socket.create_connection
    with monkeypatch.context() as patch:
        patch.setattr(socket, "create_connection",
                      lambda address, *_: connect(address, PATIENCE, (source, 0)))
        assert not logs_in(relay, "guest", "guest")
        connection = amqp(SimpleNamespace(url=url_of(relay, user, PASSWORD))).conn
    (shown,) = [each for each in read(owner, "connections") if each["user"] == user]
    assert (shown["peer_host"], shown["peer_port"]) == connection.sock.getsockname()
    assert shown["port"] == relay.port


def test_edits_hold_on_every_server_when_the_call_returns(owner, relay, amqp):
    for here, there in ((owner, relay), (relay, owner)):
        user = add_user(here)
        client = amqp(SimpleNamespace(url=url_of(there, user, PASSWORD)))
        queue = client.queue()
        api.set_policy(here, "short", f"^{queue}$", {"max-length": 1})
        assert [policy["pattern"] for policy in read(there, "policies")] == [f"^{queue}$"]
        client.put(queue, "old", "new")
        client.holds(queue, "new")
        permit(here, user, configure="")
        client.refuses(403, "queue.declare", queue=client.name())
        change(here, "DELETE", "users", user)
        assert not logs_in(there, user)
        assert client.conn.control.expect("connection.close").reply_code == 320


def test_the_api_shows_every_vhost_from_any_server(owner, relay, amqp):
    change(owner, "PUT", "vhosts", "far")
    assert owner_of("far", owner, relay) is relay
    clients = {"%2f": amqp(at(relay, "/")), "far": amqp(at(owner, "far"))}
    for client in clients.values():
        client.queue(name="seen")
    for server in (owner, relay):
        for vhost in clients:
            assert api.publish(server, vhost, "amq.default", "seen", "x") == (200, {"routed": True})
            assert [each["payload"] for each in api.get(server, vhost, "seen", "ack_requeue_false")[1]] == ["x"]
            route = f"/api/pgque/exchanges/{vhost}/amq.default/route"
            assert api.call(server, "POST", route, {"routing_key": "seen"})[1]["queues"] == ["seen"]
            assert read(server, f"pgque/access/{vhost}/seen")["read"]
        assert api.call(server, "GET", "/api/queues/far/absent")[0] == 404
        page = read(server, "queues?name=seen&page=1&page_size=5&sort=vhost&sort_reverse=true")
        assert [each["vhost"] for each in page["items"]] == ["far", "/"]
        assert read(server, "overview")["object_totals"]["queues"] == len(read(server, "queues"))
        assert {each["vhost"] for each in read(server, "connections")} == {"/", "far"}
        assert len({node["name"] for node in read(server, "nodes")}) == 2
        assert {"/", "far"} == {each["vhost"] for each in read(server, "definitions")["queues"]}
    (far,) = read(owner, "vhosts/far/connections")
    change(owner, "DELETE", "connections", far["name"])
    assert clients["far"].conn.control.expect("connection.close").reply_code == 320
    change(owner, "DELETE", "vhosts", "far")
    assert [each["name"] for each in read(relay, "vhosts")] == ["/"]


def test_a_caller_with_a_wrong_proof_is_told_nothing(owner):
    request = b'{"kind":"call","method":1,"uri":"/api/users","trusted":true}'
    for reflects in (False, True):
        with socket.create_connection((owner.host, owner.port), PATIENCE) as caller:
            caller.sendall(SERVER_HEADER + bytes(32))
            answer = caller.makefile("rb")
            proof = answer.read(64)[32:]
            caller.sendall((proof if reflects else bytes(32)) + len(request).to_bytes(4, "big") + request)
            assert answer.read() == b""
    assert owner.log.count("does not know this database's secret") == 2


def test_servers_with_different_secrets_do_not_link(make_server, database, amqp):
    make_server().start()
    database.execute("update pgque_amqp.server set secret = sha256(secret)")
    second = make_server("--handshake-timeout", "300ms").start()
    with pytest.raises((wire.Failure, OSError)):
        amqp(second).connect()
    assert "does not know this database's secret" in second.log


def test_servers_link_over_tls_though_clients_need_certificates(make_server, pem, dial):
    https = free_port()
    first = start(make_server("--tls-client-cert", "required", "--https", f"127.0.0.1:{https}"), pem)
    second = start(make_server("--tls-client-cert", "required"), pem)
    t, bodies = over(dial(second, "client")), [numbered(1, size) for size in (0, 16384, 3 << 20)]
    t.put(queue := t.queue(exclusive=True), *bodies)
    t.holds(queue, *bodies)
    assert [(each["ssl"], each["peer_cert_issuer"]) for each in read(second, "connections")] == [(True, "CN=ca")]
    t.conn.close()

    as_server = ssl.create_default_context(cafile=pem / "ca.crt")
    as_server.set_alpn_protocols(["pgque-amqp-node"])
    plain = socket.create_connection((first.host, first.tls_port), PATIENCE)
    with as_server.wrap_socket(plain, server_hostname=first.host) as client:
        client.sendall(wire.PROTOCOL_HEADER)
        assert client.recv(100) == b""
    with closing(HTTPSConnection(first.host, https, timeout=PATIENCE, context=as_server)) as client:
        with pytest.raises(OSError):
            client.request("GET", "/health")
            client.getresponse()
