"""pg_dump and pg_upgrade on a private PostgreSQL, be it new or made by a release with OIDs under 16384."""

import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest

import harness
from support import dumps, release
from support.cluster import Cluster
from support.private import home_of, needs_debians_programs
from support.server import BINARY
from support.waiting import wait_until

LOW_TABLES = "select count(*) from pg_class where relnamespace = 'pgq'::regnamespace and oid < 16384"
LOW_EXTENSION = "select oid < 16384 from pg_extension where extname = 'pgq'"
EVENT_FILES = ("select array_agg(relfilenode order by oid) from pg_class "
               "where relnamespace = 'pgq'::regnamespace and relname ~ '^event_[0-9]'")
ROWS = """select array[(select array_agg(audit)::text from mine.audit), (select array_agg(kept)::text from mine.kept),
                       (select consumer::text from pgq.consumer where co_name = 'amqp'),
                       (select last_value::text from pgq.queue_queue_id_seq),
                       (select extconfig::regclass[]::text from pg_extension where extname = 'pgq')]"""


def fill(run):
    t = harness.Fixture("durable", run.url)
    t.put(t.queue(name="orders"), "one", "two")
    for connection in t.connections:
        connection.drop()


@pytest.fixture(scope="module")
def original():
    with home_of("current") as made:
        made.binary = release.binary("8e2b6cf")
        run = made.serve()
        fill(run)
        run.sql((Path(__file__).parent / "private_objects.sql").read_text())
        assert run.sql(LOW_EXTENSION) and run.sql(LOW_TABLES)
        run.stop()
        yield made.data


@pytest.fixture
def home(original):
    with home_of("current") as made:
        subprocess.run(["cp", "-a", original, made.data], check=True)
        yield made


def serve_release(home):
    home.binary = release.binary("8e2b6cf")
    run = home.serve()
    home.binary = BINARY
    return run


def definitions(run):
    """With --binary-upgrade, pg_dump also describes an extension's members."""
    text = dumps.client("pg_dump", "--schema-only", "--binary-upgrade", "--schema=pgq", "--schema=mine",
                        "--exclude-table=pgq.event_[0-9]*", run.conninfo).decode()
    return {line for line in text.splitlines() if not re.search(r"^--|binary_upgrade_set|frozenxid|^WHERE oid|restrict ", line)}


def pg_upgrade(home):
    old, new = Cluster(origin=home.data / "postgres"), Cluster()
    try:
        new.execute("pg_upgrade", "--no-sync", "--username=postgres", f"--old-bindir={old.programs}",
                    f"--old-datadir={old.data}", f"--new-datadir={new.data}")
        shutil.rmtree(home.data / "postgres")
        shutil.move(new.data, home.data / "postgres")
    finally:
        old.destroy()
        new.destroy()


@needs_debians_programs
def test_a_new_directory_has_no_reserved_oids_and_survives_pg_upgrade(amqp):
    with home_of("current") as home:
        run = home.serve()
        assert run.sql("""select min(oid) from (select oid from pg_extension where extname = 'pgq' union all
                          select oid from pg_database where datname = 'pgque_amqp') made""") >= 16384
        assert "done once" not in run.log
        fill(run)
        run.stop()
        pg_upgrade(home)
        amqp(home.serve()).holds("orders", "one", "two")


@needs_debians_programs
def test_the_start_renumbers_and_keeps_what_the_user_built(home, amqp):
    run = serve_release(home)
    # A backup mends the extension, without which pg_dump would not describe it.
    assert home.command("backup", "file", "--data-dir", home.data).returncode == 0
    before = definitions(run), run.sql(ROWS), run.sql(EVENT_FILES)
    run.stop()
    run = home.serve()
    assert not run.sql(LOW_EXTENSION) and not run.sql(LOW_TABLES), run.log
    assert definitions(run) == before[0]
    assert run.sql(ROWS) == before[1]
    assert run.sql(EVENT_FILES) == before[2]
    assert run.sql("select count(*) from pgq.event_template") == 2
    run.stop()
    pg_upgrade(home)
    run = home.serve()
    assert run.sql(ROWS) == before[1]
    t = amqp(run)
    t.put("orders", "three")
    t.holds("orders", "one", "two", "three")
    t.queue()


def test_a_backup_of_the_running_release_restores(home, amqp):
    run = serve_release(home)
    run.sql("alter table pgq.consumer drop column note")  # a dump holds no change to an extension's table
    for command, data in ("backup", home.data), ("restore", home.path / "new"):
        done = home.command(command, "file", "--data-dir", data)
        assert done.returncode == 0, done.stderr
    amqp(home.launch("--data-dir", home.path / "new").ready()).holds("orders", "one", "two")


def test_a_kill_amid_the_renumbering_loses_nothing(home, amqp):
    with (home.data / "postgres/postgresql.conf").open("a") as settings:
        settings.write("max_prepared_transactions = 1\n")
    run = serve_release(home)
    conninfo = run.conninfo
    run.sql("begin; select from mine.kept; prepare transaction 'in the way'")
    run.stop()

    def is_waiting():
        try:
            with closing(psycopg2.connect(conninfo)) as connection, connection.cursor() as cursor:
                cursor.execute("select from pg_locks where not granted")
                return cursor.rowcount
        except psycopg2.OperationalError:
            return False

    run = home.launch("--data-dir", home.data)
    wait_until(is_waiting, "the old tables to be dropped")
    run.kill()
    run = serve_release(home)
    assert run.sql(LOW_TABLES)
    run.sql("rollback prepared 'in the way'")
    run.stop()
    run = home.serve()
    assert not run.sql(LOW_TABLES)
    amqp(run).holds("orders", "one", "two")


def test_what_cannot_be_recreated_is_kept_and_named(home, amqp):
    run = serve_release(home)
    run.sql("create domain mine.a_tick as pgq.tick")
    run.stop()
    run = home.serve()
    assert "do not use pg_upgrade" in run.log and "mine.a_tick" in run.log
    assert run.sql(LOW_TABLES) and not run.sql(LOW_EXTENSION)
    assert run.sql("select to_regtype('mine.a_tick')")
    amqp(run).holds("orders", "one", "two")
