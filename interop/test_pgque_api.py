"""/api/pgque: what PostgreSQL knows of durable queues."""

import pytest

from support import api
from support.subscriber import Subscriber, Worker, rotate_every
from support.waiting import wait_until


@pytest.fixture
def database(shared_database):
    return shared_database


def report(server, queue):
    status, queues = api.call(server, "GET", "/api/pgque/queues/%2f")
    assert status == 200, queues
    return next(each for each in queues if each["name"] == queue)


def test_an_unused_queue_has_nothing_to_report(t, shared_server):
    queue = t.queue()
    expected = {"vhost": "/", "name": queue, "pgque_name": queue, "mode": "own", "table_bytes": 0,
                "rotation_blocked_by": None, "dead_letters": 0, "subscribers": []}
    assert report(shared_server, queue) == expected
    assert expected in api.call(shared_server, "GET", "/api/pgque/queues")[1]


def test_a_subscriber_that_is_behind_lags_and_blocks_rotation(t, shared_server, database):
    queue = t.queue({"x-pgque-mode": "sql-only"})
    subscriber = Subscriber(database, queue, "audit")
    rotate_every(database, queue, "100 ms")
    t.put(queue, "one", "two")
    wait_until(lambda: report(shared_server, queue)["rotation_blocked_by"] == {
        "cause": "subscriber", "subscribers": ["audit"]})
    found = report(shared_server, queue)
    audit, = found["subscribers"]
    assert audit["name"] == "audit" and audit["pending_events"] >= 2 and audit["lag_seconds"] > 0
    assert found["table_bytes"] >= 8192

    def has_caught_up():
        subscriber.work()
        found = report(shared_server, queue)
        return not found["rotation_blocked_by"] and found["subscribers"][0]["lag_seconds"] == 0
    wait_until(has_caught_up)


def test_an_idle_worker_lags_with_its_group(t, shared_server, database):
    queue = t.queue({"x-pgque-mode": "shared"})
    Worker(database, queue)
    t.put(queue, "one")
    wait_until(lambda: [(each["name"], each["pending_events"] > 0) for each in
                        report(shared_server, queue)["subscribers"]] == [("amqp.worker", True)])
