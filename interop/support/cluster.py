"""A throw-away PostgreSQL cluster."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from psycopg2.extensions import make_dsn


def postgres_bin():
    """PGQUE_AMQP_TEST_PGBIN, or Debian's newest server."""
    if chosen := os.environ.get("PGQUE_AMQP_TEST_PGBIN"):
        return Path(chosen)
    found = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        raise RuntimeError("no PostgreSQL server found: install one or set PGQUE_AMQP_TEST_PGBIN")
    return max(found, key=lambda initdb: float(initdb.parts[-3])).parent


class Cluster:
    """Listens on a Unix socket in its own directory, and trusts every role.

    `with Cluster() as cluster` starts it, and removes it afterwards. Keyword arguments are
    PostgreSQL settings. fsync is off: tests crash processes, not the machine. With `origin`, a
    stopped data directory, the cluster starts as a copy of that. With `primary`, a running
    cluster, it starts as its standby.
    """

    def __init__(self, origin=None, primary=None, **settings):
        self.directory = Path(tempfile.mkdtemp(prefix="pgque-amqp-test-"))
        self.data = self.directory / "data"
        self._account = {}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root
            owner = pwd.getpwnam("nobody")
            os.chown(self.directory, owner.pw_uid, owner.pw_gid)
            self._account = dict(user=owner.pw_uid, group=owner.pw_gid, extra_groups=[])
        if origin:
            shutil.copytree(origin, self.data)
            self.give(self.data, *self.data.rglob("*"))
        elif primary:
            self._run("pg_basebackup", f"--dbname={primary.conninfo()}", "--write-recovery-conf",
                      "--checkpoint=fast", "--no-sync", "--no-manifest")
        else:
            self._run("initdb", "--no-sync", "--auth=trust", "--username=postgres",
                      "--encoding=UTF8", "--locale=C")
        settings = dict(listen_addresses="", unix_socket_directories=self.directory, port=5432,
                        fsync="off", shared_buffers="64MB") | settings
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.port = settings["port"]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.destroy()

    def conninfo(self, dbname="postgres"):
        return make_dsn(host=str(self.directory), port=self.port, user="postgres", dbname=dbname)

    @property
    def log(self):
        path = self.directory / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def running(self):
        return (self.data / "postmaster.pid").exists()

    def give(self, *paths):
        """Makes them PostgreSQL's own."""
        owner = self.directory.stat()
        for path in paths:
            os.chown(path, owner.st_uid, owner.st_gid)

    def start(self):
        self._run("pg_ctl", "start", "--wait", f"--log={self.directory / 'log'}")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def crash(self):
        """Ends every process with no checkpoint, so that the next start runs recovery."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def destroy(self):
        if self.running:
            self.crash()
        shutil.rmtree(self.directory)

    def _run(self, program, *arguments):
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith("PG")}
        done = subprocess.run([postgres_bin() / program, f"--pgdata={self.data}", *arguments],
                              cwd=self.directory, env=environment, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **self._account)
        if done.returncode:
            raise RuntimeError(f"{program} {arguments[0]} failed:\n{done.stdout}\n{self.log}")
