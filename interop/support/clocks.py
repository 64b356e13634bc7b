"""Wall clocks that a test can step. Monotonic clocks stay true."""

import os
from pathlib import Path
from unittest.mock import patch

from support.cluster import Cluster
from support.preload import preloading


class WallClock:
    """The clock of each process that is started with `environment`. They read its offset from `link`."""

    def __init__(self, link: Path, seconds_ahead: int = 0) -> None:
        self._link = link
        self.environment = preloading("clocks.c", link.with_suffix(".so"), f'-DOFFSET_LINK="{link}"')
        self.set(seconds_ahead)

    def set(self, seconds_ahead: int) -> None:
        """Of the true time."""
        draft = self._link.with_suffix(".new")
        draft.symlink_to(str(seconds_ahead))
        draft.replace(self._link)


def start_with_clock(cluster: Cluster, seconds_ahead: int = 0) -> WallClock:
    clock = WallClock(cluster.directory / "clock", seconds_ahead)
    with patch.dict(os.environ, clock.environment):
        cluster.start()
    return clock
