#!/usr/bin/env python3
"""Measures the time from a SQL commit to an AMQP delivery, and from a publish to a SQL subscriber."""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Iterator

import rig
from harness import Fixture
from psycopg2.extensions import cursor
from support.database import Database
from support.subscriber import Subscriber
from wire import eq

OPEN_SECONDS = 2


def pause() -> None:
    """Keeps the samples out of step with the server's timers."""
    time.sleep(random.uniform(0, 0.02))


def send(sender: cursor, queue: str) -> None:
    sender.execute("begin; select pgque.send(%s, %s::text)", (queue, queue))


def commit_to_delivery(t: Fixture, sender: cursor, queue: str) -> float:
    pause()
    sender.execute("commit")
    start = time.monotonic()
    eq(t.ch.delivery().text, queue)
    return time.monotonic() - start


def short_transactions(t: Fixture, sender: cursor, queues: list[str], count: int) -> Iterator[float]:
    for queue in random.choices(queues, k=count):
        send(sender, queue)
        yield commit_to_delivery(t, sender, queue)


def long_transactions(t: Fixture, senders: list[cursor], queues: list[str],
                      count: int) -> Iterator[float]:
    for _ in range(0, count, len(senders)):
        chosen = list(zip(senders, random.sample(queues, len(senders))))
        for sender, queue in chosen:
            send(sender, queue)
        time.sleep(OPEN_SECONDS)
        for sender, queue in chosen:
            yield commit_to_delivery(t, sender, queue)


def publishes(t: Fixture, database: Database, count: int) -> Iterator[float]:
    queue = t.queue()
    subscriber = Subscriber(database, queue)
    for number in range(count):
        pause()
        start = time.monotonic()
        t.put(queue, str(number))
        eq(subscriber.finishes(number + 1)[number:], [str(number)])
        yield time.monotonic() - start


def report(what: str, seconds: Iterator[float], goal_ms: int) -> bool:
    cuts = statistics.quantiles((1000 * each for each in seconds), n=100, method="inclusive")
    return rig.meets(f"{what}: p50 {cuts[49]:.1f} ms, p99", round(cuts[98], 1), goal_ms, "ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500,
                        help="short transactions; the other cases take a fifth as many")
    parser.add_argument("--open", type=int, default=5, choices=range(1, 51), metavar="1..50",
                        help="long transactions that are open at once, each on a queue of its own")
    options = parser.parse_args()
    samples = options.samples
    random.seed(1)
    met: list[bool] = []
    queues: list[str] = []
    with rig.running() as (database, _, t):
        senders = [database.connect().cursor() for _ in range(options.open)]
        for total in (50, 1000):
            while len(queues) < total:
                queues.append(t.queue())
                t.ch.consume(queues[-1], no_ack=True)
            met += [report(f"{total} queues, commit to delivery",
                           short_transactions(t, senders[0], queues, samples), 25),
                    report(f"{total} queues, the same after {OPEN_SECONDS} s open",
                           long_transactions(t, senders, queues, samples // 5), 25),
                    report(f"{total} queues, publish to SQL subscriber",
                           publishes(t, database, samples // 5), 200)]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
