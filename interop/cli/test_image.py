"""What can be known of the Dockerfile without a container engine."""

import re
import shutil
import subprocess

from support.needs import unavailable
from support.server import BINARY, ROOT

PROVIDED = re.compile(r"lib(c|m|asan|ubsan|gcc_s)\.so|ld-")  # by every Debian, or only in a sanitized build


def test_the_image_installs_each_library_that_the_program_needs():
    if not shutil.which("dpkg-query"):
        unavailable("this is not Debian")
    installed = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2].split()
    headers = subprocess.check_output(["objdump", "--private-headers", BINARY], text=True)
    needed = [name for name in re.findall(r"NEEDED +(\S+)", headers) if not PROVIDED.match(name)]
    assert "libpq.so.5" in needed
    owners = subprocess.check_output(["dpkg-query", "--search", *(f"*/{name}" for name in needed)], text=True)
    assert {line.partition(":")[0] for line in owners.splitlines()} <= set(installed)
