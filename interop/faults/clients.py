"""Senders and consumers. Each is a thread that reconnects by itself and writes to the history."""

import random
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import psycopg2
from psycopg2.extensions import cursor as Cursor

from faults.history import Delivery, History, Outcome, Publish
from faults.stage import Stage
from faults.topology import Queue, Stream, body, identify
from support.database import connect
from support.subscriber import ALL
from wire import Channel, Connection, Disconnected, Failure, Method

PAUSE = 0.2  # the longest between a sender's bursts, in seconds
BURST = 5
UNCONFIRMED = 200
RECONNECT = 0.05


class Client(threading.Thread):
    """`complaint` is set if anything happens that no fault excuses, and ends the thread."""

    def __init__(self, name: str, stage: Stage, history: History, seed: int) -> None:
        super().__init__(name=name, daemon=True)
        self.stage, self.history = stage, history
        self.chance = random.Random(f"{seed} {name}")
        self.stopping = threading.Event()
        self.complaint = ""

    def session(self) -> None:
        raise NotImplementedError

    def is_done(self) -> bool:
        return self.stopping.is_set()

    def run(self) -> None:
        try:
            while not self.is_done():
                with suppress(ConnectionError, psycopg2.OperationalError):
                    self.session()
                time.sleep(RECONNECT)
        except Exception:
            self.complaint = f"{self.name}: {traceback.format_exc()}"

    @contextmanager
    def channel(self) -> Iterator[Channel]:
        """On any server. A lone server may drop a client only by ending; one of several may also
        do so, or close it with 320, because the vhost has moved."""
        server = self.chance.choice(self.stage.nodes).server
        process = server.process
        connection = Connection(server.url)
        try:
            yield connection.open().channel()
        except Failure as failure:
            is_dropped = isinstance(failure, Disconnected) or "CONNECTION_FORCED" in str(failure)
            if process and process is server.process and not (is_dropped and len(self.stage.nodes) > 1):
                raise
            raise ConnectionError from failure
        finally:
            connection.drop()

    @contextmanager
    def cursor(self) -> Iterator[Cursor]:
        with closing(connect(self.stage.database.conninfo)) as connection:
            try:
                yield connection.cursor()
            except psycopg2.Error as error:
                if error.pgcode is None:  # libpq's own: the connection is gone
                    raise ConnectionError from error
                raise


def arrivals(channel: Channel, seconds: float, *names: str) -> Iterator[Method]:
    """The methods that come in that time, which must be among `names`."""
    deadline = time.monotonic() + seconds
    while True:
        while channel.inbox or channel.conn.control.inbox:
            yield channel.expect(*names)
        if time.monotonic() > deadline or not channel.conn.pump(deadline):
            return


class Sender(Client):
    """Never sends a number twice, so every repeat is the server's."""

    def __init__(self, stream: Stream, stage: Stage, history: History, seed: int) -> None:
        super().__init__(f"sender of {stream.name}", stage, history, seed)
        self.stream = stream
        self.next_number = 0
        self.last_confirmed = -1

    def begin(self, count: int) -> Publish:
        numbers = range(self.next_number, self.next_number + count)
        self.next_number += count
        publish = Publish(self.stream.name, numbers, self.stream.queues)
        self.history.publishes.append(publish)
        return publish

    def begin_transaction(self) -> Publish:
        """One in ten is to be rolled back."""
        publish = self.begin(self.chance.randint(1, BURST))
        if self.chance.random() < 0.1:
            publish.outcome = Outcome.REFUSED
        return publish

    def confirm(self, publish: Publish) -> None:
        publish.outcome = Outcome.CONFIRMED
        self.last_confirmed = publish.numbers[-1]

    def write(self, channel: Channel, publish: Publish) -> None:
        for number in publish.numbers:
            channel.publish(self.stream.exchange, self.stream.key, body(publish.stream, number),
                            delivery_mode=2, **self.stream.properties)


class ConfirmSender(Sender):
    def session(self) -> None:
        with self.channel() as channel:
            channel.call("confirm.select")
            waiting: dict[int, Publish] = {}
            tag = 0
            while waiting or not self.stopping.is_set():
                if len(waiting) < UNCONFIRMED and not self.stopping.is_set():
                    for _ in range(self.chance.randint(1, BURST)):
                        tag += 1
                        waiting[tag] = self.begin(1)
                        self.write(channel, waiting[tag])
                for answer in arrivals(channel, self.chance.uniform(0, PAUSE), "basic.ack", "basic.nack"):
                    last = answer.delivery_tag
                    for each in [n for n in waiting if n <= last] if answer.multiple else [last]:
                        if answer.name == "basic.ack":
                            self.confirm(waiting.pop(each))
                        else:
                            waiting.pop(each).outcome = Outcome.REFUSED


