"""Waiting on conditions."""

import os
import time

SLOWDOWN = int(os.environ.get("PGQUE_AMQP_TEST_SLOWDOWN", 1))  # for a machine that is busy with other work
PATIENCE = 30.0 * SLOWDOWN  # generous, because CI runs sanitized builds on busy cores


def wait_until(probe, what="the condition", timeout=PATIENCE, interval=0.02):
    """Returns the first true value of `probe()`, or fails the test."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; last value: {value!r}")
        time.sleep(interval)
    return value
