"""CPU time and memory of a process and its descendants, from Linux's /proc."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from os import sysconf
from pathlib import Path

PROC = Path("/proc")
GONE = (FileNotFoundError, ProcessLookupError)
PARENT, CHILDREN_USER_TICKS, CHILDREN_SYSTEM_TICKS = 1, 13, 14


def status_fields(pid: int) -> list[str]:
    """Those after the program's name."""
    return (PROC / f"{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def parent_of(pid: int) -> int:
    return int(status_fields(pid)[PARENT])


def family(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for entry in PROC.glob("[0-9]*"):
        with suppress(*GONE):
            children.setdefault(parent_of(int(entry.name)), []).append(int(entry.name))
    members = [root]
    for member in members:
        members += children.get(member, [])
    return members


def cpu_seconds(root: int) -> float:
    """With that of descendants that have ended."""
    total = 0.0
    for pid in family(root):
        with suppress(OSError):  # it has just ended
            fields = status_fields(pid)
            ticks = int(fields[CHILDREN_USER_TICKS]) + int(fields[CHILDREN_SYSTEM_TICKS])
            clock = ~pid << 3 | 2  # as clock_getcpuclockid(3) gives; finer than /proc's ticks
            total += time.clock_gettime(clock) + ticks / sysconf("SC_CLK_TCK")
    return total


def mebibytes(root: int, file: str, field: str) -> Iterator[float]:
    for pid in family(root):
        with suppress(*GONE):
            text = (PROC / str(pid) / file).read_text(errors="replace")
            if found := re.search(rf"^{field}:\s+(\d+) kB", text, re.MULTILINE):
                yield int(found[1]) / 1024


def resident_mib(root: int) -> float:
    """Of the largest process, which leaves out RabbitMQ's start script."""
    return max(mebibytes(root, "status", "VmRSS"))


def peak_mib(root: int) -> float:
    """Likewise, since `reset_peak`."""
    return max(mebibytes(root, "status", "VmHWM"))


def reset_peak(root: int) -> None:
    for pid in family(root):
        with suppress(*GONE):
            (PROC / f"{pid}/clear_refs").write_text("5")


def proportional_mib(root: int) -> float:
    """Of all the processes, with shared pages counted once."""
    return sum(mebibytes(root, "smaps_rollup", "Pss"))
