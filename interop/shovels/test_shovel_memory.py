"""Blocked shovels share one part of the memory limit."""

from support.messages import fill, numbered
from support.shovels import Shovel, arrive, numbers_in
from support.usage import is_sanitized, peak_resident
from support.waiting import wait_until

SHOVELS, COUNT, SIZE = 30, 100, 50000
MEMORY = dict(durable=False)


def test_blocked_shovels_neither_exhaust_memory_nor_stop_others(make_server, amqp):
    server = make_server("--memory-limit", "32M").start()
    t = amqp(server)
    sources = [t.bind(t.queue(**MEMORY), "amq.fanout") for _ in range(SHOVELS)]  # they share each body
    for number in range(COUNT):
        t.send("amq.fanout", "", numbered(number, SIZE))
    full = t.queue({"x-max-length": 0, "x-overflow": "reject-publish"}, **MEMORY)
    before = peak_resident(server)
    shovels = [Shovel(server, src_queue=source, dest_queue=full, dest_predeclared=True,
                      src_uri=("amqp://", server.url)[at % 2])
               for at, source in enumerate(sources)]
    wait_until(lambda: all(shovel.status().get("state") == "blocked" for shovel in shovels))

    fill(t, source := t.queue(**MEMORY), range(COUNT), SIZE // 5)
    Shovel(server, src_queue=source, dest_queue=(target := t.queue(**MEMORY)))
    arrive(t, target, COUNT)
    assert numbers_in(t, target) == list(range(COUNT))
    assert is_sanitized(server) or peak_resident(server) - before < SHOVELS * COUNT * SIZE / 3

    t.ch.call("queue.delete", queue=full)
    t.queue({"x-max-length": 1}, full, **MEMORY)
    wait_until(lambda: all(shovel.status().get("forwarded") == COUNT for shovel in shovels))
