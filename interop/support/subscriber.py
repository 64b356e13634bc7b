"""A SQL subscriber, and what tests and benchmarks ask about a queue's tables."""

from support.waiting import wait_until

ALL = 2_000_000_000  # ack finishes the whole batch, so a subscriber must receive all of it


class Subscriber:
    def __init__(self, database, queue, name="app"):
        self.database, self.arguments, self.done = database, (queue, name), []
        database.execute("select pgque.subscribe(%s, %s)", queue, name)

    def receive(self):
        return self.database.rows("select batch_id, payload from pgque.receive(%s, %s, %s)",
                                  *self.arguments, ALL)

    def work(self):
        if batch := self.receive():
            self.database.execute("select pgque.ack(%s)", batch[0][0])
            self.done += [payload for _, payload in batch]
        return self.done

    def finishes(self, count):
        wait_until(lambda: len(self.work()) >= count, f"{count} events", interval=0.002)
        return self.done


class Worker(Subscriber):
    """A SQL member of the group `amqp`."""

    def __init__(self, database, queue, name="worker"):
        self.database, self.arguments, self.done = database, (queue, name), []
        database.execute("select pgque.subscribe_subconsumer(%s, 'amqp', %s)", queue, name)

    def receive(self):
        return self.database.rows("select batch_id, payload from pgque.receive_coop(%s, 'amqp', %s, %s)",
                                  *self.arguments, ALL)


def rotate_every(database, queue, period):
    database.execute("select pgque.set_queue_config(%s, 'rotation_period', %s)", queue, period)


def table_bytes(database, queue):
    """With indexes and TOAST."""
    return database.value("select sum(pg_total_relation_size(inhrelid))::bigint from pgque.queue "
                          "join pg_inherits on inhparent = queue_data_pfx::regclass "
                          "where queue_name = %s", queue)


def rows_changed(database):
    """Updated or deleted in any table, system catalogs too, but for those that all databases share.
    Stop the server first: a connection reports its counts when it ends at the latest."""
    wait_until(lambda: not database.rows(
        "select from pg_stat_activity where datname = current_database() "
        "and application_name like 'pgque-amqp%'"), "the server's connections to end")
    return database.value("select sum(n_tup_upd + n_tup_del)::bigint from pg_stat_all_tables "
                          "join pg_class on oid = relid where not relisshared")
