"""Where dead-letter exchanges lead."""

from support import accounts, api


def paths(server, login="guest:guest"):
    status, found = api.call(server, "GET", "/api/pgque/dead-letter-paths", login=login)
    assert status == 200, found
    return found


def path_of(server, source):
    found, = (each for each in paths(server) if source in each["sources"])
    return found


def reached(server, source):
    return {each["name"] for each in path_of(server, source)["queues"]}


def dying(t, exchange, key=None):
    return t.queue({"x-dead-letter-exchange": exchange} | ({} if key is None else {"x-dead-letter-routing-key": key}))


def test_a_key_narrows_the_way_and_no_key_leaves_it_open(t, shared_server):
    alternate, behind = t.exchange("fanout"), t.exchange("headers")
    exchange = t.exchange("topic", arguments={"alternate-exchange": alternate})
    orders, payments, rest = t.bound(exchange, "order.#"), t.bound(exchange, "payment"), t.bound(alternate)
    by_header = t.bound(behind, arguments={"tenant": "acme"})
    t.ch.call("exchange.bind", source=exchange, destination=behind, routing_key="order.*")
    t.ch.call("exchange.bind", source=behind, destination=exchange)
    assert reached(shared_server, dying(t, exchange, "order.new")) == {orders, by_header}
    assert reached(shared_server, dying(t, exchange, "")) == {rest}
    assert reached(shared_server, dying(t, exchange)) == {orders, payments, by_header, rest}
    assert reached(shared_server, dying(t, "", payments)) == {payments}
    assert reached(shared_server, dying(t, "")) == set()


def test_arguments_and_policies_share_a_path(t, shared_server):
    exchange = t.exchange("fanout")
    target, by_argument, by_policy = t.bound(exchange), dying(t, exchange), t.queue()
    api.set_policy(shared_server, by_policy, f"^{by_policy}$", {"dead-letter-exchange": exchange})
    t.put(target, "one")
    assert path_of(shared_server, by_policy) == {
        "vhost": "/", "exchange": exchange, "exchange_exists": True, "routing_key": None,
        "sources": [by_argument, by_policy], "queues": [{"name": target, "messages_ready": 1, "consumers": 0}]}
    lost = path_of(shared_server, dying(t, "never declared"))
    assert (lost["exchange_exists"], lost["queues"]) == (False, [])
    stranger = accounts.add_user(shared_server, tags="management")
    accounts.change(shared_server, "DELETE", "permissions", "/", stranger)
    assert paths(shared_server, f"{stranger}:{accounts.PASSWORD}") == []
