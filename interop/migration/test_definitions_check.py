"""The server says what an import would do, and does none of it."""

import json

from support import api

FILE = {
    "vhosts": [{"name": "shop"}],
    "users": [{"name": "guest", "password": "hidden-word", "tags": ["administrator"]}],
    "queues": [{"vhost": "shop", "name": name, "durable": True} for name in ("a", "b")]}
BLOCKED = FILE | {"exchanges": [{"vhost": "shop", "name": "odd", "type": "x-unknown"}]}


def counted(counts):
    return {kind: count for kind, count in counts.items() if count}


def test_a_check_counts_what_would_change_and_changes_nothing(server):
    before = api.call(server, "GET", "/api/definitions")
    status, report = api.call(server, "POST", "/api/definitions-check", FILE)
    assert (status, report["refusal"], report["replaced_users"]) == (200, None, ["guest"])
    assert counted(report["added"]) == {"vhosts": 1, "queues": 2}
    assert counted(report["replaced"]) == {"users": 1}
    assert len(report["findings"]) == 4 and "hidden-word" not in json.dumps(report)

    report = api.call(server, "POST", "/api/definitions-check", BLOCKED)[1]
    assert report["refusal"] == api.call(server, "POST", "/api/definitions", BLOCKED)[1]["reason"]
    report = api.call(server, "POST", "/api/definitions-check?skip-unsupported=true", BLOCKED)[1]
    assert report["refusal"] is None and [each["name"] for each in report["skipped"]] == ["odd"]
    assert api.call(server, "GET", "/api/definitions") == before

    api.call(server, "PUT", "/api/users/maker", {"password": "p", "tags": "policymaker,monitoring"})
    assert api.call(server, "POST", "/api/definitions-check", FILE, "maker:p")[0] == 401


def test_any_server_checks_against_what_a_vhost_holds(make_server):
    servers = [make_server().start(), make_server().start()]
    assert api.call(servers[0], "PUT", "/api/queues/%2f/a", {"durable": True})[0] == 201
    queues = [{"name": name, "durable": True} for name in ("a", "b")]
    for server in servers:
        report = api.call(server, "POST", "/api/definitions-check/%2f", {"queues": queues})[1]
        assert (report["refusal"], counted(report["added"])) == (None, {"queues": 1})
        assert api.call(server, "POST", "/api/definitions-check/none", {"queues": queues})[0] == 404
