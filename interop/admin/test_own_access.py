"""/api/pgque/access: the caller's own permissions."""

from support import accounts, api

NOTHING = {"configure": False, "write": False, "read": False}


def login_with(server, tags="management", **patterns):
    user = accounts.add_user(server, tags=tags)
    accounts.permit(server, user, **patterns)
    return f"{user}:{accounts.PASSWORD}"


def access(server, login, rest=""):
    return api.call(server, "GET", f"/api/pgque/access{rest}", login=login)


def test_a_user_reads_only_their_own_patterns(shared_server):
    patterns = {"configure": "^mine", "write": "", "read": ".*"}
    assert access(shared_server, login_with(shared_server, **patterns)) == (200, [{"vhost": "/"} | patterns])


def test_a_name_is_judged_as_a_declare_would_be(shared_server):
    login = login_with(shared_server, configure=r"(?i)\Amine\.", write=r"^amq\.default$", read="")
    for name, may in (("MINE.a", True), ("not.mine.a", False)):
        assert access(shared_server, login, f"/%2f/{name}") == (200, NOTHING | {"configure": may})
        assert api.call(shared_server, "PUT", f"/api/queues/%2f/{name}", {}, login)[0] == (201 if may else 401)
    assert access(shared_server, login, "/%2f/amq.default") == (200, NOTHING | {"write": True})


def test_a_closed_vhost_looks_like_a_missing_one_even_to_an_administrator(shared_server):
    accounts.change(shared_server, "PUT", "vhosts", "closed")
    for tags in ("management", "administrator"):
        login = login_with(shared_server, tags)
        for vhost in ("closed", "missing"):
            assert access(shared_server, login, f"/{vhost}/amq.direct") == (200, NOTHING)
