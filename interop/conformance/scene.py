"""Provokes one error and compares the close with RabbitMQ's: code, ids and the whole text."""

import re
import time

from harness import CASES, Case, true
from wire import BY_NAME, TIMEOUT, Failure, eq, method_frame, to_bytes, to_text


class Scene:
    """A connection with channel 1 open, a durable queue `q` and a durable direct exchange `x`.
    Nothing is called `new`. Actions return the scene, so that they chain."""

    def __init__(self, t):
        self.t = t
        self.q, self.x, self.new = t.queue(), t.exchange(), t.name()
        self.long = self.new.ljust(255, "n")
        self.conn = t.connect()
        self.ch = t.channel(self.conn)

    def send(self, method, /, **values):
        self.ch.send(method, **values)
        return self

    def call(self, method, /, **values):
        self.ch.call(method, **values)
        return self

    def write(self, *frames):
        self.conn.write(b"".join(frames))
        return self

    def on(self, channel, method, /, **values):
        return self.write(method_frame(channel, method, **values))

    def publish(self, exchange="", key="", body=b"", **options):
        self.ch.publish(exchange, key, body, **options)
        return self

    def queue(self, arguments=None, **flags):
        """Declares the queue `new`."""
        return self.send("queue.declare", **dict(queue=self.new, durable=True, arguments=arguments) | flags)

    def exchange(self, arguments=None, **fields):
        """Declares the exchange `new`."""
        return self.send("exchange.declare",
                         **dict(exchange=self.new, type="direct", durable=True, arguments=arguments) | fields)

    def elsewhere(self, method, /, **values):
        """Calls a method on another connection."""
        self.t.ch.call(method, **values)
        return self

    def locked(self):
        """Makes `new` an exclusive queue of another connection."""
        return self.elsewhere("queue.declare", queue=self.new, exclusive=True)

    def filled(self):
        self.t.put(self.q, "one")
        return self

    def reconnect(self, **tune):
        self.conn = self.t.connect(**tune)
        self.ch = self.t.channel(self.conn)
        return self

    def login(self, **fields):
        """Moves to a new connection and sends start-ok."""
        self.conn = self.t.socket()
        self.conn.start()
        properties = {"capabilities": {"authentication_failure_close": True}}
        return self.on(0, "connection.start-ok", locale="en_US", client_properties=properties, **fields)

    def open(self, vhost):
        self.conn = self.t.socket()
        self.conn.start()
        self.conn.login()
        self.conn.tune()
        return self.on(0, "connection.open", virtual_host=vhost)

    def close(self):
        """Waits for the first channel.close or connection.close."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            for inbox in self.conn.inbox.values():
                for method in inbox:
                    if method.name.endswith(".close"):
                        return method
            if not self.conn.pump(deadline):
                raise Failure(f"expected a close, actual: none within {TIMEOUT} s")


def cut(text):
    """A reply text is a short string: a longer one ends in dots."""
    data = to_bytes(text)
    return text if len(data) <= 255 else to_text(data[:252]) + "..."


def says(name, action, code, cause, text, group="texts"):
    """Registers a case. `cause` is the method that the close names, or None for ids 0/0.
    `text` may hold {q}, {x}, {new} and {long}, and {octets} where RabbitMQ prints a frame's
    bytes in Erlang's notation, which any text matches."""
    def run(t):
        scene = Scene(t)
        action(scene)
        close = scene.close()
        expected = text
        for field in ("q", "x", "new", "long"):
            expected = expected.replace("{" + field + "}", getattr(scene, field))
        eq((close.name, close.reply_code, (close.class_id, close.method_id)),
           ("channel.close" if code < 500 and cause else "connection.close", code,
            BY_NAME[cause].ids if cause else (0, 0)), f"close ({close.reply_text!r})")
        pattern = ".*".join(map(re.escape, cut(expected).split("{octets}")))
        true(re.fullmatch(pattern, close.reply_text, re.DOTALL), repr(cut(expected)), close.reply_text)
    CASES.append(Case(group, name, run, "durable"))
