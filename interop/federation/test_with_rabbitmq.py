"""Federation with a RabbitMQ at either end. Both directions must give the same results."""

import pytest

from harness import texts
from support import rabbitmq
from support.accounts import change
from support.needs import unavailable
from support.waiting import wait_until


@pytest.fixture(scope="module")
def reference():
    if reason := rabbitmq.why_unavailable():
        unavailable(reason)
    with rabbitmq.RabbitMQ(management=True) as started:
        yield started


@pytest.fixture(params=["from RabbitMQ", "to RabbitMQ"])
def ends(request, site, reference, shared_server):
    """The upstream and the downstream."""
    brokers = (reference, shared_server) if request.param == "from RabbitMQ" else (shared_server, reference)
    return [site(broker) for broker in brokers]


def test_an_exchange_link_follows_bindings_and_cleans_up(ends):
    up, down = ends
    queue = down.t.bound(down.t.exchange("topic", "fed"), "eu.#")
    down.federate(up, expires=600000, message_ttl=500000)
    (link,) = down.await_links("running")
    assert {key: link[key] for key in ("type", "exchange", "upstream_exchange", "upstream", "vhost", "uri")} == {
        "type": "exchange", "exchange": "fed", "upstream_exchange": "fed", "upstream": up.vhost,
        "vhost": down.vhost, "uri": up.address}
    assert {"id", "node", "timestamp", "local_connection"} < set(link)
    name = down.upstream_queue("fed")
    assert (up.names("queues"), up.names("exchanges")) == ([name], [f"{name} B"])
    up.t.queue({"x-expires": 600000, "x-message-ttl": 500000}, name)
    assert [each["arguments"] for each in up.link_bindings()] == [{"x-bound-from": [
        {"cluster-name": down.cluster_name, "vhost": down.vhost, "exchange": f"{down.vhost}:fed B", "hops": 1}]}]

    up.t.send("fed", "us.1", "unwanted")
    up.t.send("fed", "eu.1", "has made its hop", headers={"x-received-from": [{"cluster-name": "elsewhere"}]})
    up.t.send("fed", "eu.1", "wanted", headers={"own": 1}, user_id="guest")
    message = down.t.take(queue)
    assert (message.text, message.exchange, message.routing_key) == ("wanted", "fed", "eu.1")
    assert message.props == {"delivery_mode": 2, "headers": {"own": 1, "x-received-from": [
        {"uri": up.address, "exchange": "fed", "redelivered": False, "cluster-name": up.cluster_name,
         "vhost": up.vhost}]}}

    down.t.bind(queue, "fed", "us.#")
    down.t.ch.call("queue.unbind", queue=queue, exchange="fed", routing_key="eu.#")
    up.await_keys("us.#")
    down.delete("policies", "federate")
    wait_until(lambda: not up.names("queues") + up.names("exchanges"), "the clean-up")


def test_a_queue_link_moves_messages_for_a_consumer(ends):
    up, down = ends
    down.t.queue(name="fed")
    down.federate(up)
    (link,) = down.await_links("running")
    assert (link["queue"], link["upstream_queue"], link["consumer_tag"]) == (
        "fed", "fed", f"federation-link-{up.vhost}")
    up.t.bind("fed", "amq.direct", "key")
    up.t.send("amq.direct", "key", "first", "second", headers={"CC": ["other"]})
    assert up.t.counts("fed") == (2, 0)
    down.t.ch.consume("fed", no_ack=True)
    messages = down.t.ch.deliveries(2)
    assert texts(messages) == ["first", "second"]
    assert (messages[0].exchange, messages[0].routing_key) == ("", "fed")
    assert messages[0].props["headers"] == {
        "x-original-exchange": "amq.direct", "x-original-routing-key": "key", "x-original-cc": ["other"],
        "x-received-from": [{"uri": up.address, "queue": "fed", "redelivered": False, "visit-count": 1}]}


def test_bindings_and_messages_make_two_hops_and_no_circle(site, reference, shared_server):
    ring = [site(reference), site(shared_server), site(reference)]
    queues = [each.t.bound(each.t.exchange("fanout", "fed"), each.vhost) for each in ring]
    for place, each in enumerate(ring):
        each.federate(ring[place - 1], max_hops=9)
    for each in ring:
        each.await_links("running")
        each.await_keys(*(other.vhost for other in ring if other is not each))
    for body in "first", "second":
        for each in ring:
            each.t.send("fed", "", f"{body} from {each.vhost}")
        for each, queue in zip(ring, queues):
            assert sorted(each.t.take(queue).text for _ in ring) == sorted(
                f"{body} from {other.vhost}" for other in ring)


def test_a_link_that_rabbitmq_ran_is_taken_over_with_its_backlog(site, reference, server):
    up, old = site(reference), site(reference)
    old.t.bind(old.t.bound(old.t.exchange("direct", "fed"), "kept"), "fed", "dropped")
    old.federate(up, resource_cleanup_mode="never")
    old.await_links("running")
    old.delete("policies", "federate")
    name = old.upstream_queue("fed")
    wait_until(lambda: up.t.counts(name) == (0, 0), "RabbitMQ's link to end")
    up.t.send("fed", "kept", "backlog")

    change(server, "PUT", "cluster-name", name=old.cluster_name)
    new = site(server, old.vhost)
    queue = new.t.bound(new.t.exchange("direct", "fed"), "kept")
    new.federate(up)
    assert new.t.take(queue).text == "backlog"
    new.await_links("running")
    assert (up.names("queues"), up.names("exchanges")) == ([name], [f"{name} A"])
    up.await_keys("kept")
