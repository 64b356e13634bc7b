"""Downloads and runs one client's own tests, and compares the result with RabbitMQ's."""

import fcntl
import os
import shutil
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import private_network

FOLDER = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("PGQUE_AMQP_TEST_SUITES", FOLDER.parents[1] / "build-suites")).resolve()
NAMES = sorted(path.stem for path in (FOLDER / "on-rabbitmq").glob("*.txt"))


class NotRun(Exception):
    """The suite could not be tried, which says nothing about the broker."""


@dataclass
class Result:
    name: str
    lines: list  # "PASS|FAIL|SKIP test"
    log: Path
    seconds: float

    def count(self, status):
        return len(_tests(self.lines, status))

    @property
    def missed(self):
        """The tests that pass on RabbitMQ, and failed or never ran here. Names may repeat."""
        return list((Counter(passing_on_rabbitmq(self.name))
                     - Counter(_tests(self.lines, "PASS"))).elements())


def passing_on_rabbitmq(name):
    return _tests((FOLDER / "on-rabbitmq" / f"{name}.txt").read_text().splitlines(), "PASS")


def run(name, broker):
    """Runs a suite on `broker`, a (host, port). Runs of the same suite take turns."""
    if reason := private_network.refusal():
        raise NotRun(f"no network namespace: {reason}")
    CACHE.mkdir(parents=True, exist_ok=True)
    script, folder, log = FOLDER / f"{name}.sh", CACHE / name, CACHE / f"{name}.log"
    results = CACHE / f"{name}.txt"
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _download(script, folder)
        start = time.monotonic()
        with open(results, "w") as output, open(log, "w") as errors:
            private_network.run([script, "run"], broker, cwd=folder, stdin=subprocess.DEVNULL,
                                stdout=output, stderr=errors)
        return Result(name, results.read_text().splitlines(), log, time.monotonic() - start)


def _download(script, folder):
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    done = subprocess.run([script, "download"], cwd=partial, text=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise NotRun(f"the download failed with status {done.returncode}:\n{done.stdout[-2000:]}")
    partial.rename(folder)


def _tests(lines, status):
    return [line.partition(" ")[2] for line in lines if line.startswith(f"{status} ")]
