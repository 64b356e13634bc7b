"""Shovels through kills, stops, takeovers and a lost database."""

from contextlib import closing

import pytest
from psycopg2.extensions import make_dsn

from support import api
from support.accounts import change, permit
from support.database import run_once
from support.messages import fill
from support.nodes import at, owner_of
from support.shovels import Shovel, arrive, definition, numbers_in
from support.waiting import wait_until

COUNT = 1000


def add_vhost(server, name):
    change(server, "PUT", "vhosts", name)
    permit(server, "guest", name)


def slow(server, **keys):
    """A shovel that is still at work when it is interrupted."""
    return Shovel(server, src_prefetch_count=3, **keys)


def move_more(*shovels):
    for shovel in shovels:
        before = shovel.status().get("forwarded", 0)
        wait_until(lambda: shovel.status().get("forwarded", 0) not in (0, before), interval=0)


def test_local_to_local_is_exactly_once_through_kills_and_lost_connections(server, amqp, database):
    add_vhost(server, "other")
    t = amqp(server)
    fill(t, t.queue(name="near"), range(COUNT))
    fill(t, t.queue({"x-queue-type": "quorum"}, "far"), range(COUNT))
    ways = {"/": dict(src_queue="near", dest_queue="target"),
            "other": dict(src_queue="far", dest_uri="amqp:///other", dest_queue="target")}
    shovels = {vhost: slow(server, **keys) for vhost, keys in ways.items()}
    for _ in range(3):
        move_more(*shovels.values())
        server.kill()
        server.start()
    move_more(*shovels.values())
    database.rows("select pg_terminate_backend(pid) from pg_stat_activity "
                  "where datname = current_database() and application_name like 'pgque-amqp%%'")
    for vhost, shovel in shovels.items():
        wait_until(lambda: api.call(server, "PUT", shovel.path, {"value": definition(**ways[vhost])})[0] == 204)
    source = amqp(server)
    for vhost, shovel in shovels.items():
        arrive(target := amqp(at(server, vhost)), "target", COUNT)
        queue = ways[vhost]["src_queue"]
        with shovel:
            wait_until(lambda: source.counts(queue)[0] == 0 and shovel.status().get("pending") == 0)
        wait_until(lambda: source.counts(queue) == (0, 0))
        assert numbers_in(target, "target") == list(range(COUNT))


def test_a_clean_stop_repeats_nothing_over_the_network_and_a_count_goes_on(server, shared_server, amqp):
    t, there = amqp(server), amqp(shared_server)
    fill(t, t.queue(name="counted"), range(6))
    counting = Shovel(server, src_queue="counted", dest_queue="target", src_delete_after=10)
    wait_until(lambda: counting.status().get("remaining") == 4)
    fill(t, t.queue(name="source"), range(COUNT))
    keys = dict(src_queue="source", dest_uri=shared_server.url, dest_queue="target")
    shovel = slow(server, **keys)
    for _ in range(2):
        move_more(shovel)
        server.restart()
    shovel.define(**keys)

    assert counting.reaches("running")["remaining"] == 4
    fill(t := amqp(server), "counted", range(6, 20))
    counting.ends()
    assert (numbers_in(t, "target"), numbers_in(t, "counted")) == (list(range(10)), list(range(10, 20)))

    arrive(there, "target", COUNT)
    server.stop()
    assert numbers_in(there, "target") == list(range(COUNT))


def test_it_starts_though_the_connection_for_its_questions_was_down(server, shared_server, database):
    """One asks whether it may dial, and the other for its count."""
    def allow_connections(are_allowed):
        run_once(make_dsn(database.conninfo, dbname="postgres"),
                 f"alter database {database.name} allow_connections {are_allowed}")

    inquirer = "from pg_stat_activity where datname = current_database() and application_name = 'pgque-amqp inquirer'"
    wait_until(lambda: database.rows(f"select {inquirer}"))
    allow_connections(False)
    database.rows(f"select pg_terminate_backend(pid, 5000) {inquirer}")
    shovels = [Shovel(server, src_queue="near", dest_queue="target", src_delete_after=5),
               Shovel(server, src_uri=shared_server.url, src_queue="far", dest_queue="target")]
    wait_until(lambda: all(shovel.status() for shovel in shovels))
    allow_connections(True)
    for shovel in shovels:
        shovel.reaches("running")


def test_it_runs_on_the_owner_reaches_other_servers_and_is_taken_over(server, make_server, amqp):
    second = make_server().start()
    add_vhost(server, "other")
    assert (owner_of("/", server, second), owner_of("other", server, second)) == (server, second)
    shovel = Shovel(second, src_queue="source", dest_uri="amqp:///other", dest_queue="target")
    for asked in (server, second):
        assert str(server.port) in shovel.reaches("running", asked)["node"]
    fill(t := amqp(second), "source", range(50), size=20000)
    arrive(there := amqp(at(second, "other")), "target", 50)
    assert t.counts("source")[1] == 1
    assert numbers_in(there, "target") == list(range(50))
    server.kill()
    wait_until(lambda: str(second.port) in shovel.status().get("node", ""))
    shovel.reaches("running")
    fill(amqp(second), "source", [50])
    wait_until(lambda: 50 in numbers_in(there, "target"))


@pytest.mark.parametrize("component, value", [("shovel", definition(src_queue="q")),
                                              ("federation-upstream", {"uri": "amqp://"})])
def test_its_vhost_is_not_given_to_a_server_that_is_too_old(shared_server, shared_database, component, value):
    def takes(version):
        with closing(shared_database.connect()) as connection, connection.cursor() as cursor:  # it never commits
            cursor.execute("begin; select from pgque_amqp.server for update; "
                           "update pgque_amqp.node set schema_version = %(version)s; "
                           "update pgque_amqp.vhost set owner = null where name = %(vhost)s; "
                           "select pgque_amqp._assign(); "
                           "select owner is not null from pgque_amqp.vhost where name = %(vhost)s",
                           dict(version=version, vhost=component))
            return cursor.fetchone()[0]

    add_vhost(shared_server, component)
    assert takes(13)
    change(shared_server, "PUT", "parameters", component, component, "p", value=value)
    assert (takes(13), takes(14)) == (False, True)
