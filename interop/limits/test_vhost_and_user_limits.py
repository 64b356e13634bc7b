"""The limits of single vhosts and users, and a vhost's protection from deletion."""

import json
import uuid
from contextlib import ExitStack

import pika
import pytest
from pika.exceptions import AMQPError

from backup.moving import between, move
from support import api, release
from support.accounts import PASSWORD, add_user, change, permit, url_of
from support.nodes import owner_of, read
from support.program import refusal, run
from support.server import Server
from support.waiting import wait_until


class Tenant:
    """A new vhost with a user of its own."""

    def __init__(self, server, stack):
        self.server, self.stack, self.vhost = server, stack, uuid.uuid4().hex
        change(server, "PUT", "vhosts", self.vhost)
        self.user = add_user(server, vhost=self.vhost)

    def connect(self, vhost=None):
        url = url_of(self.server, self.user, PASSWORD, vhost or self.vhost)
        return self.stack.enter_context(pika.BlockingConnection(pika.URLParameters(url)))

    def limit(self, kind, name, value):
        change(self.server, "PUT", f"{kind}-limits", getattr(self, kind), name, value=value)


@pytest.fixture
def tenant(shared_server):
    with ExitStack() as stack:
        yield Tenant(shared_server, stack)


def error_of(action):
    try:
        action()
    except AMQPError as error:
        return repr(error).replace("\\'", "'")
    return ""


def post(server, document, path=""):
    return api.call(server, "POST", f"/api/definitions{path}", document)[0]


@pytest.mark.parametrize("kind, other", [("vhost", "max-queues"), ("user", "max-channels")])
def test_limits_are_set_listed_and_deleted_one_by_one(tenant, kind, other):
    server, name = tenant.server, getattr(tenant, kind)
    path = f"/api/{kind}-limits/{name}"
    assert api.call(server, "DELETE", f"{path}/{other}") == (204, None)
    assert api.call(server, "PUT", f"{path}/{other}", {"value": 3}) == (204, None)
    tenant.limit(kind, "max-connections", -1)
    listed = {kind: name, "value": {other: 3, "max-connections": -1}}
    assert api.call(server, "GET", path) == (200, [listed]) and listed in read(server, f"{kind}-limits")
    for limit, body in (other, {"value": "3"}), (other, {"value": 1.5}), (other, {}), ("max-x", {"value": 1}):
        assert api.call(server, "PUT", f"{path}/{limit}", body)[0] == 400
    stranger = f"{add_user(server, tags='management')}:{PASSWORD}"
    assert api.call(server, "GET", f"/api/{kind}-limits", login=stranger) == (200, [])
    assert api.call(server, "DELETE", f"{path}/{other}", login=stranger)[0] == 401
    for limit in other, "max-connections":
        change(server, "DELETE", f"{kind}-limits", name, limit)
    assert api.call(server, "GET", path) == (200, [])
    assert api.call(server, "GET", f"/api/{kind}-limits/missing")[0] == 404


@pytest.mark.parametrize("kind, text", [
    ("vhost", "access to vhost '{0.vhost}' refused for user '{0.user}': connection limit ({1}) is reached"),
    ("user", "connection refused for user '{0.user}': user connection limit ({1}) is reached")])
def test_connections(tenant, kind, text):
    first = tenant.connect()
    tenant.limit(kind, "max-connections", 2)
    second = tenant.connect()
    assert f'(530) "NOT_ALLOWED - {text.format(tenant, 2)}' in error_of(tenant.connect)
    second.close()
    tenant.connect()
    tenant.limit(kind, "max-connections", 0)
    assert text.format(tenant, 0) in error_of(tenant.connect) and first.channel().is_open
    tenant.limit(kind, "max-connections", -1)
    tenant.connect()


def test_channels_are_counted_over_a_users_connections(tenant):
    tenant.limit("user", "max-channels", 2)
    first, second = tenant.connect(), tenant.connect()
    first.channel().close()
    assert "404" in error_of(lambda: first.channel().queue_declare("missing", passive=True))
    first.channel()
    second.channel()
    assert f"(530) \"NOT_ALLOWED - number of channels opened for user '{tenant.user}' has reached the maximum " \
           "allowed user limit of (2)" in error_of(second.channel)
    first.channel()


def test_queues(tenant):
    tenant.limit("vhost", "max-queues", 2)
    connection = tenant.connect()
    channel = connection.channel()
    channel.basic_consume("amq.rabbitmq.reply-to", print, auto_ack=True)
    channel.queue_declare("a", durable=True)
    channel.queue_declare("b", exclusive=True)
    channel.queue_declare("a", durable=True)
    text = f"cannot declare queue 'c': queue limit in vhost '{tenant.vhost}' (2) is reached"
    assert f'(406) "PRECONDITION_FAILED - {text}' in error_of(lambda: channel.queue_declare("c"))
    assert api.call(tenant.server, "PUT", f"/api/queues/{tenant.vhost}/c", {})[1]["reason"] == text
    assert post(tenant.server, {"queues": [{"name": "c", "durable": True}]}, f"/{tenant.vhost}") == 400
    connection.channel().queue_delete("a")
    connection.channel().queue_declare("c")


