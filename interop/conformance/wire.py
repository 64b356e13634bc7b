"""Synchronous frame-level AMQP 0-9-1 test client. The server is a URL, by default AMQP_URL."""

import os
import socket
import struct
import time
from collections import defaultdict, deque, namedtuple
from urllib.parse import unquote, urlsplit

TIMEOUT = float(os.environ.get("AMQP_TIMEOUT", 10))  # longest wait for something that must arrive
SLOW_CLOSE = TIMEOUT + 3  # RabbitMQ pauses for 3 s before it drops a failed handshake
QUIET = 0.25  # how long to listen for something that must not arrive

PROTOCOL_HEADER = b"AMQP\x00\x00\x09\x01"
METHOD, HEADER, BODY, HEARTBEAT = 1, 2, 3, 8
FRAME_END = 0xCE
FRAME_OVERHEAD = 8

CAPABILITIES = {
    "authentication_failure_close": True,
    "basic.nack": True,
    "consumer_cancel_notify": True,
    "exchange_exchange_bindings": True,
    "publisher_confirms": True,
}

SYMBOLS = {
    311: "CONTENT_TOO_LARGE", 312: "NO_ROUTE", 320: "CONNECTION_FORCED",
    403: "ACCESS_REFUSED", 404: "NOT_FOUND", 405: "RESOURCE_LOCKED",
    406: "PRECONDITION_FAILED", 501: "FRAME_ERROR", 502: "SYNTAX_ERROR",
    503: "COMMAND_INVALID", 504: "CHANNEL_ERROR", 505: "UNEXPECTED_FRAME",
    530: "NOT_ALLOWED", 540: "NOT_IMPLEMENTED", 541: "INTERNAL_ERROR",
}

# Class id, method id, name, fields. Types: B H I Q unsigned integers of
# 1, 2, 4 and 8 bytes; s short string; S long string; T table; ? bit.
_METHODS = """
10 10 connection.start version_major:B version_minor:B server_properties:T mechanisms:S locales:S
10 11 connection.start-ok client_properties:T mechanism:s response:S locale:s
10 20 connection.secure challenge:S
10 21 connection.secure-ok response:S
10 30 connection.tune channel_max:H frame_max:I heartbeat:H
10 31 connection.tune-ok channel_max:H frame_max:I heartbeat:H
10 40 connection.open virtual_host:s capabilities:s insist:?
10 41 connection.open-ok known_hosts:s
10 50 connection.close reply_code:H reply_text:s class_id:H method_id:H
10 51 connection.close-ok
10 60 connection.blocked reason:s
10 61 connection.unblocked
10 70 connection.update-secret new_secret:S reason:s
10 71 connection.update-secret-ok
20 10 channel.open out_of_band:s
20 11 channel.open-ok channel_id:S
20 20 channel.flow active:?
20 21 channel.flow-ok active:?
20 40 channel.close reply_code:H reply_text:s class_id:H method_id:H
20 41 channel.close-ok
30 10 access.request realm:s exclusive:? passive:? active:? write:? read:?
30 11 access.request-ok ticket:H
40 10 exchange.declare ticket:H exchange:s type:s passive:? durable:? auto_delete:? internal:? no_wait:? arguments:T
40 11 exchange.declare-ok
40 20 exchange.delete ticket:H exchange:s if_unused:? no_wait:?
40 21 exchange.delete-ok
40 30 exchange.bind ticket:H destination:s source:s routing_key:s no_wait:? arguments:T
40 31 exchange.bind-ok
40 40 exchange.unbind ticket:H destination:s source:s routing_key:s no_wait:? arguments:T
40 51 exchange.unbind-ok
50 10 queue.declare ticket:H queue:s passive:? durable:? exclusive:? auto_delete:? no_wait:? arguments:T
50 11 queue.declare-ok queue:s message_count:I consumer_count:I
50 20 queue.bind ticket:H queue:s exchange:s routing_key:s no_wait:? arguments:T
50 21 queue.bind-ok
50 30 queue.purge ticket:H queue:s no_wait:?
50 31 queue.purge-ok message_count:I
50 40 queue.delete ticket:H queue:s if_unused:? if_empty:? no_wait:?
50 41 queue.delete-ok message_count:I
50 50 queue.unbind ticket:H queue:s exchange:s routing_key:s arguments:T
50 51 queue.unbind-ok
60 10 basic.qos prefetch_size:I prefetch_count:H global_:?
60 11 basic.qos-ok
60 20 basic.consume ticket:H queue:s consumer_tag:s no_local:? no_ack:? exclusive:? no_wait:? arguments:T
60 21 basic.consume-ok consumer_tag:s
60 30 basic.cancel consumer_tag:s no_wait:?
60 31 basic.cancel-ok consumer_tag:s
60 40 basic.publish ticket:H exchange:s routing_key:s mandatory:? immediate:?
60 50 basic.return reply_code:H reply_text:s exchange:s routing_key:s
60 60 basic.deliver consumer_tag:s delivery_tag:Q redelivered:? exchange:s routing_key:s
60 70 basic.get ticket:H queue:s no_ack:?
60 71 basic.get-ok delivery_tag:Q redelivered:? exchange:s routing_key:s message_count:I
60 72 basic.get-empty cluster_id:s
60 80 basic.ack delivery_tag:Q multiple:?
60 90 basic.reject delivery_tag:Q requeue:?
60 100 basic.recover-async requeue:?
60 110 basic.recover requeue:?
60 111 basic.recover-ok
60 120 basic.nack delivery_tag:Q multiple:? requeue:?
85 10 confirm.select no_wait:?
85 11 confirm.select-ok
90 10 tx.select
90 11 tx.select-ok
90 20 tx.commit
90 21 tx.commit-ok
90 30 tx.rollback
90 31 tx.rollback-ok
"""

