"""What faults act on: a PostgreSQL cluster, and servers that each reach it through a relay."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from faults import topology
from support.cluster import Cluster
from support.database import Database, Template
from support.disk import Disk, MountRefused
from support.hangs import allow_hangs
from support.relay import Relay
from support.server import Server
from support.subscriber import rotate_every

SERVER_FLAGS = ("--memory-limit", "2M", "--database-timeout", "700ms")
ROTATION = "2 s"


@dataclass
class Node:
    server: Server
    relay: Relay


@dataclass
class Stage:
    cluster: Cluster
    database: Database
    disk: Disk | None
    nodes: list[Node]


@contextmanager
def staged(origin: Path | None, template_name: str, servers: int = 1) -> Iterator[Stage]:
    """`origin` is a stopped data directory that holds the template. Without it, PgQ is used."""
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(Disk("256m"))
        except MountRefused as refusal:
            disk = None
            print(f"no full_disk faults: {refusal}")
        cluster = stack.enter_context(Cluster(origin, max_wal_size="128MB"))
        template = Template(cluster.conninfo(template_name)) if origin else Template.with_pgq(cluster)
        database = template.clone()
        if disk:
            disk.take(cluster, database)
        nodes = []
        for _ in range(servers):
            relay = stack.enter_context(Relay(database.conninfo))
            nodes.append(Node(stack.enter_context(Server(relay.conninfo, *SERVER_FLAGS)).start(), relay))
        topology.declare(nodes[0].server.url)
        for queue in topology.QUEUES:
            rotate_every(database, queue.name, ROTATION)
        allow_hangs(database)
        yield Stage(cluster, database, disk, nodes)
