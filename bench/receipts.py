#!/usr/bin/env python3
"""Measures one consumer that writes a row for each message in a transaction of its own, with and without receipts."""

import argparse
import time

import rig
from harness import Fixture
from support.database import Database
from support.messages import fill

CASES = [("receipts off", False, ""), ("receipts on, and unused", True, ""),
         ("receipts on, with pgque_amqp.ack", True, " where pgque_amqp.ack(%s)")]


def rate(t: Fixture, database: Database, count: int, gives_receipts: bool, condition: str) -> float:
    queue = t.queue({"x-pgque-receipts": gives_receipts})
    fill(t, queue, range(count), 256)
    database.execute("truncate booking")
    channel, began = t.channel(), time.monotonic()
    channel.consume(queue, prefetch=100)
    for _ in range(count):
        message = channel.delivery()
        receipts = [message.headers["x-pgque-receipt"]] if condition else []
        database.execute("insert into booking select %s" + condition, message.text, *receipts)
        channel.ack(message)
    seconds = time.monotonic() - began
    if database.value("select count(*) from booking") != count:
        raise SystemExit("not every message was booked")
    return count / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000)
    count = parser.parse_args().messages
    with rig.running() as (database, _, t):
        database.execute("create table booking (body text)")
        for name, gives_receipts, condition in CASES:
            print(f"{name}: {rate(t, database, count, gives_receipts, condition):.0f} messages/s", flush=True)


if __name__ == "__main__":
    main()
