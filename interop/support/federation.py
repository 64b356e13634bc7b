"""Vhosts that federate from one another, on this server or on RabbitMQ."""

import uuid

import harness
from support.accounts import change, permit, url_of
from support.nodes import read
from support.waiting import wait_until


class Site:
    """A new vhost. `t` is a conformance Fixture there."""

    def __init__(self, broker, vhost=None):
        self.broker, self.vhost = broker, vhost or f"v{uuid.uuid4().hex[:8]}"
        change(broker, "PUT", "vhosts", self.vhost)
        permit(broker, "guest", self.vhost)
        self.url = url_of(broker, vhost=self.vhost)
        self.address = f"amqp://{broker.host}:{broker.port}/{self.vhost}"
        self.t = harness.Fixture("durable", self.url)

    def reconnect(self):
        self.disconnect()
        self.t = harness.Fixture("durable", self.url)

    def disconnect(self):
        for connection in self.t.connections:
            connection.drop()

    @property
    def cluster_name(self):
        return read(self.broker, "cluster-name")["name"]

    def set_upstream(self, name, uri, **keys):
        value = {"uri": uri, "reconnect-delay": 1} | {key.replace("_", "-"): each for key, each in keys.items()}
        change(self.broker, "PUT", "parameters", "federation-upstream", self.vhost, name, value=value)

    def set_policy(self, key="federation-upstream-set", value="all"):
        """For all whose names start with "fed"."""
        change(self.broker, "PUT", "policies", self.vhost, "federate", pattern="^fed", definition={key: value})

    def federate(self, upstream, **keys):
        self.set_upstream(upstream.vhost, upstream.url, **keys)
        self.set_policy()

    def delete(self, *path):
        change(self.broker, "DELETE", *path[:-1], self.vhost, path[-1])

    def links(self):
        return read(self.broker, f"federation-links/{self.vhost}")

    def await_links(self, *statuses):
        def found():
            links = self.links()
            return sorted(link["status"] for link in links) == sorted(statuses) and [links]
        return wait_until(found, f"links that are {statuses}")[0]

    def names(self, kind):
        """Of the "queues" or "exchanges" that links have declared here."""
        return sorted(each["name"] for each in read(self.broker, f"{kind}/{self.vhost}")
                      if each["name"].startswith("federation: "))

    def link_bindings(self):
        return [each for each in read(self.broker, f"bindings/{self.vhost}")
                if each["destination_type"] == "exchange" and each["destination"].startswith("federation: ")]

    def await_keys(self, *keys):
        """Waits until those are the keys that links have bound here."""
        wait_until(lambda: sorted(each["routing_key"] for each in self.link_bindings()) == sorted(keys),
                   f"upstream bindings {keys}")

    def upstream_queue(self, exchange):
        """The name of the queue that a link of this site declares in another vhost."""
        return f"federation: {exchange} -> {self.cluster_name}:{self.vhost}:{exchange}"
