"""`pgque-amqp uninstall`."""

import subprocess
import uuid

import pytest
from psycopg2.extensions import make_dsn

from support import program, release
from support.accounts import add_user, change
from support.cluster import Cluster
from support.dumps import dump, restored
from support.modes import consumers
from support.nodes import at, owner_of
from support.server import BINARY
from support.subscriber import Subscriber, Worker, rotate_every
from support.transactions import open_transaction
from support.waiting import wait_until

SHARED = {"x-pgque-mode": "shared"}


def uninstall(conninfo, *flags, stdin=""):
    return program.run("uninstall", "--database", conninfo, *flags, stdin=stdin)


def removed(conninfo):
    done = uninstall(conninfo, "--yes")
    assert done.returncode == 0, done.stderr
    return done.stdout


def contents(database):
    """Without psql's commands, which hold a random key."""
    return [line for line in dump(database, "--format=plain").splitlines() if not line.startswith(b"\\")]


def schemas(database):
    return set(database.column("select nspname from pg_namespace where nspname in ('pgque', 'pgque_amqp')"))


def queues(database):
    return set(database.column(f"select queue_name from {database.engine}.queue"))


def tick(database, queue):
    database.execute("select pgque.force_tick(%s)", queue)
    database.execute("select pgque.ticker(%s)", queue)


def adopt(database, t, name, arguments=None):
    database.execute(f"select {database.engine}.create_queue(%s)", name)
    return t.queue(arguments, name)


def bury(database, queue, consumer):
    database.execute("""
        insert into pgque.dead_letter (dl_queue_id, dl_consumer_id, ev_id, ev_time, ev_data)
        select queue_id, co_id, 1, now(), co_name from pgque.queue, pgque.consumer
        where queue_name = %s and co_name = %s""", queue, consumer)


@pytest.fixture
def role(database):
    """The connection string of a role with only what the server needs."""
    name = f"r{uuid.uuid4().hex}"
    database.execute(f"create role {name} login password 'p' in role {database.engine}_admin; "
                     f"grant create on database {database.name} to {name}")
    yield make_dsn(database.conninfo, user=name, password="p")
    database.execute(f"reassign owned by {name} to current_user; drop owned by {name}; drop role {name}")


def test_it_says_what_is_lost_and_changes_nothing_before_a_yes(server, database, amqp):
    t = amqp(server)
    t.put(t.queue(name="orders"), "a", "b")
    t.put(t.queue(SHARED, "jobs"), "c")
    t.queue(name="odd\0\x1b' \"name")
    t.send(t.exchange("x-delayed-message", arguments={"x-delayed-type": "fanout"}), "", "d",
           headers={"x-delay": 10**8})
    add_user(server, "alice")
    change(server, "PUT", "vhost-limits", "/", "max-queues", value=9)
    change(server, "PUT", "operator-policies", "/", "o", pattern="^none$", definition={"max-length": 1})
    t.conn.close()
    assert "in use by a running" in program.refusal(1, "uninstall", "--database", database.conninfo, "--yes")
    server.stop()
    tick(database, "orders")
    Subscriber(database, "orders", "audit")
    database.execute("select pgque.send('orders', 'from SQL')")
    bury(database, "orders", "amqp")
    before = contents(database)
    for flags, answer, status in (["--dry-run"], "yes\n", 0), ([], "no\n", 1), ([], "", 1):
        done = uninstall(database.conninfo, *flags, stdin=answer)
        assert done.returncode == status, done.stderr
        assert set(map(str.strip, done.stdout.splitlines())) >= {
            "orders in vhost / (messages: 3)", "jobs in vhost / (messages: 1)",
            "odd␀\\x1b' \"name in vhost / (messages: 0)", "orders (dead letters: 1, retries: 0)",
            "audit on orders (unread: 1)", "delayed messages: 1", "users: alice, guest", "vhosts: /",
            "parameters: 2", "global parameters: 1"}
    assert contents(database) == before

    assert uninstall(database.conninfo, stdin="y\n").returncode == 0
    assert schemas(database) == ({"pgque"} if database.engine == "pgque" else set())
    assert queues(database) == set()
    assert database.column(f"select co_name from {database.engine}.consumer") == ["audit"]
    assert "nothing to remove" in removed(database.conninfo)
    t = amqp(server.start())
    t.holds(t.queue(name="orders"))


@pytest.mark.parametrize("commit", [None, *release.COMMITS])
def test_adopted_queues_keep_working(commit, database, role, make_server, amqp):
    server = make_server(conninfo=role)
    server.binary = release.binary(commit) if commit else BINARY
    t = amqp(server.start())
    for name in "app", "idle", "worked":
        adopt(database, t, name, None if name == "app" else SHARED)
    t.queue(name="made")
    t.queue(name="remade")
    reader, worker = Subscriber(database, "app"), Worker(database, "worked")
    Subscriber(database, "made")
    t.put("app", "retried")
    ((batch, _),) = wait_until(reader.receive, "a batch")
    database.execute("select pgque.event_retry(%s, ev_id, 3600) from pgque.get_batch_events(%s)", batch, batch)
    database.execute("select pgque.ack(%s)", batch)
    for name in "app", "worked":
        t.put(name, "before")
    t.conn.close()
    server.stop()
    for consumer in "app", "amqp":
        bury(database, "app", consumer)
    database.execute("delete from pgque.subscription using pgque.queue where sub_queue = queue_id "
                     "and queue_name = 'remade'; select pgque.drop_queue('remade'), pgque.create_queue('remade')")

    said = removed(role)
    assert "Nobody ticks" in said and "worked: the group amqp stays" in said
    assert schemas(database) == {"pgque"}
    assert {name: consumers(database, name) for name in queues(database)} == {
        "app": ["app"], "idle": [], "remade": [], "worked": ["amqp", "amqp.worker"]}
    assert database.rows("select from pg_trigger where starts_with(tgname, 'pgque_amqp')") == []
    assert database.column("select ev_data from pgque.retry_queue") == ["retried"]
    assert sorted(database.column("select ev_data from pgque.dlq_inspect('app')")) == ["amqp", "app"]
    for name, subscriber in ("app", reader), ("worked", worker):
        database.execute("select pgque.send(%s, 'after')", name)
        tick(database, name)
        assert subscriber.finishes(2) == ["before", "after"]
    rotate_every(database, "app", "1 ms")
    tables = set()

    def has_used_all_tables():
        tick(database, "app")
        reader.work()
        database.execute("select pgque.maint_rotate_tables_step1('app')")
        database.execute("select pgque.maint_rotate_tables_step2()")
        tables.add(database.value("select pgque.current_event_table('app')"))
        return len(tables) == 3
    wait_until(has_used_all_tables, "rotations")
    assert "nothing to remove" in removed(role)


