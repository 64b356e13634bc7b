"""`repair`, and what a server does with a copy that has not had it."""

import subprocess
from contextlib import contextmanager

import pytest
from psycopg2.extensions import make_dsn

from support import api
from support.accounts import change
from support.cluster import Cluster
from support.database import Queries, Template
from support.dumps import client, copy_roles, dump, next_txid, pass_txid, restore, restored, subscribed
from support.nodes import read
from support.program import refusal, run
from support.server import BINARY, Server
from support.subscriber import Subscriber, rotate_every
from support.transactions import open_transaction
from support.waiting import wait_until

import harness

REMEDY = "run pgque-amqp repair --database"
LEFT = ["1*", "3", "4", "by SQL"]


@pytest.fixture(scope="module")
def behind():
    with Cluster(wal_level="logical") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def source(template, behind):
    """Queue `orders` has LEFT for AMQP, and subscriber `app` has read up to "2". `other` is not AMQP's."""
    with template.clone() as database:
        pass_txid(database, next_txid(database) + 60_000)
        with served(database) as t:
            t.bind(t.queue(name="orders"), "amq.direct", "key")
            database.execute("select pgque.create_queue('other')")
            app, reader = Subscriber(database, "orders"), Subscriber(database, "other", "reader")
            t.put("orders", "0", "1", "2")
            app.finishes(3)
            database.execute("select pgque.send('other', 'read'); select pgque.force_tick('other')")
            reader.finishes(1)
            t.put("orders", "3", "4")
            first, _, third = t.hold("orders", 3)
            t.ch.ack(first)
            t.ch.ack(third)
            t.reaches("orders", 2)
            database.settings = set_parameters(t.server)
        database.execute("select pgque.send('orders', 'by SQL'), pgque.send('other', 'unread')")
        database.archive = dump(database)
        yield database


def settings_of(server):
    return [read(server, path) for path in ("parameters", "global-parameters", "cluster-name", "user-limits")]


def set_parameters(server):
    change(server, "PUT", "operator-policies", "/", "bound", pattern="^orders$", definition={"max-length": 1000})
    change(server, "PUT", "vhost-limits", "/", "max-queues", value=50)
    change(server, "PUT", "user-limits", "guest", "max-channels", value=60)
    change(server, "PUT", "global-parameters", "g", value={"é": [1, None]})
    change(server, "POST", "vhosts", "/", "deletion", "protection")
    return settings_of(server)


@pytest.fixture
def copy(source, behind):
    with restored(source, behind, source.archive) as database:
        yield database


@contextmanager
def served(database):
    with Server(database.conninfo) as server:
        t = harness.Fixture("durable", server.start().url)
        t.server = server
        yield t
        for connection in t.connections:
            connection.drop()


def repair(database, *flags, stdin=""):
    result = run("repair", "--database", database.conninfo, *flags, stdin=stdin)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def is_refused(database):
    return REMEDY in refusal(1, "serve", "--database", database.conninfo, "--http", "off",
                             "--listen", f"127.0.0.1:{Server(None).port}")


def check_whole(database, *sent):
    """Also that new queues, bindings, subscribers and messages find their ids free."""
    with served(database) as t:
        t.settles("orders", *LEFT, *sent)
        assert Subscriber(database, "orders").finishes(3 + len(sent)) == ["3", "4", "by SQL", *sent]
        t.bind(t.queue(name="new"), "amq.direct", "key")
        newcomers = [Subscriber(database, queue, "newcomer") for queue in ("orders", "new")]
        t.send("amq.direct", "key", "afterwards")
        t.settles("orders", "afterwards")
        assert [newcomer.finishes(1) for newcomer in newcomers] == [["afterwards"]] * 2
        assert not database.rows("select from pgque.subscription group by sub_id having count(*) > 1")
        assert " error " not in t.server.log