class TxSender(Sender):
    def session(self) -> None:
        with self.channel() as channel:
            channel.call("tx.select")
            while not self.stopping.wait(self.chance.uniform(0, PAUSE)):
                publish = self.begin_transaction()
                self.write(channel, publish)
                if publish.outcome is Outcome.REFUSED:
                    channel.call("tx.rollback")
                else:
                    channel.call("tx.commit")
                    self.confirm(publish)


class SqlSender(Sender):
    """Its transactions stay open while the server's commit."""

    def send(self, cursor: Cursor, text: str) -> None:
        cursor.execute("select pgque.send(%s, %s::text)", (self.stream.key, text))

    def session(self) -> None:
        with self.cursor() as cursor:
            while not self.stopping.wait(self.chance.uniform(0, PAUSE)):
                publish = self.begin_transaction()
                cursor.execute("begin")
                for number in publish.numbers:
                    self.send(cursor, body(publish.stream, number))
                time.sleep(self.chance.uniform(0, PAUSE))
                if publish.outcome is Outcome.REFUSED:
                    cursor.execute("rollback")
                else:
                    cursor.execute("commit")
                    self.confirm(publish)


class SqlPublisher(SqlSender):
    def send(self, cursor: Cursor, text: str) -> None:
        cursor.execute("select pgque_amqp.publish(%s, %s, %s::text)",
                       (self.stream.exchange, self.stream.key, text))


class Receiver(Client):
    def __init__(self, queue: Queue, stage: Stage, history: History, seed: int) -> None:
        super().__init__(f"{type(self).__name__} of {queue.name}", stage, history, seed)
        self.queue = queue.name
        self.highest: dict[str, int] = {}  # of each stream

    def note(self, text: str, redelivered: bool | None) -> Delivery:
        stream, number, intact = identify(text)
        delivery = Delivery(self.queue, stream, number, redelivered, intact)
        self.history.deliveries.append(delivery)
        self.highest[stream] = max(number, self.highest.get(stream, 0))
        return delivery


class Consumer(Receiver):
    """Acks most at once, requeues some, and holds a few for longer than a rotation period."""

    def session(self) -> None:
        with self.channel() as channel:
            channel.consume(self.queue, prefetch=30)
            held: dict[Method, tuple[float, Delivery]] = {}
            while not self.stopping.is_set():
                for message in arrivals(channel, 0.1, "basic.deliver"):
                    delivery = self.note(message.text, message.redelivered)
                    if (delay := self.delay()) is None:
                        channel.reject(message, requeue=True)
                    else:
                        held[message] = time.monotonic() + delay, delivery
                    self.settle_due(channel, held)
                self.settle_due(channel, held)

    def delay(self) -> float | None:
        """Until the message is settled. None requeues it."""
        draw = self.chance.random()
        return None if draw < 0.03 else self.chance.uniform(0, 3) if draw < 0.06 else 0

    def settle_due(self, channel: Channel, held: dict[Method, tuple[float, Delivery]]) -> None:
        for message, (due, delivery) in list(held.items()):
            if due <= time.monotonic():
                del held[message]
                self.history.settled.add(delivery[:3])
                self.settle(channel, message)

    def settle(self, channel: Channel, message: Method) -> None:
        channel.ack(message)


class LaggingConsumer(Consumer):
    """At times holds all that it may, so that a backlog builds up and is read from the tables."""

    resumes_at = 0.0

    def delay(self) -> float | None:
        if time.monotonic() > self.resumes_at and self.chance.random() < 0.003:
            self.resumes_at = time.monotonic() + self.chance.uniform(0, 4)
        return max(self.resumes_at - time.monotonic(), 0)


class RejectingConsumer(Consumer):
    def delay(self) -> float | None:
        return 0

    def settle(self, channel: Channel, message: Method) -> None:
        channel.reject(message, requeue=False)


class SqlWorker(Receiver):
    def session(self) -> None:
        with self.cursor() as cursor:
            cursor.execute("select pgque.subscribe_subconsumer(%s, 'amqp', 'worker')", (self.queue,))
            while not self.stopping.wait(self.chance.uniform(0, PAUSE)):
                cursor.execute("select batch_id, payload from pgque.receive_coop(%s, 'amqp', 'worker', %s)",
                               (self.queue, ALL))
                if batch := cursor.fetchall():
                    self.history.settled.update([self.note(payload, None)[:3] for _, payload in batch])
                    cursor.execute("select pgque.ack(%s)", (batch[0][0],))


SENDERS = {"confirms": ConfirmSender, "tx": TxSender, "sql send": SqlSender, "sql publish": SqlPublisher}
RECEIVERS = {"acks": Consumer, "lags": LaggingConsumer, "rejects": RejectingConsumer, "sql": SqlWorker}