def test_others_objects_are_named_and_never_dropped(server, database, amqp):
    t = amqp(server)
    t.queue(name="orders")
    t.conn.close()
    server.stop()
    table = database.event_table("orders")
    database.execute(f"""
        create view report as select * from pgque_amqp.depths;
        create view events as select * from {table};
        create table saved (vhost bytea references pgque_amqp.vhost, name text default pgque_amqp.to_text('x'));
        create function notify() returns trigger language plpgsql as
            $$begin perform pgque_amqp.publish('', 'orders', 'x'), pgque.send('orders', 'x'); return null; end$$;
        create trigger watch after insert on {table}_0 execute function notify()""")
    done = uninstall(database.conninfo, "--yes")
    assert done.returncode == 1 and "drop or change them first" in done.stderr
    for name in ("view public.report", "view public.events", "saved_vhost_fkey", "column name of table public.saved",
                 "trigger watch", "function public.notify()"):
        assert name in done.stdout
    server.start().stop()
    database.execute(f"drop view report, events; drop table saved; drop trigger watch on {table}_0")
    assert "function public.notify()" in removed(database.conninfo)
    assert schemas(database) == {"pgque"}


def test_no_server_starts_after_an_interruption_and_a_repeat_finishes(server, database, amqp):
    t = amqp(server)
    for name in "first", "second":
        t.put(t.queue(name=name), "x")
    t.conn.close()
    server.stop()
    with open_transaction(database) as rows:
        rows(f"select from {database.event_table('second')}")
        with subprocess.Popen([BINARY, "uninstall", "--database", database.conninfo, "--yes"],
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as command:
            assert "trying again" in command.stderr.readline()
            command.kill()
    assert queues(database) == {"second"}
    with pytest.raises(AssertionError, match="run pgque-amqp uninstall again"):
        server.start()
    for commit in release.COMMITS:
        assert program.run(*server.command[1:], binary=release.binary(commit)).returncode == 1
    assert "second in vhost / (messages: 1)" in removed(database.conninfo)
    assert queues(database) == set()


def test_a_vhosts_own_database_is_named_and_left_alone(make_server, template, database, amqp):
    with template.clone() as own:
        server = make_server().start()
        change(server, "PUT", "vhosts", "shop", database=make_dsn(own.conninfo, password=program.SECRET))
        owner_of("shop", server)
        t = amqp(at(server, "shop"))
        t.put(t.queue(name="orders"), "x")
        assert "in use by a running" in program.refusal(1, "uninstall", "--database", own.conninfo, "--yes")
        t.conn.close()
        server.stop()
        said = removed(database.conninfo)
        assert f"dbname={own.name}" in said and program.SECRET not in said
        said = removed(own.conninfo)
        assert "orders in vhost shop (messages: 1)" in said and "belongs to one vhost" in said
        assert queues(own) == set()


def test_a_copy_with_foreign_transaction_ids_needs_no_repair(server, database, amqp):
    t = amqp(server)
    t.put(t.queue(name="orders"), "x")
    t.conn.close()
    server.stop()
    with Cluster() as cluster, restored(database, cluster) as copy:
        assert "orders in vhost / (messages: 1)" in removed(copy.conninfo)
        assert queues(copy) == set()


def test_the_source_of_a_move_gets_its_other_queues_back(server, template, database, amqp):
    adopt(database, t := amqp(server), "app")
    t.put(t.queue(name="made"), "x")
    reader = Subscriber(database, "app")
    t.conn.close()
    server.stop()
    with template.clone() as target:
        done = program.run("move", "--database", database.conninfo, "--to-database", target.conninfo)
        assert done.returncode == 0, done.stderr
        assert "made in vhost / (messages: 1)" in removed(target.conninfo)
    said = removed(database.conninfo)
    assert "suspended by a move" in said and "app: loses amqp" in said and "SQL subscribers" not in said
    assert database.column("select co_name from pgque.consumer") == ["app"]
    database.execute("select pgque.send('app', 'after')")
    tick(database, "app")
    assert reader.finishes(1) == ["after"]


def test_subscriptions_that_outlived_the_schema_are_removed(server, database, amqp):
    adopt(database, t := amqp(server), "app")
    t.conn.close()
    server.stop()
    database.execute("drop schema pgque_amqp cascade")
    assert "app: loses amqp" in removed(database.conninfo)
    assert consumers(database, "app") == []


def test_refusals(server, template, database, role):
    server.stop()
    assert "--database is missing" in program.refusal(2, "uninstall", "--yes")
    assert "may not drop schema" in program.refusal(1, "uninstall", "--database", role, "--yes")
    with template.empty() as empty:
        assert "nothing to remove" in removed(empty.conninfo)
