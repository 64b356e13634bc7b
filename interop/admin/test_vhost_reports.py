"""What each vhost holds, and what its policies apply to."""

from support import api
from support.accounts import PASSWORD, add_user, change
from support.nodes import read
from support.waiting import wait_until


def test_every_server_reports_every_vhost_to_those_who_may_see_it(make_server):
    first, second = make_server().start(), make_server().start()
    change(first, "PUT", "vhosts", "shop")
    for name in "a1", "a2", "b":
        change(first, "PUT", "queues", "shop", name, durable=True)
    change(first, "PUT", "exchanges", "shop", "a3", type="direct")
    change(first, "PUT", "policies", "shop", "p", pattern="^a.$", definition={"federation-upstream": "u"})
    change(first, "PUT", "operator-policies", "shop", "o", pattern="^b", definition={"max-length": 9})
    assert api.publish(first, "shop", "amq.default", "b", "one")[0] == 200
    for server in first, second:
        wait_until(lambda: len(read(server, "pgque/vhosts")) == 2, "both vhosts")
        root, shop = read(server, "pgque/vhosts?sort=name")
        assert (root["queues"], root["policies"]) == (0, {})
        assert (shop["queues"], shop["messages"]) == (3, 1)
        assert shop["policies"] == {"p": {"queues": 2, "exchanges": 1}}
        assert shop["operator_policies"] == {"o": {"queues": 1, "exchanges": 0}}

    def seen(tags):
        login = f"{add_user(first, tags=tags, vhost='/')}:{PASSWORD}"
        return {each["name"]: "policies" in each
                for each in api.call(second, "GET", "/api/pgque/vhosts", login=login)[1]}
    assert seen("management") == {"/": True}
    assert seen("monitoring") == {"/": True, "shop": False}
