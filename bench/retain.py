#!/usr/bin/env python3
"""Measures publishing and consuming with and without pgque-retain, and then a replay and a purge of what was kept."""

import argparse
import time
from collections.abc import Callable

import rig
from harness import Fixture
from support import api
from support.messages import fill


def timed(name: str, count: int, work: Callable[[], object]) -> None:
    began = time.monotonic()
    work()
    seconds = time.monotonic() - began
    print(f"{name}: {seconds:.3f} s, {count / seconds:.0f} messages/s", flush=True)


def pass_through(t: Fixture, queue: str, count: int) -> None:
    fill(t, queue, range(count), 256)
    channel = t.channel()
    channel.consume(queue, prefetch=1000)
    for _ in range(count):
        channel.ack(channel.delivery())
    channel.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=200_000)
    count = parser.parse_args().messages
    with rig.running() as (_, server, t):
        plain, kept = t.queue(), t.queue({"x-pgque-retain": "1h"})
        timed("retain off", count, lambda: pass_through(t, plain, count))
        timed("retain on", count, lambda: pass_through(t, kept, count))
        timed("replay", count,
              lambda: api.call(server, "POST", f"/api/pgque/queues/%2f/{kept}/messages/replay", {"all": True}))
        if t.counts(kept)[0] != count:
            raise SystemExit("not every message was replayed")
        timed("purge, with retain on", count, lambda: t.ch.call("queue.purge", queue=kept))


if __name__ == "__main__":
    main()
