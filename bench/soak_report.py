#!/usr/bin/python3
"""Prints a soak's samples by period, a verdict for each quantity, and the cost to the application.
It also reads the file of a soak that is still running."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import soak_samples
from soak_samples import AFTER, BEFORE, SOAK, Sample

PERIODS = 12
WARM_UP, EARLY, LATE = range(3), range(3, 6), range(9, 12)


@dataclass(frozen=True)
class Rule:
    """A quantity is flat if its summary over LATE is at most `factor` times that over EARLY, plus `slack`."""

    unit: str
    summary: Callable[[list[float]], float]
    factor: float
    slack: float


RULES = {"memory": Rule("MiB", max, 1.05, 0.5), "size ours": Rule("MiB", max, 1.05, 0.5),
         "files": Rule("open", median, 1, 2), "p99 classic": Rule("ms", median, 1.25, 1),
         "p99 quorum": Rule("ms", median, 1.25, 1), "p99 sql": Rule("ms", median, 1.25, 1),
         "p99 pgbench": Rule("ms", median, 1.25, 1)}
UNJUDGED: dict[str, Callable[[list[float]], float]] = {"size": max, "dump": max, "load": median}


def values(samples: list[Sample], name: str) -> list[float]:
    return [sample.figures[name] for sample in samples if name in sample.figures]


def cell(summary: Callable[[list[float]], float], found: list[float]) -> str:
    return f"{summary(found):7.1f}" if found else f"{'-':>7}"


def verdict(rule: Rule, early: list[float], late: list[float]) -> tuple[bool, str]:
    if not late:
        return False, "NO SAMPLES at the end"
    if not early:
        return False, "NO SAMPLES after the warm-up"
    first, last = rule.summary(early), rule.summary(late)
    limit = first * rule.factor + rule.slack
    return last <= limit, f"{'flat' if last <= limit else 'GROWS'}: {first:.2f} to {last:.2f} {rule.unit}, limit {limit:.2f}"


def print_periods(samples: list[Sample], seconds: int) -> bool:
    period = seconds / PERIODS
    periods = [[sample for sample in samples if min(int(sample.at // period), PERIODS - 1) == number]
               for number in range(PERIODS)]
    early, late = ([sample for number in part for sample in periods[number]] for part in (EARLY, LATE))
    print(f"{'until minute':22}" + "".join(f"{(number + 1) * period / 60:7.3g}" for number in range(PERIODS)))
    is_flat = True
    for name in sorted({name for sample in samples for name in sample.figures}):
        kind = name.split()[0]
        rule = RULES.get(name) or RULES.get(kind)
        if not (summary := rule.summary if rule else UNJUDGED.get(kind)):
            continue
        row = f"{name:22}" + "".join(cell(summary, values(part, name)) for part in periods)
        if rule:
            passes, text = verdict(rule, values(early, name), values(late, name))
            is_flat &= passes
            row += f"  {text}"
        print(row)
    return is_flat


def rate(samples: list[Sample], name: str) -> float:
    """How much a counter rose in a second."""
    counted = [sample for sample in samples if name in sample.figures]
    if len(counted) < 2:
        return 0
    return (counted[-1].figures[name] - counted[0].figures[name]) / (counted[-1].at - counted[0].at)


def spread(found: list[float]) -> str:
    return f"{median(found):.2f} ({min(found):.2f} to {max(found):.2f})" if found else "-"


def print_costs(phases: dict[str, list[Sample]]) -> None:
    def row(title: str, figure: Callable[[list[Sample]], str]) -> None:
        print(f"{title:28}" + "".join(f"{figure(samples):>28}" for samples in phases.values()))

    print(f"\n{'':28}" + "".join(f"{phase:>28}" for phase in phases))
    for name in "p50 pgbench", "p99 pgbench", "dump seconds", "load":
        row(name, lambda samples: spread(values(samples, name)))
    for name in "cpu server", "cpu postgres", "cpu clients":
        row(f"{name}, % of a core", lambda samples: f"{100 * rate(samples, name):.1f}")
    row("wal, KiB/s", lambda samples: f"{1024 * rate(samples, 'wal'):.0f}")
    for title, names in ("CPU", ["cpu server", "cpu postgres"]), ("WAL", ["wal"]):
        before, beside, after = (sum(rate(phases[phase], name) for name in names) for phase in (BEFORE, SOAK, AFTER))
        if before and beside and after:
            print(f"our share of {title}: {1 - before / beside:.0%} against before, {1 - after / beside:.0%} against after")


def report(samples: list[Sample], seconds: int) -> bool:
    """Returns whether all is flat."""
    phases = {phase: [sample for sample in samples if sample.phase == phase] for phase in (BEFORE, SOAK, AFTER)}
    is_flat = print_periods(phases[SOAK], seconds)
    warm = [sample for sample in phases[SOAK] if sample.at >= len(WARM_UP) * seconds / PERIODS]
    print_costs(phases | {SOAK: warm})
    return is_flat and bool(warm)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--seconds", type=int, default=3600, help="as given to soak.py")
    options = parser.parse_args()
    return 0 if report(soak_samples.read(options.samples), options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
