"""The faults. Each strikes, takes its cause away again, and returns."""

import os
import random
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from psycopg2.errors import UndefinedTable

from faults.stage import Stage
from support.hangs import backend_of, hang, is_alive, is_hanging, locked, tables
from support.waiting import wait_until

Fault = Callable[[Stage, random.Random], None]
FAULTS: dict[str, Fault] = {}
ROLES = ("writer", "writer", "writer", "reader", "watcher", "keeper", "janitor")


def fault(function: Fault) -> Fault:
    FAULTS[function.__name__] = function
    return function


def linger(chance: random.Random) -> None:
    """Sometimes past the server's --database-timeout."""
    time.sleep(chance.uniform(0, 1))


@fault
def server_sigkill(stage: Stage, chance: random.Random) -> None:
    server = chance.choice(stage.nodes).server
    server.kill()
    server.start()


@fault
def server_sigterm(stage: Stage, chance: random.Random) -> None:
    chance.choice(stage.nodes).server.restart()


@fault
def consumer_sigkill(stage: Stage, chance: random.Random) -> None:
    """Its client starts another."""
    wait_until(lambda: stage.consumer, "the consumer of orders").kill()


@fault
def postgres_restart(stage: Stage, chance: random.Random) -> None:
    stage.database.close()
    stage.cluster.stop()
    stage.cluster.start()


@fault
def postgres_crash(stage: Stage, chance: random.Random) -> None:
    stage.database.close()
    stage.cluster.crash()
    stage.cluster.start()


@fault
def both_crash(stage: Stage, chance: random.Random) -> None:
    server = chance.choice(stage.nodes).server
    stage.database.close()
    stage.cluster.crash()
    server.kill()
    stage.cluster.start()
    server.start()


@fault
def killed_backend(stage: Stage, chance: random.Random) -> None:
    role = chance.choice(ROLES)
    wait_until(lambda: stage.database.value("select pg_terminate_backend(%s)",
                                            backend_of(stage.database, role)), f"the {role} to end")


def cut(stage: Stage, chance: random.Random, when: str) -> None:
    statement = chance.choice(["append", "append", "save", "delay", "release"])
    relays = [node.relay for node in stage.nodes]
    for relay in relays:
        setattr(relay, when, statement)
    wait_until(lambda: not all(getattr(relay, when) for relay in relays), f"a statement {statement}")
    for relay in relays:
        setattr(relay, when, None)


@fault
def lost_commit_reply(stage: Stage, chance: random.Random) -> None:
    cut(stage, chance, "cut_after")


@fault
def lost_commit(stage: Stage, chance: random.Random) -> None:
    cut(stage, chance, "cut_before")


@fault
def hung_commit(stage: Stage, chance: random.Random) -> None:
    """Only the server can end it."""
    pid = hang(stage.database)
    wait_until(lambda: not is_alive(stage.database, pid), "the server to end its hung backend")


@fault
def hung_commit_and_sigkill(stage: Stage, chance: random.Random) -> None:
    """The backend outlives its server, and holds that server's lock."""
    pid = hang(stage.database)
    wait_until(lambda: is_hanging(stage.database, pid) or not is_alive(stage.database, pid), "the hang")
    server_sigkill(stage, chance)


@fault
def frozen_backend(stage: Stage, chance: random.Random) -> None:
    """It cannot be terminated, and may commit when it wakes."""
    pid = backend_of(stage.database, chance.choice(ROLES))
    with suppress(ProcessLookupError):
        try:
            os.kill(pid, signal.SIGSTOP)
            linger(chance)
        finally:
            os.kill(pid, signal.SIGCONT)


def hold_locks(stage: Stage, chance: random.Random, choose: Callable[[list[str]], list[str]], mode: str) -> None:
    """Lists the tables again if those of an earlier fault's queue are dropped meanwhile."""
    while True:
        with suppress(UndefinedTable), locked(stage.database, choose(tables(stage.database)), mode):
            linger(chance)
            return


@fault
def dump_lock(stage: Stage, chance: random.Random) -> None:
    hold_locks(stage, chance, lambda names: names, "access share")


@fault
def exclusive_lock(stage: Stage, chance: random.Random) -> None:
    """As VACUUM FULL holds."""
    hold_locks(stage, chance, lambda names: [chance.choice(names)], "access exclusive")


@fault
def full_disk(stage: Stage, chance: random.Random) -> None:
    """Lasts until a write has failed."""
    with stage.disk.full():
        log = stage.cluster.directory / "log"
        with open(log, errors="replace") as lines:
            lines.seek(0, os.SEEK_END)
            wait_until(lambda: "No space left on device" in lines.read(), "a write to fail")
        time.sleep(chance.uniform(0, 0.4))
