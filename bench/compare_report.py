#!/usr/bin/env python3
"""Writes the results of bench/compare.py into a page, a plot and a page of costs beside it."""

import argparse
import json
import sys
from pathlib import Path

sys.dont_write_bytecode = True

from compare_goals import Results
from compare_plot import svg
from compare_tables import cost_table, markdown

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
BEGIN, END = "<!-- results: begin -->", "<!-- results: end -->"


def merged(paths: list[Path]) -> Results:
    """A later file's run of a workload on a broker replaces an earlier one's, and one at another
    size replaces them on every broker."""
    results: Results = {"machine": {}, "brokers": {}, "sizes": {}, "samples": {}, "failures": {}}
    for path in paths:
        try:
            part = json.loads(path.read_bytes())
            for key in ("samples", "failures"):
                for case, brokers in results[key].items():
                    if (name := case.partition("/")[0]) in part["sizes"]:
                        is_resized = part["sizes"][name] != results["sizes"][name]
                        for broker in list(brokers if is_resized else part["brokers"]):
                            brokers.pop(broker, None)
                for case, brokers in part[key].items():
                    results[key].setdefault(case, {}).update(brokers)
            for key in ("machine", "brokers", "sizes"):
                results[key] |= part[key]
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path} is not a result of bench/compare.py: {error!r}")
    return results


def replace_results(page: Path, body: str) -> None:
    head, _, rest = (page.read_text() if page.is_file() else "").partition(BEGIN)
    if END not in rest:
        sys.exit(f"{page} must be a file with {BEGIN} and then {END}")
    page.write_text(f"{head}{BEGIN}\n\n{body}\n{rest[rest.index(END):]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON files; later ones win")
    parser.add_argument("--page", type=Path, default=PAGE, help="default: docs/performance.md")
    arguments = parser.parse_args()
    page, results = arguments.page, merged(arguments.results)
    body = markdown(results)
    if plot := svg(results):
        page.with_suffix(".svg").write_text(plot)
        body = f"![Ratios to RabbitMQ]({page.stem}.svg)\n\n{body}"
    replace_results(page, body)
    replace_results(page.with_stem(f"{page.stem}-costs"), cost_table(results))


if __name__ == "__main__":
    main()
