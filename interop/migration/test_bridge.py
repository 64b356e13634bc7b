"""The bridge between two vhosts or servers of ours. test_migration.py has it with RabbitMQ."""

import signal
import socket
from types import SimpleNamespace

import pytest

from harness import texts
from support.accounts import PASSWORD, add_user, change, permit, url_of
from support.bridge import Bridge, move
from support.lookups import Resolver
from support.messages import fill, number_of, numbered
from support.ports import free_port
from support.program import SECRET, refusal
from support.waiting import PATIENCE, wait_until
from security.test_tls import pem, shared_server

__all__ = ["pem", "shared_server"]
MEMORY = dict(durable=False)


@pytest.fixture
def old(t):
    return t


@pytest.fixture(scope="module")
def vhost(shared_server):
    change(shared_server, "PUT", "vhosts", "new/one")
    permit(shared_server, "guest", "new/one")
    return "new/one"


@pytest.fixture
def new(amqp, shared_server, vhost):
    return amqp(SimpleNamespace(url=url_of(shared_server, vhost=vhost)))


@pytest.fixture
def queue(old, new):
    return new.queue(name=old.queue())


def take_all(t, queue):
    channel = t.channel()
    count = t.counts(queue)[0]
    channel.consume(queue, no_ack=True)
    return channel.deliveries(count)


def test_order_properties_and_bodies_are_kept(old, new, queue):
    twin, second = old.queue(), new.queue(name=old.queue())
    properties = dict(content_type="a/b", priority=3, correlation_id="c", reply_to="r", timestamp=7,
                      expiration="+300000", user_id="guest", headers={"z": [1, {"a": "é"}], "a": True})
    for name in (queue, twin):
        old.put(name, b"", b"\0\xff", numbered(1, 700000), **properties)
    fill(old, second, range(3000))
    log = move(old.url, new.url, "--queue", queue, "--queue", second)
    assert f"queue {second}: moved 3000" in log
    assert [(m.props, m.body) for m in new.drain(queue)] == [(m.props, m.body) for m in old.drain(twin)]
    assert [number_of(m) for m in take_all(new, second)] == list(range(3000))
    assert old.counts(queue) == old.counts(second) == (0, 0)


def test_cc_is_kept_and_routes_nothing(old, new, queue):
    other = new.queue(name=old.queue())
    old.put(queue, "1")
    old.put(queue, "2", headers={"CC": [other]})
    old.put(queue, "3")
    move(old.url, new.url, "--queue", queue)
    assert [(m.text, m.headers) for m in new.drain(queue)] == [("1", {}), ("2", {"CC": [other]}), ("3", {})]
    new.holds(other)
    assert new.status("exchange", f"pgque-amqp.bridge.{queue}") == 404


def test_routing_keys_can_be_kept(old, new, queue):
    old.bind(queue, "amq.topic", f"{old.id}.*")
    old.send("amq.topic", f"{old.id}.paid", "1")
    move(old.url, new.url, "--queue", queue, "--keep-keys")
    assert new.take(queue).routing_key == f"{old.id}.paid"


@pytest.mark.parametrize("flags, warning", [([], "no such queue"), (["--keep-keys", "--drop-origin"], "NOT_FOUND")])
def test_a_missing_queue_is_waited_for(old, new, flags, warning):
    queue = old.queue()
    old.put(queue, "1", "2", "1")
    with Bridge(old.url, new.url, "--queue", queue, "--until-empty", *flags) as bridge:
        bridge.says(warning)
        new.queue(name=queue)
        bridge.ends()
    new.holds(queue, "1", "2", "1")


def test_a_source_queue_that_is_deleted_is_taken_up_again(old, new, queue):
    with Bridge(old.url, new.url, "--queue", queue) as bridge:
        wait_until(lambda: old.counts(queue)[1])
        old.ch.call("queue.delete", queue=queue)
        bridge.says("NOT_FOUND")
        old.put(old.queue(name=queue), "1")
        assert new.take(queue).text == "1"
        assert bridge.stop().count("connected to the source") == 1


def test_a_full_queue_gets_each_message_once_and_in_order(old, new):
    queue = new.queue({"x-max-length": 10, "x-overflow": "reject-publish"}, name=old.queue())
    fill(old, queue, range(40))
    with Bridge(old.url, new.url, "--queue", queue, "--until-empty") as bridge:
        bridge.says("the target nacks")
        assert [number_of(new.take(queue)) for _ in range(40)] == list(range(40))
        bridge.ends()
    new.holds(queue)


