"""pgque_amqp.ack: true in exactly one committed transaction for each message."""

import hmac
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import psycopg2
import pytest
from psycopg2 import errors
from psycopg2.extensions import parse_dsn

from backup.moving import between, move
from support import accounts, api, dumps, program
from support.database import LIBPQ_VARIABLES, Queries
from support.server import ROOT
from support.shovels import LOCAL, Shovel
from support.subscriber import rotate_every
from support.transactions import open_transaction
from support.waiting import wait_until

ON = {"x-pgque-receipts": True}
HEADER = "x-pgque-receipt"
LEVELS = ["read committed", "repeatable read", "serializable"]


def ack(session, message):
    return session.value("select pgque_amqp.ack(%s)", message.headers[HEADER])


def held(t, arguments=None, count=1):
    queue = t.queue(ON | (arguments or {}))
    t.put(queue, *map(str, range(count)))
    return queue, *t.hold(queue, count)


def dead_letters_to(target):
    return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target}


def is_saved_empty(database, queue):
    return database.value("select ready + unacked + delayed = 0 from pgque_amqp.depths where name = %s", queue)


def rotate_records(database, times):
    for _ in range(times):
        database.execute("update pgque_amqp.receipt_rotation set rotated_at = now() - period * 2")
        wait_until(lambda: database.value("select pgque_amqp._rotate_receipts()") is not None
                   and not database.value("select pgque_amqp._receipts_are_due()"), "a rotation")


@pytest.fixture
def db(shared_server, shared_database):
    return shared_database


@pytest.fixture
def begin(db):
    """Opens a transaction with no more than the reader's role, and takes its snapshot."""
    with ExitStack() as stack:
        def make(level="read committed"):
            session = stack.enter_context(closing(Queries(db.conninfo)))
            session.execute(f"set role {db.engine}_reader")
            session.execute(f"begin isolation level {level}; select 1")
            return session
        yield make


def test_a_commit_settles_and_frees_prefetch_and_the_tag_stays_harmless(t, db):
    queue = t.queue(ON)
    t.put(queue, "a", "b", "c")
    t.ch.consume(queue, prefetch=1)
    messages = []
    for _ in range(3):
        messages.append(t.ch.delivery())
        assert [ack(db, messages[-1]), ack(db, messages[-1])] == [True, False]
    t.counts(queue)
    t.ch.ack(messages[0])
    t.ch.nack(messages[1], requeue=True)
    t.ch.nack(messages[2], requeue=True, multiple=True)
    assert t.counts(queue) == (0, 1)
    wait_until(lambda: is_saved_empty(db, queue))


@pytest.mark.parametrize("requeue", [True, False])
def test_a_nack_just_after_the_commit_neither_repeats_nor_dead_letters(t, db, requeue):
    dead = t.queue()
    queue, *messages = held(t, dead_letters_to(dead), 10)
    for message in messages:
        assert ack(db, message)
        t.ch.nack(message, requeue)
    t.holds(queue)
    wait_until(lambda: is_saved_empty(db, queue))
    t.holds(dead)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_the_second_of_two_waits_and_wins_only_after_a_rollback(t, db, begin, level, ending):
    queue, first = held(t)
    one, other = begin(level), begin(level)
    assert ack(one, first)
    t.ch.nack(first, requeue=True)
    (second,) = t.hold(queue, 1)
    pid = other.value("select pg_backend_pid()")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ack, other, second)
        wait_until(lambda: db.value("select pg_blocking_pids(%s)", pid))
        one.execute(ending)
        assert answer.result() == (ending == "rollback")
    other.execute("commit")
    assert not ack(db, first)


