"""An application that shares the server's database, and its operator."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from support.database import Queries, connect
from support.waiting import wait_until

OURS = "from pg_stat_activity where datname = current_database() and application_name like 'pgque-amqp %%'"
REGISTERED = "pid in (select pid from pg_locks where locktype = 'advisory' and objsubid = 2 and granted)"


@contextmanager
def committing(database: Queries) -> Iterator[None]:
    """Commits a few hundred times a second."""
    stopping = threading.Event()

    def commit() -> None:
        with closing(connect(database.conninfo)) as connection:
            while not stopping.wait(0.002):
                connection.cursor().execute("select pg_current_xact_id()")

    thread = threading.Thread(target=commit)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def backends(database: Queries) -> dict[int, str]:
    """The application name of each backend that a server has registered, and would replace."""
    return dict(database.rows(f"select pid, application_name {OURS} and {REGISTERED} "
                              "and application_name <> 'pgque-amqp writer-extra'"))


def replace_backends(database: Queries, *pids: int) -> None:
    """Ends those, or all, and waits until there are as many as before."""
    before = backends(database)
    ended = set(pids or before)
    database.execute("select pg_terminate_backend(pid) from unnest(%s) as pid", list(ended))
    wait_until(lambda: len(backends(database).keys() - ended) >= len(before),
               f"the return of {sorted(before.get(pid, '') for pid in ended)}")
