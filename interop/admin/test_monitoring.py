"""What the HTTP port tells about a running server. The counts and shapes are RabbitMQ 4.2's."""

from urllib.parse import quote

import pika
import pytest

from support import accounts, api, hangs
from support.metrics import scrape
from support.subscriber import Subscriber
from support.waiting import wait_until

QUEUE_COUNTS = {"publish": 4, "deliver": 2, "deliver_no_ack": 0, "get": 2, "get_no_ack": 1,
                "deliver_get": 5, "get_empty": 1, "redeliver": 1, "ack": 2}
CHANNEL_COUNTS = QUEUE_COUNTS | {"publish": 6, "confirm": 6, "return_unroutable": 1,
                                 "drop_unroutable": 1}


def connect(url, **properties):
    parameters = pika.URLParameters(url)
    parameters.client_properties = properties
    return pika.BlockingConnection(parameters)


def make_traffic(connection):
    """Leaves one consumer, with one message unacknowledged."""
    channel = connection.channel()
    channel.confirm_delivery()
    channel.queue_declare("q", durable=True)
    channel.queue_bind("q", "amq.direct", "key")
    channel.basic_get("q")
    for _ in range(4):
        channel.basic_publish("amq.direct", "key", b"body")
    channel.basic_publish("amq.direct", "nowhere", b"body")
    with pytest.raises(pika.exceptions.UnroutableError):
        channel.basic_publish("amq.direct", "nowhere", b"body", mandatory=True)
    channel.basic_get("q", auto_ack=True)
    channel.basic_ack(channel.basic_get("q")[0].delivery_tag)
    channel.basic_reject(channel.basic_get("q")[0].delivery_tag)
    channel.basic_qos(prefetch_count=7)
    deliveries = channel.consume("q", arguments={"x-priority": 3})
    channel.basic_ack(next(deliveries)[0].delivery_tag)
    next(deliveries)
    channel.queue_declare("q", passive=True)


@pytest.fixture(scope="module")
def busy(shared_server):
    with connect(shared_server.url, connection_name="zoë") as connection:
        make_traffic(connection)
        yield shared_server


def get(server, path, **options):
    status, reply = api.call(server, "GET", "/api/" + path, **options)
    assert status == 200, reply
    return reply


def counts(item):
    return {key: value for key, value in item["message_stats"].items() if "_details" not in key}


def test_overview_and_node(busy):
    overview = get(busy, "overview")
    assert counts(overview) == CHANNEL_COUNTS
    assert overview["queue_totals"] == {"messages": 1, "messages_ready": 0,
                                        "messages_unacknowledged": 1}
    assert overview["object_totals"].items() >= {"connections": 1, "channels": 1, "consumers": 1,
                                                 "queues": 1}.items()
    assert (overview["rabbitmq_version"], overview["disable_stats"]) == ("4.2.5", False)
    assert {each["protocol"]: each["port"] for each in overview["listeners"]} == \
        {"amqp": busy.port, "http": busy.http_port}
    node = get(busy, "nodes/" + overview["node"])
    assert [each["name"] for each in get(busy, "nodes")] == [node["name"]]
    assert node["os_pid"] == str(busy.process.pid) and node["running"]
    assert 0 < node["fd_used"] < node["fd_total"] and node["mem_used"] > 2**20


def test_queue_and_exchange_counts(busy):
    assert counts(get(busy, "queues/%2f/q")) == QUEUE_COUNTS
    assert counts(get(busy, "exchanges/%2f/amq.direct")) == {"publish_in": 6, "publish_out": 4}


def test_connection_channel_and_consumer(busy):
    [connection] = get(busy, "connections")
    name = f"127.0.0.1:{connection['peer_port']} -> 127.0.0.1:{busy.port}"
    assert connection.items() >= {
        "name": name, "user": "guest", "vhost": "/", "state": "running", "channels": 1, "ssl": False,
        "protocol": "AMQP 0-9-1", "auth_mechanism": "PLAIN", "timeout": 60, "frame_max": 131072,
        "host": "127.0.0.1", "port": busy.port, "user_provided_name": "zoë"}.items()
    assert connection["client_properties"]["capabilities"]["basic.nack"] is True
    assert get(busy, "connections/" + quote(name))["name"] == name

    channel = get(busy, "channels/" + quote(name + " (1)"))
    assert counts(channel) == CHANNEL_COUNTS
    assert channel.items() >= {"number": 1, "confirm": True, "transactional": False,
                               "prefetch_count": 7, "consumer_count": 1,
                               "messages_unacknowledged": 1, "messages_unconfirmed": 0}.items()
    for path in "channels", "vhosts/%2f/channels", f"connections/{quote(name)}/channels":
        assert [each["name"] for each in get(busy, path)] == [channel["name"]]

    [consumer] = get(busy, "consumers/%2f")
    assert channel["consumer_details"] == get(busy, "queues/%2f/q")["consumer_details"] == [consumer]
    assert consumer.items() >= {"queue": {"name": "q", "vhost": "/"}, "ack_required": True,
                                "arguments": {"x-priority": 3}, "prefetch_count": 7, "active": True,
                                "activity_status": "up", "exclusive": False}.items()
    assert consumer["channel_details"].items() >= {"connection_name": name, "number": 1,
                                                   "name": channel["name"]}.items()


