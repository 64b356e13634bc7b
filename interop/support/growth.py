"""Ways to read a backlog whose cost could grow with its size. Each case takes a `Scene` and a number of
messages, and checks that all come in order."""

import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from harness import Fixture
from support.database import Queries
from support.messages import numbered
from support.server import Server
from support.subscriber import rotate_every
from support.waiting import wait_until
from wire import eq, method_frame

BODY = re.compile(rb"#number=(\d{9});")
BODY_SIZE = len("#number=123456789;")
PATIENCE = 120
COMMIT = 1000  # messages that are published at once
QUORUM = {"x-queue-type": "quorum"}


class Consumer:
    """Finds the bodies in the stream of bytes, since parsing frames would take longer than the server does."""

    TAG = "growth"

    def __init__(self, t: Fixture, queue: str, prefetch: int = 0) -> None:
        self.channel = t.channel(t.connect())
        self.channel.call("basic.qos", prefetch_count=prefetch)
        self.channel.send("basic.consume", queue=queue, consumer_tag=self.TAG)
        self.numbers: list[int] = []

    def receive(self, total: int, acks: bool) -> list[int]:
        conn = self.channel.conn
        while len(self.numbers) < total:
            assert conn.receive(time.monotonic() + PATIENCE), f"only {len(self.numbers)} of {total} came"
            found = BODY.findall(conn.buffer)
            del conn.buffer[:1 - BODY_SIZE]
            self.numbers += map(int, found)
            if acks and found:
                self.channel.send("basic.ack", delivery_tag=len(self.numbers), multiple=True)
        return self.numbers

    def answer(self, method: str, tags: Sequence[int], **fields: bool) -> None:
        self.channel.conn.write(b"".join(method_frame(self.channel.number, method, delivery_tag=tag, **fields)
                                         for tag in tags))

    def leave(self) -> None:
        conn = self.channel.conn
        conn.control.send("connection.close", reply_code=200)
        while not conn.buffer.endswith(method_frame(0, "connection.close-ok")):
            assert conn.receive(time.monotonic() + PATIENCE)
        conn.drop()


class Scene:
    def __init__(self, server: Server, database: Queries, read_cpu: Callable[[], float] = lambda: 0,
                 prepare: Callable[[], None] = lambda: None) -> None:
        self.server, self.database, self.read_cpu, self.prepare = server, database, read_cpu, prepare
        self.t = Fixture(url=server.url)
        self.queue = ""
        self.cpu_seconds = 0.0

    @contextmanager
    def measured(self) -> Iterator[None]:
        self.prepare()
        start = self.read_cpu()
        yield
        self.cpu_seconds = self.read_cpu() - start

    def send_batch(self, count: int, arguments: dict[str, Any] | None = None, padding: str = "0") -> None:
        self.queue = self.t.queue(arguments)
        self.database.execute(f"""
            select cardinality(pgque.send_batch(%s, array(
                select '#number=' || lpad(n::text, 9, '0') || ';' || repeat('x', {padding})
                from generate_series(0, %s - 1) as n)))""", self.queue, count)

    def publish(self, priorities: Sequence[int], first: int = 0) -> None:
        t = self.t
        starts = {priority: t.publisher.content("", self.queue, bytes(BODY_SIZE), priority=priority)[:-BODY_SIZE - 1]
                  for priority in set(priorities)}
        for at in range(0, len(priorities), COMMIT):
            part = priorities[at:at + COMMIT]
            t.conn.write(b"".join(b"%s#number=%09d;\xce" % (starts[priority], number)
                                  for number, priority in enumerate(part, first + at)))
            eq(set(t.publisher.confirms(t.published + 1, t.published + len(part)).values()), {"ack"})
            t.published += len(part)

    def hold(self, count: int) -> Consumer:
        consumer = Consumer(self.t, self.queue)
        consumer.receive(count, acks=False)
        return consumer

    def drain(self, expected: Sequence[int]) -> None:
        with self.measured():
            consumer = Consumer(self.t, self.queue, prefetch=1000)
            consumer.receive(len(expected), acks=True)
        consumer.leave()
        eq(consumer.numbers, list(expected), "the order")

    def await_value(self, query: str, value: object) -> None:
        wait_until(lambda: self.database.value(query, self.queue) == value, f"{value} from {query}", PATIENCE, 0.05)

    def await_saved(self, count: int) -> None:
        self.await_value("select ready + unacked from pgque_amqp.cursor where pgque_name = %s", count)

    def await_empty_cursor(self) -> None:
        self.await_value("select pending = '{}' and ready = 0 from pgque_amqp.cursor where pgque_name = %s", True)

    def await_ready(self, queue: str, count: int) -> None:
        wait_until(lambda: self.t.counts(queue)[0] == count, f"{count} ready messages", PATIENCE, 0.05)

    def stop(self) -> None:
        for connection in self.t.connections:
            connection.drop()
        self.server.stop()

    def start(self) -> None:
        self.t = Fixture(url=self.server.start().url)

    def restart(self) -> None:
        self.stop()
        self.start()

    def rows_read(self) -> int:
        """Of the queue's events, in the whole case. It stops the server, whose backends then report. PostgreSQL
        does not count a row that is fetched by its ctid."""
        table = self.database.event_table(self.queue)
        self.stop()
        wait_until(lambda: not self.database.rows(
            "select from pg_stat_activity where datname = current_database() "
            "and application_name like 'pgque-amqp%'"), "the backends to report")
        return int(self.database.value(
            "select sum(seq_tup_read + idx_tup_fetch) from pg_stat_all_tables "
            "where relid in (select inhrelid from pg_inherits where inhparent = %s::regclass)", table))


