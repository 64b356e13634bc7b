"""Listing, searching and downloading messages over HTTP and from the command line."""

import base64
import http.client
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone
from urllib.parse import urlencode

import psycopg2
import pytest

from support import accounts, api, drills, program
from support.nodes import at, owner_of
from support.server import BINARY, Server
from support.waiting import PATIENCE

STREAM = {"x-queue-type": "stream"}
KINDS = {"durable": {}, "memory": {"durable": False}, "quorum": {"arguments": {"x-queue-type": "quorum"}},
         "stream": {"arguments": STREAM}}
every_kind = pytest.mark.parametrize("kind", KINDS)
classic_kinds = pytest.mark.parametrize("kind", ["durable", "memory"])


def path_of(queue, vhost="%2f"):
    return f"/api/pgque/queues/{vhost}/{queue}/messages"


def page(server, path, login="guest:guest", **query):
    """The messages, and where to go on."""
    reply, messages = api.exchange(server, "GET", f"{path}?{urlencode(query)}", login=login)
    assert reply.status == 200, messages
    return messages, reply.getheader("X-Pgque-After")


def listed(server, queue, **query):
    return page(server, path_of(queue), **query)[0]


def texts(server, queue, **query):
    return [message["body_text"] for message in listed(server, queue, **query)]


def all_pages(server, path, **query):
    messages, after = page(server, path, **query)
    while after:
        more, after = page(server, path, after=after, **query)
        messages += more
    return messages


def download(server, path):
    with closing(http.client.HTTPConnection(server.host, server.http_port, PATIENCE)) as connection:
        connection.request("GET", path, headers={"Authorization": "Basic " + base64.b64encode(b"guest:guest").decode()})
        reply = connection.getresponse()
        return reply, reply.read()


def caught_up(channel):
    channel.call("basic.qos")


@every_kind
def test_a_message_has_one_form(t, shared_server, kind):
    queue = t.queue(**KINDS[kind])
    t.put(queue, "é", headers={"big": 2**63 - 1, "bytes": b"\xff"}, message_id="m")
    t.put(queue, b"\x00\xff")
    text, binary = listed(shared_server, queue)
    assert text.pop("id") < binary["id"]
    age = datetime.now(timezone.utc) - datetime.fromisoformat(text.pop("published_at"))
    assert abs(age) < timedelta(minutes=10)
    assert text.pop("properties").items() >= {
        "message_id": "m", "headers": {"big": 2**63 - 1, "bytes": {"base64": "/w=="}}}.items()
    assert text == {"state": "ready", "deliveries": 0, "exchange": "", "routing_key": queue, "body": "w6k=",
                    "body_text": "é", "body_bytes": 2, "body_truncated": False}
    assert (binary["body"], binary["body_text"]) == ("AP8=", None)


@every_kind
def test_filters_mean_the_same_everywhere(t, shared_server, kind):
    queue = t.queue(**KINDS[kind])
    t.bind(queue, "amq.direct", queue + ".key")
    t.put(queue, "one 100%", headers={"tenant": "a:b=c", "n": 7, "a=b": True}, message_id="m1")
    t.send("amq.direct", queue + ".key", "two", headers={"tenant": "z", "f": 1.5}, correlation_id="c2")
    t.put(queue, b"\xfftwo\xfe")
    first, _, last = messages = listed(shared_server, queue)
    elsewhere = datetime.fromisoformat(last["published_at"]).astimezone(timezone(timedelta(hours=5, minutes=30)))

    def found(**query):
        return [messages.index(message) for message in listed(shared_server, queue, **query)]

    assert found(contains="two") == [1, 2]
    assert found(contains=b"o\xfe") == [2]
    assert found(contains="%") == found(message_id="m1") == [0]
    assert found(contains="TWO") == found(message_id="m") == found(state="unacked,waiting,done") == []
    assert found(routing_key=queue + ".key") == found(correlation_id="c2") == found(header="f=1.5") == [1]
    assert found(header="tenant") == [0, 1]
    for header in ("tenant=a:b=c", "tenant:a:b=c", "n=7", "a=b", "a=b:true"):
        assert found(header=header) == [0], header
    assert found(header="tenant=a") == found(header="ten") == found(header="n=07") == []
    assert found(header="tenant", contains="two", state="ready") == [1]
    assert found(since=first["published_at"], until=elsewhere.isoformat()) == [0, 1, 2]
    assert found(since=(elsewhere + timedelta(microseconds=1)).isoformat()) == found(until="2001-01-01") == []
    assert found(after=first["id"], count=1) == [1]