def send_to(database):
    database.execute("select pgque.send('orders', 'sent')")
    database.execute("select pgque_amqp.publish('amq.direct', 'key', 'published')")
    with open_transaction(database) as rows:
        rows("savepoint inner_one; select pgque.send('orders', 'in a savepoint')")
    return "sent", "published", "in a savepoint"


def contents(database):
    lines = client("pg_dump", database.conninfo).splitlines()
    return [line for line in lines if b"restrict " not in line[:12]]


def test_a_copy_is_refused_until_it_is_repaired_and_then_has_what_was_sent_to_it(copy):
    sent = send_to(copy)
    assert is_refused(copy)
    before = next_txid(copy)
    assert 'Repairing queue "orders" (1 of 1)' in repair(copy)
    assert next_txid(copy) < before + 100
    assert "nothing to repair" in repair(copy)
    check_whole(copy, *sent)
    assert "nothing to repair" in repair(copy)


def test_parameters_limits_and_protection_are_in_force_after_a_repair(source, copy):
    repair(copy)
    with served(copy) as t:
        assert settings_of(t.server) == source.settings
        assert read(t.server, "queues/%2f/orders")["effective_policy_definition"] == {"max-length": 1000}
        assert api.call(t.server, "DELETE", "/api/vhosts/%2f")[0] == 412


def test_a_dry_run_changes_nothing(copy):
    before = contents(copy)
    assert 'Would repair queue "orders"' in repair(copy, "--dry-run", "--all-queues")
    assert contents(copy) == before and is_refused(copy)


def test_a_copy_whose_cluster_has_since_passed_the_old_ids(source):
    with Cluster() as cluster, restored(source, cluster, source.archive) as database:
        sent = send_to(database)
        pass_txid(database, next_txid(source))
        assert is_refused(database)
        repair(database)
        check_whole(database, *sent)


def test_what_is_sent_before_and_after_the_cluster_passes_the_old_ids_keeps_its_order(source):
    with Cluster() as cluster, restored(source, cluster, source.archive) as database:
        database.execute("select pgque.send('orders', '0')")
        pass_txid(database, next_txid(source))
        database.execute("select pgque.send('orders', n::text) from generate_series(1, 3) n")
        repair(database)
        by_transaction = f"select ev_data from {database.event_table('orders')} order by ev_txid, ev_id"
        assert database.column(by_transaction)[-4:] == ["0", "1", "2", "3"]
        check_whole(database, "0", "1", "2", "3")


def test_a_copy_whose_ids_are_between_those_of_an_open_transaction_and_the_last_tick(database):
    with served(database):
        database.execute("select pgque.create_queue('other')")
    Subscriber(database, "other")
    with open_transaction(database) as rows:
        rows("select pg_current_xact_id()")
        opened = next_txid(database)
        pass_txid(database, opened + 5000)
        database.execute("select pgque.send('other', 'dumped'); select pgque.force_tick('other')")
        database.execute("select pgque.ticker('other')")
    assert Subscriber(database, "other").finishes(1) == ["dumped"]
    with Cluster(next_txid=opened + 10) as cluster, restored(database, cluster) as copy:
        copy.execute("select pgque.send('other', 'sent')")
        pass_txid(copy, next_txid(database))
        repair(copy, "--all-queues")
        copy.execute("select pgque.force_tick('other')")
        copy.execute("select pgque.ticker('other')")
        assert Subscriber(copy, "other").work() == ["sent"]


def test_a_copy_in_a_cluster_that_is_ahead_needs_no_repair(source):
    with Cluster(next_txid=next_txid(source) + 10) as cluster:
        for is_repaired in (False, True):
            with restored(source, cluster, source.archive) as database:
                sent = send_to(database)
                assert not is_repaired or "nothing to repair" in repair(database)
                check_whole(database, *sent)


