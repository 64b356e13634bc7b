"""The PROXY protocol, behind haproxy and by hand. The proxy is 127.0.0.2."""

import base64
import socket
import ssl
import struct
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPSConnection
from types import SimpleNamespace

import pytest

import wire
from support.accounts import PASSWORD, add_user, change, is_accepted, permit, url_of
from support.front import running_haproxy, self_signed
from support.nodes import owner_of, read
from support.ports import free_port
from support.server import Server
from support.waiting import PATIENCE

PROXY, CLIENT = "127.0.0.2", "192.0.2.7"
LINE = f"PROXY TCP4 {CLIENT} 192.0.2.1 4321 5672\r\n".encode()
PORTS = ("port", "tls_port", "http_port", "https_port")


def binary(command, protocol, rest=b""):
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", command, protocol, len(rest)) + rest


V6_ENDS = socket.inet_pton(socket.AF_INET6, "2001:db8::7") + bytes(15) + b"\1" + struct.pack("!HH", 4321, 5672)
LONG_TLV = b"\x04" + struct.pack("!H", 60000) + bytes(60000)


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("pem"))


@pytest.fixture(scope="module")
def shared_server(shared_database, pem):
    with Server(shared_database.conninfo, "--proxy-protocol-from", "::1, 127.0.0.2/31", "--handshake-timeout", "3s",
                "--http-proxy-protocol-from", PROXY, "--tls-cert", pem, "--tls-key", pem) as server:
        server.tls_port, server.https_port = free_port(), free_port()
        server.flags += ["--tls-listen", f"127.0.0.1:{server.tls_port}", "--https", f"127.0.0.1:{server.https_port}"]
        add_user(server.start(), "anna", tags="administrator")
        yield server


@pytest.fixture(scope="module", params=["send-proxy", "send-proxy-v2 proxy-v2-options crc32c,unique-id"])
def haproxy(request, shared_server, tmp_path_factory):
    """The server's ports, behind a proxy that takes every client for CLIENT."""
    front = SimpleNamespace(host="127.0.0.1", **{name: free_port() for name in PORTS})
    configuration = " mode tcp\n unique-id-format %ci\n" + "".join(
        f"listen {name}\n bind 127.0.0.1:{getattr(front, name)}\n tcp-request connection set-src ipv4({CLIENT})\n"
        f" server broker 127.0.0.1:{getattr(shared_server, name)} source {PROXY} check {request.param}\n"
        for name in PORTS)
    with running_haproxy(tmp_path_factory.mktemp("haproxy"), configuration, [getattr(front, name) for name in PORTS]):
        yield front


def dial(server, user="anna", password=PASSWORD, vhost="/", source=PROXY):
    connection = wire.Connection(url_of(server, user, password, vhost))
    connection.sock.close()
    connection.sock = socket.create_connection((server.host, server.port), PATIENCE, (source, 0))
    connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def lets_in(connection, header=b""):
    connection.start(header + wire.PROTOCOL_HEADER)
    connection.login()
    return is_accepted(connection)


def is_dropped(connection):
    with connection.sock, suppress(ConnectionResetError):
        return connection.sock.recv(100) == b""
    return True


