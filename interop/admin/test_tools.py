"""What RabbitMQ's tools ask for. Debian's Nagios checks are run; for the others, which Debian does not
package, these are the routes, keys and types that their sources require."""

import os
import shutil
import socket
import subprocess
from urllib.parse import quote

import pytest

from admin.test_monitoring import connect, make_traffic, scrape
from support import api
from support.accounts import add_user, change
from support.needs import unavailable
from support.nodes import read
from support.waiting import PATIENCE, wait_until

MEMORY_PARTS = """connection_readers connection_writers connection_channels connection_other queue_procs
    quorum_queue_procs stream_queue_procs stream_queue_replica_reader_procs stream_queue_coordinator_procs plugins
    metadata_store other_proc metrics mgmt_db mnesia quorum_ets metadata_store_ets other_ets binary msg_index code atom
    other_system allocated_unused reserved_unallocated""".split()

# The members without which rabbitmqadmin 2 cannot decode an answer.
REQUIRED = {
    "nodes": {str: "name os_pid rates_mode rabbitmq_version", list: "enabled_plugins",
              int: "uptime run_queue processors fd_total proc_total mem_limit disk_free_limit",
              bool: "mem_alarm disk_free_alarm being_drained"},
    "consumers": {str: "consumer_tag", bool: "active ack_required exclusive", int: "prefetch_count consumer_timeout",
                  dict: "arguments queue channel_details"},
    "connections": {str: "name node protocol user", int: "connected_at", dict: "client_properties"},
    "channels": {str: "name vhost state", bool: "confirm", dict: "connection_details",
                 int: "number consumer_count prefetch_count messages_unacknowledged messages_unconfirmed"},
    "queues": {str: "name vhost type", bool: "durable auto_delete exclusive", dict: "arguments"},
    "exchanges": {str: "name vhost type", bool: "durable auto_delete", dict: "arguments"},
    "users": {str: "name password_hash", list: "tags"},
    "feature-flags": {str: "name state desc doc_url stability provided_by"},
    "auth/attempts/rabbit@localhost": {str: "protocol",
                                       int: "auth_attempts auth_attempts_failed auth_attempts_succeeded"},
}


@pytest.fixture(scope="module")
def busy(shared_server):
    with connect(shared_server.url) as connection:
        make_traffic(connection)
        yield shared_server


@pytest.mark.parametrize("path", REQUIRED)
def test_what_rabbitmqadmin_2_decodes(busy, path):
    item = read(busy, path)[0]
    assert {key: type(item.get(key)) for keys in REQUIRED[path].values() for key in keys.split()} == {
        key: kind for kind, keys in REQUIRED[path].items() for key in keys.split()}


@pytest.mark.parametrize("check, flags", [
    ("aliveness", []), ("connections", []), ("objects", []), ("overview", []), ("partition", []),
    ("queue", ["--queue", "q"]), ("server", []), ("watermark", [])])
