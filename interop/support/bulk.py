"""Keeps the writer busy with long messages for several queues, or short ones for many, so that it takes extra lanes."""

from collections.abc import Callable

from harness import Fixture
from support.database import Database
from support.waiting import PATIENCE, wait_until

FILLING = "_" * 70_000
SLOW_COMMIT = 0.04  # seconds in which two rounds are sent


class Bulk:
    """Numbers its messages."""

    def __init__(self, t: Fixture, queues: int = 4, filling: str = FILLING) -> None:
        self.t, self.filling = t, filling
        self.exchange = t.exchange("direct")
        self.queues = [t.bound(self.exchange, str(key)) for key in range(queues)]
        self.channel = t.channel()
        self.channel.call("confirm.select")
        self.rounds = 0

    def send_round(self) -> None:
        """One for each queue."""
        for key in range(len(self.queues)):
            self.channel.publish(self.exchange, str(key), f"{self.rounds}{self.filling}")
        self.rounds += 1

    def send_until(self, probe: Callable[[], object], what: str, timeout: float = PATIENCE) -> None:
        def step() -> object:
            self.send_round()
            return probe()

        wait_until(step, what, timeout)

    def check(self) -> None:
        """All are confirmed, and each queue has each of its messages once and in order."""
        assert set(self.channel.confirms(1, self.rounds * len(self.queues)).values()) == {"ack"}
        for queue in self.queues:
            self.t.reaches(queue, self.rounds)
            assert [int(each.text.rstrip("_")) for each in self.t.drain(queue)] == list(range(self.rounds))


def extra_backends(database: Database) -> list[int]:
    return database.column("select pid from pg_stat_activity where datname = current_database() "
                           "and application_name = 'pgque-amqp writer-extra'")
