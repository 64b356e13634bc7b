"""Where dead-letter exchanges lead."""

from support import accounts, api
from support.letters import make_dead_letters
from support.nodes import owner_of
from support.server import Server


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


def test_another_server_reports_the_owner_s_paths_and_letters(t, shared_server, shared_database):
    source, queue = dying(t, "", t.queue()), make_dead_letters(t, shared_database, "42")
    letters = f"/api/pgque/queues/%2f/{queue}/dead-letters"
    with Server(shared_database.conninfo) as relay:
        assert owner_of("/", relay.start(), shared_server) is shared_server
        assert path_of(relay, source) == path_of(shared_server, source)
        assert [each["name"] for each in api.call(relay, "GET", "/api/pgque/dead-letters")[1]] == [queue]
        letter, = api.call(relay, "GET", f"{letters}/ids")[1]
        assert api.call(relay, "GET", f"{letters}/{letter}/body") == (200, 42)
