"""One odd parameter neither hides the others nor takes the condition off a deletion."""

from urllib.parse import quote

import pytest

from support import api


def delete(server, path, body=None):
    status, reply = api.call(server, "DELETE", f"/api/{path}", body)
    return status, reply and reply["reason"]


@pytest.fixture
def full(t):
    queue = t.queue(durable=False)
    t.put(queue, "kept")
    return queue


@pytest.mark.parametrize("query", [
    "if-empty=true&pretty", "pretty&if-empty=true", "&if-empty=true", "if-empty=true&", "a=&&if-empty=true",
    "if-empty=true&if-empty=true", "if%2Dempty=%74rue", "if-empty=true&a=b=c", "a=%ff%0d%0a&if-empty=true",
    "If-Empty=True", "if-vacant=true&pretty"])
def test_a_condition_holds_beside_other_parameters(shared_server, t, full, query):
    assert delete(shared_server, f"queues/%2f/{full}?{query}") == (400, f"queue '{full}' in vhost '/' not empty")
    t.holds(full, "kept")


@pytest.mark.parametrize("query, reason", [
    ("if-empty", "true or false"), ("if-empty=", "true or false"), ("if-unused=1", "true or false"),
    ("if-empty=true;a=b", "true or false"), ("if-empty=false&if-empty=true", "both"),
    ("if-empty=true&if-empty=false", "both"), ("if-empty=true&=x", "no name"), ("if-empty=true&a=%zz", "hex"),
    ("a=%&if-empty=true", "hex"), ("if-empty=false%00", "hex"), ("if_empty=true", "write if-empty=true"),
    ("?if-empty=true", "write if-empty=true"), ("a=b;if-empty=true", "write if-empty=true"),
    ("if-empty%3Dtrue", "write if-empty=true")])
def test_a_condition_that_is_not_understood_is_refused(shared_server, t, full, query, reason):
    status, given = delete(shared_server, f"queues/%2f/{full}?{query}")
    assert status == 400 and reason in given
    t.holds(full, "kept")


@pytest.mark.parametrize("query", ["pretty", "if-empty=false&pretty", "if-empty=False", "if-unused=true&a"])
def test_a_deletion_that_nothing_forbids_goes_ahead(shared_server, t, full, query):
    assert delete(shared_server, f"queues/%2f/{full}?{query}") == (204, None)
    assert t.status("queue", full) == 404


def test_a_condition_in_the_wrong_place_is_refused(shared_server, t, full):
    assert delete(shared_server, f"queues/%2f/{full}/contents?if-unused=true") == (
        400, "this path does not take if-unused")
    assert delete(shared_server, f"queues/%2f/{full}", {"if-empty": True}) == (
        400, "if-empty belongs in the query, not in the body")
    t.holds(full, "kept")


def test_exchanges_and_vhosts_keep_their_conditions(shared_server, t, full):
    exchange = t.exchange()
    t.bind(full, exchange)
    assert "in use" in delete(shared_server, f"exchanges/%2f/{exchange}?pretty&if-unused=true")[1]
    assert "has a queue" in delete(shared_server, "vhosts/%2f?if-vacant=true&pretty")[1]
    assert (t.status("exchange", exchange), t.status("queue", full)) == (200, 200)


def test_a_list_keeps_its_parameters(shared_server, full):
    assert api.call(shared_server, "GET", f"/api/queues?pretty&name={full}&columns=name&columns=vhost") == (
        200, [{"name": full}])
    assert api.call(shared_server, "GET", "/api/queues?page")[0] == 400


def test_a_body_that_repeats_a_key_is_refused(shared_server, t, full):
    body = b'{"count": 1, "encoding": "auto", "ackmode": "ack_requeue_true", "ackmode": "ack_requeue_false"}'
    status, reply = api.call(shared_server, "POST", f"/api/queues/%2f/{full}/get", body)
    assert status == 400 and "repeats a key" in reply["reason"]
    t.holds(full, "kept")


def test_a_nul_in_a_body_is_named_as_the_cause(shared_server, full):
    for status, reply in (api.publish(shared_server, "%2f", "amq.default", full, "a\0b"),
                          api.call(shared_server, "PUT", "/api/queues/%2f/refused", {"arguments": {"a\0": 1}})):
        assert status == 400 and r"has \u0000 in a string" in reply["reason"]


@pytest.mark.parametrize("path, key", [("overview", "node"), ("vhosts/%2f", "name"), ("connections/{}", "user")])
def test_columns_narrow_a_single_item(shared_server, full, path, key):
    path = "/api/" + path.format(quote(api.call(shared_server, "GET", "/api/connections")[1][0]["name"]))
    assert list(api.call(shared_server, "GET", f"{path}?columns={key}")[1]) == [key]
