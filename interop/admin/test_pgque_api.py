"""/api/pgque, and the commands `status` and `dlq` that use it."""

import json
import re
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.request import Request, urlopen

import pytest

from support import accounts, api
from support.letters import make_dead_letters
from support.program import refusal, run
from support.server import Server
from support.subscriber import Subscriber, Worker, rotate_every
from support.waiting import PATIENCE, wait_until


@pytest.fixture
def database(shared_database):
    return shared_database


def report(server, queue):
    status, found = api.call(server, "GET", f"/api/pgque/queues/%2f/{queue}")
    assert status == 200, found
    return found


def letters(server, queue, rest="", body=None, **login):
    return api.call(server, "GET" if body is None else "POST",
                    f"/api/pgque/queues/%2f/{queue}/dead-letters{rest}", body, **login)


def command(server, *words):
    result = run(*words, "--url", server.http_url)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout) if "--json" in words else result.stdout


def test_an_unused_queue_has_nothing_to_report(t, shared_server):
    queue = t.queue()
    expected = {"vhost": "/", "name": queue, "pgque_name": queue, "mode": "own", "table_bytes": 0,
                "rotation_blocked_by": None, "dead_letters": 0, "subscribers": []}
    assert report(shared_server, queue) == expected
    for path in "/api/pgque/queues", "/api/pgque/queues/%2f":
        assert expected in api.call(shared_server, "GET", path)[1]


def test_a_subscriber_that_is_behind_lags_and_blocks_rotation(t, shared_server, database):
    queue = t.queue({"x-pgque-mode": "sql-only"})
    subscriber = Subscriber(database, queue, "audit")
    rotate_every(database, queue, "100 ms")
    t.put(queue, "one", "two")
    wait_until(lambda: report(shared_server, queue)["rotation_blocked_by"] == {
        "cause": "subscriber", "subscribers": ["audit"]})
    found = report(shared_server, queue)
    audit, = found["subscribers"]
    assert audit["name"] == "audit" and audit["lag_seconds"] > 0
    assert audit["pending_events"] == 2
    assert found["table_bytes"] >= 8192

    def has_caught_up():
        subscriber.work()
        found = report(shared_server, queue)
        return not found["rotation_blocked_by"] and found["subscribers"][0]["lag_seconds"] == 0
    wait_until(has_caught_up)


def test_an_idle_worker_lags_with_its_group(t, shared_server, database):
    queue = t.queue({"x-pgque-mode": "shared"})
    Worker(database, queue)
    t.put(queue, "one")
    wait_until(lambda: [(each["name"], each["pending_events"] > 0) for each in
                        report(shared_server, queue)["subscribers"]] == [("amqp.worker", True)])


def test_dead_letters_are_listed_in_pages_and_replayed_once(t, shared_server, database):
    headers = {"large": [1e30], "n": 1}
    queue = make_dead_letters(t, database, b"\xff\0", "é" * 10001, "third", headers=headers)
    binary, long = letters(shared_server, queue, "?count=2")[1]
    assert binary | {"id": 0, "time": 0} == {
        "id": 0, "time": 0, "reason": "rejected", "consumer": "amqp", "exchange": "",
        "routing_key": queue, "properties": {"delivery_mode": 2, "headers": headers},
        "payload": "/wA=", "payload_encoding": "base64", "payload_bytes": 2, "truncated": False}
    assert (long["payload"], long["payload_bytes"], long["truncated"]) == ("é" * 10000, 20002, True)
    assert [each["payload"] for each in letters(shared_server, queue, f"?after={long['id']}")[1]] == ["third"]
    for expected in 1, 0:
        assert letters(shared_server, queue, "/replay", {"ids": [binary["id"]]}) == (200, {"replayed": expected})
    assert t.take(queue).body == b"\xff\0"
    assert report(shared_server, queue)["dead_letters"] == 2


