"""Faults of an operator who dumps the database, and restores it."""

import random
import shutil
from pathlib import Path

from faults.kinds import fault
from faults.stage import SETTINGS, Stage
from support import dumps, program
from support.cluster import Cluster
from support.database import Queries, Template, run_once


@fault
def dump(stage: Stage, chance: random.Random) -> None:
    """Tries again, as the manual says, if it meets a drop that had begun before it."""
    database = chance.choice(stage.databases)
    try:
        dumps.dump(database)
    except AssertionError as failure:
        if "does not exist" not in str(failure):
            raise
        dumps.dump(database)


def last_dump(stage: Stage) -> bytes:
    """Takes the database away from its SQL clients first, so that the dump has all that they committed."""
    cluster, name = stage.cluster, stage.database.name
    stage.disconnect()
    for statement in (f"alter database {name} allow_connections false",
                      f"select pg_terminate_backend(pid) from pg_stat_activity where datname = '{name}'",
                      f"alter database {name} rename to retired",
                      "alter database retired allow_connections true"):
        run_once(cluster.conninfo(), statement)
    return dumps.dump(Queries(cluster.conninfo("retired")))


def start_afresh(cluster: Cluster, origin: Path | None) -> None:
    """At the same address, with transaction ids that are behind those in the dump."""
    fresh = Cluster(origin, unix_socket_directories=cluster.directory, **SETTINGS)
    cluster.crash()
    shutil.rmtree(cluster.data)
    fresh.data.rename(cluster.data)
    fresh.destroy()
    cluster.start()


@fault
def restore(stage: Stage, chance: random.Random) -> None:
    """The server is stopped or killed amid its traffic, and goes on with a repaired copy in a new cluster."""
    server, cluster = stage.nodes[0].server, stage.cluster
    chance.choice([server.stop, server.kill])()
    archive = last_dump(stage)
    start_afresh(cluster, stage.origin)
    copy = Template(cluster.conninfo()).empty()
    if stage.disk:
        stage.disk.clear()
        stage.disk.take(cluster, copy)
    dumps.restore(archive, copy)
    repair = program.run("repair", "--database", copy.conninfo, "--all-queues")
    assert repair.returncode == 0, repair.stderr
    run_once(cluster.conninfo(), f"alter database {copy.name} rename to {stage.database.name}")
    server.start()
