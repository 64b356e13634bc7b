"""Federation with this server at both ends."""

import json

import pytest

from harness import texts
from support import api
from support.accounts import PASSWORD, add_user, change, url_of
from support.metrics import metric
from support.nodes import read
from support.ports import free_port
from support.waiting import wait_until

UPSTREAM = "federation-upstream"
SECRET = "not-for-the-log"


@pytest.fixture
def up(site, shared_server):
    return site(shared_server)


@pytest.fixture
def down(site, shared_server):
    return site(shared_server)


def federated_queue(down, up, key="", **keys):
    """A queue that is bound to the exchange "fed", whose link runs."""
    queue = down.t.bound(down.t.exchange("direct", "fed"), key)
    down.federate(up, **keys)
    down.await_links("running")
    return queue


def restart_link(down):
    (link,) = down.links()
    change(down.broker, "DELETE", "federation-links", "vhost", down.vhost, link["id"], link["node"], "restart")
    down.await_links("running")


def test_a_stop_or_a_kill_loses_no_message_and_leaves_no_binding(site, up, server):
    down = site(server)
    queue = federated_queue(down, up, "durable")
    for end in server.stop, server.kill:
        down.t.bind(down.t.queue(durable=False), "fed", "in memory")
        up.await_keys("durable", "in memory")
        end()
        up.t.send("fed", "durable", "meanwhile")
        server.start()
        down.reconnect()
        assert down.t.take(queue).text == "meanwhile"
        up.await_keys("durable")


def test_a_link_runs_on_one_server_and_moves_with_its_vhost(site, shared_server, make_server):
    first = make_server().start()
    up, down = site(shared_server), site(first)
    queue = federated_queue(down, up)
    second = make_server().start()
    assert [link["status"] for link in read(second, "federation-links")] == ["running"]
    assert up.t.counts(down.upstream_queue("fed")) == (0, 1)
    first.stop()
    up.t.send("fed", "", "during the takeover")
    down.broker, down.url = second, url_of(second, vhost=down.vhost)
    down.reconnect()
    assert down.t.take(queue).text == "during the takeover"


def test_a_link_leaves_the_upstreams_receipt_behind(up, down):
    queue = federated_queue(down, up)
    up.t.send("fed", "", "a", headers={"x-pgque-receipt": "of the upstream"})
    assert "x-pgque-receipt" not in down.t.take(queue).headers


def test_a_binding_goes_upstream_with_the_last_that_needs_it(up, down):
    first = federated_queue(down, up, "shared")
    second = down.t.bound("fed", "shared")
    down.t.ch.call("queue.delete", queue=first)
    keys = [str(number) for number in range(300)]
    down.t.queue(name="many", durable=False)
    for key in keys:
        down.t.bind("many", "fed", key)
    up.await_keys("shared", *keys)
    down.t.ch.call("queue.delete", queue=second)
    up.await_keys(*keys)


@pytest.mark.parametrize("hops, reached", [(1, 1), (2, 2)])
def test_max_hops_bounds_a_chain(site, shared_server, hops, reached):
    chain = [site(shared_server) for _ in range(3)]
    queues = [each.t.bound(each.t.exchange("direct", "fed"), "key") for each in chain]
    for source, each in zip(chain, chain[1:]):
        each.federate(source, max_hops=hops)
        each.await_links("running")
    chain[0].await_keys(*["key"] * reached)
    chain[0].t.send("fed", "key", "far")
    assert chain[1].t.take(queues[1]).text == "far"
    chain[1].t.send("fed", "key", "near")
    assert [chain[2].t.take(queues[2]).text for _ in range(reached)] == ["far", "near"][-reached:]


def test_two_vhosts_that_federate_each_other_get_each_message_once(up, down):
    queues = federated_queue(up, down, max_hops=5), federated_queue(down, up, max_hops=5)
    for body in "first", "second":
        for sender in up, down:
            sender.t.send("fed", "", body + sender.vhost)
            assert [each.t.take(queue).text for each, queue in zip((up, down), queues)] == [body + sender.vhost] * 2


