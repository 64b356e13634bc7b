"""What runs during the soak. Each activity is paced, ends by itself, and raises if a message goes astray."""

import itertools
import json
import random
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

import compare_load
from compare_load import Flags, Program, Target
from harness import Fixture
from soak_samples import Figures, Recorder
from support import api, dumps
from support.cluster import postgres_bin
from support.database import Queries
from support.server import Server
from wire import Connection, eq

ROUNDS_A_PERIOD = 10
DUMPS_A_PERIOD = 2
PGBENCH_SCALE, PGBENCH_CLIENTS, PGBENCH_RATE = 4, 4, 20
FLOWS: dict[str, Flags] = {"classic": {"queues": 350, "rate": 12},
                           "quorum": {"queues": 113, "rate": 4},
                           "stream": {"queues": 10, "rate": 1}}
SQL_QUEUES, SQL_RATE = [f"sql.{number}" for number in range(20)], 2
LONGEST_SQL_PAUSE = 0.05
FEATURE_POLICIES: dict[str, dict[str, object]] = {
    "retried": {"delayed-retry-min": 50},
    "rejected": {"dead-letter-exchange": "", "dead-letter-routing-key": "retained"},
    "retained": {"pgque-retain": "1m"},
    "deduplicated": {"pgque-deduplicate": "1m"},
    "booked": {"pgque-receipts": True},
    "subscribed": {"pgque-mode": "sql-only"},
    "capped": {"max-length": 50}}
BODY = "x" * 256


@dataclass(frozen=True)
class Phase:
    conninfo: str
    seconds: int
    period: int
    recorder: Recorder

    @property
    def round(self) -> int:
        return self.period // ROUNDS_A_PERIOD

    def every(self, interval: float, offset: float = 0) -> Iterator[int]:
        """Counts the steps as each falls due. A late one does not put off the next."""
        start = time.monotonic() + offset
        for step in range(int(self.seconds / interval)):
            time.sleep(max(0, start + step * interval - time.monotonic()))
            yield step


Activity = Callable[[Phase], None]


def percentiles(name: str, milliseconds: list[float]) -> Figures:
    cuts = statistics.quantiles(milliseconds, n=100, method="inclusive")
    return {f"p50 {name}": cuts[49], f"p99 {name}": cuts[98], f"count {name}": len(milliseconds)}


def pgbench(conninfo: str, *flags: str) -> None:
    dumps.client("pgbench", *flags, conninfo)


def prepare_application(conninfo: str) -> None:
    pgbench(conninfo, "--initialize", f"--scale={PGBENCH_SCALE}")


def application(phase: Phase) -> None:
    for _ in phase.every(phase.round):
        with TemporaryDirectory() as folder:
            pgbench(phase.conninfo, "--no-vacuum", "--protocol=prepared", f"--client={PGBENCH_CLIENTS}",
                    f"--rate={PGBENCH_RATE}", f"--time={phase.round}", "--log", f"--log-prefix={folder}/log")
            (log,) = Path(folder).iterdir()
            latencies = [int(line.split()[2]) / 1000 for line in log.read_text().splitlines()]
        phase.recorder.record(percentiles("pgbench", latencies))


def backups(phase: Phase) -> None:
    interval = phase.period / DUMPS_A_PERIOD
    for _ in phase.every(interval, offset=interval / 2):
        start = time.monotonic()
        subprocess.run([postgres_bin() / "pg_dump", "--format=custom", "--compress=0", phase.conninfo],
                       stdout=subprocess.DEVNULL, check=True)
        phase.recorder.record({"dump seconds": time.monotonic() - start})


def flow_flags(kind: str) -> Flags:
    return FLOWS[kind] | {"name": kind, "type": kind}


def prepare_queues(server: Server, database: Queries) -> None:
    api.set_policy(server, "streams", r"^stream\.", {"max-age": "2m"})
    for kind in FLOWS:
        compare_load.run("declare", Target(server.port), flow_flags(kind))
    for queue, definition in FEATURE_POLICIES.items():
        api.set_policy(server, queue, f"^{queue}$", definition)
    t = Fixture(url=server.url)
    for queue in [*SQL_QUEUES, *FEATURE_POLICIES]:
        t.queue(name=queue)
    t.conn.close()
    database.execute("select pgque.subscribe('subscribed', 'audit')")


def flow(server: Server, kind: str, phase: Phase) -> None:
    """New connections and consumers in each round. But streams are read from their start, and so only once."""
    seconds = phase.seconds if kind == "stream" else phase.round
    flags = flow_flags(kind) | {"messages": int(FLOWS[kind]["rate"]) * seconds}
    for _ in phase.every(seconds):
        with Program(compare_load.command("flow", Target(server.port), flags)) as program:
            program.go()
            result = json.loads(program.read_line())
            program.finish()
        phase.recorder.record({f"p50 {kind}": result["p50_us"] / 1000, f"p99 {kind}": result["p99_us"] / 1000,
                               f"count {kind}": result["messages"]})


