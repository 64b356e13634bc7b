"""Every HTTP route and every public SQL function and view, as each kind of user. The rules are in
route_rules.py and sql_rules.py.

Users have their kind of permission in the vhosts `secret` and `shop`, and every permission in `home`.
Nothing may change `secret`; allowed changes are made in `shop`.
"""

import base64
import json
import re
import socketserver
import threading
import uuid
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import quote

import psycopg2.errors
import pytest

from security import route_rules, sql_rules
from security.route_rules import ADMINISTRATOR, DIALS, ENTRY, MONITORING, NO_LOGIN, NO_TAG, NOTHING, READ, RULES, Rule
from security.tenants import CONTENTS, NAMES, SECRET, SETTINGS, Tenant, collect_events, marks_in
from support import api
from support.accounts import PASSWORD, add_user, change, permit
from support.nodes import read
from support.waiting import PATIENCE, wait_until


class User(NamedTuple):
    tag: str
    rights: str | None  # the first letters of configure, write and read; None for no permission

    @property
    def name(self):
        return f"{self.tag}.{self.rights}"

    @property
    def login(self):
        return None if self.tag == NO_LOGIN else f"{self.name}:{PASSWORD}"

    def may(self, rule):
        if self.tag not in rule.tags or rule.needs is NOTHING:
            return self.tag in rule.tags
        if self.rights is None:
            return rule.needs == ENTRY and self.tag in ADMINISTRATOR
        return set(rule.needs) <= set(self.rights)

    def may_see(self, rule):
        """The kinds of mark that the answer may have."""
        contents = CONTENTS if READ in (self.rights or "") else set()
        if self.tag in ADMINISTRATOR:
            return NAMES | SETTINGS | contents
        if not self.may(rule) or self.tag == NO_LOGIN:
            return set()
        if self.rights is not None:
            return NAMES | SETTINGS - {"password"} | contents
        if self.tag == "policymaker" and rule.path.startswith("user-limits"):
            return {"user"}
        return NAMES if self.tag in MONITORING and rule.is_monitored else set()


TAGS = [NO_TAG, "management", "policymaker", "monitoring", "administrator"]
USERS = [User(NO_LOGIN, None), *(User(tag, rights) for rights in ("cwr", "r", None) for tag in TAGS),
         *(User("management", rights) for rights in ("cw", "c", "wr"))]
OUTSIDER = User("management", None)
READS = [rule for rule in RULES if rule.method == "GET"]
CHANGES = [rule for rule in RULES if rule.method != "GET"]


@pytest.fixture(scope="module")
def world(shared_server, shared_database):
    collect_events(shared_server)
    secret, shop, home = (Tenant(shared_server, shared_database, prefix) for prefix in (SECRET, "shop", "home"))
    for user in USERS[1:]:
        add_user(shared_server, user.name, "" if user.tag == NO_TAG else user.tag, home.vhost)
        for tenant in (secret, shop) if user.rights is not None else ():
            permit(shared_server, user.name, tenant.vhost, *(".*" * (right in user.rights) for right in "cwr"))
    yield SimpleNamespace(secret=secret, shop=shop, home=home)
    for tenant in secret, shop, home:
        tenant.disconnect()


def fill(value, names):
    """A string that is only a placeholder takes the type of its value."""
    if isinstance(value, dict):
        return {key: fill(member, names) for key, member in value.items()}
    if isinstance(value, list):
        return [fill(item, names) for item in value]
    if isinstance(value, str):
        return names[value[1:-1]] if re.fullmatch(r"\{\w+\}", value) else value.format(**names)
    return value


class Answer(NamedTuple):
    status: int
    text: str
    marks: set[str]  # without those that the request has


@pytest.fixture
def call(shared_server):
    with closing(HTTPConnection(shared_server.host, shared_server.http_port, PATIENCE)) as connection:
        def call(login, rule, names):
            names = names | route_rules.WORDS
            url = re.sub(r"\{(\w+)\}", lambda found: quote(str(names[found[1]]), safe=""), rule.url)
            body = None if rule.body is None else json.dumps(fill(rule.body, names)).encode()
            connection.request(rule.method, url, body,
                               {"Authorization": b"Basic " + base64.b64encode(login.encode())} if login else {})
            reply = connection.getresponse()
            text = reply.read().decode()
            echoes = marks_in(f"{url} {body}") if reply.status >= 400 else set()
            return Answer(reply.status, text, marks_in(f"{reply.getheaders()} {text}") - echoes)
        yield call


