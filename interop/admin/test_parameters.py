"""Runtime parameters, global parameters and the cluster's name."""

import json

import pytest

import wire
from support import api
from support.accounts import PASSWORD, add_user, change, url_of
from support.program import SECRET

LIMITS = {"vhost": "p", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 3}}
PATH = "/api/parameters/vhost-limits/p/limits"


@pytest.fixture
def server(shared_server):
    change(shared_server, "PUT", "vhosts", "p")
    yield shared_server
    change(shared_server, "DELETE", "vhosts", "p")


def test_a_parameter_is_stored_listed_and_deleted(server):
    assert api.call(server, "PUT", PATH, {"value": {"max-queues": 1}}) == (201, None)
    assert api.call(server, "PUT", PATH, {"value": LIMITS["value"]}) == (204, None)
    assert api.call(server, "GET", PATH) == (200, LIMITS)
    for path in "", "/vhost-limits", "/vhost-limits/p":
        assert api.call(server, "GET", f"/api/parameters{path}") == (200, [LIMITS])
    assert api.call(server, "GET", "/api/parameters/vhost-limits/%2f") == (200, [])
    assert api.call(server, "GET", "/api/parameters/vhost-limits/nowhere")[0] == 404
    assert [api.call(server, "DELETE", PATH)[0] for _ in range(2)] == [204, 404]


@pytest.mark.parametrize("path, body, status", [
    ("unknown/p/x", {"value": {}}, 400), ("vhost-limits/p/limits", {}, 400),
    ("vhost-limits/p/other", {"value": {}}, 400), ("vhost-limits/p/limits", {"value": [1]}, 400),
    ("vhost-limits/nowhere/limits", {"value": {}}, 404)])
def test_an_unfit_parameter_is_refused(server, path, body, status):
    assert api.call(server, "PUT", f"/api/parameters/{path}", body)[0] == status


def test_passwords_are_shown_to_administrators_and_the_author_only(server, shared_database):
    path, uri = "/api/parameters/shovel/p/s", url_of(server, "nobody", SECRET)
    body = {"value": {"src-uri": uri, "src-queue": "a", "dest-uri": [uri], "dest-queue": "b"}}
    author, other = (f"{add_user(server, tags='policymaker', vhost='p')}:{PASSWORD}" for _ in range(2))
    assert api.call(server, "PUT", path, body | {"author": other.split(":")[0]}, author)[0] == 201
    assert api.call(server, "POST", "/api/definitions", api.call(server, "GET", "/api/definitions")[1])[0] == 204
    for login in author, "guest:guest":
        assert api.call(server, "GET", path, login=login)[1]["value"] == body["value"]
        masked = api.call(server, "GET", f"{path}?mask-passwords=true", login=login)[1]["value"]
        assert masked["src-uri"] == uri.replace(SECRET, "******")
    for shown in path, "/api/parameters":
        status, reply = api.call(server, "GET", shown, login=other)
        assert status == 200 and "src-queue" in str(reply) and SECRET not in str(reply)

    shared_database.execute("alter table pgque_amqp.parameter add constraint refuses check (name <> 's2')")
    status, reply = api.call(server, "PUT", path + "2", body)
    assert status == 503 and "refuses" in reply["reason"] and SECRET not in reply["reason"] + server.log


def test_a_global_parameter_holds_any_value_that_comes_back(server):
    path = "/api/global-parameters/g"
    for value in None, "é", [1, 2.5, {"a": False}]:
        change(server, "PUT", "global-parameters", "g", value=value)
        assert api.call(server, "GET", path) == (200, {"name": "g", "value": value})
    for unfit in b'{"value": [1e300]}', b'{"value": %s}' % (b"[" * 2047 + b"]" * 2047), b"{}":
        assert api.call(server, "PUT", path, unfit)[0] == 400
    assert [api.call(server, "DELETE", path)[0] for _ in range(2)] == [204, 404]


def test_parameters_go_through_definitions(server):
    wanted = {"name": "imported", "value": {"a": 1}}
    assert api.call(server, "POST", "/api/definitions", {"parameters": [LIMITS], "global_parameters": [wanted]}) \
        == (204, None)
    whole = api.call(server, "GET", "/api/definitions")[1]
    assert whole["parameters"] == [LIMITS] and wanted in whole["global_parameters"]
    [alone] = api.call(server, "GET", "/api/definitions/p")[1]["parameters"]
    assert alone | {"vhost": "p"} == LIMITS and "vhost" not in alone


def test_a_failed_import_takes_back_its_parameters_limits_and_protection(server):
    """Only the declaration itself meets --max-table-depth, so the binding fails."""
    change(server, "PUT", "vhost-limits", "p", "max-connections", value=5)
    user = add_user(server)
    before = api.call(server, "GET", "/api/definitions")
    protected = {"metadata": {"protected_from_deletion": True}}
    status, reply = api.call(server, "POST", "/api/definitions", {
        "vhosts": [{"name": "p"} | protected, {"name": "new"} | protected],
        "users": [{"name": user, "tags": "", "limits": {"max-channels": 1}}],
        "parameters": [LIMITS, LIMITS | {"vhost": "/"}],
        "global_parameters": [{"name": name, "value": "x"} for name in ("cluster_name", "internal_cluster_id")],
        "bindings": [{"vhost": "p", "source": "amq.direct", "destination_type": "exchange",
                      "destination": "amq.topic", "arguments": json.loads('{"a":' * 99 + "1" + "}" * 99)}]})
    assert status == 400 and "was undone" in reply["reason"]
    assert api.call(server, "GET", "/api/definitions") == before


def cluster_names(server):
    connection = wire.Connection(server.url)
    with connection.sock:
        announced = connection.start().server_properties["cluster_name"]
    return {announced, api.call(server, "GET", "/api/cluster-name")[1]["name"],
            api.call(server, "GET", "/api/overview")[1]["cluster_name"]}


def test_the_clusters_name_is_its_databases_until_it_is_set(server, make_server):
    [default] = cluster_names(server)
    assert cluster_names(make_server().start()) != {default}
    assert api.call(server, "PUT", "/api/cluster-name", {"name": "shop"}) == (204, None)
    assert api.call(server, "GET", "/api/global-parameters/cluster_name")[1]["value"] == "shop"
    assert api.call(server, "PUT", "/api/cluster-name", {"name": 7})[0] == 400
    assert api.call(server, "PUT", "/api/global-parameters/cluster_name", {"value": {}})[0] == 400
    assert cluster_names(server) == {"shop"}
    change(server, "DELETE", "global-parameters", "cluster_name")
    assert cluster_names(server) == {default}
