"""`cmake --install` and the Debian package, both made from the build under test."""

import configparser
import gzip
import os
import pwd
import re
import shlex
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import program
from support.messages import consume_all, fill
from support.server import BINARY, Server
from support.waiting import wait_until

BUILD = BINARY.parent
pytestmark = pytest.mark.skipif(not (BUILD / "CPackConfig.cmake").exists(),
                                reason="the program under test is not in a build directory")


def output(*command, **details):
    result = subprocess.run(command, capture_output=True, text=True, **details)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def place():
    """Unlike pytest's own directories, this is open to the user who stands in for the service's."""
    with tempfile.TemporaryDirectory(prefix="pgque-amqp-install-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def prefix(place):
    output("cmake", "--install", BUILD, "--prefix", "/opt/a prefix",
           env=os.environ | {"DESTDIR": str(place / "installed")}, umask=0o022)
    return place / "installed/opt/a prefix"


@pytest.fixture(scope="module")
def package(place):
    """The unpacked .deb, with its control files in DEBIAN/."""
    output("cpack", "-B", place / "cpack", cwd=BUILD, umask=0o077)
    [archive] = (place / "cpack").glob("pgque-amqp_*.deb")
    output("dpkg-deb", "--raw-extract", archive, place / "unpacked")
    return place / "unpacked"


class Installed(Server):
    """Runs `words` in / and never as root. The ports are given as variables."""

    def __init__(self, words, data_home):
        super().__init__(None)
        self.words = words
        self.environment = {"XDG_DATA_HOME": str(data_home),
                            "PGQUE_AMQP_LISTEN": f"{self.host}:{self.port}",
                            "PGQUE_AMQP_HTTP": f"{self.host}:{self.http_port}"}
        data_home.mkdir(exist_ok=True)
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(data_home, nobody.pw_uid, nobody.pw_gid)
            self.words = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}",
                          "--clear-groups", "--no-new-privs", *words]

    @property
    def command(self):
        return ["env", "--chdir=/", *self.words]


def unit_command(package):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(package / "usr/lib/systemd/system/pgque-amqp.service")
    name, *words = shlex.split(unit["Service"]["ExecStart"])
    return [package / "usr/bin" / name,
            *(f"{package}{word}" if word.startswith("/") else word for word in words)]


def test_install_stays_inside_its_prefix(place, prefix):
    files = [path for path in (place / "installed").rglob("*") if path.is_file()]
    assert {str(path.relative_to(prefix)) for path in files} >= {
        "bin/pgque-amqp", "lib/systemd/system/pgque-amqp.service", "share/man/man1/pgque-amqp.1.gz",
        "share/pgque-amqp/pgque-amqp.conf", "share/doc/pgque-amqp/docs/installing.md"}


def test_man_page_has_every_command_and_flag(prefix):
    source = gzip.decompress((prefix / "share/man/man1/pgque-amqp.1.gz").read_bytes()).decode()
    assert output("groff", "-man", "-ww", "-z", input=source) == ""
    page = " ".join(output("groff", "-man", "-Tascii", "-P-cbou", input=source).split())
    overview = program.run("--help").stdout
    lines = [line for line in overview.splitlines() if line.startswith("  ")]
    names = re.findall(r"^  ([a-z][a-z -]*)", overview, re.MULTILINE)
    assert "user add " in names
    for name in names:
        lines += program.run(*name.split(), "--help").stdout.splitlines()[1:]
    assert [line for line in lines if " ".join(line.split()) not in page] == []


def test_package_declares_its_dependencies_and_its_conffile(package):
    depends = re.search(r"^Depends: (.*)", (package / "DEBIAN/control").read_text(), re.MULTILINE)[1]
    for name in [r"postgresql-\d+", r"postgresql-\d+-pgq3", "libpq5", "librabbitmq4", "adduser", "procps"]:
        assert any(re.fullmatch(name, each.split()[0]) for each in depends.split(",")), name
    assert (package / "DEBIAN/conffiles").read_text().split() == [
        f"/{path.relative_to(package)}" for path in (package / "etc").iterdir()]


def test_package_owns_no_state_and_ignores_the_builders_umask(package):
    assert {path.name for path in package.iterdir()} == {"DEBIAN", "etc", "usr"}
    assert [path for path in package.rglob("*") if path.stat().st_mode & 0o066 != 0o044] == []


def test_unit_serves_and_an_installed_copy_finds_its_messages(place, package, prefix, amqp):
    data = place / "lib/pgque-amqp"
    with Installed(unit_command(package), data.parent) as service, ThreadPoolExecutor() as pool:
        starting = pool.submit(service.start)
        # systemd allows a reload as soon as the process exists.
        wait_until((data / "postgres.log").exists, "the first start of PostgreSQL")
        service.process.send_signal(signal.SIGHUP)
        t = amqp(starting.result())
        queue = t.queue()
        fill(t, queue, range(3))
        assert "SIGHUP" in service.log
    assert "database system is shut down" in (data / "postgres.log").read_text()

    with Installed([prefix / "bin/pgque-amqp", "serve"], data.parent) as installed:
        assert consume_all(amqp(installed.start()), queue, 3) == [(n, False) for n in range(3)]


def test_unit_leaves_the_choice_of_database_to_the_file(place, package):
    example = (package / "etc/pgque-amqp.conf").read_text()
    edited = place / "edited.conf"
    edited.write_text(re.sub(r"^#database = .*", f"database = host={place}/absent", example,
                             flags=re.MULTILINE))
    edited.chmod(0o644)
    with Installed([*unit_command(package), "--config", edited], place / "unused") as service:
        with pytest.raises(AssertionError, match=f"status 1 at start:\n.*{place}/absent"):
            service.start()
    assert list((place / "unused").iterdir()) == []
