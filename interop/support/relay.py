"""A TCP relay in front of a test's PostgreSQL, to put faults between it and the server."""

import socket
import threading
import time
from contextlib import suppress

from psycopg2.extensions import make_dsn, parse_dsn

WRITER = b"pgque-amqp writer"
READY_FOR_QUERY = b"Z\0\0\0\x05I"


class Relay:
    """`conninfo` leads through the relay. Cuts and the delay concern the writer's connection only."""

    def __init__(self, conninfo, port=0):
        target = parse_dsn(conninfo)
        self._host, self._port = target["host"], int(target.get("port", 5432))
        self._listener = socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        self.conninfo = make_dsn(conninfo, host="127.0.0.1", port=self.port, sslmode="disable")
        self.cut_after = None  # a statement's name: its transaction commits, and the reply is lost
        self.cut_before = None  # the same, but PostgreSQL never sees it
        self.delay = 0  # seconds added to each reply
        self.passing = threading.Event()  # while it is clear, every connection is silent
        self.passing.set()
        self.bytes_asked = 0  # sent to PostgreSQL, on all connections
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _dial(self):
        if not self._host.startswith("/"):
            return socket.create_connection((self._host, self._port))
        upstream = socket.socket(socket.AF_UNIX)
        upstream.connect(f"{self._host}/.s.PGSQL.{self._port}")
        return upstream

    def _accept(self):
        with suppress(OSError):
            while True:
                server, _ = self._listener.accept()
                server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                try:
                    database, state = self._dial(), set()
                except OSError:  # PostgreSQL is down
                    server.close()
                    continue
                for route in ((server, database, self._asks), (database, server, self._answers)):
                    threading.Thread(target=self._pump, args=(*route, state), daemon=True).start()

    def _pump(self, source, sink, treat, state):
        with suppress(OSError):
            while (data := source.recv(1 << 20)) and (data := treat(data, state)) is not None:
                self.passing.wait()
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _asks(self, data, state):
        self.bytes_asked += len(data)
        if WRITER in data:
            state.add("writer")
        if "writer" in state and self.cut_before and f"\0{self.cut_before}".encode() in data:
            self.cut_before = None
            return None
        if "writer" in state and self.cut_after and f"\0{self.cut_after}".encode() in data:
            self.cut_after = None
            state.add("cut")
        return data

    def _answers(self, data, state):
        if "cut" in state:
            return None if data.endswith(READY_FOR_QUERY) else b""
        if "writer" in state:
            time.sleep(self.delay)
        return data
