"""Runs the commands of docs/backup.md as they stand, and passes random traffic's data from each to the next."""

import os
import re
import shlex
import subprocess
import uuid
from contextlib import ExitStack

import pytest
from psycopg2.extensions import make_dsn

from backup import whole
from backup.moving import serve_refusal
from backup.traffic import SMALL_MEMORY, Traffic
from support import accounts, dumps
from support.cluster import EPOCH, Cluster, postgres_bin
from support.database import Queries, Template, run_once
from support.nodes import at, read
from support.private import needs_debians_programs
from support.server import BINARY, ROOT, Server
from support.waiting import PATIENCE, wait_until

PGQUE_SQL = os.environ.get("PGQUE_AMQP_TEST_PGQUE_SQL")
BLOCKS = {heading: re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S) for heading, text in re.findall(
    r"^##+ ([^\n]+)\n(.*?)(?=^##|\Z)", (ROOT / "docs" / "backup.md").read_text(), re.M | re.S)}
CLAIMED = {}


def section(heading, count):
    """A function for each of the section's `count` blocks."""
    CLAIMED[heading] = count

    def runner(index):
        def run(owner=None, **variables):
            """With the cluster `owner`, as its account and with its programs."""
            variables = {name: getattr(value, "conninfo", value) for name, value in variables.items()}
            programs = owner.programs if owner else postgres_bin()
            variables["PATH"] = f"{BINARY.parent}:{programs}:{os.environ['PATH']}"
            script = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items())
            command = ["/bin/bash", "-euo", "pipefail", "-c", script + BLOCKS[heading][index]]
            if owner:
                return owner.execute(*command)
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                  timeout=4 * PATIENCE)
            assert done.returncode == 0, done.stdout + done.stderr
        return run
    return [runner(index) for index in range(count)]


dump, restore = section("Dump and restore", 2)
grant, restore_as_member = section("Rights", 2)
base_backup, = section("Physical backups and failover", 1)
pg_upgrade, = section("Upgrading PostgreSQL", 1)
subscribe, switch_to_replica = section("A logical replica", 2)
point_at_restored_vhost, promote = section("Restore drills and `promote`", 2)
back_up_and_restore, = section("The private PostgreSQL", 1)
move_in, move_out, undo_move = section("Moving", 3)
move_vhost, = section("One vhost", 1)
move_to_pgque, = section("From the adapter to PgQue", 1)
uninstall, = section("Uninstalling", 1)


@pytest.fixture
def stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as opened:
        yield opened


def empty_database(stack, **details):
    """In a cluster of its own, which is its `cluster`."""
    cluster = stack.enter_context(Cluster(**details))
    run_once(cluster.conninfo(), "create database broker")
    return broker_of(stack, cluster)


def broker_of(stack, cluster):
    database = Queries(cluster.conninfo("broker"))
    database.cluster = cluster
    stack.callback(database.close)
    return database


def starts(make_server, database):
    make_server(conninfo=database.conninfo).start().stop()


def test_each_block_of_the_page_is_run():
    assert {heading: len(blocks) for heading, blocks in BLOCKS.items() if blocks} == CLAIMED


def replicate_traffic(stack, make_server, engine):
    old = empty_database(stack, next_txid=3 * EPOCH + 1000, wal_level="logical", wal_writer_delay="10ms")
    dumps.copy_roles(engine, old)
    dumps.restore(dumps.dump(engine), old, "--no-owner")
    traffic = Traffic(1, make_server(*SMALL_MEMORY, conninfo=old.conninfo).start(), old)
    new = empty_database(stack, wal_retrieve_retry_interval="10ms", wal_writer_delay="10ms")
    dumps.copy_roles(old, new)
    subscribe(OLD=old, NEW=new)
    traffic.run_briefly(80)
    moment = traffic.stop()
    position = old.value("select pg_current_wal_lsn()")
    wait_until(lambda: new.value("select bool_and(srsubstate = 'r') from pg_subscription_rel") and old.rows(
        "select from pg_replication_slots where slot_name = 'broker' and confirmed_flush_lsn >= %s", position),
        "the replica to catch up", 2 * PATIENCE)
    switch_to_replica(NEW=new)
    return traffic, moment, new


def test_postgresqls_tools_one_after_another(database, stack, make_server):
    traffic, moment, replica = replicate_traffic(stack, make_server, database)
    starts(make_server, replica)

    restored = empty_database(stack)
    dump(OLD=replica)
    restore(NEW=restored)
    starts(make_server, restored)

    data = restored.cluster.directory / "backup"
    base_backup(restored.cluster, OLD=restored, NEW_DATA=data)
    recovered = broker_of(stack, stack.enter_context(Cluster(origin=data)))
    starts(make_server, recovered)

    recovered.cluster.stop()
    newer = Cluster()
    stack.callback(newer.destroy)
    pg_upgrade(newer, OLD_BIN=recovered.cluster.programs, OLD_DATA=recovered.cluster.data, NEW_DATA=newer.data,
               PGUSER="postgres")
    newer.start()
    upgraded = broker_of(stack, newer)
    whole.check(traffic, moment, stack.enter_context(Server(upgraded.conninfo)).start(), upgraded)


