"""Removing, moving and returning chosen messages, over HTTP, from SQL and from the command line."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import pytest

from backup.moving import between, move
from harness import marks
from support import accounts, api, program
from support.dumps import dump, restore
from support.messages import consume_all, fill, number_of
from support.metrics import metric
from support.relay import Relay
from support.subscriber import Subscriber, rotate_every
from support.waiting import wait_until

KINDS = {"durable": {}, "memory": {"durable": False}}
either_kind = pytest.mark.parametrize("kind", KINDS)
WAITS = {"x-delayed-retry-type": "all", "x-delayed-retry-min": 3_600_000}


def path_of(queue):
    return f"/api/pgque/queues/%2f/{queue}/messages"


def act(server, queue, verb, login="guest:guest", **body):
    return api.call(server, "POST", f"{path_of(queue)}/{verb}", body, login)


def ids_of(server, queue):
    """By body."""
    return {each["body_text"]: each["id"] for each in api.call(server, "GET", f"{path_of(queue)}?count=1000")[1]}


def left(**reasons):
    return {reason: {"count": len(ids), "ids": ids} for reason, ids in reasons.items()}


def outcome(database, request):
    return wait_until(lambda: database.value("select pgque_amqp.outcome(%s)", request), "an outcome")


@either_kind
def test_removal_leaves_the_unacked_and_keeps_order_and_flags(shared_server, t, kind):
    queue = t.queue(**KINDS[kind])
    t.put(queue, *"abcdef")
    ids = ids_of(shared_server, queue)
    held, *returned = t.hold(queue, 3)
    for message in returned:
        t.ch.reject(message, requeue=True)
    t.reaches(queue, 5)
    assert act(shared_server, queue, "remove", ids=[ids["a"], ids["b"], str(ids["e"]), 10**9]) == (
        200, {"removed": 2, "left": left(unacked=[ids["a"]], not_found=[10**9])})
    t.ch.reject(held, requeue=True)
    t.settles(queue, "a*", "c*", "d", "f")


@either_kind
@pytest.mark.parametrize("target_kind", KINDS)
def test_a_move_keeps_bytes_route_and_order(shared_server, t, kind, target_kind):
    source = t.queue({"x-max-priority": 2}, **KINDS[kind])
    target, exchange = t.queue(**KINDS[target_kind]), t.exchange("fanout")
    t.bind(source, exchange)
    t.put(target, "first")
    bodies = [b"\xff\0%d" % number + bytes(3000) for number in range(30)]
    for number, body in enumerate(bodies):
        t.send(exchange, "odd" if number % 2 else "even", body, priority=number % 3, headers={"n": number})
    assert act(shared_server, source, "move", to=target, filter={"routing_key": "odd"}) == (
        200, {"moved": 15, "left": {}})
    assert (t.counts(source)[0], t.counts(target)[0]) == (15, 16)
    in_order = sorted(range(30), key=lambda number: -(number % 3))
    assert [(each.exchange, each.routing_key, each.body, each.headers, each.redelivered)
            for each in t.drain(target)[1:]] == [
        (exchange, "odd", bodies[number], {"n": number}, False) for number in in_order if number % 2]
    assert [each.body for each in t.drain(source)] == [bodies[number] for number in in_order if not number % 2]


@either_kind
def test_messages_that_wait_for_a_retry_are_moved(shared_server, t, kind):
    source, target = t.queue(WAITS, **KINDS[kind]), t.queue()
    t.put(source, "a", "b", "c")
    t.ch.nack(t.hold(source, 2)[-1], requeue=True, multiple=True)
    t.counts(source)
    assert act(shared_server, source, "move", to=target, state="waiting", contains="b")[1]["moved"] == 1
    t.holds(target, "b")
    assert t.ch.call("queue.purge", queue=source).message_count == 2


@pytest.mark.parametrize("kind, limit", [
    ("durable", {"x-max-length": 3}), ("memory", {"x-max-length-bytes": 6}),
    ("durable", {"x-max-length": 3, "x-overflow": "reject-publish"})])
def test_what_does_not_fit_stays(shared_server, t, kind, limit):
    source, target = t.queue(), t.queue(limit, **KINDS[kind])
    t.put(source, "aa", "bb", "cc", "d")
    t.put(target, "zzz" if kind == "memory" else "z", *([] if kind == "memory" else ["y"]))
    ids = ids_of(shared_server, source)
    status, report = act(shared_server, source, "move", to=target, all=True)
    assert (status, report["moved"], report["left"]) == (409, 1, left(no_room=[ids["bb"], ids["cc"], ids["d"]]))
    t.holds(source, "bb", "cc", "d")
    t.holds(target, *(["zzz"] if kind == "memory" else ["z", "y"]), "aa")


@pytest.mark.parametrize("verb, limit", [("move", {"x-max-length": 2}), ("return", {"x-max-length-bytes": 2})])
def test_what_waits_for_workers_takes_up_a_shared_queues_room(shared_server, t, verb, limit):
    source, target = t.queue(), t.queue(limit | {"x-pgque-mode": "shared"})
    t.put(target, "z")
    t.put(source, "a", "b", headers={"x-death": [{"queue": target}]})
    status, report = act(shared_server, source, verb, all=True, **({"to": target} if verb == "move" else {}))
    assert (status, report["left"]) == (409, left(no_room=[ids_of(shared_server, source).get("b")]))
    t.reaches(target, 2)
    assert marks(t.take(target) for _ in range(2)) == ["z", "a"]  # each once a tick has put it into a batch


@either_kind
def test_dead_letters_return_to_their_own_queues_alone(shared_server, t, kind):
    letters, exchange = t.queue(**KINDS[kind]), t.exchange("fanout")
    dying = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": letters}
    queues = [t.bind(t.queue(dying, **flags), exchange) for flags in ({}, {"durable": False}, {})]
    bystander = t.bound(exchange)
    t.send(exchange, "key", "dead")
    for count, queue in enumerate(queues, 1):
        t.ch.reject(t.take(queue, no_ack=False), requeue=False)
        t.reaches(letters, count)
    t.ch.call("queue.delete", queue=queues.pop())
    t.put(letters, "alive")
    ids = ids_of(shared_server, letters)
    assert act(shared_server, letters, "return") == (
        200, {"returned": 2, "left": left(queue_gone=[ids["dead"]], no_x_death=[ids["alive"]])})
    for queue in queues:
        assert [(each.exchange, each.routing_key, each.text) for each in t.drain(queue)] == [(exchange, "key", "dead")]
    t.holds(bystander, "dead")
    t.holds(letters, "dead", "alive")


def test_what_is_unclear_is_refused(shared_server, t):
    queue, other = t.queue(), t.queue()
    t.put(queue, "kept")
    for verb, body in [("remove", {}), ("remove", {"filter": {}}), ("remove", {"all": False}), ("remove", {"id": 1}),
                       ("remove", {"ids": [1], "all": True}), ("remove", {"ids": [1.5]}), ("remove", {"filter": 1}),
                       ("remove", {"state": "done"}), ("remove", {"all": True, "to": other}), ("move", {"to": other}),
                       ("remove", {"contains": "k", "filter": {"contains": "e"}}), ("move", {"all": True}),
                       ("move", {"all": True, "to": queue}), ("return", {"filter": {"all": True}})]:
        assert act(shared_server, queue, verb, **body)[0] == 400, (verb, body)
    assert act(shared_server, queue, "move", all=True, to="absent")[0] == 404
    assert act(shared_server, "absent", "remove", all=True)[0] == 404
    assert act(shared_server, t.queue({"x-queue-type": "stream"}), "remove", all=True)[0] == 400
    assert act(shared_server, queue, "remove", ids=[]) == (200, {"removed": 0, "left": {}})
    t.holds(queue, "kept")


def test_permissions_are_those_of_reading_and_publishing(shared_server, t):
    queue, other = t.queue(), t.queue()
    user = accounts.add_user(shared_server, tags="management")
    for read, write, statuses in [("", ".*", (401, 401, 401)), (".*", "", (200, 401, 401)),
                                  (".*", "^amq.default$", (200, 200, 200))]:
        accounts.permit(shared_server, user, read=read, write=write)
        assert tuple(act(shared_server, queue, verb, f"{user}:{accounts.PASSWORD}", all=True, **more)[0]
                     for verb, more in [("remove", {}), ("move", {"to": other}), ("return", {})]) == statuses


def test_a_consumer_never_gets_a_message_that_is_moved(shared_server, t, amqp):
    source, target = t.queue(), t.queue()
    fill(t, source, range(2000))
    channel, consumed = amqp(shared_server).ch, []
    channel.consume(source, prefetch=5)
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(act, shared_server, source, "move", to=target, contains="7:")
        while 1999 not in consumed[-1:]:
            channel.ack(message := channel.delivery())
            consumed.append(number_of(message))
    moved = [number for number, _ in consume_all(t, target, moving.result()[1]["moved"])]
    assert sorted(consumed + moved) == list(range(2000)) and consumed == sorted(consumed)


def test_a_message_is_either_booked_or_moved(shared_database, shared_server, t):
    source, target = t.queue({"x-pgque-receipts": True}), t.queue()
    t.put(source, "a", "b")
    held = t.hold(source, 2)
    first, second = (message.headers["x-pgque-receipt"] for message in held)
    t.ch.nack(held[-1], requeue=True, multiple=True)
    t.reaches(source, 2)
    with closing(psycopg2.connect(shared_database.conninfo)) as consumer:
        consumer.cursor().execute("select pgque_amqp.ack(%s)", [first])
        assert act(shared_server, source, "move", to=target, all=True)[0] == 503
        consumer.commit()
    assert act(shared_server, source, "move", to=target, all=True) == (200, {"moved": 1, "left": {}})
    assert shared_database.value("select pgque_amqp.ack(%s)", second) is False
    t.holds(target, "b")
    t.holds(source)


def test_the_commands(shared_server, t):
    source, target, url = t.queue(), t.queue(), ("--url", shared_server.http_url)
    t.put(source, *"abc")
    first = ids_of(shared_server, source)["a"]
    assert program.run("messages", "remove", source, str(first), "0", *url).stdout == "removed 1\nleft 1, not_found: 0\n"
    moved = program.run("messages", "move", source, "--to", target, "--contains", "c", "--json", *url)
    assert json.loads(moved.stdout) == {"moved": 1, "left": {}}
    assert program.run("messages", "return", source, *url).stdout.startswith("returned 0\nleft 1, no_x_death: ")
    assert "--all" in program.refusal(2, "messages", "remove", source, *url)
    t.holds(source, "b")


@pytest.mark.parametrize("words, cause", [
    (["remove", "q", "--header", "tenant=acme", "--header", "kind"], "--header is given twice"),
    (["replay", "q", "--all", "--to", "caf\udce9"], "not UTF-8"),
])
def test_a_command_drops_none_of_its_flags(shared_server, words, cause):
    assert cause in program.refusal(2, "messages", *words, "--url", shared_server.http_url)


def test_a_request_from_sql_counts_only_if_it_commits(shared_database, shared_server, t):
    source, target = t.queue(), t.queue()
    t.put(source, *"abc")
    shared_database.execute("""begin; select pgque_amqp.remove_messages(%s, '{"all": true}'); rollback""", source)
    request = shared_database.value("""select pgque_amqp.move_messages(%s, %s, '{"contains": "b"}')""", source, target)
    assert outcome(shared_database, request) == {"moved": 1, "left": {}}
    t.holds(source, "a", "c")
    t.holds(target, "b")
    refused = shared_database.value("""select pgque_amqp.remove_messages(%s, '{"typo": 1}')""", source)
    assert "typo" in outcome(shared_database, refused)["reason"]
    with pytest.raises(psycopg2.errors.UndefinedObject):
        shared_database.execute("select pgque_amqp.return_messages('absent')")
    with pytest.raises(psycopg2.errors.InsufficientPrivilege, match="may not send"):
        shared_database.execute(f"set local role {shared_database.engine}_reader; "
                                "select pgque_amqp.return_messages(%s)", source)


def test_a_request_whose_failure_is_recorded_late_changes_nothing(shared_database, shared_server, t):
    """A second try may begin before the first one's failure has been written."""
    t.put(queue := t.queue(), "kept")
    with closing(psycopg2.connect(shared_database.conninfo)) as holder:
        holder.cursor().execute("lock table pgque_amqp.removed in share mode")
        request = shared_database.value("""select pgque_amqp.remove_messages(%s, '{"all": true}')""", queue)
        wait_until(lambda: shared_database.rows(
            "select from pg_locks where relation = 'pgque_amqp.removed'::regclass and not granted"), "the action")
        holder.cursor().execute("""select pgque_amqp._finish_request(%s, '{"error": "failed"}')""", [request])
        holder.commit()
    t.holds(queue, "kept")