def take(channel: Any, body: str) -> Any:
    message = channel.delivery()
    eq(message.text, body, "the next delivery")
    return message


def sql_sends(server: Server, phase: Phase) -> None:
    """A burst in each round. Each is timed from before the send to the delivery."""
    statements = ["select pgque.send(%s, %s::text)", "select pgque_amqp.publish('', %s, %s::text)"]
    steps = itertools.count()
    with closing(Queries(phase.conninfo)) as database, closing(Connection(server.url).open()) as connection:
        channel = connection.channel()
        for queue in SQL_QUEUES:
            channel.consume(queue)
        for _ in phase.every(phase.round, offset=phase.round / 5):
            latencies = []
            for step in itertools.islice(steps, SQL_RATE * phase.round):
                time.sleep(random.uniform(0, LONGEST_SQL_PAUSE))  # out of step with the server's polls
                turn, place = divmod(step, len(SQL_QUEUES))
                body, start = f"{step} {BODY}", time.monotonic()
                database.execute(statements[turn % 2], SQL_QUEUES[place], body)
                message = take(channel, body)
                latencies.append(1000 * (time.monotonic() - start))
                channel.ack(message)
            phase.recorder.record(percentiles("sql", latencies))


def features(server: Server, phase: Phase) -> None:
    """A message every five seconds through each queue of FEATURE_POLICIES. Nobody consumes `capped`."""
    t = Fixture(url=server.url)
    with closing(Queries(phase.conninfo)) as database, closing(t.conn):
        for queue in FEATURE_POLICIES.keys() - {"subscribed", "capped"}:
            t.ch.consume(queue)
        for step in phase.every(5):
            body = f"{step} {BODY}"
            for queue in "retried", "rejected":
                t.put(queue, body)
                t.ch.reject(take(t.ch, body), requeue=queue == "retried")
                t.ch.ack(take(t.ch, body))
            t.put("deduplicated", body, body, message_id=str(uuid.uuid4()))
            t.ch.ack(take(t.ch, body))
            t.put("booked", body)
            message = take(t.ch, body)
            eq(database.value("select pgque_amqp.ack(%s)", message.headers["x-pgque-receipt"]), True, "booking")
            t.ch.ack(message)
            t.put("capped", body)
            t.put("subscribed", body)
            while batch := database.value("select pgque.next_batch('subscribed', 'audit')"):
                database.execute("select pgque.get_batch_events(%s); select pgque.finish_batch(%s)", batch, batch)


def churn(server: Server, phase: Phase) -> None:
    """Each second, a new connection uses a new exchange and two new queues. Every third time one of those is
    durable, and of the next type. Every other connection ends without a goodbye, its messages unacked."""
    kinds = itertools.cycle(FLOWS)
    with closing(Queries(phase.conninfo)) as database, closing(Connection(server.url).open()) as lasting:
        for step in phase.every(1, offset=0.5):
            t, is_durable = Fixture(url=server.url), step % 3 == 0
            exchange = t.exchange("topic", durable=is_durable)
            queue = t.queue({"x-queue-type": next(kinds)}) if is_durable else t.queue(durable=False)
            for each in queue, t.queue(durable=False, exclusive=True):
                t.ch.consume(t.bind(each, exchange, "order.*"), prefetch=10)
            t.send(exchange, "order.created", BODY)
            if is_durable:
                database.execute("select pgque.send(%s, %s::text)", queue, BODY)
            messages = [take(t.ch, BODY) for _ in range(3 if is_durable else 2)]
            if step % 2:
                t.ch.ack(messages[-1], multiple=True)
                t.conn.close()
            else:
                t.conn.drop()
            channel = lasting.channel(1)
            channel.call("queue.delete", queue=queue)
            channel.call("exchange.delete", exchange=exchange)
            channel.close()


def monitoring(server: Server, phase: Phase) -> None:
    for _ in phase.every(phase.round, offset=phase.round / 3):
        for path in "/api/overview", "/api/queues", "/api/queues/%2f/capped":
            eq(api.call(server, "GET", path)[0], 200, path)
        with urlopen(f"{server.http_url}/metrics") as reply:
            reply.read()


def broker_activities(server: Server) -> list[Activity]:
    return [*(partial(flow, server, kind) for kind in FLOWS),
            *(partial(activity, server) for activity in (sql_sends, features, churn, monitoring))]
