"""Wall clocks that step by an hour, and a held snapshot beside many commits."""

import random
import time
from contextlib import closing

from faults.kinds import fault
from faults.stage import Stage
from faults.topology import PROBE
from harness import Fixture
from support.clocks import WallClock, start_with_clock
from support.waiting import wait_until

HOUR = 3600
STEPS = "select coalesce(max(id), 0) from pgque_amqp.clock_step"


@fault
def server_clock_step(stage: Stage, chance: random.Random) -> None:
    """The server runs with a wrong clock, which steps to the other side of the true time, and is put right."""
    server = chance.choice(stage.nodes).server
    error = chance.choice([HOUR, -HOUR])
    clock = WallClock(stage.cluster.directory / "server-clock", error)
    usual, server.environment = server.environment, server.environment | clock.environment
    server.restart()
    time.sleep(chance.uniform(0.2, 0.4))
    clock.set(-error)
    time.sleep(chance.uniform(0.2, 0.4))
    clock.set(0)
    server.environment = usual


@fault
def postgres_clock_step(stage: Stage, chance: random.Random) -> None:
    """PostgreSQL restarts with its clock behind, which is then put right."""
    t = Fixture(url=stage.nodes[0].server.url)
    t.counts(PROBE)  # a server that has just started may not have read the clock yet
    t.conn.close()
    steps = stage.database.value(STEPS)
    stage.disconnect()
    stage.cluster.stop()
    clock = start_with_clock(stage.cluster, -HOUR)
    wait_until(lambda: stage.database.value(STEPS) > steps, "the step back to be recorded")
    time.sleep(chance.uniform(0, 0.4))
    clock.set(0)
    wait_until(lambda: stage.database.value(STEPS) > steps + 1, "the step forward to be recorded")


@fault
def held_snapshot_and_commits(stage: Stage, chance: random.Random) -> None:
    with closing(stage.database.connect()) as holder:
        holder.cursor().execute("begin isolation level repeatable read; select 1")
        end = time.monotonic() + chance.uniform(0.3, 1)
        while time.monotonic() < end:
            stage.database.execute("select pg_current_xact_id(), pg_sleep(0.005)")
