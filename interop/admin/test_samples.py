"""Past samples, on two servers. tests/test_sampler.c has gaps, and objects that come and go."""

import time
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import quote

import pika
import pytest

from support import api
from support.accounts import PASSWORD, add_user, change
from support.nodes import owner_of, read
from support.server import Server
from support.waiting import wait_until

LENGTHS = "lengths_age=60&lengths_incr=5"
RATES = "msg_rates_age=60&msg_rates_incr=5"
BOTH = f"{LENGTHS}&{RATES}"


def values(figures, name="messages"):
    return [each["sample"] for each in figures[f"{name}_details"]["samples"]]


@pytest.fixture(scope="module")
def sampled(shared_server, shared_database):
    """Each server has a vhost with a queue `q`, which has had 2 or 3 messages for two samples."""
    first = shared_server
    with (closing(pika.BlockingConnection(pika.URLParameters(first.url))) as connection,
          Server(shared_database.conninfo) as second):
        second.start()
        wait_until(lambda: len(read(first, "nodes")) == 2, "both servers")
        change(first, "PUT", "vhosts", "shop")
        wait_until(lambda: owner_of("shop", first, second) is second, "a vhost on each")
        for vhost in "/", "shop":
            change(first, "PUT", "queues", vhost, "q", durable=True)
        channel = connection.channel()
        channel.confirm_delivery()
        for _ in range(2):
            channel.basic_publish("", "q", b"x")
        for _ in range(3):
            assert api.publish(first, "shop", "amq.default", "q", "x")[0] == 200
        wait_until(lambda: values(read(first, f"overview?{LENGTHS}")["queue_totals"])[:2] == [5, 5],
                   "two samples", interval=0.2)
        yield SimpleNamespace(first=first, second=second, both=(first, second))


def test_samples_have_rabbitmqs_shape(sampled):
    queue = read(sampled.first, f"queues/shop/q?{BOTH}")
    details = queue["messages_ready_details"]
    assert set(details) == {"rate", "samples", "avg", "avg_rate"}
    newest, before, *_ = samples = details["samples"]
    assert newest == {"sample": 3, "timestamp": before["timestamp"] + 5000}
    assert newest["timestamp"] % 5000 == 0 and 0 <= time.time() - newest["timestamp"] / 1000 < 30
    assert details["rate"] == 0
    assert details["avg"] == pytest.approx(sum(values(queue, "messages_ready")) / len(samples))
    assert details["avg_rate"] == pytest.approx((3 - samples[-1]["sample"]) / 5 / (len(samples) - 1))
    assert values(queue, "messages_unacknowledged")[0] == 0
    assert values(queue["message_stats"], "publish")[0] == 3


def test_the_step_and_the_age_choose_among_them(sampled):
    def times(query):
        samples = read(sampled.first, f"queues/shop/q?{query}")["messages_details"]["samples"]
        return [each["timestamp"] for each in samples]
    assert {each % 10000 for each in times("lengths_age=60&lengths_incr=10")} == {0}
    assert len(times("lengths_age=1&lengths_incr=5")) <= 1
    assert 2 <= len(times("lengths_age=500&lengths_incr=1")) < 20


def test_the_overview_adds_up_the_vhosts_that_the_user_sees(sampled):
    login = f"{add_user(sampled.first, tags='management', vhost='shop')}:{PASSWORD}"
    for server in sampled.both:
        for who, total in ("guest:guest", 5), (login, 3):
            overview = api.call(server, "GET", f"/api/overview?{BOTH}", login=who)[1]
            lengths = values(overview["queue_totals"])
            assert lengths[:2] == values(overview["message_stats"], "publish")[:2] == [total, total]
            assert overview["queue_totals"]["messages_details"]["avg"] == pytest.approx(sum(lengths) / len(lengths))


def test_lists_have_the_samples_of_every_server(sampled):
    for server in sampled.both:
        queues = read(server, f"queues?{LENGTHS}&columns=messages_details&sort=messages_details.avg")
        assert sorted(values(each)[0] for each in queues) == [2, 3]
        assert queues[0]["messages_details"]["avg"] <= queues[1]["messages_details"]["avg"]
        assert [(each["name"], each["messages"], values(each)[0], values(each["message_stats"], "publish")[0])
                for each in read(server, f"vhosts?{BOTH}")] == [("/", 2, 2, 2), ("shop", 3, 3, 3)]
        assert values(read(server, f"vhosts/shop?{LENGTHS}"))[0] == 3
        assert [values(each["message_stats"], "publish_in")[0]
                for each in read(server, f"exchanges?{RATES}") if not each["name"]] == [2, 3]
        assert values(read(server, f"exchanges/shop/amq.default?{RATES}")["message_stats"], "publish_out")[0] == 3


def test_channels_and_connections_have_samples(sampled):
    data = "data_rates_age=60&data_rates_incr=5"
    for server in sampled.both:
        (channel,), (connection,) = read(server, f"channels?{RATES}"), read(server, f"connections?{data}")
        for each in channel, read(server, f"channels/{quote(channel['name'])}?{RATES}"):
            assert values(each["message_stats"], "confirm")[0] == 2
        for each in connection, read(server, f"connections/{quote(connection['name'])}?{data}"):
            assert 0 < values(each, "recv_oct")[0] <= each["recv_oct"]


@pytest.mark.parametrize("query", ["", "lengths_age=60", "lengths_age=1.5&lengths_incr=5", "lengths_age=&lengths_incr=5"])
def test_without_a_pair_of_integers_there_are_no_samples(sampled, query):
    for path in "overview", "queues", "queues/shop/q", "vhosts":
        reply = str(read(sampled.first, f"{path}?{query}"))
        assert "samples" not in reply and "messages_details" not in reply


@pytest.mark.parametrize("age, step", [(0, 5), (-5, 5), (10, 0), (10, -1), (2505, 5)])
def test_a_bad_range_is_refused_as_by_rabbitmq(sampled, age, step):
    assert api.call(sampled.first, "GET", f"/api/overview?msg_rates_age={age}&msg_rates_incr={step}") == (
        400, {"error": "bad_request", "reason": f"Invalid range parameters: age {age}, incr {step}"})
