"""Two servers of a release are replaced one by one, under the fault runner's traffic."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psycopg2
import pytest

from faults import checker
from faults.clients import Client
from faults.consumers import SqlWorker
from faults.runner import Run
from faults.senders import SqlSender
from faults.stage import Node, Stage, furnish
from faults.topology import OF_RELEASE_0_1, declare, identify
from support import api, release
from support.accounts import change, url_of
from support.nodes import owner_of, read
from support.server import BINARY
from support.subscriber import Subscriber
from support.transactions import open_transaction
from support.waiting import wait_until
from wire import Failure

each_release = pytest.mark.parametrize("commit", release.COMMITS)
# How 0.1.0 refuses a declare that has waited for the upgrade.
ROW_HAS_CHANGED = "INTERNAL_ERROR - structure of query does not match function result type"


class Shop:
    """A server as clients of the vhost `shop` see it."""

    def __init__(self, server):
        self.server, self.url = server, url_of(server, vhost="shop")

    @property
    def process(self):
        return self.server.process


class Declarer(Client):
    """Makes, binds and deletes queues, and keeps every other one."""

    def __init__(self, run):
        super().__init__("declarer", run.stage, run.history, run.seed)
        self.kept, self.count = [], 0

    def session(self):
        with self.channel() as channel:
            while not self.stopping.wait(0.2):
                self.count += 1
                name = f"declared-{self.count}"
                try:
                    channel.call("queue.declare", queue=name, durable=True)
                except Failure as failure:
                    if ROW_HAS_CHANGED not in str(failure):
                        raise
                    return
                channel.call("queue.bind", queue=name, exchange="amq.direct", routing_key=name)
                if self.count % 2:
                    channel.call("queue.delete", queue=name)
                else:
                    self.kept.append(name)


@contextmanager
def left_out(database, server):
    """No vhost goes to the server meanwhile, as it seems to be leaving."""
    database.execute(f"""
        create function leave() returns trigger language plpgsql as $$
        begin new.is_leaving := true; return new; end $$;
        create trigger leave before update on pgque_amqp.node for each row
        when (new.port = {server.port}) execute function leave();
        update pgque_amqp.node set port = port""")
    yield
    database.execute("drop function leave cascade")


def over_amqp(run):
    """The runner's SQL clients know only the vhost `/`."""
    for clients in run.senders, run.receivers, run.clients:
        clients[:] = [client for client in clients if not isinstance(client, SqlSender | SqlWorker)]
    return run


@each_release
def test_nothing_is_lost_or_repeated_unflagged(commit, template, database, make_server):
    first, second, third = servers = [make_server() for _ in range(3)]
    first.binary = second.binary = release.binary(commit)
    with template.clone() as own, ExitStack() as stack:
        stack.callback(lambda: [server.finish() for server in servers])
        change(first.start(), "PUT", "vhosts", "shop", database=own.conninfo)
        owner_of("shop", first)
        furnish(stage := Stage(None, database, [Node(server) for server in servers]), first)
        declare(Shop(first).url, OF_RELEASE_0_1.queues)
        subscriber = Subscriber(database, "quorum")
        main = Run(stage, 1)
        shop = over_amqp(Run(Stage(None, own, [Node(Shop(server)) for server in servers]), 2))
        main.clients.append(declarer := Declarer(main))
        stack.enter_context(main)
        stack.enter_context(shop)

        def flows(*runs):
            for run in runs:
                run.await_every_flow()
                run.recover()
            subscriber.work()

        flows(main, shop)
        second.start()
        third.start()  # changes the schema under the release's traffic
        flows(main, shop)
        assert owner_of("/", *servers) is first
        with left_out(database, second):
            first.stop()
            assert owner_of("/", third) is owner_of("shop", third)
        flows(main, shop)
        third.stop()
        assert owner_of("/", second) is second
        flows(main)
        assert read(second, "vhosts/shop")["node"] is None  # its database is now too new for the release
        first.binary = BINARY
        assert owner_of("shop", first.start()) is first
        flows(main, shop)
        second.stop()
        flows(main, shop)
        for client in declarer, *main.senders, *shop.senders:
            client.stopping.set()
        for run in main, shop:
            run.drain()
            assert checker.check(run.history) == []
        owed = [publish.numbers[0] for publish in main.history.publishes
                if publish.flow == "quorum" and publish.outcome.name == "CONFIRMED"]
        wait_until(lambda: set(owed) <= {identify(text)[1] for text in subscriber.work()}, "the subscriber's events")
        numbers = [identify(text)[1] for text in subscriber.done]
        assert numbers == sorted(set(numbers))
        assert set(declarer.kept) <= set(database.column("select destination from pgque_amqp.bindings"))
    for server in servers:
        assert not re.search("cached plan|cache lookup|does not exist|deadlock|cannot join|cannot open", server.log)


