#!/usr/bin/env python3
"""What idle queues cost in a database where an application commits all the time, and how soon SQL's
sends arrive meanwhile. PostgreSQL must be on this machine, and pgbench on the path."""

import argparse
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import rig
from harness import Fixture
from sql_latency import long_transactions, report, short_transactions
from support import api
from support.database import Database
from support.server import Server


@contextmanager
def application(database: Database, seconds: int, rates: list[float]) -> Iterator[None]:
    """One client that commits inserts as fast as it can. Adds its rate to `rates`."""
    with NamedTemporaryFile("w") as script:
        print("insert into orders values (1)", file=script, flush=True)
        with subprocess.Popen(["pgbench", "-n", "-M", "prepared", "-T", str(seconds), "-f", script.name,
                               database.conninfo], stdout=subprocess.PIPE, text=True) as pgbench:
            yield
            rates += map(float, re.findall(r"tps = ([\d.]+)", pgbench.communicate()[0]))


def cpu_seconds(database: Database, server: Server) -> dict[str, float]:
    """By process id too, since a backend may be replaced."""
    pids = dict(database.rows("select application_name, pid from pg_stat_activity where "
                              "datname = current_database() and application_name like 'pgque-amqp%'"))
    return {f"{name.removeprefix('pgque-amqp ')} ({pid})":
            int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
            for name, pid in (pids | {"server": server.process.pid}).items()}


def percent_of_core(database: Database, server: Server, seconds: int, rates: list[float]) -> dict[str, float]:
    before, start = cpu_seconds(database, server), time.monotonic()
    with application(database, seconds, rates):
        pass
    after, elapsed = cpu_seconds(database, server), time.monotonic() - start
    return {name: 100 * (used - before.get(name, 0)) / elapsed for name, used in after.items()}


def declare(server: Server, t: Fixture, count: int) -> list[str]:
    queues = [f"idle.{number}" for number in range(count)]
    for first in range(0, count, 50):
        definitions = [{"vhost": "/", "name": queue, "durable": True, "auto_delete": False, "arguments": {}}
                       for queue in queues[first:first + 50]]
        assert api.call(server, "POST", "/api/definitions", {"queues": definitions})[0] < 300
    for queue in queues:
        t.ch.consume(queue, no_ack=True)
    return queues


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--warm-up", type=int, default=20, help="seconds, in which the queues get their signals")
    parser.add_argument("--seconds", type=int, default=10, help="of each measurement")
    options = parser.parse_args()
    seconds = options.seconds
    random.seed(1)
    rates: list[float] = []
    with rig.running() as (database, server, t):
        database.execute("create table orders (id integer)")
        queues = declare(server, t, options.queues)
        percent_of_core(database, server, options.warm_up, [])
        shares = percent_of_core(database, server, seconds, rates)
        print(", ".join(f"{name} {share:.2f}%" for name, share in shares.items() if share >= 0.01))
        met = [rig.meets(f"{len(queues)} idle queues", round(sum(shares.values()), 2), 5, "% of a core")]
        senders = [database.connect().cursor() for _ in range(5)]
        with application(database, seconds + 2, []):
            met += [report("commit to delivery", short_transactions(t, senders[0], queues, 40 * seconds), 25),
                    report("the same after 2 s open", long_transactions(t, senders, queues, 5 * (seconds // 4 + 1)), 25)]
        server.stop()
        with application(database, seconds, rates):
            pass
    print(f"the application commits {rates[0]:.0f} times a second beside the server, and {rates[1]:.0f} alone")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