@classic_kinds
def test_states_are_exact_and_looking_changes_nothing(t, shared_server, kind):
    queue = t.queue({"x-delayed-retry-min": 3_600_000}, **KINDS[kind])
    t.put(queue, "acked", "held", "rejected", "untouched")
    assert texts(shared_server, queue, state="ready") == ["acked", "held", "rejected", "untouched"]
    acked, _, rejected = t.hold(queue, 3)
    assert not acked.redelivered
    assert texts(shared_server, queue, state="unacked") == ["acked", "held", "rejected"]
    t.ch.ack(acked)
    t.ch.reject(rejected, requeue=True)
    caught_up(t.ch)
    assert {m["body_text"]: (m["state"], m["deliveries"]) for m in listed(shared_server, queue)} == {
        "held": ("unacked", 1), "rejected": ("waiting", 1), "untouched": ("ready", 0)}
    assert not t.take(queue).redelivered


@classic_kinds
def test_pages_follow_priorities_past_a_message_that_has_left(t, shared_server, kind):
    queue = t.queue({"x-max-priority": 3}, **KINDS[kind])
    for number in range(9):
        t.put(queue, str(number), priority=number % 3)
    messages = all_pages(shared_server, path_of(queue), count=2)
    assert "".join(message["body_text"] for message in messages) == "258147036"
    for message in t.hold(queue, 5)[1:]:
        t.ch.ack(message)
    caught_up(t.ch)
    assert "".join(texts(shared_server, queue, after=messages[4]["id"])) == "7036"


