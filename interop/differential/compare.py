"""Plays a sequence on two brokers in lockstep, and shrinks one on which they differ."""

import time
import uuid
from collections import namedtuple
from contextlib import ExitStack

from differential.player import Crashed, Player

PATIENCE = 1.0  # seconds for which the brokers may disagree while one of them catches up

Difference = namedtuple("Difference", "steps streams")  # it shows at the last of the steps


def agree(subject, reference, patience):
    """Dead letters, confirms and automatic deletions have no barrier, so this looks again."""
    deadline = time.monotonic() + patience
    while True:
        subject.observe()
        reference.observe()
        streams = subject.transcript.differences(reference.transcript)
        if not streams or time.monotonic() > deadline:
            return streams
        time.sleep(0.005)


def compare(urls, steps, patience=PATIENCE):
    """The first Difference, or None. A step that crashes the reference ends the comparison."""
    prefix = f"d{uuid.uuid4().hex[:12]}-"
    subject, reference = players = [Player(url, prefix) for url in urls]
    with ExitStack() as stack:
        for player in players:
            stack.callback(player.fixture.clean_up)
        for count, step in enumerate(steps, 1):
            try:
                subject.play(step)
                reference.play(step)
                streams = agree(subject, reference, patience)
            except Crashed as crash:
                if crash.player is reference:
                    return None
                streams = {"crash": ([str(crash)], [])}
            if streams:
                return Difference(steps[:count], streams)
            for player in players:
                player.forget_missing_queues()
    return None


def shrink(urls, difference):
    """Leaves out ever shorter runs of steps, for as long as the last step still differs."""
    size = len(difference.steps) // 2
    while size:
        end = len(difference.steps) - 1
        while end > 0:
            start = max(end - size, 0)
            steps = difference.steps[:start] + difference.steps[end:]
            smaller = compare(urls, steps, PATIENCE / 10)
            if smaller and smaller.steps == steps and smaller.streams.keys() == difference.streams.keys():
                difference = smaller
            end = start
        size //= 2
    return difference


def find(urls, steps):
    """A Difference that shows twice running. One that shows once is a race, which AMQP allows."""
    difference = compare(urls, steps)
    return difference and compare(urls, difference.steps)


def describe(difference):
    lines = [f"  {step.channel} {step.method} {step.fields}" for step in difference.steps]
    for name, (subject, reference) in difference.streams.items():
        lines += [f"  {name}", f"    subject:   {subject}", f"    reference: {reference}"]
    return "\n".join(lines)
