"""`check`, `import`, `export` and /api/definitions."""

import json
import stat
from pathlib import Path

import pytest

from support import accounts, api
from support.program import SECRET, refusal, run

SHOP = Path(__file__).parent / "shop.json"
VHOST = "shop/eu"
PATH = "shop%2Feu"


def shop(**more):
    """The sample export, with more items in its vhost."""
    document = json.loads(SHOP.read_text())
    for kind, items in more.items():
        document[kind] += [{"vhost": VHOST} | item for item in items]
    return document


def binding(source, destination, **more):
    return {"source": source, "destination": destination, "destination_type": "queue"} | more


def check(document):
    result = run("check", "-", "--json", stdin=json.dumps(document))
    assert SECRET not in result.stdout + result.stderr
    return result.returncode, json.loads(result.stdout)


def with_verdict(findings, verdict):
    return {(each["kind"], each["name"]): each["note"] for each in findings if each["verdict"] == verdict}


def exported(server):
    """With each list in one order."""
    status, document = api.call(server, "GET", "/api/definitions")
    assert status == 200
    return {kind: sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
            for kind, items in document.items() if isinstance(items, list)}


def post(server, document, path=""):
    return api.call(server, "POST", f"/api/definitions{path}", document)


def test_check_says_what_differs():
    status, findings = check(shop())
    assert (status, len(with_verdict(findings, "works"))) == (0, 13)
    assert set(with_verdict(findings, "differs")) == {
        ("policy", "short"), ("queue", "orders"),
        ("queue", "amq.gen-reply"), ("binding", "events -> amq.gen-reply [#]")}
    assert run("check", SHOP).stdout.endswith("works: 13, differs: 4, blocks: 0\n")


@pytest.mark.parametrize("kind, item, cause", [
    ("queues", {"name": "q", "arguments": {"x-queue-type": "stream", "x-max-age": "1d"}}, "invalid_max_age"),
    ("queues", {"name": "q", "type": "stream", "arguments": {"x-message-ttl": 5}}, "x-message-ttl"),
    ("queues", {"name": "q", "arguments": {"x-message-ttl": "5"}}, "expected integer"),
    ("queues", {"name": "q", "durable": "true"}, "true or false"),
    ("queues", {"name": "q", "vhost": "gone"}, "no vhost 'gone'"),
    ("queues", {"name": 7}, "'name' must be a string"),
    ("exchanges", {"name": "x", "type": "x-jms-topic"}, "unknown exchange type 'x-jms-topic'"),
    ("exchanges", {"name": "x", "type": "x-delayed-message"}, "x-delayed-type"),
    ("bindings", binding("events", "gone"), "no queue 'gone'"),
    ("bindings", binding("gone", "orders"), "no exchange 'gone'"),
    ("bindings", binding("amq.other", "orders"), "no exchange 'amq.other'"),
    ("bindings", binding("dead", "orders", arguments={"x-match": "some"}), "x-match"),
    ("parameters", {"component": "shovel", "name": "s", "value": {"src-uri": f"amqp://a:{SECRET}@b"}}, "src-queue"),
    ("parameters", {"component": "federation-upstream", "name": "f", "value": {}}, "uri"),
    ("parameters", {"component": "operator_policy", "name": "o", "value": {"pattern": ""}}, "definition"),
    ("parameters", {"component": "vhost-limits", "name": "limits", "value": {"max-bytes": 1}}, "no limit"),
    ("policies", {"name": "p", "pattern": "", "definition": {"federation-upstream-set": 1}}, "federation"),
    ("policies", {"name": "p", "pattern": "", "definition": {"max-age": "1d"}}, "max-age"),
    ("vhosts", {"name": "own", "database": f"dbname=own password={SECRET}"}, "database of its own"),
    ("users", {"name": "u", "password": SECRET, "limits": {"max-queues": 1}}, "no limit"),
    ("permissions", {"user": "gone", "configure": "", "write": "", "read": ""}, "no user 'gone'"),
])
def test_check_names_what_blocks(kind, item, cause):
    status, findings = check(shop(**{kind: [item]}))
    (note,) = with_verdict(findings, "blocks").values()
    assert status == 1 and cause in note


