#!/usr/bin/python3
"""Runs 500 durable queues, churn and dumps beside pgbench, and checks that memory, size and p99 stay flat.
pgbench also runs alone for a period before and after. PostgreSQL must be on this machine."""

import argparse
import os
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TextIO

import rig
import compare_usage
import soak_load
import soak_report
import soak_samples
from backends import private_kib, process_private_kib
from soak_load import ROUNDS_A_PERIOD, Activity, Phase
from soak_samples import AFTER, BEFORE, SOAK, Figures, Recorder
from support.database import Database, Queries, chosen_template
from support.server import BINARY, Server

SAMPLES_A_PERIOD = 23  # a prime, so that samples do not keep step with rounds, dumps or rotations
MIB = 1 << 20

# The event tables are the rest. Asking for their sizes would take locks, which hold up rotation.
TABLE_SIZES = """
select case when relname like 'pgbench%' then 'pgbench'
            when nspname = 'pgque_amqp' then 'pgque_amqp'
            when nspname in ('pgque', 'pgq') then 'engine'
            else 'catalogs' end,
       sum(pg_total_relation_size(c.oid))::float
from pg_class c join pg_namespace n on n.oid = relnamespace
where relkind = 'r' and not relisshared and relname !~ '^event_[0-9]'
group by 1"""


def sizes(database: Queries) -> Figures:
    parts = dict(database.rows(TABLE_SIZES))
    ours = database.value("select pg_database_size(current_database())") - parts["pgbench"]
    events = ours - sum(size for name, size in parts.items() if name != "pgbench")
    return {f"size {name}": size / MIB for name, size in (parts | {"ours": ours, "events": events}).items()}


def server_figures(server: Server, database: Queries) -> Figures:
    pid = server.process.pid
    backends = {f"memory {name.removeprefix('pgque-amqp ')}": kib / 1024 for name, kib in private_kib(database).items()}
    return backends | {"memory server": process_private_kib(pid) / 1024, "files server": len(os.listdir(f"/proc/{pid}/fd")),
                       "cpu server": compare_usage.cpu_seconds(pid)}


def sampling(server: Server | None, phase: Phase) -> None:
    with closing(Queries(phase.conninfo)) as database:
        postmaster = compare_usage.parent_of(database.value("select pg_backend_pid()"))
        for _ in phase.every(phase.period / SAMPLES_A_PERIOD):
            phase.recorder.record(sizes(database) | (server_figures(server, database) if server else {}) | {
                "load": os.getloadavg()[0], "cpu postgres": compare_usage.cpu_seconds(postmaster),
                "cpu clients": sum(os.times()[:4]),
                "wal": database.value("select (pg_current_wal_lsn() - '0/0')::float") / MIB})


def run_phase(database: Database, file: TextIO, name: str, seconds: int, period: int, server: Server | None = None) -> bool:
    """An activity that fails is reported at once, and the others go on. Returns whether none did."""
    print(f"{name}: {seconds} s", flush=True)
    activities: list[Activity] = [partial(sampling, server), soak_load.application, soak_load.backups,
                                  *(soak_load.broker_activities(server) if server else [])]
    phase = Phase(database.conninfo, seconds, period, Recorder(file, name))
    succeeded = True
    with ThreadPoolExecutor(len(activities)) as pool:
        for done in as_completed([pool.submit(activity, phase) for activity in activities]):
            if error := done.exception():
                traceback.print_exception(error)
                succeeded = False
    return succeeded


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3600, help="with the server; a multiple of 120")
    parser.add_argument("--output", type=Path, default=BINARY.with_name("soak.jsonl"),
                        help="for the samples. The server's log goes beside it")
    options = parser.parse_args()
    rounds = soak_report.PERIODS * ROUNDS_A_PERIOD
    if options.seconds < rounds or options.seconds % rounds:
        parser.error(f"--seconds must be a positive multiple of {rounds}")
    period = options.seconds // soak_report.PERIODS
    with chosen_template(fsync="on") as template, template.clone() as database, options.output.open("w") as file:
        soak_load.prepare_application(database.conninfo)
        rig.level_conditions(is_paced=True)
        succeeded = [run_phase(database, file, BEFORE, period, period)]
        with Server(database.conninfo) as server:
            soak_load.prepare_queues(server.start(), database)
            succeeded.append(run_phase(database, file, SOAK, options.seconds, period, server))
            options.output.with_suffix(".log").write_text(server.log)
        succeeded.append(run_phase(database, file, AFTER, period, period))
    is_flat = soak_report.report(soak_samples.read(options.output), options.seconds)
    return 0 if is_flat and all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main())
