"""A physical copy of the main database, which its servers must tell from a failover."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from support import dumps, release
from support.cluster import Cluster
from support.database import Template, run_once
from support.drills import (QUEUE, client, furnish, logged_command, marks_of_owner, promote, serves, stands_back,
                            withholds)
from support.nodes import owner_of, read
from support.ports import free_port
from support.program import run
from support.replication import Pair
from support.server import Server, frozen
from support.waiting import wait_until


@pytest.fixture(scope="module")
def pair():
    with Pair(wal_level="logical") as made:
        made.template = Template.with_pgq(made.primary)
        yield made


@pytest.fixture
def site(pair, database):
    """The vhost's own database is in another cluster, which no test copies."""
    with pair.clone(pair.template) as main, ExitStack() as stack:
        def server(conninfo=pair.conninfo(main.name)):
            return stack.enter_context(Server(conninfo))

        def copy(is_promoted=False):
            cluster = Cluster(primary=pair.primary)
            if not is_promoted:
                (cluster.data / "standby.signal").unlink()
            stack.enter_context(cluster)
            if is_promoted:
                cluster.promote()
            return cluster.conninfo(main.name)

        def fail_over():
            main.close()
            pair.fail_over()

        yield SimpleNamespace(main=main, own=database, server=server, copy=copy, fail_over=fail_over)


def test_a_copy_leaves_a_running_production_alone(site):
    furnish(production := site.server().start(), site.own)
    before = marks_of_owner(site.own)
    drill = site.server(site.copy(is_promoted=True))
    with client(production) as t:
        t.hold(QUEUE, 1)
        drill.start()
        with client(drill, "/") as own_data:
            own_data.take(QUEUE)
        withholds(drill)
        assert len(read(drill, "nodes")) == 1
        t.put(QUEUE, "still served")
    serves(production, "/")
    production.kill()
    drill.restart()
    withholds(drill)
    assert marks_of_owner(site.own) == before
    promote(drill.conninfo)
    serves(drill)
    withholds(production.start())


@pytest.mark.parametrize("since", ["stopped", "restarted and killed"])
def test_a_copy_is_known_by_what_production_has_done_since(site, since):
    furnish(production := site.server().start(), site.own)
    drill = site.server(site.copy())
    if since == "stopped":
        production.stop()
    else:
        production.kill()
        serves(production.start())
        production.kill()
    before = marks_of_owner(site.own)
    stands_back(drill.start())
    assert marks_of_owner(site.own) == before
    serves(production.start())


def test_a_copy_may_be_promoted_before_any_server_has_run_on_it(site):
    furnish(production := site.server().start(), site.own)
    promote(copy := site.copy())
    stands_back(production)
    serves(site.server(copy).start())


def test_a_move_with_production_stopped_needs_no_step(site):
    furnish(production := site.server().start(), site.own)
    production.stop()
    serves(site.server(site.copy()).start())
    withholds(production.start())


@pytest.mark.parametrize("commit", release.COMMITS)
def test_a_copy_installs_nothing_under_a_running_release(site, commit):
    production = site.server()
    production.binary = release.binary(commit)
    furnish(production.start(), site.own)
    before = marks_of_owner(site.own)
    stands_back(site.server(site.copy()).start())
    assert marks_of_owner(site.own) == before
    serves(production)


def test_a_failover_needs_no_step_though_the_owner_is_frozen(site, pair):
    servers = [site.server().start(), site.server().start()]
    furnish(servers[0], site.own)
    owner = owner_of("shop", *servers)
    (other,) = set(servers) - {owner}
    pair.add_standby(site.main, synchronous=False)
    with frozen(owner):
        site.fail_over()
        serves(other)
    serves(owner)
    owner.stop()
    other.restart()
    serves(other)


def test_a_failover_needs_no_step_though_the_server_stopped_during_it(site, pair):
    furnish(production := site.server().start(), site.own)
    pair.add_standby(site.main, synchronous=False)
    pair.primary.crash()
    stopping, production.process = production.process, None
    stopping.terminate()
    wait_until(lambda: not site.own.rows("select from pgque_amqp.node"), "the vhost's last save")
    stopping.kill()
    stopping.wait()
    site.fail_over()
    serves(production.start())


def test_a_running_server_remembers_the_term_that_a_standby_lacks(site, pair):
    furnish(production := site.server().start(), site.own)
    pair.add_standby(site.main, synchronous=False)
    pair.standby.stop()
    production.restart()
    serves(production)
    pair.primary.crash()
    pair.standby.start()
    before = marks_of_owner(site.own)
    site.fail_over()
    wait_until(lambda: marks_of_owner(site.own).term > before.term, "the takeover")
    serves(production)


def test_a_logical_replica_is_a_copy(site, pair):
    furnish(production := site.server().start(), site.own)
    site.main.execute("create publication everything for all tables")
    site.main.execute("select pg_create_logical_replication_slot('drill', 'pgoutput')")
    with Template(pair.primary.conninfo()).empty() as replica:
        dumps.restore(dumps.dump(site.main, "--schema-only", "--no-publications"), replica)
        replica.execute("create subscription drill connection %s publication everything "
                        "with (create_slot = false)", pair.primary.conninfo(site.main.name))
        wait_until(lambda: not replica.rows("select from pg_subscription_rel where srsubstate not in ('s', 'r')"),
                   "the first copy")
        replica.execute("drop subscription drill")
        site.main.execute("drop publication everything")
        assert run("repair", "--database", replica.conninfo).returncode == 0
        with Server(replica.conninfo) as drill:
            withholds(drill.start())
    serves(production)


def test_pg_upgrade_needs_no_step():
    address = {"listen_addresses": "127.0.0.1", "port": free_port()}
    with Cluster(**address) as old, ExitStack() as stack:
        if (old.data / "PG_VERSION").read_text().strip() == "14":
            pytest.skip("14 is the oldest version that is served, so no upgrade ends there")
        new = Cluster(**address)
        stack.callback(new.destroy)
        for name in ("main", "shop"):
            run_once(old.conninfo(), f"create database {name}")
            run_once(old.conninfo(name), "create extension pgq")
        main, own = (f"host=127.0.0.1 port={old.port} user=postgres dbname={name}" for name in ("main", "shop"))
        server = stack.enter_context(Server(main))
        furnish(server.start(), SimpleNamespace(conninfo=own))
        server.stop()
        old.stop()
        new.execute("pg_upgrade", "--no-sync", "--link", "--username=postgres", f"--old-datadir={old.data}",
                    f"--new-datadir={new.data}", f"--old-bindir={old.programs}")
        new.start()
        serves(server.start())


def test_a_copy_of_a_private_data_directory(database):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.chmod(folder, 0o755)
        production, drill = (stack.enter_context(Server(None, "--data-dir", f"{folder}/{name}")) for name in "ab")
        furnish(production.start(), database)
        production.stop()
        subprocess.run(["cp", "-a", f"{folder}/a", f"{folder}/b"], check=True)
        serves(production.start())
        withholds(drill.start())
        done = run(*logged_command(drill))
        assert done.returncode == 0, done.stderr
        serves(drill)
        stands_back(production)
