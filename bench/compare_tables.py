"""Results as Markdown."""

from collections.abc import Callable
from statistics import median

from compare_goals import (BARE, NEAR_FLOOR, NOISE, OURS, REFERENCE, UNITS, Results, Standing,
                           against_release, ratios, standings)

Sample = dict[str, float]


def number(value: float) -> str:
    """To three digits."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: list[float], unit: str) -> str:
    ends = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return number(median(values)) + unit + ends


def table(heads: list[str], rows: list[list[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    rows = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in [heads, *rows]]
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def verdict(standing: Standing) -> str:
    if not standing.scores:
        return "not compared"
    if standing.floor_decides:
        result = "within a tenth of PostgreSQL alone" if standing.is_near_floor else "missed"
    elif standing.goal.bound is None:
        result = "no goal"
    else:
        result = "met" if standing.met else "missed"
    if standing.loses:
        result += "; worse than RabbitMQ"
    return f"**{result}**" if standing.fails or standing.loses else result


def goal_row(standing: Standing) -> list[str]:
    goal, unit = standing.goal, UNITS[standing.goal.figure]
    bound = f"{'≥' if goal.more_is_better else '≤'} {goal.bound}{'x' if goal.base else unit}"
    compared = ["", ""]
    if standing.base:
        compared = [number(median(standing.base)) + unit, spread(standing.scores, "x")]
    own = number(median(standing.own)) + unit if standing.base else spread(standing.own, unit)
    return [goal.title, standing.broker, own, *compared, "" if goal.bound is None else bound,
            verdict(standing)]


def reference_row(standing: Standing) -> list[str]:
    *compared, result = goal_row(standing)
    share = f"{number(median(standing.shares_of_floor))}x" if standing.floor else ""
    return [*compared, share, result]


def floor_row(standing: Standing) -> list[str]:
    goal, unit = standing.goal, UNITS[standing.goal.figure]
    reach = spread(ratios(standing.floor, standing.base), "x") if standing.base else ""
    result = "met" if standing.is_near_floor else "missed"
    return [goal.title, number(median(standing.floor)) + unit, reach, standing.broker,
            spread(standing.shares_of_floor, "x"), f"≥ {NEAR_FLOOR}x",
            f"**{result}**" if standing.floor_decides and standing.fails else result]


def release_row(standing: Standing) -> list[str]:
    result = "no slower" if standing.advantage(median(standing.scores)) >= NOISE else "rounds disagree"
    return [*goal_row(standing)[:-2], "**slower**" if standing.is_slower else result]


def for_each_message(name: str, factor: float) -> Callable[[Sample], float]:
    return lambda sample: sample[name] * factor / sample["messages"]


COSTS: dict[str, Callable[[Sample], float]] = {
    "messages/s": lambda sample: sample["rate"],
    "CPU µs": lambda sample: sample["cpu_us"],
    "of it PostgreSQL": for_each_message("postgres_cpu_s", 1e6),
    "generator µs": for_each_message("load_cpu_s", 1e6),
    "WAL bytes": for_each_message("wal_bytes", 1),
    "peak MiB": lambda sample: sample["peak_mib" if "messages" in sample else "server_mib"],
    "PostgreSQL MiB": lambda sample: sample["postgres_mib"],
    "start-up s": lambda sample: sample["start_s"],
}


def cost(column: Callable[[Sample], float], samples: list[Sample]) -> str:
    try:
        return number(median(map(column, samples)))
    except KeyError:  # the column does not apply to this broker or workload
        return ""


def cost_table(results: Results) -> str:
    return table(["case", "broker", "rounds", *COSTS], [
        [case, broker, str(len(samples)), *(cost(column, samples) for column in COSTS.values())]
        for case, brokers in results["samples"].items() for broker, samples in brokers.items()]) + "\n"


def markdown(results: Results) -> str:
    found = standings(results, OURS)
    resized = [f"{name} ({size}x)" for name, size in results["sizes"].items() if size != 1]
    sections = {
        "Failures": (["workload", "broker", "cause"], [
            [name, broker, cause] for name, causes in results["failures"].items()
            for broker, cause in causes.items()]),
        "Against RabbitMQ": (
            ["workload", "engine", "ours", "RabbitMQ", "ratio", "goal", "of PostgreSQL alone",
             "result"],
            [reference_row(each) for each in found if each.goal.base == REFERENCE]),
        "Distance, several servers, idleness and scale": (
            ["workload", "engine", "figure", "base", "ratio", "goal", "result"],
            [goal_row(each) for each in found if each.goal.base != REFERENCE]),
        "PostgreSQL alone": (
            ["workload", "alone", "against RabbitMQ", "engine", "ours against it", "goal", "result"],
            [floor_row(each) for each in found if each.floor]),
        "PostgreSQL alone, idle and at scale": (
            ["workload", "engine", "figure", "base", "ratio", "goal", "result"],
            [goal_row(each) for each in standings(results, (BARE,)) if each.goal.base != REFERENCE]),
        "Against the release": (
            ["case", "engine", "ours", "release", "ratio", "result"],
            [release_row(each) for each in against_release(results)]),
    }
    parts = [f"**Not at the stated size:** {', '.join(resized)}."] if resized else []
    parts += [f"### {title}\n\n{table(*content)}" for title, content in sections.items() if content[1]]
    setup = results["machine"] | results["brokers"]
    parts.append("### Hardware and versions\n\n"
                 + "\n".join(f"- {name}: {text}" for name, text in setup.items()))
    return "\n\n".join(parts) + "\n"
