"""What the bridge and our server do for each other: order after a refusal, and large headers."""

import socket
import struct
from contextlib import closing

import pytest

import wire
from migration.test_bridge import new, old, pem, shared_server, take_all, vhost
from support.bridge import Bridge, move
from support.messages import fill, number_of
from support.origins import deaths
from support.waiting import PATIENCE, wait_until

__all__ = ["new", "old", "pem", "shared_server", "vhost"]
FRAME_MAX = 131072


def test_a_small_message_does_not_overtake_a_large_one_that_was_nacked(old, new):
    queue = new.queue({"x-max-length-bytes": 1000, "x-overflow": "reject-publish"}, name=old.queue())
    bodies = [f"{number}:".ljust(900 if number == 100 else 4) for number in range(150)]
    old.put(queue, *bodies)
    with Bridge(old.url, new.url, "--queue", queue, "--until-empty") as bridge:
        bridge.says("the target nacks")
        assert [number_of(new.take(queue)) for _ in bodies] == list(range(150))
        assert "order has changed" not in bridge.ends()
    new.holds(queue)


def test_a_full_queue_that_keeps_gaining_room_keeps_the_order(old, new):
    queue = new.queue({"x-max-length": 200, "x-overflow": "reject-publish"}, name=old.queue())
    fill(old, queue, range(1000))
    with Bridge(old.url, new.url, "--queue", queue, "--until-empty") as bridge:
        bridge.says("the target nacks")
        channel = new.channel()
        channel.consume(queue, no_ack=True)
        assert [number_of(m) for m in channel.deliveries(1000)] == list(range(1000))
        bridge.ends()
    new.holds(queue)


def test_no_message_overtakes_one_that_was_returned(old, new):
    exchange = new.exchange("topic", old.exchange("topic"))
    queue = new.bound(exchange, "wanted")
    move(old.url, new.url, "--exchange", exchange)
    for number in range(60):
        old.send(exchange, "late" if number == 40 else "wanted", f"{number}:")
    with Bridge(old.url, new.url, "--exchange", exchange, "--until-empty") as bridge:
        bridge.says("nothing is bound for key 'late'")
        new.bind(queue, exchange, "late")
        assert "nacks" not in bridge.ends()
    assert [number_of(m) for m in take_all(new, queue)] == list(range(60))


@pytest.mark.parametrize("durable", [True, False])
def test_a_header_that_has_outgrown_frame_max_is_moved(old, new, durable):
    queue = new.queue(name=old.queue(), durable=durable)
    waiting = old.queue({"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue})
    filler = "x" * (FRAME_MAX - 100)
    old.put(waiting, "large", headers={"filler": filler})
    wait_until(lambda: old.counts(queue)[0])
    old.put(queue, "next")
    assert "connecting again" not in move(old.url, new.url, "--queue", queue)
    new.conn.frame_max = 2 * FRAME_MAX
    large, following = new.drain(queue)
    assert (large.text, large.headers["filler"], following.text) == ("large", filler, "next")
    assert large.headers["x-death"][0]["queue"] == waiting


def test_a_large_header_is_stored_whole_and_its_history_is_not_trusted(server, amqp, database):
    t = amqp(server)
    dead = t.queue()
    queue = t.queue({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
    headers = {"filler": "x" * 1000000, "x-death": [{"queue": queue, "reason": "rejected", "count": 7}]}
    with closing(wire.Connection(server.url)) as connection:
        connection.open(capabilities={"pgque-amqp.large_headers": True})
        channel = connection.channel()
        channel.call("confirm.select")
        channel.publish("", queue, b"\xff", headers=headers, delivery_mode=2)
        channel.expect("basic.ack")
    assert database.value(f"select length(properties #>> '{{headers,filler}}') from {database.event_table(queue)},"
                          " pgque_amqp.decode_event(ev_type, ev_data, ev_extra1)") == 1000000
    server.restart()
    t = amqp(server)
    t.conn.frame_max = 16 * FRAME_MAX
    message = t.take(queue, no_ack=False)
    assert (message.body, message.headers) == (b"\xff", headers)
    t.ch.reject(message, requeue=False)
    assert deaths(t.take(dead)) == [(queue, "rejected", 1)]


@pytest.mark.parametrize("content", [
    struct.pack(">BHI", wire.HEADER, 1, 17 << 20), wire.header_frame(1, 1 << 30)], ids=["header", "body"])
def test_a_message_too_large_to_read_ends_the_bridge(new, content):
    greeting = (wire.method_frame(0, "connection.start", version_minor=9, mechanisms="PLAIN")
                + wire.method_frame(0, "connection.tune") + wire.method_frame(0, "connection.open-ok"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        with Bridge(f"amqp://127.0.0.1:{listener.getsockname()[1]}", new.url, "--queue", "q") as bridge:
            with listener.accept()[0] as peer:
                peer.settimeout(PATIENCE)
                heard = peer.recv(8)
                peer.sendall(greeting)
                while b"x-priority" not in heard:
                    heard += peer.recv(4096) or pytest.fail("the bridge left before it consumed")
                peer.sendall(wire.method_frame(1, "basic.deliver", delivery_tag=1) + content)
                assert "it sent a message with more than" in bridge.ends(1)
