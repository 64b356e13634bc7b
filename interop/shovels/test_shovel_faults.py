"""Shovels through kills, stops, takeovers and a lost database."""

import pytest

from support.accounts import change, permit
from support.messages import fill
from support.nodes import at, owner_of
from support.shovels import Shovel, arrive, numbers_in
from support.waiting import wait_until

COUNT = 1000


def add_vhost(server, name):
    change(server, "PUT", "vhosts", name)
    permit(server, "guest", name)


def interrupt(shovel, end):
    """Ends and starts the server, once the shovel has moved something more."""
    wait_until(lambda: shovel.status().get("forwarded"), interval=0)
    end()
    shovel.server.start()


def finish(shovel, amqp, vhost="/"):
    source, target = amqp(shovel.server), amqp(at(shovel.server, vhost))
    arrive(target, "target", COUNT)
    with shovel:
        wait_until(lambda: source.counts("source")[0] == 0 and shovel.status().get("pending") == 0)
    wait_until(lambda: source.counts("source") == (0, 0))
    return numbers_in(target, "target")


@pytest.mark.parametrize("vhost", ["/", "other"])
def test_local_to_local_is_exactly_once_through_kills(server, amqp, vhost):
    add_vhost(server, "other")
    t = amqp(server)
    fill(t, t.queue(name="source"), range(COUNT))
    shovel = Shovel(server, src_queue="source", src_prefetch_count=3, dest_queue="target",
                    dest_uri="amqp:///" + vhost.replace("/", "%2f"))
    for _ in range(3):
        interrupt(shovel, server.kill)
    assert finish(shovel, amqp, vhost) == list(range(COUNT))


def test_a_clean_stop_repeats_nothing_over_the_network(server, amqp, make_server, template):
    with template.clone() as elsewhere:
        with make_server(conninfo=elsewhere.conninfo).start() as remote:
            t, there = amqp(server), amqp(remote)
            fill(t, t.queue(name="source"), range(COUNT))
            shovel = Shovel(server, src_queue="source", src_prefetch_count=5, dest_uri=remote.url, dest_queue="target")
            for _ in range(2):
                interrupt(shovel, server.stop)
            arrive(there, "target", COUNT)
            server.stop()
            assert numbers_in(there, "target") == list(range(COUNT))


def test_a_count_goes_on_after_a_restart(server, amqp):
    t = amqp(server)
    fill(t, t.queue(name="source"), range(6))
    shovel = Shovel(server, src_queue="source", dest_queue="target", src_delete_after=10)
    wait_until(lambda: shovel.status().get("remaining") == 4)
    server.restart()
    assert shovel.reaches("running")["remaining"] == 4
    fill(t := amqp(server), "source", range(6, 20))
    shovel.ends()
    assert (numbers_in(t, "target"), numbers_in(t, "source")) == (list(range(10)), list(range(10, 20)))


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


def test_it_is_exactly_once_though_postgresql_ends_its_connections(server, amqp, database):
    t = amqp(server)
    fill(t, t.queue(name="source"), range(COUNT))
    shovel = Shovel(server, src_queue="source", src_prefetch_count=3, dest_queue="target")
    wait_until(lambda: shovel.status().get("forwarded"), interval=0)
    database.rows("select pg_terminate_backend(pid) from pg_stat_activity "
                  "where datname = current_database() and application_name like 'pgque-amqp%%'")
    assert finish(shovel, amqp) == list(range(COUNT))
