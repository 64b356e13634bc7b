#!/usr/bin/env python3
"""Measures pages of a backlog that one transaction sent, from SQL: before any server has seen it, and with one.
Then over HTTP, with searches through all of it, and how long messages of another queue take meanwhile.
Last, it removes one message and moves a tenth."""

import argparse
import json
import statistics
import sys
import time
from base64 import b64encode
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from urllib.request import Request, urlopen

import rig
from harness import Fixture
from support import api
from support.database import Queries
from support.server import Server
from support.usage import peak_resident
from support.waiting import wait_until

FIRST_PAGE_MS = 100
FILL = """insert into {} (ev_time, ev_type, ev_data)
          select now(), 'order', 'order ' || n || repeat('.', n %% 100) from generate_series(1, %s) as n"""
AGE = "select pgque_amqp.oldest_ready_age('backlog')"
PAGE = "select id from pgque_amqp._messages('backlog', '{}', 100, to_jsonb(%s::bigint))"


def milliseconds(database: Queries, statement: str, *parameters: object) -> float:
    """The median of five runs."""
    times = []
    for _ in range(5):
        began = time.monotonic()
        database.rows(statement, *parameters)
        times.append((time.monotonic() - began) * 1000)
    return statistics.median(times)


def measure(database: Queries, case: str, count: int) -> bool:
    print(f"{case}: a page from the middle takes {milliseconds(database, PAGE, count // 2):.0f} ms")
    print(f"{case}: the oldest message's age takes {milliseconds(database, AGE):.0f} ms")
    first = milliseconds(database, "select * from pgque_amqp.messages('backlog') limit 100")
    return rig.meets(f"{case}: first page", first, FIRST_PAGE_MS, "ms")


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


def measure_http(server: Server, count: int) -> list[bool]:
    t = Fixture(url=server.url)
    results = [rig.meets(f"HTTP, {connection} connection: first page", follow(server, "count=100", 1)[0] * 1000,
                         FIRST_PAGE_MS, "ms") for connection in ("new", "open")]
    with ThreadPoolExecutor() as pool:
        print("round trip with no search:", round_trips(t, pool.submit(time.sleep, 2)))
        for query in (f"contains=order+{count}", "message_id=none"):
            search = pool.submit(follow, server, query)
            trips = round_trips(t, search)
            seconds, found = search.result()
            print(f"{query}: {found} found, {count / seconds:.0f} messages/s; round trip: {trips}")
    return results


def measure_actions(server: Server, count: int) -> None:
    """Off is a drain of the backlog's head with nothing removed, and on the same with a record to skip."""
    t = Fixture(url=server.url)
    t.queue(name="parked")
    drained = min(count // 10, 100_000) // 1000 * 1000
    actions: list[tuple[str, dict[str, Any]]] = [
        ("remove", {"ids": [count // 2]}), ("move", {"to": "parked", "contains": "0."})]
    print(f"draining, nothing removed: {drain_rate(t, drained):.0f} messages/s")
    with ThreadPoolExecutor() as pool:
        for verb, body in actions:
            began = time.monotonic()
            action = pool.submit(act, server, verb, body)
            trips = round_trips(t, action)
            print(f"{verb} {body}: {action.result()} in {time.monotonic() - began:.1f} s; round trip: {trips}")
    print(f"draining past removed messages: {drain_rate(t, drained):.0f} messages/s; "
          f"peak resident {peak_resident(server) >> 20} MiB")


def act(server: Server, verb: str, body: dict[str, Any]) -> str:
    request = Request(f"http://{server.host}:{server.http_port}/api/pgque/queues/%2f/backlog/messages/{verb}",
                      json.dumps(body).encode(), {"Authorization": "Basic " + b64encode(b"guest:guest").decode()})
    with urlopen(request) as reply:  # which, unlike the tests' client, waits for as long as it takes
        return str(reply.read().decode())


def drain_rate(t: Fixture, count: int) -> float:
    began, channel = time.monotonic(), t.channel()
    channel.consume("backlog", prefetch=2000)
    for _ in range(count // 1000):
        channel.ack(channel.deliveries(1000)[-1], multiple=True)
    channel.close()
    return count / (time.monotonic() - began)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000_000)
    count = parser.parse_args().messages
    with rig.running() as (database, server, t):
        t.queue(name="backlog")
        t.conn.drop()
        server.stop()
        database.execute(FILL.format(database.value("select pgque.current_event_table('backlog')")), count)
        results = [measure(database, "no server", count)]
        server.launch()
        wait_until(lambda: database.value("select ready from pgque_amqp.cursor") == count, "the count", timeout=600)
        results.append(measure(database, "with a server", count))
        results += measure_http(server, count)
        measure_actions(server, count)
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