def test_a_savepoint_counts_like_a_transaction(t, begin):
    queue, undone, kept = held(t, count=2)
    session = begin()
    session.execute("savepoint a")
    assert ack(session, undone)
    session.execute("rollback to a")
    assert ack(session, kept)
    session.execute("release a; commit")
    t.ch.nack(kept, requeue=True, multiple=True)
    t.holds(queue, "0")


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_an_open_transaction_holds_back_its_own_dead_letter_and_nothing_else(t, db, begin, ending):
    dead = t.queue()
    queue, first, second = held(t, dead_letters_to(dead), 2)
    session = begin()
    assert ack(session, first)
    t.ch.nack(second, requeue=False, multiple=True)
    letter = t.take(dead)
    assert letter.text == "1" and HEADER not in letter.headers and not ack(db, second)
    session.execute(ending)
    if ending == "rollback":
        assert t.take(dead).text == "0" and not ack(db, first)
    wait_until(lambda: is_saved_empty(db, queue))
    t.holds(dead)


def acked(t, queue, message):
    t.ch.ack(message)
    t.counts(queue)


def purged(t, queue, message):
    t.ch.nack(message, requeue=True)
    t.ch.call("queue.purge", queue=queue)
    t.counts(queue)


def pushed_out(t, queue, message):
    t.ch.nack(message, requeue=True)
    t.put(queue, "later")
    t.counts(queue)


def declared_again(t, queue, message):
    t.ch.call("queue.delete", queue=queue)
    t.put(t.queue(ON, queue), "later")


@pytest.mark.parametrize("leave", [acked, purged, pushed_out, declared_again])
def test_a_stale_receipt_is_never_true_even_for_an_old_snapshot(t, db, begin, leave):
    queue, message = held(t, {"x-max-length": 1})
    old = begin("repeatable read")
    leave(t, queue, message)
    assert not ack(db, message)
    try:
        assert not ack(old, message)
    except errors.SerializationFailure:
        pass


def test_a_snapshot_from_before_the_message_is_told_to_retry(t, db, begin):
    queue, _ = held(t)
    old = begin("repeatable read")
    t.put(queue, "later")
    (message,) = t.hold(queue, 1)
    with pytest.raises(errors.SerializationFailure):
        ack(old, message)
    assert ack(db, message)


def test_a_snapshot_stays_good_while_other_messages_and_queues_come_and_go(t, db, begin):
    queue, message, other = held(t, count=2)
    old = begin("serializable")
    acked(t, queue, other)
    held(t)
    wait_until(lambda: db.value("select unacked = 1 from pgque_amqp.depths where name = %s", queue))
    assert ack(old, message)


def test_rotation_frees_the_records_and_revives_no_receipt(t, db, begin):
    queue, done, raced = held(t, count=2)
    old, session = begin("repeatable read"), begin()
    assert ack(db, done) and ack(session, raced)
    rotate_records(db, 1)
    session.execute("commit")
    assert not ack(db, raced)
    wait_until(lambda: is_saved_empty(db, queue))
    rotate_records(db, 3)
    assert not db.rows("select from pgque_amqp.receipt join pgque_amqp.receipt_key on number = key_number "
                       "where pgque_name = %s", queue)
    assert not ack(db, done) and not ack(db, raced)
    with pytest.raises(errors.SerializationFailure):
        ack(old, done)


@contextmanager
def amid_a_rotation(database):
    with open_transaction(database) as rows:
        [(number,)] = rows("select number from pgque_amqp.receipt_rotation for key share")
        rows(f"lock table pgque_amqp.receipt_{(number + 2) % 3}; select")
        yield


def test_a_new_queue_does_not_wait_for_a_rotation_of_the_records(t, db):
    held(t)
    with amid_a_rotation(db):
        _, message = held(t)
        assert [ack(db, message), ack(db, message)] == [True, False]


@pytest.fixture
def unread(server, database, amqp):
    """A queue with no server, and a delivery that its saved cursor has yet to read, as after a crash."""
    queue, _ = held(amqp(server))
    server.stop()
    database.execute("select pgque_amqp.publish('', %s, 'unread'::text)", queue)
    [(text, secret)] = database.rows(
        f"select concat_ws('.', number, ev_id, ev_txid), secret from pgque_amqp.receipt_key, {database.event_table(queue)} "
        "where pgque_name = %s order by ev_id desc limit 1", queue)
    mac = hmac.new(bytes(secret), text.encode(), "sha256").hexdigest()[:32]
    return queue, SimpleNamespace(headers={HEADER: f"{text}.{mac}"})


