#!/usr/bin/env python3
"""Measures a first login, and how soon many users are all in after a restart."""

import argparse
import base64
import hashlib
import sys
import threading
import time

import rig
from compare_usage import cpu_seconds
from harness import Fixture
from support import api
from support.accounts import PASSWORD, begin_login, is_accepted, logs_in
from support.messages import barrier

ROUNDS = 210_000


def stored_hash() -> dict[str, str]:
    """One for all users, which saves time here and none in the server."""
    salt = bytes(range(16))
    key = hashlib.pbkdf2_hmac("sha512", PASSWORD.encode(), salt, ROUNDS)
    return {"password_hash": base64.b64encode(ROUNDS.to_bytes(4, "big") + salt + key).decode(),
            "hashing_algorithm": "pgque_amqp_pbkdf2_sha512"}


def probe(t: Fixture, stop: threading.Event, seconds: list[float]) -> None:
    while not stop.wait(0.005):
        start = time.monotonic()
        barrier(t.ch)
        seconds.append(time.monotonic() - start)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=200)
    options = parser.parse_args()
    with rig.running("--handshake-timeout", "120s") as (_, server, _):
        secret = stored_hash()
        first, *users = names = [f"user{number}" for number in range(options.users + 1)]
        definitions = {"users": [{"name": name, "tags": "", **secret} for name in names]}
        assert api.call(server, "POST", "/api/definitions", definitions)[0] < 300
        server.restart()
        start = time.monotonic()
        assert logs_in(server, first)
        alone = time.monotonic() - start

        stop = threading.Event()
        round_trips: list[float] = []
        t = Fixture(url=server.url)
        barrier(t.ch)
        bystander = threading.Thread(target=probe, args=(t, stop, round_trips), daemon=True)
        bystander.start()
        start, used = time.monotonic(), cpu_seconds(server.process.pid)
        pending = [begin_login(server, user) for user in users]
        assert all(map(is_accepted, pending))
        together = time.monotonic() - start
        print(f"the server used {cpu_seconds(server.process.pid) - used:.2f} s of CPU")
        stop.set()
        bystander.join()
    return not all([rig.meets("a first login", round(1000 * alone), 150, "ms"),
                    rig.meets(f"{len(users)} first logins at once", round(together, 2), 3, "s"),
                    rig.meets("a client's longest round trip meanwhile", round(1000 * max(round_trips), 1), 50, "ms")])


if __name__ == "__main__":
    sys.exit(main())