def test_other_queues_are_offered_and_do_no_harm_if_left(copy):
    copy.execute("select pgque.send('other', 'sent')")
    assert "--all-queues" in repair(copy, stdin="n\n")
    rotate_every(copy, "other", "1 ms")
    check_whole(copy)
    with served(copy) as t:
        assert "--all-queues" in t.server.log
        declarer = t.channel(t.connect())
        declarer.send("queue.declare", **t.declaration("other"))
        assert "--all-queues" in declarer.conn.control.expect("connection.close").reply_text
        assert 'Repairing queue "other"' in repair(copy, stdin="Y\r\n")
        copy.execute("select pgque.force_tick('other')")
        assert Subscriber(copy, "other", "reader").finishes(2) == ["unread", "sent"]


def test_a_retry_is_not_taken_for_damage_after_a_reindex(database):
    with served(database):
        database.execute("select pgque.create_queue('other')")
    reader = Subscriber(database, "other")

    def tick():
        database.execute("select pgque.force_tick('other')")
        database.execute("select pgque.ticker('other')")

    database.execute("select pgque.send('other', 'retried')")
    tick()
    database.execute("select pgque.nack(batch_id, m, '0 s') from pgque.receive('other', 'app', 1) m")
    reader.work()
    assert database.value(f"select {database.engine}.maint_retry_events()") == 1
    tick()
    assert reader.work() == ["retried"] * 2
    database.execute(f"reindex table concurrently {database.engine}.tick")
    assert "Repairing" not in repair(database, "--all-queues")


def test_a_repair_that_is_killed_can_be_run_again(copy):
    with open_transaction(copy) as rows:
        rows("select from pgque_amqp.cursor for update")
        process = subprocess.Popen([BINARY, "repair", "--database", copy.conninfo], stdout=subprocess.DEVNULL)
        wait_until(lambda: copy.rows("select from pg_locks where not granted"), "the repair to reach the cursor")
        process.kill()
        process.wait()
    assert is_refused(copy)
    repair(copy)
    check_whole(copy)


def test_the_engines_admin_role_is_enough(copy):
    copy.execute(f"create role server login in role {copy.engine}_admin")
    copy.execute(f"revoke all on database {copy.name} from public; grant connect on database {copy.name} to server")
    schemas = ["pgque_amqp"] + ["pgque"] * (copy.engine == "pgq")
    for statement in copy.column("""
            select format('alter %%s %%s owner to server', replace(type, 'composite ', ''), identity)
            from pg_depend, pg_identify_object(classid, objid, 0)
            where refclassid = 'pg_namespace'::regclass and refobjid::regnamespace::text = any(%s)
              and (type = 'table' or not exists (
                  select from pg_depend column_of where column_of.objid = pg_depend.objid and deptype in ('a', 'i')))
            union all select format('alter schema %%s owner to server', unnest(%s))""", schemas, schemas):
        copy.execute(statement)
    as_server = Queries(make_dsn(copy.conninfo, user="server"))
    repair(as_server, "--all-queues")
    check_whole(as_server)
    as_server.close()


def test_a_backlog_of_more_batches_than_the_cluster_has_used_ids(database):
    count = 3000
    pass_txid(database, next_txid(database) + 10_000)
    with served(database) as t:
        app = Subscriber(database, t.queue(name="orders"))
    database.execute(f"""do $$ begin for n in 1..{count} loop
        perform pgque.send('orders', n::text); commit; perform pgque.ticker('orders'); commit; end loop; end $$""")
    with Cluster() as cluster, restored(database, cluster) as copy:
        repair(copy)
        app = Subscriber(copy, "orders")
        assert [app.work().copy() for _ in range(2)] == [["1"], ["1", "2"]]
        with served(copy) as t:
            t.settles("orders", *map(str, range(1, count + 1)))


def test_a_logical_replica(copy):
    repair(copy, "--all-queues")
    with Cluster(next_txid=next_txid(copy) + 500) as cluster, subscribed(copy, cluster) as replica:
        assert "follower" in refusal(1, "repair", "--database", replica.conninfo)
        replica.execute("drop subscription follower")
        sent = send_to(replica)
        assert is_refused(replica)
        repair(replica, "--all-queues")
        assert not replica.rows(f"select from {replica.event_table('orders')} group by ev_id having count(*) > 1")
        check_whole(replica, *sent)


