"""Messages that go to PgQue's dead-letter table."""

import pytest

from support.waiting import wait_until


@pytest.fixture
def database(shared_database):
    return shared_database


def letters(database, queue, count):
    def inspect():
        rows = database.rows("select dl_id, dl_reason, ev_data from pgque.dlq_inspect(%s, 10000) "
                             "order by dl_id", queue)
        return len(rows) >= count and rows
    return wait_until(inspect, f"{count} dead letters")


def test_past_its_delivery_limit_a_message_is_buried_once_and_can_be_replayed(t, database):
    queue = t.queue({"x-queue-type": "quorum", "x-delivery-limit": 1})
    properties = dict(headers={"n": 1}, message_id="m", content_type="x/y")
    t.put(queue, b"\xff\0", **properties)
    for _ in range(2):
        t.ch.nack(*t.hold(queue, 1), requeue=True)
    (letter, reason, _), = letters(database, queue, 1)
    assert reason == "delivery_limit"
    t.stays_empty(queue)
    database.execute("select pgque.dlq_replay(%s)", letter)
    message = t.take(queue)
    assert (message.body, message.redelivered) == (b"\xff\0", False)
    assert message.props == t.props | properties
    assert database.rows("select from pgque.dlq_inspect(%s)", queue) == []


def test_rejected_and_expired_messages_are_buried_only_on_request(t, database):
    plain, burying = t.queue(), t.queue({"x-pgque-dead-letter": True})
    for queue in (plain, burying):
        t.put(queue, "rejected")
        t.ch.reject(*t.hold(queue, 1), requeue=False)
        t.put(queue, *(f"expired {number}" for number in range(3000)), expiration="0")
    found = letters(database, burying, 3001)
    assert [row[1:] for row in found] == [("rejected", "rejected")] + [
        ("expired", f"expired {number}") for number in range(3000)]
    assert database.value("select pgque.dlq_purge(%s, '0 s')", burying) == 3001
    assert database.value("select pgque.dlq_purge(%s, '0 s')", plain) == 0


def test_a_dead_letter_exchange_comes_first(t, database):
    dead = t.queue()
    queue = t.queue({"x-pgque-dead-letter": True, "x-dead-letter-exchange": "",
                     "x-dead-letter-routing-key": dead})
    t.put(queue, "a")
    t.ch.reject(*t.hold(queue, 1), requeue=False)
    assert t.take(dead).text == "a"
    assert database.rows("select from pgque.dlq_inspect(%s)", queue) == []
