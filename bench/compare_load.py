"""Runs the programs of bench/load, which are built beside the server."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from support.ports import free_port
from support.server import BINARY

AMQPLOAD = BINARY.with_name("amqpload")
DELAYRELAY = BINARY.with_name("delayrelay")

Flags = dict[str, int | str]


@dataclass(frozen=True)
class Target:
    port: int
    vhost: str = "/"


class LoadError(Exception):
    pass


def command(action: str, target: Target, flags: Flags) -> list[str]:
    return [str(AMQPLOAD), action, f"--port={target.port}", f"--vhost={target.vhost}",
            *(f"--{name}={value}" for name, value in flags.items())]


def run(action: str, target: Target, flags: Flags) -> None:
    done = subprocess.run(command(action, target, flags), stdin=subprocess.DEVNULL,
                          capture_output=True, text=True)
    if done.returncode:
        raise LoadError(done.stderr.strip() or f"amqpload ended with status {done.returncode}")


def bodies(flags: Flags, count: int) -> list[bytes]:
    """Those that a publisher with these flags sends first."""
    chosen = [f"--{name}={flags[name]}" for name in ("size", "binary", "json") if name in flags]
    printed = subprocess.check_output([AMQPLOAD, "bodies", f"--messages={count}", *chosen])
    size = len(printed) // count
    return [printed[at:at + size] for at in range(0, len(printed), size)]


class Program:
    """A child that has printed `ready`. It is killed on leaving a `with` block."""

    def __init__(self, arguments: list[str]) -> None:
        self.process = subprocess.Popen(arguments, text=True, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.read_line()

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()

    def go(self) -> None:
        self.process.stdin.close()

    def read_line(self) -> str:
        if not (line := self.process.stdout.readline()):
            raise self._error()
        return line

    def finish(self) -> None:
        if self.process.wait():
            raise self._error()

    def _error(self) -> LoadError:
        return LoadError(self.process.stderr.read().strip()
                         or f"{self.process.args[0]} ended with status {self.process.wait()}")


@contextmanager
def delayed(port: int, microseconds: int) -> Iterator[int]:
    """A port that leads to `port`, with so much added to each round trip."""
    near = free_port()
    with Program([str(DELAYRELAY), str(near), str(port), str(microseconds)]):
        yield near
