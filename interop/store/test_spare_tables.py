"""A new queue may get the tables of a deleted one, and nothing else of it."""

from collections.abc import Iterator
from typing import Any

import psycopg2
import pytest

from support.database import Database
from support.server import Server
from support.waiting import wait_until

OBJECTS = """
    select relname, relkind, relacl::text, reloptions,
           array(select pg_get_triggerdef(oid) from pg_trigger where tgrelid = c.oid order by tgname),
           array(select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = c.oid order by adnum)
    from pg_class c where relname ~ ('^event_' || %s || '(_|$)') order by relname"""
SETTINGS = """
    select to_jsonb(q) - '{queue_id,queue_name,queue_switch_step1,queue_switch_step2,queue_switch_time}'::text[],
           pg_sequence_last_value(queue_event_seq::regclass), pg_sequence_last_value(queue_tick_seq::regclass),
           array(select (tick_id, tick_event_seq)::text from pgque.tick where tick_queue = queue_id),
           array(select (co_name, sub_last_tick, sub_role)::text from pgque.subscription
                 join pgque.consumer on co_id = sub_consumer where sub_queue = queue_id),
           (select count(*) from pgque.dead_letter where dl_queue_id = queue_id)
    from pgque.queue q where queue_id = %s"""


class Catalog:
    """Declares and deletes as a server does. With none running, no maintenance drops a spare meanwhile."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def declare(self, name: str) -> int:
        self.database.execute("select pgque_amqp._create_queue('/', %s, false, '', 'own')", name.encode())
        return tables_of(self.database, name)

    def delete(self, name: str) -> None:
        self.database.execute("select pgque_amqp._delete_queue('/', %s)", name.encode())

    def describe(self, name: str) -> str:
        number = self.database.value("select queue_id from pgque.queue where queue_name = %s", name)
        events = self.database.rows(f"select * from {self.database.event_table(name)}")
        return repr([self.database.rows(OBJECTS, number), self.database.rows(SETTINGS, number), events]
                    ).replace(f"event_{number}", "event_N")

    def clear(self) -> None:
        self.database.close()
        self.database.execute("select pgque_amqp._delete_queue(vhost, name) from pgque_amqp.queue")
        self.database.execute("select pgque_amqp._drop_abandoned(pgque_name) from pgque_amqp.created_queue")


def tables_of(database: Database, queue: str) -> int:
    return int(database.value("select queue_data_pfx::regclass::oid from pgque.queue where queue_name = %s", queue))


@pytest.fixture(scope="module")
def installed(template: Any) -> Iterator[Database]:
    with template.clone() as database:
        with Server(database.conninfo) as server:
            server.start()
        yield database


@pytest.fixture
def catalog(installed: Database) -> Iterator[Catalog]:
    yield Catalog(installed)
    Catalog(installed).clear()


@pytest.mark.parametrize("name", ["old", "new"])
def test_a_queue_with_reused_tables_is_like_a_fresh_one(catalog: Catalog, installed: Database, name: str) -> None:
    catalog.declare("fresh")
    tables = catalog.declare("old")
    installed.execute("select pgque.send('old', 'secret'::text), pgque.ticker('old'),"
                      "pgque.set_queue_config('old', 'ticker_max_lag', '1 hour')")
    installed.execute("insert into pgque.dead_letter (dl_queue_id, dl_consumer_id, ev_id, ev_time) "
                      "select sub_queue, sub_consumer, 1, now() from pgque.subscription "
                      "join pgque.queue on queue_id = sub_queue where queue_name = 'old'")
    catalog.delete("old")
    assert catalog.declare(name) == tables
    assert catalog.describe(name) == catalog.describe("fresh")
    assert installed.column("select queue_name from pgque.queue order by queue_id") == ["fresh", name]
    assert installed.value("select pgque.send(%s, 'first'::text)", name) == 1


@pytest.mark.parametrize("change", [
    "grant insert on {table}_1 to public",
    "grant update (ev_data) on {table}_0 to public",
    "grant usage on sequence {table}_id_seq to public",
    "create index on {table}_2 (ev_type)",
    "create trigger t before update on {table}_0 for each row execute function suppress_redundant_updates_trigger()",
    "alter table {table}_0 disable trigger pgque_amqp_guard",
    "alter table {table}_0 set (fillfactor = 50)",
    "alter table {table}_0 alter ev_type set default 'x'",
    "alter table {table} add check (ev_id < 5)",
    "alter table {table} enable row level security",
    "alter sequence {table}_id_seq increment 2",
    "comment on table {table} is 'orders'",
    "create publication one for table {table}_0 with (publish = 'insert')",
    "analyze {table}_0",
    "select pgque.set_queue_config('old', 'max_retries', '1')",
    "select pgque.send('old', repeat('x', 1000)) from generate_series(1, 300)",
])
def test_an_altered_or_large_queue_is_dropped(catalog: Catalog, installed: Database, change: str) -> None:
    tables = catalog.declare("old")
    fresh = catalog.describe("old")
    installed.execute(change.format(table=installed.event_table("old")))
    catalog.delete("old")
    assert catalog.declare("old") != tables
    assert catalog.describe("old") == fresh


def test_those_who_knew_the_old_queue_fail_as_after_a_drop(catalog: Catalog, installed: Database) -> None:
    tables = catalog.declare("old")
    sender, subscriber, planner = (installed.connect().cursor() for _ in range(3))
    planner.execute(f"prepare look as select * from {installed.event_table('old')}; execute look")
    for session in sender, subscriber:
        session.execute("begin isolation level repeatable read; select from pgque.queue")
    catalog.delete("old")
    assert catalog.declare("new") == tables
    fresh = catalog.describe("new")
    for session, statement in ((sender, "select pgque.send('old', 'late'::text)"), (planner, "execute look"),
                               (subscriber, "select pgque.subscribe('old', 'late')")):
        with pytest.raises(psycopg2.Error, match="does not exist|could not serialize"):
            session.execute(statement)
    assert catalog.describe("new") == fresh


@pytest.mark.parametrize("use", ["begin; select pgque.send('old', 'open'::text)", "set application_name = pg_dump",
                                 "select pgque.subscribe('old', 'late')"])
def test_a_queue_in_use_keeps_its_tables(catalog: Catalog, installed: Database, use: str) -> None:
    tables = catalog.declare("old")
    catalog.delete("old")
    session = installed.connect().cursor()
    session.execute(use)
    assert catalog.declare("new") != tables == tables_of(installed, "old")
    session.execute("rollback; select pgque.unsubscribe('old', 'late')")


def test_a_declare_that_rolls_back_leaves_the_spare_whole(catalog: Catalog, installed: Database) -> None:
    tables = catalog.declare("old")
    installed.execute("select pgque.send('old', 'kept'::text), pgque.ticker('old')")
    catalog.delete("old")
    before = catalog.describe("old")
    installed.execute("begin")
    assert catalog.declare("new") == tables
    installed.execute("rollback")
    assert catalog.describe("old") == before


def test_queues_in_a_row_share_tables_and_leave_none(database: Database, server: Server, amqp: Any) -> None:
    t, tables = amqp(server), set()
    for number in range(30):
        queue = t.queue()
        tables.add(tables_of(database, queue))
        database.execute("select pgque.send(%s, %s::text)", queue, f"for {number}")
        assert t.take(queue).body == f"for {number}".encode()
        t.put(queue, "left behind")
        t.ch.call("queue.delete", queue=queue)
    assert len(tables) < 15  # maintenance may come between a delete and a declare
    wait_until(lambda: not database.rows("select from pgque.queue"), "the drop")
    t.ch.call("queue.delete", queue=t.queue())
    server.stop()
    assert not database.rows("select from pgque.queue")
