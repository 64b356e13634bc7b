"""What stands in front of a server: a certificate, and haproxy."""

import shutil
import subprocess
from contextlib import contextmanager

from support.needs import unavailable
from support.ports import accepts
from support.waiting import wait_until

DEFAULTS = "global\n maxconn 100\ndefaults\n timeout connect 30s\n timeout client 30s\n timeout server 30s\n"


def self_signed(folder):
    """The path of a file with a key and its certificate for 127.0.0.1."""
    path = folder / "server.pem"
    subprocess.run(["openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-subj", "/CN=server", "-keyout", path, "-out", path, "-addext", "subjectAltName=IP:127.0.0.1"],
                   check=True, capture_output=True)
    return str(path)


@contextmanager
def running_haproxy(folder, configuration, ports):
    """`configuration` goes on from the section `defaults`."""
    program = shutil.which("haproxy") or shutil.which("/usr/sbin/haproxy") or unavailable("haproxy is not installed")
    path = folder / "haproxy.cfg"
    path.write_text(DEFAULTS + configuration)
    with subprocess.Popen([program, "-db", "-f", path]) as process:
        try:
            wait_until(lambda: all(map(accepts, ports)), "haproxy")
            yield
        finally:
            process.terminate()
