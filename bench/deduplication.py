#!/usr/bin/env python3
"""Measures one publisher and one consumer of messages with distinct random ids, with and without pgque-deduplicate."""

import argparse
import time

import rig
import compare_load as load
from support.api import set_policy


def rate(target: load.Target, name: str, count: int) -> float:
    flags: load.Flags = {"name": name, "messages": count, "ids": 1}
    load.run("declare", target, flags)
    with load.Program(load.command("flow", target, flags)) as flow:
        began = time.monotonic()
        flow.go()
        flow.finish()
    return count / (time.monotonic() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=500_000)
    count = parser.parse_args().messages
    with rig.running() as (_, server, _):
        set_policy(server, "once", "^on", {"pgque-deduplicate": "1h"})
        off, on = (rate(load.Target(server.port), name, count) for name in ("off", "on"))
    print(f"deduplication off: {off:.0f} messages/s\ndeduplication on: {on:.0f} messages/s, {on / off:.0%}")


if __name__ == "__main__":
    main()
