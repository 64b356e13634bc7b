"""Case registration and the fixture that each case receives as `t`."""

import time
import uuid
from collections import namedtuple
from functools import cached_property

from wire import QUIET, TIMEOUT, UNSOLICITED, Connection, Failure, brief, eq

Case = namedtuple("Case", "group name function kind")
CASES = []


def on(*kinds):
    """Registers a case once per queue kind: "durable", "exclusive" or "quorum"."""
    def register(function):
        for kind in kinds:
            name = function.__name__ + (f"[{kind}]" if len(kinds) > 1 else "")
            CASES.append(Case(function.__module__.removeprefix("cases_"), name, function, kind))
        return function
    return register


case = on("durable")
both = on("durable", "exclusive")
quorum = on("quorum")
every = on("durable", "exclusive", "quorum")


def texts(messages):
    return [message.text for message in messages]


def marks(messages):
    """Bodies, with a star on those flagged as redelivered."""
    return [message.text + "*" * message.redelivered for message in messages]


def true(condition, expected, actual):
    if not condition:
        raise Failure(f"expected {expected}, actual {brief(actual)}")


def eventually(probe, expected, what):
    deadline = time.monotonic() + TIMEOUT
    while (actual := probe()) != expected and time.monotonic() < deadline:
        time.sleep(0.03)
    eq(actual, expected, f"{what} within {TIMEOUT} s")


class Fixture:
    """Unique names, connections and shortcuts. The kind decides how `queue` declares and
    whether messages are persistent (all kinds but "exclusive")."""

    def __init__(self, kind="durable", url=None):
        self.kind = kind
        self.url = url
        self.id = uuid.uuid4().hex[:12]
        self.serial = 0
        self.published = 0
        self.connections = []
        self.props = {} if kind == "exclusive" else {"delivery_mode": 2}

    def name(self):
        self.serial += 1
        return f"t{self.id}-{self.serial}"

    def socket(self):
        """A connection on which nothing has been sent."""
        self.connections.append(Connection(self.url))
        return self.connections[-1]

    def connect(self, **options):
        return self.socket().open(**options)

    @cached_property
    def conn(self):
        return self.connect()

    def channel(self, conn=None):
        channel = (conn or self.conn).channel()
        channel.defaults = self.props
        return channel

    @cached_property
    def ch(self):
        return self.channel()

    @cached_property
    def publisher(self):
        channel = self.channel()
        channel.call("confirm.select")
        return channel

    def refuses(self, code, method, /, **values):
        """Expects the error on a fresh channel, and for 5xx on a fresh connection."""
        self.channel(self.connect() if code >= 500 else None).refuses(code, method, **values)

    def declaration(self, name, arguments=None, **flags):
        """The queue.declare fields for a queue of this fixture's kind."""
        arguments = ({"x-queue-type": "quorum"} if self.kind == "quorum" else {}) | (arguments or {})
        exclusive = self.kind == "exclusive"
        return dict(queue=name, durable=not exclusive, exclusive=exclusive, arguments=arguments) | flags

    def queue(self, arguments=None, name=None, **flags):
        return self.ch.call("queue.declare",
                            **self.declaration(name or self.name(), arguments, **flags)).queue

    def exchange(self, type="direct", name=None, **fields):
        name = name or self.name()
        self.ch.call("exchange.declare", exchange=name, type=type, **{"durable": True} | fields)
        return name

    def bind(self, queue, exchange, key="", arguments=None):
        self.ch.call("queue.bind", queue=queue, exchange=exchange, routing_key=key, arguments=arguments)
        return queue

    def bound(self, exchange, key="", arguments=None):
        """A new queue with one binding."""
        return self.bind(self.queue(), exchange, key, arguments)

    def offer(self, exchange, key, *bodies, **options):
        """Publishes with confirms; returns "ack" or "nack" for each body."""
        first, self.published = self.published + 1, self.published + len(bodies)
        self.publisher.conn.write(b"".join(
            self.publisher.content(exchange, key, body, **options) for body in bodies))
        outcome = self.publisher.confirms(first, self.published)
        return [outcome[number] for number in sorted(outcome)]

    def send(self, exchange, key, *bodies, **options):
        eq(self.offer(exchange, key, *bodies, **options), ["ack"] * len(bodies), "confirms")

    def put(self, queue, *bodies, **options):
        self.send("", queue, *bodies, **options)

    def counts(self, queue):
        """Ready messages and consumers."""
        reply = self.ch.call("queue.declare", queue=queue, passive=True)
        return reply.message_count, reply.consumer_count

    def reaches(self, queue, count):
        eventually(lambda: self.counts(queue)[0], count, "ready messages")

    def take(self, queue, channel=None, no_ack=True):
        """Polls basic.get until a message comes."""
        deadline = time.monotonic() + TIMEOUT
        while (message := (channel or self.ch).get(queue, no_ack)) is None:
            true(time.monotonic() < deadline, f"a message within {TIMEOUT} s", "basic.get-empty")
            time.sleep(0.03)
        return message

    def hold(self, queue, count, channel=None):
        """Fetches messages and leaves them unacknowledged."""
        return [self.take(queue, channel, no_ack=False) for _ in range(count)]

    def drain(self, queue):
        return list(iter(lambda: self.ch.get(queue), None))

    def holds(self, queue, *bodies):
        """Empties the queue and compares at once, with no waiting."""
        eq(texts(self.drain(queue)), list(bodies), "queue content")

    def settles(self, queue, *expected):
        """Waits for that many ready messages, then empties the queue and compares `marks`."""
        self.reaches(queue, len(expected))
        eq(marks(self.drain(queue)), list(expected), "queue content (* is redelivered)")

    def stays_empty(self, queue):
        time.sleep(QUIET)
        self.holds(queue)

    def status(self, kind, name, conn=None):
        """200, or the error code of a passive declare of a "queue" or "exchange"."""
        channel = self.channel(conn)
        channel.send(f"{kind}.declare", passive=True, **{kind: name})
        return self._finish(channel, f"{kind}.declare-ok")

    def vanishes(self, kind, name):
        eventually(lambda: self.status(kind, name), 404, f"passive {kind}.declare")

    @staticmethod
    def _finish(channel, success):
        reply = channel.expect(success, "channel.close", skip=UNSOLICITED)
        if reply.name == success:
            channel.close()
            return 200
        channel.send("channel.close-ok")
        return reply.reply_code

    def clean_up(self):
        """Closes every connection and deletes what was declared under this fixture's names."""
        declared = set()
        for conn in self.connections:
            declared |= {entry for entry in conn.declared if self.id in entry[1]}
            try:
                conn.control.send("connection.close", reply_code=200)
                conn.pump(time.monotonic() + 0.05)
            except (Failure, OSError):
                pass
            conn.drop()
        if not declared:
            return
        conn = Connection(self.url)
        try:
            conn.open()
            for kind, name in sorted(declared):
                channel = conn.channel()
                channel.send(f"{kind}.delete", **{kind: name})
                self._finish(channel, f"{kind}.delete-ok")
            conn.close()
        finally:
            conn.drop()
