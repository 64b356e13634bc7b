"""Judges the history of a run whose queues have been drained."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from faults.history import Action, Copy, Delivery, History, Outcome, Publish
from faults.topology import ORDERS


class Violation(NamedTuple):
    kind: str
    copy: Copy

    def __str__(self) -> str:
        return "{}: queue {}, flow {}, number {}".format(self.kind, *self.copy)


def copies(publish: Publish) -> list[Copy]:
    return [(queue, publish.flow, number) for queue in publish.queues for number in publish.numbers]


def copies_in(queue: str, action: Action) -> list[Copy]:
    return [(queue, action.flow, number) for number in action.numbers]


def moves(history: History) -> list[tuple[Action, list[Copy]]]:
    """Each with what it puts into its target."""
    return [(action, copies_in(action.target, action)) for action in history.actions if action.target]


def taken_out(history: History) -> Iterator[Copy]:
    """What the source owes no longer. A move without an answer counts only for what reached its target."""
    for action in history.actions:
        for copy in copies_in(action.queue, action):
            if action.answered_at is not None or not action.target or (action.target, *copy[1:]) in history.settled:
                yield copy


def losses(history: History) -> Iterator[Violation]:
    """A publish that was confirmed, or of which any part was delivered, is owed in full. So is an answered
    move, in its target. A delivery pays nothing until the consumer settles it."""
    delivered = {delivery[:3] for delivery in history.deliveries}
    paid = history.settled.union(taken_out(history))
    for publish in history.publishes:
        owed = copies(publish)
        if publish.outcome is Outcome.CONFIRMED or \
                publish.outcome is Outcome.UNKNOWN and not delivered.isdisjoint(owed):
            yield from (Violation("loss", copy) for copy in owed if copy not in paid)
    for action, moved in moves(history):
        yield from (Violation("loss", copy) for copy in moved
                    if (action.answered_at is not None or copy in delivered) and copy not in paid)


def phantoms(history: History) -> Iterator[Violation]:
    """Never sent, refused, in the wrong queue, or with another body."""
    possible = {copy for publish in history.publishes if publish.outcome is not Outcome.REFUSED
                for copy in copies(publish)}
    possible.update([copy for action, moved in moves(history) for copy in moved
                     if (action.queue, *copy[1:]) in possible])
    for delivery in history.deliveries:
        if delivery[:3] not in possible or not delivery.intact:
            yield Violation("phantom", delivery[:3])


def may_precede(delivery: Delivery, noted: Delivery, place: int) -> bool:
    """Whether it may be the first delivery, read late, of a message that another consumer has meanwhile got
    flagged. Its connection must then have been open when that one was noted, at `place` in the history."""
    return noted.redelivered is True and noted.session.consumer != delivery.session.consumer and \
        delivery.session.first <= place


def unflagged_repeats(history: History) -> Iterator[Violation]:
    seen: dict[Copy, list[tuple[Delivery, int]]] = defaultdict(list)
    for place, delivery in enumerate(history.deliveries):
        if delivery.redelivered is False and not all(may_precede(delivery, *each) for each in seen[delivery[:3]]):
            yield Violation("unflagged repeat", delivery[:3])
        seen[delivery[:3]].append((delivery, place))


def disorders(history: History) -> Iterator[Violation]:
    """In each queue, a flow's messages arrive for the first time in the order of sending. An unanswered
    publish may still be on its way when its connection has ended, so only that connection's cannot overtake it."""
    publishes = {(publish.flow, number): publish for publish in history.publishes for number in publish.numbers}
    seen: set[Copy] = set()
    highest: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)  # by connection
    for delivery in history.deliveries:
        publish = publishes.get(delivery[1:3])
        if not publish or delivery.queue in history.unordered or delivery[:3] in seen:
            continue
        seen.add(delivery[:3])
        arrived = highest[delivery[:2]]
        own = arrived.get(publish.connection, 0)
        if delivery.number < (own if publish.outcome is Outcome.UNKNOWN else max(arrived.values(), default=0)):
            yield Violation("order", delivery[:3])
        arrived[publish.connection] = max(own, delivery.number)


def wrong_offsets(history: History) -> Iterator[Violation]:
    """A stream has each message at one offset, and one message at each, from 0 and with no gap."""
    streams: dict[str, dict[int, Copy]] = defaultdict(dict)
    offsets: dict[Copy, int] = {}
    for delivery in history.deliveries:
        if delivery.offset is not None:
            copy, stream = delivery[:3], streams[delivery.queue]
            if stream.setdefault(delivery.offset, copy) != copy:
                yield Violation("changed offset", copy)
            elif offsets.setdefault(copy, delivery.offset) != delivery.offset:
                yield Violation("stored twice", copy)
    for stream in streams.values():
        yield from (Violation("gap", copy) for offset, copy in stream.items() if offset and offset - 1 not in stream)


def wrong_actions(history: History) -> Iterator[Violation]:
    """What an action took has left its queue for good, and reaches the target in order."""
    left_at: dict[Copy, float] = {}
    for action in history.actions:
        if action.answered_at is not None:
            for copy in copies_in(action.queue, action):
                if copy in left_at:
                    yield Violation("taken twice", copy)
                left_at.setdefault(copy, action.answered_at)
    arrivals: dict[Copy, int] = {}
    for place, delivery in enumerate(history.deliveries):
        arrivals.setdefault(delivery[:3], place)
        if delivery.asked_at is not None and delivery.asked_at > left_at.get(delivery[:3], delivery.asked_at):
            yield Violation("delivered after its removal", delivery[:3])
    for action, moved in moves(history):
        if action.answered_at is not None:
            arrived = [copy for copy in moved if copy in arrivals]
            yield from (Violation("order", first) for first, second in zip(arrived, arrived[1:])
                        if arrivals[first] > arrivals[second])


def wrong_bookings(history: History) -> Iterator[Violation]:
    booked = Counter(history.bookings)
    for number in sorted({*range(history.orders), *booked}):
        if booked[number] != 1:
            yield Violation(f"booked {booked[number]} times", (ORDERS, ORDERS, number))


def check(history: History) -> list[Violation]:
    return [*losses(history), *phantoms(history), *unflagged_repeats(history), *disorders(history),
            *wrong_offsets(history), *wrong_actions(history), *wrong_bookings(history)]
