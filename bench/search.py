#!/usr/bin/env python3
"""Measures the first page of a long backlog, a search through all of it, and how long messages of another
queue take meanwhile."""

import argparse
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import rig
from harness import Fixture
from support import api
from support.server import Server
from support.waiting import wait_until

FIRST_PAGE_MS = 100
BATCH = 10_000
FILL = """insert into {} (ev_time, ev_type, ev_data)
          select now(), 'order', 'order ' || n || repeat('.', 100) from generate_series(%s, %s) as n"""


def follow(server: Server, query: str, most_pages: int = sys.maxsize) -> tuple[float, int]:
    """The seconds that the pages take, and the number of their messages."""
    began, found, after = time.monotonic(), 0, "0"
    for _ in range(most_pages):
        reply, messages = api.exchange(server, "GET", f"/api/pgque/queues/%2f/backlog/messages?{query}&after={after}")
        if reply.status != 200:
            raise SystemExit(f"status {reply.status}: {messages}")
        found += len(messages)
        if not (after := reply.getheader("X-Pgque-After")):
            break
    return time.monotonic() - began, found


def round_trips(t: Fixture, during: Future[Any]) -> str:
    """From a confirmed publish to its delivery, in another durable queue."""
    queue, times = t.queue(), list[float]()
    while not times or not during.done():
        began = time.monotonic()
        t.put(queue, "ping")
        t.take(queue)
        times.append((time.monotonic() - began) * 1000)
    return f"median {sorted(times)[len(times) // 2]:.1f} ms, longest {max(times):.1f} ms"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000_000)
    count = parser.parse_args().messages
    with rig.running() as (database, server, t), ThreadPoolExecutor() as pool:
        t.queue(name="backlog")
        for first in range(1, count + 1, BATCH):
            database.execute(FILL.format(database.event_table("backlog")), first, min(first + BATCH - 1, count))
        wait_until(lambda: t.counts("backlog")[0] == count, "the backlog to be counted", timeout=600)
        results = [rig.meets(f"first page, {connection} connection", follow(server, "count=100", 1)[0] * 1000,
                             FIRST_PAGE_MS, "ms") for connection in ("new", "open")]
        print("round trip with no search:", round_trips(t, pool.submit(time.sleep, 2)))
        for query in (f"contains=order+{count}.", "message_id=none"):
            search = pool.submit(follow, server, query)
            trips = round_trips(t, search)
            seconds, found = search.result()
            print(f"{query}: {found} found, {count / seconds:.0f} messages/s; round trip: {trips}")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
