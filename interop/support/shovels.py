"""Shovels, defined and watched through the HTTP API of this server or of RabbitMQ."""

import uuid
from urllib.parse import quote

from support import api
from support.messages import number_of
from support.waiting import wait_until

LOCAL = "amqp://"


def definition(**keys):
    """Keywords have _ for -. Both ends are local unless they say otherwise."""
    return {"src-uri": LOCAL, "dest-uri": LOCAL, "reconnect-delay": 0.1} | {
        key.replace("_", "-"): value for key, value in keys.items()}


class Shovel:
    """Is defined from its creation until the end of a `with` block."""

    def __init__(self, server, vhost="/", login="guest:guest", **keys):
        self.server, self.vhost, self.login = server, quote(vhost, safe=""), login
        self.name = f"s-{uuid.uuid4().hex[:8]}"
        self.path = f"/api/parameters/shovel/{self.vhost}/{self.name}"
        self.define(**keys)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        api.call(self.server, "DELETE", self.path)

    def define(self, **keys):
        status, reply = api.call(self.server, "PUT", self.path, {"value": definition(**keys)}, self.login)
        assert status in (201, 204), reply

    def status(self, server=None):
        """Empty while no server has it."""
        code, listed = api.call(server or self.server, "GET", "/api/shovels")
        found = [item for item in listed if item["name"] == self.name] if code == 200 else []
        assert len(found) <= 1
        return found[0] if found else {}

    def reaches(self, state, server=None, reason=""):
        def matching():
            status = self.status(server)
            return status.get("state") == state and reason in status.get("reason", "") and status
        return wait_until(matching, f"the shovel to be {state}")

    def ends(self):
        wait_until(lambda: api.call(self.server, "GET", self.path)[0] == 404, "the shovel to delete itself")


def numbers_in(t, queue):
    """Empties the queue of its `numbered` messages, with those that arrive meanwhile."""
    count = t.counts(queue)[0]
    channel = t.channel()
    channel.consume(queue, no_ack=True)
    messages = channel.deliveries(count)
    channel.close()
    return [number_of(message) for message in [*messages, *channel.inbox]]


def arrive(t, queue, count):
    wait_until(lambda: t.counts(queue)[0] >= count, f"{count} messages")
