#!/usr/bin/env python3
"""Runs workloads on pgque-amqp and RabbitMQ, turn about; see docs/benchmarking.md."""

import argparse
import json
import math
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

sys.dont_write_bytecode = True

import rig
from compare_brokers import Broker, Ours, Reference, on_adapter
from compare_goals import BARE, OURS, REFERENCE, RELEASE, Results, against_release, standings
from compare_load import AMQPLOAD, DELAYRELAY, LoadError
from compare_tables import markdown, number
from compare_workloads import GROUPS, Round, Trial, Workload
from support import rabbitmq
from support.database import Template
from support.server import BINARY

TEMPLATE = os.environ.get("PGQUE_AMQP_TEST_TEMPLATE")
SHOWN = ("rate", "seconds", "cpu_us", "p99_us", "core_percent", "server_mib", "start_s")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"workloads: {' '.join(GROUPS)}")
    parser.add_argument("workloads", nargs="*", default=["comparison"], help="default: comparison")
    parser.add_argument("--brokers", help="some of adapter,pgque,rabbitmq,postgres; default: all, "
                        "with pgque only if PGQUE_AMQP_TEST_TEMPLATE is set")
    parser.add_argument("--release", type=Path, metavar="BINARY",
                        help="another pgque-amqp, which takes turns as the broker release")
    parser.add_argument("--release-template", metavar="CONNINFO",
                        help="as PGQUE_AMQP_TEST_TEMPLATE, in a cluster for the release alone; default: the adapter")
    parser.add_argument("--rounds", type=int,
                        help="default: 3, or 5 for backlog and latency; idle workloads run once")
    parser.add_argument("--size", type=float, default=1, help="a factor on durations and counts")
    parser.add_argument("--postgres", action="append", default=[], metavar="NAME=VALUE",
                        help="a setting for the adapter's cluster")
    parser.add_argument("--output", type=Path, default=BINARY.with_name("compare.json"),
                        help="default: compare.json beside the server")
    arguments = parser.parse_args()
    available = [name for name in (*OURS, REFERENCE, BARE) if name != "pgque" or TEMPLATE]
    arguments.brokers = arguments.brokers.split(",") if arguments.brokers else available
    if unknown := set(arguments.brokers) - set(available):
        parser.error(f"no broker {min(unknown)}; there are {', '.join(available)} "
                     "(pgque needs PGQUE_AMQP_TEST_TEMPLATE)")
    if arguments.release:
        if not arguments.release.is_file():
            parser.error(f"there is no file {arguments.release}")
        if "pgque" in arguments.brokers and not arguments.release_template:
            parser.error("beside pgque, --release needs --release-template")
        arguments.brokers.append(RELEASE)
    if unknown := set(arguments.workloads) - set(GROUPS):
        parser.error(f"no workload {min(unknown)}; there are {', '.join(GROUPS)}")
    if not 0 < arguments.size < math.inf or arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--size and --rounds must be above 0")
    if not all("=" in setting for setting in arguments.postgres):
        parser.error("--postgres takes NAME=VALUE")
    if not arguments.output.parent.is_dir():
        parser.error(f"there is no folder {arguments.output.parent} for the results")
    if missing := [path for path in (BINARY, AMQPLOAD, DELAYRELAY) if not path.exists()]:
        parser.error(f"{missing[0]} is missing; build with BUILD_TESTING on, or set PGQUE_AMQP_BIN")
    return arguments


def machine() -> dict[str, str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2 ** 30
    return {"machine": f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}, "
                       f"{memory:.0f} GiB, Linux {os.uname().release}"}


def takes_part(broker: str, workload: Workload) -> bool:
    needs_flags = any(layout.flags for layout in workload.cases.values())
    return bool({REFERENCE: workload.reference, BARE: workload.floor, RELEASE: not needs_flags}.get(broker, True))


def start_brokers(names: list[str], arguments: argparse.Namespace,
                  stack: ExitStack) -> dict[str, Broker]:
    def on_cluster(template: str | None, binary: Path) -> Ours:
        if template:
            return Ours(Template(template), binary)
        return stack.enter_context(on_adapter(dict(each.split("=", 1) for each in arguments.postgres), binary))

    @cache
    def ours(engine: str) -> Ours:
        return on_cluster(TEMPLATE if engine == "pgque" else None, BINARY)

    def start(name: str) -> Broker:
        if name in OURS:
            return ours(name)
        if name == REFERENCE:
            if reason := rabbitmq.why_unavailable():
                sys.exit(reason)
            return Reference(stack.enter_context(ExitStack()))
        if name == RELEASE:  # in one cluster, each server would take the other's commits for an application's
            return on_cluster(arguments.release_template, arguments.release.resolve())
        return ours("pgque" if "pgque" in names or TEMPLATE and "adapter" not in names else "adapter")

    return {name: start(name) for name in names}


def describe(name: str, broker: Broker) -> str:
    return "PostgreSQL alone, on the same cluster" if name == BARE else broker.describe()


@contextmanager
def noting_failure(results: Results, workload: str, broker: str) -> Iterator[None]:
    """One broker's failure in one workload is a result, and the rest goes on."""
    try:
        yield
    except (LoadError, AssertionError) as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # clearing up after it failed too
            raise KeyboardInterrupt from error
        print(f"{workload} FAILED on {broker}: {error}", file=sys.stderr)
        results["failures"].setdefault(workload, {})[broker] = str(error).partition("\n")[0]


def record(results: Results, broker: str, sample: Round) -> None:
    for case, figures in sample.items():
        results["samples"].setdefault(case, {}).setdefault(broker, []).append(figures)
        shown = " ".join(f"{name}={number(figures[name])}" for name in SHOWN if name in figures)
        print(f"{time.strftime('%T')} {case:18} {broker:9} {shown}", file=sys.stderr)


def take_turns(workload: Workload, brokers: dict[str, Broker], rounds: int, size: float,
               results: Results) -> None:
    results["sizes"][workload.name] = size
    plays = {name: (Trial.floor_rounds if name == BARE else Trial.rounds)(Trial(workload, broker, size))
             for name, broker in brokers.items() if takes_part(name, workload)}
    try:
        for turn in range(rounds):
            for name in list(plays)[::-1 if turn % 2 else 1]:
                with noting_failure(results, workload.name, name):
                    record(results, name, next(plays[name], {}))  # nothing, once it has failed
    finally:
        for name, play in plays.items():
            with noting_failure(results, workload.name, name):
                play.close()


def main() -> int:
    arguments = parse_arguments()
    workloads = {each.name: each for name in arguments.workloads for each in GROUPS[name]}.values()
    names = [name for name in dict.fromkeys(arguments.brokers)
             if any(takes_part(name, workload) for workload in workloads)]
    if not names:
        sys.exit(f"none of these workloads runs on {' or '.join(arguments.brokers)}")
    rig.allow_many_files()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        brokers = start_brokers(names, arguments, stack)
        results: Results = {"machine": machine(), "sizes": {}, "samples": {}, "failures": {},
                            "brokers": {name: describe(name, each) for name, each in brokers.items()}}
        for workload in workloads:
            take_turns(workload, brokers, workload.count_rounds(arguments.rounds), arguments.size,
                       results)
            arguments.output.write_text(json.dumps(results, indent=1) + "\n")
    print(markdown(results))
    print(f"saved in {arguments.output}", file=sys.stderr)
    missed = any(each.fails for each in standings(results, OURS))
    slower = any(each.is_slower for each in against_release(results))
    return bool(missed or slower or results["failures"])


if __name__ == "__main__":
    sys.exit(main())
