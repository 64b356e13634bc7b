"""The least that a workload asks of PostgreSQL, done with no broker: on one connection, with
prepared statements, into plain tables that have an event table's columns and index."""

import base64
import math
import os
import time
from collections.abc import Callable, Iterator

import compare_usage as usage
from compare_brokers import Figures, Ours
from support.database import Database

RUN_SECONDS = 1.75
IDLE_SECONDS = 10
TEXT = "x" * 256
FILL_ROWS = 500
LARGE_ROWS = 64
COMMIT_TABLES = 250


class Bare:
    def __init__(self, database: Database, size: float) -> None:
        self.database, self.size = database, size
        self.backend = database.value("select pg_backend_pid()")

    def prepare_insert(self, number: int, body: str) -> None:
        """`execute insert_NUMBER(ROWS)` then inserts `body`, which no longer has to be sent."""
        self.database.execute(
            f"create table events_{number} (id bigserial, txid xid8 default pg_current_xact_id(), data text) "
            "with (autovacuum_enabled = off, toast.autovacuum_enabled = off);"
            f"create index on events_{number} (txid);"
            f"prepare insert_{number} (integer) as "
            f"insert into events_{number} (data) select %s from generate_series(1, $1)", body)

    def timed(self, work: Callable[[], Figures]) -> Figures:
        os.sync()
        cpu, start = usage.cpu_seconds(self.backend), time.monotonic()
        figures = work()
        figures["seconds"] = time.monotonic() - start
        figures["cpu_s"] = usage.cpu_seconds(self.backend) - cpu
        figures["core_percent"] = 100 * figures["cpu_s"] / figures["seconds"]
        if messages := figures.get("messages"):
            figures |= {"rate": messages / figures["seconds"], "cpu_us": figures["cpu_s"] * 1e6 / messages}
        return figures

    def repeat(self, commits: list[str], rows: int) -> Figures:
        """Runs all `commits`, which insert `rows` between them, until the time is up."""
        messages, end = 0, time.monotonic() + RUN_SECONDS * self.size
        while time.monotonic() < end:
            for commit in commits:
                self.database.execute(commit)
            messages += rows
        return {"messages": messages}


Floor = Callable[[Bare], Iterator[Figures]]


def rounds(floor: Floor, ours: Ours, size: float) -> Iterator[Figures]:
    """In a new database beside those of `ours`."""
    with ours.template.empty() as database:
        database.execute("set plan_cache_mode = force_generic_plan; set default_toast_compression = lz4")
        yield from floor(Bare(database, size))


def bulk(bare: Bare, body: str, rows: int) -> Iterator[Figures]:
    bare.prepare_insert(0, body)
    while True:
        yield bare.timed(lambda: bare.repeat([f"execute insert_0({rows})"], rows))


def fill(bare: Bare) -> Iterator[Figures]:
    return bulk(bare, TEXT, FILL_ROWS)


def large(bare: Bare) -> Iterator[Figures]:
    return bulk(bare, base64.b64encode(os.urandom(65536)).decode(), LARGE_ROWS)


def latency(bare: Bare) -> Iterator[Figures]:
    """A row is due each millisecond, and a commit takes all that are due."""
    def paced() -> Figures:
        waits: list[float] = []
        start = time.monotonic()
        while len(waits) < 2000 * bare.size:
            if (pause := start + len(waits) / 1000 - time.monotonic()) > 0:
                time.sleep(pause)
                start = time.monotonic() - len(waits) / 1000  # oversleeping is not PostgreSQL's doing
            due = range(len(waits), max(len(waits), int((time.monotonic() - start) * 1000)) + 1)
            bare.database.execute(f"execute insert_0({len(due)})")
            now = time.monotonic() - start
            waits += [now - row / 1000 for row in due]
        return {"messages": len(waits), "p99_us": sorted(waits)[len(waits) * 99 // 100] * 1e6}

    bare.prepare_insert(0, TEXT)
    while True:
        yield bare.timed(paced)


def idle(bare: Bare) -> Iterator[Figures]:
    """A look at the snapshot every 10 ms."""
    def look() -> Figures:
        bare.database.execute("do $$ begin for look in 1 .. %s loop "
                              "perform pg_current_snapshot(), pg_sleep(0.01); end loop; end $$",
                              math.ceil(IDLE_SECONDS * 100 * bare.size))
        return {}

    while True:
        yield bare.timed(look)


def tables(count: int) -> Floor:
    """One row for each table in turn."""
    def floor(bare: Bare) -> Iterator[Figures]:
        numbers = range(math.ceil(count * bare.size))
        for number in numbers:
            bare.prepare_insert(number, TEXT)
        commits = [";".join(f"execute insert_{number}(1)" for number in numbers[at:at + COMMIT_TABLES])
                   for at in numbers[::COMMIT_TABLES]]
        bare.repeat(commits * 2, 0)
        while True:
            yield bare.timed(lambda: bare.repeat(commits, len(numbers)))
    return floor
