"""A start, and the opening of a vhost, while PostgreSQL is slow."""

import os
import signal

from support.accounts import change
from support.hangs import backend_of
from support.nodes import at
from support.relay import Relay
from support.waiting import wait_until


def test_a_start_outlasts_a_slow_first_answer(database, make_server):
    with Relay(database.conninfo) as relay:
        relay.delay = 0.4
        server = make_server("--database-timeout", "200ms", conninfo=relay.conninfo).launch()
        wait_until(lambda: "no answer within" in server.log, "the first try to fail")
        relay.delay = 0
        server.await_port().stop()


def test_a_vhost_opens_while_a_queue_of_another_is_being_counted(database, make_server, amqp):
    server = make_server("--database-timeout", "10m").start()
    t = amqp(server)
    t.ch.consume(queue := t.queue())
    reader = backend_of(database, "reader")
    os.kill(reader, signal.SIGSTOP)
    try:
        database.execute("select pgque.send(%s, 'uncounted'::text)", queue)
        change(server, "PUT", "vhosts", "shop")
        shop = amqp(at(server, "shop"))
        shop.put(shop.queue(exclusive=True), "served")
    finally:
        os.kill(reader, signal.SIGCONT)
    assert t.ch.delivery().text == "uncounted"