def amid(database, work, statements, *parameters):
    """`work` gets a session. The statements run before it, and commit when it waits for them."""
    with closing(Queries(database.conninfo)) as session, ThreadPoolExecutor() as pool:
        pid = session.value("select pg_backend_pid()")
        with open_transaction(database) as rows:
            rows(statements, *parameters)
            answer = pool.submit(work, session)
            wait_until(lambda: answer.done() or database.value("select pg_blocking_pids(%s)", pid))
        return answer.result()


def amid_a_truncation(database, queue, work):
    """The first snapshot of `work` lacks the copies of the events that are truncated."""
    table = database.event_table(queue)
    return amid(database, work, "set local session_replication_role = replica; "
                f"create temp table kept as table {table}; truncate {table}; insert into {table}_0 table kept; select")


def test_a_message_is_booked_while_its_table_is_emptied(database, unread):
    queue, message = unread
    assert amid_a_truncation(database, queue, lambda session: ack(session, message))


def test_a_booking_outlasts_rotations_while_its_table_is_emptied(database, unread):
    queue, message = unread
    assert ack(database, message)
    for _ in range(3):
        amid_a_truncation(database, queue, lambda session: rotate_records(session, 1))
    assert not ack(database, message)


def test_a_receipt_is_false_if_its_queue_is_deleted_during_the_search(database, unread):
    queue, message = unread
    deletion = ("select pgque_amqp._delete_queue(vhost, name) from pgque_amqp.queue where pgque_name = %s; "
                "select pgque.drop_queue(%s, true)")
    assert amid(database, lambda session: ack(session, message), deletion, queue, queue) is False


@pytest.mark.parametrize("obstacle", ["drop table {} cascade", "lock table pgque_amqp.receipt in share mode"],
                         ids=["search", "record"])
def test_a_receipt_is_not_false_if_its_vhost_leaves_during_the_call(database, unread, obstacle):
    queue, message = unread
    leaving = (f"{obstacle.format(database.event_table(queue))}; update pgque_amqp.vhost set database = 'dbname=own'; "
               "select pgque_amqp._delete_moved_rows('/', '{vhost,clock_step,key_rotation,receipt_rotation}')")
    with pytest.raises(errors.UndefinedObject, match="has a database of its own"):
        amid(database, lambda session: ack(session, message), leaving)


def test_a_receipt_is_not_false_merely_because_its_queue_lost_its_tables(database, unread):
    queue, message = unread
    database.execute("select pgque.drop_queue(%s, true)", queue)
    with pytest.raises(errors.UndefinedObject):
        ack(database, message)


def test_a_queue_without_tables_keeps_its_records_and_stops_no_rotation(database, unread):
    queue, message = unread
    assert ack(database, message)
    database.execute("select pgque.drop_queue(%s, true)", queue)
    rotate_records(database, 3)
    assert database.rows("select from pgque_amqp.receipt")


def test_removals_and_other_servers_do_not_wait_for_a_rotation_of_the_records(database, unread):
    queue, message = unread
    assert ack(database, message)
    booked = int(message.headers[HEADER].split(".")[1])
    database.execute("update pgque_amqp.receipt_rotation set rotated_at = now() - period * 2; set lock_timeout = '1s'")
    with amid_a_rotation(database):
        for _ in range(10):  # past the fifth, a generic plan may be chosen
            assert database.value("select pgque_amqp._receipts_are_due()")
            database.execute("select pgque_amqp._revoke_removed(%s, %s)", queue, [booked - 1])
            with pytest.raises(errors.ObjectNotInPrerequisiteState):
                database.execute("select pgque_amqp._revoke_removed(%s, %s)", queue, [booked])


def test_a_rotation_of_the_records_keeps_no_lock_on_a_queue(t, db):
    """Or a thousand queues would fill the lock table."""
    _, message, _ = held(t, count=2)
    assert ack(db, message)

    def locks_after_a_rotation():
        with open_transaction(db) as rows:
            rows("update pgque_amqp.receipt_rotation set rotated_at = now() - period * 2; select pgque_amqp._rotate_receipts()")
            return rows("select from pgque_amqp.receipt_rotation where rotated_at = now()") and [
                name for name, in rows("select relation::regclass::text from pg_locks where pid = pg_backend_pid()")]

    assert [name for name in wait_until(locks_after_a_rotation) if ".event_" in str(name)] == []


