"""Plays steps on one broker, and records what it sends."""

from dataclasses import dataclass, field

import harness
from differential.steps import REPLY_QUEUE
from differential.transcript import Transcript
from wire import BY_NAME, Channel, Disconnected, Failure

ANY_METHOD = tuple(BY_NAME)


class Crashed(Exception):
    """The broker reported an internal error or half a commit, or dropped the socket."""

    def __init__(self, player, cause):
        super().__init__(cause)
        self.player = player


@dataclass
class Seat:
    """An open channel, and what is outstanding on it."""
    channel: Channel
    held: list = field(default_factory=list)       # delivery tags
    consumers: dict = field(default_factory=dict)  # tag -> queue
    takers: dict = field(default_factory=dict)     # quorum queue -> consumer tag, or None for get
    confirmed: set = field(default_factory=set)
    has_fetched: bool = False


class Player:
    def __init__(self, url, prefix):
        self.fixture = harness.Fixture(url=url)
        self.fixture.id = self.prefix = prefix
        self.connections = {}
        self.seats = {}  # a channel that the broker closed is opened again on its next use
        self.queues = set()
        self.quorum_queues = set()
        self.reply_address = None
        self.transcript = Transcript(prefix, self.quorum_queues)

    def seat(self, number):
        if number not in self.seats:
            side = number == 3
            if side not in self.connections:
                self.connections[side] = self.fixture.connect()
            self.seats[number] = Seat(self.connections[side].channel())
        return self.seats[number]

    def named(self, value):
        if isinstance(value, dict):
            return {name: self.named(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self.named, value))
        return value.replace("@", self.prefix) if isinstance(value, str) else value

    def play(self, step):
        self.transcript = Transcript(self.prefix, self.quorum_queues)
        seat, fields = self.seat(step.channel), self.named(step.fields)
        if self.is_unfair(seat, step.method, fields):
            return
        if step.method == "publish":
            seat.channel.publish(**fields)
        elif step.method == "reply":
            seat.channel.publish("", self.reply_address or "nowhere", **fields)
        elif step.method == "declare_and_delete":
            self.declare_and_delete(step.channel, fields)
        elif "held" in fields:
            self.settle(seat, step.method, fields)
        elif step.method == "tx.commit":  # RabbitMQ takes no method while it commits
            seat.channel.send(step.method)
            self.read_until(step.channel, "tx.commit-ok")
        elif step.method == "channel.close":
            seat.channel.send(step.method, **fields)
            self.read_until(step.channel, "channel.close-ok")
            self.seats.pop(step.channel, None)
        else:
            seat.channel.send(step.method, **fields)
            self.note(seat, step.method, fields)
        self.catch_up(step.channel)

    def is_unfair(self, seat, method, fields):
        """Whether the step would start a race, or show a deliberate difference."""
        queue, tag = fields.get("queue"), fields.get("consumer_tag")
        if method == "basic.consume" and set(seat.consumers.values()) - {queue}:
            return True  # two queues would race for the channel's delivery tags
        if method in ("basic.consume", "basic.get") and queue in self.quorum_queues:
            return seat.takers.setdefault(queue, tag) != tag  # the order of returns at a close
        return bool(fields.get("global_") and (seat.has_fetched or any(seat.takers.values())))

    def note(self, seat, method, fields):
        if method == "basic.consume":
            seat.consumers[fields["consumer_tag"]] = fields["queue"]
        elif method == "basic.get":
            seat.has_fetched = True
        elif method == "queue.declare":
            self.queues.add(fields["queue"])
            if fields["arguments"].get("x-queue-type") == "quorum":
                self.quorum_queues.add(fields["queue"])

    def declare_and_delete(self, number, fields):
        self.seats[number].channel.send("queue.declare", **fields)
        if self.catch_up(number) and fields["queue"] not in self.queues:
            self.seats[number].channel.send("queue.delete", queue=fields["queue"])

    def settle(self, seat, method, fields):
        if seat.held:
            index = fields.pop("held") % len(seat.held)
            seat.channel.send(method, delivery_tag=seat.held[index], **fields)
            del seat.held[0 if fields.get("multiple") else index:index + 1]

    def observe(self):
        """Counts every queue, which makes it catch up, and then collects what each channel got."""
        for queue in sorted(self.queues):
            channel = self.seat("observer").channel
            channel.send("queue.declare", queue=queue, passive=True)
            reply = self.next_method("observer")
            if reply.name == "queue.declare-ok":
                self.transcript.add_counts(queue, self.transcript.fields_of(reply))
                continue
            self.closed("observer", reply)
            self.transcript.add_counts(queue, reply.reply_code)
        for number in list(self.seats):
            self.catch_up(number)

    def forget_missing_queues(self):
        self.queues = {queue for queue in self.queues
                       if self.transcript.streams[f"counts of {self.transcript.plain(queue)}"] != [404]}

    def catch_up(self, number):
        """A round trip that changes nothing. False if the channel is closed."""
        if number not in self.seats:
            return False
        self.seats[number].channel.send("access.request")
        return self.read_until(number, "access.request-ok")

    def read_until(self, number, last):
        while (method := self.next_method(number)).name != last:
            if method.name.endswith(".close"):
                self.transcript.add(number, method)
                self.closed(number, method)
                return False
            self.record(number, method)
        return True

    def next_method(self, number):
        channel = self.seats[number].channel
        try:
            return channel.expect(*ANY_METHOD)
        except Disconnected as error:
            raise Crashed(self, error) from None
        except Failure:
            if not channel.conn.control.inbox:
                raise
            return channel.conn.control.inbox.popleft()

    def closed(self, number, close):
        if close.reply_code in (506, 541) or close.reply_text.endswith("partial tx completion"):
            raise Crashed(self, close)
        channel = self.seats.pop(number).channel
        if close.name == "channel.close":
            channel.send("channel.close-ok")
            return
        channel.conn.control.send("connection.close-ok")
        channel.conn.drop()
        self.seats = {key: seat for key, seat in self.seats.items() if seat.channel.conn is not channel.conn}
        del self.connections[number == 3]

    def record(self, number, method):
        seat = self.seats[number]
        if method.name in ("basic.ack", "basic.nack"):
            tag = method.delivery_tag
            for each in set(range(1, tag)) - seat.confirmed | {tag} if method.multiple else {tag}:
                seat.confirmed.add(each)
                self.transcript.add_confirm(number, each, method.name)
            return
        self.transcript.add(number, method)
        if method.name in ("basic.cancel", "basic.cancel-ok"):
            seat.consumers.pop(method.consumer_tag, None)
        elif method.name in ("basic.deliver", "basic.get-ok"):
            seat.held.append(method.delivery_tag)
            if method.props.get("reply_to", "").startswith(REPLY_QUEUE):
                self.reply_address = method.props["reply_to"]
