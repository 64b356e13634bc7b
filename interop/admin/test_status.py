"""/api/pgque/status and /api/pgque/summary: what is down, and which queues stand out."""

from support import api
from support.accounts import PASSWORD, add_user, change
from support.cluster import Cluster
from support.database import Template
from support.nodes import at, owner_of, read
from support.server import frozen
from support.waiting import wait_until


def states(server):
    return [each["state"] for each in read(server, "pgque/status")["servers"]]


def causes(server, login="guest:guest"):
    return {each["name"]: each["cause"]
            for each in api.call(server, "GET", "/api/pgque/status", login=login)[1]["vhosts_down"]}


def test_an_idle_frozen_database_of_another_server_shows_to_its_vhosts_users(make_server):
    first, second = make_server().start(), make_server().start()
    with Cluster() as cluster, Template.with_pgq(cluster).clone() as own:
        change(first, "PUT", "vhosts", "shop", database=own.conninfo)
        assert owner_of("shop", first, second) is second
        member, stranger = (f"{add_user(first, tags='management', vhost=vhost)}:{PASSWORD}" for vhost in ("shop", "/"))
        read(first, "aliveness-test/shop")
        assert causes(first) == {}
        with cluster.frozen():
            wait_until(lambda: causes(first, member) == {"shop": "own_database"})
            assert causes(first, stranger) == {}
            assert states(first) == ["running", "running"]
        wait_until(lambda: causes(first) == {})
        change(first, "DELETE", "vhosts", "shop")


def test_a_server_is_silent_and_then_down_until_it_is_back(make_server):
    first, second = make_server().start(), make_server().start()
    wait_until(lambda: states(first) == ["running", "running"])
    with frozen(second):
        assert states(first) == ["running", "silent"]
    second.kill()
    wait_until(lambda: states(first) == ["running", "down"])
    second.start()
    wait_until(lambda: states(first) == ["running", "running"])


def test_the_summary_ranks_the_queues_that_the_user_may_see(make_server, amqp):
    first, second = make_server().start(), make_server().start()
    change(first, "PUT", "vhosts", "shop")
    assert owner_of("shop", first, second) is second
    t = amqp(at(first, "shop"), "transient")
    depths = [*range(1, 24, 2), *range(2, 24, 2)]
    for depth in depths:
        t.put(t.queue(name=f"q{depth}"), *["m"] * depth)
    t.queue(name="empty")
    t.ch.consume("q23", prefetch=1)

    def ranked(ranking):
        return ranking["count"], [queue["name"] for queue in ranking["queues"]]
    here, there = read(first, "pgque/summary")
    assert ranked(here["deepest"]) == (0, [])
    assert ranked(there["deepest"]) == (23, [f"q{depth}" for depth in range(23, 3, -1)])
    assert there["unconsumed"]["count"] == 22 and "q23" not in ranked(there["unconsumed"])[1]
    ages = [queue["oldest_ready_age_seconds"] for queue in there["oldest"]["queues"]]
    assert ages == sorted(ages, reverse=True) and ranked(there["oldest"])[1][0] == "q1"
    stranger = f"{add_user(first, tags='management')}:{PASSWORD}"
    assert [each["deepest"]["count"] for each in api.call(first, "GET", "/api/pgque/summary", login=stranger)[1]] == [0, 0]