def test_a_receipt_outlasts_copying_forward(t, db):
    queue, message = held(t)
    rotate_every(db, queue, "100 ms")
    txid = int(message.headers[HEADER].split(".")[2])
    wait_until(lambda: t.put(queue, "traffic") or t.drain(queue) and db.value(
        "select oldest_txid > %s from pgque_amqp.cursor where pgque_name = %s", txid, queue), "a copy")
    assert [ack(db, message), ack(db, message)] == [True, False]
    wait_until(lambda: is_saved_empty(db, queue))


def test_a_message_that_waits_for_a_retry_can_be_booked(t, db):
    queue, booked, other = held(t, {"x-delayed-retry-type": "all", "x-delayed-retry-min": 400}, 2)
    t.ch.nack(other, requeue=True, multiple=True)
    wait_until(lambda: db.value("select delayed = 2 from pgque_amqp.depths where name = %s", queue), interval=0.005)
    assert ack(db, booked)
    assert t.take(queue, no_ack=False).text == "1"
    assert ack(db, other)
    t.holds(queue)


def test_no_record_takes_a_message_of_a_pgque_queue_that_was_dropped_and_made_again(t, db):
    queue, *messages = held(t, count=10)
    assert all(ack(db, message) for message in messages)
    wait_until(lambda: t.counts(queue) and is_saved_empty(db, queue))
    db.execute("select pgque.drop_queue(%s, true)", queue)
    wait_until(lambda: db.rows("select from pgque.queue where queue_name = %s", queue), "the queue to be made again")
    t.put(queue, "new")
    assert ack(db, t.take(queue, no_ack=False))


def test_no_receipt_can_be_forged_or_passed_on(t, db, begin):
    queue, message, other = held(t, count=2)
    number, _, txid, mac = message.headers[HEADER].split(".")
    assert not db.value("select pgque_amqp.ack(%s)", ".".join([number, other.headers[HEADER].split(".")[1], txid, mac]))
    for garbage, error in ("", errors.InvalidParameterValue), (None, errors.NullValueNotAllowed):
        with pytest.raises(error):
            db.value("select pgque_amqp.ack(%s)", garbage)
    with pytest.raises(errors.InsufficientPrivilege):
        begin().rows("select secret from pgque_amqp.receipt_key")
    t.put(queue, "passed on", headers=dict(message.headers))
    assert not ack(db, t.take(queue, no_ack=True))
    assert ack(db, message)


def test_only_a_queue_that_has_given_receipts_drops_a_publishers_header(t, shared_server):
    plain, former = t.queue(), t.queue()
    api.set_policy(shared_server, "receipts", f"^{former}$", {"pgque-receipts": True})
    api.delete_policy(shared_server, "receipts")
    for queue in plain, former:
        t.put(queue, "a", headers={HEADER: "mine"})
    assert t.take(former).headers == {}
    assert t.take(plain).headers == {HEADER: "mine"}


@pytest.mark.parametrize("is_local", [True, False])
def test_a_shovel_leaves_its_receipt_behind(t, shared_server, is_local):
    source, target = t.queue(ON), t.queue()
    t.put(source, "a", headers={"other": "kept"})
    with Shovel(shared_server, src_uri=LOCAL if is_local else shared_server.url, src_queue=source, dest_queue=target):
        assert t.take(target).headers == {"other": "kept"}


