"""Random steps. Each makes sense alone, so any part of a sequence can be played.

In a string, "@" stands for a prefix that is new for each play. Nothing here depends on time, or
asks for what docs/compatibility.md lists as deliberately different.
"""

import random
from collections import namedtuple

from wire import Typed

Step = namedtuple("Step", "channel method fields")

CHANNELS = (0, 0, 0, 1, 1, 2, 3)  # channel 3 is on a second connection
QUEUES = ("@q0", "@q1", "@q2")
EXCHANGES = ("@x0", "@x1", "@x2")
TYPES = ("direct", "fanout", "topic", "headers")
KEYS = ("", "a", "a", "b", "a.b", "a.b.c", ".", "a..b", "*", "é")
PATTERNS = KEYS + ("#", "#", "a.*", "a.#", "*.b", "#.c", "*.*", "#.#", "a.#.c", "a*")
REPLY_QUEUE = "amq.rabbitmq.reply-to"
HOUR = 3600000

ODD_VALUES = (-1, 0, 1, 256, 2**40, Typed("b", 1), Typed("B", 2), Typed("s", 3), Typed("u", 2),
              Typed("i", 2), Typed("l", 1), Typed("T", 1), Typed("f", 1.5), Typed("D", (1, 15)), 1.0,
              True, False, None, "", "1", "a", b"a", b"quorum", [], ["a"], {}, {"a": 1})
