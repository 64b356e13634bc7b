"""What faults act on: one server behind a relay, or three with a primary and its standby."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from faults.network import Network, NetworkRefused
from faults.topology import FAST, OF_RELEASE_0_1, ONE_VHOST, ORDERS, OWN_DATABASE, THREE_VHOSTS, Topology, declare
from support import accounts
from support.cluster import Cluster
from support.database import Database, Template
from support.disk import Disk, MountRefused
from support.hangs import allow_hangs
from support.relay import Relay
from support.replication import Pair
from support.server import Server
from support.shovels import Shovel
from support.subscriber import rotate_every
from support.waiting import SLOWDOWN, wait_until
from wire import Connection

SERVER_FLAGS = ("--memory-limit", "2M", "--database-timeout", f"{700 * SLOWDOWN}ms")
SETTINGS = {"max_wal_size": "128MB"}  # of PostgreSQL
SUBSCRIBER = "subscriber"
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
    topology: Topology = field(default_factory=lambda: OF_RELEASE_0_1)
    own_databases: dict[str, Database] = field(default_factory=dict)  # by vhost
    origin: Path | None = None  # of the cluster
    disk: Disk | None = None
    pair: Pair | None = None
    network: Network | None = None
    consumer: "subprocess.Popen[bytes] | None" = None  # of orders
    consuming: list[Connection] = field(default_factory=list)  # one that a fault takes out may be cut
    takeovers: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # seconds

    @property
    def databases(self) -> list[Database]:
        return [self.database, *self.own_databases.values()]

    def database_of(self, vhost: str) -> Database:
        return self.own_databases.get(vhost, self.database)

    def disconnect(self) -> None:
        """Before PostgreSQL goes away. The next query connects again."""
        for database in self.databases:
            database.close()


def url_in(vhost: str, server: Server) -> str:
    return server.url if vhost == "/" else f"{server.url.rpartition('/')[0]}/{vhost}"


def template_in(cluster: Cluster, name: str | None) -> Template:
    return Template(cluster.conninfo(name)) if name else Template.with_pgq(cluster)


def furnish(stage: Stage, server: Server) -> None:
    """Declares the topology, whose vhosts must exist."""
    topology = stage.topology
    for vhost in topology.vhosts:
        declare(url_in(vhost, server), [queue for queue in topology.queues if queue.vhost == vhost])
    for queue in topology.queues:
        database = stage.database_of(queue.vhost)
        rotate_every(database, database.value("select pgque_amqp.queue_name(%s, %s)", queue.vhost, queue.name),
                     queue.rotation)
        if "sql subscriber" in queue.consumers:
            database.execute("select pgque.subscribe(%s, %s)", queue.name, SUBSCRIBER)
    for source, target in topology.shovels:
        Shovel(server, source.vhost, src_queue=source.name, dest_queue=target.name,
               src_uri=f"amqp:///{quote(source.vhost, safe='')}", dest_uri=f"amqp:///{quote(target.vhost, safe='')}")
    if topology.has(ORDERS):
        stage.database.execute("create table public.booking (body text)")
        wait_until(lambda: stage.database.rows("update pgque_amqp.receipt_rotation set period = %s returning 1", FAST))


@contextmanager
def staged(origin: Path | None, template_name: str | None) -> Iterator[Stage]:
    """`origin` is a stopped data directory that holds the template. Without it, PgQ is used."""
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(Disk("256m"))
        except MountRefused as refusal:
            disk = None
            print(f"no full_disk faults: {refusal}")
        cluster = stack.enter_context(Cluster(origin, **SETTINGS))
        database = template_in(cluster, template_name).clone()
        if disk:
            disk.take(cluster, database)
        relay = stack.enter_context(Relay(database.conninfo))
        server = stack.enter_context(Server(relay.conninfo, *SERVER_FLAGS)).start()
        stage = Stage(cluster, database, [Node(server, relay)], ONE_VHOST, origin=origin, disk=disk)
        furnish(stage, server)
        allow_hangs(database)
        yield stage


@contextmanager
def staged_several(origin: Path | None, template_name: str | None) -> Iterator[Stage]:
    with ExitStack() as stack:
        try:
            network = stack.enter_context(Network(SEVERAL))
            place = {"host": network.database_address, "clients": network.back}
        except NetworkRefused as refusal:
            network, place = None, {}
            print(f"no cut links: {refusal}")
        pair = stack.enter_context(Pair(origin, **SETTINGS, **place))
        template = template_in(pair.primary, template_name)
        database, own = pair.clone(template), pair.clone(template)
        conninfo = pair.conninfo(database.name)
        stage = Stage(pair.primary, database, [], THREE_VHOSTS, {OWN_DATABASE: own}, pair=pair, network=network)
        with Server(conninfo) as first:
            accounts.add_user(first.start(), USER, "management")
            for vhost in stage.topology.vhosts[1:]:
                fields = {"database": pair.conninfo(own.name)} if vhost == OWN_DATABASE else {}
                accounts.change(first, "PUT", "vhosts", vhost, **fields)
                accounts.permit(first, USER, vhost)
            furnish(stage, first)
        pair.add_standby(database, synchronous=True)
        servers = [DistantServer(conninfo, network, host) if network else Server(conninfo, *SERVER_FLAGS)
                   for host in range(SEVERAL)]
        stage.nodes = [Node(stack.enter_context(server).start()) for server in servers]
        yield stage