def test_a_link_warns_of_a_cluster_name_that_others_have(site, up, server):
    down = site(server, up.vhost)
    queue = federated_queue(down, up)
    for name, cause in ("pgque-amqp", "release 0.1.0"), (up.cluster_name, "this cluster's name"), ("own", ""):
        change(server, "PUT", "cluster-name", name=name)
        wait_until(lambda: up.names("queues") == [f"federation: fed -> {name}"], "the new link")
        warning = down.await_links("running")[0].get("warning", "")
        assert cause in warning and bool(warning) == bool(cause) and warning in server.log
        up.t.send("fed", "", name)
        assert down.t.take(queue).text == name


def test_a_switch_that_was_cut_short_is_finished(up, down):
    queue = federated_queue(down, up, "key")
    name = down.upstream_queue("fed")
    up.t.bind(name, up.t.exchange("fanout", f"{name} A"))
    up.t.ch.call("exchange.bind", source="fed", destination=f"{name} A", routing_key="stale")
    restart_link(down)
    assert up.names("exchanges") == [f"{name} B"]
    up.await_keys("key")
    up.t.send("fed", "key", "after")
    assert down.t.take(queue).text == "after"


def test_a_link_declares_its_deleted_queue_again(up, down):
    queue = federated_queue(down, up, reconnect_delay=0)
    up.t.ch.call("queue.delete", queue=down.upstream_queue("fed"))
    wait_until(lambda: up.names("queues") and down.links()[0]["status"] == "running", "a new queue")
    up.t.send("fed", "", "after")
    assert down.t.take(queue).text == "after"


@pytest.mark.parametrize("path", [("policies", "federate"), ("exchanges", "fed"), ("parameters", UPSTREAM), None])
def test_a_link_that_is_removed_cleans_up(site, up, shared_server, path):
    down = site(shared_server)
    federated_queue(down, up)
    if path:
        down.delete(*path, *[up.vhost] * (path[0] == "parameters"))
    else:
        change(shared_server, "DELETE", "vhosts", down.vhost)
        change(shared_server, "PUT", "vhosts", down.vhost)
    wait_until(lambda: not up.names("queues") + up.names("exchanges"), "the clean-up")
    assert f"{up.address}: a queue that" not in shared_server.log
    assert down.links() == []


def test_a_link_that_is_removed_while_down_warns_of_its_queue(up, down):
    federated_queue(down, up)
    down.set_upstream(up.vhost, url_of(up.broker, password="wrong", vhost=up.vhost))
    down.await_links("error")
    down.delete("policies", "federate")
    wait_until(lambda: f"{up.address}: a queue that it has there stays" in down.broker.log, "the warning")
    assert up.names("queues") == [down.upstream_queue("fed")]


def test_a_change_keeps_the_queue_unless_it_needs_another(up, down):
    queue = federated_queue(down, up)
    name = down.upstream_queue("fed")
    up.t.bind(name, "amq.fanout")
    down.federate(up, trust_user_id=True, ack_mode="on-publish", prefetch_count=7)
    wait_until(lambda: up.names("exchanges") == [f"{name} A"], "the new link")
    up.t.send("amq.fanout", "", "by the same queue", user_id="guest")
    assert down.t.take(queue).props["user_id"] == "guest"
    down.federate(up, queue_type="quorum", ack_mode="no-ack")
    wait_until(lambda: [each["type"] for each in read(up.broker, f"queues/{up.vhost}")] == ["quorum"], "a new queue")
    down.await_links("running")
    up.t.send("fed", "", "by a new queue")
    assert down.t.take(queue).text == "by a new queue"


