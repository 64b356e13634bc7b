"""AMQP over TLS: versions, bulk, client certificates, and reading the files again."""

import base64
import codecs
import shutil
import signal
import socket
import ssl
import subprocess
from contextlib import closing, suppress
from datetime import datetime
from http.client import HTTPSConnection

import amqp as py_amqp
import pytest

import harness
import wire
from support.accounts import add_user, is_accepted
from support.messages import barrier, numbered
from support.nodes import read
from support.ports import free_port
from support.program import refusal
from support.server import Server
from support.waiting import PATIENCE, wait_until

SUBJECTS = {"server": "/CN=first", "renewed": "/CN=second", "client": "/O=Shop, Inc/CN=zoë"}


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder with NAME.crt and NAME.key. `ca` signs SUBJECTS; `stranger` signs itself."""
    folder = tmp_path_factory.mktemp("pem")
    for name, subject in ({"ca": "/CN=ca", "stranger": SUBJECTS["client"]} | SUBJECTS).items():
        signer = ["-CA", "ca.crt", "-CAkey", "ca.key"] if name in SUBJECTS else []
        subprocess.run(["openssl", "req", "-x509", "-utf8", "-noenc", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-subj", subject, "-keyout", f"{name}.key",
                        "-out", f"{name}.crt", "-addext", "subjectAltName=IP:127.0.0.1", *signer],
                       cwd=folder, check=True, capture_output=True)
    return folder


def tls_flags(folder, port):
    return ["--tls-listen", f"127.0.0.1:{port}", "--tls-cert", str(folder / "server.crt"),
            "--tls-key", str(folder / "server.key"), "--tls-ca", str(folder / "ca.crt")]


def start(server, folder):
    server.tls_port = free_port()
    server.flags += tls_flags(folder, server.tls_port)
    return server.start()


@pytest.fixture(scope="module")
def shared_server(shared_database, pem):
    with Server(shared_database.conninfo) as shared:
        yield start(shared, pem)


@pytest.fixture
def dial(pem):
    """`dial(server)` gives a connection on which only TLS has been spoken."""
    made = []

    def make(server, certificate=None, version=None):
        context = ssl.create_default_context(cafile=pem / "ca.crt")
        if version:
            context.set_ciphers("ALL:@SECLEVEL=0")
            context.minimum_version = context.maximum_version = ssl.TLSVersion[version]
        if certificate:
            context.load_cert_chain(pem / f"{certificate}.crt", pem / f"{certificate}.key")
        made.append(wire.Connection(f"amqp://guest:guest@{server.host}:{server.tls_port}/%2f"))
        made[-1].sock = context.wrap_socket(made[-1].sock, server_hostname=server.host)
        return made[-1]

    yield make
    for connection in made:
        connection.drop()


def over(connection):
    t = harness.Fixture()
    t.conn = connection.open()
    return t


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_messages_of_all_sizes_pass(shared_server, dial, version):
    t = over(dial(shared_server, version=version))
    assert t.conn.sock.version() == version.replace("_", ".")
    bodies = [numbered(1, size) for size in (0, 16300, 16384, 131072, 6 << 20, 10)]
    t.put(queue := t.queue(exclusive=True), *bodies)
    t.holds(queue, *bodies)
    t.conn.close()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("version", ["TLSv1", "TLSv1_1"])
def test_older_versions_are_refused(shared_server, dial, version):
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        dial(shared_server, version=version)


def test_a_reader_that_stalls_slows_only_itself_and_loses_nothing(shared_server, dial, t):
    bodies, queue = [numbered(n, 100_000) for n in range(150)], t.queue(durable=False)
    reader = over(dial(shared_server))
    reader.conn.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    reader.ch.consume(queue, no_ack=True)
    t.put(queue, *bodies)
    assert t.counts(queue)[0] > 0
    assert harness.texts(reader.ch.deliveries(len(bodies))) == bodies


def test_plain_amqp_on_the_tls_port_is_dropped(shared_server):
    with socket.create_connection((shared_server.host, shared_server.tls_port), PATIENCE) as plain:
        plain.sendall(wire.PROTOCOL_HEADER)
        name = "%s:%d" % plain.getsockname()
        try:
            assert b"AMQP" not in b"".join(iter(lambda: plain.recv(100), b""))
        except ConnectionResetError:
            pass
    assert f"TLS failed on the connection from {name}" in shared_server.log


def test_a_client_that_never_shakes_hands_is_dropped(make_server, pem):
    server = start(make_server("--handshake-timeout", "200ms"), pem)
    with socket.create_connection((server.host, server.tls_port), PATIENCE) as silent:
        assert silent.recv(1) == b""


def log_in_by_certificate(connection):
    assert "EXTERNAL" in connection.start().mechanisms.split()
    connection.login("EXTERNAL")
    return is_accepted(connection)


def test_the_api_gives_the_cipher_the_certificate_and_the_bytes(shared_server, dial):
    t = over(dial(shared_server, "client", "TLSv1_3"))
    t.put(queue := t.queue(), numbered(1, 50000))
    t.hold(queue, 1)
    [shown] = [each for each in read(shared_server, "connections") if each["peer_port"] == t.conn.sock.getsockname()[1]]
    assert (shown["ssl_protocol"], shown["ssl_cipher"]) == ("tlsv1.3", t.conn.sock.cipher()[0])
    assert (shown["peer_cert_subject"], shown["peer_cert_issuer"]) == (r"CN=zoë,O=Shop\, Inc", "CN=ca")
    start, end = map(datetime.fromisoformat, shown["peer_cert_validity"].split(" - "))
    assert (end - start).days == 30
    assert (shown["recv_oct"] // 10000, shown["send_oct"] // 10000, shown["messages_unacknowledged"]) == (5, 5, 1)


def test_external_takes_the_user_from_the_subject(shared_server, dial):
    unknown = dial(shared_server, "client")
    assert unknown.start().mechanisms == "PLAIN AMQPLAIN"
    unknown.login("EXTERNAL")
    assert not is_accepted(unknown)
    user = add_user(shared_server, r"CN=zoë,O=Shop\, Inc", password_hash="")
    channel = dial(shared_server, "client", "TLSv1_2").open(mechanism="EXTERNAL").channel()
    channel.publish("amq.topic", "k", user_id=user)
    barrier(channel)


def test_py_amqp_uses_its_password_unless_its_certificate_names_a_user(make_server, pem):
    server = start(make_server("--tls-login-from", "common-name"), pem)
    files = {"ca_certs": pem / "ca.crt", "certfile": pem / "client.crt", "keyfile": pem / "client.key"}

    def logs_in_as(user):
        with py_amqp.Connection(f"{server.host}:{server.tls_port}", "guest", "guest", ssl=dict(files)):
            return user in [each["user"] for each in read(server, "connections")]

    assert logs_in_as("guest")
    assert logs_in_as(add_user(server, "zoë", password_hash=""))


def test_external_needs_a_certificate(shared_server, dial):
    connection = dial(shared_server)
    assert "EXTERNAL" not in connection.start().mechanisms
    connection.login("EXTERNAL")
    assert connection.rest() == b""


def test_a_certificate_from_another_authority_is_refused(shared_server, dial):
    with pytest.raises(ssl.SSLError, match="UNKNOWN_CA"):
        dial(shared_server, "stranger", "TLSv1_2")


def test_a_required_certificate_and_its_common_name(make_server, pem, dial):
    server = start(make_server("--tls-client-cert", "required", "--tls-login-from", "common-name"), pem)
    add_user(server, "zoë", password_hash="")
    assert log_in_by_certificate(dial(server, "client"))
    with pytest.raises(ssl.SSLError, match="HANDSHAKE_FAILURE"):
        dial(server, version="TLSv1_2")


def test_sighup_takes_good_files_and_keeps_the_old_on_bad_ones(make_server, pem, dial, tmp_path):
    folder = shutil.copytree(pem, tmp_path / "pem")
    server = start(make_server(), folder)
    before = over(dial(server))

    def name_after_sighup(logged):
        seen = len(server.log)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: logged in server.log[seen:], logged)
        return dial(server, "client").open().sock.getpeercert()["subject"][0][0][1]

    shutil.copy(pem / "renewed.crt", folder / "server.crt")
    assert name_after_sighup("cannot use --tls-key") == "first"
    shutil.copy(pem / "renewed.key", folder / "server.key")
    (folder / "ca.crt").write_text("")
    assert name_after_sighup("cannot use --tls-ca") == "first"
    shutil.copy(pem / "ca.crt", folder / "ca.crt")
    for name in "server.crt", "server.key", "ca.crt":  # as Windows saves them
        text = (folder / name).read_bytes()
        (folder / name).write_bytes(codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n") + b"\r\n")
    assert name_after_sighup("read the TLS files again") == "second"
    barrier(before.ch)


@pytest.mark.parametrize("name, flag", [("server.crt", "--tls-cert"), ("server.key", "--tls-key"),
                                        ("ca.crt", "--tls-ca")])
def test_a_bad_file_stops_the_start(database, pem, tmp_path, name, flag):
    folder = shutil.copytree(pem, tmp_path / "pem")
    command = Server(database.conninfo, *tls_flags(folder, free_port())).command[1:]
    (folder / name).write_text((pem / name).read_text(), "utf-16")
    assert f"cannot use {flag} {folder / name}" in refusal(1, *command)
    (folder / name).unlink()
    assert "No such file" in refusal(1, *command)


def test_https_alone_uses_the_files_and_reads_them_again(make_server, pem, tmp_path):
    folder = shutil.copytree(pem, tmp_path / "pem")
    port = free_port()
    server = make_server("--https", *tls_flags(folder, port)[1:]).start()
    context = ssl.create_default_context(cafile=pem / "ca.crt")

    def check(days):
        with closing(HTTPSConnection(server.host, port, timeout=PATIENCE, context=context)) as web:
            web.request("GET", f"/api/health/checks/certificate-expiration/{days}/days",
                        headers={"Authorization": b"Basic " + base64.b64encode(b"guest:guest")})
            return web.sock.getpeercert()["subject"][0][0][1], web.getresponse().status

    assert [check(20), check(40)] == [("first", 200), ("first", 503)]
    with socket.create_connection((server.host, port), PATIENCE) as plain, suppress(ConnectionError):
        plain.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert not plain.recv(4).startswith(b"HTTP")
    for kind in "crt", "key":
        shutil.copy(pem / f"renewed.{kind}", folder / f"server.{kind}")
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "read the TLS files again" in server.log, "the reload")
    assert check(20) == ("second", 200)
