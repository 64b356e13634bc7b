"""The clients that send the flows."""

import time

from psycopg2.extensions import cursor as Cursor

from faults.clients import Client
from faults.history import History, Outcome, Publish
from faults.stage import Stage
from faults.topology import Flow, body
from wire import Channel

BURST = 3
UNCONFIRMED = 200
OPEN = 0.2  # the most seconds for which a SQL sender waits before it commits


class Sender(Client):
    """Never sends a number twice, so every repeat is the server's."""

    def __init__(self, flow: Flow, stage: Stage, history: History, seed: int) -> None:
        super().__init__(f"sender of {flow.name}", stage, history, seed, flow.vhost)
        self.flow, self.queues = flow, stage.topology.reached_by(flow)
        self.next_number = 0
        self.last_confirmed = -1

    def begin(self, count: int) -> Publish:
        numbers = range(self.next_number, self.next_number + count)
        self.next_number += count
        publish = Publish(self.flow.name, numbers, self.queues, connection=self.ended_sessions)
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
            channel.publish(self.flow.exchange, self.flow.key, body(publish.flow, number),
                            delivery_mode=2, **self.flow.properties)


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
                for answer in self.pace.answers(channel, "basic.ack", "basic.nack"):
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
            while not self.stopping.is_set():
                publish = self.begin_transaction()
                self.write(channel, publish)
                if publish.outcome is Outcome.REFUSED:
                    channel.call("tx.rollback")
                else:
                    channel.call("tx.commit")
                    self.confirm(publish)
                self.pace.pause(channel)


class SqlSender(Sender):
    """Its transactions stay open while the server's commit."""

    def send(self, cursor: Cursor, text: str) -> None:
        cursor.execute("select pgque.send(%s, %s::text)", (self.flow.key, text))

    def session(self) -> None:
        with self.cursor() as cursor:
            while not self.stopping.is_set():
                cursor.execute("begin")
                publish = self.begin_transaction()
                for number in publish.numbers:
                    self.send(cursor, body(publish.flow, number))
                time.sleep(self.chance.uniform(0, OPEN))
                if publish.outcome is Outcome.REFUSED:
                    cursor.execute("rollback")
                else:
                    cursor.execute("commit")
                    self.confirm(publish)
                self.pace.pause()


class SqlPublisher(SqlSender):
    def send(self, cursor: Cursor, text: str) -> None:
        cursor.execute("select pgque_amqp.publish(%s, %s, %s::text, vhost => %s)",
                       (self.flow.exchange, self.flow.key, text, self.vhost))


SENDERS = {"confirms": ConfirmSender, "tx": TxSender, "sql send": SqlSender, "sql publish": SqlPublisher}