@each_release
def test_a_release_that_cannot_join_again_holds_no_vhost(commit, database, make_server, amqp):
    old = make_server()
    old.binary = release.binary(commit)
    t = amqp(old.start())
    t.put(queue := t.queue(), "kept")
    new = make_server().start()
    wait_until(lambda: database.value("select pgque_amqp._evict(id) from pgque_amqp.node where port = %s", old.port))
    assert owner_of("/", new) is new
    assert amqp(new).take(queue).text == "kept"
    wait_until(lambda: "newer than this server's" in old.log, "its message")
    assert api.call(old, "GET", "/health")[0] == 503
    old.kill()


def release_statements(commit):
    """Those that its connections prepare, by name."""
    for path, text in release.files(commit, "sql/statements").items():
        if not path.endswith(("bootstrap.sql", "session.sql")):
            for name, body in re.findall(r"-- name: (\w+)\n(.*?)(?=-- name: |\Z)", text.decode(), re.S):
                yield f"{path}:{name}", body


@each_release
def test_the_prepared_statements_of_a_release_stay_valid(commit, database, make_server):
    server = make_server()
    server.binary = release.binary(commit)
    server.start().stop()
    for name, body in release_statements(commit):
        if not re.match(r"\s*(begin|commit|rollback|set|lock)\b", body):
            database.execute(f'prepare "{name}" as {body}')
    server.binary = BINARY
    server.start()
    prepared = database.rows("select name, cardinality(parameter_types) from pg_prepared_statements")
    assert len(prepared) > 30
    broken = {}
    for name, count in prepared:
        try:
            database.execute(f'explain execute "{name}"' + (f"({', '.join(['null'] * count)})" if count else ""))
        except psycopg2.Error as error:
            broken[name] = str(error)
    assert broken == {}


@each_release
def test_a_call_that_is_under_way_outlasts_the_new_functions(commit, database, make_server):
    old = make_server()
    old.binary = release.binary(commit)
    old.start()
    with open_transaction(database) as rows:
        rows("declare running cursor for select pgque_amqp._finished(s::pg_snapshot)::text "
             "from unnest('{3:3:,4:4:}'::text[]) as s; select")
        make_server().start()
        assert rows("fetch all from running") == [("{[0,3)}",), ("{[0,4)}",)]


def declare_amid_a_new_column(database, t, name):
    with ThreadPoolExecutor() as pool:
        with open_transaction(database) as rows:
            [(pid,)] = rows("alter table pgque_amqp.cursor add column added integer; select pg_backend_pid()")
            answer = pool.submit(t.queue, name=name)
            wait_until(lambda: database.rows("select from pg_stat_activity where %s = any (pg_blocking_pids(pid)) "
                                             "and query like '%%_create_queue%%'", pid), "the declare to wait")
        return answer.result()


def test_a_declare_outlasts_an_upgrade_that_adds_a_column(server, database, amqp):
    t = amqp(server)
    t.put(declare_amid_a_new_column(database, t, "orders"), "kept")
    t.holds("orders", "kept")


def test_a_declare_that_the_first_release_refuses_amid_an_upgrade_can_be_repeated(database, make_server, amqp):
    server = make_server()
    server.binary = release.binary("8e2b6cf")
    with pytest.raises(Failure, match=ROW_HAS_CHANGED):
        declare_amid_a_new_column(database, amqp(server.start()), "orders")
    t = amqp(server)
    t.put(t.queue(name="orders"), "kept")
    server.kill()
    server.binary = BINARY
    assert amqp(server.start()).take("orders").text == "kept"
