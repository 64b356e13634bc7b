"""A writer's connection that is cut or slow, and a PgQue queue that is dropped under the server."""

import os
import signal
from base64 import b64encode
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from harness import texts
from support.messages import fill, number_of
from support.preload import preloading
from support.relay import Relay
from support.restarts import SMALL_MEMORY
from support.waiting import PATIENCE, wait_until


@pytest.fixture
def relay(database):
    with Relay(database.conninfo) as made:
        yield made


@pytest.fixture
def t(relay, make_server, amqp):
    return amqp(make_server(conninfo=relay.conninfo).start())


@pytest.mark.parametrize("fault", ["cut_after", "cut_before"])
def test_a_cut_commit_is_stored_once_and_keeps_its_place(t, relay, fault):
    queue = t.queue()
    for _ in range(3):
        setattr(relay, fault, "append")
        t.put(queue, "first")
        assert getattr(relay, fault) is None
        assert t.counts(queue)[0] == 1
        t.put(queue, "second")
        assert texts(t.drain(queue)) == ["first", "second"]


def test_a_cut_commit_overtakes_nothing_that_waits_in_memory(relay, make_server, amqp):
    t = amqp(make_server(*SMALL_MEMORY, conninfo=relay.conninfo).start())
    for count in 20, 40, 80, 160:  # one of these just passes the queue's window
        queue, channel = t.queue(), t.channel()
        channel.consume(queue, prefetch=1)
        for first in range(0, count, 5):
            fill(t, queue, range(first, first + 5), 4000)
        relay.cut_after = "append"
        fill(t, queue, [count], 4000)
        for expected in range(count + 1):
            message = channel.delivery()
            assert number_of(message) == expected
            channel.ack(message)
        channel.close()


def test_a_descriptor_that_libpq_closed_while_it_wrote_can_be_used_again(make_server, amqp, tmp_path):
    """Each check of a vhost's database has a thread, whose end is awaited on a new descriptor."""
    server = make_server(environment=preloading("failing_send.c", tmp_path / "failing_send.so", '-DMARKER="cut here"'))
    t = amqp(server.start())
    queue, body = t.queue(), "cut here" * 10_000
    headers = {"Authorization": "Basic " + b64encode(b"guest:guest").decode(), "Content-Type": "application/json"}
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(HTTPConnection(server.host, server.http_port, PATIENCE)))
                   for _ in range(5)]
        for client in clients:
            client.request("GET", "/api/whoami", headers=headers)
            client.getresponse().read()
        stack.callback(server.process.send_signal, signal.SIGCONT)
        t.publisher.publish("", queue, body)
        wait_until(lambda: os.waitid(os.P_PID, server.process.pid, os.WSTOPPED | os.WNOHANG), "the send")
        for number, client in enumerate(clients):
            client.request("PUT", f"/api/vhosts/{number}", '{"database": "no connection string"}', headers)
        server.process.send_signal(signal.SIGCONT)
        assert [client.getresponse().status for client in clients] == [400] * 5
    assert t.take(queue).text == body


def test_slow_saves_do_not_starve_publishers(t, relay):
    work, other = t.queue(), t.queue()
    fill(t, work, range(400))
    worker = t.channel(t.connect())
    worker.consume(work, prefetch=1)
    relay.delay = 0.12
    for acked in range(400):
        worker.ack(worker.delivery())
        if acked == 30:
            t.publisher.publish("", other, "urgent")
        t.conn.listen(0.01)
        if t.publisher.inbox:
            break
    assert t.publisher.inbox, "no confirm came while the worker kept acking"


def test_a_queue_dropped_by_sql_is_made_again(t, database):
    queue = t.queue()
    fill(t, queue, range(200), size=1000)
    database.execute("select pgque.drop_queue(%s, true)", queue)
    t.drain(queue)
    wait_until(lambda: t.offer("", queue, "after") == ["ack"], "a confirm")
    database.execute("select pgque.send(%s, 'from sql'::text)", queue)
    assert [t.take(queue).text for _ in range(2)] == ["after", "from sql"]
