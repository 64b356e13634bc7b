"""The brokers under comparison, behind one interface."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from psycopg2.extensions import make_dsn, parse_dsn

import compare_load as load
import compare_usage as usage
from support import rabbitmq
from support.cluster import Cluster
from support.database import Database, Template
from support.ports import free_port
from support.server import Server

LOOPBACK = "127.0.0.1"
DURABILITY = {"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on"}
# The private PostgreSQL's settings, and a larger cache.
TUNING = {"shared_buffers": "256MB", "max_locks_per_transaction": "1024", "max_wal_size": "2GB",
          "wal_buffers": "16MB", "default_toast_compression": "lz4", "jit": "off"}

Figures = dict[str, float]


@dataclass(frozen=True)
class Distance:
    """What is added to PostgreSQL's answers."""
    round_trip_us: int = 0
    commit_us: int = 0


class Broker(ABC):
    @property
    @abstractmethod
    def ports(self) -> list[int]: ...

    @property
    @abstractmethod
    def pid(self) -> int: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def prepared(self, flags: load.Flags, distance: Distance) -> AbstractContextManager[None]:
        """Inside, the broker runs and has just the queues and bindings of `flags`."""

    @abstractmethod
    def restart(self) -> float:
        """Stops cleanly, and returns the seconds from the next start to an open port."""

    def counters(self) -> Figures:
        """Totals that only grow."""
        return {"server_cpu_s": usage.cpu_seconds(self.pid)}

    def memory(self) -> Figures:
        return {"server_mib": usage.resident_mib(self.pid), "peak_mib": usage.peak_mib(self.pid)}


class Reference(Broker):
    def __init__(self, node: rabbitmq.RabbitMQ) -> None:
        self.node = node

    @property
    def ports(self) -> list[int]:
        return [self.node.port]

    @property
    def pid(self) -> int:
        return self.node.process.pid

    def describe(self) -> str:
        return f"RabbitMQ {rabbitmq.VERSION}, default settings, no management plugin"

    @contextmanager
    def prepared(self, flags: load.Flags, distance: Distance) -> Iterator[None]:
        assert distance == Distance(), "RabbitMQ has no database to delay"
        try:
            if flags.get("queues") != 0:
                load.run("declare", self.ports, flags)
            yield
        finally:
            if flags.get("queues") != 0:
                load.run("delete", self.ports, flags)

    def restart(self) -> float:
        self.node.stop()
        start = time.monotonic()
        self.node.start()
        return time.monotonic() - start


class Ours(Broker):
    """Each workload gets a new database and a new server."""

    server: Server
    database: Database

    def __init__(self, template: Template) -> None:
        self.template = template
        address = parse_dsn(template.maintenance)
        if address.get("host") != LOOPBACK:
            raise SystemExit(f"PGQUE_AMQP_TEST_TEMPLATE needs host={LOOPBACK}, so that "
                             "PostgreSQL's processes can be measured")
        with template.clone() as database:
            self.postgres_port = database.value("select inet_server_port()")
            self.postmaster = usage.parent_of(database.value("select pg_backend_pid()"))
            self.settings = {name: database.value("select current_setting(%s)", name)
                             for name in ["server_version", *DURABILITY, *TUNING]}
            if weak := [name for name, value in DURABILITY.items() if self.settings[name] != value]:
                raise SystemExit(f"the comparison needs PostgreSQL with {', '.join(weak)} on")
            self.engine = (
                database.value("select 'PgQ ' || pgq.version()") if database.engine == "pgq"
                else database.value("select 'PgQue ' || pgque.version()"))

    @property
    def ports(self) -> list[int]:
        return [self.server.port]

    @property
    def pid(self) -> int:
        return self.server.process.pid

    def describe(self) -> str:
        settings = ", ".join(f"`{name}` {value}" for name, value in self.settings.items())
        return f"pgque-amqp on {self.engine}; PostgreSQL with {settings}"

    @contextmanager
    def prepared(self, flags: load.Flags, distance: Distance) -> Iterator[None]:
        with ExitStack() as stack:
            self.database = stack.enter_context(self.template.clone())
            conninfo = self.database.conninfo
            if distance.commit_us:
                for setting in (f"commit_delay = {distance.commit_us}", "commit_siblings = 0"):
                    self.database.execute(f"alter database {self.database.name} set {setting}")
            if distance.round_trip_us:
                relay = load.delayed(self.postgres_port, distance.round_trip_us)
                conninfo = make_dsn(conninfo, port=stack.enter_context(relay))
            self.server = stack.enter_context(Server(conninfo)).start()
            if flags.get("queues") != 0:
                load.run("declare", self.ports, flags)
            yield

    def restart(self) -> float:
        self.server.stop()
        start = time.monotonic()
        self.server.start()
        return time.monotonic() - start

    def counters(self) -> Figures:
        wal = self.database.value("select pg_current_wal_insert_lsn() - '0/0'")
        return super().counters() | {"postgres_cpu_s": usage.cpu_seconds(self.postmaster),
                                     "wal_bytes": float(wal)}

    def memory(self) -> Figures:
        return super().memory() | {"postgres_mib": usage.proportional_mib(self.postmaster)}


@contextmanager
def on_adapter(settings: dict[str, str]) -> Iterator[Ours]:
    """Reached over TCP, as a template's PostgreSQL is."""
    with Cluster(listen_addresses=LOOPBACK, port=free_port(),
                 **DURABILITY | TUNING | settings) as cluster:
        name = Template.with_pgq(cluster).name
        yield Ours(Template(make_dsn(cluster.conninfo(name), host=LOOPBACK)))
