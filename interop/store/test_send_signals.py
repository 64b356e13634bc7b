"""Idle queues are not read at each of an application's commits, and what SQL sends still arrives."""

import time

from support.application import committing
from support.waiting import wait_until

QUEUES = 160
SIGNALS = 16


def record_reads(database):
    database.execute("""
        create unlogged table public.reads (oids bigint[]);
        alter function pgque_amqp._last_ids rename to _real_last_ids;
        create function pgque_amqp._last_ids(
            text[], bigint[], out last_ids bigint[], out oids bigint[], out signals bigint[])
        language sql as 'insert into public.reads values ($2); select * from pgque_amqp._real_last_ids($1, $2)'""")


def triggers(database):
    return database.value("select count(*) from pg_trigger where tgname = 'pgque_amqp_signal'")


def test_only_the_queues_of_a_changed_signal_are_read(server, database, amqp):
    t = amqp(server)
    database.execute("select pgque.create_queue('theirs')")
    t.ch.call("queue.declare", queue="theirs", durable=True)
    queues = [t.queue() for _ in range(QUEUES)]
    for queue in "theirs", *queues[:4]:
        t.ch.consume(queue, no_ack=True)
    assert triggers(database) == 0, "nobody else commits, so inserts need not pay for them"

    def arrives(queue, statement="select pgque.send(%s, 'sent'::text)"):
        database.execute(statement, queue)
        assert t.ch.delivery().text == "sent"

    with committing(database):
        wait_until(lambda: triggers(database) == 3 * QUEUES, "a trigger on each table that the server made")
        record_reads(database)
        wait_until(lambda: database.value("select count(*) from reads where cardinality(oids) = 1") > 3,
                   "reads of the application's queue alone")
        began = time.monotonic()
        database.execute("delete from reads")
        wait_until(lambda: database.value("select count(*) from reads") > 30, "some polls")
        beside_theirs = database.value("select sum(cardinality(oids) - 1) from reads")
        assert beside_theirs <= 500 * (time.monotonic() - began) + 2 * QUEUES, "more than the sweep reads"

        arrives(queues[0])
        assert database.value("select count(*) from reads where cardinality(oids) = %s", QUEUES // SIGNALS + 1)
        arrives(queues[1], "select pgque.send_batch(%s, array['sent'])")
        arrives("theirs")

        sender = database.connect().cursor()
        sender.execute("begin; select pgque.send(%s, 'late'::text)", (queues[2],))
        arrives(queues[2])
        sender.execute("commit")
        assert t.ch.delivery().text == "late"

        t.ch.call("queue.delete", queue="theirs")
        wait_until(lambda: database.rows("select from pg_stat_activity where datname = current_database() "
                                         "and wait_event = 'PgSleep' and query ~ '_await_signals'"), "a wait for signals")
        assert t.ch.expect("basic.cancel")
        arrives(queues[0])

        database.execute(f"drop trigger pgque_amqp_signal on {database.event_table(queues[3])}_0")
        arrives(queues[3])
    arrives(queues[1], "begin; set local session_replication_role = replica; "
                       "select pgque.send(%s, 'sent'::text); commit")
