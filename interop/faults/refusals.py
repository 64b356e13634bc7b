"""A fault that asks for deletions which PostgreSQL refuses. Nothing may be lost through them."""

import random
from contextlib import closing

from faults.kinds import fault
from faults.stage import Stage
from faults.topology import FANNED
from harness import Fixture
from support.refusals import REASON, refusing
from wire import Failure


@fault
def refused_deletion(stage: Stage, chance: random.Random) -> None:
    table, method, fields = chance.choice([
        ("queue", "queue.delete", {"queue": chance.choice(stage.topology.queues).name}),
        ("exchange", "exchange.delete", {"exchange": "fan"}),
        ("binding", "queue.unbind", {"queue": chance.choice(FANNED), "exchange": "fan"})])
    t = Fixture(url=stage.nodes[0].server.url)
    with refusing(stage.database, "delete", table), closing(t.conn.sock):
        try:
            t.ch.call(method, **fields)
        except Failure as failure:
            if REASON not in str(failure):
                raise
        else:
            raise AssertionError(f"{method} was not refused")
