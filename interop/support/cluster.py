"""A throw-away PostgreSQL cluster."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from psycopg2.extensions import make_dsn

EPOCH = 1 << 32  # transaction ids, after which their low half starts again
XACT_SEGMENT_BYTES = 256 << 10  # a file of pg_xact, with four transactions to a byte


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
    cluster, it starts as its standby. With `next_txid`, a new cluster's 64-bit
    transaction ids start there, and it has used three. `programs` is the directory of another
    PostgreSQL's programs.
    """

    def __init__(self, origin=None, primary=None, next_txid=None, programs=None, **settings):
        self.programs = Path(programs or postgres_bin())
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
            if next_txid:
                self._skip_to(next_txid)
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

    @contextmanager
    def frozen(self):
        """Stops the postmaster, and then its children, with SIGSTOP."""
        def send(number, pids):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), number)
        postmaster = (self.data / "postmaster.pid").read_text().split()[0]
        send(signal.SIGSTOP, [postmaster])
        children = []
        try:
            children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
            send(signal.SIGSTOP, children)
            yield
        finally:
            send(signal.SIGCONT, [*children, postmaster])

    def destroy(self):
        if self.running:
            self.crash()
        shutil.rmtree(self.directory)

    def _skip_to(self, txid):
        """As pg_upgrade does it: with every row frozen, the ids before `txid` need not have been used."""
        epoch, xid = divmod(txid, EPOCH)
        assert xid >= 3, "the first three ids of an epoch are reserved"
        self._run_alone("template1", "vacuum freeze pg_database, pg_shdescription, pg_shdepend")
        self._run("pg_resetwal", f"--epoch={epoch}", f"--next-transaction-id={xid}",
                  f"--oldest-transaction-id={xid}")
        segment = self.data / "pg_xact" / f"{xid // (4 * XACT_SEGMENT_BYTES):04X}"
        segment.write_bytes(bytes(XACT_SEGMENT_BYTES))
        self.give(segment)
        for dbname in ("template0", "template1", "postgres"):
            self._run_alone(dbname, f"update pg_class set relfrozenxid = '{xid}' where relfrozenxid <> '0'; "
                                    f"update pg_database set datfrozenxid = '{xid}' where datname = '{dbname}'")

    def _run_alone(self, dbname, statements):
        self.execute("postgres", "--single", "-F", "-c", "exit_on_error=on", "-D", self.data, dbname,
                     stdin=statements + "\n")

    def _run(self, program, *arguments):
        self.execute(program, f"--pgdata={self.data}", *arguments)

    def execute(self, program, *arguments, stdin=""):
        """Runs one of PostgreSQL's programs in the cluster's directory, as the cluster's owner."""
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith("PG")}
        done = subprocess.run([self.programs / program, *arguments], input=stdin,
                              cwd=self.directory, env=environment, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **self._account)
        if done.returncode:
            raise RuntimeError(f"{done.args} failed:\n{done.stdout}\n{self.log}")
