"""What a long body costs PostgreSQL, counted in rows, statements and page faults."""

import random
import string
from pathlib import Path

import pytest

from harness import texts
from support.subscriber import rotate_every
from store.test_housekeeping import rotates


@pytest.fixture
def database(shared_database):
    return shared_database


def letters(size):
    return "".join(random.Random(size).choices(string.ascii_lowercase, k=size))


def toast_bytes(database, queue):
    return database.value("select sum(pg_relation_size(reltoastrelid)) from pg_class join pg_inherits "
                          "on inhrelid = oid where inhparent = %s::regclass", database.event_table(queue))


def storages(database, queue):
    """Of ev_data, in each of the three tables."""
    return "".join(database.column(
        "select attstorage from pgque.queue join pg_inherits on inhparent = queue_data_pfx::regclass "
        "join pg_attribute on attrelid = inhrelid where queue_name = %s and attname = 'ev_data'", queue))


def test_a_body_that_fits_a_page_is_compressed_and_stays_in_its_row(t, database):
    queue, bodies = t.queue(), [letters(7000), letters(3000) + "order " * 200, letters(4000) + "order " * 9000]
    t.put(queue, *bodies)
    assert toast_bytes(database, queue) == 0
    assert database.value(f"select pg_column_size(ev_data) from {database.event_table(queue)} "
                          "where ev_data = %s", bodies[2]) < 7000
    t.put(queue, letters(9000))
    assert toast_bytes(database, queue) > 0
    assert database.column(f"select ev_data from {database.event_table(queue)} order by ev_id") == [
        *bodies, letters(9000)]


def test_rotation_changes_the_storage_of_our_older_tables_and_not_of_an_applications(t, database):
    ours, theirs = t.queue(), t.name()
    database.execute("select pgque.create_queue(%s)", theirs)
    t.queue(name=theirs)
    parent = database.value("select queue_data_pfx from pgque.queue where queue_name = %s", ours)
    database.execute(f"alter table {parent} alter ev_data set storage extended")
    assert storages(database, ours) == "xxx"
    for queue in (ours, theirs):
        t.ch.consume(queue, no_ack=True)
        rotate_every(database, queue, "1 ms")

    def traffic():
        t.put(ours, "a")
        t.put(theirs, "a")

    rotates(database, theirs, 1, traffic)
    assert storages(database, theirs) == "xxx"
    while "m" not in storages(database, ours):
        rotates(database, ours, 1, traffic)


def test_bodies_of_16_kib_share_a_statement(t, database):
    queue, bodies = t.queue(), [letters(16384)] * 30
    t.ch.call("tx.select")
    for body in bodies:
        t.ch.publish("", queue, body)
    t.ch.call("tx.commit")
    assert database.value(f"select count(distinct cmin::text) from {database.event_table(queue)}") == 2
    assert texts(t.drain(queue)) == bodies


def test_a_backend_does_not_fault_in_its_heap_again_for_each_long_body(t, database):
    queue, body = t.queue(), letters(1024) * 1024
    t.put(queue, body, body)
    pid = database.value("select pid from pg_stat_activity where datname = current_database() "
                         "and application_name = 'pgque-amqp writer-large'")
    status = Path(f"/proc/{pid}/stat")
    if not status.exists() or "(postgres)" not in status.read_text():
        pytest.skip("PostgreSQL runs elsewhere")

    def faults():
        return int(status.read_text().split()[9])

    before = faults()
    for _ in range(5):
        t.put(queue, body)
    assert faults() - before < 5 * len(body) // 4096


def test_an_insert_that_fails_while_the_socket_is_full_costs_later_ones_nothing(t, database):
    broken, sound = t.queue(), t.queue()
    bodies = [letters(100_000 + number) for number in range(8)] * 4
    database.execute("update pgque.queue set queue_disable_insert = true where queue_name = %s", broken)
    publisher = t.channel()
    publisher.call("confirm.select")
    publisher.conn.write(b"".join(publisher.content("", queue, body) for body in bodies
                                  for queue in (broken, sound) if queue == sound or body == bodies[3]))
    assert sorted(publisher.confirms(1, len(bodies) + 4).values()) == ["ack"] * len(bodies) + ["nack"] * 4
    assert database.column(f"select ev_data from {database.event_table(sound)} order by ev_id") == bodies