def test_dead_letters_are_counted_and_given_as_ids_and_whole_bodies(t, shared_server, database):
    bodies = [bytes(range(256)) * 17_000, "語".encode() * 10_001, b""]
    queue, other = make_dead_letters(t, database, *bodies), t.queue()
    listed = letters(shared_server, queue)[1]
    ids = [each["id"] for each in listed]
    assert letters(shared_server, queue, "/ids") == (200, ids)
    assert letters(shared_server, queue, f"/ids?after={ids[0]}&count=1") == (200, ids[1:2])
    for letter, body in zip(ids, bodies, strict=True):
        request = Request(f"{shared_server.http_url}/api/pgque/queues/%2f/{queue}/dead-letters/{letter}/body",
                          headers={"Authorization": "Basic " + b64encode(b"guest:guest").decode()})
        with urlopen(request, timeout=PATIENCE) as reply:
            assert reply.read() == body
    assert letters(shared_server, other, f"/{ids[0]}/body")[0] == 404
    assert letters(shared_server, queue, "/first/body")[0] == 400
    counted = api.call(shared_server, "GET", "/api/pgque/dead-letters")[1]
    assert [each for each in counted if each["name"] in (queue, other)] == [
        {"vhost": "/", "name": queue, "dead_letters": 3, "newest": listed[-1]["time"], "consumers": ["amqp"]}]


def test_replaying_all_keeps_the_order_across_transactions(t, shared_server, database):
    bodies = [str(number) for number in range(1100)]
    queue = t.queue({"x-pgque-dead-letter": True})
    t.put(queue, *bodies, expiration="0")
    wait_until(lambda: report(shared_server, queue)["dead_letters"] == len(bodies))
    first = letters(shared_server, queue, "?count=1")[1][0]["id"]
    assert letters(shared_server, queue, "/replay", {"all": True}) == (200, {"replayed": len(bodies)})
    table = database.event_table(queue)
    assert database.column(f"select ev_data from {table} order by ev_id")[-len(bodies):] == bodies
    assert not database.rows("select from pgque.dead_letter where dl_id = %s", first)


def test_dead_letters_take_the_permissions_of_their_own_queue(t, shared_server, database):
    mine, other = make_dead_letters(t, database, "mine", "mine too"), make_dead_letters(t, database, "other")
    user = accounts.add_user(shared_server, tags="management")
    accounts.permit(shared_server, user, write="", read=f"^{mine}$")
    login = {"login": f"{user}:{accounts.PASSWORD}"}
    foreign = {"ids": [letters(shared_server, other)[1][0]["id"]]}
    assert letters(shared_server, other, **login)[0] == 401
    assert letters(shared_server, other, "/ids", **login)[0] == 401
    assert letters(shared_server, other, f"/{foreign['ids'][0]}/body", **login)[0] == 401
    assert letters(shared_server, other, "/purge", foreign, **login)[0] == 401
    assert letters(shared_server, mine, "/replay", {"all": True}, **login)[0] == 401
    assert letters(shared_server, mine, "/purge", foreign, **login) == (200, {"purged": 0})
    assert letters(shared_server, mine, "/purge", {"all": True}, **login) == (200, {"purged": 2})
    assert report(shared_server, other)["dead_letters"] == 1
    accounts.change(shared_server, "DELETE", "permissions", "/", user)
    assert api.call(shared_server, "GET", "/api/pgque/queues", **login) == (200, [])
    assert api.call(shared_server, "GET", "/api/pgque/dead-letters", **login) == (200, [])
    accounts.change(shared_server, "PUT", "users", user, tags="monitoring",
                    **accounts.rabbitmq_hash(accounts.PASSWORD))
    assert other in [each["name"] for each in api.call(shared_server, "GET", "/api/pgque/queues", **login)[1]]
    assert letters(shared_server, other, **login)[0] == 401


