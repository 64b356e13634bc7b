"""Starting on an existing database: each refusal is one line with its cause and its remedy."""

import os
import re
import socket
import subprocess
import uuid
from http.client import HTTPConnection

import pytest
from psycopg2.extensions import make_dsn, parse_dsn

from support.database import LIBPQ_VARIABLES
from support.ports import accepts, free_port
from support.waiting import PATIENCE

PASSWORD = "not-for-the-log"


def refusal(server):
    """Runs a server that must not start; returns its one line."""
    done = subprocess.run(server.command, env=os.environ | server.environment, text=True,
                          capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def assert_serves(amqp, server):
    t = amqp(server.start())
    queue = t.queue()
    t.put(queue, "kept")
    server.restart()
    t = amqp(server)
    t.holds(queue, "kept")
    t.ch.call("queue.delete", queue=queue)
    server.stop()


@pytest.fixture
def role(database):
    """A role that may log in and nothing else."""
    name = f"test_{uuid.uuid4().hex[:16]}"
    database.execute(f"create role {name} login password %s", PASSWORD)
    yield name
    database.execute(f"reassign owned by {name} to current_user; drop owned by {name}; drop role {name}")


def as_role(database, role):
    return make_dsn(database.conninfo, user=role, password=PASSWORD)


def test_no_postgresql_at_that_address(make_server):
    port = free_port()
    line = refusal(make_server("--database-wait", "off", conninfo=f"host=127.0.0.1 port={port} password={PASSWORD}"))
    assert str(port) in line and "--database" in line
    assert PASSWORD not in line


def test_no_such_database(database, make_server):
    line = refusal(make_server(conninfo=make_dsn(database.conninfo, dbname="no_such_database")))
    assert "no_such_database" in line and "does not exist" in line
    assert re.search("--database|createdb|create database", line, re.IGNORECASE)


def test_no_engine(template, make_server):
    with template.empty() as empty:
        line = refusal(make_server(conninfo=empty.conninfo))
        assert "PgQue" in line and "install" in line.lower()
        assert empty.column("select nspname from pg_namespace where nspname like 'pgque%'") == []


@pytest.mark.parametrize("granted", ["nothing", "admin", "create"])
def test_missing_rights_name_a_grant_that_is_enough(database, role, make_server, amqp, granted):
    grants = {"admin": f"GRANT {database.engine}_admin TO {role}",
              "create": f"GRANT CREATE ON DATABASE {database.name} TO {role}"}
    if granted in grants:
        database.execute(grants.pop(granted))
    server = make_server(conninfo=as_role(database, role))
    line = refusal(server).replace('"', "")
    assert PASSWORD not in line
    for grant in grants.values():
        assert grant in line
        database.execute(grant)
    assert_serves(amqp, server)
    assert PASSWORD not in server.log


def test_whoever_owns_pgque_needs_no_membership(database, role, make_server, amqp):
    """From PostgreSQL 16, a role that installs PgQue is in none of the roles that it makes."""
    if database.engine != "pgque":
        pytest.skip("only a superuser can install PgQ")
    owned = database.column("""
        select format('%s %s', case i.type when 'function' then 'routine' else i.type end, i.identity)
        from pg_depend, pg_identify_object(classid, objid, 0) i
        where refobjid = 'pgque'::regnamespace and i.type in ('table', 'view', 'function', 'procedure', 'sequence')
        order by i.type = 'sequence'""")
    for each in ("schema pgque", *owned):
        database.execute(f"alter {each} owner to {role}")
    database.execute(f"grant create on database {database.name} to {role}")
    assert_serves(amqp, make_server(conninfo=as_role(database, role)))


@pytest.mark.parametrize("attribute, flag", [("port", "--listen"), ("http_port", "--http")])
def test_a_port_in_use(make_server, attribute, flag):
    server = make_server()
    port = getattr(server, attribute)
    with socket.create_server((server.host, port)):
        line = refusal(server)
    assert str(port) in line and "in use" in line and flag in line


def test_a_second_server_that_claims_the_same_address(server, make_server, amqp):
    t = amqp(server)
    queue = t.queue()
    second = make_server("--advertise", f"{server.host}:{server.port}")
    line = refusal(second)
    assert "same address" in line and "--advertise" in line
    t.put(queue, "undisturbed")
    server.stop()
    assert amqp(second.start()).take(queue).text == "undisturbed"


def test_libpq_environment_fills_in_the_conninfo(database, make_server, amqp):
    settings = parse_dsn(database.conninfo)
    environment = {variable: settings[key] for key, variable in LIBPQ_VARIABLES.items()
                   if key in settings}
    assert_serves(amqp, make_server(conninfo="connect_timeout=10", environment=environment))
    assert database.value("select count(*) from pg_namespace where nspname = 'pgque_amqp'") == 1


def test_health_answers_while_serving(server):
    http = HTTPConnection(server.host, server.http_port, timeout=PATIENCE)
    http.request("GET", "/health")
    assert http.getresponse().status == 200
    http.close()
    server.stop()
    assert not accepts(server.http_port)