@pytest.mark.parametrize("remedy", ["tag", "flag"])
def test_a_refused_user_id_stops_at_its_message(shared_server, vhost, old, new, queue, remedy):
    user = add_user(shared_server, vhost=vhost)
    target = url_of(shared_server, user, PASSWORD, vhost)
    old.put(queue, "1", "2", "3")
    old.put(queue, "4", user_id="guest")
    old.put(queue, "5")
    log = move(old.url, target, "--queue", queue, status=1)
    assert "impersonator" in log and "horse" not in log
    new.holds(queue, "1", "2", "3")
    if remedy == "tag":
        add_user(shared_server, user, "impersonator", vhost)
    move(old.url, target, "--queue", queue, *["--drop-user-id"] * (remedy == "flag"))
    assert [(m.text, m.props.get("user_id")) for m in new.drain(queue)] == [
        ("4", "guest" if remedy == "tag" else None), ("5", None)]


@pytest.mark.parametrize("kind", ["topic", "fanout", "headers", "direct"])
def test_an_exchange_is_followed(old, new, kind):
    exchange = new.exchange(kind, old.exchange(kind))
    queue = new.bound(exchange, "a.b")
    flags = ["--exchange", exchange]
    if kind == "direct":
        assert "is direct; give --binding-key" in move(old.url, new.url, *flags, status=1)
        flags += ["--binding-key", "other", "--binding-key", "a.b"]
    move(old.url, new.url, *flags)
    old.send(exchange, "a.b", "while no bridge runs")
    move(old.url, new.url, *flags)
    assert [(m.exchange, m.routing_key, m.text) for m in new.drain(queue)] == [
        (exchange, "a.b", "while no bridge runs")]


def test_an_unroutable_message_waits_unless_it_may_be_dropped(old, new):
    exchange = new.exchange("topic", old.exchange("topic"))
    queue = new.bound(exchange, "wanted")
    with Bridge(old.url, new.url, "--exchange", exchange) as bridge:
        bridge.says("following")
        old.send(exchange, "late", "1")
        old.send(exchange, "wanted", "2")
        bridge.says("nothing is bound for key 'late'")
        new.bind(queue, exchange, "late")
        new.settles(queue, "1", "2")
        bridge.stop()
    old.send(exchange, "unwanted", "3")
    old.send(exchange, "wanted", "4")
    assert "1 of those had no route" in move(old.url, new.url, "--exchange", exchange, "--drop-unroutable")
    new.holds(queue, "4")


def test_killing_the_bridge_or_either_broker_loses_nothing(amqp, server, t):
    queue, count = t.queue(), 3000
    amqp(server).queue(name=queue)
    fill(t, queue, range(count))

    def interrupt(source, target, watched, fault):
        with Bridge(source.url, target.url, "--queue", queue, "--until-empty", "--prefetch", "50") as bridge:
            before = watched.counts(queue)[0]
            wait_until(lambda: watched.counts(queue)[0] != before, interval=0.001)
            if fault == "bridge":
                return
            server.kill()
            bridge.says("connecting again")
            server.start()
            bridge.ends()

    interrupt(t, server, amqp(server), "bridge")
    interrupt(t, server, amqp(server), "target")
    interrupt(server, t, t, "source")
    assert list(dict.fromkeys(map(number_of, take_all(t, queue)))) == list(range(count))


def test_a_stalled_look_up_holds_up_neither_the_other_side_nor_a_stop(old, new, queue, tmp_path):
    resolver = Resolver(tmp_path)
    with resolver.stalled(), Bridge(old.url.replace("127.0.0.1", "db.test"), new.url, "--queue", queue,
                                    environment=resolver.environment) as bridge:
        wait_until(lambda: resolver.waiting, "a look-up")
        bridge.says("connected to the target")
        bridge.stop()


def test_each_loss_is_logged_though_its_cause_is_the_same(old, shared_server, vhost, queue):
    user = add_user(shared_server, vhost=vhost)
    with Bridge(old.url, url_of(shared_server, user, PASSWORD, vhost), "--queue", queue) as bridge:
        for losses in 1, 2:
            wait_until(lambda: bridge.log.count("connected to the target") == losses)
            change(shared_server, "DELETE", "connections", "username", user)
            wait_until(lambda: bridge.log.count("connecting again") == losses)