def test_unclear_requests_change_nothing(t, shared_server, database):
    queue = make_dead_letters(t, database, "kept")
    for body in {}, {"id": 1}, {"all": False}, {"ids": ["1"]}, {"all": True, "ids": []}:
        assert letters(shared_server, queue, "/purge", body)[0] == 400
    for query in "?count=0", "?count=1001", "?after=x":
        assert letters(shared_server, queue, query)[0] == 400
    assert letters(shared_server, "none")[0] == letters(shared_server, "none", "/purge", {"all": True})[0] == 404
    url = "--url", shared_server.http_url
    assert "ids or --all" in refusal(2, "dlq", "purge", queue, *url)
    assert "not a number" in refusal(2, "dlq", "purge", queue, "x", *url)
    assert "no durable queue none" in refusal(1, "dlq", "list", "none", *url)
    assert report(shared_server, queue)["dead_letters"] == 1


def test_the_dlq_commands(t, shared_server, database):
    queue = make_dead_letters(t, database, "\x1b[2J" + "x" * 100, "second", "third")
    first, second, _ = command(shared_server, "dlq", "list", queue, "--json")
    heading, row = command(shared_server, "dlq", "list", queue, "--count", "1").splitlines()
    assert heading.split()[:3] == ["id", "time", "reason"]
    assert row.split()[:3] == [str(first["id"]), first["time"], "rejected"]
    assert "\x1b" not in row and row.endswith("x...")
    assert command(shared_server, "dlq", "replay", queue, str(second["id"])) == "replayed 1\n"
    assert t.take(queue).text == "second"
    assert command(shared_server, "dlq", "purge", queue, "--all", "--json") == {"purged": 2}


def test_status_joins_the_broker_and_the_database(t, shared_server, database):
    durable, in_memory = make_dead_letters(t, database, "dead"), t.queue(durable=False)
    Subscriber(database, durable, "audit")
    t.put(durable, "one", "two")
    status = command(shared_server, "status", "--json")
    queues = {each["name"]: (each["mode"], each["ready"], each["dead_letters"]) for each in status["queues"]}
    assert (queues[durable], queues[in_memory]) == (("own", 2, 1), (None, 0, None))
    assert (durable, "audit") in [(each["queue"], each["name"]) for each in status["subscribers"]]
    assert [each["running"] for each in status["servers"]] == [True]
    rows = [line.split()[:7] for line in command(shared_server, "status", "--vhost", "/").splitlines()]
    assert ["/", durable, "own", "2", "0", "0", "1"] in rows


def test_a_question_that_waits_delays_no_message_and_fails_with_its_connection(template, amqp):
    waiting = "from pg_stat_activity where datname = current_database() and wait_event = 'relation' " \
              "and application_name = 'pgque-amqp inquirer'"
    with template.clone() as own, Server(own.conninfo) as server, ThreadPoolExecutor() as pool:
        t = amqp(server.start())
        queue = t.queue()
        with closing(own.connect()) as holder:
            holder.cursor().execute("begin; lock pgque.dead_letter")

            def ask():
                asked = pool.submit(letters, server, queue)
                wait_until(lambda: asked.done() or own.rows(f"select {waiting}"))
                return None if asked.done() else asked

            asked = ask()
            t.put(queue, "passes")
            assert t.take(queue).text == "passes"
            own.execute(f"select pg_terminate_backend(pid) {waiting}")
            assert asked.result()[0] == 503
            wait_until(ask, "a question on the new connection")
            server.stop()


def test_a_report_keeps_no_lock_on_any_queue(t, database):
    queue = t.queue()
    Subscriber(database, queue)
    t.put(queue, "one")
    with closing(database.connect()) as connection, connection.cursor() as cursor:
        cursor.execute("begin; select pgque_amqp._report_queues('/', null)")
        assert any(each["table_bytes"] for each in cursor.fetchone()[0])
        cursor.execute("select relation::regclass::text from pg_locks "
                       "where pid = pg_backend_pid() and relation is not null")
        locked = [name for name, in cursor.fetchall()]
    assert "pgque.dead_letter" in locked
    assert [name for name in locked if re.search(r"\d", name) and "." in name] == []
