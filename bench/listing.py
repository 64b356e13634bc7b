#!/usr/bin/env python3
"""Measures pages of a backlog that one transaction sent, from SQL: before any server has seen it, and with one."""

import argparse
import statistics
import sys
import time

import rig
from support.database import Queries
from support.waiting import wait_until

FIRST_PAGE_MS = 100
FILL = """insert into {} (ev_time, ev_type, ev_data)
          select now(), 'order', 'order ' || n || repeat('.', n %% 100) from generate_series(1, %s) as n"""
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
    first = milliseconds(database, "select * from pgque_amqp.messages('backlog') limit 100")
    return rig.meets(f"{case}: first page", first, FIRST_PAGE_MS, "ms")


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
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
