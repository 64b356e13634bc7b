"""The workloads. Each is a generator that yields one sample a round, so brokers can take turns."""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass, field, replace

import compare_floors as floors
import compare_load as load
import compare_usage as usage
import rig
from compare_brokers import Broker, Figures, Setup
from compare_floors import IDLE_SECONDS, RUN_SECONDS, WARM_UP_SECONDS
from compare_layouts import Layout

SETTLE_SECONDS = 2.0
WARM_UP_TURNS = 5  # messages for each queue, until the busiest have their prepared inserts
WIDE = {"window": 20_000, "prefetch": 20_000}

# The figures of one round, by case. Most workloads have one case, named as they are.
Round = dict[str, Figures]


@dataclass(frozen=True)
class Workload:
    name: str
    play: Callable[["Trial"], Iterator[Round]]
    flags: load.Flags = field(default_factory=dict)
    scaled: load.Flags = field(default_factory=dict)  # flags that the size factor multiplies
    reference: str | None = "classic"  # RabbitMQ's queue type, if it takes part
    setup: Setup = Setup()
    cases: dict[str, Layout] = field(default_factory=dict)  # layouts that take turns, by name
    rounds: int = 3
    floor: floors.Floor | None = None
    floor_case: str | None = None  # the case that it stands beside, if not the workload's name

    def count_rounds(self, asked: int | None) -> int:
        return 1 if self.play is idle else asked or self.rounds


@dataclass
class Trial:
    """One workload on one broker."""
    workload: Workload
    broker: Broker
    size: float

    @property
    def flags(self) -> load.Flags:
        scaled = {name: math.ceil(value * self.size) for name, value in self.workload.scaled.items()}
        return {"name": self.workload.name, "type": self.workload.reference or "classic",
                **self.workload.flags, **scaled}

    def rounds(self) -> Iterator[Round]:
        """Closing it clears the broker."""
        if self.workload.cases:
            yield from self.rounds_of_cases()
        else:
            with self.broker.prepared(self.flags, self.workload.setup):
                yield from self.workload.play(self)

    def floor_rounds(self) -> Iterator[Round]:
        with closing(floors.rounds(self.workload.floor, self.broker, self.flags, self.size)) as floor:
            for figures in floor:
                yield {self.workload.floor_case or self.workload.name: figures}

    def rounds_of_cases(self) -> Iterator[Round]:
        """Each case keeps servers of its own, so that the runs of a round are seconds apart."""
        with ExitStack() as stack:
            plays = []
            for case, layout in self.workload.cases.items():
                workload = replace(self.workload, name=f"{self.workload.name}/{case}", cases={},
                                   setup=replace(self.workload.setup, layout=layout))
                trial = Trial(workload, copy(self.broker), self.size)
                plays.append(stack.enter_context(closing(trial.rounds())))
            while True:
                yield {case: figures for play in plays for case, figures in next(play).items()}
                plays.reverse()

    def start(self, action: str, target: load.Target, **flags: int) -> load.Program:
        return load.Program(load.command(action, target, self.flags | flags))

    def spent_since(self, before: Figures) -> Figures:
        spent = {name: value - before[name] for name, value in self.broker.counters().items()}
        return spent | {"cpu_s": spent["server_cpu_s"] + spent.get("postgres_cpu_s", 0)}

    def timed(self, action: str, messages: int) -> Figures:
        with ExitStack() as stack:
            programs = [stack.enter_context(self.start(action, target, messages=messages))
                        for target in self.broker.targets]
            for pid in self.broker.pids:
                usage.reset_peak(pid)
            before = self.broker.counters()
            for program in programs:
                program.go()
            reports = [json.loads(program.read_line()) for program in programs]
            figures = max(reports, key=lambda report: report["seconds"]) | {
                name: sum(report[name] for report in reports) for name in ("messages", "load_cpu_s")}
            figures |= self.spent_since(before) | self.broker.memory()
            for program in programs:
                program.finish()
        return figures | {"rate": figures["messages"] / figures["seconds"],
                          "cpu_us": figures["cpu_s"] * 1e6 / figures["messages"]}

    def measured(self, action: str, messages: int) -> Figures:
        rig.level_conditions("rate" in self.flags)
        return self.timed(action, messages)

    def watched(self, seconds: float) -> Figures:
        """What the broker uses while nothing is asked of it."""
        before, start = self.broker.counters(), time.monotonic()
        time.sleep(seconds * self.size)
        figures = self.spent_since(before) | {"seconds": time.monotonic() - start}
        return figures | self.broker.memory() | {
            "core_percent": 100 * figures["cpu_s"] / figures["seconds"]}

    def resized(self, messages: int, seconds: float) -> int:
        """The count for a full run, if `messages` took `seconds`."""
        return math.ceil(messages * RUN_SECONDS * self.size / seconds)

    def warm_up(self, *actions: str) -> int:
        """Runs ever more messages until that takes a while; returns the count for a full run."""
        messages = max(20, WARM_UP_TURNS * int(self.flags.get("queues", 1)))
        while True:
            seconds = max([self.timed(action, messages)["seconds"] for action in actions])
            if seconds >= WARM_UP_SECONDS * self.size:
                return self.resized(messages, seconds)
            messages *= min(10, math.ceil(1.5 * WARM_UP_SECONDS * self.size / seconds))


