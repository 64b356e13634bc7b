"""A release is not given a vhost with an exchange type that it does not know."""

from types import SimpleNamespace

import pytest

from support import release
from support.accounts import change, url_of
from support.federation import Site
from support.nodes import owner_of


@pytest.mark.parametrize("kind, arguments", [
    ("x-random", {}), ("x-delayed-message", {"x-delayed-type": "x-random"}),
    ("x-federation-upstream", {"x-max-hops": 1})])
def test_the_vhost_waits_for_a_newer_server(kind, arguments, database, make_server, amqp):
    old, new = make_server(), make_server()
    old.binary = release.binary("8e2b6cf")
    old.start()
    new.start()
    change(new, "PUT", "vhosts", "shop")
    assert owner_of("shop", old, new) is new
    shop = SimpleNamespace(url=url_of(new, vhost="shop"))
    t = amqp(shop)
    queue = t.bound(exchange := t.exchange(kind, arguments=arguments))
    new.stop()
    database.execute("select pgque_amqp._assign()")
    assert database.value("select owner from pgque_amqp.vhost where name = 'shop'") is None
    database.execute("select pgque_amqp.publish(%s, '', 'meanwhile', vhost => 'shop')", exchange)
    assert owner_of("shop", new.start()) is new
    assert amqp(shop).take(queue).text == "meanwhile"
    assert old.process.poll() is None


def test_bindings_to_the_event_exchange_wait_for_a_newer_server(database, make_server):
    old, new = make_server(), make_server()
    old.binary = release.binary("8e2b6cf")
    old.start()
    new.start()
    old_node = database.value("select min(id) from pgque_amqp.node")
    change(new, "PUT", "users", "ann", password="x", tags="")  # its event is offered to the old owner
    database.execute("insert into pgque_amqp.binding (vhost, source, to_exchange, destination, routing_key, arguments)"
                     " values ('/', 'amq.rabbitmq.event', true, 'amq.fanout', '#', '')")
    database.execute("update pgque_amqp.vhost set owner = null")
    database.execute("select pgque_amqp._assign()")
    assert database.value("select owner from pgque_amqp.vhost") not in (None, old_node)
    assert old.process.poll() is None


def test_a_link_uses_a_fanout_exchange_at_a_release_without_the_upstream_type(make_server, shared_server):
    old = make_server()
    old.binary = release.binary("8e2b6cf")
    up, down = Site(old.start()), Site(shared_server)
    queue = down.t.bound(down.t.exchange("direct", "fed"))
    down.federate(up)
    down.await_links("running")
    up.t.send("fed", "", "has made its hop", headers={"x-received-from": [{}]})
    up.t.send("fed", "", "fresh")
    assert down.t.take(queue).text == "fresh"
    up.disconnect()
    down.disconnect()