QUEUE_ARGUMENTS = {
    "x-max-length": (0, 1, 2, 3), "x-max-length-bytes": (0, 5, 12),
    "x-overflow": ("drop-head", "reject-publish", "reject-publish-dlx"),
    "x-max-priority": (0, 1, 3, 10), "x-message-ttl": (HOUR,), "x-expires": (HOUR,),
    "x-dead-letter-exchange": EXCHANGES, "x-dead-letter-routing-key": KEYS,
    "x-single-active-consumer": (True, False), "x-delivery-limit": (0, 1, 2),
    "x-dead-letter-strategy": ("at-most-once",), "x-queue-mode": ("lazy", "default"),
    "x-queue-version": (2,), "x-queue-type": ("classic",), "x-unknown": (1,),
    "x-queue-leader-locator": ("balanced",), "x-max-age": ("1D",),
    "x-max-in-memory-length": (1,), "x-quorum-initial-group-size": (1,),
}


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.oddity = self.pick((0.02, 0.05, 0.3))
        # A dead letter races with the other copies of the publish that pushed it out, so a
        # sequence has either queues that overflow into others, or publishes to several queues.
        self.overflows_into_others = self.chance(0.35)
        self.declarations = {name: self.queue_declaration(name) for name in QUEUES}
        self.serial = 0

    def chance(self, probability):
        return self.random.random() < probability

    def odd(self):
        return self.chance(self.oddity)

    def flags(self, **probabilities):
        return {name: True for name, probability in probabilities.items() if self.chance(probability)}

    def some(self, choices, probability):
        return {name: self.pick(values) for name, values in choices.items() if self.chance(probability)}

    def queue(self):
        return self.pick(("", "@missing", "@q0\n", REPLY_QUEUE) if self.odd() else QUEUES)

    def exchange(self):
        return self.pick(("", "@missing", "amq.@", "@x0\n") if self.odd() else EXCHANGES)

    def queue_declaration(self, name):
        kind = self.pick(("durable", "durable", "exclusive", "transient", "quorum"))
        names = ["x-max-length", "x-max-length-bytes"]
        names += ["x-delivery-limit"] if kind == "quorum" else ["x-overflow", "x-max-priority"]
        arguments = self.some({name: QUEUE_ARGUMENTS[name] for name in names}, 0.25)
        arguments |= self.flags(**{"x-single-active-consumer": 0.1})
        # On RabbitMQ, an exclusive queue's last overflow races with its deletion.
        may_overflow = self.overflows_into_others and kind != "exclusive"
        if may_overflow or not any("length" in name for name in arguments):
            arguments |= self.pick(({}, {"x-dead-letter-exchange": self.pick(EXCHANGES)},
                                    {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": self.pick(QUEUES)}))
        if kind == "quorum":
            return dict(queue=name, durable=True, arguments=arguments | {"x-queue-type": "quorum"})
        return dict(queue=name, arguments=arguments) | self.flags(
            durable=kind == "durable", exclusive=kind == "exclusive", auto_delete=0.1)

    def declare_queue(self):
        fields = self.declarations[self.pick(QUEUES)]
        if self.chance(0.5):
            return "queue.declare", fields | self.flags(passive=0.2, no_wait=0.1)
        name = self.pick(list(QUEUE_ARGUMENTS))
        value = self.pick(ODD_VALUES if self.chance(0.6) and name != "x-delivery-limit" else QUEUE_ARGUMENTS[name])
        # Such a queue may expire at once, so it is deleted within the step.
        return "declare_and_delete", fields | self.flags(durable=0.1, exclusive=0.1, auto_delete=0.1) | {
            "queue": self.pick((fields["queue"], "@scratch")), "arguments": fields["arguments"] | {name: value}}

    def declare_exchange(self, name=None):
        fields = dict(exchange=name or self.exchange(), type=self.pick(("", "nope") if self.odd() else TYPES))
        if self.chance(0.25):
            fields["arguments"] = {"alternate-exchange": self.pick(ODD_VALUES if self.odd() else EXCHANGES)}
        return "exchange.declare", fields | self.flags(durable=0.5, auto_delete=0.1, internal=0.05,
                                                       passive=0 if name else 0.1)

    def headers(self):
        values = ODD_VALUES if self.chance(0.3) else (1, "a")
        return self.some({"h": values, "i": values, "x-h": values}, 0.35)

    def binding(self):
        modes = ODD_VALUES if self.odd() else ("all", "any", "all-with-x", "any-with-x")
        arguments = self.headers() | self.some({"x-match": modes}, 0.6) if self.chance(0.4) else {}
        return dict(routing_key=self.pick(PATTERNS), arguments=arguments)

    def bind_queue(self):
        return "queue.bind", dict(queue=self.queue(), exchange=self.exchange()) | self.binding()

    def bind_exchange(self):
        return "exchange.bind", dict(destination=self.exchange(), source=self.exchange()) | self.binding()

    def unbind(self):
        earlier = [step for step in self.steps if step.method.endswith(".bind")]
        method, fields = self.pick(earlier)[1:] if earlier and not self.odd() else self.bind_queue()
        return method.replace("bind", "unbind"), fields

    def use_hash_exchange(self):
        """With one queue, since the brokers map keys to queues differently."""
        arguments = self.some({"hash-header": ("h",), "hash-property": ("message_id", "nope")}, 0.2)
        return self.pick((
            ("exchange.declare", dict(exchange="@hash", type="x-consistent-hash", arguments=arguments)),
            ("queue.bind", dict(queue="@q0", exchange="@hash", routing_key=self.pick(("1", "3", "0", "a")))),
            ("publish", dict(exchange="@hash", key="a", mandatory=True) | self.content())))

    def delete(self):
        if self.chance(0.5):
            return "exchange.delete", dict(exchange=self.exchange()) | self.flags(if_unused=0.5)
        return "queue.delete", dict(queue=self.queue()) | self.flags(if_unused=0.3, if_empty=0.3)

    def content(self):
        self.serial += 1
        fields = self.some({"priority": (0, 1, 2, 5, 255), "delivery_mode": (1, 2, 2)}, 0.4)
        fields |= self.some({"content_type": ("", "a/b"), "correlation_id": ("", "é"), "type": ("t",),
                             "message_id": ("", "m"), "timestamp": (0, 2**40), "app_id": ("a",),
                             "cluster_id": ("c",), "expiration": (str(HOUR),), "headers": ({},),
                             "content_encoding": ("gzip",), "reply_to": ("r", REPLY_QUEUE)}, 0.08)
        fields |= self.some({"expiration": ("", "-1", "1e9", " 1", "1 ", "9" * 20),
                             "user_id": ("", "nobody"), "delivery_mode": (0, 3)}, self.oddity / 4)
        keys = KEYS if self.overflows_into_others else KEYS + QUEUES
        copies = ODD_VALUES if self.odd() else [self.random.sample(keys, n) for n in (1, 2, 3)]
        headers = self.headers() | self.some({"CC": copies, "BCC": copies}, 0.12)
        return fields | ({"headers": headers} if headers else {}) | {"body": f"m{self.serial}"}

    def publish(self):
        by_name = self.overflows_into_others or self.chance(0.4)
        exchange, key = ("", self.pick(QUEUES)) if by_name else (self.exchange(), self.pick(KEYS))
        return "publish", dict(exchange=exchange, key=key) | self.flags(mandatory=0.3) | self.content()

    def use_direct_reply(self):
        return self.pick((
            ("basic.consume", dict(queue=REPLY_QUEUE, consumer_tag="r") | self.flags(no_ack=0.9)),
            ("publish", dict(exchange="", key=self.pick(QUEUES), reply_to=REPLY_QUEUE, body="request")),
            ("reply", self.flags(mandatory=0.3) | self.content())))

    def get(self):
        return "basic.get", dict(queue=self.queue()) | self.flags(no_ack=0.25)

    def consume(self):
        fields = dict(queue=self.queue(), consumer_tag=self.pick(("c0", "c1", "c2", "c3")))
        if self.chance(0.2):
            fields["arguments"] = {"x-priority": self.pick(ODD_VALUES if self.odd() else (-1, 1, 5))}
        return "basic.consume", fields | self.flags(no_ack=0.15, exclusive=0.1, no_wait=0.1, no_local=0.05)

    def cancel(self):
        return "basic.cancel", dict(consumer_tag=self.pick(("c0", "c1", "c2", "c3", "r")))

    def qos(self):
        return "basic.qos", dict(prefetch_count=self.pick((0, 1, 1, 2, 3))) | self.flags(global_=0.25)

    def settle(self):
        """`held` counts among the deliveries that the channel holds."""
        method, flags = self.pick((("basic.ack", self.flags(multiple=0.3)),
                                   ("basic.nack", self.flags(multiple=0.3, requeue=0.5)),
                                   ("basic.reject", self.flags(requeue=0.5))))
        which = {"delivery_tag": self.pick((0, 1, 2, 99))} if self.odd() else {"held": self.pick(range(6))}
        return method, which | flags

    def purge(self):
        return "queue.purge", dict(queue=self.queue())

    def change_channel(self):
        return self.pick((("confirm.select", {}), ("confirm.select", {}), ("tx.select", {}),
                          ("tx.commit", {}), ("tx.commit", {}), ("tx.rollback", {}),
                          ("basic.recover", {"requeue": True}), ("channel.close", {"reply_code": 200})))

    def sequence(self, count):
        weights = {self.publish: 30, self.get: 12, self.settle: 16, self.consume: 4, self.cancel: 3,
                   self.qos: 3, self.change_channel: 8, self.declare_queue: 8, self.declare_exchange: 2,
                   self.bind_queue: 6, self.bind_exchange: 2, self.unbind: 2, self.delete: 1.5,
                   self.purge: 1, self.use_direct_reply: 4, self.use_hash_exchange: 2}
        self.steps = [Step(0, "queue.declare", fields) for fields in self.declarations.values()]
        self.steps += [Step(0, *self.declare_exchange(name)) for name in EXCHANGES]
        while len(self.steps) < count:
            make, = self.random.choices(list(weights), list(weights.values()))
            self.steps.append(Step(self.pick(CHANNELS), *make()))
        return self.steps


def sequence(seed, count):
    return Generator(seed).sequence(count)