def plain(scene: Scene, count: int) -> None:
    scene.send_batch(count)
    scene.await_ready(scene.queue, count)
    scene.drain(range(count))


def mixed_sizes(scene: Scene, count: int) -> None:
    """Small rows fill the gaps that large ones have left in earlier blocks."""
    scene.send_batch(count, padding="case when n * 7919::bigint %% 100 < 20 then 1500 else 0 end")
    scene.await_ready(scene.queue, count)
    scene.drain(range(count))


def removed(scene: Scene, count: int) -> None:
    """An action has taken out every tenth message."""
    scene.send_batch(count, padding="(n %% 10 = 9)::integer")
    scene.await_ready(scene.queue, count)
    scene.database.execute("""select pgque_amqp.remove_messages(%s, '{"contains": "x"}')""", scene.queue)
    kept = [number for number in range(count) if number % 10 != 9]
    scene.await_ready(scene.queue, len(kept))
    scene.drain(kept)


def requeued(scene: Scene, count: int) -> None:
    scene.send_batch(count)
    scene.hold(count).leave()
    scene.drain(range(count))


def restarted(scene: Scene, count: int) -> None:
    scene.send_batch(count)
    scene.hold(count).leave()
    scene.restart()
    scene.drain(range(count))


def scattered(scene: Scene, count: int) -> None:
    scene.send_batch(count)
    consumer = scene.hold(count)
    consumer.answer("basic.ack", range(2, count + 1, 2))
    consumer.leave()
    scene.restart()
    scene.drain(range(0, count, 2))


def quorum(scene: Scene, count: int) -> None:
    """It delivers in order of return, which is here at random."""
    scene.send_batch(count, QUORUM)
    consumer = scene.hold(count)
    order = random.Random(0).sample(range(count), count)
    consumer.channel.send("basic.cancel", consumer_tag=Consumer.TAG)
    consumer.answer("basic.reject", [number + 1 for number in order], requeue=True)
    consumer.leave()
    scene.drain(order)