def test_a_get_over_http_shows_a_valid_receipt(t, db, shared_server):
    queue = t.queue(ON)
    t.put(queue, "a")
    _, (message,) = api.call(shared_server, "POST", f"/api/queues/%2f/{queue}/get",
                             {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"})
    assert db.value("select pgque_amqp.ack(%s)", message["properties"]["headers"][HEADER])
    t.holds(queue)


@pytest.mark.parametrize("arguments, flags", [
    ({}, {"durable": False}), ({}, {"exclusive": True}), ({"x-queue-type": "stream"}, {}),
    ({"x-pgque-mode": "shared"}, {}), ({"x-pgque-receipts": "yes"}, {})])
def test_queues_that_cannot_give_receipts_refuse_the_argument(t, arguments, flags):
    t.refuses(406, "queue.declare", **t.declaration(t.name(), ON | arguments, **flags))


def restored(source, stack, template):
    copy = stack.enter_context(template.empty())
    dumps.restore(dumps.dump(source), copy)
    program.run("repair", "--database", copy.conninfo).check_returncode()
    return copy


def test_receipts_hold_when_another_vhost_moves_out(server, database, template, amqp):
    accounts.change(server, "PUT", "vhosts", "leaving")
    _, booked, unbooked = held(amqp(server), count=2)
    assert ack(database, booked)
    server.stop()
    with template.clone() as target:
        move(*between(database, target), "--vhost", "leaving")
    assert [ack(database, booked), ack(database, unbooked)] == [False, True]


def moved(source, stack, template):
    copy = stack.enter_context(template.clone())
    move(*between(source, copy))
    return copy


@pytest.mark.parametrize("carry", [restored, moved])
def test_bookings_outlast_a_kill_a_removed_policy_and_a_new_database(
        server, database, template, make_server, amqp, carry):
    t = amqp(server)
    t.put(t.queue(name="orders"), *"abcde")
    api.set_policy(server, "receipts", "^orders$", {"pgque-receipts": True})
    a, b, c, d, _ = t.hold("orders", 5)
    api.delete_policy(server, "receipts")
    assert ack(database, a)
    server.kill()
    wait_until(lambda: not database.rows("select from pg_stat_activity where datname = current_database() "
                                         "and application_name like 'pgque-amqp%%'"), "its backends to end")
    assert ack(database, b)
    rotate_records(database, 4)
    assert not ack(database, a) and not ack(database, b)
    with ExitStack() as stack:
        copy = carry(database, stack, template)
        assert ack(copy, c)
        rotate_records(copy, 4)
        assert not ack(copy, b) and not ack(copy, c)
        t = amqp(stack.enter_context(make_server(conninfo=copy.conninfo)).start())
        assert t.counts("orders") == (2, 0)
        assert ack(copy, d)
        t.holds("orders", "e")


@pytest.mark.parametrize("command", [["perl", "book_orders.pl"], [sys.executable, "book_orders.py"]],
                         ids=["perl", "python"])
def test_the_manuals_examples_book_each_order_once(t, db, shared_server, command):
    db.execute(f"create table if not exists booking (body text); truncate booking; "
               f"grant insert on booking to {db.engine}_reader")
    t.put(t.queue(ON, "orders"), *"abc")
    environment = os.environ | {"AMQP_HOST": shared_server.host, "AMQP_PORT": str(shared_server.port),
                                "AMQP_URL": shared_server.url, "DATABASE_URL": db.conninfo,
                                "PGOPTIONS": f"-c role={db.engine}_reader"}
    environment |= {LIBPQ_VARIABLES[key]: value for key, value in parse_dsn(db.conninfo).items()}
    with closing(psycopg2.connect(db.conninfo)) as rival, ExitStack() as stack:
        (first,) = t.hold("orders", 1)
        rival.cursor().execute("insert into booking select 'a' where pgque_amqp.ack(%s)", [first.headers[HEADER]])
        t.ch.nack(first, requeue=True)
        process = stack.enter_context(subprocess.Popen(command, cwd=ROOT / "docs" / "examples", env=environment))
        stack.callback(process.kill)
        wait_until(lambda: db.rows("select from pg_stat_activity where %s = any (pg_blocking_pids(pid)) "
                                   "and query like '%%pgque_amqp.ack%%'", rival.get_backend_pid()), "the race")
        rival.commit()
        wait_until(lambda: len(db.rows("table booking")) >= 3, "the bookings")
        assert db.column("select body from booking order by body") == ["a", "b", "c"]
    t.ch.call("queue.delete", queue="orders")