@pytest.fixture
def publisher(behind, template):
    """An empty copy of the template that can be replicated."""
    with template.clone() as origin, restored(origin, behind) as database:
        yield database


def test_a_replica_keeps_what_was_sent_to_it_while_it_followed(publisher):
    pass_txid(publisher, next_txid(publisher) + 5000)
    with served(publisher) as t:
        t.queue(name="orders")
    with Cluster() as cluster, subscribed(publisher, cluster) as replica:
        replica.execute("select pgque.send('orders', 'sent')")
        publisher.execute("select pgque.send('orders', name) from unnest('{a,b}'::text[]) name")
        wait_until(lambda: len(replica.rows(f"select from {replica.event_table('orders')}")) == 3, "the changes")
        replica.execute("drop subscription follower")
        repair(replica)
        with served(replica) as t:
            t.settles("orders", "a", "b", "sent")


def test_a_replica_that_was_sent_more_than_it_held_repeats_nothing(publisher):
    with served(publisher) as t:
        t.queue(name="orders")
        publisher.execute("update pgque.queue set queue_ticker_paused = true")
        t.put("orders", "acked", "waiting")
        t.ch.ack(*t.hold("orders", 1))
        t.reaches("orders", 1)
    with Cluster(next_txid=next_txid(publisher) + 500) as cluster, subscribed(publisher, cluster) as replica:
        replica.execute("drop subscription follower")
        replica.execute("select pgque.send('orders', n::text) from generate_series(1, 3) n")
        repair(replica)
        with served(replica) as t:
            t.settles("orders", "waiting", "1", "2", "3")


def test_what_cannot_be_repaired_is_refused(source, behind):
    assert "--database is missing" in refusal(2, "repair")
    assert "no connection string" in refusal(1, "repair", "--database", "password=hunter2 nonsense")
    with Template(behind.conninfo()).empty() as database:
        assert "no schema pgque_amqp" in refusal(1, "repair", "--database", database.conninfo)
        copy_roles(source, database)
        restore(source.archive, database, "--no-owner", "--section=pre-data", "--section=data")
        assert "not complete" in refusal(1, "repair", "--database", database.conninfo)


def test_what_a_parallel_restore_of_pgq_may_leave_out_is_reported(copy):
    if copy.engine != "pgq":
        pytest.skip("PgQue's foreign keys are restored after its rows")
    copy.execute("delete from pgq.subscription")
    assert "without --jobs" in run("repair", "--database", copy.conninfo, "--dry-run").stderr
    copy.execute("delete from pgq.tick")
    assert "without --jobs" in refusal(1, "repair", "--database", copy.conninfo)


def test_no_table_is_emptied_between_a_dumps_snapshot_and_its_locks(database, behind):
    rotations = "select queue_switch_step1 from pgque.queue where queue_name = %s"
    with served(database) as t:
        t.put(t.queue(name="orders"), "dumped")
        with open_transaction(database) as rows:
            ((snapshot,),) = rows("set transaction isolation level repeatable read; "
                                  "set application_name = pg_dump; select pg_export_snapshot()")
            before = database.value(rotations, "orders")
            t.holds("orders", "dumped")
            database.execute("update pgque.queue set queue_switch_time = now() - interval '1 day'")
            wait_until(lambda: "blocked by a lock" in t.server.log or database.value(rotations, "orders") != before,
                       "a try to rotate")
            database.execute("select pgque.maint()")
            assert database.value(rotations, "orders") == before
            archive = dump(database, f"--snapshot={snapshot}")
        wait_until(lambda: database.value(rotations, "orders") != before, "a rotation")
    with restored(database, behind, archive) as copy:
        repair(copy)
        with served(copy) as t:
            t.settles("orders", "dumped*")