@pytest.mark.parametrize("document", [{}, {"queues": [], "Exchanges": [{}]}, {"queues": {}}, {"queues": [1]}])
def test_check_refuses_what_is_no_export(document):
    status, findings = check(document)
    assert (status, len(with_verdict(findings, "blocks"))) == (1, 1)


@pytest.mark.parametrize("fault, cause", [
    (f'"password" "{SECRET}"', "':' expected"), (f'"password": {SECRET}', "invalid token"),
    (f'"password": "{SECRET}\\q"', "invalid escape"), (f'"password": "{SECRET}', "unexpected newline"),
    ('"name": "a", "name": "b" "c"', "'}' expected"),
])
def test_a_broken_file_gets_its_line_and_cause(fault, cause):
    line = refusal(1, "check", "-", stdin=f'{{"users": [\n{{{fault}\n}}]}}')
    assert "line 2" in line and cause in line


def test_a_file_saved_on_windows_reads_the_same():
    saved = "\ufeff" + SHOP.read_text().replace("\n", "\r\n")
    assert run("check", "-", stdin=saved).stdout == run("check", SHOP).stdout


def test_an_import_works_lasts_and_can_be_repeated(server):
    assert run("import", SHOP, "--url", server.http_url).returncode == 0
    first = exported(server)
    assert [len(first[kind]) for kind in ("users", "exchanges", "queues", "bindings")] == [3, 2, 2, 3]
    server.restart()
    assert post(server, shop()) == (204, None)
    assert exported(server) == first
    assert accounts.logs_in(server, "orders") and accounts.logs_in(server, "audit")
    message = {"routing_key": "order.new", "payload": "x", "payload_encoding": "string", "properties": {}}
    assert api.call(server, "POST", f"/api/exchanges/{PATH}/amq.topic/publish", message,
                    login=f"orders:{accounts.PASSWORD}") == (200, {"routed": True})
    assert api.call(server, "GET", "/api/definitions", login=f"orders:{accounts.PASSWORD}")[0] == 401


def test_conflicts_and_limits_change_nothing(make_server):
    server = make_server("--max-queues", "3").start()
    assert post(server, shop())[0] == 204
    before = exported(server)
    newcomer = {"users": [{"name": "new", "tags": ""}]}
    for more, cause in [
        ({"queues": [{"vhost": VHOST, "name": "orders"}]}, "the server has it otherwise"),
        ({"exchanges": [{"vhost": VHOST, "name": "events", "type": "direct"}]}, "inequivalent arg 'type'"),
        ({"queues": [{"vhost": "/", "name": name} for name in "ab"]}, "--max-queues is 3"),
        ({"queues": [{"name": "a"}]}, "--vhost"),
    ]:
        status, reply = post(server, newcomer | more)
        assert status == 400 and "nothing was imported" in reply["reason"] and cause in reply["reason"]
        assert exported(server) == before


def test_a_failure_midway_is_undone(make_server):
    """Only the declaration itself meets --max-table-depth, so the last binding fails."""
    server = make_server("--max-table-depth", "8").start()
    accounts.add_user(server, "orders", tags="monitoring")
    assert post(server, {"exchanges": [{"name": "brief", "type": "fanout", "auto_delete": True}],
                         "queues": [{"name": "old"}]}, "/%2F")[0] == 204
    before = exported(server)
    deep = json.loads('{"a":' * 20 + "1" + "}" * 20)
    status, reply = post(server, shop(bindings=[
        binding("brief", "old", vhost="/"), binding("amq.direct", "old", vhost="/", routing_key="a/b ~"),
        binding("events", "orders", arguments=deep)]))
    assert status == 400 and "was undone" in reply["reason"]
    assert exported(server) == before
    server.restart()
    assert exported(server) == before


