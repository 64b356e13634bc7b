"""Loopback ports for the servers that tests start."""

import fcntl
import os
import random
import socket
import tempfile
from pathlib import Path

# Below the kernel's ephemeral range, so that no outgoing connection takes a port during a restart.
CANDIDATES = range(20000, 25000)

_random = random.SystemRandom()
_claims = tempfile.gettempdir() / Path(f"pgque-amqp-test-ports-{os.getuid()}")
_claims_file = open(_claims, "a")
_claimed = set()


def free_port():
    """A port that is free now, and that no other test process is given while this one lives."""
    while True:
        port = _random.choice(CANDIDATES)
        if port in _claimed:
            continue
        try:
            fcntl.lockf(_claims_file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            continue
        _claimed.add(port)
        return port


def accepts(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
