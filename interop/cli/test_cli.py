"""The command line, the listening addresses and the health check."""

import http.client
import json
import re
import socket

import pytest

from support.ports import accepts, free_port
from support.program import SECRET, refusal, run
from support.waiting import PATIENCE

HEALTH_PATHS = ["/health", "/healthz", "/api/health/checks/alarms"]


@pytest.fixture
def taken_address():
    with socket.create_server(("127.0.0.1", free_port())) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def web(shared_server):
    connection = http.client.HTTPConnection("127.0.0.1", shared_server.http_port, timeout=PATIENCE)
    yield connection
    connection.close()


def request(web, method, path, **details):
    web.request(method, path, **details)
    response = web.getresponse()
    return response, response.read()


def test_version():
    result = run("--version")
    assert result.returncode == 0
    assert re.fullmatch(r"pgque-amqp \d+\.\d+\.\d+\n", result.stdout)


@pytest.mark.parametrize("arguments", ["--help", "-h", "serve --help", "serve --http off --help"])
def test_help_lists_flags_and_defaults(arguments):
    result = run(*arguments.split())
    assert (result.returncode, result.stderr) == (0, "")
    for text in ["--database", "--data-dir", "--product-version", "--log-level", "127.0.0.1:5672",
                 "127.0.0.1:15672", "256M", "16M", "RabbitMQ", "3.13.7"]:
        assert text in result.stdout


@pytest.mark.parametrize("arguments, cause", [
    ([], "no command"),
    (["srve"], "unknown command srve"),
    ([f"postgres://app:{SECRET}@db/orders"], "unknown command"),
    ([f"--database=password={SECRET}", "serve"], "no command"),
    (["serve", f"--databse=password={SECRET}"], "unknown flag --databse"),
    (["serve", f"--database password={SECRET}"], "unknown flag --database..."),
    (["serve", "--database", "host=db", f"password={SECRET}"], "argument 3 of serve"),
    (["serve", "--listen"], "--listen needs a value"),
    (["serve", "--database", "--http", "off"], "--database needs a value"),
    (["serve", "--database", "", "--data-dir", "data"], "exclude each other"),
    (["serve", "--listen", "off"], "give --tls-listen"),
    (["serve", "--tls-cert", "server.pem"], "no port uses them"),
])
def test_usage_errors(arguments, cause):
    assert cause in refusal(2, *arguments)


@pytest.mark.parametrize("flag, value", [
    *[("--listen", value) for value in [
        "", "5672", ":5672", "localhost", "localhost:", "localhost:0", "localhost:65536",
        "localhost:-1", "localhost:80x", "::1:5672", "[::1]", "[]:5672",
        f"amqp://app:{SECRET}@localhost:5672"]],
    pytest.param("--listen", "h" * 256 + ":5672", id="long-host"),
    ("--http", "no"),
    *[("--database", value) for value in [
        "orders", f"postgresql://app:{SECRET}@[/orders", f"postgresql://app:{SECRET}%zz@/orders",
        f"password=two {SECRET}"]],
    *[("--memory-limit", value) for value in [
        "", "M", "256", "-1M", "1.5G", "1T", "1MM", "99999999999999999999", "17179869185G"]],
    ("--max-message-size", "0"),
    ("--max-message-size", "513M"),
    ("--log-level", "loud"),
    ("--log-format", "xml"),
    ("--data-dir", ""),
    ("--product", ""),
])
def test_invalid_values(flag, value):
    assert f"invalid value for {flag};" in refusal(2, "serve", flag, value)
    assert f"invalid value for {flag};" in refusal(2, "serve", f"{flag}={value}")


@pytest.mark.parametrize("flag", [
    "--memory-limit=64m", "--memory-limit=1GiB", "--memory-limit=1024KB", "--max-message-size=1",
    "--max-message-size=512M", "--log-level=WARNING", "--http=OFF", "--http=[::1]:65535"])
def test_valid_values_get_as_far_as_the_port(flag, taken_address):
    assert "cannot listen" in refusal(1, "serve", flag, "--listen", taken_address)


@pytest.mark.parametrize("flag, other", [("--listen", "--http"), ("--http", "--listen")])
def test_port_in_use_is_reported_before_anything_is_created(flag, other, taken_address, tmp_path):
    line = refusal(1, "serve", flag, taken_address, other, f"127.0.0.1:{free_port()}",
                   "--data-dir", tmp_path / "data")
    assert taken_address in line and "in use" in line and flag in line
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("conninfo", [
    "host={directory} password={secret}",
    "postgresql://app:{secret}@/orders?host={directory}",
])
def test_unusable_database_does_not_show_the_password(conninfo, tmp_path):
    refusal(1, "serve", "--database", conninfo.format(directory=tmp_path, secret=SECRET),
            "--database-wait", "off", "--listen", f"127.0.0.1:{free_port()}", "--http", "off")


def test_host_name_and_http_off(make_server):
    server = make_server("--http=off")
    server.flags.append(f"--listen=localhost:{server.port}")
    server.start()
    assert accepts(server.port) and not accepts(server.http_port)


def test_ipv6_address(make_server):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    port = free_port()
    make_server("--http", f"[::1]:{port}").start()
    web = http.client.HTTPConnection("::1", port, timeout=PATIENCE)
    assert request(web, "GET", "/health")[0].status == 200
    web.close()


@pytest.mark.parametrize("path", [*HEALTH_PATHS, "/health?probe=1"])
def test_health(web, path):
    head, _ = request(web, "HEAD", path)
    response, body = request(web, "GET", path)
    assert (head.status, response.status, json.loads(body)) == (200, 200, {"status": "ok"})
    assert response.headers["Content-Type"] == "application/json"
    assert head.headers["Content-Length"] == str(len(body))


@pytest.mark.parametrize("method, path, status", [
    ("GET", "/page/none.js", 404), ("GET", "/api/nothing", 404), ("POST", "/health", 405),
    ("OPTIONS", "/health", 405)])
def test_other_requests_get_json_errors(web, method, path, status):
    response, body = request(web, method, path)
    assert response.status == status
    assert set(json.loads(body)) == {"error", "reason"}


@pytest.mark.parametrize("headers, status", [
    ({"Content-Length": str(2**30)}, 413), ({"X-Padding": "x" * 17000}, 400)])
def test_oversized_requests_are_refused(web, headers, status):
    web.request("POST", "/health", headers=headers)
    assert web.getresponse().status == status
