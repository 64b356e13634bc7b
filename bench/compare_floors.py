"""The least that a workload asks of PostgreSQL, done with no broker: on one connection, into plain
tables that have an event table's columns and index."""

import base64
import math
import struct
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import compare_load as load
import compare_usage as usage
import rig
from compare_brokers import Figures, Ours
from compare_pipeline import Pipeline
from support.database import Database, run_once

RUN_SECONDS = 1.25
IDLE_SECONDS = 10
TEXT = "x" * 256
WINDOW = 1000  # amqpload's default
TABLES_AT_ONCE = 50
CREATORS = 6  # connections, because each new index waits for the disk
ENVELOPE = "pgque-amqp/1/text:AAxvbmUtdG8tb25lLjAAAAAAEAAC"
TEXT_OID = 25
ALONE_FROM = 16384  # bytes of a body that is cheaper in a statement of its own than in an array
ARRAY_BYTES = 131072
WARM_UP_SECONDS = 0.25

# How a table stores long bodies. None of these changes what a reader sees.
COMPRESSED = "alter ev_data set compression lz4"
COMPRESSED_IN_LINE = f"{COMPRESSED}, set (toast_tuple_target = 8160)"
VERBATIM = "alter ev_data set storage external, set (toast_tuple_target = 8160)"


def table_definition(number: int) -> str:
    return (f"create table events_{number} (ev_id bigserial, ev_time timestamptz default now(), "
            "ev_txid xid8 default pg_current_xact_id(), ev_owner integer, ev_retry integer, "
            f"ev_type text default 'one-to-one.0', ev_data text, ev_extra1 text default '{ENVELOPE}', "
            "ev_extra2 text, ev_extra3 text, ev_extra4 text) "
            "with (autovacuum_enabled = off, toast.autovacuum_enabled = off);"
            f"create index on events_{number} (ev_txid);")


class Bare:
    def __init__(self, database: Database, flags: load.Flags, size: float) -> None:
        self.database, self.flags, self.size = database, flags, size
        self.backend = database.value("select pg_backend_pid()")

    @property
    def unconfirmed(self) -> int:
        """The most messages that one commit can hold."""
        return int(self.flags.get("window", WINDOW)) * int(self.flags.get("publishers", 1))

    def prepare_inserts(self, count: int) -> None:
        """`execute insert_NUMBER(ROWS)` then inserts TEXT, which no longer has to be sent."""
        parts = [range(count)[at:at + TABLES_AT_ONCE] for at in range(0, count, TABLES_AT_ONCE)]
        with ThreadPoolExecutor(CREATORS) as pool:
            list(pool.map(partial(run_once, self.database.conninfo),
                          ("".join(map(table_definition, part)) for part in parts)))
        for part in parts:
            self.database.execute("".join(
                f"prepare insert_{number} (integer) as insert into events_{number} (ev_data) "
                f"select '{TEXT}' from generate_series(1, $1);" for number in part))

    def timed(self, work: Callable[[], Figures]) -> Figures:
        rig.level_conditions("rate" in self.flags)
        cpu, start = usage.cpu_seconds(self.backend), time.monotonic()
        figures = work()
        figures["seconds"] = time.monotonic() - start
        figures["cpu_s"] = usage.cpu_seconds(self.backend) - cpu
        figures["core_percent"] = 100 * figures["cpu_s"] / figures["seconds"]
        if messages := figures.get("messages"):
            figures |= {"rate": messages / figures["seconds"], "cpu_us": figures["cpu_s"] * 1e6 / messages}
        return figures

    def repeat(self, commit: Callable[[], None], rows: int, seconds: float) -> Figures:
        """Runs `commit`, which stores `rows`, until the time is up."""
        messages, end = 0, time.monotonic() + seconds * self.size
        while time.monotonic() < end:
            commit()
            messages += rows
        return {"messages": messages}

    def runs(self, commit: Callable[[], None], rows: int) -> Iterator[Figures]:
        self.repeat(commit, rows, WARM_UP_SECONDS)
        while True:
            yield self.timed(partial(self.repeat, commit, rows, RUN_SECONDS))

    def commit_each(self, statements: list[str]) -> None:
        for statement in statements:
            self.database.execute(statement)


Floor = Callable[[Bare], Iterator[Figures]]


def rounds(floor: Floor, ours: Ours, flags: load.Flags, size: float) -> Iterator[Figures]:
    """In a new database beside those of `ours`."""
    with ours.template.empty() as database:
        database.execute("set plan_cache_mode = force_generic_plan")
        yield from floor(Bare(database, flags, size))


def text_array(texts: list[bytes]) -> bytes:
    """In PostgreSQL's binary format."""
    return struct.pack("!5i", 1, 0, TEXT_OID, len(texts), 1) + b"".join(
        struct.pack("!i", len(text)) + text for text in texts)


def inserts(storage: str) -> Floor:
    """The workload's own bodies, as binary parameters in a pipeline, a window to a commit."""
    def floor(bare: Bare) -> Iterator[Figures]:
        values = load.bodies(bare.flags, bare.unconfirmed)
        if bare.flags.get("binary"):
            values = [base64.b64encode(body) for body in values]
        source = "$1::text"
        if len(values[0]) < ALONE_FROM:
            step, source = ARRAY_BYTES // len(values[0]), "unnest($1::text[])"
            values = [text_array(values[at:at + step]) for at in range(0, len(values), step)]
        bare.database.execute(f"{table_definition(0)} alter table events_0 {storage};"
                              f"alter database {bare.database.name} set plan_cache_mode = force_generic_plan")
        statement = f"insert into events_0 (ev_data) select {source}"
        with closing(Pipeline(bare.database.conninfo, statement)) as pipeline:
            bare.backend = pipeline.backend
            yield from bare.runs(partial(pipeline.commit, values), bare.unconfirmed)
    return floor


def group_commits(bare: Bare) -> Iterator[Figures]:
    """Every commit has a row from every publisher."""
    bare.prepare_inserts(1)
    commits = [f"execute insert_0({bare.unconfirmed})"]
    return bare.runs(partial(bare.commit_each, commits), bare.unconfirmed)


def churn(bare: Bare) -> Iterator[Figures]:
    """The three commits that a client waits for, on an event table that is used again."""
    bare.prepare_inserts(1)
    bare.database.execute(
        "create table queue (name text primary key); create sequence names;"
        "prepare declare_queue as insert into queue values (nextval('names'));"
        "prepare delete_queue as delete from queue where name = (select currval('names')::text)")
    commits = ["execute declare_queue", "execute insert_0(1)", "execute delete_queue"]
    return bare.runs(partial(bare.commit_each, commits), 1)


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

    bare.prepare_inserts(1)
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


def tables(bare: Bare) -> Iterator[Figures]:
    """A row for each queue's table in turn, a window to a commit."""
    numbers = range(int(bare.flags["queues"]))
    bare.prepare_inserts(len(numbers))
    commits = [";".join(f"execute insert_{number}(1)" for number in numbers[at:at + bare.unconfirmed])
               for at in numbers[::bare.unconfirmed]]
    return bare.runs(partial(bare.commit_each, commits), len(numbers))
