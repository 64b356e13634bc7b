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
    """Messages that must reach all their queues or none. A stream's numbers rise."""

    stream: str
    numbers: range
    queues: tuple[str, ...]
    outcome: Outcome = Outcome.UNKNOWN


class Delivery(NamedTuple):
    queue: str
    stream: str
    number: int
    redelivered: bool | None  # None for a SQL worker, which gets no flag
    intact: bool = True


Copy = tuple[str, str, int]  # a message in one queue: queue, stream, number


@dataclass
class History:
    publishes: list[Publish] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)  # each queue's in order of arrival
    settled: set[Copy] = field(default_factory=set)  # an ack or a final reject was sent
    unordered: set[str] = field(default_factory=set)  # queues that promise no order
    orders: int = 0  # those with a lower number were sent until they were confirmed
    bookings: list[int] = field(default_factory=list)  # the orders that consumers committed
