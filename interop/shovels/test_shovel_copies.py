"""A copy of the database dials nothing until it is promoted, and a failover goes on."""

import pytest

from backup.test_drill_physical import pair, site
from support.drills import logged_command, promote
from support.federation import Site
from support.metrics import metric
from support.program import run
from support.shovels import Shovel
from support.waiting import wait_until

__all__ = ["pair", "site"]


def start_production(site, outside):
    production = site.server().start()
    shovel = Shovel(production, src_uri=outside.url, src_queue="orders", dest_queue="orders")
    shovel.reaches("running")
    return production, shovel


def stands_back(drill, shovel):
    wait_until(lambda: "shovels and federation dial nothing" in drill.log, "the verdict")
    shovel.reaches("terminated", drill, "copy")


@pytest.mark.parametrize("is_promoted", [False, True])
def test_a_physical_copy_dials_nothing(site, shared_server, is_promoted):
    production, shovel = start_production(site, shared_server)
    drill = site.server(site.copy(is_promoted))
    if not is_promoted:  # no failover looks like that, so production need not answer
        production.kill()
    dialled = metric(shared_server, "rabbitmq_connections_opened_total")
    stands_back(drill.start(), shovel)
    if is_promoted:
        production.kill()
    drill.restart()
    wait_until(lambda: drill.log.count("dial nothing") == 2, "the verdict to last")
    Shovel(drill, src_queue="orders", dest_queue="local").reaches("running")
    assert metric(shared_server, "rabbitmq_connections_opened_total") == dialled
    assert run(*logged_command(drill)).returncode == 0
    shovel.reaches("running", drill)


def test_a_logical_copy_dials_nothing(site, pair, shared_server):
    production, shovel = start_production(site, shared_server)
    federated = Site(production)
    federated.t.exchange(name="fed")
    federated.disconnect()
    federated.set_upstream("outside", shared_server.url)
    federated.set_policy()
    production.stop()
    site.main.close()
    with pair.clone(site.main) as copy, site.server(pair.conninfo(copy.name)) as drill:
        stands_back(drill.start(), shovel)
        federated.broker = drill
        assert "copy" in federated.await_links("error")[0]["error"]
        promote(drill.conninfo)
        shovel.reaches("running", drill)
        federated.await_links("running")


def test_restarts_and_a_failover_need_no_promote(site, pair, shared_server, amqp):
    """Of two installations in one PostgreSQL, only one has a server that lives through each."""
    with pair.clone(pair.template) as second, site.server(pair.conninfo(second.name)) as survivor:
        killed, shovel = start_production(site, shared_server)
        surviving = Shovel(survivor.start(), src_uri=shared_server.url, src_queue="orders", dest_queue="orders")
        surviving.reaches("running")
        outside = amqp(shared_server)
        pair.add_standby(site.main, synchronous=False)
        second.close()
        for recover in (pair.primary.start, site.fail_over):
            killed.kill()
            pair.primary.crash()
            wait_until(lambda: outside.counts("orders")[1] == 0, "the shovel to stop with the lease")
            recover()
            shovel.reaches("running", killed.start())
            surviving.reaches("running")