@needs_debians_programs
def test_through_the_private_postgresql_and_out_again(database, template, stack, make_server, tmp_path):
    traffic = Traffic(2, make_server(*SMALL_MEMORY).start(), database)
    traffic.run_briefly(80)
    moment = traffic.stop()
    move_in(OLD=database, DATA_DIR=tmp_path / "first")
    assert str(tmp_path / "first") in serve_refusal("--database", database.conninfo)
    with Server(None, "--data-dir", tmp_path / "first") as private:
        private.start()
        back_up_and_restore(DATA_DIR=tmp_path / "first", NEW_DATA_DIR=tmp_path / "second")
    new = stack.enter_context(template.clone())
    move_out(DATA_DIR=tmp_path / "second", NEW=new)
    moment.clean = False  # the backup was of a running server
    whole.check(traffic, moment, stack.enter_context(Server(new.conninfo)).start(), new)

    undo_move(OLD=database)
    starts(make_server, database)
    uninstall(MAIN=database)
    assert not database.value("select to_regnamespace('pgque_amqp')")
    assert database.column(f"select queue_name from {database.engine}.queue") == ["foreign"]


def test_a_vhost_gets_a_database_and_is_drilled(database, template, stack, server, make_server, amqp):
    def orders(server):
        return amqp(at(server, "shop")).counts("orders")[0]

    def is_withheld(server):
        return bool(read(server, "vhosts/shop").get("withheld"))

    def copy_of(source):
        copy = stack.enter_context(template.empty())
        dump(OLD=source)
        restore(NEW=copy)
        return copy

    accounts.change(server, "PUT", "vhosts", "shop")
    accounts.permit(server, "guest", "shop")
    t = amqp(at(server, "shop"))
    t.put(t.queue(name="orders"), "before the dump")
    server.stop()
    shop = stack.enter_context(template.clone())
    move_vhost(MAIN=database, SHOP=shop)
    assert shop.column("select name from pgque_amqp.queues") == ["orders"]
    server.start()
    drilled, successor, shop_copy = copy_of(database), copy_of(database), copy_of(shop)
    amqp(at(server, "shop")).put("orders", "after it")

    point_at_restored_vhost(COPY=drilled, SHOP_COPY=shop_copy)
    with Server(drilled.conninfo) as drill:
        assert (orders(drill.start()), orders(server)) == (1, 2)
    with Server(successor.conninfo) as new:
        new.start()
        wait_until(lambda: is_withheld(new), "the copy to withhold the vhost")
        assert orders(server) == 2
        server.stop()
        promote(COPY=successor)
        wait_until(lambda: not is_withheld(new), "the promotion")
        assert orders(new) == 2


@pytest.fixture
def roles(template):
    """A database's owner, and the role of its server."""
    names = [f"{name}_{uuid.uuid4().hex[:8]}" for name in ("owner", "broker")]
    run_once(template.maintenance, "; ".join(f"create role {name} login" for name in names))
    yield names
    run_once(template.maintenance, f"drop role {', '.join(names)}")


def test_the_rights_to_dump_and_to_restore(roles, database, template, stack, make_server, amqp):
    owner, broker = roles

    def hand_over(database):
        database.execute(f"alter database {database.name} owner to {owner};"
                         f"grant create on database {database.name} to {broker}")

    hand_over(database)
    database.execute(f"grant {database.engine}_admin to {broker}")
    server = make_server(conninfo=make_dsn(database.conninfo, user=broker)).start()
    grant(OLD=database, OWNER=owner)
    t = amqp(server)
    t.put(t.queue(name="orders"), "kept")
    dump(OLD=make_dsn(database.conninfo, user=owner))

    new = stack.enter_context(template.empty())
    hand_over(new)
    new.execute(f"grant {broker} to {owner}")
    if database.engine == "pgq":
        with pytest.raises(AssertionError, match="permission denied to create extension"):
            restore_as_member(NEW=make_dsn(new.conninfo, user=owner), SERVER_ROLE=broker)
        return
    restore_as_member(NEW=make_dsn(new.conninfo, user=owner), SERVER_ROLE=broker)
    with Server(make_dsn(new.conninfo, user=broker)) as restored:
        assert amqp(restored.start()).take("orders").text == "kept"


@pytest.mark.skipif(not PGQUE_SQL, reason="set PGQUE_AMQP_TEST_PGQUE_SQL to PgQue's sql/pgque.sql")
def test_from_the_adapter_to_pgque(stack, amqp):
    database = stack.enter_context(Template.with_pgq(stack.enter_context(Cluster())).clone())
    server = stack.enter_context(Server(database.conninfo)).start()
    t = amqp(server)
    t.put(t.queue(name="orders"), "kept")
    server.stop()
    move_to_pgque(MAIN=database, ADMIN=database, PGQUE_SQL=PGQUE_SQL)
    database.execute("drop extension pgq")
    amqp(server.start()).holds("orders", "kept")
