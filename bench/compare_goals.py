"""The goals, and how saved results stand against them."""

from dataclasses import dataclass
from statistics import median
from typing import Any

REFERENCE = "rabbitmq"
OURS = ("adapter", "pgque")
BARE = "postgres"  # with no broker; see compare_floors.py
RELEASE = "release"  # another binary, on the same engine as BARE
UNITS = {"rate": "/s", "p99_us": " µs", "server_mib": " MiB", "cpu_us": " µs",
         "core_percent": "%", "start_s": " s"}
FLAT = 1.25
NEAR_FLOOR = 0.9  # of PostgreSQL alone, where that cannot reach a goal either
NOISE = 0.95  # a median above this, against the release, says nothing
START_SECONDS = 10

# As bench/compare.py saves them: `machine`, `brokers`, `sizes` by workload, `samples` by case and
# broker, and `failures` by workload and broker.
Results = dict[str, Any]


@dataclass(frozen=True)
class Goal:
    """`base` is RabbitMQ, another case on the same broker, or None for a bound on the figure."""
    title: str
    case: str
    bound: float | None  # None if the ratio is only reported, or only PostgreSQL alone sets a goal
    figure: str = "rate"
    base: str | None = REFERENCE

    @property
    def more_is_better(self) -> bool:
        return self.figure == "rate"


GOALS = [
    Goal("1 publisher, 1 consumer", "one-to-one", 6),
    Goal("4 and 4 on 4 queues", "four-to-four", 3),
    Goal("100 queues", "hundred-queues", 2),
    Goal("1,000 queues", "thousand-queues", 4),
    Goal("fill a backlog", "backlog/fill", 4),
    Goal("drain it after a restart", "backlog/drain", 3),
    Goal("fan-out to 10 queues, deliveries", "fanout", 2),
    Goal("wait for each confirm", "each-confirm", 1.2),
    Goal("32 publishers wait for each confirm", "many-confirmers", 3.5),
    Goal("prefetch 1", "prefetch-1", 1.5),
    Goal("4 KiB of random letters", "letters-4k", 2.5),
    Goal("16 KiB of random letters (quorum)", "letters-16k", 1),
    Goal("1 MiB of random letters (quorum)", "letters-1m", None),
    Goal("4 KiB of JSON (quorum)", "json-4k", 3),
    Goal("16 KiB of JSON (quorum)", "json-16k", 2),
    Goal("64 KiB of JSON (quorum)", "json-64k", 1),
    Goal("64 KiB of random bytes (quorum)", "large", 0.55),
    Goal("p99 latency at 1,000 a second (quorum)", "latency", 0.5, "p99_us"),
    Goal("RPC over exclusive reply queues", "rpc", 2),
    Goal("declare, use and delete a queue", "churn", 1),
    Goal("memory when idle", "idle", 0.1, "server_mib"),
    Goal("memory with 10,000 idle connections", "idle-connections", 0.25, "server_mib"),
    Goal("1 ms to PostgreSQL, against none", "far-database", 0.5, base="wide-window"),
    Goal("2 ms more a commit, against none", "slow-commit", 0.5, base="wide-window"),
    *(Goal(f"4 queues, {size}{title}: up to 4 lanes, against 1", f"lanes-{place}{suffix}/four", None,
           base=f"lanes-{place}{suffix}/one")
      for suffix, size in [("", "256 bytes"), ("-1m", "1 MiB")]
      for place, title in [("slow", ", 10 ms more a commit"), ("far", ", 10 ms away")]),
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


def ratios(own: list[float], base: list[float]) -> list[float]:
    return [one / other for one, other in zip(own, base)]


@dataclass(frozen=True)
class Standing:
    goal: Goal
    broker: str
    own: list[float]
    base: list[float]
    floor: list[float]  # PostgreSQL alone, for a goal against RabbitMQ

    @property
    def scores(self) -> list[float]:
        """What the bound applies to, for each round. Empty if the base was not measured."""
        if self.goal.base is None:
            return self.own
        return ratios(self.own, self.base)

    def reaches(self, scores: list[float]) -> bool:
        score, bound = median(scores), self.goal.bound
        return bound is not None and (score >= bound if self.goal.more_is_better else score <= bound)

    @property
    def met(self) -> bool:
        return self.reaches(self.scores)

    @property
    def shares_of_floor(self) -> list[float]:
        return [self.advantage(ratio) for ratio in ratios(self.own, self.floor)]

    @property
    def is_near_floor(self) -> bool:
        return median(self.shares_of_floor) >= NEAR_FLOOR

    @property
    def floor_decides(self) -> bool:
        """There is no other goal, or PostgreSQL alone misses it too."""
        if not self.floor or self.goal.bound is None:
            return bool(self.floor)
        return bool(self.base) and not self.met and not self.reaches(ratios(self.floor, self.base))

    @property
    def fails(self) -> bool:
        if self.floor_decides:
            return not self.is_near_floor
        return self.goal.bound is not None and bool(self.scores) and not self.met

    def advantage(self, ratio: float) -> float:
        """Above 1 is better than the base."""
        return ratio if self.goal.more_is_better else 1 / ratio

    @property
    def loses(self) -> bool:
        return self.goal.base == REFERENCE and self.advantage(median(self.scores)) < 1

    @property
    def is_slower(self) -> bool:
        """Than its base, in every round and by more than noise."""
        advantages = [self.advantage(score) for score in self.scores]
        return max(advantages) < 1 and median(advantages) < NOISE


def figures(results: Results, case: str | None, broker: str, figure: str) -> list[float]:
    return [sample[figure] for sample in results["samples"].get(case, {}).get(broker, [])
            if figure in sample]


def standings(results: Results, brokers: tuple[str, ...]) -> list[Standing]:
    def standing(goal: Goal, broker: str) -> Standing:
        own = figures(results, goal.case, broker, goal.figure)
        if goal.base != REFERENCE:
            return Standing(goal, broker, own, figures(results, goal.base, broker, goal.figure), [])
        has_floor = broker == engine_of(results, goal.case)
        return Standing(goal, broker, own, figures(results, goal.case, REFERENCE, goal.figure),
                        figures(results, goal.case, BARE, goal.figure) if has_floor else [])

    return [found for goal in GOALS for broker in brokers if (found := standing(goal, broker)).own]


def engine_of(results: Results, case: str) -> str:
    """The one that PostgreSQL alone and the release stand beside."""
    return "pgque" if results["samples"].get(case, {}).get("pgque") else "adapter"


def against_release(results: Results) -> list[Standing]:
    """For each case that passes messages."""
    def standing(case: str) -> Standing:
        figure = "p99_us" if figures(results, case, RELEASE, "p99_us") else "rate"
        broker = engine_of(results, case)
        return Standing(Goal(f"`{case}`", case, 1, figure, RELEASE), broker,
                        figures(results, case, broker, figure),
                        figures(results, case, RELEASE, figure), [])

    return [found for case in results["samples"] if (found := standing(case)).scores]
