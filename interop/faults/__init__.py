"""The fault runner; see docs/faults.md."""

from faults import backups, bulk, clock_faults, connections, lanes, reads, refusals, subscriptions, workers

# Importing these registers their faults.
__all__ = ["backups", "bulk", "clock_faults", "connections", "lanes", "reads", "refusals", "subscriptions",
           "workers"]
