"""A stream keeps its offsets through `repair` and `move`."""

import pytest

from backup.moving import between, move, serve_refusal
from harness import Fixture
from support import accounts, dumps, program
from support.cluster import Cluster
from support.database import Template
from support.offsets import declare, read, read_all, rotate_from_outside, send_batch
from support.origins import copy as copy_offsets, position
from support.server import Server
from support.transactions import open_transaction

TEXTS = ["0", *map(str, range(1, 1500)), "confirmed", "begun first", "unindexed"]


@pytest.fixture(scope="module")
def other_cluster():
    with Cluster() as cluster:
        yield cluster


def client(server, vhost):
    return Fixture("durable", accounts.url_of(server, vhost=vhost))


def hang_up(t):
    for connection in t.connections:
        connection.drop()


def fill(database, server, vhost="/"):
    """Returns the stream's name in PgQue."""
    dumps.pass_txid(database, dumps.next_txid(database) + 5000)
    t = client(server, vhost)
    copy_offsets(t, declare(t, "copied"), [70, 71, 90])
    t.put(declare(t), "0")
    queue = database.value("select pgque_amqp.queue_name(%s, 'log')", vhost)
    send_batch(database, queue, range(1, 1500))
    with open_transaction(database) as slow:
        slow("select pgque.send(%s, 'begun first')", queue)
        t.put("log", "confirmed")
    assert t.counts("log")[0] == len(TEXTS) - 1
    hang_up(t)
    server.stop()
    database.execute("select pgque.send(%s, 'unindexed')", queue)
    return queue


def check(database, vhost="/", sent_since=()):
    with Server(database.conninfo) as server:
        t = client(server.start(), vhost)
        t.put("log", "new")
        assert read_all(t) == list(enumerate([*TEXTS, *sent_since, "new"]))
        assert position(t, "copied")["copied"] == 91
        assert read(t, "copied", 3) == [(70, "70"), (71, "71"), (90, "90")]
        assert "are lost" not in server.log
        hang_up(t)
        server.stop()


def test_repair(database, server, other_cluster):
    fill(database, server)
    with dumps.restored(database, other_cluster) as copy:
        copy.execute("select pgque.send('log', 'sent to the copy')")
        assert "repair" in serve_refusal("--database", copy.conninfo)
        assert program.run("repair", "--database", copy.conninfo).returncode == 0
        assert not rotate_from_outside(copy)
        check(copy, sent_since=["sent to the copy"])


def test_move(database, server, other_cluster):
    fill(database, server)
    with Template.with_pgq(other_cluster).clone() as target:
        move(*between(database, target))
        assert not rotate_from_outside(target)
        check(target)


def test_move_of_one_vhost(database, server, template):
    accounts.change(server, "PUT", "vhosts", "shop")
    accounts.change(server, "PUT", "permissions", "shop", "guest", configure=".*", write=".*", read=".*")
    fill(database, server, "shop")
    with template.clone() as target:
        move(*between(database, target), "--vhost", "shop")
        assert database.rows("select from pgque_amqp.stream_chunk") == []
        check(database, "shop")
