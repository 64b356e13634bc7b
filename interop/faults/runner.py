"""Keeps traffic going, strikes with one fault after another, and drains the queues."""

import math
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import islice

from faults import checker, orders
from faults.actions import Operator
from faults.clients import Client
from faults.consumers import CONSUMERS, StreamReader
from faults.dealing import deal
from faults.history import History, Outcome
from faults.kinds import Fault
from faults.pace import SPREAD
from faults.senders import SENDERS
from faults.stage import Stage
from faults.topology import CONTESTED, MOVED, ORDERS, PARKED
from support.waiting import SLOWDOWN, wait_until

# The share of faults after which work must resume before the next strikes.
AWAITED, AWAITED_IF_LASTING = 0.75, 0.25
QUIET = 15.0 * SLOWDOWN  # seconds for which the queues must stay empty before a missing message counts as lost


class Run:
    """The seed decides the faults and each client's choices, but not how they interleave."""

    def __init__(self, stage: Stage, seed: int) -> None:
        self.stage, self.seed = stage, seed
        topology = stage.topology
        self.history = History(unordered={MOVED} | {queue.name for queue in topology.queues if len(queue.consumers) > 1})
        self.senders = [SENDERS[flow.sender](flow, stage, self.history, seed) for flow in topology.flows]
        self.receivers = [CONSUMERS[kind](queue, stage, self.history, seed)
                          for queue in topology.queues for kind in queue.consumers]
        if len(stage.nodes) > 1:
            (contested,) = (queue for queue in topology.queues if queue.name == CONTESTED)
            self.receivers.append(CONSUMERS["acks"](contested, stage, self.history, seed + 1))
            self.history.unordered.add(CONTESTED)
        bookers: list[Client] = []
        if topology.has(ORDERS):
            self.senders.append(orders.Resender(stage, self.history, seed))
            bookers = orders.consumers(stage, self.history, seed)
        self.operators = [Operator(stage, self.history, seed)] if topology.has(PARKED) else []
        self.clients = [*self.senders, *self.receivers, *bookers, *self.operators]
        self.struck: list[str] = []
        self.amid_all_flows = 0  # faults just before which every sender had sent
        self.amid_publishes = 0  # faults that struck while one of those publishes had no answer
        self.recoveries: dict[str, list[float]] = defaultdict(list)  # seconds, for each fault
        self.lasting: list[threading.Timer] = []

    def __enter__(self) -> "Run":
        for client in self.clients:
            client.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.outlast_faults()
        for client in self.clients:
            client.stopping.set()
        self.prompt()
        deadline = time.monotonic() + 1
        for client in self.clients:
            client.join(deadline - time.monotonic())

    def prompt(self) -> None:
        for client in self.clients:
            client.pace.prompt()

    def outlast_faults(self) -> None:
        while self.lasting:
            self.lasting.pop().join()

    def wait_until(self, probe: Callable[[], object], what: str, interval: float = 0.02) -> None:
        def probe_unless_failed() -> object:
            if complaints := [client.complaint for client in self.clients if client.complaint]:
                raise RuntimeError("\n".join(complaints))
            return probe()
        wait_until(probe_unless_failed, what, interval=interval)

    def recover(self) -> float:
        """The seconds until a new message of each vhost's first flow is confirmed and delivered."""
        began, probes = time.monotonic(), []
        for vhost in self.stage.topology.vhosts:
            sender = next(each for each in self.senders if each.vhost == vhost)
            consumer = next(each for each in self.receivers if each.queue in sender.queues)
            probes.append((sender, consumer, sender.next_number))
            sender.pace.prompt()
        self.wait_until(lambda: all(min(sender.last_confirmed, consumer.highest.get(sender.flow.name, -1)) >= number
                                    for sender, consumer, number in probes), "work to resume")
        return time.monotonic() - began

    def await_every_flow(self) -> None:
        """A flow that is refused for good would break no other rule."""
        numbers = {sender: sender.next_number for sender in self.senders}
        self.prompt()
        self.wait_until(lambda: all(sender.last_confirmed >= number for sender, number in numbers.items()),
                        "a confirm for every flow")

    def stir(self, chance: random.Random, has_recovered: bool) -> None:
        """Has every client work, and returns amid that."""
        numbers, first = [sender.next_number for sender in self.senders], len(self.history.publishes)

        def have_all_sent() -> bool:
            return all(sender.next_number > number for sender, number in zip(self.senders, numbers))

        self.prompt()
        if has_recovered:
            self.wait_until(have_all_sent, "every sender to send", interval=0.01)
        time.sleep(chance.uniform(0, SPREAD / 2) if has_recovered else chance.uniform(SPREAD, 4 * SPREAD))
        self.amid_all_flows += have_all_sent()
        self.amid_publishes += any(each.outcome is Outcome.UNKNOWN for each in self.history.publishes[first:])

    def strike(self, faults: dict[str, Fault], count: int, deadline: float = math.inf) -> None:
        self.recover()
        chance, has_recovered = random.Random(self.seed), True
        for name in islice(deal(faults, chance), count):
            if time.monotonic() > deadline:
                break
            self.stir(chance, has_recovered)
            self.struck.append(name)
            print(f"{time.strftime('%T', time.gmtime())} fault {len(self.struck)}: {name}", flush=True)
            if timer := faults[name](self.stage, random.Random(chance.random())):
                self.lasting.append(timer)
            if has_recovered := chance.random() < (AWAITED_IF_LASTING if timer else AWAITED):
                if timer:
                    timer.join()
                self.recoveries[name].append(self.recover())
        self.outlast_faults()
        self.recover()
        self.await_every_flow()

    def is_empty(self) -> bool:
        self.prompt()
        return not any(database.rows(
            "select from pgque_amqp.depths join pgque_amqp.queues using (vhost, name) where mode <> 'stream' "
            "and ready + unacked + delayed > 0 "
            "union all select from pgque_amqp.delayed") for database in self.stage.databases)

    def read_streams_again(self) -> None:
        ends = {reader: reader.next_offset for reader in self.receivers if isinstance(reader, StreamReader)}
        for reader in ends:
            reader.starts_over = True
        self.wait_until(lambda: all(not reader.starts_over and reader.next_offset >= end for reader, end in ends.items()),
                        "the streams to be read again")

    def drain(self) -> None:
        writers = [*self.senders, *self.operators]
        for writer in writers:
            writer.stopping.set()
        self.prompt()
        self.wait_until(lambda: not any(writer.is_alive() for writer in writers), "the last answers")
        self.read_streams_again()
        empty_since = time.monotonic()
        while True:
            if not self.is_empty():
                self.wait_until(self.is_empty, "the queues to be empty", interval=0.05)
                empty_since = time.monotonic()
            if time.monotonic() - empty_since > (QUIET if any(checker.losses(self.history)) else 0.5):
                if self.stage.topology.has(ORDERS):
                    self.history.bookings = self.stage.database.column("select body::integer from public.booking")
                return
            time.sleep(0.1)
