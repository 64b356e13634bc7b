"""What faults act on: one server behind a relay, or three with a primary and its standby."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from faults import topology
from faults.network import Network, NetworkRefused
from harness import Fixture
from support import accounts
from support.cluster import Cluster
from support.database import Database, Template
from support.disk import Disk, MountRefused
from support.hangs import allow_hangs
from support.relay import Relay
from support.replication import Pair
from support.server import Server
from support.subscriber import rotate_every
from support.waiting import wait_until

SERVER_FLAGS = ("--memory-limit", "2M", "--database-timeout", "700ms")
ROTATION = "2 s"
SEVERAL = 3
USER = "runner"  # guest may log in from loopback only


class DistantServer(Server):
    """On one host of a network."""

    def __init__(self, conninfo: str, network: Network, host: int) -> None:
        super().__init__(conninfo, *SERVER_FLAGS)
        self.host, self.namespace = network.address(host), network.namespace(host)

    @property
    def url(self) -> str:
        return accounts.url_of(self, USER, accounts.PASSWORD)

    @property
    def command(self) -> list[str]:
        return ["ip", "netns", "exec", self.namespace, *super().command]


@dataclass
class Node:
    server: Server
    relay: Relay | None = None


@dataclass
class Stage:
    cluster: Cluster
    database: Database
    nodes: list[Node]
    disk: Disk | None = None
    pair: Pair | None = None
    network: Network | None = None
    has_orders: bool = False  # which release 0.1.0 cannot book
    consumer: "subprocess.Popen[bytes] | None" = None  # of orders
    takeovers: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # seconds


def template_in(cluster: Cluster, name: str | None) -> Template:
    return Template(cluster.conninfo(name)) if name else Template.with_pgq(cluster)


def furnish(server: Server, database: Database) -> None:
    topology.declare(server.url)
    for queue in topology.QUEUES:
        rotate_every(database, queue.name, ROTATION)


def furnish_orders(server: Server, database: Database) -> None:
    t = Fixture(url=server.url)
    # Far longer than the steps of the clock faults.
    t.queue({"x-pgque-receipts": True, "x-pgque-deduplicate": "7D"}, topology.ORDERS)
    t.conn.close()
    rotate_every(database, topology.ORDERS, ROTATION)
    database.execute("create table public.booking (body text)")
    wait_until(lambda: database.rows("update pgque_amqp.receipt_rotation set period = %s returning 1", ROTATION))


@contextmanager
def staged(origin: Path | None, template_name: str | None) -> Iterator[Stage]:
    """`origin` is a stopped data directory that holds the template. Without it, PgQ is used."""
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(Disk("256m"))
        except MountRefused as refusal:
            disk = None
            print(f"no full_disk faults: {refusal}")
        cluster = stack.enter_context(Cluster(origin, max_wal_size="128MB"))
        database = template_in(cluster, template_name).clone()
        if disk:
            disk.take(cluster, database)
        relay = stack.enter_context(Relay(database.conninfo))
        server = stack.enter_context(Server(relay.conninfo, *SERVER_FLAGS)).start()
        furnish(server, database)
        furnish_orders(server, database)
        allow_hangs(database)
        yield Stage(cluster, database, [Node(server, relay)], disk=disk, has_orders=True)


@contextmanager
def staged_several(origin: Path | None, template_name: str | None) -> Iterator[Stage]:
    with ExitStack() as stack:
        try:
            network = stack.enter_context(Network(SEVERAL))
            place = {"host": network.database_address, "clients": network.back}
        except NetworkRefused as refusal:
            network, place = None, {}
            print(f"no cut links: {refusal}")
        pair = stack.enter_context(Pair(origin, max_wal_size="128MB", **place))
        database = pair.clone(template_in(pair.primary, template_name))
        conninfo = pair.conninfo(database.name)
        with Server(conninfo) as first:
            accounts.add_user(first.start(), USER)
            furnish(first, database)
            furnish_orders(first, database)
        pair.add_standby(database, synchronous=True)
        servers = [DistantServer(conninfo, network, host) if network else Server(conninfo, *SERVER_FLAGS)
                   for host in range(SEVERAL)]
        nodes = [Node(stack.enter_context(server).start()) for server in servers]
        yield Stage(pair.primary, database, nodes, pair=pair, network=network, has_orders=True)