Spec = namedtuple("Spec", "name ids fields")
BY_NAME = {
    name: Spec(name, (int(cls), int(method)), [tuple(f.split(":")) for f in fields])
    for cls, method, name, *fields in map(str.split, _METHODS.strip().splitlines())
}
BY_IDS = {spec.ids: spec for spec in BY_NAME.values()}

PROPERTIES = [tuple(p.split(":")) for p in """
content_type:s content_encoding:s headers:T delivery_mode:B priority:B correlation_id:s
reply_to:s expiration:s message_id:s timestamp:Q type:s user_id:s app_id:s cluster_id:s
""".split()]

WITH_CONTENT = {"basic.deliver", "basic.get-ok", "basic.return"}
UNSOLICITED = {"basic.deliver", "basic.return", "basic.ack", "basic.nack", "basic.cancel"}

# Fixed-width field-table tags and their struct formats.
FIXED = {"t": "?", "b": "b", "B": "B", "s": "h", "u": "H", "I": "i", "i": "I",
         "l": "q", "f": "f", "d": "d", "T": "Q"}


class Failure(AssertionError):
    """The server did not do what the case expects."""


class Disconnected(Failure):
    """The server closed the socket."""


def eq(actual, expected, what="value"):
    if actual != expected:
        raise Failure(f"{what}: expected {brief(expected)}, actual {brief(actual)}")


def brief(value):
    text = repr(value)
    return text if len(text) <= 500 else f"{text[:500]}... ({len(text)} characters)"


# Codec

Typed = namedtuple("Typed", "tag value")  # a field value with an explicit tag


class Table(dict):
    """A decoded field table; `tags` maps each key to its wire tag."""

    def __init__(self):
        self.tags = {}


class Array(list):
    """A decoded field array; `tags` lists the wire tags."""

    def __init__(self):
        self.tags = []


def to_bytes(value):
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else bytes(value)


def to_text(data):
    return data.decode("utf-8", "surrogateescape")


def encode(kind, value):
    if kind == "T":
        return encode("S", encode_entries(value or {}))
    if kind in "sS":
        data = to_bytes(value or b"")
        return encode("B" if kind == "s" else "I", len(data)) + data
    return struct.pack(">" + kind, value or 0)


