"""Waiting on conditions."""

import time

PATIENCE = 30.0  # generous, because CI runs sanitized builds on busy cores


def wait_until(probe, what="the condition", timeout=PATIENCE, interval=0.02):
    """Returns the first true value of `probe()`, or fails the test."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; last value: {value!r}")
        time.sleep(interval)
    return value