def test_a_users_limits_hold_over_all_servers(server, make_server):
    other = make_server().start()
    with ExitStack() as stack:
        tenant = Tenant(server, stack)
        assert owner_of(tenant.vhost, server, other) is other and owner_of("/", server, other) is server
        permit(server, tenant.user)
        tenant.limit("user", "max-connections", 1)
        there = tenant.connect()

        def is_admitted_here():
            return not error_of(lambda: tenant.connect("/").close())
        wait_until(lambda: not is_admitted_here(), "the other server's connection to count")
        other.kill()
        assert error_of(there.channel)
        wait_until(is_admitted_here, "the lost server's connection to count no more")


def test_a_user_keeps_the_limits_that_a_change_leaves_out(tenant):
    tenant.limit("user", "max-channels", 2)
    change(tenant.server, "PUT", "users", tenant.user, tags="")
    change(tenant.server, "PUT", "users", tenant.user, tags="", limits={"max-connections": 1})
    assert post(tenant.server, {"users": [{"name": tenant.user, "tags": "", "limits": []}]}) == 204
    assert read(tenant.server, f"users/{tenant.user}")["limits"] == {"max-channels": 2, "max-connections": 1}


def test_an_import_takes_limits_in_each_form_and_all_queues(tenant):
    server, limits = tenant.server, {"max-queues": 1}
    queues = [{"name": name, "vhost": "over", "durable": True} for name in "ab"]
    empty = {"vhost": "left", "component": "vhost-limits", "name": "limits", "value": []}
    assert post(server, {"vhosts": [{"name": "over", "limits": limits}, {"name": "left", "limits": []}],
                         "parameters": [empty], "queues": queues}) == 204
    assert post(server, {"limits": limits, "queues": []}, f"/{tenant.vhost}") == 204
    for vhost in "over", tenant.vhost:
        assert read(server, f"vhost-limits/{vhost}") == [{"vhost": vhost, "value": limits}]
    assert len(read(server, "queues/over")) == 2 and read(server, "vhost-limits/left") == []


def test_a_protected_vhost_stays(tenant):
    server, path, url = tenant.server, f"/api/vhosts/{tenant.vhost}", ("--url", tenant.server.http_url)
    assert post(server, {"vhosts": [{"name": tenant.vhost, "metadata": {"protected_from_deletion": True}}]}) == 204
    change(server, "PUT", "vhosts", tenant.vhost, description="new", protected_from_deletion=False)
    assert post(server, {"vhosts": [{"name": tenant.vhost}]}) == 204
    [exported] = [item for item in read(server, "definitions")["vhosts"] if item["name"] == tenant.vhost]
    assert exported["metadata"]["protected_from_deletion"] is True
    status, reply = api.call(server, "DELETE", path)
    assert (status, reply["error"]) == (412, "precondition_failed")
    assert api.call(server, "DELETE", f"{path}/deletion/protection") == (204, None)
    assert run("vhost", "protect", tenant.vhost, *url).returncode == 0
    assert "protected from deletion" in refusal(1, "vhost", "delete", tenant.vhost, *url)
    assert run("vhost", "unprotect", tenant.vhost, *url).returncode == 0
    assert api.call(server, "DELETE", path) == (204, None)
    assert api.call(server, "POST", f"{path}/deletion/protection")[0] == 404


def test_the_commands(tenant):
    def command(*arguments):
        result = run(*arguments, "--url", tenant.server.http_url)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout or "null")
    for kind in "vhost", "user":
        name = getattr(tenant, kind)
        listed = {kind: name, "value": {"max-connections": 4}}
        command(kind, "set-limit", name, "max-connections", "4")
        assert listed in command(kind, "limits", "--json")
        command(kind, "clear-limit", name, "max-connections")
        assert listed not in command(kind, "limits", "--json")
    command("policy", "set", "o", "", '{"expires": 9}', "--operator", "--vhost", tenant.vhost)
    assert [item["name"] for item in command("policy", "list", "--operator", "--json")] == ["o"]
    assert command("policy", "list", "--json") == []


SETTINGS = [
    ("PUT", "/api/vhost-limits/%2f/max-queues", {"value": 7}),
    ("PUT", "/api/user-limits/guest/max-channels", {"value": 8}),
    ("PUT", "/api/operator-policies/%2f/o", {"pattern": "", "definition": {"max-length": 9}}),
    ("POST", "/api/vhosts/%2f/deletion/protection", None),
]


@pytest.mark.parametrize("commit", release.COMMITS[:1])
def test_nothing_is_taken_that_a_running_release_would_not_enforce(database, make_server, commit):
    with Server(database.conninfo, binary=release.binary(commit)) as old:
        name = read(old.start(), "cluster-name")
        new = make_server().start()
        for setting in SETTINGS:
            status, reply = api.call(new, *setting)
            assert status == 503 and "upgrade it first" in reply["reason"]
        add_user(new)
        assert post(new, read(old, "definitions")) == 204
    wait_until(lambda: all(api.call(new, *setting)[0] < 300 for setting in SETTINGS), "the release to leave")
    assert read(new, "cluster-name") == name


def test_all_of_it_moves(template, database, server, make_server):
    for setting in SETTINGS:
        assert api.call(server, *setting)[0] < 300
    before = read(server, "definitions"), read(server, "cluster-name")
    server.stop()
    with template.clone() as whole, template.clone() as own:
        move(*between(database, whole))
        move(*between(whole, own), "--vhost", "/")
        moved = make_server(conninfo=whole.conninfo).start()
        wait_until(lambda: api.call(moved, "GET", "/api/definitions")[0] == 200, "the vhost")
        assert (read(moved, "definitions"), read(moved, "cluster-name")) == before
        assert api.call(moved, "DELETE", "/api/vhosts/%2f")[0] == 412
        moved.stop()