def steady(trial: Trial, action: str = "flow") -> Iterator[Round]:
    messages = trial.warm_up(action)
    while True:
        figures = trial.measured(action, messages)
        messages = trial.resized(messages, figures["seconds"])
        if figures["seconds"] >= RUN_SECONDS * trial.size / 2:  # or it was one more warm-up
            yield {trial.workload.name: figures}


def calls(trial: Trial) -> Iterator[Round]:
    return steady(trial, "rpc")


def churn(trial: Trial) -> Iterator[Round]:
    return steady(trial, "churn")


def paced(trial: Trial) -> Iterator[Round]:
    messages = int(trial.flags["messages"])
    trial.timed("flow", math.ceil(messages / 10))
    while True:
        yield {trial.workload.name: trial.measured("flow", messages)}


def backlog(trial: Trial) -> Iterator[Round]:
    """With a fixed count, if the workload has one."""
    name, fixed = trial.workload.name, trial.flags.get("messages")
    messages = int(fixed or trial.warm_up("fill", "drain"))
    while True:
        fill = trial.measured("fill", messages)
        start = {"start_s": trial.broker.restart()}
        drain = trial.measured("drain", messages) | start
        if not fixed:
            messages = trial.resized(messages, (fill["seconds"] + drain["seconds"]) / 2)
        yield {f"{name}/fill": fill, f"{name}/drain": drain}


def steady_then_restart(trial: Trial) -> Iterator[Round]:
    for sample in steady(trial):
        sample[trial.workload.name]["start_s"] = trial.broker.restart()
        yield sample


def many_queues(trial: Trial) -> Iterator[Round]:
    """All the queues in turn, then only the first, then a restart."""
    name, queues = trial.workload.name, int(trial.flags["queues"])
    alone = replace(trial, workload=replace(trial.workload, name=f"{name}/one", flags={"name": name},
                                            scaled={}))
    while True:
        trial.timed("flow", WARM_UP_TURNS * queues)
        sample = {name: trial.measured("flow", max(queues, math.ceil(30_000 * trial.size)))}
        sample |= next(steady(alone))
        sample[name]["start_s"] = trial.broker.restart()
        yield sample


def idle(trial: Trial) -> Iterator[Round]:
    """One round."""
    with trial.start("idle", *trial.broker.targets) as program:
        trial.watched(SETTLE_SECONDS)  # lets the set-up's work end
        figures = trial.watched(IDLE_SECONDS if trial.flags["queues"] else SETTLE_SECONDS)
        program.go()
        program.finish()
    yield {trial.workload.name: figures}


def bodies(name: str, kibibytes: int, window: int, storage: str, reference: str = "quorum",
           **flags: int) -> Workload:
    return Workload(name, steady, {"size": kibibytes * 1024, "window": window, "prefetch": window, **flags},
                    reference=reference, floor=floors.inserts(storage))


