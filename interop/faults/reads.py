"""Faults that strike the reading of queues."""

import random
from collections.abc import Iterator
from contextlib import closing

import psycopg2

from faults.kinds import fault, lasting, linger
from faults.stage import Stage
from support.hangs import backend_of
from support.waiting import wait_until


@lasting(1)
def locked_sequence(stage: Stage, chance: random.Random) -> Iterator[None]:
    """As an ALTER SEQUENCE in an open transaction holds."""
    sequence = chance.choice(stage.database.column(
        "select unnest(array[queue_event_seq, queue_tick_seq]) from pgque.queue where queue_name = any (%s) order by 1",
        [queue.name for queue in stage.topology.queues]))
    with closing(psycopg2.connect(stage.database.conninfo)) as connection:
        connection.cursor().execute(f"alter sequence {sequence} cache 1")
        yield


@fault
def failing_reads(stage: Stage, chance: random.Random) -> None:
    """One step of reading fails for good, until its function is back."""
    step = chance.choice(["_count", "_small_read", "_plan", "_read_pages", "_fetch_events", "_locate",
                          "_locate_levels", "_last_ids"])
    stage.database.execute(f"alter function pgque_amqp.{step} rename to mislaid")
    linger(chance)
    stage.database.execute(f"alter function pgque_amqp.mislaid rename to {step}")


@fault
def killed_long_reader(stage: Stage, chance: random.Random) -> None:
    wait_until(lambda: stage.database.value("select pg_terminate_backend(%s)",
                                            backend_of(stage.database, "long reader")), "the long reader to end")
