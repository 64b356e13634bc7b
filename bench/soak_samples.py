"""The soak's samples: a line of JSON for each, with its phase, the seconds into that, and figures by name."""

import json
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TextIO

BEFORE, SOAK, AFTER = "before", "soak", "after"

Figures = dict[str, float]


@dataclass(frozen=True)
class Sample:
    phase: str
    at: float
    figures: Figures


class Recorder:
    """Writes one phase's samples, from any thread."""

    def __init__(self, file: TextIO, phase: str) -> None:
        self._file, self._phase = file, phase
        self._start = time.monotonic()
        self._lock = threading.Lock()

    def record(self, figures: Figures) -> None:
        sample = Sample(self._phase, round(time.monotonic() - self._start, 3), figures)
        with self._lock:
            print(json.dumps(asdict(sample)), file=self._file, flush=True)


def read(path: Path) -> list[Sample]:
    return [Sample(**json.loads(line)) for line in path.read_text().splitlines()]
