"""The age of a queue's oldest ready message."""

import json
import re
from base64 import b64encode
from urllib.request import Request, urlopen

from support import api
from support.metrics import metric
from support.program import run
from support.subscriber import Worker, rotate_every
from support.waiting import PATIENCE, wait_until

KEY = "oldest_ready_age_seconds"
HOUR = 3600


def in_api(server, queue):
    return api.call(server, "GET", f"/api/queues/%2f/{queue}")[1][KEY]


def in_sql(database, queue):
    return database.value(f"select {KEY} from pgque_amqp.depths where name = %s", queue)


def in_metrics(server, queue):
    request = Request(f"{server.http_url}/metrics",
                      headers={"Authorization": "Basic " + b64encode(b"guest:guest").decode()})
    with urlopen(request, timeout=PATIENCE) as reply:
        found = re.search(rf'^pgque_amqp_queue_{KEY}{{vhost="/",queue="{re.escape(queue)}"}} (\S+)$',
                          reply.read().decode(), re.MULTILINE)
    return found and float(found[1])


def hours(seconds):
    return None if seconds is None else int(seconds // HOUR)


def shows(server, database, queue, expected):
    """The API and the metrics are right at once, and SQL after a save."""
    assert (hours(in_api(server, queue)), hours(in_metrics(server, queue))) == (expected, expected)
    wait_until(lambda: hours(in_sql(database, queue)) == expected, f"an age of {expected} h in SQL")


def send_aged(database, queue, *ages):
    """An event from SQL for each age in hours, in one transaction."""
    table = database.value("select pgque.current_event_table(%s)", queue)
    database.execute(f"insert into {table} (ev_time, ev_type, ev_data) "
                     "select now() - age * interval '1 hour', 'aged', age from unnest(%s) as age", list(ages))


def test_it_is_of_the_oldest_that_is_ready(t, shared_server, shared_database):
    for arguments in {}, {"x-queue-type": "quorum"}:
        queue = t.queue(arguments)
        shows(shared_server, shared_database, queue, None)
        send_aged(shared_database, queue, 5, 3, 1, 2)
        t.reaches(queue, 4)
        shows(shared_server, shared_database, queue, 5)
        first, second = t.hold(queue, 2)
        shows(shared_server, shared_database, queue, 2)
        t.ch.nack(second, requeue=True)
        t.ch.nack(first, requeue=True)
        t.ch.call("basic.qos")
        shows(shared_server, shared_database, queue, 5)
        t.ch.call("queue.purge", queue=queue)
        shows(shared_server, shared_database, queue, None)


def test_a_queue_in_memory_has_one_and_a_stream_none(t, shared_server, shared_database):
    queue, stream = t.queue(durable=False), t.queue({"x-queue-type": "stream"})
    t.put(queue, "one")
    t.put(stream, "one")
    wait_until(lambda: in_api(shared_server, queue) > 0.01)
    assert in_metrics(shared_server, queue) > 0.01
    assert metric(shared_server, f"pgque_amqp_{KEY}") > 0.01
    status = json.loads(run("status", "--json", "--url", shared_server.http_url).stdout)
    ages = {each["name"]: each["oldest_seconds"] for each in status["queues"]}
    assert ages[queue] >= 0 and ages[stream] is None
    shows(shared_server, shared_database, stream, None)
    t.take(queue)
    assert in_api(shared_server, queue) is None


def test_a_shared_queue_counts_what_waits_for_its_workers(t, shared_server, shared_database):
    queue = t.queue({"x-pgque-mode": "shared"})
    worker = Worker(shared_database, queue)
    shows(shared_server, shared_database, queue, None)
    send_aged(shared_database, queue, 2, 4)
    shows(shared_server, shared_database, queue, 4)
    worker.finishes(2)
    shows(shared_server, shared_database, queue, None)


def test_it_outlasts_copying_forward_and_a_restart(amqp, server, database):
    t = amqp(server)
    queue, backlog, unseen = t.queue({"x-max-priority": 9}), t.queue(), t.queue()
    send_aged(database, queue, 7)
    t.put(queue, "urgent", priority=9)
    send_aged(database, backlog, *[9] * 300, *[6] * 3000)
    t.reaches(backlog, 3300)
    t.ch.ack(t.hold(backlog, 300)[-1], multiple=True)
    rotate_every(database, queue, "50 ms")
    wait_until(lambda: database.rows(f"select from {database.event_table(queue)} where ev_owner = 0"), "a copy")
    shows(server, database, queue, 7)
    server.stop()
    send_aged(database, unseen, 3)
    expected = {queue: 7, backlog: 6, unseen: 3}
    assert {name: hours(in_sql(database, name)) for name in expected} == expected
    server.start()
    assert {each["name"]: hours(each[KEY]) for each in api.call(server, "GET", "/api/queues")[1]} == expected
