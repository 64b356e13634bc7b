"""Our shovels with a RabbitMQ at either end, and beside RabbitMQ's own."""

import pytest

from support import api, rabbitmq
from support.messages import fill
from support.shovels import Shovel, arrive, numbers_in
from support.waiting import wait_until


@pytest.fixture(scope="module")
def reference():
    if reason := rabbitmq.why_unavailable():
        pytest.skip(reason)
    with rabbitmq.RabbitMQ(management=True) as started:
        wait_until(lambda: "Server startup complete" in started.log, "RabbitMQ")
        yield started


def test_there_and_back(reference, shared_server, amqp, t):
    there = amqp(reference)
    source, remote, target = t.queue(), there.name(), t.queue()
    fill(t, source, range(200), size=3000)
    Shovel(shared_server, src_queue=source, dest_uri=reference.url, dest_queue=remote,
           delete_after="queue-length").ends()
    assert there.counts(remote)[0] == 200
    with Shovel(shared_server, src_uri=reference.url, src_queue=remote, dest_queue=target):
        arrive(t, target, 200)
    assert numbers_in(t, target) == list(range(200))
    wait_until(lambda: there.counts(remote) == (0, 0))


def observe(server, t):
    """The status of a shovel from an exchange to a queue, and the message that it moved."""
    with Shovel(server, src_exchange="amq.topic", src_exchange_key="#", dest_queue="alike", reconnect_delay=1,
                dest_add_forward_headers=True, dest_publish_properties={"delivery_mode": 1}) as shovel:
        status = shovel.reaches("running")
        t.send("amq.topic", "key", "one")
        arrive(t, "alike", 1)
    (message,) = api.get(server, "%2f", "alike", "ack_requeue_false")[1]
    message["properties"]["headers"]["x-shovelled"][0] |= {"shovelled-by": None, "shovel-name": None}
    return status | dict.fromkeys(["name", "node", "timestamp"]), message


def test_status_and_headers_are_rabbitmqs(reference, shared_server, amqp, t):
    assert observe(shared_server, t) == observe(reference, amqp(reference))
