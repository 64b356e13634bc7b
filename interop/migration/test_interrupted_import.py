"""An import is held at its bindings by a lock, and then interrupted or made to fail."""

import json
import subprocess
from contextlib import closing, contextmanager

import pytest

from migration.test_definitions import binding, exported
from support import api
from support.server import BINARY
from support.waiting import PATIENCE, wait_until

DELAYED = {"type": "x-delayed-message", "arguments": {"x-delayed-type": "fanout"}}
DOCUMENT = {
    "vhosts": [{"name": "new"}], "users": [{"name": "newcomer", "tags": ""}],
    "exchanges": [{"vhost": "/", "name": name} | DELAYED for name in ("later", "idle")],
    "queues": [{"vhost": "/", "name": "due"}, {"vhost": "/", "name": "spare"}, {"vhost": "new", "name": "q"}],
    "bindings": [binding("later", "due", vhost="/"), binding("idle", "spare", vhost="/")]}


def names(server):
    return {kind: sorted(item.get("name", item.get("source")) for item in items)
            for kind, items in exported(server).items() if kind in DOCUMENT}


@contextmanager
def importing(server, database, tmp_path, document, table):
    """The import waits for `table` until the block ends."""
    path = tmp_path / "definitions.json"
    path.write_text(json.dumps(document))
    with closing(database.connect()) as holder:
        holder.cursor().execute(f"begin; lock pgque_amqp.{table} in share mode")
        command = subprocess.Popen([BINARY, "import", path, "--url", server.http_url], stderr=subprocess.PIPE, text=True)
        wait_until(lambda: database.value("select count(*) from pg_locks where relation = %s::regclass and not granted",
                                          f"pgque_amqp.{table}"), "the import")
        yield command


@pytest.mark.parametrize("interruption", ["client", "server", "database"])
def test_an_interrupted_import_is_finished(server, database, tmp_path, interruption):
    with importing(server, database, tmp_path, DOCUMENT, "binding") as command:
        assert api.call(server, "GET", "/api/users/newcomer")[0] == 404
        if interruption == "database":
            database.execute("select pg_terminate_backend(pid) from pg_stat_activity "
                             "where datname = current_database() and application_name like 'pgque-amqp%%'")
        else:
            (command if interruption == "client" else server).kill()
    if interruption == "server":
        server.start()
    command.communicate(timeout=PATIENCE)
    wait_until(lambda: api.call(server, "GET", "/api/users/newcomer")[0] == 200, "the import's end")
    assert names(server) == {"vhosts": ["/", "new"], "users": ["guest", "newcomer"], "exchanges": ["idle", "later"],
                             "queues": ["due", "q", "spare"], "bindings": ["idle", "later"]}
    assert database.value("select count(*) from pgque_amqp.pending_import") == 0


def test_an_undo_keeps_a_delayed_message_and_its_way(make_server, database, tmp_path):
    """Only the declaration itself meets --max-table-depth, so the last binding fails."""
    server = make_server("--max-table-depth", "8").start()
    deep = binding("amq.direct", "spare", vhost="/", arguments=json.loads('{"a":' * 20 + "1" + "}" * 20))
    failing = DOCUMENT | {"bindings": DOCUMENT["bindings"] + [deep]}
    with importing(server, database, tmp_path, failing, "binding") as command:
        database.execute("""select pgque_amqp.publish('later', '', 'x', '{"headers": {"x-delay": 3600000}}')""")
    assert "has delayed messages" in command.communicate(timeout=PATIENCE)[1]
    assert names(server) == {"vhosts": ["/"], "users": ["guest"], "exchanges": ["later"], "queues": ["due"],
                             "bindings": ["later"]}
    assert database.value("select count(*) from pgque_amqp.pending_import") == 0