def faults_of(user, rule, answer):
    what = f"{rule.method} {rule.path} as {user.name}"
    if answer.status not in ((200, 201, 204) if user.may(rule) else (401,)):
        yield f"{what}: {answer.status} {answer.text[:150]}"
    if shown := answer.marks - user.may_see(rule):
        yield f"{what} shows {sorted(shown)}"


def outsiders_with_the_tag_for(rule):
    return [user for user in USERS if user.rights is None and user.tag in rule.tags - ADMINISTRATOR]


def test_the_table_has_every_route():
    assert {rule.route for rule in RULES} == set(route_rules.routes_of_the_product())


def test_reads_show_each_user_only_what_is_theirs(world, call):
    faults, seen = [], set()
    for rule in READS:
        for user in USERS:
            answer = call(user.login, rule, world.secret.names)
            faults += faults_of(user, rule, answer)
            seen |= answer.marks
        if not OUTSIDER.may(rule):
            faults += faults_of(OUTSIDER, rule, call(OUTSIDER.login, rule._replace(method="HEAD"), world.secret.names))
    assert not faults, "\n".join(faults)
    assert seen == NAMES | SETTINGS | CONTENTS


def test_changes_are_refused_and_change_nothing(world, call, shared_server):
    before = world.secret.state(), read(shared_server, "definitions")
    faults = [fault for rule in CHANGES for user in USERS if not user.may(rule)
              for fault in faults_of(user, rule, call(user.login, rule, world.secret.names))]
    assert not faults, "\n".join(faults)
    assert (world.secret.state(), read(shared_server, "definitions")) == before


def test_a_refusal_does_not_tell_what_a_vhost_has(world, call):
    missing = dict.fromkeys(["queue", "exchange", "spare", "name", "key", "link", "user"], "missing") | \
        dict.fromkeys(["message", "letter", "delayed"], 999999)
    for rule in (rule for rule in RULES if "{vhost}" in rule.path):
        for user in outsiders_with_the_tag_for(rule):
            assert call(user.login, rule, world.secret.names) == call(user.login, rule, world.secret.names | missing)


def test_totals_leave_out_other_vhosts(world, shared_server):
    login = OUTSIDER.login
    overview = api.call(shared_server, "GET", "/api/overview", login=login)[1]
    queues = world.home.read("queues/{vhost}")
    assert overview["queue_totals"]["messages"] == sum(queue["messages"] for queue in queues)
    assert (overview["object_totals"]["queues"], overview["object_totals"]["connections"]) == (len(queues), 0)
    [summary] = api.call(shared_server, "GET", "/api/pgque/summary", login=login)[1]
    assert summary["deepest"]["count"] == sum(queue["messages"] > 0 for queue in queues)


def test_events_and_traces_stay_in_their_vhost(world, shared_server):
    assert marks_in(str(read(shared_server, "pgque/queues/%2f/events/messages?count=1000"))) >= NAMES
    assert "trace" in marks_in(str(world.secret.read("pgque/queues/{vhost}/traces/messages")))
    traces = str(world.home.read("pgque/queues/{vhost}/traces/messages"))
    assert "home_trace" in traces and not marks_in(traces)
    world.home.t.refuses(404, "queue.bind", queue="traces", exchange="amq.rabbitmq.event", routing_key="#")
    world.home.t.refuses(403, "exchange.declare", exchange="amq.rabbitmq.event", type="topic", durable=True)


def test_a_local_uri_does_not_reach_another_vhost(world, call):
    for uri in "amqp:///{other}", "amqp://{other_owner}@/{other}", "amqp://guest:guest@/{other}", "amqp:///%2f":
        shovel = route_rules.SHOVEL["value"]
        for component, value in [("shovel", shovel | {"src-uri": uri}), ("federation-upstream", {"uri": uri}),
                                 ("shovel", shovel | {"dest-uri": ["amqp:///{vhost}", uri], "dest-protocol": "local"})]:
            rule = Rule("PUT", f"parameters/{component}/{{vhost}}/across", set(), None, {"value": value})
            answer = call(User("policymaker", None).login, rule,
                          world.home.names | {"other": world.secret.vhost, "other_owner": world.secret.owner})
            assert answer.status == 400 and "may not connect to vhost" in answer.text