def encode_entries(table):
    return b"".join(encode("s", key) + encode_field(value) for key, value in table.items())


def encode_field(value):
    if not isinstance(value, Typed):
        tag = {bool: "t", int: "I", float: "d", str: "S", bytes: "x", type(None): "V",
               dict: "F", Table: "F", list: "A", Array: "A"}[type(value)]
        value = Typed("l" if tag == "I" and not -2**31 <= value < 2**31 else tag, value)
    tag, value = value
    if tag in FIXED:
        data = struct.pack(">" + FIXED[tag], value)
    elif tag in "Sx":
        data = encode("S", value)
    elif tag == "D":
        data = struct.pack(">BI", *value)
    elif tag == "F":
        data = encode("T", value)
    elif tag == "A":
        data = encode("S", b"".join(map(encode_field, value)))
    else:  # V, or a deliberately invalid tag with raw bytes
        data = value or b""
    return tag.encode() + data


class Reader:
    def __init__(self, data):
        self.data, self.at = data, 0

    def more(self):
        return self.at < len(self.data)

    def take(self, count):
        if self.at + count > len(self.data):
            raise Failure(f"expected {count} more bytes at {self.at}, actual {brief(self.data)}")
        self.at += count
        return self.data[self.at - count:self.at]

    def number(self, code):
        return struct.unpack(">" + code, self.take(struct.calcsize(">" + code)))[0]

    def block(self):
        return self.take(self.number("I"))

    def read(self, kind):
        if kind == "s":
            return to_text(self.take(self.number("B")))
        if kind == "S":
            return to_text(self.block())
        if kind != "T":
            return self.number(kind)
        inner, table = Reader(self.block()), Table()
        while inner.more():
            key = inner.read("s")
            table.tags[key], table[key] = inner.field()
        return table

    def field(self):
        tag = chr(self.number("B"))
        if tag in FIXED:
            return tag, self.number(FIXED[tag])
        if tag in "SF":
            return tag, self.read("S" if tag == "S" else "T")
        if tag == "x":
            return tag, self.block()
        if tag == "D":
            return tag, (self.number("B"), self.number("I"))
        if tag == "A":
            inner, array = Reader(self.block()), Array()
            while inner.more():
                item_tag, item = inner.field()
                array.tags.append(item_tag)
                array.append(item)
            return tag, array
        eq(tag, "V", "field tag of no other known type")
        return tag, None


def frame(kind, channel, payload, end=FRAME_END):
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + bytes([end])


def method_payload(name, /, **values):
    """Encodes a method; omitted fields are zero, empty or false."""
    spec = BY_NAME[name]
    out, bit = bytearray(struct.pack(">HH", *spec.ids)), 0
    for field, kind in spec.fields:
        value = values.pop(field, None)
        if kind == "?":
            if bit == 0:
                out.append(0)
            out[-1] |= bool(value) << bit
            bit += 1
        else:
            out += encode(kind, value)
            bit = 0
    if values:
        raise TypeError(f"{name} has no field {list(values)}")
    return bytes(out)


def method_frame(channel, name, /, **values):
    return frame(METHOD, channel, method_payload(name, **values))


def header_frame(channel, size, class_id=60, **props):
    flags, out = 0, b""
    for index, (name, kind) in enumerate(PROPERTIES):
        if name in props:
            flags |= 0x8000 >> index
            out += encode(kind, props.pop(name))
    if props:
        raise TypeError(f"no such property {list(props)}")
    return frame(HEADER, channel, struct.pack(">HHQH", class_id, 0, size, flags) + out)


