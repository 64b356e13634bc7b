"""The brokers under comparison, behind one interface."""

import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from psycopg2.extensions import make_dsn, parse_dsn

import compare_layouts as layouts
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
          "wal_buffers": "16MB", "jit": "off"}

Figures = dict[str, float]


@dataclass(frozen=True)
class Setup:
    """What a workload asks of the broker, beside queues and bindings."""
    is_fresh: bool = False  # just started, with no data and no client before
    round_trip_us: int = 0  # added to PostgreSQL's answers
    commit_us: int = 0  # added to its commits
    layout: layouts.Layout = layouts.Layout()


class Broker(ABC):
    targets: list[load.Target]  # each gets a load generator

    @property
    @abstractmethod
    def pids(self) -> list[int]: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def prepared(self, flags: load.Flags, setup: Setup) -> AbstractContextManager[None]:
        """Inside, the broker runs and has just the queues and bindings of `flags`."""

    @abstractmethod
    def restart(self) -> float:
        """Stops cleanly, and returns the seconds from the next start to an open port."""

    def counters(self) -> Figures:
        """Totals that only grow."""
        return {"server_cpu_s": sum(map(usage.cpu_seconds, self.pids))}

    def memory(self) -> Figures:
        return {"server_mib": sum(map(usage.resident_mib, self.pids)),
                "peak_mib": sum(map(usage.peak_mib, self.pids))}

    def change_queues(self, action: str, flags: load.Flags) -> None:
        if flags.get("queues") != 0:
            for target in self.targets:
                load.run(action, target, flags)


class Reference(Broker):
    """One node serves every workload, until one needs a fresh node. `nodes` ends the last."""

    def __init__(self, nodes: ExitStack) -> None:
        self.nodes = nodes
        self.replace_node()

    def replace_node(self) -> None:
        self.nodes.close()
        self.node = self.nodes.enter_context(rabbitmq.RabbitMQ())
        self.targets = [load.Target(self.node.port)]
        self.has_had_clients = False

    @property
    def pids(self) -> list[int]:
        return [self.node.process.pid]

    def describe(self) -> str:
        return f"RabbitMQ {rabbitmq.VERSION}, default settings, no management plugin"

    @contextmanager
    def prepared(self, flags: load.Flags, setup: Setup) -> Iterator[None]:
        assert setup == Setup(setup.is_fresh), "RabbitMQ runs as one node, with no database"
        if setup.is_fresh and self.has_had_clients:
            self.replace_node()
        self.has_had_clients |= not setup.is_fresh or "connections" in flags
        try:
            self.change_queues("declare", flags)
            yield
        finally:
            self.change_queues("delete", flags)

    def restart(self) -> float:
        self.node.stop()
        start = time.monotonic()
        self.node.start()
        return time.monotonic() - start


class Ours(Broker):
    """Each workload gets new databases and new servers."""

    servers: list[Server]
    database: Database

    def __init__(self, template: Template, binary: Path) -> None:
        self.template, self.binary = template, binary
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
    def pids(self) -> list[int]:
        return [server.process.pid for server in self.servers]

    def describe(self) -> str:
        settings = ", ".join(f"`{name}` {value}" for name, value in self.settings.items())
        version = subprocess.check_output([self.binary, "--version"], text=True).partition("\n")[0]
        return f"{version} on {self.engine}; PostgreSQL with {settings}"

    @contextmanager
    def prepared(self, flags: load.Flags, setup: Setup) -> Iterator[None]:
        with ExitStack() as stack:
            self.database = stack.enter_context(self.template.clone())
            conninfo = self.database.conninfo
            if setup.commit_us:
                for setting in (f"commit_delay = {setup.commit_us}", "commit_siblings = 0"):
                    self.database.execute(f"alter database {self.database.name} set {setting}")
            if setup.round_trip_us:
                relay = load.delayed(self.postgres_port, setup.round_trip_us)
                conninfo = make_dsn(conninfo, port=stack.enter_context(relay))
            own_databases = stack.enter_context(ExitStack())  # dropped after the servers stop
            self.servers = [stack.enter_context(Server(conninfo, *setup.layout.flags, binary=self.binary)).start()
                            for _ in range(setup.layout.servers)]
            placed = layouts.arrange(setup.layout, self.servers, own_databases, self.template)
            self.targets = layouts.targets(setup.layout, self.servers, placed)
            self.change_queues("declare", flags)
            try:
                yield
            except GeneratorExit:  # how a trial ends
                assert layouts.owners(self.servers) == placed, "a vhost moved to another server"
                raise

    def restart(self) -> float:
        (server,) = self.servers
        server.stop()
        start = time.monotonic()
        server.start()
        return time.monotonic() - start

    def counters(self) -> Figures:
        wal = self.database.value("select pg_current_wal_insert_lsn() - '0/0'")
        return super().counters() | {"postgres_cpu_s": usage.cpu_seconds(self.postmaster),
                                     "wal_bytes": float(wal)}

    def memory(self) -> Figures:
        return super().memory() | {"postgres_mib": usage.proportional_mib(self.postmaster)}


@contextmanager
def on_adapter(settings: dict[str, str], binary: Path) -> Iterator[Ours]:
    """Reached over TCP, as a template's PostgreSQL is."""
    with Cluster(listen_addresses=LOOPBACK, port=free_port(),
                 **DURABILITY | TUNING | settings) as cluster:
        name = Template.with_pgq(cluster).name
        yield Ours(Template(make_dsn(cluster.conninfo(name), host=LOOPBACK)), binary)
