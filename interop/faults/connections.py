"""Faults in making connections to PostgreSQL."""

import random
from collections.abc import Iterator

from faults.kinds import fault, lasting
from faults.stage import Stage
from support.application import backends, committing, replace_backends
from support.waiting import wait_until

# The runner's own clients may connect meanwhile, and can work under these.
SETTINGS = {"standard_conforming_strings": "off", "session_replication_role": "replica",
            "enable_indexscan": "off", "enable_tidscan": "off", "array_nulls": "off"}


@fault
def killed_backend_amid_commits(stage: Stage, chance: random.Random) -> None:
    with committing(stage.database):
        replace_backends(stage.database, chance.choice(sorted(wait_until(lambda: backends(stage.database)))))


@fault
def reconnect_under_other_settings(stage: Stage, chance: random.Random) -> None:
    database = stage.database
    for name, value in SETTINGS.items():
        database.execute(f"alter database {database.name} set {name} = {value}")
    replace_backends(database)
    for name in SETTINGS:
        database.execute(f"alter database {database.name} reset {name}")


@lasting(1)
def silent_host(stage: Stage, chance: random.Random) -> Iterator[None]:
    """What is sent meanwhile, by old connections and new, arrives when it ends."""
    relay = chance.choice(stage.nodes).relay
    assert relay
    relay.passing.clear()
    yield
    relay.passing.set()