FAR, SLOW = Setup(round_trip_us=1000), Setup(commit_us=2000)
INDEPENDENT = {"publishers": 4, "consumers": 4, "queues": 4}
NO_QUEUES = {"queues": 0, "consumers": 0}
FRESH = Setup(is_fresh=True)
TWO_VHOSTS = ("first", "second")
BODIES = [
    bodies("letters-4k", 4, 1000, floors.VERBATIM, "classic"),
    bodies("letters-16k", 16, 1000, floors.VERBATIM),
    bodies("letters-1m", 1024, 16, floors.VERBATIM),
    bodies("json-4k", 4, 1000, floors.COMPRESSED, json=1),
    bodies("json-16k", 16, 1000, floors.COMPRESSED_IN_LINE, json=1),
    bodies("json-64k", 64, 100, floors.COMPRESSED_IN_LINE, json=1),
    bodies("large", 64, 100, floors.VERBATIM, binary=1),
]
LANE_COUNTS = {"one": Layout(flags=("--publish-lanes", "1")), "four": Layout()}
LANES = [
    Workload(f"lanes-{place}{suffix}", steady, INDEPENDENT | flags, reference=None, setup=setup,
             cases=LANE_COUNTS)
    for suffix, flags in [("", {}), ("-1m", {"size": 1 << 20, "window": 4, "prefetch": 4})]
    for place, setup in [("slow", Setup(commit_us=10_000)), ("far", Setup(round_trip_us=10_000))]]
COMPARISON = [
    Workload("one-to-one", steady),
    Workload("four-to-four", steady, {"publishers": 4, "consumers": 4, "queues": 4}),
    Workload("hundred-queues", steady, {"queues": 100}),
    Workload("backlog", backlog, rounds=5, floor=floors.inserts(floors.VERBATIM),
             floor_case="backlog/fill"),
    Workload("fanout", steady, {"fanout": 1, "queues": 10, "consumers": 10}),
    Workload("each-confirm", steady, {"window": 1}),
    Workload("prefetch-1", steady, {"prefetch": 1}),
    Workload("many-confirmers", steady, {"publishers": 32, "window": 1}, floor=floors.group_commits),
    *BODIES,
    Workload("latency", paced, {"rate": 1000}, {"messages": 2000}, reference="quorum",
             rounds=5, floor=floors.latency),
    Workload("rpc", calls, {"publishers": 4}),
    Workload("churn", churn, NO_QUEUES, floor=floors.churn),
    Workload("thousand-queues", steady, scaled={"queues": 1000}, floor=floors.tables),
    *LANES,
    Workload("wide-window", steady, WIDE, reference=None),
    Workload("far-database", steady, WIDE, reference=None, setup=FAR),
    Workload("slow-commit", steady, WIDE, reference=None, setup=SLOW),
    Workload("relayed", steady, reference=None, cases={
        "direct": Layout(), "relayed": Layout(servers=2, is_relayed=True)}),
    Workload("two-databases", steady, reference=None, cases={
        "one": Layout(vhosts=TWO_VHOSTS),
        "two": Layout(servers=2, vhosts=TWO_VHOSTS, has_own_databases=True)}),
    Workload("idle-queues", idle, scaled={"queues": 1000}, reference=None, floor=floors.idle),
    Workload("idle", idle, NO_QUEUES, setup=FRESH),
    Workload("idle-connections", idle, NO_QUEUES, {"connections": 10_000}, setup=FRESH),
]
SCALE = [
    Workload(name, play, flags, scaled, reference=None, floor=floor)
    for name, play, flags, scaled, floor in [
        ("messages-1m", backlog, {}, {"messages": 1_000_000}, None),
        ("messages-10m", backlog, {}, {"messages": 10_000_000}, None),
        ("queues-1k", many_queues, {}, {"queues": 1000}, floors.tables),
        ("queues-10k", many_queues, {}, {"queues": 10_000}, floors.tables),
        ("bindings-10k", steady_then_restart, {"queues": 10}, {"bindings": 10_000}, None),
        ("bindings-100k", steady_then_restart, {"queues": 10}, {"bindings": 100_000}, None)]]
GROUPS = {"comparison": COMPARISON, "scale": SCALE, "bodies": BODIES, "lanes": LANES,
          **{workload.name: [workload] for workload in COMPARISON + SCALE}}
