"""A publish whose key a queue or exchange has taken is confirmed, and not stored again."""

import json
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from backup.moving import between, move
from support.accounts import change
from support.api import call, delete_policy, set_policy
from support.metrics import metric
from support.nodes import at, owner_of
from support.program import run
from support.relay import Relay

ONCE = {"x-pgque-deduplicate": "1h"}
FULL_AT_2 = ONCE | {"x-max-length": 2, "x-overflow": "reject-publish"}
BY_HEADER = {"x-message-deduplication": True}
PUBLISH = "select pgque_amqp.publish(%s, %s, %s::text, %s)"

both_kinds = pytest.mark.parametrize("kind", ["durable", "exclusive"])


def offer(t, exchange, key, *bodies, by="message_id"):
    """Publishes in one write. The first letter of a body is its key."""
    def properties(body):
        return {"message_id": body[0]} if by == "message_id" else {"headers": {by: body[0]}}
    first, t.published = t.published + 1, t.published + len(bodies)
    t.publisher.conn.write(b"".join(t.publisher.content(exchange, key, body, **properties(body)) for body in bodies))
    outcome = t.publisher.confirms(first, t.published)
    return [outcome[number] for number in sorted(outcome)]


def send(t, exchange, key, *bodies, by="message_id"):
    assert offer(t, exchange, key, *bodies, by=by) == ["ack"] * len(bodies)


def send_by_header(t, exchange, key, *bodies):
    send(t, exchange, key, *bodies, by="x-deduplication-header")


def sql_send(connection, queue, body, exchange="", **properties):
    cursor = connection.cursor()
    cursor.execute(PUBLISH, (exchange, queue, body, json.dumps(properties or {"message_id": body[0]})))
    return cursor.fetchone()[0]


def begin(database, level="read committed"):
    connection = database.connect()
    connection.cursor().execute(f"begin isolation level {level}; select 1")
    return connection


@both_kinds
def test_each_queue_takes_an_id_once_until_it_is_deleted(amqp, shared_server, kind):
    t = amqp(shared_server, kind)
    exchange, before = t.exchange("fanout"), metric(shared_server, "pgque_amqp_duplicates_total")
    early, plain = t.bind(t.queue(ONCE), exchange), t.bound(exchange)
    send(t, exchange, "", "a1", "b1", "a2")
    late = t.bind(t.queue(ONCE), exchange)
    send(t, exchange, "", "a3")
    t.put(early, "no id", "no id")
    t.holds(early, "a1", "b1", "no id", "no id")
    t.holds(plain, "a1", "b1", "a2", "a3")
    t.ch.call("queue.purge", queue=late)
    t.put(late, "a4", message_id="a", mandatory=True)
    t.holds(late)
    stats = call(shared_server, "GET", f"/api/queues/%2F/{early}")[1]["message_stats"]
    assert (stats["dedup"], stats["publish"]) == (2, 4)
    assert metric(shared_server, "pgque_amqp_duplicates_total") == before + 3
    t.ch.call("queue.delete", queue=late)
    send(t, "", t.queue(ONCE, late), "a5")
    t.holds(late, "a5")


def test_a_side_lane_commits_nothing_but_a_duplicate(t):
    queue, large = t.queue(ONCE), "a" * (2 << 20)
    for body in large, large, "b":
        send(t, "", queue, body)
    t.holds(queue, large, "b")


def test_large_batches(t):
    queue, ids = t.queue(ONCE), [chr(0x100 + number) for number in range(600)]
    send(t, "", queue, *ids[:400])
    send(t, "", queue, *ids[200:], *ids[500:])
    t.holds(queue, *ids)


@both_kinds
def test_a_full_queue_neither_refuses_a_duplicate_nor_makes_room_for_it(amqp, shared_server, kind):
    t = amqp(shared_server, kind)
    rejecting, dropping = t.queue(FULL_AT_2), t.queue(ONCE | {"x-max-length": 2})
    assert offer(t, "", rejecting, "a1", "a2", "b1", "c1", "b2") == ["ack", "ack", "ack", "nack", "ack"]
    t.holds(rejecting, "a1", "b1")
    send(t, "", rejecting, "c2")
    t.holds(rejecting, "c2")
    send(t, "", dropping, "a1", "b1", "a2", "b2")
    t.holds(dropping, "a1", "b1")