def copied(scene: Scene, count: int) -> None:
    """Other traffic makes it worth copying the unacked messages forward."""
    scene.send_batch(count)
    consumer = scene.hold(count)
    consumer.channel.send("basic.cancel", consumer_tag=Consumer.TAG)
    wait_until(lambda: scene.t.counts(scene.queue)[1] == 0, "the cancel")
    for _ in range(count // 2000 + 1):
        scene.t.put(scene.queue, *[numbered(0, 100_000)] * 10)
        scene.t.ch.call("queue.purge", queue=scene.queue)
    oldest = scene.database.value("select oldest_txid from pgque_amqp.cursor where pgque_name = %s", scene.queue)
    rotate_every(scene.database, scene.queue, "1 ms")
    scene.await_value(f"select oldest_txid > {oldest} from pgque_amqp.cursor where pgque_name = %s", True)
    rotate_every(scene.database, scene.queue, "1 hour")
    consumer.leave()
    scene.drain(range(count))


def dead_letter_target(scene: Scene) -> tuple[str, dict[str, Any]]:
    target = scene.t.queue()
    return target, {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target}


def rejected(scene: Scene, count: int) -> None:
    target, arguments = dead_letter_target(scene)
    scene.send_batch(count, arguments)
    consumer = scene.hold(count)
    with scene.measured():
        consumer.answer("basic.nack", [count], multiple=True, requeue=False)
        scene.await_ready(target, count)


def expired(scene: Scene, count: int) -> None:
    """While the server is down, and into PgQue's table of dead letters."""
    scene.send_batch(count, {"x-message-ttl": 3_600_000, "x-pgque-dead-letter": True})
    scene.hold(count).leave()
    scene.stop()
    scene.database.execute(f"update {scene.database.event_table(scene.queue)} set ev_time = ev_time - interval '1 day'")
    scene.start()
    with scene.measured():
        scene.await_empty_cursor()
    eq(scene.database.value("select count(*) from pgque.dead_letter"), count)


def retried(scene: Scene, count: int) -> None:
    scene.send_batch(count, {"x-delayed-retry-min": 3_600_000})
    consumer = scene.hold(count)
    scene.await_saved(count)
    with scene.measured():
        consumer.answer("basic.nack", [count], multiple=True, requeue=True)
        scene.await_empty_cursor()
    eq(scene.database.value("select count(*) from pgque_amqp.delayed_retry"), count)


def shared(scene: Scene, count: int) -> None:
    """The messages go back to the group."""
    scene.send_batch(count, {"x-pgque-mode": "shared"})
    consumer = scene.hold(count)
    scene.await_saved(count)
    with scene.measured():
        consumer.leave()
        scene.await_empty_cursor()
    eq(sorted(scene.hold(count).numbers), list(range(count)))


def fill_priorities(scene: Scene, count: int, weights: Sequence[float]) -> list[int]:
    scene.queue = scene.t.queue({"x-max-priority": len(weights) - 1})
    priorities = random.Random(0).choices(range(len(weights)), weights, k=count)
    scene.publish(priorities)
    return priorities


def by_priority(priorities: Sequence[int]) -> list[int]:
    return sorted(range(len(priorities)), key=lambda number: -priorities[number])


def priorities_50(scene: Scene, count: int) -> None:
    scene.drain(by_priority(fill_priorities(scene, count, [1] * 50)))


def priorities_255(scene: Scene, count: int) -> None:
    scene.drain(by_priority(fill_priorities(scene, count, [1] * 256)))


def priorities_skewed(scene: Scene, count: int) -> None:
    """The higher, the rarer."""
    scene.drain(by_priority(fill_priorities(scene, count, [rank ** -1.5 for rank in range(1, 51)])))


def priorities_restarted(scene: Scene, count: int) -> None:
    priorities = fill_priorities(scene, count, [1] * 50)
    scene.restart()
    scene.drain(by_priority(priorities))


def priorities_live(scene: Scene, count: int) -> None:
    """Half are published while the consumer drains, one for each two that it takes."""
    priorities = fill_priorities(scene, count // 2, [1] * 50)
    with scene.measured():
        consumer = Consumer(scene.t, scene.queue, prefetch=1000)
        while first := len(priorities) % count:
            more = random.Random(first).choices(range(50), k=min(COMMIT // 2, count - first))
            scene.publish(more, first)
            priorities += more
            consumer.receive(2 * len(priorities) - count, acks=True)
    eq(sorted(consumer.numbers, key=lambda number: -priorities[number]), by_priority(priorities), "the order")


Case = Callable[[Scene, int], None]
PAGED_OUT: list[Case] = [requeued, restarted, scattered, quorum, copied, rejected, expired, retried, shared]
PRIORITIES: list[Case] = [priorities_50, priorities_255, priorities_skewed, priorities_restarted, priorities_live]
BACKLOGS: list[Case] = [plain, mixed_sizes, removed]
