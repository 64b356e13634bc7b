"""The goals, and how saved results stand against them."""

from dataclasses import dataclass
from statistics import median
from typing import Any

REFERENCE = "rabbitmq"
OURS = ("adapter", "pgque")
BARE = "postgres"  # with no broker; see compare_floors.py
UNITS = {"rate": "/s", "p99_us": " µs", "server_mib": " MiB", "cpu_us": " µs",
         "core_percent": "%", "start_s": " s"}
FLAT = 1.25
START_SECONDS = 10

# As bench/compare.py saves them: `machine`, `brokers`, `sizes` by workload, `samples` by case and
# broker, and `failures` by workload and broker.
Results = dict[str, Any]


@dataclass(frozen=True)
class Goal:
    """`base` is RabbitMQ, another case on the same broker, or None for a bound on the figure."""
    title: str
    case: str
    bound: float | None  # None for a ratio that is only reported
    figure: str = "rate"
    base: str | None = REFERENCE

    @property
    def more_is_better(self) -> bool:
        return self.figure == "rate"


GOALS = [
    Goal("1 publisher, 1 consumer", "one-to-one", 4),
    Goal("4 and 4 on 4 queues", "four-to-four", 3),
    Goal("100 queues", "hundred-queues", 2),
    Goal("fill a backlog", "backlog/fill", 3),
    Goal("drain it after a restart", "backlog/drain", 3),
    Goal("fan-out to 10 queues, deliveries", "fanout", 2),
    Goal("wait for each confirm", "each-confirm", 1.2),
    Goal("prefetch 1", "prefetch-1", 1.5),
    Goal("64 KiB of random bytes (quorum)", "large", 1),
    Goal("p99 latency at 1,000 a second (quorum)", "latency", 0.5, "p99_us"),
    Goal("RPC over exclusive reply queues", "rpc", 2),
    Goal("memory when idle", "idle", 0.1, "server_mib"),
    Goal("memory with 10,000 idle connections", "idle-connections", 0.25, "server_mib"),
    Goal("1 ms to PostgreSQL, against none", "far-database", 0.5, base="wide-window"),
    Goal("2 ms more a commit, against none", "slow-commit", 0.5, base="wide-window"),
    Goal("through a relaying server, against direct", "relayed/relayed", 0.6, base="relayed/direct"),
    Goal("2 vhosts on 2 servers and databases, against 1", "two-databases/two", None,
         base="two-databases/one"),
    Goal("share of a core for 1,000 idle queues", "idle-queues", 2, "core_percent", None),
    *(Goal(f"CPU a message, {title}", case, FLAT, "cpu_us", base) for title, case, base in [
        ("filling 10 million against 1 million", "messages-10m/fill", "messages-1m/fill"),
        ("draining 10 million against 1 million", "messages-10m/drain", "messages-1m/drain"),
        ("10,000 busy queues against 1,000", "queues-10k", "queues-1k"),
        ("one busy queue of 10,000 against one of 1,000", "queues-10k/one", "queues-1k/one"),
        ("100,000 bindings against 10,000", "bindings-100k", "bindings-10k")]),
    *(Goal(f"start-up with {title}", case, START_SECONDS, "start_s", None) for title, case in [
        ("10 million messages", "messages-10m/drain"), ("10,000 queues", "queues-10k"),
        ("100,000 bindings", "bindings-100k")]),
]


@dataclass(frozen=True)
class Standing:
    goal: Goal
    broker: str
    own: list[float]
    base: list[float]

    @property
    def scores(self) -> list[float]:
        """What the bound applies to, for each round. Empty if the base was not measured."""
        if self.goal.base is None:
            return self.own
        return [own / base for own, base in zip(self.own, self.base)]

    @property
    def met(self) -> bool:
        if self.goal.bound is None:
            return True
        score = median(self.scores)
        return score >= self.goal.bound if self.goal.more_is_better else score <= self.goal.bound

    def advantage(self, ratio: float) -> float:
        """Above 1 is better than the base."""
        return ratio if self.goal.more_is_better else 1 / ratio

    @property
    def loses(self) -> bool:
        return self.goal.base == REFERENCE and self.advantage(median(self.scores)) < 1


def standings(results: Results, brokers: tuple[str, ...]) -> list[Standing]:
    def figures(case: str | None, broker: str, goal: Goal) -> list[float]:
        return [sample[goal.figure] for sample in results["samples"].get(case, {}).get(broker, [])
                if goal.figure in sample]

    return [Standing(goal, broker, own, figures(goal.case, REFERENCE, goal)
                     if goal.base == REFERENCE else figures(goal.base, broker, goal))
            for goal in GOALS for broker in brokers if (own := figures(goal.case, broker, goal))]
