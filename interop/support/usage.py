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


def is_sanitized(server):
    return "libasan" in Path(f"/proc/{server.process.pid}/maps").read_text()
