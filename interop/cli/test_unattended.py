"""Starting with nobody there: the first user, definitions, secrets in files, and a late PostgreSQL."""

import json
import socket
import socketserver
import struct
import threading

import pytest
from psycopg2.extensions import make_dsn

from support import api
from support.accounts import PASSWORD, logs_in, rabbitmq_hash
from support.ports import accepts, free_port
from support.program import SECRET, refusal, run
from support.relay import Relay
from support.usage import is_asleep
from support.waiting import wait_until

LOGIN = f"zoë:{PASSWORD}"
ZOE = {"name": "zoë", "tags": ["administrator"], **rabbitmq_hash(PASSWORD)}


def names(server, kind):
    status, items = api.call(server, "GET", f"/api/{kind}", login=LOGIN)
    assert status == 200, items
    return sorted(item["name"] for item in items)


def probe(server, path):
    return api.call(server, "GET", path, login=None)[0]


def serve(database, *flags):
    return "serve", "--database", database, "--listen", f"127.0.0.1:{free_port()}", "--http", "off", *flags


def test_two_servers_give_a_new_database_one_first_user_and_no_guest(database, make_server, tmp_path):
    (tmp_path / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    (tmp_path / "database").write_text(database.conninfo + "\n")
    environment = {"RABBITMQ_DEFAULT_USER": "zoë", "RABBITMQ_DEFAULT_PASS": "overridden",
                   "RABBITMQ_DEFAULT_VHOST": "shop", "PGQUE_AMQP_DEFAULT_PASS_FILE": str(tmp_path / "password"),
                   "PGQUE_AMQP_DATABASE_FILE": str(tmp_path / "database")}
    servers = [make_server(conninfo=None, environment=environment).launch() for _ in range(2)]
    wait_until(lambda: database.value("select to_regclass('pgque_amqp.account')"), interval=0.001)
    assert database.column("select name from pgque_amqp.account") == ["zoë"]
    for server in servers:
        assert logs_in(server.await_port(), "zoë")
        assert (names(server, "users"), names(server, "vhosts")) == (["zoë"], ["shop"])
        assert PASSWORD not in server.log
    assert api.call(servers[0], "PUT", "/api/queues/shop/orders", {}, LOGIN)[0] == 201
    later = make_server("--default-user", "other", "--default-pass", SECRET).start()
    assert names(later, "users") == ["zoë"]


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"), (b"\r\n", "is empty"), (SECRET.encode("utf-16"), "UTF-16"),
    (f"password=two {SECRET}".encode(), "invalid value")])
def test_a_bad_secret_file_names_its_setting_and_not_its_path(tmp_path, content, cause):
    path = tmp_path / SECRET
    if content:
        path.write_bytes(content)
    line = refusal(2, "serve", environment={"PGQUE_AMQP_DATABASE_FILE": str(path)})
    assert cause in line and "PGQUE_AMQP_DATABASE_FILE" in line


def test_a_value_and_its_file_exclude_each_other(tmp_path):
    (path := tmp_path / "secret").write_text(f"http://a:{SECRET}@127.0.0.1:{free_port()}\n")
    assert "both" in refusal(2, "serve", "--default-pass", SECRET, "--default-pass-file", path)
    environment = {"PGQUE_AMQP_URL_FILE": str(path)}
    assert path.read_text().strip().rpartition(":")[2] in refusal(1, "user", "list", environment=environment)
    assert "both" in refusal(2, "user", "list", environment=environment | {"PGQUE_AMQP_URL": "x"})


def test_only_unknown_variables_get_a_warning():
    known = {"URL": "x", "LOG_LEVEL": "info", "SERVICE_HOST": "10.0.0.1", "SERVICE_PORT_AMQP": "5672",
             "PORT": "tcp://10.0.0.1:5672", "PORT_5672_TCP_ADDR": "10.0.0.1", "DB_SERVICE_PORT": "5432"}
    unknown = {"DEFAULT_PASSWORD": SECRET, "memory_limit": SECRET}
    log = run(*serve(f"host=127.0.0.1 port={free_port()}", "--database-wait", "off"),
              environment={f"PGQUE_AMQP_{name}": value for name, value in (known | unknown).items()}).stderr
    assert [line.partition("variable ")[2] for line in log.splitlines() if "unknown variable" in line] == [
        "PGQUE_AMQP_DEFAULT_PASSWORD is ignored; the nearest known one is PGQUE_AMQP_DEFAULT_PASS",
        "PGQUE_AMQP_memory_limit is ignored; the nearest known one is PGQUE_AMQP_MEMORY_LIMIT"]
    assert SECRET not in log


