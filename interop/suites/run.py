#!/usr/bin/python3
"""Runs the clients' own test suites on a broker, as guest in vhost /, and prints a table.

The suites create and delete queues and exchanges with everyday names: use a broker that holds
nothing. The exit status is 0 only if every test that passes on RabbitMQ ran and passed.
"""

import argparse
import socket
import sys

import suite

ROW = "{:<18} {:>7} {:>7} {:>7} {:>12} {:>7} {:>8}"


def broker_address(text):
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise argparse.ArgumentTypeError(f"'{text}' is not HOST:PORT")
    return host.strip("[]"), int(port)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("broker", type=broker_address, metavar="HOST:PORT")
    parser.add_argument("names", nargs="*", metavar="SUITE", default=suite.NAMES,
                        help=f"{', '.join(suite.NAMES)} (default: all)")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.names) - set(suite.NAMES)):
        parser.error(f"no suite '{unknown[0]}'; there are {', '.join(suite.NAMES)}")
    try:
        socket.create_connection(arguments.broker, timeout=10).close()
    except OSError as error:
        parser.error(f"cannot connect to the broker: {error}")
    return arguments


def run_and_print(name, broker):
    """Prints the suite's row, and returns its problems."""
    expected = len(suite.passing_on_rabbitmq(name))
    try:
        result = suite.run(name, broker)
    except suite.NotRun as reason:
        print(ROW.format(name, "not run", "-", "-", expected, "-", "-"), flush=True)
        return [f"{name}: not run: {reason}"]
    print(ROW.format(name, *map(result.count, ("PASS", "FAIL", "SKIP")), expected,
                     len(result.missed), round(result.seconds)), flush=True)
    problems = [f"{name}: missed {test}" for test in result.missed]
    return problems and [*problems, f"{name}: the log is {result.log}"]


def main():
    arguments = parse_arguments()
    print(ROW.format("suite", "passed", "failed", "skipped", "on RabbitMQ", "missed", "seconds"))
    problems = [each for name in arguments.names for each in run_and_print(name, arguments.broker)]
    for problem in problems:
        print(problem)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
