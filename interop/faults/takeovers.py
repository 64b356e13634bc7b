"""The faults of several servers. Most last until another server has taken over, and time that."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from faults import kinds
from faults.kinds import Fault, linger
from faults.stage import Node, Stage, url_in
from faults.topology import PROBE
from support.waiting import wait_until
from wire import Connection, Failure

FAULTS: dict[str, Fault] = {name: kinds.FAULTS[name] for name in (
    "server_sigkill", "server_sigterm", "postgres_restart", "postgres_crash", "both_crash", "killed_backend",
    "consumer_sigkill", "frozen_backend", "dump", "dump_lock", "exclusive_lock", "locked_sequence", "long_transaction")}
CUTS = ("cut_from_database", "cut_from_servers", "cut_from_both")
GOALS = {"owner_killed": 3, "owner_stopped": 3, "owner_frozen": 5, "cut_from_database": 5, "cut_from_both": 5}


def fault(function: Fault) -> Fault:
    FAULTS[function.__name__] = function
    return function


def confirms(node: Node, vhost: str) -> bool:
    """Whether a new client of that server gets a persistent message confirmed."""
    with suppress(ConnectionError, Failure):
        connection = Connection(url_in(vhost, node.server))
        try:
            channel = connection.open().channel()
            channel.call("confirm.select")
            channel.publish("", PROBE, delivery_mode=2)
            return channel.confirms(1, 1) == {1: "ack"}
        finally:
            connection.drop()
    return False


def owner(stage: Stage, vhost: str) -> Node | None:
    ports = stage.database.column("select port from pgque_amqp.node n join pgque_amqp.vhost v on v.owner = n.id "
                                  "where v.name = %s", vhost.encode())
    return next((node for node in stage.nodes if node.server.port in ports), None)


def settled_owner(stage: Stage, vhost: str) -> Node:
    for node in stage.nodes:
        wait_until(lambda: confirms(node, vhost), f"a confirm through port {node.server.port}")
    return wait_until(lambda: owner(stage, vhost), "an owner")


def take_over(stage: Stage, chance: random.Random, kind: str,
              disable: Callable[[Node], AbstractContextManager[None]]) -> None:
    vhost = chance.choice(stage.topology.vhosts)
    victim = settled_owner(stage, vhost)
    witness = chance.choice([node for node in stage.nodes if node is not victim])
    began = time.monotonic()
    with disable(victim):
        wait_until(lambda: confirms(witness, vhost) and owner(stage, vhost) not in (victim, None), "a takeover")
        stage.takeovers[kind].append(time.monotonic() - began)
        linger(chance)


@contextmanager
def ended(node: Node, end: Callable[[], None]) -> Iterator[None]:
    end()
    yield
    node.server.start()


@contextmanager
def frozen(node: Node) -> Iterator[None]:
    node.server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        node.server.process.send_signal(signal.SIGCONT)


@fault
def owner_killed(stage: Stage, chance: random.Random) -> None:
    take_over(stage, chance, "owner_killed", lambda node: ended(node, node.server.kill))


@fault
def owner_stopped(stage: Stage, chance: random.Random) -> None:
    take_over(stage, chance, "owner_stopped", lambda node: ended(node, node.server.stop))


@fault
def owner_frozen(stage: Stage, chance: random.Random) -> None:
    take_over(stage, chance, "owner_frozen", frozen)


@fault
def brief_freeze(stage: Stage, chance: random.Random) -> None:
    """Of any server, which wakes at about the time that the others give it up."""
    with frozen(chance.choice(stage.nodes)):
        time.sleep(chance.uniform(1.5, 4))


@fault
def cut_from_database(stage: Stage, chance: random.Random) -> None:
    take_over(stage, chance, "cut_from_database",
              lambda node: stage.network.cut_from_database(stage.nodes.index(node)))


@fault
def cut_from_servers(stage: Stage, chance: random.Random) -> None:
    """The owner keeps the vhost, and the other servers' clients wait."""
    victim = settled_owner(stage, chance.choice(stage.topology.vhosts))
    with stage.network.cut_from_servers(stage.nodes.index(victim)):
        time.sleep(chance.uniform(0, 3))


@fault
def cut_from_both(stage: Stage, chance: random.Random) -> None:
    @contextmanager
    def cut(node: Node) -> Iterator[None]:
        host = stage.nodes.index(node)
        with stage.network.cut_from_database(host), stage.network.cut_from_servers(host):
            yield
    take_over(stage, chance, "cut_from_both", cut)


@fault
def promotion(stage: Stage, chance: random.Random) -> None:
    """Ends with a new synchronous standby."""
    vhost = chance.choice(stage.topology.vhosts)
    settled_owner(stage, vhost)
    stage.disconnect()
    witness, began = chance.choice(stage.nodes), time.monotonic()
    stage.pair.fail_over()
    stage.cluster = stage.pair.primary
    wait_until(lambda: confirms(witness, vhost), "a confirm from the new primary")
    stage.takeovers["promotion"].append(time.monotonic() - began)
    stage.pair.add_standby(stage.database, synchronous=True)
