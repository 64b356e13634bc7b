#!/usr/bin/env python3
"""Plays random sequences on two AMQP brokers, and prints those on which their frames differ."""

import argparse
import sys
from pathlib import Path

sys.dont_write_bytecode = True
INTEROP = Path(__file__).resolve().parents[1]
sys.path[:1] = [str(INTEROP), str(INTEROP / "conformance")]

from differential import compare, steps


def seeds(text):
    first, dash, last = text.partition("-")
    return range(int(first), int(last) + 1) if dash else range(int(first))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", help="amqp://USER:PASSWORD@HOST:PORT/VHOST of the broker under test")
    parser.add_argument("reference", help="the same for RabbitMQ, with the same user and vhost")
    parser.add_argument("--seeds", type=seeds, default="20", help="a count, or a range such as 17-17")
    parser.add_argument("--steps", type=int, default=100, help="steps for each seed (default: 100)")
    parser.add_argument("--no-shrink", action="store_true", help="print sequences as they were played")
    options = parser.parse_args()
    urls, differing = (options.subject, options.reference), 0
    for seed in options.seeds:
        if difference := compare.find(urls, steps.sequence(seed, options.steps)):
            differing += 1
            shown = difference if options.no_shrink else compare.shrink(urls, difference)
            print(f"seed {seed} differs:\n{compare.describe(shown)}", flush=True)
    print(f"seeds={len(options.seeds)} differing={differing}")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