class Method:
    """A received method. Fields are attributes; content adds `props`, `body` and `chunks`."""

    def __init__(self, payload):
        reader = Reader(payload)
        ids = reader.number("H"), reader.number("H")
        if ids not in BY_IDS:
            raise Failure(f"expected a known method, actual ids {ids}")
        self.name, bit = BY_IDS[ids].name, 0
        for field, kind in BY_IDS[ids].fields:
            if kind == "?":
                if bit == 0:
                    octet = reader.number("B")
                value, bit = bool(octet >> bit & 1), bit + 1
            else:
                value, bit = reader.read(kind), 0
            setattr(self, field, value)
        eq(payload[reader.at:], b"", f"bytes after {self.name}")

    def read_header(self, payload):
        reader = Reader(payload)
        eq((reader.number("H"), reader.number("H")), (60, 0), "content class and weight")
        self.size, flags = reader.number("Q"), reader.number("H")
        self.props = {name: reader.read(kind) for index, (name, kind) in enumerate(PROPERTIES)
                      if flags & 0x8000 >> index}
        eq(payload[reader.at:], b"", "bytes after the properties")
        self.body, self.chunks = b"", []  # chunks: the payload size of each body frame

    @property
    def text(self):
        return to_text(self.body)

    @property
    def headers(self):
        return self.props.get("headers", {})

    def __repr__(self):
        fields = (f"{k}={v!r:.200}" for k, v in vars(self).items() if k not in ("name", "chunks"))
        return f"{self.name}({', '.join(fields)})"


# Client

Server = namedtuple("Server", "host port user password vhost")


def server(url=None):
    url = urlsplit(url or os.environ.get("AMQP_URL", ""))
    if url.scheme != "amqp" or not url.hostname or url.password is None:
        raise SystemExit("set AMQP_URL to amqp://USER:PASSWORD@HOST:PORT/VHOST")
    return Server(url.hostname, url.port or 5672, unquote(url.username), unquote(url.password),
                  unquote(url.path[1:]) or "/")


def check_close(close, code, cause):
    """Compares code, leading symbol and ids. `cause` is a method name, an id pair or None."""
    ids = BY_NAME[cause].ids if isinstance(cause, str) else cause or (0, 0)
    actual = close.reply_code, close.reply_text.split(" ")[0], (close.class_id, close.method_id)
    eq(actual, (code, SYMBOLS[code], ids), f"{close.name} ({close.reply_text!r})")


