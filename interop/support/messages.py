"""Publishing and consuming in bulk, for a conformance Fixture `t`."""

import random

BATCH_MESSAGES = 500
BATCH_BYTES = 2 << 20


def numbered(number, size=0):
    """A body that starts with its number and is padded with text that differs for each."""
    return f"{number}:{random.Random(number).randbytes(size // 2).hex()}"


def number_of(message):
    return int(message.body.partition(b":")[0])


def fill(t, queue, numbers, size=0):
    """Publishes `numbered` bodies, and waits for every confirm."""
    step = min(BATCH_MESSAGES, BATCH_BYTES // (size or 1))
    for at in range(0, len(numbers), step):
        t.put(queue, *(numbered(number, size) for number in numbers[at:at + step]))


def barrier(channel):
    """Returns once the server has handled all that was sent on the channel."""
    channel.call("channel.flow", active=True)


def consume_all(t, queue, count, size=0):
    """Consumes and acks exactly `count` numbered messages; returns (number, redelivered) for each."""
    channel, found = t.channel(), []
    channel.consume(queue, prefetch=200)
    for _ in range(count):
        message = channel.delivery()
        found.append((number_of(message), message.redelivered))
        assert message.text == numbered(number_of(message), size)
        channel.ack(message)
    channel.quiet()
    channel.close()
    assert t.counts(queue)[0] == 0
    return found
