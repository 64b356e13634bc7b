"""Hosts of the runner's own: network namespaces, each with a link to two bridges."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ipaddress import ip_network

from support.ports import CANDIDATES, free_port

TESTING_RANGE = ip_network("198.18.0.0/15")  # RFC 2544
NOBODY = "02:00:00:00:00:00"  # a hardware address that no link has


class NetworkRefused(Exception):
    pass


def ip(command: str) -> None:
    done = subprocess.run(["ip", *command.split()], text=True, capture_output=True)
    if done.returncode:
        raise NetworkRefused(f"ip {command}: {done.stderr.strip()}")


class Network:
    """Clients and servers meet on the front bridge, and PostgreSQL listens on the back one.
    A cut drops packets without a word to either end."""

    def __init__(self, hosts: int) -> None:
        number = free_port() - CANDIDATES.start  # no other run has it
        self.name, self.hosts = f"pqa{number}", range(hosts)
        self.front, self.back = list(TESTING_RANGE.subnets(new_prefix=28))[number].subnets()
        self.database_address = str(self.back[1])

    def __enter__(self) -> "Network":
        sides = {"f": self.front, "b": self.back}
        with ExitStack() as stack:
            for side, subnet in sides.items():
                # Without an address of its own, a bridge takes one from its links of the moment.
                ip(f"link add {self.name}{side} address 02:00:00:00:00:01 up type bridge")
                stack.callback(ip, f"link delete {self.name}{side}")
                ip(f"address add {subnet[1]}/{subnet.prefixlen} dev {self.name}{side}")
            for host in self.hosts:
                namespace = self.namespace(host)
                ip(f"netns add {namespace}")
                stack.callback(ip, f"netns delete {namespace}")
                ip(f"-n {namespace} link set lo up")
                for side, subnet in sides.items():
                    ip(f"link add {namespace}{side} master {self.name}{side} up "
                       f"type veth peer name {side}0 netns {namespace}")
                    stack.callback(ip, f"link delete {namespace}{side}")
                    ip(f"-n {namespace} address add {subnet[2 + host]}/{subnet.prefixlen} dev {side}0")
                    ip(f"-n {namespace} link set {side}0 up")
            self._removal = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._removal.close()

    def namespace(self, host: int) -> str:
        return f"{self.name}-{host}"

    def address(self, host: int) -> str:
        return str(self.front[2 + host])

    @contextmanager
    def cut_from_database(self, host: int) -> Iterator[None]:
        ip(f"link set {self.namespace(host)}b nomaster")
        yield
        ip(f"link set {self.namespace(host)}b master {self.name}b")

    @contextmanager
    def cut_from_servers(self, host: int) -> Iterator[None]:
        """Clients still reach it."""
        ways = [way for other in self.hosts if other != host for way in ((host, other), (other, host))]
        for source, target in ways:
            ip(f"-n {self.namespace(source)} neighbour replace {self.address(target)} dev f0 lladdr {NOBODY}")
        yield
        for source, target in ways:
            ip(f"-n {self.namespace(source)} neighbour delete {self.address(target)} dev f0")