class Connection:
    """A socket with one inbox of whole methods per channel. `open` does the handshake."""

    def __init__(self, url=None):
        self.server = server(url)
        self.sock = socket.create_connection((self.server.host, self.server.port), TIMEOUT)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.buffer = bytearray()
        self.inbox = defaultdict(deque)
        self.partial = {}     # channel -> method whose content is still arriving
        self.declared = set()  # ("queue" or "exchange", name), for cleaning up
        self.frame_max = 131072
        self.heartbeats = 0
        self.last_channel = 0
        self.control = Channel(self, 0)

    def start(self, header=PROTOCOL_HEADER):
        self.write(header)
        return self.control.expect("connection.start")

    def login(self, mechanism="PLAIN", password=None, capabilities=CAPABILITIES):
        user, password = self.server.user, password or self.server.password
        if mechanism == "AMQPLAIN":
            response = encode_entries({"LOGIN": user, "PASSWORD": password})
        else:
            response = f"\0{user}\0{password}"
        self.control.send("connection.start-ok", mechanism=mechanism, response=response,
                          locale="en_US", client_properties={"capabilities": capabilities})

    def tune(self, **wanted):
        """Accepts the server's limits, without heartbeats, unless told otherwise."""
        offer = self.control.expect("connection.tune")
        values = dict(channel_max=offer.channel_max, frame_max=offer.frame_max, heartbeat=0) | wanted
        self.control.send("connection.tune-ok", **values)
        self.frame_max = values["frame_max"] or self.frame_max
        return offer

    def open(self, header=PROTOCOL_HEADER, mechanism="PLAIN", capabilities=CAPABILITIES, **tune):
        self.greeting = self.start(header)
        self.login(mechanism, capabilities=capabilities)
        self.offer = self.tune(**tune)
        self.control.call("connection.open", virtual_host=self.server.vhost)
        return self

    def channel(self, number=None):
        if number is None:
            number = self.last_channel = self.last_channel + 1
        self.inbox[number].clear()
        channel = Channel(self, number)
        channel.call("channel.open")
        return channel

    def close(self):
        self.control.call("connection.close", reply_code=200)
        self.drop()

    def drop(self):
        self.sock.close()

    def write(self, data):
        self.sock.settimeout(TIMEOUT)
        view = memoryview(data)
        try:
            while view:
                view = view[self.sock.send(view):]
        except TimeoutError:
            raise Failure(f"expected the server to read, actual: stalled for {TIMEOUT} s") from None
        except ConnectionError as error:
            raise Disconnected(f"expected a writable socket, actual: {error}") from None

    def receive(self, deadline):
        """Adds bytes to the buffer; false when the deadline passes first."""
        self.sock.settimeout(max(deadline - time.monotonic(), 0.001))
        try:
            data = self.sock.recv(1 << 18)
        except TimeoutError:
            return False
        except ConnectionError:
            data = b""
        if not data:
            raise Disconnected("socket closed")
        self.buffer += data
        return True

    def pump(self, deadline):
        """Files one frame; false when the deadline passes first."""
        while True:
            if len(self.buffer) >= 7:
                kind, number, size = struct.unpack_from(">BHI", self.buffer)
                if size + FRAME_OVERHEAD > self.frame_max:
                    raise Failure(f"expected a frame within {self.frame_max} bytes, "
                                  f"actual {bytes(self.buffer[:8])}")
                if len(self.buffer) >= size + FRAME_OVERHEAD:
                    break
            if not self.receive(deadline):
                return False
        eq(self.buffer[7 + size], FRAME_END, "frame end")
        payload = bytes(self.buffer[7:7 + size])
        del self.buffer[:size + FRAME_OVERHEAD]
        if kind == HEARTBEAT:
            eq((number, payload), (0, b""), "heartbeat channel and payload")
            self.heartbeats += 1
        else:
            self.assemble(kind, number, payload)
        return True

    def assemble(self, kind, number, payload):
        method = self.partial.pop(number, None)
        due = METHOD if method is None else BODY if hasattr(method, "size") else HEADER
        eq(kind, due, f"frame type on channel {number}")
        if kind == METHOD:
            method = Method(payload)
        elif kind == HEADER:
            method.read_header(payload)
        else:
            method.body += payload
            method.chunks.append(len(payload))
        if method.name in WITH_CONTENT:
            if kind == METHOD or len(method.body) < method.size:
                self.partial[number] = method
                return
            eq(len(method.body), method.size, "body size")
        self.inbox[number].append(method)

    def listen(self, seconds):
        deadline = time.monotonic() + seconds
        while self.pump(deadline) and time.monotonic() < deadline:
            pass

    def closed_with(self, code, cause=None):
        check_close(self.control.expect("connection.close"), code, cause)
        try:
            self.control.send("connection.close-ok")
        except Disconnected:
            pass

    def refuses_header(self, data):
        """Expects a protocol header and a closed socket. The version offered is not compared:
        RabbitMQ may offer AMQP 1.0."""
        self.write(data)
        answer = self.rest()
        eq((answer[:4], len(answer)), (b"AMQP", 8), f"start and length of the answer to {data}")

    def rest(self, timeout=TIMEOUT):
        """Waits for the server to close the socket; returns the bytes not yet parsed."""
        deadline = time.monotonic() + timeout
        try:
            while self.receive(deadline) and time.monotonic() < deadline:
                pass
        except Disconnected:
            return bytes(self.buffer)
        raise Failure(f"expected the socket to close, actual: open after {timeout} s "
                      f"with {brief(bytes(self.buffer))}")


