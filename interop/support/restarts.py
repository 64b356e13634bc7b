"""Ending a server in either way, and reading what it kept."""

import pytest

from support.messages import number_of

either_end = pytest.mark.parametrize("how", ["stop", "kill"])

# 8 MB of bodies, for a server with these flags.
SMALL_MEMORY = ("--memory-limit", "2M")
BACKLOG = 2000
BACKLOG_BODY = 4000


def restarted(server, how, t=None):
    """A clean stop waits for clients to answer its close, so those of `t` hang up first."""
    for connection in t.connections if t and how == "stop" else []:
        connection.drop()
    getattr(server, how)()
    return server.start()


def numbers_in(t, queue):
    """Empties a queue of numbered messages that has no length limit."""
    t.put(queue, "-1:")
    channel = t.channel()
    channel.consume(queue, no_ack=True)
    numbers = list(iter(lambda: number_of(channel.delivery()), -1))
    channel.close()
    return numbers
