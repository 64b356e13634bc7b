"""What a broker sent during one step, without what may rightly vary from run to run."""

import re
from collections import defaultdict

from wire import Array, Table

RANDOM_NAME = re.compile(r"(amq\.(?:gen-|ctag-|rabbitmq\.reply-to\.))[^']+")
# Where RabbitMQ prints a value as an Erlang term, or breaks a long line.
ERLANG_NOTATION = (
    (r",\n +", ","),
    (r"value_too_large,\d{19,}", "value_too_large,*"),
    (r"'(decimal|table|array|[\[{][^']*)'", "'*'"),
    (r"(type (?:decimal|table|array)) \(value .*\)", r"\1"),
)
STREAMS = {"basic.deliver": "deliveries", "basic.return": "returns", "basic.cancel": "cancels"}


def deaths(method):
    return method.headers.get("x-death", []) if hasattr(method, "redelivered") else []


class Transcript:
    """Order is kept within a stream, such as one channel's deliveries, and not between streams."""

    def __init__(self, prefix, quorum_queues):
        self.prefix = prefix
        self.quorum_queues = quorum_queues
        self.streams = defaultdict(list)

    def fields_of(self, method):
        fields = {name: value for name, value in vars(method).items() if name not in ("chunks", "size")}
        if fields.get("queue") in self.quorum_queues:
            del fields["consumer_count"]  # RabbitMQ counts an unacked basic.get as a consumer
        if any(death["queue"] in self.quorum_queues for death in deaths(method)):
            fields.pop("redelivered")  # RabbitMQ carries the count into the dead-letter queue
            method.headers.pop("x-delivery-count", None)
        for death in deaths(method):
            death["routing-keys"].sort()  # RabbitMQ moves a key that is also in BCC
        if "reply_text" in fields:
            for pattern, replacement in ERLANG_NOTATION:
                fields["reply_text"] = re.sub(pattern, replacement, fields["reply_text"], flags=re.DOTALL)
        return self.plain(fields)

    def add(self, channel, method):
        self.streams[f"channel {channel} {STREAMS.get(method.name, 'replies')}"].append(self.fields_of(method))

    def add_confirm(self, channel, number, name):
        self.streams[f"channel {channel} confirm {number}"].append(name)

    def add_counts(self, queue, counts):
        self.streams[f"counts of {self.plain(queue)}"] = [counts]

    def plain(self, value):
        """Tables keep their values' tags, and lose their order and the time of a death."""
        if isinstance(value, Table):
            return {name: (value.tags[name], None if name == "time" else self.plain(item))
                    for name, item in value.items()}
        if isinstance(value, Array):
            return list(zip(value.tags, map(self.plain, value)))
        if isinstance(value, dict):
            return {name: self.plain(item) for name, item in value.items()}
        if isinstance(value, str):
            return RANDOM_NAME.sub(r"\1*", value).replace(self.prefix, "@")
        return value

    def differences(self, other):
        """Maps each stream that differs to both versions of it."""
        return {name: (self.streams[name], other.streams[name])
                for name in sorted({*self.streams, *other.streams}) if self.streams[name] != other.streams[name]}