def test_sets_and_patterns_choose_upstreams(up, down):
    for name in "eu-1", "eu-2", "us-1":
        down.set_upstream(name, f"amqp:///{up.vhost}", exchange=name)
    change(down.broker, "PUT", "parameters", f"{UPSTREAM}-set", down.vhost, "some",
           value=[{"upstream": "eu-1", "exchange": "other"}, {"upstream": "us-1"}, {"upstream": "absent"}])
    queue = down.t.bound(down.t.exchange("fanout", "fed"))
    down.t.exchange("fanout", "fed.internal", internal=True)
    for key, value, sources in [(UPSTREAM, "eu-2", ["eu-2"]), (f"{UPSTREAM}-pattern", "^eu", ["eu-1", "eu-2"]),
                                (f"{UPSTREAM}-set", "some", ["other", "us-1"])]:
        down.set_policy(key, value)
        wait_until(lambda: sorted((link["upstream_exchange"], link["status"]) for link in down.links())
                   == [(source, "running") for source in sources], f"links to {sources}")
    up.t.send("other", "", "renamed")
    assert down.t.take(queue).exchange == "fed"


def test_a_queue_link_pulls_only_for_a_consumer_with_credit(up, down):
    down.t.queue(name="fed")
    down.federate(up, prefetch_count=1)
    down.await_links("running")
    down.t.ch.call("basic.qos", prefetch_count=1)
    down.t.ch.consume("fed")
    wait_until(lambda: up.t.counts("fed") == (0, 1), "the link to consume")

    own = up.t.channel()
    own.consume("fed", no_ack=True)
    up.t.put("fed", "upstream's own", "come first")
    assert texts(own.deliveries(2)) == ["upstream's own", "come first"]
    own.close()

    up.t.put("fed", "pulled")
    (held,) = down.t.ch.deliveries(1)
    wait_until(lambda: up.t.counts("fed") == (0, 0), "the link to pause")
    up.t.put("fed", "waits")
    assert up.t.counts("fed") == (1, 0)
    down.t.ch.send("basic.ack", delivery_tag=held.delivery_tag)
    assert texts([held, *down.t.ch.deliveries(1)]) == ["pulled", "waits"]


def test_queues_that_federate_each_other_do_not_pull_for_links(up, down):
    for each, other in (up, down), (down, up):
        each.t.queue(name="fed")
        each.federate(other)
        each.await_links("running")
    bodies = [str(number) for number in range(200)]
    up.t.put("fed", *bodies)
    tag = down.t.ch.consume("fed", no_ack=True)
    assert texts(down.t.ch.deliveries(len(bodies))) == bodies
    assert down.t.counts("fed") == (0, 1)
    down.t.ch.call("basic.cancel", consumer_tag=tag)
    wait_until(lambda: up.t.counts("fed") == (0, 0), "the link to pause")


def test_a_link_that_is_down_shows_why_and_no_password(up, down, shared_server):
    down.t.exchange("direct", "fed")
    down.set_upstream("refuses", url_of(shared_server, "guest", SECRET, up.vhost))
    down.set_upstream("second works", [f"amqp://guest:{SECRET}@127.0.0.1:{free_port()}", up.url])
    down.set_policy()
    links = wait_until(lambda: [link["status"] for link in down.links()] == ["error", "running"] and down.links())
    (failed,) = read(shared_server, "federation-links/state/down")
    assert failed["upstream"] == "refuses" and failed["uri"] == up.address and "ACCESS_REFUSED" in failed["error"]
    assert metric(shared_server, 'rabbitmq_federation_links{status="error"}') == 1
    login = f"{add_user(shared_server, tags='policymaker', vhost=down.vhost)}:{PASSWORD}"
    status, parameters = api.call(shared_server, "GET", f"/api/parameters/{UPSTREAM}", login=login)
    assert (status, len(parameters)) == (200, 2)
    assert SECRET not in json.dumps([links, parameters]) + shared_server.log
    assert api.call(shared_server, "GET", "/api/federation-links", login=login)[0] == 401


def test_a_policymaker_federates_without_a_password_only_from_their_own_vhosts(up, down, shared_server):
    login = f"{add_user(shared_server, tags='policymaker', vhost=down.vhost)}:{PASSWORD}"
    for uri, status in ("amqp://", 201), (f"amqp:///{up.vhost}", 400), (f"amqp://guest@/{down.vhost}", 400):
        path = f"/api/parameters/{UPSTREAM}/{down.vhost}/u"
        assert api.call(shared_server, "PUT", path, {"value": {"uri": uri}}, login)[0] == status


