#!/usr/bin/env python3
"""Measures whether reading a message costs more in a backlog ten times as long: the rows of events that are
read, and the CPU time of the server and its backends. PostgreSQL must be on this machine."""

import argparse
import sys
from typing import NamedTuple

import rig
from compare_usage import cpu_seconds
from support.database import Template, chosen_template
from support.growth import BACKLOGS, PAGED_OUT, PRIORITIES, Case, Scene
from support.server import Server
from support.usage import peak_resident

SMALL = 50_000  # the bodies of fewer might stay in memory, and so cost no read
MOST_GROWTH = 1.25
MOST_ROWS_WITH_PRIORITIES = 6
CASES = {case.__name__: case for case in BACKLOGS + PAGED_OUT + PRIORITIES}


class Cost(NamedTuple):
    rows: float
    microseconds: float
    peak_mib: float


def measure(template: Template, case: Case, count: int, flags: list[str]) -> Cost:
    """For each message. One row is added for its read by ctid, which PostgreSQL does not count."""
    with template.clone() as database, Server(database.conninfo, *flags) as server:
        def read_cpu() -> float:
            backends = database.column("select pid from pg_stat_activity where datname = current_database() "
                                       "and application_name like 'pgque-amqp%'")
            return sum(map(cpu_seconds, [server.process.pid, *backends]))

        scene = Scene(server.start(), database, read_cpu, rig.level_conditions)
        case(scene, count)
        peak = peak_resident(server)
        return Cost(scene.rows_read() / count + 1, scene.cpu_seconds * 1e6 / count, peak / 2**20)


def meets_goals(template: Template, case: Case, count: int, flags: list[str]) -> bool:
    small, large = (measure(template, case, size, flags) for size in (count, 10 * count))
    print(f"{case.__name__}, {count} and {10 * count} messages: {small.rows:.1f} and {large.rows:.1f} rows, "
          f"{small.microseconds:.1f} and {large.microseconds:.1f} µs, at most {large.peak_mib:.0f} MiB")
    met = rig.meets("growth of CPU time", large.microseconds / small.microseconds, MOST_GROWTH, "times")
    if case in PRIORITIES:
        met &= rig.meets("rows read", max(small.rows, large.rows), MOST_ROWS_WITH_PRIORITIES, "for a message")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--size", type=float, default=1, help=f"a factor for the {SMALL} and {10 * SMALL} messages")
    parser.add_argument("--memory-limit", default="256M")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    flags = ["--memory-limit", options.memory_limit]
    with chosen_template() as template:
        return not all([meets_goals(template, CASES[name], round(SMALL * options.size), flags)
                        for name in options.cases or CASES])


if __name__ == "__main__":
    sys.exit(main())
