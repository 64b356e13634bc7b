"""What a running server takes from the machine."""

import os
import re
from pathlib import Path


def peak_resident(server):
    """Bytes, since its start."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


def processor_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_asleep(server):
    """Whether its event loop waits, in each of many looks."""
    stat = Path(f"/proc/{server.process.pid}/stat")
    return all(stat.read_text().rpartition(")")[2].split()[0] == "S" for _ in range(100))


def is_sanitized(server):
    return "libasan" in Path(f"/proc/{server.process.pid}/maps").read_text()


def has_unread_input(port):
    """Whether bytes sent to a local IPv4 port are still in the kernel, on either side."""
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table][1:]
    return any(state == "01" and queues != "00000000:00000000"
               for _, local, remote, state, queues, *_ in rows
               if f":{port:04X}" in (local[-5:], remote[-5:]))
