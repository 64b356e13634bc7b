"""A primary and its standby, behind one connection string."""

from psycopg2.extensions import make_dsn

from support.cluster import Cluster
from support.database import Database, run_once
from support.ports import free_port
from support.waiting import wait_until


class Pair:
    """Two TCP ports of `host`, on which the roles swap with each promotion. Trusts `clients`."""

    def __init__(self, origin=None, host="127.0.0.1", clients="127.0.0.1/32", **settings):
        self.host, self.ports = host, (free_port(), free_port())
        self._settings = dict(listen_addresses=host, wal_retrieve_retry_interval="100ms") | settings
        self.primary = Cluster(origin, port=self.ports[0], **self._settings)
        self.standby = self._lost = None
        with open(self.primary.data / "pg_hba.conf", "a") as file:
            file.write(f"host all all {clients} trust\n")

    def __enter__(self):
        self.primary.start()
        return self

    def __exit__(self, *_):
        for cluster in filter(None, (self.standby, self.primary, self._lost)):
            cluster.destroy()

    def conninfo(self, dbname="postgres"):
        """Names both hosts, and does not say which is wanted."""
        return make_dsn(host=f"{self.host},{self.host}", port="{},{}".format(*self.ports),
                        user="postgres", dbname=dbname)

    def clone(self, template):
        """A database whose queries follow the primary."""
        return Database(make_dsn(self.conninfo(), target_session_attrs="read-write"), template.name)

    def add_standby(self, database, synchronous):
        """Returns once the standby has all that was committed before."""
        if self._lost:
            self._lost.destroy()
            self._lost = None
        (port,) = set(self.ports) - {self.primary.port}
        self.standby = Cluster(primary=self.primary, port=port, **self._settings)
        self.standby.start()
        if synchronous:
            run_once(self.primary.conninfo(), "alter system set synchronous_standby_names = '*'")
            database.execute("select pg_reload_conf()")
        wait_until(lambda: database.rows("select from pg_stat_replication where state = 'streaming' "
                                         "and sync_state = %s", "sync" if synchronous else "async"), "streaming")
        position = database.value("select pg_current_wal_lsn()")
        wait_until(lambda: database.rows("select from pg_stat_replication where flush_lsn >= %s", position),
                   "the standby to catch up")

    def fail_over(self):
        """The primary is lost for good. The new one has no standby, and waits for none."""
        if self.primary.running:
            self.primary.crash()
        self._lost, self.primary, self.standby = self.primary, self.standby, None
        self.primary.promote()
