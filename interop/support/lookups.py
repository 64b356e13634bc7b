"""Names of loopback addresses that are slow to look up."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.preload import preloading


class Resolver:
    """A server with `environment` resolves the names in lookups.c."""

    def __init__(self, folder: Path) -> None:
        self._gate = folder / "gate"
        self.environment = preloading("lookups.c", folder / "lookups.so") | {"LOOKUP_GATE": str(self._gate)}

    @contextmanager
    def stalled(self) -> Iterator[None]:
        self._gate.touch()
        try:
            yield
        finally:
            self._gate.unlink()

    @property
    def waiting(self) -> int:
        """How many look-ups have met this stall."""
        return self._gate.stat().st_size
