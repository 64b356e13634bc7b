"""A server on a fresh database, chosen by the same variables as in docs/testing.md."""

import mmap
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

sys.dont_write_bytecode = True
INTEROP = Path(__file__).resolve().parents[1] / "interop"
sys.path[1:1] = [str(INTEROP), str(INTEROP / "conformance")]

from harness import Fixture
from support.database import Database, chosen_template
from support.server import Server

TOUCHED_BYTES = 2 << 30


@contextmanager
def running(*flags: str) -> Iterator[tuple[Database, Server, Fixture]]:
    with chosen_template(fsync="on") as template, template.clone() as database, \
            Server(database.conninfo, *flags) as server:
        server.start()
        print(f"PostgreSQL {database.value('show server_version')}, "
              f"engine {database.value('select pgque.version()')}, {os.cpu_count()} cores")
        yield database, server, Fixture(url=server.url)


def allow_many_files() -> None:
    """For this process and its children, which hold thousands of connections."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def level_conditions(is_paced: bool = False) -> None:
    """Before a timed run. Unwritten pages would slow its commits. And a virtual machine may return free
    memory to its host, after which the first use of each page costs more than filling it. A paced run
    needs few pages, and the return of these would disturb it."""
    os.sync()
    if is_paced:
        return
    with mmap.mmap(-1, TOUCHED_BYTES, flags=mmap.MAP_PRIVATE) as memory:
        with suppress(OSError):  # huge pages only make it quicker
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[::mmap.PAGESIZE] = bytes(TOUCHED_BYTES // mmap.PAGESIZE)


def meets(what: str, figure: float, goal: float, unit: str) -> bool:
    """Prints a figure that should be below its goal."""
    print(f"{'ok    ' if figure < goal else 'MISSED'} {what}: {figure:.5g} {unit} "
          f"(goal: under {goal}; load {os.getloadavg()[0]:.1f})", flush=True)
    return figure < goal
