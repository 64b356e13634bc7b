"""Vhosts that hold one of everything, with marks in their names and contents."""

import re
from typing import Any

import harness
from support import api
from support.accounts import add_user, change, rabbitmq_hash, url_of
from support.database import Queries
from support.nodes import read
from support.server import Server
from support.waiting import wait_until

SECRET = "SECRET"
NAMES = {"vhost", "name", "user", "connection"}
SETTINGS = {"argument", "policy", "parameter", "password"}
CONTENTS = {"ready", "header", "done", "retry", "dead", "delayed", "trace"}
MEMORY = {"durable": False}


def marks_in(text: str) -> set[str]:
    """The kinds of thing that a text shows of the tenant SECRET."""
    return set(re.findall(rf"{SECRET}_([a-z]+)", text))


class Tenant:
    """Its marks are PREFIX_KIND. Queues and exchanges that routes name are called the same in every
    tenant. `names` has a value for each placeholder of the tables."""

    def __init__(self, server: Server, database: Queries, prefix: str) -> None:
        self.server, self.database, self.prefix = server, database, prefix
        self.vhost, self.owner, self.name = self.mark("vhost"), self.mark("user"), self.mark("name")
        self.uri = f"amqp://{self.owner}:{self.mark('password')}@/{self.vhost}"
        change(server, "PUT", "vhosts", self.vhost, tracing=True)
        add_user(server, self.owner, vhost=self.vhost, **rabbitmq_hash(self.mark("password")))
        self.t = harness.Fixture(url=url_of(server, self.owner, self.mark("password"), self.vhost))
        self.names: dict[str, Any] = {
            "vhost": self.vhost, "owner": self.owner, "name": self.name, "uri": self.uri, "port": server.port,
            "user": add_user(server, f"{self.owner}_2", vhost=self.vhost), "node": read(server, "nodes")[0]["name"],
            "queue": "jobs", "exchange": "later", "spare": "spare", "key": "key", "kind": "q", "component": "shovel",
            "limit": "max-connections", "flag": "quorum_queue", "protocol": "amqp", "count": 1, "unit": "days",
            "spare_vhost": f"{self.vhost}_2"}
        self._declare()
        self._fill()
        self._configure()
        self.connect()

    def mark(self, kind: str) -> str:
        return f"{self.prefix}_{kind}"

    def read(self, path: str) -> Any:
        return read(self.server, path.format(**self.names))

    def _declare(self) -> None:
        t = self.t
        t.queue({"x-pgque-dead-letter": True, "x-pgque-retain": "1h", "x-pgque-receipts": True,
                 "x-delayed-retry-min": 3600000, "x-delayed-retry-type": "all"}, "jobs")
        t.queue({"x-pgque-mode": "shared", "x-dead-letter-exchange": self.name}, self.name)
        t.bind(t.queue(name="traces", **MEMORY), "amq.rabbitmq.trace", "#")
        for name in "spare", "idle", "federated":
            t.queue(name=name, **MEMORY)
        t.exchange("x-delayed-message", "later", arguments={"x-delayed-type": "direct"})
        t.exchange(name="spare", **MEMORY)
        t.bind("jobs", "later", "key")
        t.bind(self.name, t.exchange(name=self.name), self.mark("argument"))

    def _fill(self) -> None:
        t = self.t
        t.put("jobs", *map(self.mark, ("done", "dead", "retry", "ready")), message_id="wanted",
              headers={"note": self.mark("header")})
        done, dead, retry = t.hold("jobs", 3)
        t.ch.ack(done)
        t.ch.nack(dead, requeue=False)
        t.ch.nack(retry, requeue=True)
        t.put(self.name, self.mark("ready"))
        t.put("nowhere", self.mark("trace"))
        t.send("later", "key", self.mark("delayed"), headers={"x-delay": 3600000})
        letters = wait_until(lambda: self.read("pgque/queues/{vhost}/jobs/dead-letters"), "the dead letter")
        self.names |= {"letter": letters[0]["id"], "receipt": done.headers["x-pgque-receipt"],
                       "message": self.read("pgque/queues/{vhost}/jobs/messages?state=ready")[0]["id"],
                       "delayed": self.read("pgque/exchanges/{vhost}/later/messages")[0]["id"]}

    def _configure(self) -> None:
        def put(*path: str, **body: Any) -> None:
            change(self.server, "PUT", *path, **body)

        put("parameters", "shovel", self.vhost, self.name, value={
            "src-uri": self.uri, "src-queue": "idle", "dest-uri": self.uri, "dest-queue": "spare",
            "dest-predeclared": True, "dest-publish-properties": {"app_id": self.mark("parameter")}})
        put("parameters", "federation-upstream", self.vhost, self.name, value={"uri": self.uri, "queue": "idle"})
        put("policies", self.vhost, self.name, pattern=f"^federated$|{self.mark('policy')}",
            definition={"federation-upstream": self.name})
        put("operator-policies", self.vhost, self.name, pattern=self.mark("policy"), definition={"max-length": 9})
        put("vhost-limits", self.vhost, "max-connections", value=99)
        put("user-limits", self.names["user"], "max-connections", value=99)
        put("topic-permissions", self.vhost, self.names["user"], exchange="spare", write=".*", read=".*")
        links = wait_until(lambda: [link for link in self.read("federation-links/{vhost}")
                                    if link["status"] == "running"], "the link")
        self.names["link"] = links[0]["id"]
        wait_until(lambda: [each for each in self.read("shovels/{vhost}") if each["state"] == "running"], "the shovel")

    def connect(self) -> None:
        """A new connection with a consumer, which the placeholders then name."""
        connection = self.t.connect()
        self.t.channel(connection).call("basic.consume", queue="idle", consumer_tag=self.mark("connection"))
        name = f"{self.server.host}:{connection.sock.getsockname()[1]} -> {self.server.host}:{self.server.port}"
        self.names |= {"connection": name, "channel": f"{name} (1)"}

    def disconnect(self) -> None:
        for connection in self.t.connections:
            connection.drop()

    def state(self) -> list[Any]:
        """All that a call could change."""
        paths = ["definitions/{vhost}", "vhosts/{vhost}", "vhosts/{vhost}/permissions",
                 "vhosts/{vhost}/topic-permissions", "vhosts/{vhost}/connections?columns=name&sort=name",
                 "pgque/queues/{vhost}/jobs/dead-letters", "pgque/exchanges/{vhost}/later/messages",
                 *(f"pgque/queues/{{vhost}}/{queue}/messages?state=ready,unacked,waiting,done"
                   for queue in ("jobs", self.name, "spare"))]
        return [self.read(path) for path in paths]


def collect_events(server: Server) -> None:
    """Into the queue `events` of the default vhost."""
    change(server, "PUT", "queues", "/", "events")
    path = "/api/bindings/%2f/e/amq.rabbitmq.event/q/events"
    assert api.call(server, "POST", path, {"routing_key": "#"})[0] == 201