def test_the_default_vhost_cannot_adopt_another_vhosts_queue(world, t, shared_server, shared_database):
    """A deleted queue's tables and dead letters stay for as long as it has a SQL subscriber."""
    owner = world.shop.t
    queue = owner.queue({"x-pgque-dead-letter": True})
    pgque_name = shared_database.value("select pgque_amqp.queue_name(%s, %s)", world.shop.vhost, queue)
    shared_database.execute("select pgque.subscribe(%s, 'audit')", pgque_name)
    owner.put(queue, "an order")
    owner.ch.nack(owner.hold(queue, 1)[0], requeue=False)
    wait_until(lambda: world.shop.read(f"pgque/queues/{{vhost}}/{queue}/dead-letters"), "the dead letter")
    owner.ch.call("queue.delete", queue=queue)
    t.queue(name=pgque_name)
    assert read(shared_server, f"pgque/queues/%2f/{quote(pgque_name, safe='')}/dead-letters") == []
    assert shared_database.value("select pgque_amqp.queue_name('/', %s)", pgque_name) != pgque_name


@pytest.fixture
def listener():
    """Counts the connections to a loopback port, and closes each."""
    with socketserver.TCPServer(("127.0.0.1", 0), lambda _, address, server: server.callers.append(address)) as made:
        made.callers, port = [], made.server_address[1]
        made.names = {"address": f"127.0.0.1:{port}", "conninfo": f"host=127.0.0.1 port={port} dbname=d user=u"}
        thread = threading.Thread(target=made.serve_forever, args=[0.01])
        thread.start()
        yield made
        made.shutdown()
        thread.join()


@pytest.fixture
def dialling(world, listener, shared_server):
    """The shop has an upstream that no policy names, and policies whose upstream and set are yet to come."""
    vhost, t = world.shop.vhost, world.shop.t
    change(shared_server, "PUT", "parameters", "federation-upstream", vhost, "unused",
           value={"uri": fill(route_rules.REMOTE, listener.names)})
    for key in "federation-upstream", "federation-upstream-set":
        change(shared_server, "PUT", "policies", vhost, key, pattern=f"^{t.exchange(name=key, durable=False)}$",
               definition={key: "awaited"})
    yield world.shop.names | listener.names
    for path in ("policies/{vhost}/out", "parameters/shovel/{vhost}/out", "parameters/federation-upstream/{vhost}/unused",
                 "parameters/federation-upstream/{vhost}/awaited", "parameters/federation-upstream-set/{vhost}/awaited"):
        api.call(shared_server, "DELETE", f"/api/{path}".format(vhost=vhost))


def test_no_ordinary_user_makes_the_server_dial(world, call, listener, dialling, shared_server):
    faults = [fault for rule in DIALS for user in USERS if not user.may(rule)
              for fault in faults_of(user, rule, call(user.login, rule, dialling))]
    assert not faults, "\n".join(faults)
    t, uri = world.shop.t, fill(route_rules.REMOTE, dialling)
    arguments = {prefix + key: value for prefix in ("", "x-") for key, value in
                 {"federation-upstream": "unused", "federation-upstream-set": "all", "uri": uri}.items()}
    t.channel().consume(t.queue(arguments, durable=False))
    t.bind("spare", t.exchange(durable=False, arguments=arguments), arguments=arguments)

    # By the time that a later link runs, any that those requests had made would have dialled.
    t.queue(name="federated-later", durable=False)
    change(shared_server, "PUT", "policies", world.shop.vhost, "out", pattern="^federated-later$",
           definition={"federation-upstream": world.shop.name})
    wait_until(lambda: [link["status"] for link in world.shop.read("federation-links/{vhost}")] == ["running"] * 2,
               "only the two local links")
    assert [shovel["name"] for shovel in world.shop.read("shovels/{vhost}")] == [world.shop.name]
    assert listener.callers == []


@pytest.mark.parametrize("rule", DIALS, ids=lambda rule: rule.path)
def test_each_of_those_requests_dials_for_who_may_make_it(call, listener, dialling, rule):
    call(next(user for user in USERS if user.may(rule)).login, rule, dialling)
    wait_until(lambda: listener.callers, "the server to dial")


@pytest.fixture(scope="module")
def roles(shared_database):
    names = {role: f"test_{uuid.uuid4().hex[:16]}" for role in sql_rules.ROLES}
    for role, groups in sql_rules.ROLES.items():
        members = ", ".join(f"{shared_database.engine}_{group}" for group in groups)
        shared_database.execute(f"create role {names[role]}" + (f" in role {members}" if groups else ""))
    yield names
    shared_database.execute(f"drop role {', '.join(names.values())}")


@pytest.fixture
def run(shared_database, roles):
    """Gives a statement's rows as a role, or None if that is refused. Only with `commit` does it change anything."""
    with closing(shared_database.connect()) as connection, connection.cursor() as cursor:
        def run(role, statement, names, commit=False):
            cursor.execute(f"begin; set local session authorization {roles[role]}")
            try:
                cursor.execute(statement, names)
                return cursor.fetchall()
            except psycopg2.errors.InsufficientPrivilege:
                return None
            finally:
                cursor.execute("commit" if commit else "rollback")
        yield run


