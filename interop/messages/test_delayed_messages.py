"""Listing and cancelling the messages that wait at a delayed exchange."""

import json
from base64 import b64encode
from datetime import datetime, timedelta
from urllib.request import Request, urlopen

from support import accounts, api
from support.program import run
from support.waiting import PATIENCE, wait_until

HOUR_MS = 3_600_000


def delaying(t):
    exchange = t.exchange("x-delayed-message", arguments={"x-delayed-type": "fanout"})
    return exchange, t.bound(exchange)


def delay(t, exchange, body, ms=HOUR_MS, key="", **headers):
    t.send(exchange, key, body, headers={"x-delay": ms} | headers)


def path(exchange, rest=""):
    return f"/api/pgque/exchanges/%2f/{exchange}/messages{rest}"


def listed(server, exchange, query=""):
    status, messages = api.call(server, "GET", path(exchange, query))
    assert status == 200, messages
    return messages


def texts(server, exchange, query=""):
    return [each["body_text"] for each in listed(server, exchange, query)]


def remove(server, exchange, body, **login):
    return api.call(server, "POST", path(exchange, "/remove"), body, **login)


def test_they_are_listed_by_due_time_and_filtered(t, shared_server, shared_database):
    (exchange, _), (other, _) = delaying(t), delaying(t)
    delay(t, exchange, "late", 3 * HOUR_MS, "a", order=42)
    delay(t, other, "other")
    delay(t, exchange, "soon", HOUR_MS, "b")
    delay(t, exchange, "middle", 2 * HOUR_MS, "a")
    soon, middle, late = listed(shared_server, exchange)
    assert soon | {"id": 0, "published_at": 0, "due_at": 0, "properties": soon["properties"]["headers"]} == {
        "id": 0, "state": "waiting", "published_at": 0, "due_at": 0, "deliveries": 0, "exchange": exchange,
        "routing_key": "b", "properties": {"x-delay": HOUR_MS}, "body": "c29vbg==", "body_text": "soon",
        "body_bytes": 4, "body_truncated": False}
    due, published = (datetime.fromisoformat(soon[key]) for key in ("due_at", "published_at"))
    assert due - published == timedelta(hours=1)
    for query, expected in {
            "count=2": ["soon", "middle"], f"after={middle['id']}": ["late"], "contains=dd": ["middle"],
            "routing_key=a": ["middle", "late"], "header=order=42": ["late"], "state=ready": [],
            "until=2001-01-01": [], "since=2001-01-01&count=1": ["soon"]}.items():
        assert texts(shared_server, exchange, f"?{query}") == expected, query
    after = api.exchange(shared_server, "GET", path(exchange, "?count=2"))[0].headers["X-Pgque-After"]
    assert shared_database.rows("select id, body_text, routing_key, published_at, due_at "
                                "from pgque_amqp.delayed_messages(%s) limit 1", exchange) == [
        (soon["id"], "soon", "b", published, due)]
    assert remove(shared_server, exchange, {"ids": [middle["id"]]})[1]["removed"] == 1
    assert listed(shared_server, exchange, f"?after={after}") == [late]


def test_text_is_cut_between_characters(t, shared_server):
    exchange, _ = delaying(t)
    delay(t, exchange, "語" * 30_000)
    for query, start in ("", "語" * 21845), ("?body_bytes=8", "語語"), ("?body_bytes=1", ""):
        assert [each["body_text"] for each in listed(shared_server, exchange, query)] == [start]


def test_a_large_binary_body_comes_whole(t, shared_server):
    exchange, _ = delaying(t)
    body = bytes(range(256)) * 5000
    delay(t, exchange, body)
    message, = listed(shared_server, exchange)
    assert (message["body_text"], message["body_bytes"], message["body_truncated"]) == (None, len(body), True)
    request = Request(shared_server.http_url + path(exchange, f"/{message['id']}/body"),
                      headers={"Authorization": "Basic " + b64encode(b"guest:guest").decode()})
    with urlopen(request, timeout=PATIENCE) as reply:
        assert reply.read() == body
    assert api.call(shared_server, "GET", path(exchange, "/1/body"))[0] == 404


def test_many_are_paged_and_removed_and_the_count_follows(t, shared_server, shared_database):
    exchange, _ = delaying(t)
    bodies = [f"n{number}" for number in range(1100)]
    t.send(exchange, "", *bodies, "kept", headers={"x-delay": HOUR_MS})
    assert texts(shared_server, exchange, "?count=450") == bodies[:450]
    assert shared_database.column("select body_text from pgque_amqp.delayed_messages(%s)", exchange) == [*bodies, "kept"]
    assert remove(shared_server, exchange, {"filter": {"contains": "n"}}) == (200, {"removed": 1100, "left": {}})
    assert api.call(shared_server, "GET", f"/api/exchanges/%2f/{exchange}")[1]["messages_delayed"] == 1
    flags = exchange, "--exchange", "--url", shared_server.http_url
    kept, = json.loads(run("messages", "list", *flags, "--json").stdout)
    assert run("messages", "body", *flags, str(kept["id"])).stdout == "kept"
    assert run("messages", "remove", *flags, str(kept["id"])).stdout == "removed 1\n"
    assert remove(shared_server, exchange, {"ids": [kept["id"]]}) == (
        200, {"removed": 0, "left": {"not_found": {"count": 1, "ids": [kept["id"]]}}})


def test_a_cancel_that_commits_after_the_fetch_keeps_the_message_back(t, shared_server, shared_database):
    exchange, durable = delaying(t)
    transient = t.queue(durable=False)
    t.bind(transient, exchange)
    t.send(exchange, "", "cancelled", "kept", headers={"x-delay": 2000})
    cancelled, _ = [each["id"] for each in listed(shared_server, exchange)]
    with shared_database.connect().cursor() as cursor:
        cursor.execute("begin")
        cursor.execute("select pgque_amqp.cancel_delayed(%s, %s)", (exchange, [cancelled, 1]))
        assert cursor.fetchall() == [(cancelled,)]
        assert remove(shared_server, exchange, {"ids": [cancelled]})[1]["removed"] == 0
        wait_until(lambda: shared_database.rows(
            "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock' "
            "and query like '%%_release(%%'"), "the release to wait", interval=0.005)
        cursor.execute("commit")
    assert [t.take(queue).body for queue in (durable, transient)] == [b"kept", b"kept"]


def test_refusals_change_nothing(t, shared_server):
    exchange, _ = delaying(t)
    delay(t, exchange, "kept")
    for body in {}, {"all": False}, {"id": 1}, {"ids": ["x"]}, {"all": True, "contains": "k"}:
        assert remove(shared_server, exchange, body)[0] == 400
    for rest in "?after=x", "?after=1.", "?count=0", "/x/body":
        assert api.call(shared_server, "GET", path(exchange, rest))[0] == 400
    assert api.call(shared_server, "GET", path("none"))[0] == 404
    user = accounts.add_user(shared_server, tags="management")
    login = {"login": f"{user}:{accounts.PASSWORD}"}
    for read, write, status in ("", ".*", 401), (".*", "", 200):
        accounts.permit(shared_server, user, read=read, write=write)
        assert api.call(shared_server, "GET", path(exchange), **login)[0] == status
        assert remove(shared_server, exchange, {"all": True}, **login)[0] == 401
    assert texts(shared_server, exchange) == ["kept"]