def peers(server):
    return [(each["peer_host"], each["peer_port"]) for each in read(server, "connections")]


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_amqp_behind_haproxy(shared_server, haproxy, pem, is_encrypted):
    def connect(user, password):
        front = SimpleNamespace(host=haproxy.host, port=haproxy.tls_port if is_encrypted else haproxy.port)
        connection = wire.Connection(url_of(front, user, password))
        if is_encrypted:
            connection.sock = ssl.create_default_context(cafile=pem).wrap_socket(connection.sock,
                                                                                 server_hostname=front.host)
        return connection
    with connect("anna", PASSWORD).open().sock as opened:
        assert (CLIENT, opened.getsockname()[1]) in peers(shared_server)
    guest = connect("guest", "guest")
    port = guest.sock.getsockname()[1]
    assert not lets_in(guest)
    assert f"'guest' from {CLIENT}:{port}" in shared_server.log


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_http_behind_haproxy(shared_server, haproxy, pem, is_encrypted):
    http = HTTPSConnection(haproxy.host, haproxy.https_port, timeout=PATIENCE,
                           context=ssl.create_default_context(cafile=pem)) if is_encrypted \
        else HTTPConnection(haproxy.host, haproxy.http_port, PATIENCE)
    with closing(http):
        for login, status in (f"anna:{PASSWORD}", 200), ("guest:guest", 401):
            http.request("GET", "/api/whoami", headers={"Authorization": b"Basic " + base64.b64encode(login.encode())})
            with http.getresponse() as reply:
                assert (reply.status, bool(reply.read())) == (status, True)
    assert f"HTTP login of user 'guest' from {CLIENT}:" in shared_server.log


@pytest.mark.parametrize("header, is_local", [
    (b"PROXY TCP4 127.0.0.9 127.0.0.1 1 2\r\n", True), (binary(0x20, 0), True), (b"PROXY UNKNOWN\r\n", False)])
def test_guest_is_judged_by_the_header(shared_server, header, is_local):
    assert lets_in(dial(shared_server), header)
    assert lets_in(dial(shared_server, "guest", "guest"), header) == is_local


@pytest.mark.parametrize("header, host", [(LINE, CLIENT), (binary(0x21, 0x21, V6_ENDS + LONG_TLV), "2001:db8::7")],
                         ids=["line", "binary"])
def test_a_header_may_come_in_pieces(shared_server, header, host):
    connection = dial(shared_server)
    for byte in header[:30]:
        connection.sock.send(bytes([byte]))
        time.sleep(0.002)  # so that most pieces are read alone
    with connection.open(header[30:] + wire.PROTOCOL_HEADER).sock:
        assert (host, 4321) in peers(shared_server)


def test_headers_that_are_refused(shared_server):
    cases = [(PROXY, b"PROXY TCP4 ", "took too long"), (PROXY, wire.PROTOCOL_HEADER, "sent no PROXY header"),
             (PROXY, b"PROXY " + b"x" * 200, "malformed"), ("127.0.0.4", LINE, "allows none"),
             ("127.0.0.4", binary(0x20, 0), "allows none")]
    connections = [dial(shared_server, source=source) for source, _, _ in cases]
    for connection, (_, sent, _) in zip(connections, cases):
        connection.sock.sendall(sent)
    for connection, (source, _, cause) in zip(connections, cases):
        name = f"{source}:{connection.sock.getsockname()[1]}:"
        assert is_dropped(connection)
        assert any(name in line and cause in line for line in shared_server.log.splitlines())


@pytest.mark.parametrize("source, header, answer", [(PROXY, LINE, b"HTTP/1.1 200"), (PROXY, b"", b""),
                                                    ("127.0.0.4", LINE, b"HTTP/1.1 400")])
def test_http_takes_a_header_from_its_proxies_only(shared_server, source, header, answer):
    received = b""
    with socket.create_connection((shared_server.host, shared_server.http_port), PATIENCE, (source, 0)) as client:
        client.sendall(header + b"GET /livez HTTP/1.1\r\n\r\n")
        with suppress(ConnectionResetError):
            received = client.recv(12)
    assert received == answer


def test_servers_on_a_proxy_s_address_relay_the_real_one(make_server):
    servers = [make_server("--proxy-protocol-from", "127.0.0.0/8").start() for _ in range(2)]
    change(servers[0], "PUT", "vhosts", "shop")
    permit(servers[0], add_user(servers[0], "anna"), "shop")
    owner = owner_of("shop", *servers)
    other = servers[owner is servers[0]]
    with dial(other, vhost="shop").open(LINE + wire.PROTOCOL_HEADER).sock:
        assert peers(owner) == [(CLIENT, 4321)]
