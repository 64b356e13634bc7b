"""Integers of 64 bits pass the HTTP API exactly, or are refused."""

import pytest

from support import api
from support.nodes import read
from wire import Typed

LEAST, MOST, MOST_UNSIGNED = -2**63, 2**63 - 1, 2**64 - 1
TABLE = {"id": 1234567890123456789, "least": LEAST, "nested": {"list": [MOST, {"odd": 2**53 + 1}]}}


def put(server, queue, **properties):
    return api.publish(server, "%2f", "amq.default", queue, "m", properties=properties)


def test_headers_and_arguments_reach_a_client_and_come_back(shared_server, t):
    queue = t.name()
    assert api.call(shared_server, "PUT", f"/api/queues/%2f/{queue}", {"durable": True, "arguments": TABLE})[0] == 201
    assert read(shared_server, f"queues/%2f/{queue}")["arguments"] == TABLE
    assert put(shared_server, queue, headers=TABLE) == (200, {"routed": True})
    assert api.get(shared_server, "%2f", queue)[1][0]["properties"]["headers"] == TABLE
    assert t.ch.get(queue).headers == TABLE


@pytest.mark.parametrize("seconds, shown", [(MOST, MOST), (MOST + 1, str(MOST + 1)), (MOST_UNSIGNED, str(MOST_UNSIGNED))])
def test_a_timestamp_is_unsigned(shared_server, t, seconds, shown):
    queue = t.queue()
    t.put(queue, "m", timestamp=seconds, headers={"at": [Typed("T", seconds)], "u": Typed("i", 2**32 - 1)})
    assert put(shared_server, queue, timestamp=shown)[0] == 200
    assert [each["properties"] for each in api.get(shared_server, "%2f", queue)[1]] == [
        {"timestamp": shown, "delivery_mode": 2, "headers": {"at": [shown], "u": 2**32 - 1}}, {"timestamp": shown}]
    assert [t.ch.get(queue).props["timestamp"] for _ in "12"] == [seconds] * 2


@pytest.mark.parametrize("number", [MOST + 1, LEAST - 1])
def test_an_integer_that_no_field_holds_is_refused(shared_server, number):
    status, reply = put(shared_server, "q", headers={"id": number})
    assert status == 400 and "beyond signed 64 bits" in reply["reason"]


@pytest.mark.parametrize("name, value", [
    ("timestamp", str(MOST_UNSIGNED + 1)), ("timestamp", -1), ("timestamp", "-1"), ("timestamp", 1.5), ("timestamp", ""),
    ("priority", 256), ("priority", "high"), ("delivery_mode", True), ("content_type", 1), ("message_id", "m" * 256),
    ("expiration", 5), ("expiration", "soon"), ("headers", "a"), ("user_id", "other")])
def test_a_wrong_property_is_refused_by_name(shared_server, t, name, value):
    queue = t.queue()
    status, reply = put(shared_server, queue, **{name: value})
    assert status == 400 and name in reply["reason"]
    assert t.ch.get(queue) is None