def test_the_table_has_every_function_and_view(world, shared_database):
    assert sorted((rule.name, rule.types) for rule in sql_rules.RULES) == sorted(shared_database.rows("""
        select proname, case when count(*) over (partition by proname) > 1 then oidvectortypes(proargtypes) else '' end
        from pg_proc where pronamespace = 'pgque_amqp'::regnamespace and proname !~ '^_'
        union all
        select relname, '' from pg_class
        where relnamespace = 'pgque_amqp'::regnamespace and relkind in ('v', 'm') and relname !~ '^_'"""))


def test_each_role_may_use_only_its_functions_and_views(world, run):
    """Roles reach every vhost, but a function answers for the one that it is given."""
    seen = set()
    for rule in sql_rules.RULES:
        answers = {role: run(role, rule.statement, world.secret.names) for role in sql_rules.ROLES}
        assert {role for role, rows in answers.items() if rows is not None} == rule.roles, rule.name
        seen |= marks_in(str(answers["reader"]))
        assert not marks_in(str(answers["writer"])) - {"vhost"}, rule.name
        if rule.arguments:
            assert not marks_in(str(run("both", rule.statement, world.home.names))), rule.name
    assert seen >= {"ready", "header", "done", "retry", "delayed"}


def test_no_role_reaches_what_is_private(world, shared_database, roles):
    schemas = ["pgque_amqp", "pgque"] if shared_database.engine == "pgq" else ["pgque_amqp"]
    views = [rule.name for rule in sql_rules.RULES if rule.arguments is None]
    assert shared_database.rows("""
        with role as (select unnest(%s::name[]) as name)
        select role.name, oid::regprocedure::text from role, pg_proc
        where pronamespace = any (%s::regnamespace[]) and proname ~ '^_' and has_function_privilege(role.name, oid, 'execute')
        union all
        select role.name, relname from role, pg_class
        where relnamespace = 'pgque_amqp'::regnamespace and case
            when relkind = 'S' then has_sequence_privilege(role.name, oid, 'select, update')
                or has_sequence_privilege(role.name, oid, 'usage') and oid <> all (pgque_amqp._signal_sequences()::regclass[])
            when relkind in ('r', 'p', 'v', 'm') then has_table_privilege(role.name, oid, 'delete, truncate, trigger')
                or has_any_column_privilege(role.name, oid, 'insert, update, references')
                or has_any_column_privilege(role.name, oid, 'select') and relname <> all (%s) end
        union all
        select role.name, 'create' from role where has_schema_privilege(role.name, 'pgque_amqp', 'create')
        """, list(roles.values()), schemas, views) == []
    # PostgreSQL looks for types and tables among the caller's temporary ones first, unless the path puts those last.
    assert shared_database.column("""
        select oid::regprocedure::text from pg_proc where pronamespace = any (%s::regnamespace[]) and prosecdef
          and 'search_path=pg_catalog, pg_temp' <> all (coalesce(proconfig, '{}'))""", schemas) == []


def test_a_reader_cannot_send_by_a_removal(world, run):
    names = world.secret.names
    before = world.secret.state()
    [(request,)] = run("reader", """select pgque_amqp.remove_messages('jobs', '{"all": true, "to": "spare"}', %(vhost)s)""",
                       names, commit=True)
    assert "error" in wait_until(lambda: run("reader", "select pgque_amqp.outcome(%s)", [request])[0][0], "the outcome")
    assert world.secret.state() == before


# The tests from here on use up `home` and `shop`.

def test_ids_and_names_of_another_vhost_find_nothing_in_ones_own(world, call, run):
    before = world.secret.state()
    names = world.secret.names | {"vhost": world.home.vhost}
    assert run("writer", "select pgque_amqp.cancel_delayed('later', array[%(delayed)s], %(vhost)s)", names, True) == []
    for rule in (rule for rule in RULES if "{vhost}" in rule.path):
        for user in outsiders_with_the_tag_for(rule):
            answer = call(user.login, rule, names)
            assert answer.status < 500 and not answer.marks, (rule, answer)
    assert world.secret.state() == before


def test_changes_are_allowed(world, call):
    faults = []
    for rule in CHANGES:
        for user in (user for user in USERS if user.may(rule)):
            if callable(rule.before):
                rule.before(world.shop)
            elif rule.before:
                method, path, body = rule.before
                assert call("guest:guest", Rule(method, path, set(), None, body), world.shop.names).status < 300
            faults += faults_of(user, rule, call(user.login, rule, world.shop.names))
    assert not faults, "\n".join(faults)
