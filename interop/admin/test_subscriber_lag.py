"""A subscriber's pending events and lag are of what it would read, and of nothing else."""

import pytest

from support import api
from support.metrics import scrape
from support.subscriber import Subscriber, Worker
from support.waiting import wait_until


@pytest.fixture
def database(shared_database):
    return shared_database


@pytest.fixture
def standing(shared_server, database):
    """Ticks, and gives each subscriber's pending events and whether it lags."""
    def look(queue, key="pending_events"):
        database.execute("select pgque_amqp._force_tick(%s)", queue)
        found = api.call(shared_server, "GET", f"/api/pgque/queues/%2f/{queue}")[1]
        return {each["name"]: (each[key], each["lag_seconds"] > 0) for each in found["subscribers"]}
    return look


def insert(database, queue, count, owner=None):
    """As the server does for a copy (owner 0), and PgQue for a retry. Both keep an old id."""
    table = database.value("select queue_data_pfx || '_' || queue_cur_table from pgque.queue where queue_name = %s", queue)
    database.execute(
        f"insert into {table} (ev_id, ev_time, ev_owner, ev_type, ev_data) "
        "select case when %s::integer is null then nextval(queue_event_seq) else 1 end, now(), %s, 't', 'x' "
        "from pgque.queue, generate_series(1, %s) where queue_name = %s", owner, owner, count, queue)


def subscription(database, queue, name):
    return database.value("select sub_id from pgque_amqp._subscription(%s, %s)", queue, name)


def test_forced_ticks_are_not_pending_and_the_first_event_is(t, shared_server, database, standing):
    queue = t.queue()
    subscriber = Subscriber(database, queue)
    t.put(queue, "first")
    assert standing(queue) == {"app": (1, True)}
    subscriber.finishes(1)
    standing(queue)
    assert standing(queue) == {"app": (0, False)}
    metrics = scrape(shared_server, login="guest:guest")
    labels = f'{{vhost="/",queue="{queue}",subscriber="app"}}'
    assert [metrics[f"pgque_amqp_subscriber_{name}{labels}"] for name in ("pending_events", "lag_seconds")] == [0, 0]


def test_a_copy_is_pending_for_no_one_and_a_retry_for_its_owner(t, database, standing):
    queue = t.queue()
    Subscriber(database, queue, "retries")
    Subscriber(database, queue, "other")
    insert(database, queue, 3, owner=0)
    insert(database, queue, 2, owner=subscription(database, queue, "retries"))
    insert(database, queue, 4, owner=subscription(database, queue, "amqp"))
    assert standing(queue) == {"retries": (2, True), "other": (0, False)}


def test_lag_counts_from_the_tick_of_the_first_event(t, shared_server, database, standing):
    queue = t.queue()
    Subscriber(database, queue)
    standing(queue)
    database.execute("update pgque.tick set tick_time = tick_time - interval '1 hour' from pgque.queue "
                     "where tick_queue = queue_id and queue_name = %s", queue)
    t.put(queue, "one")
    assert standing(queue, "lag_seconds")["app"][0] < 1800


def test_a_worker_does_not_count_the_batch_of_another(t, database, standing):
    queue = t.queue({"x-pgque-mode": "shared"})
    busy = Worker(database, queue, "busy")
    Worker(database, queue, "idle")
    insert(database, queue, 3)
    standing(queue)
    wait_until(busy.receive, "a batch")
    assert standing(queue) == {"amqp.busy": (3, True), "amqp.idle": (0, False)}
    insert(database, queue, 2)
    assert standing(queue) == {"amqp.busy": (5, True), "amqp.idle": (2, True)}


def test_a_long_backlog_is_estimated(t, database, standing):
    queue = t.queue({"x-pgque-mode": "sql-only"})
    Subscriber(database, queue)
    insert(database, queue, 10_000, owner=0)
    assert standing(queue, "pending_is_estimate") == {"app": (False, False)}
    insert(database, queue, 100, owner=0)
    assert standing(queue) == {"app": (0, False)}
    for _ in range(3):
        insert(database, queue, 10_000)
    assert standing(queue, "pending_is_estimate") == {"app": (True, True)}
    assert standing(queue)["app"][0] == pytest.approx(30_000, rel=0.05)
