#!/usr/bin/python3
"""How much each of the server's backends grows while durable queues come and go."""

import argparse
import re
import sys
from contextlib import suppress
from pathlib import Path

from rig import meets, running
from compare_usage import GONE
from harness import Fixture
from support.database import Database, Queries
from support.waiting import wait_until

GOAL_KIB = 1.0  # for each queue, after the warm-up


def process_private_kib(pid: int) -> int:
    """0 if it has ended."""
    with suppress(*GONE):
        if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1])
    return 0


def private_kib(database: Queries) -> dict[str, int]:
    """The largest backend of each name. PostgreSQL must be on this machine."""
    sizes: dict[str, int] = {}
    for name, pid in database.rows("select application_name, pid from pg_stat_activity where "
                                   "datname = current_database() and application_name like 'pgque-amqp%'"):
        sizes[name] = max(process_private_kib(pid), sizes.get(name, 0))
    return sizes


def churn(t: Fixture, database: Database, count: int) -> dict[str, int]:
    """Returns each backend's largest size meanwhile."""
    peaks: dict[str, int] = {}
    for number in range(count):
        queue = t.queue()
        t.put(queue, "from amqp")
        database.execute("select pgque.send(%s, 'from sql'::text)", queue)
        t.take(queue), t.take(queue)
        t.ch.call("queue.delete", queue=queue)
        if number % 20 == 19:
            wait_until(lambda: database.value("select count(*) from pgque.queue") < 40, "the drops")
            peaks = {name: max(size, peaks.get(name, 0)) for name, size in (peaks | private_kib(database)).items()}
    return peaks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queues", type=int, default=2000, help="in the warm-up, and again after it")
    count = parser.parse_args().queues
    with running() as (database, _, t):
        before, after = churn(t, database, count), churn(t, database, count)
    return 0 if all([meets(f"{name}, peak {after[name] / 1024:.1f} MiB", (after[name] - before[name]) / count,
                           GOAL_KIB, "KiB more for each queue") for name in sorted(after)]) else 1


if __name__ == "__main__":
    sys.exit(main())
