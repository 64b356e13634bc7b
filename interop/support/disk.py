"""A small file system that can really be full."""

import errno
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.database import run_once


class MountRefused(Exception):
    pass


class Disk:
    """A tmpfs, which only root may mount. Leave the `with` block after the cluster has stopped."""

    def __init__(self, size):
        self.path = Path(tempfile.mkdtemp(prefix="pgque-amqp-test-"))
        done = subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", self.path],
                              text=True, capture_output=True)
        if done.returncode:
            self.path.rmdir()
            raise MountRefused(f"cannot mount a tmpfs: {done.stderr.strip()}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self.path.rmdir()

    def take(self, cluster, database):
        """Moves a database here, but not the WAL. Nobody may be connected to it."""
        tablespace = self.path / "tablespace"
        tablespace.mkdir()
        cluster.give(tablespace)
        run_once(cluster.conninfo(), f"create tablespace small location '{tablespace}'")
        run_once(cluster.conninfo(), f"alter database {database.name} set tablespace small")

    def clear(self):
        """Of the database of a cluster that is gone."""
        shutil.rmtree(self.path / "tablespace")

    @contextmanager
    def full(self):
        """Yields a function that takes what has been freed since, as by a rotation."""
        def fill():
            while free := (status := os.statvfs(self.path)).f_bavail * status.f_frsize:
                try:
                    os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size,
                                       min(free, 1 << 20))
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
        with tempfile.TemporaryFile(dir=self.path) as ballast:
            fill()
            yield fill
