"""Keeps traffic going, strikes with one fault after another, and drains the queues."""

import random
import time
from collections import defaultdict
from collections.abc import Callable

from faults import checker, orders
from faults.clients import RECEIVERS, SENDERS
from faults.history import History
from faults.kinds import Fault
from faults.stage import Stage
from faults.topology import CONTESTED, QUEUES, STREAMS
from support.waiting import wait_until

UNDISTURBED = 0.75  # the share of faults whose recovery no other fault interrupts
QUIET = 15.0  # seconds for which the queues must stay empty before a missing message counts as lost


class Run:
    """The seed decides the faults and each client's choices, but not how they interleave."""

    def __init__(self, stage: Stage, seed: int) -> None:
        self.stage, self.seed = stage, seed
        self.history = History(unordered={queue.name for queue in QUEUES if len(queue.consumers) > 1})
        self.senders = [SENDERS[stream.sender](stream, stage, self.history, seed) for stream in STREAMS]
        self.receivers = [RECEIVERS[kind](queue, stage, self.history, seed)
                          for queue in QUEUES for kind in queue.consumers]
        if len(stage.nodes) > 1:
            (contested,) = (queue for queue in QUEUES if queue.name == CONTESTED)
            self.receivers.append(RECEIVERS["acks"](contested, stage, self.history, seed + 1))
            self.history.unordered.add(CONTESTED)
        if stage.has_orders:
            self.senders.append(orders.Resender(stage, self.history, seed))
        bookers = orders.consumers(stage, self.history, seed) if stage.has_orders else []
        self.clients = self.senders + self.receivers + bookers
        self.struck: list[str] = []
        self.recoveries: dict[str, list[float]] = defaultdict(list)  # seconds, for each fault

    def __enter__(self) -> "Run":
        for client in self.clients:
            client.start()
        return self

    def __exit__(self, *_: object) -> None:
        for client in self.clients:
            client.stopping.set()
        for client in self.clients:
            client.join(1)

    def wait_until(self, probe: Callable[[], object], what: str) -> None:
        def probe_unless_failed() -> object:
            if complaints := [client.complaint for client in self.clients if client.complaint]:
                raise RuntimeError("\n".join(complaints))
            return probe()
        wait_until(probe_unless_failed, what)

    def recover(self) -> float:
        """The seconds until a new message of the first stream is confirmed and delivered."""
        began, sender, consumer = time.monotonic(), self.senders[0], self.receivers[0]
        number = sender.next_number
        self.wait_until(lambda: min(sender.last_confirmed, consumer.highest.get(sender.stream.name, -1))
                        >= number, "work to resume")
        return time.monotonic() - began

    def strike(self, faults: dict[str, Fault], count: int) -> None:
        """Deals the kinds in shuffled rounds, so that a short run meets each."""
        self.recover()
        chance, deck = random.Random(self.seed), []
        for index in range(count):
            deck = deck or chance.sample(sorted(faults), len(faults))
            name = deck.pop()
            self.struck.append(name)
            print(f"{time.strftime('%T', time.gmtime())} fault {index + 1}: {name}", flush=True)
            faults[name](self.stage, random.Random(chance.random()))
            if chance.random() < UNDISTURBED:
                self.recoveries[name].append(self.recover())
            time.sleep(chance.uniform(0, 0.2))
        self.recover()

    def is_empty(self) -> bool:
        return not self.stage.database.rows("select from pgque_amqp.depths where ready + unacked > 0 "
                                            "union all select from pgque_amqp.delayed")

    def drain(self) -> None:
        for sender in self.senders:
            sender.stopping.set()
        self.wait_until(lambda: not any(sender.is_alive() for sender in self.senders), "the last confirms")
        empty_since = time.monotonic()
        while True:
            if not self.is_empty():
                self.wait_until(self.is_empty, "the queues to be empty")
                empty_since = time.monotonic()
            if time.monotonic() - empty_since > (QUIET if any(checker.losses(self.history)) else 0.5):
                if self.stage.has_orders:
                    self.history.bookings = self.stage.database.column("select body::integer from public.booking")
                return
            time.sleep(0.1)