def test_nagios(busy, check, flags):
    program = shutil.which(f"check_rabbitmq_{check}") or unavailable("needs nagios-plugins-rabbitmq")
    done = subprocess.run([program, "-H", busy.host, "--port", str(busy.http_port), *flags], text=True,
                          env={"PATH": os.environ["PATH"]}, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_the_nodes_figures_and_names(busy):
    (node,) = read(busy, "nodes")
    assert node["proc_used"] == len(os.listdir(f"/proc/{busy.process.pid}/task")) < node["proc_total"]
    assert "disk_free" not in node  # the database's disk is out of its sight
    for host in (socket.gethostname(), "localhost", "127", busy.host):
        assert read(busy, f"nodes/rabbit@{host}")["name"] == node["name"]
    for name in ("rabbit@elsewhere", "rabbit@", "rabbit@12", "hare@localhost"):
        assert api.call(busy, "GET", f"/api/nodes/{name}/memory")[0] == 404
    memory = read(busy, f"nodes/{node['name']}/memory")["memory"]
    assert sum(memory[part] for part in MEMORY_PARTS) == memory["total"]["rss"] > memory["code"] > 0
    assert memory["strategy"] == "rss" and memory["total"].keys() == {"rss", "allocated", "erlang"}
    assert read(busy, f"nodes/{node['name']}/memory/relative")["memory"]["total"] == 100


def test_detailed_metrics(busy):
    def detailed(query):
        found = scrape(busy, "/metrics/detailed?" + query, "guest:guest")
        return {key.removeprefix("rabbitmq_detailed_"): value for key, value in found.items() if "_info{" not in key}
    queue = '{vhost="/",queue="q"}'
    assert detailed("") == detailed("family=other") == detailed("family=queue_metrics&vhost=other") == {}
    assert detailed("family=queue_coarse_metrics&family=queue_consumer_count&vhost=other&vhost=%2f") == {
        "queue_messages_ready" + queue: 0, "queue_messages_unacked" + queue: 1, "queue_messages" + queue: 1,
        "queue_consumers" + queue: 1}
    families = """queue_metrics queue_consumer_count queue_delivery_metrics exchange_metrics channel_metrics
        channel_exchange_metrics channel_queue_metrics channel_queue_exchange_metrics queue_exchange_metrics
        connection_metrics connection_coarse_metrics connection_churn_metrics node_coarse_metrics node_metrics
        auth_attempt_metrics vhost_status exchange_bindings exchange_names""".split()
    found = detailed("&".join(f"family={each}" for each in families))
    channel = '{channel="%s",vhost="/"}' % read(busy, "channels")[0]["name"]
    assert found.items() >= {
        "queue_messages_bytes" + queue: 4, "queue_messages_acked_total" + queue: 2, "consumer_prefetch" + channel: 7,
        "channel_messages_published_total" + channel: 6, 'rabbitmq_cluster_vhost_status{vhost="/"}': 1,
        'exchange_messages_published_total{vhost="/",exchange="amq.direct"}': 6,
        'rabbitmq_cluster_exchange_bindings{vhost="/",exchange="amq.direct",type="direct"}': 1}.items()
    assert found["process_resident_memory_bytes"] > 0
    assert api.call(busy, "GET", "/metrics/detailed", login=None)[0] == 401


def test_a_connections_bytes_and_a_consumers_timeout(busy):
    with connect(busy.url, connection_name="counted") as connection:
        channel = connection.channel()
        queue = channel.queue_declare("", exclusive=True, arguments={"x-consumer-timeout": 60000}).method.queue
        channel.basic_publish("", queue, bytes(100000))
        channel.basic_publish("", "nowhere", bytes(100000))
        next(channel.consume(queue))
        (counted,) = (each for each in read(busy, "connections") if each.get("user_provided_name") == "counted")
        assert (counted["recv_oct"] // 10000, counted["send_oct"] // 10000) == (20, 10)
        assert isinstance(counted["recv_oct_details"]["rate"], float)
        assert read(busy, f"queues/%2f/{queue}")["consumer_details"][0]["consumer_timeout"] == 60000


def test_users_without_permissions_and_bulk_delete(busy):
    permitted = add_user(busy)
    change(busy, "PUT", "users", "idle", password_hash="", tags="")
    assert [each["name"] for each in read(busy, "users/without-permissions")] == ["idle"]
    for body in ({}, {"users": "idle"}, {"users": ["idle", 5]}):
        assert api.call(busy, "POST", "/api/users/bulk-delete", body)[0] == 400
    assert api.call(busy, "POST", "/api/users/bulk-delete", {"users": ["idle", "unknown", permitted]})[0] == 204
    assert [each["name"] for each in read(busy, "users")] == ["guest"]


@pytest.mark.parametrize("segment", ["a%00b", quote(r"a\x00b")])
def test_names_with_nul(busy, segment):
    with connect(busy.url) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        for name in ("a", "a\0b"):
            channel.exchange_declare(name, "fanout", durable=True)
            channel.queue_declare(name, durable=True)
        assert api.call(busy, "POST", f"/api/bindings/%2f/e/{segment}/q/{segment}", {})[0] == 201
        assert api.publish(busy, "%2f", segment, "", "body")[1] == {"routed": True}
        assert api.get(busy, "%2f", segment)[1][0]["payload"] == "body"
        assert api.call(busy, "DELETE", f"/api/queues/%2f/{segment}/contents")[0] == 204
        assert read(busy, f"queues/%2f/{segment}").items() >= {"name": r"a\x00b", "messages": 0}.items()
        for kind in ("queues", "exchanges"):
            assert [api.call(busy, "DELETE", f"/api/{kind}/%2f/{each}")[0] for each in (segment, segment, "a")] == [
                204, 404, 204]


def test_delayed_messages_are_counted(server):
    name, series = "x" * 100, 'pgque_amqp_exchange_messages_delayed{vhost="/",exchange="%s"}' % ("x" * 100)
    change(server, "PUT", "exchanges", "/", name, type="x-delayed-message", durable=True,
           arguments={"x-delayed-type": "fanout"})
    assert read(server, f"exchanges/%2f/{name}")["messages_delayed"] == 0
    for delay in (600000, 600000, 1):
        api.publish(server, "%2f", name, "", "", properties={"headers": {"x-delay": delay}})
    server.restart()
    wait_until(lambda: read(server, f"exchanges/%2f/{name}")["messages_delayed"] == 2)
    assert [each["messages_delayed"] for each in read(server, "exchanges") if "messages_delayed" in each] == [2]
    assert scrape(server, login="guest:guest")[series] == 2


def test_a_delayed_exchange_with_nul_is_not_taken_for_an_empty_one(server):
    shown = quote(r"a\x00b")
    with connect(server.url) as connection:
        connection.channel().exchange_declare("a\0b", "x-delayed-message", durable=True,
                                              arguments={"x-delayed-type": "fanout"})
    assert api.publish(server, "%2f", shown, "", "", properties={"headers": {"x-delay": 600000}})[0] == 200
    server.restart()
    assert [api.call(server, "DELETE", f"/api/exchanges/%2f/{segment}?if-vacant=true")[0]
            for segment in ("a%00b", shown)] == [400, 400]
    assert api.call(server, "GET", f"/api/pgque/exchanges/%2f/{shown}/messages")[0] == 404
