"""The server under test, as a child process."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.ports import accepts, free_port
from support.waiting import PATIENCE, wait_until

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PGQUE_AMQP_BIN", ROOT / "build" / "pgque-amqp")).resolve()
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


class Server:
    """`pgque-amqp serve` on two free ports, which it keeps across restarts.

    `binary`, `flags` and `environment` may be changed between starts. With `conninfo` None there
    is no --database flag. Leaving a `with` block stops the server, and fails if it crashed.
    """

    host = "127.0.0.1"

    def __init__(self, conninfo, *flags, environment=None, binary=BINARY):
        self.binary = binary
        self.conninfo = conninfo
        self.flags = list(flags)
        self.environment = environment or {}
        self.port, self.http_port = free_port(), free_port()
        self.process = None
        self._log = tempfile.NamedTemporaryFile("ab", prefix="pgque-amqp-test-", suffix=".log")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.finish()

    @property
    def url(self):
        return f"amqp://guest:guest@{self.host}:{self.port}/%2f"

    @property
    def http_url(self):
        return f"http://{self.host}:{self.http_port}"

    @property
    def log(self):
        """Both output streams of every run so far."""
        return Path(self._log.name).read_text(errors="replace")

    @property
    def command(self):
        database = [] if self.conninfo is None else ["--database", self.conninfo]
        return [str(self.binary), "serve", *database, "--listen", f"{self.host}:{self.port}",
                "--http", f"{self.host}:{self.http_port}", *self.flags]

    def launch(self):
        """Starts the process, and waits for nothing."""
        assert self.process is None, "the server is already running"
        self.process = subprocess.Popen(self.command, env=os.environ | self.environment,
                                        stdin=subprocess.DEVNULL, stdout=self._log,
                                        stderr=self._log)
        return self

    def start(self):
        return self.launch().await_port()

    def await_port(self):
        wait_until(lambda: self.process.poll() is not None or accepts(self.port, self.host),
                   "the AMQP port")
        if (status := self.process.poll()) is not None:
            self.process = None
            raise AssertionError(f"the server exited with status {status} at start:\n{self.log}")
        return self

    def stop(self):
        """The clean stop."""
        self._end(signal.SIGTERM, 0)

    def kill(self):
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def restart(self):
        self.stop()
        self.start()

    def finish(self):
        if self.process:
            self.stop()
        assert not SANITIZER_REPORT.search(self.log), f"sanitizer report:\n{self.log}"

    def _end(self, number, expected):
        process, self.process = self.process, None
        assert process.poll() is None, \
            f"the server had died with status {process.returncode}:\n{self.log}"
        process.send_signal(number)
        try:
            status = process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            raise AssertionError(f"the server ignored {number.name}:\n{self.log}") from None
        assert status == expected, f"exit status {status} after {number.name}:\n{self.log}"


@contextmanager
def frozen(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)