@both_kinds
def test_transactions(amqp, shared_server, kind):
    t = amqp(shared_server, kind)
    queue, other, channel = t.queue(FULL_AT_2), t.queue(exclusive=False, durable=True), t.channel()
    channel.call("tx.select")
    for end, bodies in ("tx.rollback", ["a0"]), ("tx.commit", ["a1", "a2", "b1", "b2"]), ("tx.commit", ["a3"]):
        for body in bodies:
            channel.conn.write(channel.content("", queue, body, message_id=body[0]) + channel.content("", other, body))
        channel.call(end)
    t.holds(queue, "a1", "b1")
    assert t.counts(other)[0] == 5


def test_delays_and_streams_are_deduplicated_and_dead_letters_are_not(t, shared_server, wait_until):
    stream = t.queue(ONCE | {"x-queue-type": "stream"})
    send(t, "", stream, "a1", "a2", "b1")
    t.reaches(stream, 2)
    work, pause = t.name(), t.name()
    t.queue(ONCE | {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": pause}, work)
    t.queue(ONCE | {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": work, "x-message-ttl": 1}, pause)
    t.bind(work, delaying := t.exchange(arguments={"x-delayed-exchange": True}))
    t.send(delaying, "", "a1", "a2", message_id="a", headers={"x-delay": 1})
    for _ in range(3):
        message = t.take(work, no_ack=False)
        assert message.body == b"a1"
        t.ch.send("basic.reject", delivery_tag=message.delivery_tag, requeue=False)
    t.put(work, "again", message_id="a", headers={"x-death": []})
    t.reaches(work, 2)


def test_a_policy_turns_it_on_and_off_for_sql_too(t, shared_server, shared_database):
    queue, sql = t.queue(), shared_database.connect()
    set_policy(shared_server, "once", f"^{queue}$", {"pgque-deduplicate": "1h"})
    send(t, "", queue, "a1")
    assert [sql_send(sql, queue, body) for body in ("a2", "b1", "b2")] == [1, 1, 1]
    send(t, "", queue, "b3")
    t.settles(queue, "a1", "b1")
    delete_policy(shared_server, "once")
    sql_send(sql, queue, "a3")
    t.settles(queue, "a3")
    for wrong in 60, "soon", "0s":
        t.refuses(406, "queue.declare", **t.declaration(t.name(), {"x-pgque-deduplicate": wrong}))


def test_an_open_transaction_holds_up_nobody_and_the_first_commit_wins(t, shared_database):
    queue = t.queue(ONCE)
    one, two, three = (begin(shared_database) for _ in range(3))
    old = begin(shared_database, "repeatable read")
    for connection, bodies in (one, ["a1", "b1", "b2", "c1"]), (two, ["c2", "b3"]), (three, ["d1"]), (old, ["a3"]):
        for body in bodies:
            sql_send(connection, queue, body)
    send(t, "", queue, "a2")
    for connection, end in (one, "commit"), (two, "commit"), (three, "rollback"):
        connection.cursor().execute(end)
    with pytest.raises(psycopg2.errors.SerializationFailure):
        old.cursor().execute("commit")
    t.settles(queue, "a2", "b1", "c1")
    send(t, "", queue, "d2", "c3")
    t.holds(queue, "d2")


@both_kinds
def test_a_queues_header_counts_while_its_message_is_there_or_by_the_cache(amqp, shared_server, kind):
    t = amqp(shared_server, kind)
    queue = t.queue(BY_HEADER)
    send_by_header(t, "", queue, "a1", "b1", "a2")
    assert t.take(queue).body == b"a1"
    send_by_header(t, "", queue, "a3", "b2")
    t.holds(queue, "b1", "a3")
    send_by_header(t, "", queue, "c1")
    t.ch.call("queue.purge", queue=queue)
    send_by_header(t, "", queue, "c2")
    t.holds(queue, "c2")
    cached = t.queue(BY_HEADER | {"x-cache-size": 2, "x-deduplication-header": "k"})
    send(t, "", cached, "a1", "b1", "a2", "c1", "b2", "a3", by="k")
    t.holds(cached, "a1", "b1", "c1", "a3")
    t.put(cached, "brief", "brief", headers={"k": 7, "x-cache-ttl": 0})
    t.put(cached, "kept", "kept", headers={"k": 7})
    t.holds(cached, "brief", "brief", "kept")


@both_kinds
@pytest.mark.parametrize("durable", [True, False])
def test_an_exchange_routes_a_key_once(amqp, shared_server, kind, durable):
    t = amqp(shared_server, kind)
    front, direct = t.exchange("fanout"), t.exchange(durable=durable, arguments=BY_HEADER)
    typed = t.exchange("x-message-deduplication", durable=durable, arguments={"x-cache-size": "9"})
    for source, destination in (front, typed), (typed, direct):
        t.ch.call("exchange.bind", source=source, destination=destination)
    everything, middle, last, aside = t.bound(front), t.bound(typed, "any"), t.bound(direct), t.bound(direct, "k")
    send_by_header(t, direct, "k", "a0")
    send_by_header(t, front, "", "a1", "b1", "b2")
    t.send(front, "", "plain")
    t.holds(everything, "a1", "b1", "b2", "plain")
    t.holds(middle, "a1", "b1", "plain")
    t.holds(last, "b1", "plain")
    t.holds(aside, "a0")


def test_sql_obeys_the_header(t, shared_database):
    exchange, sql = t.exchange("x-message-deduplication"), shared_database.connect()
    behind, queue = t.bound(exchange), t.queue(BY_HEADER)
    for body, key in ("a1", "a"), ("a2", "a"), ("n1", 7), ("b1", "b"):
        sql_send(sql, "", body, exchange, headers={"x-deduplication-header": key})
        sql_send(sql, queue, body, headers={"x-deduplication-header": key})
    t.put(queue, "n2", headers={"x-deduplication-header": 7})
    t.settles(behind, "a1", "n1", "b1")
    t.settles(queue, "a1", "n1", "b1")


def test_keys_outlast_a_kill_and_rotation_frees_the_dead_ones(server, amqp, database, wait_until):
    t = amqp(server)
    kept, brief = t.queue(ONCE), t.queue(BY_HEADER | {"x-cache-ttl": 0})
    send(t, "", kept, "a1")
    server.kill()
    for body in "a2", "b1", "b2":
        sql_send(database.connect(), kept, body)
    t = amqp(server.start())
    for _ in range(2):
        send_by_header(t, "", brief, *"0123456789")

    def rotated():
        database.execute("update pgque_amqp.key_rotation set checked_at = '2000-01-01'")
        return database.value("select count(*) from pgque_amqp.key_record") == 2
    wait_until(rotated, "rotation")
    send(t, "", kept, "a3", "b3", "c1")
    t.settles(kept, "a1*", "b1*", "c1")
    assert database.value("select count(*) from pgque_amqp.key_claim") == 0


def test_keys_outlast_lost_replies_and_a_move(template, database, make_server, amqp):
    with Relay(database.conninfo) as relay:
        server = make_server(conninfo=relay.conninfo).start()
        t = amqp(server)
        queue, exchange = t.queue(ONCE), t.exchange("x-message-deduplication")
        in_memory = t.bind(t.queue(durable=False), exchange)
        relay.cut_before = "commit"
        send(t, "", queue, "a1", "a2")
        relay.cut_after = "commit"
        send(t, "", queue, "b1", "b2")
        relay.cut_after = "commit"
        send_by_header(t, exchange, "", "x1", "x2")
        assert relay.cut_before is relay.cut_after is None
        t.holds(in_memory, "x1")
        server.stop()
    with template.clone() as target:
        move(*between(database, target))
        with make_server(conninfo=target.conninfo) as moved:
            t = amqp(moved.start())
            send(t, "", t.bind(queue, exchange), "a3", "b3", "c1")
            send_by_header(t, exchange, "", "x3")
            assert [message.body for message in t.drain(queue)] == [b"a1", b"b1", b"c1"]


def test_keys_outlast_the_end_of_an_operator_policy(make_server, amqp):
    spoils_freed_memory = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=1"}
    server = make_server(environment=spoils_freed_memory).start()
    t = amqp(server, "exclusive")
    queue = t.queue(BY_HEADER)
    set_policy(server, "header", queue, {"x-deduplication-header": "k"})
    change(server, "PUT", "operator-policies", "/", "bound", pattern=queue, definition={"max-length": 9})
    send(t, "", queue, "a1", by="k")
    change(server, "DELETE", "operator-policies", "/", "bound")
    send(t, "", queue, "a2", by="k")
    t.holds(queue, "a1")


def test_a_key_is_forgotten_while_a_rotation_copies_it(t, shared_database, wait_until):
    send_by_header(t, "", queue := t.queue(BY_HEADER), "a1")
    forget = ("select pgque_amqp._check_keys(vhost, queue, 'header', 0, 'f', uuid_send(key), '{0}', '{0}') "
              "from pgque_amqp.deduplication join pgque_amqp.key_record on scope = header_scope where queue = %s")
    rotation = shared_database.connect().cursor()
    rotation.execute("select pg_advisory_lock(pgque_amqp._lock('keys'), 1)")
    rotation.execute("update pgque_amqp.key_rotation set copied_blocks = 0, side = 1 - (select side from "
                     "pgque_amqp.key_record join pgque_amqp.deduplication on scope = header_scope where queue = %s "
                     "limit 1)", (queue,))
    rotation.execute("begin; select pgque_amqp._rotate_keys()")
    with ThreadPoolExecutor() as pool:
        forgetting = pool.submit(shared_database.connect().cursor().execute, forget, (queue,))
        wait_until(lambda: shared_database.rows("select from pg_stat_activity where datname = current_database() "
                                                "and wait_event = 'transactionid'"), "the two to meet")
        rotation.execute("commit; select pg_advisory_unlock_all()")
        forgetting.result()
    send_by_header(t, "", queue, "a2")
    t.holds(queue, "a1", "a2")


def test_keys_count_when_a_vhost_comes_back_to_its_server(template, make_server, amqp, wait_until):
    with template.clone() as own, make_server() as first:
        change(first.start(), "PUT", "vhosts", "shop", database=own.conninfo)
        t = amqp(at(first, "shop"))
        send(t, "", t.queue(ONCE, "orders"), "a1")
        t.conn.close()
        amqp(first).queue()  # a vhost with a client stays
        with make_server() as second:
            second.start()
            wait_until(lambda: owner_of("shop", first, second) is second, "the handover")
        send(t := amqp(at(first, "shop")), "", "orders", *["a2"] * 20)
        t.holds("orders", "a1")


def test_a_commit_that_cannot_take_its_duplicate_back_is_told_to_retry(t, shared_database):
    queue, late = t.queue(ONCE), begin(shared_database)
    shared_database.execute("create publication everything for all tables")
    try:
        sql_send(late, queue, "a1")
        sql_send(shared_database.connect(), queue, "a2")
        with pytest.raises(psycopg2.errors.SerializationFailure):
            late.cursor().execute("commit")
    finally:
        shared_database.execute("drop publication everything")
    t.settles(queue, "a2")


def test_repair_keeps_the_keys_and_drops_the_claims(server, database, amqp):
    queue = amqp(server).queue(ONCE)
    server.stop()
    sql_send(database.connect(), queue, "a1")
    database.execute("update pgque_amqp.server set known_txid = known_txid + 1e9")
    assert run("repair", "--database", database.conninfo).returncode == 0
    assert database.value("select count(*) from pgque_amqp.key_claim") == 0
    send(t := amqp(server.start()), "", queue, "a2", "b1")
    t.settles(queue, "a1", "b1")


def test_a_vhost_is_not_loaded_inside_the_transaction_of_a_check(server, make_server, database, amqp, wait_until):
    """Were that rolled back, the vhost would be served with no record of it, and a crash would flag no repeats."""
    t = amqp(server)
    queue = t.queue(ONCE)
    second = make_server().start()
    change(server, "PUT", "vhosts", "new")
    wait_until(lambda: owner_of("new", server, second) is second)
    database.execute("""
        create table public.checks (txid text);
        create table public.gate ();
        create function public.wait_at_gate() returns trigger language plpgsql as $$
        begin
            insert into public.checks values (pg_current_xact_id()::xid::text);
            while not exists (select from public.gate) loop perform pg_sleep(0.01); end loop;
            return null;
        end $$;
        create trigger waits after insert on pgque_amqp.key_record execute function public.wait_at_gate()""")
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(send, t, "", queue, "a")
        wait_until(lambda: database.rows("select from pg_stat_activity where datname = current_database() "
                                         "and wait_event = 'PgSleep' and query ~ '_check_keys'"), "the check")
        second.stop()
        wait_until(lambda: str(server.port) in str([each["node"] for each in call(server, "GET", "/api/vhosts")[1]
                                                    if each["name"] == "new"]), "the new owner")
        database.execute("insert into public.gate default values")
        sent.result()
    loaded_by = wait_until(lambda: database.column("select xmin::text from pgque_amqp.vhost where name = 'new' and running"))
    assert loaded_by != database.column("select txid from checks")
