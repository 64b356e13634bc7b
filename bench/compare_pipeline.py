"""A connection in libpq's pipeline mode, with binary parameters. psycopg2 has neither."""

import ctypes
from ctypes import c_char_p, c_int, c_void_p

from compare_load import LoadError

COMMAND_OK, PIPELINE_SYNC, BINARY = 1, 10, 1

libpq = ctypes.CDLL("libpq.so.5")
libpq.PQconnectdb.restype = libpq.PQgetResult.restype = c_void_p
libpq.PQerrorMessage.restype = c_char_p


class Pipeline:
    """Runs one prepared statement of one parameter."""

    def __init__(self, conninfo: str, statement: str) -> None:
        self.connection = c_void_p(libpq.PQconnectdb(conninfo.encode()))
        self.check(libpq.PQenterPipelineMode(self.connection))
        self.check(libpq.PQsendPrepare(self.connection, b"only", statement.encode(), 0, None))
        self.synchronize()
        self.backend: int = libpq.PQbackendPID(self.connection)

    def commit(self, values: list[bytes]) -> None:
        """One transaction, which runs the statement for each value."""
        for value in values:
            self.check(libpq.PQsendQueryPrepared(
                self.connection, b"only", 1, (c_char_p * 1)(value), (c_int * 1)(len(value)),
                (c_int * 1)(BINARY), BINARY))
        self.synchronize()

    def synchronize(self) -> None:
        self.check(libpq.PQpipelineSync(self.connection))
        status = COMMAND_OK
        while status == COMMAND_OK:
            if result := c_void_p(libpq.PQgetResult(self.connection)):  # a null ends each statement
                status = libpq.PQresultStatus(result)
                libpq.PQclear(result)
        self.check(status == PIPELINE_SYNC)

    def check(self, succeeded: int) -> None:
        if not succeeded:
            raise LoadError(libpq.PQerrorMessage(self.connection).decode())

    def close(self) -> None:
        libpq.PQfinish(self.connection)
