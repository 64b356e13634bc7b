"""What all clients share. Each is a thread that reconnects by itself and writes to the history."""

import random
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import psycopg2
from psycopg2.extensions import cursor as Cursor

from faults.history import History
from faults.pace import Pace
from faults.stage import Stage, url_in
from support.database import connect
from wire import Channel, Connection, Disconnected, Failure, Method

RECONNECT, LONGEST_RECONNECT = 0.05, 0.4  # seconds


class Client(threading.Thread):
    """`complaint` is set if anything happens that no fault excuses, and ends the thread."""

    def __init__(self, name: str, stage: Stage, history: History, seed: int, vhost: str = "/") -> None:
        super().__init__(name=name, daemon=True)
        self.stage, self.history, self.vhost = stage, history, vhost
        self.chance = random.Random(f"{seed} {name}")
        self.pace = Pace(self.chance)
        self.stopping = threading.Event()
        self.complaint = ""
        self.ended_sessions = 0

    def session(self) -> None:
        raise NotImplementedError

    def is_done(self) -> bool:
        return self.stopping.is_set()

    def run(self) -> None:
        try:
            failed_at = time.monotonic()
            while not self.is_done():
                began = time.monotonic()
                with suppress(ConnectionError, psycopg2.OperationalError):
                    self.session()
                self.ended_sessions += 1
                if time.monotonic() - began > LONGEST_RECONNECT:
                    failed_at = time.monotonic()
                time.sleep(min(RECONNECT + (time.monotonic() - failed_at) / 4, LONGEST_RECONNECT))
        except Exception:
            self.complaint = f"{self.name}: {traceback.format_exc()}"

    @contextmanager
    def channel(self) -> Iterator[Channel]:
        """On any server. A lone server may drop a client only by ending; one of several may also
        do so, or close it with 320, because the vhost has moved."""
        server = self.chance.choice(self.stage.nodes).server
        process = server.process
        connection = Connection(url_in(self.vhost, server))
        try:
            yield connection.open().channel()
        except Failure as failure:
            is_dropped = isinstance(failure, Disconnected) or "CONNECTION_FORCED" in str(failure)
            if process and process is server.process and not (is_dropped and len(self.stage.nodes) > 1):
                raise
            raise ConnectionError from failure
        finally:
            connection.drop()

    @contextmanager
    def cursor(self) -> Iterator[Cursor]:
        with closing(connect(self.stage.database_of(self.vhost).conninfo)) as connection:
            try:
                yield connection.cursor()
            except psycopg2.Error as error:
                if error.pgcode is None:  # libpq's own: the connection is gone
                    raise ConnectionError from error
                raise


def arrivals(channel: Channel, seconds: float, *names: str) -> Iterator[Method]:
    """The methods that come in that time, which must be among `names`."""
    deadline = time.monotonic() + seconds
    while True:
        while channel.inbox or channel.conn.control.inbox:
            yield channel.expect(*names)
        if time.monotonic() > deadline or not channel.conn.pump(deadline):
            return
