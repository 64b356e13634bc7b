"""Several servers on one database."""

from types import SimpleNamespace
from urllib.parse import quote

from support import api
from support.accounts import url_of
from support.waiting import wait_until


def read(server, path):
    status, reply = api.call(server, "GET", f"/api/{path}")
    assert status == 200, reply
    return reply


def at(server, vhost):
    """A target for the `amqp` fixture."""
    return SimpleNamespace(url=url_of(server, vhost=vhost))


def owner_of(vhost, *servers):
    """Waits until the first of `servers` names one of them as the owner."""
    def named():
        name = read(servers[0], f"vhosts/{quote(vhost, safe='')}")["node"] or ""
        return next((server for server in servers if str(server.port) in name), None)
    return wait_until(named, f"an owner of {vhost}")
