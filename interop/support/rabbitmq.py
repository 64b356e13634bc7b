"""A throw-away RabbitMQ to compare with, installed from conda-forge on first use."""

import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.ports import accepts, free_port
from support.waiting import wait_until

VERSION = "4.2.5"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pgque-amqp"
PREFIX = Path(os.environ.get("PGQUE_AMQP_TEST_RABBITMQ", CACHE / f"rabbitmq-{VERSION}"))
PROGRAM = PREFIX / "lib" / "rabbitmq" / "sbin" / "rabbitmq-server"
START_SECONDS = 120


def why_unavailable():
    """None if RabbitMQ is installed, or can be."""
    if PROGRAM.exists() or shutil.which("micromamba"):
        return None
    return f"RabbitMQ {VERSION} is not in {PREFIX}, and there is no micromamba to install it"


def install():
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "rabbitmq.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not PROGRAM.exists():
            subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", PREFIX,
                            "--channel", "conda-forge", f"rabbitmq-server={VERSION}"], check=True)


class RabbitMQ:
    """`with RabbitMQ() as rabbitmq` starts a node and its own port mapper, all on loopback, and
    removes them afterwards. With `management` it also has the HTTP API, shovels, federation and
    the event exchange."""

    host = "127.0.0.1"

    def __init__(self, management=False):
        self.management = management
        self.port, self.http_port = free_port(), free_port()
        self._mapper_port, self._node_port = free_port(), free_port()
        self._processes = []

    @property
    def url(self):
        return f"amqp://guest:guest@{self.host}:{self.port}/%2f"

    @property
    def http_url(self):
        return f"http://{self.host}:{self.http_port}"

    @property
    def log(self):
        return (self.directory / "output").read_text(errors="replace")

    def __enter__(self):
        install()
        self.directory = Path(tempfile.mkdtemp(prefix="pgque-amqp-test-"))
        try:
            self._configure()
            self._start(PREFIX / "bin" / "epmd", self._mapper_port)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        shutil.rmtree(self.directory)

    def start(self):
        self.process = self._start(PROGRAM, self.port)

    def stop(self):
        """The clean stop, which keeps the data for the next `start`."""
        self.process.terminate()
        self.process.wait(START_SECONDS)

    def _configure(self):
        settings = {"listeners.tcp.1": f"{self.host}:{self.port}", "log.console": "true",
                    "distribution.listener.interface": self.host}
        plugins = ["rabbitmq_consistent_hash_exchange", "rabbitmq_random_exchange",
                   "rabbitmq_recent_history_exchange", "rabbitmq_sharding"]
        if self.management:
            settings |= {"management.tcp.ip": self.host, "management.tcp.port": self.http_port}
            plugins += ["rabbitmq_management", "rabbitmq_shovel_management",
                        "rabbitmq_federation_management", "rabbitmq_event_exchange"]
        (self.directory / "rabbitmq.conf").write_text(
            "".join(f"{name} = {value}\n" for name, value in settings.items()))
        (self.directory / "plugins").write_text(f"[{','.join(plugins)}].\n")

    def _environment(self):
        return {name: str(value) for name, value in dict(
            PATH=f"{PREFIX / 'bin'}:{os.environ['PATH']}", HOME=self.directory, LANG="C.UTF-8",
            ERL_EPMD_ADDRESS=self.host, ERL_EPMD_PORT=self._mapper_port,
            RABBITMQ_NODENAME="reference@localhost", RABBITMQ_DIST_PORT=self._node_port,
            RABBITMQ_MNESIA_BASE=self.directory / "data", RABBITMQ_LOG_BASE=self.directory / "log",
            RABBITMQ_CONFIG_FILE=self.directory / "rabbitmq.conf",
            RABBITMQ_ENABLED_PLUGINS_FILE=self.directory / "plugins").items()}

    def _start(self, program, port):
        with open(self.directory / "output", "ab") as output:
            process = subprocess.Popen([program], env=self._environment(), cwd=self.directory,
                                       stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                       start_new_session=True)
        self._processes.append(process)
        wait_until(lambda: process.poll() is not None or accepts(port), program.name, START_SECONDS)
        assert process.poll() is None, f"{program.name} exited at start:\n{self.log}"
        return process
