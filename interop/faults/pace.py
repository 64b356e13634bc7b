"""When clients work. Their bursts gather around each fault, and thin out while a recovery takes long,
so that a fault costs about the same on a slow machine."""

import os
import random
import select
import time
from collections.abc import Iterator

from support.waiting import SLOWDOWN
from wire import Channel, Method

PAUSE = 0.2 * SLOWDOWN  # the longest between bursts, in seconds, until the first prompt
LONGEST_PAUSE = 2.0 * SLOWDOWN
SPREAD = 0.04  # seconds over which the clients answer a prompt


class Pace:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self._prompts = os.eventfd(0)
        self._longest, self._growth = PAUSE, 1

    def __del__(self) -> None:
        os.close(self._prompts)

    def prompt(self) -> None:
        """Ends the present pause, or else the next."""
        os.eventfd_write(self._prompts, 1)

    def pause(self, channel: Channel | None = None) -> None:
        """Fails if anything comes on the channel, or its connection ends."""
        for _ in self.answers(channel):
            pass

    def answers(self, channel: Channel | None, *names: str) -> Iterator[Method]:
        """Pauses, and gives the methods that come meanwhile, which must be among `names`."""
        self._longest = min(self._longest * self._growth, LONGEST_PAUSE)
        deadline = time.monotonic() + self.chance.uniform(0, self._longest)
        sources = [self._prompts, channel.conn.sock] if channel else [self._prompts]
        while (left := deadline - time.monotonic()) > 0:
            ready, _, _ = select.select(sources, [], [], left)
            if self._prompts in ready:
                os.eventfd_read(self._prompts)
                self._longest, self._growth = PAUSE * 2, 2
                deadline = min(deadline, time.monotonic() + self.chance.uniform(0, SPREAD))
            while channel and channel.conn.sock in ready and channel.conn.pump(0):
                while channel.inbox or channel.conn.control.inbox:
                    yield channel.expect(*names)
