#!/usr/bin/env python3
"""Passes messages through a queue while one stays unacked, and measures what they leave behind."""

import argparse
import sys
import time

import rig
from harness import Fixture
from support.subscriber import rotate_every, rows_changed, table_bytes

MIB = 1 << 20
STEP = 500
PERIOD_SECONDS = 2
PERIODS = 5


def pass_through(t: Fixture, queue: str, count: int) -> None:
    """Each message is confirmed, and acked singly."""
    consumer = t.channel(t.connect())
    consumer.consume(queue, prefetch=STEP)
    for sent in range(0, count, STEP):
        bodies = ["x" * 256] * min(STEP, count - sent)
        t.put(queue, *bodies)
        for message in consumer.deliveries(len(bodies)):
            consumer.ack(message)
    consumer.conn.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=300_000)
    count = parser.parse_args().messages
    with rig.running() as (database, server, t):
        queue = t.queue()
        rotate_every(database, queue, f"{PERIOD_SECONDS} s")
        t.put(queue, "held")
        t.hold(queue, 1)
        start = time.monotonic()
        pass_through(t, queue, count)
        print(f"{count} messages in {time.monotonic() - start:.0f} s "
              f"left {table_bytes(database, queue) / MIB:.1f} MiB")
        time.sleep(PERIODS * PERIOD_SECONDS)
        size = table_bytes(database, queue)
        t.conn.close()
        server.stop()
        changed = rows_changed(database)
        Fixture(url=server.start().url).settles(queue, "held*")
    return not all([rig.meets(f"event tables {PERIODS} periods later", size / MIB, 5, "MiB"),
                    rig.meets("updated or deleted", changed, 6000, "rows")])


if __name__ == "__main__":
    sys.exit(main())
