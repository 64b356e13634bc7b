"""How pgque-amqp's servers, vhosts and databases are arranged for a workload."""

from contextlib import ExitStack
from dataclasses import dataclass

from compare_load import LoadError, Target
from support import api
from support.database import Template
from support.server import Server
from support.waiting import wait_until


@dataclass(frozen=True)
class Layout:
    servers: int = 1
    vhosts: tuple[str, ...] = ()  # in place of the default one; each gets the whole workload
    has_own_databases: bool = False
    is_relayed: bool = False  # clients connect to a server that does not own their vhost
    flags: tuple[str, ...] = ()  # of each server


def ask(server: Server, method: str, path: str, body: dict[str, str] | None = None) -> list[dict]:
    try:
        status, reply = api.call(server, method, path, body)
    except OSError as error:
        raise LoadError(f"{method} {path}: {error}") from error
    assert status < 300, f"{method} {path} answered {status}: {reply}"
    return reply


def owners(servers: list[Server]) -> dict[str, Server | None]:
    """By vhost."""
    named = {f"pgque-amqp-{server.port}": server for server in servers}
    return {vhost["name"]: named.get((vhost["node"] or "").partition("@")[0])
            for vhost in ask(servers[0], "GET", "/api/vhosts")}


def arrange(layout: Layout, servers: list[Server], databases: ExitStack,
            template: Template) -> dict[str, Server]:
    """Makes the vhosts, and returns their owners once they are spread over the servers."""
    if layout.vhosts:
        ask(servers[0], "DELETE", "/api/vhosts/%2f")  # it would count as one server's share
    for name in layout.vhosts:
        body = {}
        if layout.has_own_databases:
            body["database"] = databases.enter_context(template.clone()).conninfo
        ask(servers[0], "PUT", f"/api/vhosts/{name}", body)

    def spread() -> dict[str, Server] | None:
        found = owners(servers)
        is_spread = len(set(found.values())) == min(len(found), len(servers))
        return found if is_spread and all(found.values()) else None

    return wait_until(spread, "the vhosts to spread over the servers")


def targets(layout: Layout, servers: list[Server], placed: dict[str, Server]) -> list[Target]:
    def entrance(owner: Server) -> Server:
        return next(each for each in servers if each is not owner) if layout.is_relayed else owner

    return [Target(entrance(owner).port, vhost) for vhost, owner in placed.items()]
