"""The faults. Each strikes, takes its cause away again, and returns. A lasting one returns at once, with
the timer that will take it away."""

import os
import random
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from psycopg2.errors import DeadlockDetected, UndefinedTable

from faults.stage import Stage
from support.database import Database, connect
from support.hangs import backend_of, hang, is_alive, is_hanging, locked, tables
from support.waiting import SLOWDOWN, wait_until

Fault = Callable[[Stage, random.Random], threading.Timer | None]
Cause = Callable[[Stage, random.Random], Iterator[None]]
FAULTS: dict[str, Fault] = {}
ROLES = ("writer", "writer", "writer", "reader", "watcher", "keeper", "janitor", "indexer")


def fault(function: Fault) -> Fault:
    FAULTS[function.__name__] = function
    return function


def lasting(longest: float) -> Callable[[Cause], Cause]:
    """For a generator that yields once its cause is in place. Other faults may strike in the seconds until it
    goes on, so it must then need neither PostgreSQL nor a server."""
    def register(cause: Cause) -> Cause:
        def strike(stage: Stage, chance: random.Random) -> threading.Timer:
            stack = ExitStack()
            stack.enter_context(contextmanager(cause)(stage, chance))
            timer = threading.Timer(chance.uniform(0, longest * SLOWDOWN), stack.close)
            timer.start()
            return timer
        FAULTS[cause.__name__] = strike
        return cause
    return register


def linger(chance: random.Random) -> None:
    """Sometimes past the server's --database-timeout."""
    time.sleep(chance.uniform(0, SLOWDOWN))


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
def dropped_consumer(stage: Stage, chance: random.Random) -> None:
    """Its socket closes on whatever it holds."""
    connection = chance.choice(wait_until(stage.consuming.copy, "a consumer"))
    with suppress(ValueError, OSError):  # it may just have ended
        stage.consuming.remove(connection)
        connection.sock.shutdown(socket.SHUT_RDWR)


@fault
def postgres_restart(stage: Stage, chance: random.Random) -> None:
    stage.disconnect()
    stage.cluster.stop()
    stage.cluster.start()


@fault
def postgres_crash(stage: Stage, chance: random.Random) -> None:
    stage.disconnect()
    stage.cluster.crash()
    stage.cluster.start()


@fault
def both_crash(stage: Stage, chance: random.Random) -> None:
    server = chance.choice(stage.nodes).server
    stage.disconnect()
    stage.cluster.crash()
    server.kill()
    stage.cluster.start()
    server.start()


@fault
def killed_backend(stage: Stage, chance: random.Random) -> None:
    database, role = chance.choice(stage.databases), chance.choice(ROLES)
    wait_until(lambda: database.value("select pg_terminate_backend(%s)", backend_of(database, role)),
               f"the {role} to end")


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


@lasting(1)
def frozen_backend(stage: Stage, chance: random.Random) -> Iterator[None]:
    """It cannot be terminated, and may commit when it wakes."""
    pid = backend_of(chance.choice(stage.databases), chance.choice(ROLES))
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    yield
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)


def hold_locks(database: Database, choose: Callable[[list[str]], list[str]], mode: str) -> Iterator[None]:
    """Lists the tables again if those of an earlier fault's queue are dropped meanwhile."""
    while True:
        with suppress(UndefinedTable, DeadlockDetected), locked(database, choose(tables(database)), mode):
            yield
            return


@lasting(1)
def dump_lock(stage: Stage, chance: random.Random) -> Iterator[None]:
    return hold_locks(chance.choice(stage.databases), lambda names: names, "access share")


@lasting(1)
def exclusive_lock(stage: Stage, chance: random.Random) -> Iterator[None]:
    """As VACUUM FULL holds."""
    return hold_locks(chance.choice(stage.databases), lambda names: [chance.choice(names)], "access exclusive")


@lasting(4)
def long_transaction(stage: Stage, chance: random.Random) -> Iterator[None]:
    """It has a snapshot and a transaction id, may have sent a message, and never commits."""
    with closing(connect(stage.database.conninfo)) as connection:
        work = chance.choice(["pg_current_xact_id()", "pg_current_xact_id(), pgque.send('quorum', 'never'::text)"])
        connection.cursor().execute(f"begin isolation level repeatable read; select {work}")
        yield


@fault
def full_disk(stage: Stage, chance: random.Random) -> None:
    """Lasts until a write has failed."""
    def has_write_failed() -> bool:
        fill()
        return "No space left on device" in log.read()

    with open(stage.cluster.directory / "log", errors="replace") as log, stage.disk.full() as fill:
        log.seek(0, os.SEEK_END)
        wait_until(has_write_failed, "a write to fail")
        time.sleep(chance.uniform(0, 0.4))
