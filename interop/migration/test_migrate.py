"""The rules of `migrate` that need no RabbitMQ, with a second server in its place."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from migration.test_migration import DONE, api_url, listed
from support import api
from support.accounts import PASSWORD, add_user, change, logs_in, permit, url_of
from support.bridge import Bridge
from support.ports import free_port
from support.program import SECRET, refusal, run


def names(server, path):
    return sorted(item["name"] for item in listed(server, path))


def test_what_was_changed_here_stays_and_the_end_waits(shared_server, server, amqp):
    old, new = server, shared_server
    add_user(new, "mover", tags="administrator")
    add_user(old, "mover", password_hash="")
    for user in ("kept", "followed", "deleted"):
        add_user(old, user)
    t = amqp(old)
    t.queue(name="dropped")
    t.put(t.queue({"x-single-active-consumer": True}, name="ordered"), "one", "two")
    t.ch.consume("ordered", prefetch=1)
    t.ch.delivery()
    urls = api_url(old), api_url(new, "mover:" + PASSWORD.replace(" ", "%20"))

    with Bridge(*urls, "--quiet-for", "1", command="migrate") as first:
        first.says("1 ready, 1 unacked; left to its consumers")
        first.says("consumer of ordered")
    change(new, "PUT", "users", "kept", tags="monitoring")
    change(new, "DELETE", "users", "deleted")
    change(new, "DELETE", "queues", "/", "dropped")
    for user in ("kept", "followed"):
        change(old, "PUT", "users", user, tags="policymaker")
    t.put("dropped", "stranded")
    t.conn.close()

    with Bridge(*urls, "--quiet-for", "1", command="migrate") as second:
        second.says("the target lacks it")
        assert api.get(old, "%2F", "dropped", "ack_requeue_false")[0] == 200
        assert DONE in second.ends() and "user 'kept' has changed on both" in second.log
    tags = {user["name"]: user["tags"] for user in listed(new, "users")}
    assert (tags["kept"], tags["followed"], "deleted" in tags) == (["monitoring"], ["policymaker"], False)
    assert logs_in(new, "mover") and "dropped" not in names(new, "queues")
    amqp(new).holds("ordered", "one", "two")


def test_it_refuses_one_broker_at_both_ends(shared_server):
    assert "same broker" in refusal(1, "migrate", "--from", api_url(shared_server), "--to", api_url(shared_server))


@pytest.mark.parametrize("status, flags, cause", [
    (2, ["--from", f"amqp://a:{SECRET}@127.0.0.1:1"], "--from is not the URL of a management API"),
    (2, ["--to-amqp", f"http://a:{SECRET}@127.0.0.1:1"], "--to-amqp is not an AMQP URL"),
    (2, ["--from-amqp", f"amqp://a:{SECRET}@127.0.0.1:1/shop"], "--from-amqp names a vhost"),
    (2, ["--quiet-for", "0"], "--quiet-for"),
    (1, [], "address with --from"),
])
def test_a_wrong_command_line_gets_its_cause(status, flags, cause):
    closed = f"http://a:{SECRET}@127.0.0.1:{free_port()}"
    assert cause in refusal(status, "migrate", *flags, environment={"PGQUE_AMQP_FROM": closed, "PGQUE_AMQP_TO": closed})


def test_links_from_elsewhere_and_delayed_messages_hold_up_the_end(shared_server, server, amqp):
    """A vhost of the target stands for the third broker."""
    old, new = server, shared_server
    change(new, "PUT", "vhosts", "far")
    permit(new, "guest", "far")
    far = url_of(new, vhost="far")
    for name, source in (("copies", {"src-exchange": "amq.fanout", "src-exchange-key": ""}), ("shares", {"src-queue": "q"})):
        change(old, "PUT", "parameters", "shovel", "/", name,
               value={"src-uri": far, "dest-uri": "amqp://", "dest-queue": "arrivals"} | source)
    t = amqp(old)
    t.bind(t.queue(name="due"), t.exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"}))
    t.send("later", "", "late", headers={"x-delay": 3600000})
    t.queue({"x-max-length": 1}, name="clash")
    amqp(new).queue(name="clash")
    flags = "--from", api_url(old), "--to", api_url(new), "--quiet-for", "1"

    refused = run("migrate", *flags)
    assert refused.returncode == 1 and "clash" in refused.stdout and "due" not in names(new, "queues")
    with Bridge(api_url(old), api_url(new), *flags[4:], "--skip-unsupported", command="migrate") as migration:
        migration.says("keep it until it is imported")
        migration.says("1 delayed")
        assert names(new, "parameters") == ["shares"]
        t.ch.call("exchange.delete", exchange="later")
        t.conn.close()
        migration.says("runs on both brokers")
        assert migration.process.poll() is None
        change(old, "DELETE", "parameters", "shovel", "/", "shares")
        assert DONE in migration.ends()
    assert names(new, "parameters") == ["copies", "shares"]


@contextmanager
def altered_api(server, alter):
    """The URL of a read-only copy of the server's API, whose answers have passed `alter(path, answer)`."""
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, answer = api.call(server, "GET", self.path)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(alter(self.path.split("?")[0], answer)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as copy:
        threading.Thread(target=copy.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://guest:guest@127.0.0.1:{copy.server_port}"
        finally:
            copy.shutdown()


def test_the_end_waits_for_unlisted_queues_and_subscribers_but_not_for_itself(shared_server, server, amqp):
    old, new = server, shared_server
    t = amqp(old)
    for name in ("unlisted", "mqtt-subscription-sensorqos1"):
        t.put(t.queue(name=name), "one")
    t.conn.close()
    hidden = {"unlisted"}

    def alter(path, answer):
        if path == "/api/connections":  # as from a RabbitMQ whose statistics are off
            return [{key: each[key] for key in ("name", "vhost", "user")} for each in answer]
        return [each for each in answer if each["name"] not in hidden] if path == "/api/queues" else answer

    with altered_api(old, alter) as url, Bridge(url, api_url(new), "--quiet-for", "1", command="migrate") as migration:
        migration.says("defined, but not listed")
        migration.says("1 ready, 0 unacked; the target does not speak")
        hidden.clear()
        assert api.get(old, "%2F", "mqtt-subscription-sensorqos1", "ack_requeue_false")[0] == 200
        assert DONE in migration.ends()
    assert "mqtt-subscription-sensorqos1" not in names(new, "queues")
    amqp(new).holds("unlisted", "one")
