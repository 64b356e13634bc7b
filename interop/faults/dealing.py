"""How often each kind of fault strikes."""

import random
from collections.abc import Iterable, Iterator

USUAL = 6  # times in a round
# A restart costs ten new backends, each of which compiles and plans anew, so those kinds come less often.
TIMES = {
    1: ("restore", "reconnect_under_other_settings", "killed_writer_amid_expiry", "killed_extra_lane"),
    2: ("dump", "server_clock_step", "postgres_clock_step", "postgres_restart", "both_crash", "promotion",
        "hung_commit_and_sigkill", "declares_and_a_large_fan_out"),
    3: ("server_sigterm", "consumer_sigkill", "hung_commit", "removed_subscription", "refused_deletion",
        "killed_backend_amid_commits", "worker_in_transaction", "silent_scheduler", "held_snapshot_and_commits",
        "owner_frozen", "brief_freeze", "cut_from_database", "cut_from_servers", "cut_from_both"),
    4: ("postgres_crash", "full_disk", "failing_reads", "killed_side_lane"),
    12: ("frozen_backend", "exclusive_lock", "silent_host", "long_transaction", "dropped_consumer"),
    20: ("killed_backend", "lost_commit", "lost_commit_reply"),
}


def times_in_a_round(kind: str) -> int:
    return next((times for times, kinds in TIMES.items() if kind in kinds), USUAL)


def deal(kinds: Iterable[str], chance: random.Random) -> Iterator[str]:
    """In shuffled rounds. The first has each kind once, so that a short run meets them all."""
    deck = sorted(kinds)
    weighted = [kind for kind in deck for _ in range(times_in_a_round(kind))]
    while True:
        yield from chance.sample(deck, len(deck))
        deck = weighted