@pytest.mark.parametrize("method, path, status", [
    *[("GET", "health/checks/" + check, 200) for check in (
        "local-alarms", "virtual-hosts", "is-in-service", "ready-to-serve-clients",
        "node-is-quorum-critical", "below-node-connection-limit", "protocol-listener/amqp",
        "certificate-expiration/1/days")],
    ("GET", "health/checks/port-listener/1", 503), ("GET", "health/checks/port-listener/x", 400),
    ("GET", "health/checks/protocol-listener/mqtt", 503),
    ("GET", "health/checks/certificate-expiration/1/x", 400),
    ("GET", "aliveness-test/%2f", 200), ("GET", "aliveness-test/none", 404),
    ("GET", "cluster-name", 200), ("GET", "nodes/x", 404), ("GET", "channels/x", 404),
    ("DELETE", "connections/x", 404), ("GET", "parameters/shovel/%2f/x", 404)])
def test_status_codes(busy, method, path, status):
    assert api.call(busy, method, "/api/" + path)[0] == status
    assert api.call(busy, method, "/api/" + path, login=None)[0] == 401


def test_feature_flags_that_nservicebus_needs(busy):
    enabled = {flag["name"] for flag in get(busy, "feature-flags") if flag["state"] == "enabled"}
    assert enabled >= {"quorum_queue", "stream_queue"}


def test_metrics_without_a_login_name_nothing(busy):
    metrics = scrape(busy)
    for name, value in {"received": 6, "received_confirm": 6, "routed": 4, "confirmed": 6,
                        "delivered": 5, "acknowledged": 2, "redelivered": 1,
                        "unroutable_dropped": 1, "unroutable_returned": 1}.items():
        assert metrics[f'rabbitmq_global_messages_{name}_total{{protocol="amqp091"}}'] == value
    assert metrics.items() >= {"rabbitmq_queue_messages_unacked": 1, "rabbitmq_connections": 1,
                               "rabbitmq_queues_created_total": 1, "pgque_amqp_database_up": 1,
                               "pgque_amqp_commit_messages_sum": 4,
                               'pgque_amqp_commit_messages_bucket{le="1"}': 4}.items()
    assert metrics["pgque_amqp_commit_seconds_count"] >= 4
    assert metrics["pgque_amqp_commit_seconds_sum"] > 0
    assert not [series for series in metrics if "queue=" in series or "vhost=" in series]
    assert api.call(busy, "GET", "/metrics/per-object", login=None)[0] == 401
    assert api.call(busy, "GET", "/metrics", login="guest:wrong")[0] == 401


def test_tags_decide_who_sees_and_closes_a_connection(server):
    plain, monitor = (f"{accounts.add_user(server, tag, tag)}:{accounts.PASSWORD}"
                      for tag in ("management", "monitoring"))
    with connect(server.url):
        path = "/api/connections/" + quote(get(server, "connections")[0]["name"])
        own = connect(accounts.url_of(server, "management", accounts.PASSWORD))
        assert [each["user"] for each in get(server, "connections", login=plain)] == ["management"]
        assert len(get(server, "connections", login=monitor)) == 2
        assert [api.call(server, method, path, login=login)[0] for method in ("GET", "DELETE")
                for login in (plain, monitor)] == [401, 200, 401, 401]
        assert [api.call(server, "GET", each, login=plain)[0]
                for each in ("/api/nodes", "/metrics")] == [401, 401]
        [mine] = get(server, "connections/username/management", login=plain)
        assert api.call(server, "DELETE", "/api/connections/" + quote(mine["name"]),
                        login=plain) == (204, None)
        with pytest.raises(pika.exceptions.ConnectionClosedByBroker,
                           match="320.*CONNECTION_FORCED - Closed via management plugin"):
            own.channel()
        assert scrape(server)["rabbitmq_connections_closed_total"] == 1


def test_metrics_of_queues_are_escaped_and_outlast_a_stalled_database(server, database, amqp):
    t = amqp(server)
    t.put(t.queue(name='a"} 1\\'), "one")
    Subscriber(database, t.queue(name="orders"), "two\nlines")
    labels = r'{vhost="/",queue="a\"} 1\\"}'
    metrics = scrape(server, "/metrics/per-object", "guest:guest")
    assert metrics["rabbitmq_queue_messages_ready" + labels] == 1
    assert metrics["pgque_amqp_table_bytes" + labels] > 0
    assert metrics["pgque_amqp_rotation_blocked" + labels] == 0
    assert metrics[r'pgque_amqp_subscriber_pending_events{vhost="/",queue="orders",'
                   r'subscriber="two\nlines"}'] == 0
    with hangs.locked(database, ["pgque.dead_letter"], "access exclusive"):
        metrics = scrape(server, login="guest:guest")
    assert (metrics["pgque_amqp_database_answered"], metrics["rabbitmq_queues"]) == (0, 2)
    wait_until(lambda: scrape(server, login="guest:guest")["pgque_amqp_database_answered"], "tables")