def test_an_export_hides_our_own_settings_from_rabbitmq_and_restores_them(server, tmp_path):
    policy = {"name": "sql", "pattern": "^none$", "definition": {"pgque-mode": "sql-only", "ha-mode": "all"}}
    assert post(server, shop(users=[{"name": "local", "password": SECRET}], policies=[policy]))[0] == 204
    before, file = exported(server), tmp_path / "export.json"
    result = run("export", file, "--url", server.http_url)
    assert result.returncode == 0 and "user 'local'" in result.stderr and "'orders'" not in result.stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and SECRET not in file.read_text()
    hashes = {user["name"]: user["password_hash"] for user in before["users"]}
    assert (hashes["local"], hashes["orders"]) == ("", shop()["users"][0]["password_hash"])
    assert {"queue-leader-locator": "client-local"} in [each["definition"] for each in before["policies"]]

    accounts.change(server, "DELETE", "vhosts", VHOST)
    accounts.change(server, "DELETE", "users", "local")
    assert run("import", file, "--url", server.http_url).returncode == 0
    assert exported(server) == before and accounts.logs_in(server, "local", SECRET)
    assert api.call(server, "GET", f"/api/policies/{PATH}/sql")[1]["definition"] == policy["definition"]


def test_one_vhost_is_copied_into_another(server):
    assert post(server, shop())[0] == 204
    text = run("export", "--vhost", VHOST, "--url", server.http_url).stdout
    assert "users" not in json.loads(text) and VHOST not in text
    assert run("check", "-", stdin=text).returncode == 0
    assert run("import", "-", "--vhost", "/", "--url", server.http_url, stdin=text).returncode == 0
    assert api.call(server, "GET", "/api/queues/%2F/orders")[1]["type"] == "quorum"
    assert "whole server" in refusal(1, "import", SHOP, "--vhost", "/", "--url", server.http_url)


def test_the_deletions_of_an_undo_spare_messages(server, amqp):
    held = amqp(server)
    assert post(server, {"queues": [{"name": "new", "type": "quorum"}]}, "/%2F")[0] == 204
    assert api.publish(server, "%2F", "amq.default", "new", "x") == (200, {"routed": True})
    queue, vhost = "/api/queues/%2F/new?if-vacant=true", "/api/vhosts/%2F?if-vacant=true"
    assert [api.call(server, "DELETE", path)[0] for path in (queue, vhost)] == [400, 400]
    assert held.ch.get("new", no_ack=False)
    assert api.call(server, "DELETE", queue)[0] == 400
    server.restart()
    assert len(api.get(server, "%2F", "new", "ack_requeue_false")[1]) == 1
    assert [api.call(server, "DELETE", path)[0] for path in (queue, vhost)] == [204, 204]


def test_a_vhost_named_like_a_route_is_exported_once(server):
    queues = [{"vhost": vhost, "name": "q"} for vhost in ("/", "detailed", "\u00e9")]
    assert post(server, {"vhosts": [{"name": "detailed"}, {"name": "\u00e9"}], "queues": queues})[0] == 204
    assert sorted(queue["vhost"] for queue in exported(server)["queues"]) == ["/", "detailed", "\u00e9"]


def test_an_export_neither_shows_nor_passes_over_a_vhosts_own_database(server, template):
    with template.clone() as own:
        accounts.change(server, "PUT", "vhosts", "own", database=f"{own.conninfo} application_name={SECRET}")
        assert post(server, {"queues": [{"vhost": "own", "name": "q"}]})[0] == 204
        document = exported(server)
        assert len(document["queues"]) == 1 and SECRET not in json.dumps(document)
        server.stop()
    server.start()
    status, reply = api.call(server, "GET", "/api/definitions")
    assert status == 503 and "/own:" in reply["reason"]
    assert post(server, {"queues": [{"vhost": "/", "name": "q"}]})[0] == 204
