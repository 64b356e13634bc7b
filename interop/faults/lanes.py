"""Faults that put work on the writer's side lanes, and strike it there."""

import random
from contextlib import AbstractContextManager, closing, suppress

from faults.kinds import fault, linger
from faults.stage import Stage
from harness import Fixture
from support.bulk import SLOW_COMMIT, Bulk, extra_backends
from support.hangs import backend_of, locked
from support.waiting import wait_until

SIDE_LANES = ("writer-catalog", "writer-large", "writer-retry")


def lock_a_queue(stage: Stage, chance: random.Random) -> AbstractContextManager[None]:
    table = stage.database.event_table(chance.choice(stage.topology.queues).name)
    return locked(stage.database, [table], "access exclusive")


def kill_side_lane(stage: Stage, role: str) -> None:
    stage.database.execute("select pg_terminate_backend(%s)", backend_of(stage.database, role))


@fault
def locked_queue(stage: Stage, chance: random.Random) -> None:
    """What waited for the lock may then lose its commit, or the reply."""
    relay, cut = stage.nodes[0].relay, chance.choice(["cut_before", "cut_after", None])
    assert relay
    with lock_a_queue(stage, chance):
        linger(chance)
        if cut:
            setattr(relay, cut, "commit")
    if cut:
        with suppress(AssertionError):  # nothing may have waited
            wait_until(lambda: not getattr(relay, cut), "a commit on a side lane", timeout=0.3)
        setattr(relay, cut, None)


@fault
def killed_side_lane(stage: Stage, chance: random.Random) -> None:
    with lock_a_queue(stage, chance):
        linger(chance)
        kill_side_lane(stage, chance.choice(SIDE_LANES))


@fault
def declares_and_a_large_fan_out(stage: Stage, chance: random.Random) -> None:
    """On queues of its own, each of which must get the message once."""
    t = wait_until(lambda: connected(stage), "a connection")
    with closing(t.conn):
        exchange = t.exchange("fanout")
        queues = [t.bound(exchange) for _ in range(3)]
        body = chance.randbytes(500_000)
        t.ch.publish(exchange, "", body)
        kill_side_lane(stage, chance.choice(SIDE_LANES))
        for queue in queues:
            assert [message.body for message in t.drain(queue)] == [body]
            t.ch.call("queue.delete", queue=queue)
        t.ch.call("exchange.delete", exchange=exchange)


@fault
def killed_extra_lane(stage: Stage, chance: random.Random) -> None:
    """On queues of its own, whose slow commits bring the lane about."""
    relay, t = stage.nodes[0].relay, wait_until(lambda: connected(stage), "a connection")
    assert relay

    def kill_amid_work() -> bool:
        return chance.random() < 0.5 and bool(stage.database.rows(
            "select pg_terminate_backend(pid) from pg_stat_activity "
            "where pid = any (%s) and backend_xid is not null", extra_backends(stage.database)))

    with closing(t.conn):
        bulk = Bulk(t)
        relay.delay = SLOW_COMMIT
        with suppress(AssertionError):  # the writer may still be recovering from the last fault
            bulk.send_until(kill_amid_work, "an extra lane at work", timeout=2.5)
        relay.delay = 0
        bulk.check()
        for queue in bulk.queues:
            t.ch.call("queue.delete", queue=queue)
        t.ch.call("exchange.delete", exchange=bulk.exchange)


def connected(stage: Stage) -> Fixture | None:
    with suppress(OSError, AssertionError):
        return Fixture(url=stage.nodes[0].server.url)
    return None