def test_a_clean_stop_repeats_nothing(old, new, queue):
    fill(old, queue, range(3000))
    with Bridge(old.url, new.url, "--queue", queue, "--prefetch", "50") as bridge:
        wait_until(lambda: new.counts(queue)[0], interval=0.001)
        bridge.stop()
    move(old.url, new.url, "--queue", queue)
    assert [number_of(m) for m in take_all(new, queue)] == list(range(3000))


def test_a_blocked_and_then_silent_target_is_waited_for(amqp, make_server, t):
    server = make_server("--memory-limit", "64M").start()
    target, queue, count = amqp(server), t.queue(**MEMORY), 64
    target.queue(name=queue, **MEMORY)
    t.put(queue, *(f"{number}:".ljust(1 << 20) for number in range(count)))
    with Bridge(t.url, server.url, "--queue", queue, "--until-empty", "--heartbeat", "1") as bridge:
        bridge.says("the target blocks publishers")
        assert [number_of(target.take(queue)) for _ in range(count)] == list(range(count))
        bridge.ends()
    with Bridge(t.url, server.url, "--queue", queue, "--heartbeat", "1") as bridge:
        wait_until(lambda: t.counts(queue)[1])
        server.process.send_signal(signal.SIGSTOP)
        try:
            t.put(queue, "last")
            bridge.says("silent for 2 s")
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert target.take(queue).text == "last"
        assert bridge.stop().count("connected to the source") == 1


def test_tls_verifies_the_server_and_logs_in_by_certificate(shared_server, pem, vhost, old, new, queue):
    add_user(shared_server, "CN=zoë,O=Shop\\, Inc", vhost=vhost)
    source = f"amqps://guest:guest@127.0.0.1:{shared_server.tls_port}"
    target = f"amqps://127.0.0.1:{shared_server.tls_port}/new%2Fone"
    flags = ["--queue", queue, "--cert", pem / "client.crt", "--key", pem / "client.key"]
    trust = ["--ca", pem / "ca.crt"]
    bodies = [numbered(number, 300000) for number in range(10)]
    old.put(queue, *bodies)
    assert "certificate is refused" in move(source, target, *flags, status=1)
    assert "hostname mismatch" in move(source, target.replace("127.0.0.1", "localhost"), *flags, *trust, status=1)
    move(source, target, *flags, *trust)
    assert texts(new.drain(queue)) == bodies


def test_mistakes_at_the_start_end_the_bridge(shared_server, old, new, queue):
    for source, name, cause in [
            (url_of(shared_server, password=SECRET), queue, "ACCESS_REFUSED"),
            (url_of(shared_server, vhost="none"), queue, "NOT_ALLOWED"),
            (f"amqp://a:{SECRET}@127.0.0.1:{free_port()}", queue, "Connection refused"),
            (old.url, "none", "no queue 'none'")]:
        log = move(source, new.url, "--queue", name, status=1)
        assert cause in log and SECRET not in log


def test_another_protocol_is_named(new):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        with Bridge(f"amqp://127.0.0.1:{listener.getsockname()[1]}", new.url, "--queue", "q") as bridge:
            with listener.accept()[0] as peer:
                peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
                assert "not AMQP 0-9-1" in bridge.ends(1)


@pytest.mark.parametrize("flags, cause", [
    ([], "nothing to move"),
    (["--queue", "q", "--queue", "q"], "twice"),
    (["--queue", "q" * 238], "1 to 237 bytes"),
    (["--queue", "q", "--binding-key", "k"], "after its --exchange"),
    (["--queue", "q", "--prefetch", "0"], "--prefetch"),
    (["--queue", "q", "--drop-unroutable"], "is for --exchange"),
    (["--exchange", "x", "--keep-keys"], "--keep-keys is for --queue"),
    (["--exchange", "x", "--drop-origin"], "--drop-origin is for --queue"),
    (["--exchange", "x", "--renumber"], "--renumber is for --queue"),
    (["--queue", "q", "--ca", "file"], "amqps://"),
    (["--queue", "q", "--to", "{url}/%2f"], "same vhost"),
    (["--queue", "q", "--to", f"amqp://a:{SECRET}/x@127.0.0.1"], "--to is not an AMQP URL")])
def test_a_wrong_command_line_is_refused(flags, cause):
    url = f"amqp://a:{SECRET}@127.0.0.1:{free_port()}"
    assert cause in refusal(2, "bridge", *(flag.format(url=url) for flag in flags),
                            environment={"PGQUE_AMQP_FROM": url, "PGQUE_AMQP_TO": f"{url}/other"})