def test_servers_that_start_together_load_a_folder_before_they_answer_clients(make_server, tmp_path):
    vhosts = ["/", "a", "b", "c"]
    files = {
        "10-users.json": {"users": [ZOE], "vhosts": [{"name": name} for name in vhosts[1:]]},
        "20-queues.json": {"queues": [{"vhost": vhost, "name": "orders", "durable": True, "auto_delete": False,
                                       "arguments": {}} for vhost in vhosts]},
        "30-last.json": {"users": [ZOE | {"name": "last"}]}}
    for name, document in files.items():
        (tmp_path / name).write_text("\ufeff" + json.dumps(document, indent=1), newline="\r\n")
    (tmp_path / ".hidden").write_text("not JSON")
    (tmp_path / "folder").mkdir()
    servers = [make_server("--load-definitions", str(tmp_path)).launch() for _ in range(2)]
    for server in servers:
        assert logs_in(server.await_port(), "last")
    servers[0].restart()
    assert logs_in(servers[0], "last")
    assert (names(servers[0], "users"), names(servers[0], "vhosts")) == (["last", "zoë"], vhosts)
    wait_until(lambda: names(servers[0], "queues") == ["orders"] * len(vhosts), "the vhosts to be handed over")


def test_a_first_user_with_a_password_is_created_beside_the_definitions(make_server, tmp_path):
    (path := tmp_path / "app.json").write_text(json.dumps({"users": [ZOE | {"name": "app"}]}))
    environment = {"RABBITMQ_DEFAULT_USER": "zoë", "RABBITMQ_DEFAULT_PASS": PASSWORD}
    server = make_server("--load-definitions", str(path), environment=environment).start()
    assert (names(server, "users"), names(server, "vhosts")) == (["app", "zoë"], ["/"])


def test_bad_definitions_stop_the_start(database, tmp_path):
    path = tmp_path / "bad.json"
    arguments = serve(database.conninfo, "--load-definitions", path)
    assert f"{path}: No such file" in refusal(2, *arguments)
    path.write_text(f'{{"users":\n[{{"password": {SECRET}')
    assert f"{path}, line 2" in refusal(2, *arguments)
    path.write_text(json.dumps({"queues": [{"vhost": "nowhere", "name": "orders"}]}))
    done = run(*arguments)
    assert done.returncode == 1 and str(path) in done.stderr and "nowhere" in done.stderr
    assert "is listening" not in done.stderr
    assert database.column("select name from pgque_amqp.account") == []


def test_it_waits_for_postgresql_and_is_alive_without_it(database, make_server):
    port = free_port()
    conninfo = make_dsn(database.conninfo, host="127.0.0.1", port=port, sslmode="disable")
    server, stopped = (make_server("--database-timeout", "1s", conninfo=conninfo).launch() for _ in range(2))
    for each in server, stopped:
        wait_until(lambda: accepts(each.http_port), "the HTTP port")
        assert [probe(each, path) for path in ("/livez", "/health/live", "/health", "/api/overview", "/metrics")] == \
            [200, 200, 503, 503, 503]
        assert not accepts(each.port) and "waiting to start" in each.log
    wait_until(lambda: is_asleep(server), "the waiting server to sleep", timeout=10)
    stopped.stop()
    with Relay(database.conninfo, port) as relay:
        assert logs_in(server.await_port(), "guest", "guest")
        relay.passing.clear()
        wait_until(lambda: probe(server, "/health") == 503, "the outage")
        assert probe(server, "/livez") == 200
        relay.passing.set()
        wait_until(lambda: probe(server, "/health") == 200, "the end of the outage")
        server.stop()


@pytest.mark.parametrize("code, text, waits", [
    ("57P03", "the database system is starting up", True), ("57P03", "das Datenbanksystem startet", True),
    ("28P01", "password authentication failed", False)])
def test_postgresql_s_answer_decides_whether_it_waits(code, text, waits):
    class Refusing(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1 << 16)
            fields = f"SFATAL\0C{code}\0M{text}\0\0".encode()
            self.request.sendall(b"E" + struct.pack("!I", 4 + len(fields)) + fields)

    with socketserver.TCPServer(("127.0.0.1", 0), Refusing) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        done = run(*serve(f"host=127.0.0.1 port={mock.server_address[1]} sslmode=disable gssencmode=disable",
                          "--database-wait", "1s"))
        mock.shutdown()
    assert done.returncode == 1 and text in done.stderr.splitlines()[-1]
    assert ("waiting to start" in done.stderr) == waits


def test_it_waits_for_a_name_to_resolve():
    done = run(*serve("host=no..name", "--database-wait", "1s"))  # malformed, so no name server is asked
    assert done.returncode == 1 and "waiting to start" in done.stderr


def test_a_stop_does_not_wait_for_a_silent_host(make_server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = make_server(conninfo=f"host=127.0.0.1 port={silent.getsockname()[1]} connect_timeout=1000")
        server.launch()
        with silent.accept()[0]:
            server.stop()
