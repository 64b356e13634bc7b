"""What the promises allow a consumer of one durable queue to see."""

import enum
import random
from collections import Counter
from dataclasses import dataclass


class State(enum.Enum):
    UNCOMMITTED = "in an open transaction"
    ROLLED_BACK = "rolled back"
    OWED = "stored, and not yet delivered or back in the queue"
    HELD = "delivered and unacked"
    ACKED = "acked since the server started"
    GONE = "acked before a clean stop"
    POSSIBLE = "unconfirmed or acked at a crash, so it may come once or never"


DELIVERABLE = (State.OWED, State.POSSIBLE)


@dataclass
class Record:
    sender: str
    number: int
    size: int
    state: State
    delivered: bool = False
    saw_crash: bool = False

    @property
    def body(self):
        padding = random.Random(self.number).randbytes(self.size // 2).hex()
        return f"{self.number}:{padding}"


class Oracle:
    """Is told everything that clients do and see, and fails on the first broken promise."""

    def __init__(self):
        self.records = []
        self.last_first_delivery = {}
        self.tally = Counter()

    def create(self, sender, size, state):
        self.records.append(Record(sender, len(self.records), size, state))
        return self.records[-1]

    def owed(self):
        return [record for record in self.records if record.state is State.OWED]

    def delivered(self, body, redelivered):
        record = self.records[int(body.partition(":")[0])]
        assert body == record.body, f"damaged: {record}"
        assert record.state in DELIVERABLE, f"must not be delivered: {record}"
        if record.delivered:
            assert redelivered, f"a repeat without the flag: {record}"
        else:
            assert record.saw_crash or not redelivered, f"flagged for no reason: {record}"
            previous = self.last_first_delivery.get(record.sender, -1)
            assert record.number > previous, f"overtaken by {previous}: {record}"
            self.last_first_delivery[record.sender] = record.number
        self.tally["repeats" if record.delivered else "first deliveries"] += 1
        record.delivered, record.state = True, State.HELD
        return record

    def stopped(self):
        self._move({State.HELD: State.OWED, State.ACKED: State.GONE})

    def crashed(self):
        self._move({State.HELD: State.OWED, State.ACKED: State.POSSIBLE})
        for record in self.records:
            record.saw_crash = True

    def _move(self, moves):
        for record in self.records:
            record.state = moves.get(record.state, record.state)
