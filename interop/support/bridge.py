"""`pgque-amqp bridge`, or `migrate`, as a child process."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

from support.server import BINARY, SANITIZER_REPORT
from support.waiting import PATIENCE, wait_until


class Bridge:
    """Runs from its creation; leaving a `with` block kills it if it still runs."""

    def __init__(self, source, target, *flags, environment=None, command="bridge"):
        self._log = tempfile.NamedTemporaryFile("ab", prefix="pgque-amqp-test-", suffix=".log")
        self.process = subprocess.Popen([BINARY, command, "--from", source, "--to", target, *flags],
                                        env=os.environ | (environment or {}), stdin=subprocess.DEVNULL,
                                        stdout=self._log, stderr=self._log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)
        assert not SANITIZER_REPORT.search(self.log)

    @property
    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def says(self, text):
        wait_until(lambda: text in self.log or self.process.poll() is not None, repr(text))
        assert text in self.log

    def ends(self, status=0):
        assert self.process.wait(PATIENCE) == status, self.log
        return self.log

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.ends()

    def kill(self):
        self.process.kill()
        self.process.wait()


def move(source, target, *flags, status=0):
    """Runs a bridge with --until-empty, and returns its log."""
    with Bridge(source, target, "--until-empty", *flags) as bridge:
        return bridge.ends(status)