class Channel:
    def __init__(self, conn, number):
        self.conn, self.number = conn, number
        self.inbox = conn.inbox[number]
        self.defaults = {}  # properties added to every publish

    def send(self, name, /, **values):
        if name in ("queue.declare", "exchange.declare") and not values.get("passive"):
            kind = name.split(".")[0]
            if not values.get("exclusive"):
                self.conn.declared.add((kind, values.get(kind, "")))
        self.conn.write(method_frame(self.number, name, **values))

    def expect(self, *names, skip=()):
        """Takes the next method, which must be one of `names`; those in `skip` stay queued."""
        deadline, index, wanted = time.monotonic() + TIMEOUT, 0, " or ".join(names)
        while True:
            while index < len(self.inbox):
                method = self.inbox[index]
                if method.name not in skip:
                    del self.inbox[index]
                    if method.name not in names:
                        raise Failure(f"expected {wanted}, actual {method}")
                    return method
                index += 1
            for method in self.conn.inbox[0]:
                if method.name == "connection.close":
                    raise Failure(f"expected {wanted}, actual {method}")
            try:
                if not self.conn.pump(deadline) or time.monotonic() > deadline + TIMEOUT:
                    others = [m for box in self.conn.inbox.values() for m in box]
                    raise Failure(f"expected {wanted}, actual: nothing within {TIMEOUT} s"
                                  + (f" (unread: {brief(others)})" if others else ""))
            except Disconnected:
                raise Disconnected(f"expected {wanted}, actual: socket closed") from None

    def call(self, name, /, **values):
        self.send(name, **values)
        return self.expect(name + "-ok", skip=UNSOLICITED)

    def quiet(self, seconds=QUIET):
        """Asserts that nothing is waiting or arrives on this channel."""
        self.conn.listen(seconds)
        eq([*self.inbox, *self.conn.inbox[0]], [], "further methods")

    def closed_with(self, code, cause):
        check_close(self.expect("channel.close", skip=UNSOLICITED), code, cause)
        self.send("channel.close-ok")

    def refuses(self, code, name, /, **values):
        """Asserts that the method closes the channel (4xx) or the connection (5xx)."""
        self.send(name, **values)
        (self if code < 500 else self.conn).closed_with(code, name)

    def close(self):
        self.call("channel.close", reply_code=200)

    def content(self, exchange, key, body=b"", mandatory=False, immediate=False, **props):
        """The frames of one publish."""
        body, step = to_bytes(body), self.conn.frame_max - FRAME_OVERHEAD
        return b"".join([
            method_frame(self.number, "basic.publish", exchange=exchange, routing_key=key,
                         mandatory=mandatory, immediate=immediate),
            header_frame(self.number, len(body), **self.defaults | props),
            *(frame(BODY, self.number, body[at:at + step]) for at in range(0, len(body), step))])

    def publish(self, exchange, key, body=b"", **options):
        self.conn.write(self.content(exchange, key, body, **options))

    def confirms(self, first, last):
        """Maps each sequence number in first..last to "ack" or "nack", each settled once."""
        pending, outcome = set(range(first, last + 1)), {}
        while pending:
            method = self.expect("basic.ack", "basic.nack", skip={"basic.deliver"})
            tag = method.delivery_tag
            if tag not in pending:
                raise Failure(f"expected a confirm among {brief(sorted(pending))}, actual {method}")
            covered = {n for n in pending if n <= tag} if method.multiple else {tag}
            outcome |= dict.fromkeys(covered, method.name.removeprefix("basic."))
            pending -= covered
        return outcome

    def get(self, queue, no_ack=True):
        self.send("basic.get", queue=queue, no_ack=no_ack)
        reply = self.expect("basic.get-ok", "basic.get-empty", skip=UNSOLICITED)
        return reply if reply.name == "basic.get-ok" else None

    def consume(self, queue, prefetch=None, **options):
        if prefetch is not None:
            self.call("basic.qos", prefetch_count=prefetch)
        return self.call("basic.consume", queue=queue, **options).consumer_tag

    def delivery(self):
        return self.expect("basic.deliver")

    def deliveries(self, count):
        return [self.delivery() for _ in range(count)]

    def ack(self, message, multiple=False):
        self.send("basic.ack", delivery_tag=message.delivery_tag, multiple=multiple)

    def nack(self, message, requeue, multiple=False):
        self.send("basic.nack", delivery_tag=message.delivery_tag, requeue=requeue, multiple=multiple)

    def reject(self, message, requeue):
        self.send("basic.reject", delivery_tag=message.delivery_tag, requeue=requeue)