@pytest.mark.parametrize("kind", ["durable", "memory", "stream"])
def test_long_bodies_are_cut_and_can_be_downloaded(t, shared_server, kind):
    queue = t.queue(**KINDS[kind])
    bodies = ["€".encode() * 100_000, b"\xff<script>" * 30_001, b""]
    t.put(queue, *bodies)
    messages = listed(shared_server, queue)
    assert messages[0]["body_text"] == "€" * (65536 // 3)
    for message, body in zip(messages, bodies, strict=True):
        assert (message["body_bytes"], message["body_truncated"]) == (len(body), body != b"")
        assert body.startswith(base64.b64decode(message["body"]))
        reply, whole = download(shared_server, f"{path_of(queue)}/{message['id']}/body")
        assert (reply.status, whole) == (200, body)
        assert [reply.getheader(name) for name in ("Content-Type", "Content-Disposition", "X-Content-Type-Options")] \
            == ["application/octet-stream", "attachment", "nosniff"]
    assert download(shared_server, f"{path_of(queue)}/999999/body")[0].status == 404
    for most, start in (0, ""), (2, ""), (8, "€€"):
        shorter = listed(shared_server, queue, body_bytes=most)
        assert shorter[0]["body_text"] == start
        assert [each["body_bytes"] for each in shorter] == [len(body) for body in bodies]
    assert api.call(shared_server, "GET", f"{path_of(queue)}?body_bytes=65537")[0] == 400
    assert download(shared_server, f"{path_of(queue)}/first/body")[0].status == 400


@classic_kinds
def test_a_full_page_says_where_to_continue(t, shared_server, kind):
    queue = t.queue(**KINDS[kind])
    t.put(queue, *(f"{number:03}" + "x" * 65_000 for number in range(120)))
    messages, after = page(shared_server, path_of(queue), count=1000)
    assert 0 < len(messages) < 120
    messages += page(shared_server, path_of(queue), count=1000, after=after)[0]
    assert [int(message["body_text"][:3]) for message in messages] == list(range(120))


@classic_kinds
def test_numbers_in_headers_are_compared_by_value(t, shared_server, kind):
    queue = t.queue(**KINDS[kind])
    for body, value in {"real": 1.0, "whole": 1, "huge": 1e30, "text": "1"}.items():
        t.put(queue, body, headers={"n": value})
    for header, expected in {"n=1": ["real", "whole", "text"], "n:1.0": ["real", "whole"], "n=1e30": ["huge"],
                             "n=1e999999": [], "n=x": [], "n+1": []}.items():
        assert texts(shared_server, queue, header=header) == expected, header


def test_wrong_requests_get_their_cause(t, shared_server):
    queue = t.queue()
    t.put(queue, "one")
    foreign_place = "1." + base64.urlsafe_b64encode(b"not JSON!").decode()
    for query, cause in {"count=0": "count", "count=x": "count", "count=100001": "count", "count=1&count=2": "twice",
                         "after=x": "after", "after=-1": "after", f"after={foreign_place}": "after",
                         "state=gone": "state", "state=": "state", "contains=": "contains", "header=%ff": "header",
                         "since=yesterday": "since", "until=2026-02-30": "until", "colour=red": "colour",
                         "since=2026-01-02&until=2026-01-01": "later"}.items():
        status, reply = api.call(shared_server, "GET", f"{path_of(queue)}?{query}")
        assert status == 400 and cause in reply["reason"], (query, reply)
    assert api.call(shared_server, "GET", path_of("absent"))[0] == 404
    assert api.call(shared_server, "GET", "/api/pgque/vhosts/%2f/messages?contains=one")[0] == 400


def test_only_queues_that_the_user_may_read_are_searched(t, shared_server, shared_database):
    wanted = t.name()
    durable, memory, secret = t.queue(name="find.a"), t.queue(name="find.b", durable=False), t.queue(name="secret")
    exclusive = t.queue(name="find.own", exclusive=True)
    for queue in (durable, durable, memory, secret, exclusive):
        t.put(queue, "wanted", message_id=wanted, correlation_id="c" + wanted)
        t.put(queue, "other", message_id=wanted + "x")
    user = accounts.add_user(shared_server, tags="management")
    accounts.permit(shared_server, user, read="^find")
    login = f"{user}:{accounts.PASSWORD}"
    for query in ({"message_id": wanted}, {"correlation_id": "c" + wanted, "count": 1}):
        found = all_pages(shared_server, "/api/pgque/vhosts/%2f/messages", login=login, **query)
        assert [(m["queue"], m["body_text"]) for m in found] == [(q, "wanted") for q in (durable, durable, memory)]
    for tail in ("", "/1/body"):
        assert api.call(shared_server, "GET", path_of(secret) + tail, login=login)[0] == 401
        assert api.call(shared_server, "GET", path_of(exclusive) + tail)[0] == 400

    for argument, value in (("message_id", wanted), ("correlation_id", "c" + wanted)):
        assert shared_database.rows(f"select queue, body_text from pgque_amqp.find_messages({argument} => %s)", value) \
            == [(durable, "wanted"), (durable, "wanted"), (secret, "wanted")]
    for arguments, cause in (("", "give message_id"), ("'m', vhost => 'absent'", "no vhost")):
        with pytest.raises(psycopg2.Error, match=cause):
            shared_database.rows(f"select * from pgque_amqp.find_messages({arguments})")


def test_a_search_that_waits_delays_no_delivery(t, shared_server, shared_database, wait_until):
    locked, free = t.queue(), t.queue()
    t.put(locked, "one")
    assert texts(shared_server, locked) == ["one"]
    with ThreadPoolExecutor() as pool, closing(shared_database.connect()) as locker:
        locker.cursor().execute(f"begin; lock table {shared_database.event_table(locked)}")
        search = pool.submit(texts, shared_server, locked)
        wait_until(lambda: shared_database.rows(
            "select from pg_stat_activity where application_name = 'pgque-amqp search' and wait_event_type = 'Lock'"))
        t.put(free, "two")
        assert t.take(free).text == "two"
        locker.cursor().execute("rollback")
        assert search.result() == ["one"]


def test_commands(t, shared_server):
    queue = t.queue(durable=False)
    t.put(queue, *map(str, range(1100)))
    t.put(queue, b"\x1b[2J\xff", message_id=queue)
    url = ("--url", shared_server.http_url)
    messages = json.loads(program.run("messages", "list", queue, "--count", "2000", "--json", *url).stdout)
    assert [message["body_text"] for message in messages] == [*map(str, range(1100)), None]
    assert len(program.run("messages", "list", queue, "--contains", "1099", *url).stdout.splitlines()) == 2
    row = program.run("messages", "find", "--message-id", queue, *url).stdout.splitlines()[1].split()
    assert (row[0], row[-1]) == (queue, r"\x1b[2J\xff")
    assert subprocess.check_output([BINARY, "messages", "body", queue, row[1], *url]) == b"\x1b[2J\xff"
    assert "since is a time" in program.refusal(1, "messages", "list", queue, "--since", "noon", *url)
    assert "--message-id" in program.refusal(2, "messages", "find", *url)


def test_another_server_passes_pages_and_bodies_on(amqp, shared_server, shared_database):
    t = amqp(at(shared_server, "/"))
    queue = t.queue()
    t.put(queue, b"\xff}", "", "three")
    with Server(shared_database.conninfo) as relay:
        assert owner_of("/", relay.start(), shared_server) is shared_server
        messages = all_pages(relay, path_of(queue), count=1)
        assert messages == listed(shared_server, queue) and len(messages) == 3
        for message, body in zip(messages, (b"\xff}", b"")):
            reply, whole = download(relay, f"{path_of(queue)}/{message['id']}/body")
            assert (whole, reply.getheader("Content-Disposition")) == (body, "attachment")


def test_a_vhost_with_a_database_of_its_own(template, database, server):
    with template.clone() as own:
        drills.furnish(server, own)
        path = path_of(drills.QUEUE, "shop")
        (message,) = all_pages(server, path)
        assert download(server, f"{path}/{message['id']}/body")[1] == b"shop"
        listing = "select id, body_text from pgque_amqp.messages(%s, 'shop')"
        assert own.rows(listing, drills.QUEUE) == [(message["id"], "shop")]
        with pytest.raises(psycopg2.errors.UndefinedObject, match="a database of its own"):
            database.rows(listing, drills.QUEUE)
        server.stop()