def test_a_backlog_stays_right_through_a_lost_reply_a_kill_and_rotation(database, make_server, amqp):
    with Relay(database.conninfo) as relay:
        server = make_server(conninfo=relay.conninfo).start()
        t = amqp(server)
        source, target = t.queue(), t.queue()
        subscriber = Subscriber(database, source)
        fill(t, source, range(300))
        database.execute("select pgque.send(%s, n || ':') from generate_series(300, 2499) n", source)
        relay.cut_after = "commit"
        assert act(server, source, "move", to=target, contains="1:") == (200, {"moved": 250, "left": {}})
        assert relay.cut_after is None
        server.kill()
        depths = dict(database.rows("select name, ready from pgque_amqp.depths"))
        assert depths == {source: 2250, target: 250}
        request = database.value("""select pgque_amqp.remove_messages(%s, '{"contains": "0:"}')""", source)
        t = amqp(server.start())
        for queue, numbers in [(source, [n for n in range(2500) if n % 10 > 1]), (target, range(1, 2500, 10))]:
            assert [number for number, _ in consume_all(t, queue, len(numbers))] == list(numbers)
        assert outcome(database, request)["removed"] == 250
        assert len(subscriber.finishes(2500)) == 2500
        assert metric(server, "pgque_amqp_messages_lost_total") == 0
        database.execute("select pgque.unsubscribe(%s, 'app')", source)
        rotate_every(database, source, "10 ms")
        wait_until(lambda: not database.value("select count(*) from pgque_amqp.removed"), "the record to be freed")
        server.stop()


def test_removed_messages_stay_out_after_a_repair(database, server, template, amqp):
    t = amqp(server)
    queue = t.queue()
    fill(t, queue, range(500))
    assert act(server, queue, "remove", contains="3:")[1]["removed"] == 50
    with template.empty() as copy:
        restore(dump(database), copy)
        assert program.run("repair", "--database", copy.conninfo).returncode == 0
        assert copy.value("select count(*) from pgque_amqp.messages(%s)", queue) == 450


def test_requests_go_with_a_database_that_is_moved(database, server, make_server, template, amqp):
    t = amqp(server)
    t.put(queue := t.queue(), *"abc")
    assert act(server, queue, "remove", contains="a")[1]["removed"] == 1
    server.stop()
    removal = """select pgque_amqp.remove_messages(%s, '{"contains": "b"}')"""
    database.execute(removal, queue)
    with template.clone() as target:
        move(*between(database, target))
        with pytest.raises(psycopg2.Error, match="has moved to"):
            database.execute(removal, queue)
        moved = make_server(conninfo=target.conninfo).start()
        assert [each.text for each in amqp(moved).drain(queue)] == ["c"]
        moved.stop()
