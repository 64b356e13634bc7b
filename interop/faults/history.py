"""What clients sent and saw: all that the checker knows."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple


class Outcome(Enum):
    UNKNOWN = auto()  # the answer never came
    CONFIRMED = auto()
    REFUSED = auto()  # nacked or rolled back


@dataclass(slots=True)
class Publish:
    """Messages that must reach all their queues or none. A flow's numbers rise."""

    flow: str
    numbers: range
    queues: tuple[str, ...]
    outcome: Outcome = Outcome.UNKNOWN
    connection: int = 0  # how many its sender had before


class Session(NamedTuple):
    """One connection of a consumer."""

    consumer: int
    first: int  # the number of deliveries that the history had when it was opened


class Delivery(NamedTuple):
    queue: str
    flow: str
    number: int
    redelivered: bool | None  # None where repeats need no flag, as for a SQL worker
    intact: bool = True
    offset: int | None = None  # in a stream
    asked_at: float | None = None  # when its basic.get was sent
    session: Session = Session(0, 0)


@dataclass(slots=True)
class Action:
    """A move to `target`, or a removal. `numbers` are the messages that its answer says it took, in the
    order of the queue. Without an answer they are those that it may have taken."""

    queue: str
    target: str | None
    flow: str
    numbers: list[int]
    answered_at: float | None = None


Copy = tuple[str, str, int]  # a message in one queue: queue, flow, number


@dataclass
class History:
    publishes: list[Publish] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)  # each queue's in order of arrival
    actions: list[Action] = field(default_factory=list)
    settled: set[Copy] = field(default_factory=set)  # an ack or a final reject was sent
    unordered: set[str] = field(default_factory=set)  # queues that promise no order
    orders: int = 0  # those with a lower number were sent until they were confirmed
    bookings: list[int] = field(default_factory=list)  # the orders that consumers committed
