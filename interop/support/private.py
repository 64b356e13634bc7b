"""Servers with a private PostgreSQL, run by root or by an ordinary user."""

import os
import pwd
import re
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg2
import pytest

from support.cluster import postgres_bin
from support.ports import accepts, free_port
from support.server import BINARY, SANITIZER_REPORT
from support.waiting import PATIENCE, wait_until

NOBODY = pwd.getpwnam("nobody")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
MAJOR = int(postgres_bin().parent.name) if postgres_bin().parent.name.isdigit() else None
needs_debians_programs = pytest.mark.skipif(MAJOR is None, reason="the private PostgreSQL is Debian's")
for_both_users = pytest.mark.parametrize(
    "home", [pytest.param("root", marks=needs_root), "ordinary"], indirect=True)


class Home:
    """A directory of mode 0700, and the user who owns it and runs servers in it."""

    def __init__(self, path, user):
        self.path, self.binary, self.identity, self.runs = path, BINARY, {}, []
        self.wrapper = []  # a command that runs the server
        self.data = path / "data"
        if user == "ordinary" and os.geteuid() == 0:
            self.binary = shutil.copy(BINARY, path)
            self.identity = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
            os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid)

    def launch(self, *flags, **environment):
        self.runs.append(Run(self, flags, environment))
        return self.runs[-1]

    def serve(self, **environment):
        return self.launch("--data-dir", self.data, **environment).ready()

    def refusal(self):
        run = self.launch("--data-dir", self.data)
        assert run.process.wait(PATIENCE) == 1
        assert re.fullmatch(r"pgque-amqp: .+; .+\n", run.log)
        return run.log

    def command(self, *arguments, **environment):
        """Runs one that ends by itself."""
        return subprocess.run([self.binary, *arguments], cwd=self.path, capture_output=True, text=True,
                              env=os.environ | {"HOME": str(self.path), "XDG_DATA_HOME": ""} | environment,
                              timeout=PATIENCE, **self.identity)

    @property
    def postmaster(self):
        return int((self.data / "postgres/postmaster.pid").read_text().split()[0])


class Run:
    def __init__(self, home, flags, environment):
        self.port = free_port()
        self.log_path = home.path / f"{self.port}.log"
        environment = os.environ | {"HOME": str(home.path), "XDG_DATA_HOME": ""} | environment
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*home.wrapper, home.binary, "serve", "--listen", f"127.0.0.1:{self.port}",
                 "--http", "off", *flags],
                cwd=home.path, env=environment, stderr=log, start_new_session=True, **home.identity)

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def url(self):
        return f"amqp://guest:guest@127.0.0.1:{self.port}/%2f"

    @property
    def conninfo(self):
        return re.search(r"psql '([^']*)'$", self.log, re.MULTILINE)[1]

    def ready(self):
        wait_until(lambda: self.process.poll() is not None or accepts(self.port), "the AMQP port")
        assert self.process.poll() is None, self.log
        return self

    def sql(self, statement):
        with closing(psycopg2.connect(self.conninfo)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def home_of(user):
    with tempfile.TemporaryDirectory(prefix="pgque-amqp-test-") as path:
        made = Home(Path(path).resolve(), user)
        yield made
        for run in made.runs:
            if run.process.poll() is None:
                run.stop()
            assert not SANITIZER_REPORT.search(run.log), run.log
