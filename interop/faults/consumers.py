"""The clients that take the flows from their queues."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from faults.clients import Client, arrivals
from faults.history import Delivery, History, Session
from faults.stage import SUBSCRIBER, Stage
from faults.topology import Queue, identify
from support.subscriber import ALL
from support.waiting import SLOWDOWN
from wire import Channel, Disconnected, Method

LOOK = 0.3 * SLOWDOWN  # seconds between looks at what is held


class Receiver(Client):
    def __init__(self, queue: Queue, stage: Stage, history: History, seed: int) -> None:
        super().__init__(f"{type(self).__name__} of {queue.name}", stage, history, seed, queue.vhost)
        self.queue = queue.name
        self.highest: dict[str, int] = {}  # of each flow
        self.current = Session(id(self), 0)

    def note(self, text: str, redelivered: bool | None, offset: int | None = None,
             asked_at: float | None = None) -> Delivery:
        flow, number, intact = identify(text)
        delivery = Delivery(self.queue, flow, number, redelivered, intact, offset, asked_at, self.current)
        self.history.deliveries.append(delivery)
        self.highest[flow] = max(number, self.highest.get(flow, 0))
        return delivery

    @contextmanager
    def channel(self) -> Iterator[Channel]:
        """Its connection is on offer to `dropped_consumer`."""
        self.current = Session(id(self), len(self.history.deliveries))
        with super().channel() as channel:
            self.stage.consuming.append(channel.conn)
            try:
                yield channel
            except Disconnected as failure:
                if channel.conn in self.stage.consuming:
                    raise
                raise ConnectionError from failure
            finally:
                with suppress(ValueError):
                    self.stage.consuming.remove(channel.conn)


class Consumer(Receiver):
    """Acks most at once, requeues some, and holds a few for longer than a rotation period."""

    needs_flags = True

    def session(self) -> None:
        with self.channel() as channel:
            channel.consume(self.queue, prefetch=30)
            held: dict[Method, tuple[float, Delivery]] = {}
            while not self.stopping.is_set():
                for message in arrivals(channel, LOOK, "basic.deliver"):
                    delivery = self.note(message.text, message.redelivered if self.needs_flags else None)
                    if (delay := self.delay()) is None:
                        self.give_back(channel, message)
                    else:
                        held[message] = time.monotonic() + delay, delivery
                    self.settle_due(channel, held)
                self.settle_due(channel, held)

    def delay(self) -> float | None:
        """Until the message is settled. None requeues it."""
        draw = self.chance.random()
        return None if draw < 0.03 else self.chance.uniform(0, 3 * SLOWDOWN) if draw < 0.06 else 0

    def settle_due(self, channel: Channel, held: dict[Method, tuple[float, Delivery]]) -> None:
        for message, (due, delivery) in list(held.items()):
            if due <= time.monotonic():
                del held[message]
                self.history.settled.add(delivery[:3])
                self.settle(channel, message)

    def settle(self, channel: Channel, message: Method) -> None:
        channel.ack(message)

    def give_back(self, channel: Channel, message: Method) -> None:
        channel.reject(message, requeue=True)


class LaggingConsumer(Consumer):
    """At times holds all that it may, so that a backlog builds up and is read from the tables."""

    resumes_at = 0.0

    def delay(self) -> float | None:
        if time.monotonic() > self.resumes_at and self.chance.random() < 0.01:
            self.resumes_at = time.monotonic() + self.chance.uniform(0, 4 * SLOWDOWN)
        return max(self.resumes_at - time.monotonic(), 0)


class RejectingConsumer(Consumer):
    def delay(self) -> float | None:
        return 0

    def settle(self, channel: Channel, message: Method) -> None:
        channel.reject(message, requeue=False)


class RetryingConsumer(Consumer):
    def delay(self) -> float | None:
        return None if self.chance.random() < 0.3 else 0

    def give_back(self, channel: Channel, message: Method) -> None:
        channel.nack(message, requeue=True)


class RepeatTaker(Consumer):
    """Behind a shovel between two databases, whose repeats are new messages."""

    needs_flags = False


class Getter(Receiver):
    """Takes fewer than are sent, and holds each through a pause."""

    def session(self) -> None:
        with self.channel() as channel:
            while not self.stopping.is_set():
                asked_at = time.monotonic()
                if not (message := channel.get(self.queue, no_ack=False)):
                    self.pace.pause(channel)
                    continue
                delivery = self.note(message.text, message.redelivered, asked_at=asked_at)
                self.pace.pause(channel)
                if self.chance.random() < 0.1:
                    channel.reject(message, requeue=True)
                else:
                    self.history.settled.add(delivery[:3])
                    channel.ack(message)


class StreamReader(Receiver):
    """Resumes some way before where it was, to see that offsets stay."""

    next_offset = 0
    starts_over = False  # until it has read a message again, that counts as lost

    def session(self) -> None:
        if self.starts_over:
            self.history.settled -= {copy for copy in self.history.settled.copy() if copy[0] == self.queue}
            self.next_offset, self.starts_over = 0, False
        with self.channel() as channel:
            start = max(self.next_offset - self.chance.randrange(40), 0)
            channel.consume(self.queue, prefetch=30, arguments={"x-stream-offset": start})
            while not self.stopping.is_set() and not self.starts_over:
                for message in arrivals(channel, LOOK, "basic.deliver"):
                    offset = message.headers["x-stream-offset"]
                    self.history.settled.add(self.note(message.text, None, offset)[:3])
                    self.next_offset = max(self.next_offset, offset + 1)
                    channel.ack(message)


class SqlSubscriber(Receiver):
    batch = f"pgque.receive(%s, '{SUBSCRIBER}', %s)"

    def session(self) -> None:
        with self.cursor() as cursor:
            while not self.stopping.is_set():
                cursor.execute(f"select batch_id, payload from {self.batch}", (self.queue, ALL))
                if batch := cursor.fetchall():
                    self.history.settled.update([self.note(payload, None)[:3] for _, payload in batch])
                    cursor.execute("select pgque.ack(%s)", (batch[0][0],))
                else:
                    self.pace.pause()


class SqlWorker(SqlSubscriber):
    batch = "pgque.receive_coop(%s, 'amqp', 'worker', %s)"

    def session(self) -> None:
        with self.cursor() as cursor:
            cursor.execute("select pgque.subscribe_subconsumer(%s, 'amqp', 'worker')", (self.queue,))
        super().session()


CONSUMERS = {"acks": Consumer, "lags": LaggingConsumer, "rejects": RejectingConsumer, "retries": RetryingConsumer,
             "takes repeats": RepeatTaker, "gets": Getter, "reads": StreamReader, "sql subscriber": SqlSubscriber,
             "sql worker": SqlWorker}
