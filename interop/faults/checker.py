"""Judges the history of a run whose queues have been drained."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from faults.history import Copy, History, Outcome, Publish
from faults.topology import ORDERS


class Violation(NamedTuple):
    kind: str
    copy: Copy

    def __str__(self) -> str:
        return "{}: queue {}, stream {}, number {}".format(self.kind, *self.copy)


def copies(publish: Publish) -> list[Copy]:
    return [(queue, publish.stream, number) for queue in publish.queues for number in publish.numbers]


def losses(history: History) -> Iterator[Violation]:
    """A publish that was confirmed, or of which any part was delivered, is owed in full. A
    delivery pays nothing until the consumer settles it."""
    delivered = {delivery[:3] for delivery in history.deliveries}
    for publish in history.publishes:
        owed = copies(publish)
        if publish.outcome is Outcome.CONFIRMED or \
                publish.outcome is Outcome.UNKNOWN and not delivered.isdisjoint(owed):
            yield from (Violation("loss", copy) for copy in owed if copy not in history.settled)


def phantoms(history: History) -> Iterator[Violation]:
    """Never sent, refused, in the wrong queue, or with another body."""
    possible = {copy for publish in history.publishes if publish.outcome is not Outcome.REFUSED
                for copy in copies(publish)}
    for delivery in history.deliveries:
        if delivery[:3] not in possible or not delivery.intact:
            yield Violation("phantom", delivery[:3])


def unflagged_repeats(history: History) -> Iterator[Violation]:
    seen: set[Copy] = set()
    for delivery in history.deliveries:
        if delivery[:3] in seen and delivery.redelivered is False:
            yield Violation("unflagged repeat", delivery[:3])
        seen.add(delivery[:3])


def disorders(history: History) -> Iterator[Violation]:
    """In each queue, a stream's messages arrive for the first time in the order of sending."""
    seen: set[Copy] = set()
    highest: dict[tuple[str, str], int] = {}
    for delivery in history.deliveries:
        if delivery.queue in history.unordered or delivery[:3] in seen:
            continue
        seen.add(delivery[:3])
        if delivery.number < highest.get(delivery[:2], 0):
            yield Violation("order", delivery[:3])
        else:
            highest[delivery[:2]] = delivery.number


def wrong_bookings(history: History) -> Iterator[Violation]:
    booked = Counter(history.bookings)
    for number in sorted({*range(history.orders), *booked}):
        if booked[number] != 1:
            yield Violation(f"booked {booked[number]} times", (ORDERS, ORDERS, number))


def check(history: History) -> list[Violation]:
    return [*losses(history), *phantoms(history), *unflagged_repeats(history), *disorders(history),
            *wrong_bookings(history)]
