"""The queues of a run, and the flows of numbered messages that pass through them."""

import random
from dataclasses import dataclass, field

from harness import Fixture
from support.waiting import SLOWDOWN

FAST, SLOW = f"{2 * SLOWDOWN} s", f"{6 * SLOWDOWN} s"  # rotation periods; consumers outlast the first


@dataclass
class Flow:
    """One sender's messages. `queues` are those whose consumers must get each, besides those bound to the exchange."""

    name: str
    exchange: str
    key: str
    queues: tuple[str, ...] = ()
    sender: str = "confirms"  # or another key of senders.SENDERS
    properties: dict[str, object] = field(default_factory=dict)
    vhost: str = "/"


@dataclass
class Queue:
    """No two have one name, even in different vhosts."""

    name: str
    arguments: dict[str, object] = field(default_factory=dict)
    consumers: tuple[str, ...] = ("acks",)  # keys of consumers.CONSUMERS
    exchange: str | None = None  # to which it is bound
    rotation: str = SLOW
    vhost: str = "/"


@dataclass
class Topology:
    queues: list[Queue]
    flows: list[Flow]
    shovels: list[tuple[Queue, Queue]] = field(default_factory=list)  # source and destination

    def __add__(self, other: "Topology") -> "Topology":
        return Topology(self.queues + other.queues, self.flows + other.flows, self.shovels + other.shovels)

    @property
    def vhosts(self) -> list[str]:
        return sorted({queue.vhost for queue in self.queues})

    def has(self, name: str) -> bool:
        return any(queue.name == name for queue in self.queues)

    def reached_by(self, flow: Flow) -> tuple[str, ...]:
        return flow.queues + tuple(queue.name for queue in self.queues
                                   if (queue.vhost, queue.exchange) == (flow.vhost, flow.exchange))


ORDERS = "orders"  # orders.py has its clients
PARKED, MOVED = "parked", "moved"  # the source and the target of actions.py
PROBE = "probe"  # in each vhost, for timing takeovers; its messages are no part of the history
CONTESTED = "fan-1"  # with several servers it has a second consumer, who may be on another
FANNED = ("fan-1", "fan-2", "fan-3")
OWN_DATABASE = "shop"  # the vhost that has one
TO_DEAD = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
QUORUM = {"x-queue-type": "quorum", "x-delivery-limit": -1}
STREAM = {"x-queue-type": "stream"}
BACK_OFF = {"x-delayed-retry-type": "returned", "x-delayed-retry-min": 200, "x-delayed-retry-max": 1000}

OF_RELEASE_0_1 = Topology([
    Queue("classic", rotation=FAST),
    Queue("quorum", QUORUM),
    Queue("priority", {"x-max-priority": 5}, ("lags",), rotation=FAST),
    Queue("fan-1", exchange="fan"),
    Queue("fan-2", QUORUM, exchange="fan"),
    Queue("fan-3", {}, ("lags",), "fan", FAST),
    Queue("rejecting", TO_DEAD, ("rejects",)),
    Queue("expiring", TO_DEAD | {"x-message-ttl": 100}, ()),
    Queue("dead"),
    Queue("delayed", exchange="later"),
    Queue("shared", {"x-pgque-mode": "shared"}, ("acks", "sql worker"), rotation=FAST),
], [
    Flow("classic", "", "classic", ("classic",)),
    Flow("quorum", "", "quorum", ("quorum",)),
    Flow("low", "", "priority", ("priority",), properties={"priority": 1}),
    Flow("high", "", "priority", ("priority",), properties={"priority": 4}),
    Flow("fanned", "fan", ""),
    Flow("rejected", "", "rejecting", ("rejecting", "dead")),
    Flow("expired", "", "expiring", ("dead",)),
    Flow("delayed", "later", "", properties={"headers": {"x-delay": 150}}),
    Flow("shared", "", "shared", ("shared",)),
    Flow("tx", "fan", "", sender="tx"),
    Flow("sent", "", "classic", ("classic",), "sql send"),
    Flow("published", "fan", "", sender="sql publish"),
])

# A stream shows a message that is stored twice, which after a crash would pass for a flagged repeat.
ONE_VHOST = OF_RELEASE_0_1 + Topology([
    log := Queue("log", STREAM, ("reads",), "fan"),
    outgoing := Queue("outgoing", {}, ()),
    Queue("sql-only", {"x-pgque-mode": "sql-only"}, ("sql subscriber",), "fan"),
    Queue("retrying", BACK_OFF, ("retries",)),
    Queue(PARKED, {}, ("gets",)),
    Queue(MOVED),
    # The time is far longer than the steps of the clock faults.
    Queue(ORDERS, {"x-pgque-receipts": True, "x-pgque-deduplicate": "7D"}, (), rotation=FAST),
], [
    Flow("shovelled", "", "outgoing", ("log",)),
    Flow("retried", "", "retrying", ("retrying",)),
    Flow(PARKED, "", PARKED, (PARKED,)),
], [(outgoing, log)])

THREE_VHOSTS = ONE_VHOST + Topology([
    Queue("shop-classic", exchange="fan", rotation=FAST, vhost=OWN_DATABASE),
    Queue("shop-log", STREAM, ("reads",), "fan", vhost=OWN_DATABASE),
    export := Queue("shop-export", {}, (), vhost=OWN_DATABASE),
    Queue("billing-quorum", QUORUM, vhost="billing"),
    imported := Queue("billing-import", {}, ("takes repeats",), vhost="billing"),
], [
    Flow("shop-fanned", "fan", "", vhost=OWN_DATABASE),
    Flow("shop-published", "fan", "", sender="sql publish", vhost=OWN_DATABASE),
    Flow("shop-exported", "", "shop-export", ("billing-import",), vhost=OWN_DATABASE),
    Flow("billing", "", "billing-quorum", ("billing-quorum",), vhost="billing"),
], [(export, imported)])


def declare(url: str, queues: list[Queue]) -> None:
    t = Fixture(url=url)
    t.exchange("fanout", "fan")
    t.exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    for queue in queues:
        t.queue(queue.arguments, queue.name)
        if queue.exchange:
            t.bind(queue.name, queue.exchange)
    t.queue({"x-message-ttl": 1000}, PROBE)
    t.conn.close()


def body(flow: str, number: int) -> str:
    """Every twentieth is large, so that backlogs outgrow the server's memory."""
    padding = random.Random(number).randbytes(50 if number % 20 else 10000).hex()
    return f"{flow} {number} {padding}"


def identify(text: str) -> tuple[str, int, bool]:
    """The flow and number of a body, and whether it is intact."""
    try:
        flow, number, _ = text.split(" ")
        return flow, int(number), text == body(flow, int(number))
    except ValueError:
        return text[:40], -1, False
