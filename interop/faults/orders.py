"""Clients of a queue with deduplication and receipts. However they resend, race and die, the table
`booking` must end up with one row for each order."""

import os
import subprocess
import sys
import time
from contextlib import suppress

from psycopg2.errors import UndefinedFunction
from psycopg2.extensions import cursor as Cursor

from faults.clients import Client, arrivals
from faults.consumers import LOOK
from faults.history import History
from faults.pace import PAUSE
from faults.senders import Sender
from faults.stage import Stage
from faults.topology import ORDERS, Flow
from support.ports import accepts
from support.server import ROOT
from wire import Channel, Method

EXAMPLE = ROOT / "docs" / "examples" / "book_orders.py"
LEVELS = ("read committed", "repeatable read", "serializable")


class Resender(Sender):
    """Sends each order until it is confirmed, and some again after that, as if the confirm were lost. Those have
    even numbers, so that nothing makes up for the loss of an odd one."""

    def __init__(self, stage: Stage, history: History, seed: int) -> None:
        super().__init__(Flow(ORDERS, "", ORDERS, (ORDERS,), "confirms"), stage, history, seed)
        self.unconfirmed: set[int] = set()

    def is_done(self) -> bool:
        return self.stopping.is_set() and not self.unconfirmed

    def add_orders(self) -> None:
        first = self.history.orders
        self.history.orders = self.next_number = first + self.chance.randint(1, 2)
        self.unconfirmed.update(range(first, self.history.orders))
        self.unconfirmed.add(self.chance.randrange(0, self.history.orders, 2))

    def session(self) -> None:
        with self.channel() as channel:
            channel.call("confirm.select")
            waiting: dict[int, int] = {}
            tag = 0
            while not self.is_done():
                if not waiting and not self.stopping.is_set():
                    self.add_orders()
                for number in sorted(self.unconfirmed - set(waiting.values())):
                    tag += 1
                    waiting[tag] = number
                    channel.publish("", ORDERS, str(number), message_id=str(number), delivery_mode=2)
                for answer in self.pace.answers(channel, "basic.ack", "basic.nack"):
                    last = answer.delivery_tag
                    for each in [n for n in waiting if n <= last] if answer.multiple else [last]:
                        number = waiting.pop(each)
                        if answer.name == "basic.ack":
                            self.unconfirmed.discard(number)
                            self.last_confirmed = max(self.last_confirmed, number)


class Booker(Client):
    """At times rolls back, never acks, or gives the message to another while its transaction is open."""

    def session(self) -> None:
        # `ack` reads the queue too, and so needs functions that `failing_reads` takes away.
        with suppress(UndefinedFunction), self.channel() as channel, self.cursor() as cursor:
            channel.consume(ORDERS, prefetch=5)
            while not self.stopping.is_set():
                for message in arrivals(channel, LOOK, "basic.deliver"):
                    self.book(channel, cursor, message)

    def book(self, channel: Channel, cursor: Cursor, message: Method) -> None:
        races, rolls_back, acks = (self.chance.random() < share for share in (0.2, 0.2, 0.5))
        cursor.execute(f"begin isolation level {self.chance.choice(LEVELS)}")
        if races:
            channel.reject(message, requeue=True)
        cursor.execute("insert into public.booking select %s where pgque_amqp.ack(%s)",
                       (message.text, message.headers["x-pgque-receipt"]))
        time.sleep(self.chance.uniform(0, 0.02))
        cursor.execute("rollback" if rolls_back else "commit")
        if rolls_back and not races:
            channel.reject(message, requeue=True)
        elif acks and not races:
            channel.ack(message)


class Example(Client):
    """Keeps the manual's consumer running, as a process that a fault can kill."""

    def session(self) -> None:
        server = self.chance.choice(self.stage.nodes).server
        with self.cursor():  # a start in vain would cost far more than these two tries
            if not accepts(server.port, server.host):
                return
        environment = os.environ | {"AMQP_URL": server.url, "DATABASE_URL": self.stage.database.conninfo}
        with subprocess.Popen([sys.executable, EXAMPLE], env=environment, stderr=subprocess.DEVNULL) as process:
            self.stage.consumer = process
            while process.poll() is None and not self.stopping.wait(0.1):
                pass
            self.stage.consumer = None
            process.kill()
        self.stopping.wait(PAUSE)


def consumers(stage: Stage, history: History, seed: int) -> list[Client]:
    return [Booker("first booker", stage, history, seed), Booker("second booker", stage, history, seed),
            Example("example", stage, history, seed)]
