"""The queues of a run, and the streams of numbered messages that pass through them."""

import random
from dataclasses import dataclass, field

from harness import Fixture


@dataclass
class Stream:
    """One sender's messages. `queues` are those whose consumers must get each."""

    name: str
    exchange: str
    key: str
    queues: tuple[str, ...]
    sender: str = "confirms"  # or "tx", "sql send", "sql publish"
    properties: dict[str, object] = field(default_factory=dict)


@dataclass
class Queue:
    name: str
    arguments: dict[str, object] = field(default_factory=dict)
    consumers: tuple[str, ...] = ("acks",)  # or "lags", "rejects", "sql"


ORDERS = "orders"  # orders.py has its clients
PROBE = "probe"  # for timing takeovers; its messages are no part of the history
CONTESTED = "fan-1"  # with several servers it has a second consumer, who may be on another
FANNED = ("fan-1", "fan-2", "fan-3")
TO_DEAD = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
QUORUM = {"x-queue-type": "quorum", "x-delivery-limit": -1}

QUEUES = [
    Queue("classic"),
    Queue("quorum", QUORUM),
    Queue("priority", {"x-max-priority": 5}, ("lags",)),
    Queue("fan-1"),
    Queue("fan-2", QUORUM),
    Queue("fan-3", {}, ("lags",)),
    Queue("rejecting", TO_DEAD, ("rejects",)),
    Queue("expiring", TO_DEAD | {"x-message-ttl": 100}, ()),
    Queue("dead"),
    Queue("delayed"),
    Queue("shared", {"x-pgque-mode": "shared"}, ("acks", "sql")),
]

STREAMS = [
    Stream("classic", "", "classic", ("classic",)),
    Stream("quorum", "", "quorum", ("quorum",)),
    Stream("low", "", "priority", ("priority",), properties={"priority": 1}),
    Stream("high", "", "priority", ("priority",), properties={"priority": 4}),
    Stream("fanned", "fan", "", FANNED),
    Stream("rejected", "", "rejecting", ("rejecting", "dead")),
    Stream("expired", "", "expiring", ("dead",)),
    Stream("delayed", "later", "", ("delayed",), properties={"headers": {"x-delay": 150}}),
    Stream("shared", "", "shared", ("shared",)),
    Stream("tx", "fan", "", FANNED, "tx"),
    Stream("sent", "", "classic", ("classic",), "sql send"),
    Stream("published", "fan", "", FANNED, "sql publish"),
]


def declare(url: str) -> None:
    t = Fixture(url=url)
    for queue in QUEUES:
        t.queue(queue.arguments, queue.name)
    t.queue({"x-message-ttl": 1000}, PROBE)
    t.exchange("fanout", "fan")
    for name in FANNED:
        t.bind(name, "fan")
    t.bind("delayed", t.exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"}))
    t.conn.close()


def body(stream: str, number: int) -> str:
    """Every twentieth is large, so that backlogs outgrow the server's memory."""
    padding = random.Random(number).randbytes(50 if number % 20 else 10000).hex()
    return f"{stream} {number} {padding}"


def identify(text: str) -> tuple[str, int, bool]:
    """The stream and number of a body, and whether it is intact."""
    try:
        stream, number, _ = text.split(" ")
        return stream, int(number), text == body(stream, int(number))
    except ValueError:
        return text[:40], -1, False
