#!/usr/bin/python3
"""Strikes servers and their PostgreSQL with random faults under traffic, and checks every message."""

import argparse
import math
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.dont_write_bytecode = True
INTEROP = Path(__file__).resolve().parents[1]
sys.path[:1] = [str(INTEROP), str(INTEROP / "conformance")]

import harness
import wire
from faults import checker, kinds, takeovers
from faults.history import Outcome
from faults.runner import Run
from faults.stage import SEVERAL, Stage, staged, staged_several
from support.waiting import PATIENCE

SHOWN = 30  # violations
FAULTS = {1: kinds.FAULTS, SEVERAL: takeovers.FAULTS}  # by the number of servers


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--faults", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument("--seconds", type=float, default=math.inf, metavar="N",
                        help="begin no fault after this long")
    parser.add_argument("--servers", type=int, choices=FAULTS, default=1, help="default: 1")
    parser.add_argument("--only", action="append", metavar="KIND",
                        help=f"may be repeated: {', '.join(kinds.FAULTS | takeovers.FAULTS)}")
    parser.add_argument("--cluster", type=Path, metavar="DIR",
                        help="a stopped data directory to run on a copy of (default: a new one with PgQ)")
    parser.add_argument("--template", metavar="NAME", help="the database in --cluster that has PgQue")
    options = parser.parse_args()
    for name in options.only or ():
        if name not in FAULTS[options.servers]:
            parser.error(f"--servers {options.servers} has no fault {name}, "
                         f"only {', '.join(FAULTS[options.servers])}")
    if bool(options.cluster) != bool(options.template):
        parser.error("--cluster and --template go together")
    if options.cluster and not (options.cluster / "PG_VERSION").exists():
        parser.error(f"{options.cluster} is not a PostgreSQL data directory")
    if options.cluster and (options.cluster / "postmaster.pid").exists():
        parser.error(f"stop the PostgreSQL in {options.cluster} first")
    return options


def report(run: Run, seconds: float) -> None:
    print(f"{'fault':30} count  seconds to resume: median  worst")
    for name, count in sorted(Counter(run.struck).items()):
        times = run.recoveries[name]
        print(f"{name:30} {count:5}" + (f" {statistics.median(times):26.2f} {max(times):6.2f}" if times else ""))
    if run.stage.takeovers:
        print(f"{'takeover':30} count  seconds to confirm: median  worst  goal")
    for name, times in sorted(run.stage.takeovers.items()):
        print(f"{name:30} {len(times):5} {statistics.median(times):27.2f} {max(times):6.2f} "
              f"{takeovers.GOALS.get(name, '-'):>5}")
    sent: Counter[Outcome] = Counter()
    for publish in run.history.publishes:
        sent[publish.outcome] += len(publish.numbers)
    taken = Counter(bool(action.target) for action in run.history.actions if action.answered_at for _ in action.numbers)
    deliveries = run.history.deliveries
    print(f"seed={run.seed} faults={len(run.struck)} amid_all_flows={run.amid_all_flows}",
          f"amid_publishes={run.amid_publishes} seconds={seconds:.0f}",
          *(f"{outcome.name.lower()}={sent[outcome]}" for outcome in Outcome),
          f"orders={run.history.orders} moved={taken[True]} removed={taken[False]}",
          f"unanswered_actions={sum(each.answered_at is None and bool(each.numbers) for each in run.history.actions)}",
          f"deliveries={len(deliveries)} repeats={len(deliveries) - len({each[:3] for each in deliveries})}")


def keep_evidence(run: Run, stage: Stage) -> None:
    folder = Path(tempfile.mkdtemp(prefix="pgque-amqp-faults-"))
    (folder / "postgres.log").write_text(stage.cluster.log)
    for index, node in enumerate(stage.nodes):
        (folder / f"server-{index}.log").write_text(node.server.log)
    for name in ("publishes", "deliveries", "actions"):
        (folder / name).write_text("".join(f"{each}\n" for each in getattr(run.history, name)))
    print(f"the logs and the history are in {folder}")


def main() -> int:
    options = parse_options()
    wire.TIMEOUT = harness.TIMEOUT = PATIENCE
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (staged if options.servers == 1 else staged_several)(options.cluster, options.template) as stage:
        print(f"PostgreSQL {stage.database.value('show server_version')}, "
              f"engine {stage.database.value('select pgque.version()')}")
        known = FAULTS[options.servers]
        impossible = (() if stage.disk else ("full_disk",)) + (() if stage.network else takeovers.CUTS)
        faults = {name: known[name] for name in options.only or known if name not in impossible}
        if not faults:
            return 1
        began, run = time.monotonic(), Run(stage, options.seed)
        try:
            with run:
                run.strike(faults, options.faults, began + options.seconds)
                run.drain()
        except BaseException:
            keep_evidence(run, stage)
            raise
        report(run, time.monotonic() - began)
        violations = checker.check(run.history)
        print(*violations[:SHOWN], f"violations={len(violations)}", sep="\n")
        if violations:
            keep_evidence(run, stage)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