@pytest.mark.parametrize("component, value, cause", [
    (UPSTREAM, {}, "uri"), (UPSTREAM, [], "uri"), (UPSTREAM, {"uri": 1}, "uri"),
    (UPSTREAM, {"uri": ["amqp://", f"http://a:{SECRET}@127.0.0.1"]}, "uri"),
    *((UPSTREAM, {"uri": "amqp://", key: value}, key) for key, value in [
        ("max-hops", "1"), ("expires", None), ("ack-mode", "never"), ("trust-user-id", 1), ("queue", 1),
        ("queue-type", "stream"), ("unknown", 1)]),
    (f"{UPSTREAM}-set", {"upstream": "a"}, "list"), (f"{UPSTREAM}-set", [{}], "upstream"),
    (f"{UPSTREAM}-set", [{"upstream": "a", "uri": "amqp://"}], "uri"),
])
def test_an_invalid_parameter_is_refused_with_its_cause(shared_server, component, value, cause):
    status, reply = api.call(shared_server, "PUT", f"/api/parameters/{component}/%2f/invalid", {"value": value})
    assert status == 400 and cause in reply["reason"] and SECRET not in reply["reason"]


def test_the_upstream_exchange_type_routes_alike_from_amqp_and_sql(t, shared_database):
    kind = "x-federation-upstream"
    t.refuses(406, "exchange.declare", exchange=t.name(), type=kind)
    arguments = {"x-max-hops": 2, "x-downstream-name": "there", "x-downstream-vhost": "v"}
    queue = t.bound(exchange := t.exchange(kind, arguments=arguments))
    t.refuses(406, "exchange.declare", exchange=exchange, type=kind, durable=True, arguments={"x-max-hops": 1})
    here, there = ({"cluster-name": name, "vhost": "v"} for name in ("here", "there"))
    cases = [("two hops", [here, here]), ("a circle", [there]), ("one hop", [here]), ("no list", "text")]
    for body, hops in cases:
        t.send(exchange, "", body, headers={"x-received-from": hops})
    t.holds(queue, "one hop", "no list")
    shared_database.execute("select pgque_amqp.publish(%s, '', 'no header')", exchange)
    assert t.take(queue).text == "no header"
    for body, hops in cases:
        shared_database.execute("select pgque_amqp.publish(%s, '', %s, properties => %s::jsonb)",
                                exchange, body, json.dumps({"headers": {"x-received-from": hops}}))
    t.settles(queue, "one hop", "no list")


def test_a_link_s_life_is_published_as_events(up, down, t):
    events = t.bound("amq.rabbitmq.event", "federation.#")
    federated_queue(down, up)
    down.delete("policies", "federate")
    seen = []
    while len(seen) < 3:
        event = t.take(events)
        if event.props["headers"]["vhost"] == down.vhost:
            seen.append((event.routing_key, event.props["headers"].get("status")))
    assert seen == [("federation.link.status", "starting"), ("federation.link.status", "running"),
                    ("federation.link.removed", None)]


def test_what_another_broker_s_link_declared_is_imported_and_routes(up):
    queue, purpose = "federation: amq.topic -> elsewhere", {"x-internal-purpose": "federation"}
    internal, hop = f"{queue} B", {"cluster-name": "elsewhere", "vhost": "/", "exchange": "/:amq.topic B", "hops": 1}
    status, reply = api.call(up.broker, "POST", f"/api/definitions/{up.vhost}", {
        "queues": [{"name": queue, "arguments": purpose}],
        "exchanges": [{"name": internal, "type": "x-federation-upstream", "auto_delete": True, "internal": True,
                       "arguments": purpose | {"x-max-hops": 1, "x-downstream-name": "elsewhere"}}],
        "bindings": [{"source": internal, "destination": queue, "destination_type": "queue"},
                     {"source": "amq.topic", "destination": internal, "destination_type": "exchange",
                      "routing_key": "eu.#", "arguments": {"x-bound-from": [hop]}}]})
    assert status == 204, reply
    up.t.send("amq.topic", "eu.1", "kept for the link")
    up.t.holds(queue, "kept for the link")
