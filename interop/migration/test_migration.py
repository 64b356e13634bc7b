"""Runs the commands of docs/migrating.md on an estate in a real RabbitMQ, under traffic: there, back, and
there for good."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from string import Template

import pytest

import harness
from support import api, offsets, rabbitmq
from support.accounts import PASSWORD, add_user, change, logs_in, url_of
from support.bridge import Bridge
from support.messages import number_of, numbered
from support.needs import unavailable
from support.program import run
from support.server import ROOT
from support.waiting import wait_until

BATCH = 10
DONE = "RabbitMQ may be switched off."


class Runbook:
    """Hands out the page's commands in order."""

    def __init__(self, stack, **variables):
        lines = re.findall(r"^ *pgque-amqp (.+)$", (ROOT / "docs" / "migrating.md").read_text(), re.M)
        self.commands = [Template(line).substitute(variables).split() for line in lines]
        self.stack = stack

    def run(self, name):
        words = self.commands.pop(0)
        assert words[0] == name
        result = run(*words)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    def start(self, name):
        command, _, source, _, target, *flags = self.commands.pop(0)
        assert command == name
        return self.stack.enter_context(Bridge(source, target, *flags, command=name))


class Application:
    """Publishers and consumers, each a thread with a connection, that can be stopped one by one."""

    def __init__(self, stack):
        self.stack = stack
        self.pool = stack.enter_context(ThreadPoolExecutor(8))
        self.confirmed = 0
        self.received = {"orders": [], "audit": []}

    def _start(self, broker, work):
        t, stopping = harness.Fixture(url=url_of(broker, "shop", PASSWORD)), threading.Event()
        self.stack.enter_context(closing(t.conn.sock))
        future = self.pool.submit(work, t, stopping)
        self.stack.callback(stopping.set)

        def stop():
            stopping.set()
            future.result()
            t.conn.close()
        return stop

    def publish(self, broker):
        def work(t, stopping):
            while not stopping.wait(0.05):
                bodies = [numbered(self.confirmed + offset) for offset in range(BATCH)]
                t.send("", "orders", *bodies, headers={"tenant": "a"})
                t.send("events", "order.paid", *bodies, headers={"tenant": "a"})
                self.confirmed += BATCH
        return self._start(broker, work)

    def consume(self, broker, queue):
        def work(t, stopping):
            t.ch.consume(queue, prefetch=100)
            while not stopping.is_set():
                if t.ch.inbox or t.conn.pump(time.monotonic() + 0.02) and t.ch.inbox:
                    message = t.ch.delivery()
                    assert message.headers["tenant"] == "a"
                    self.received[queue].append(number_of(message))
                    t.ch.ack(message)
        return self._start(broker, work)

    def flows(self, more=5 * BATCH):
        """Waits until both queues' consumers have all that is confirmed, and `more`."""
        wanted = set(range(self.confirmed + more))
        wait_until(lambda: all(wanted <= set(numbers) for numbers in self.received.values()), "traffic")


@pytest.fixture
def old():
    if reason := rabbitmq.why_unavailable():
        unavailable(reason)
    with rabbitmq.RabbitMQ(management=True) as started:
        wait_until(lambda: "Server startup complete" in started.log, "RabbitMQ")
        yield started


def api_url(broker, login="guest:guest"):
    return broker.http_url.replace("//", f"//{login}@")


def listed(broker, path):
    status, items = api.call(broker, "GET", f"/api/{path}")
    assert status == 200
    return items


def links_run(broker):
    states = [each.get("state", each.get("status")) for each in listed(broker, "shovels") + listed(broker, "federation-links")]
    return states == ["running", "running"]


def build_estate(old):
    """`events` feeds `audit`, the stream `log`, a shovel to the vhost `books`, and that vhost's `events` by federation."""
    for vhost in ("books", "post"):
        change(old, "PUT", "vhosts", vhost)
    add_user(old, "shop")
    add_user(old, "mover", tags="administrator")
    for vhost in ("books", "post"):
        change(old, "PUT", "permissions", vhost, "shop", configure=".*", write=r"^[\w-.]+$", read=".*")
    change(old, "PUT", "operator-policies", "books", "cap", pattern=".", definition={"max-length": 10**6})
    change(old, "PUT", "vhost-limits", "books", "max-queues", value=50)
    change(old, "PUT", "user-limits", "shop", "max-connections", value=60)
    change(old, "PUT", "policies", "post", "retry", pattern="^mail$", definition={"dead-letter-exchange": "wait"})
    main, books, post = (harness.Fixture(url=url_of(old, "shop", PASSWORD, vhost)) for vhost in ("/", "books", "post"))

    main.queue({"x-queue-type": "quorum"}, name="orders")
    main.exchange("topic", "events")
    for queue in (main.queue(name="audit"), main.queue(name="outbox"), offsets.declare(main)):
        main.bind(queue, "events", "order.*")
    books.queue(name="inbox")
    books.bind(books.queue(name="copies"), books.exchange("topic", "events"), "order.*")
    itself = url_of(old, "shop", PASSWORD)
    change(old, "PUT", "parameters", "shovel", "books", "carry",
           value={"src-uri": itself, "src-queue": "outbox", "dest-uri": "amqp:///books", "dest-queue": "inbox"})
    change(old, "PUT", "parameters", "federation-upstream", "books", "main", value={"uri": itself})
    change(old, "PUT", "policies", "books", "follow", pattern="^events$", definition={"federation-upstream": "main"},
           **{"apply-to": "exchanges"})

    post.bind(post.queue(name="mail"), post.exchange(name="work"), "mail.send")
    waiting = post.queue({"x-message-ttl": 100, "x-dead-letter-exchange": "work"}, name="mail.wait")
    post.bind(waiting, post.exchange(name="wait"), "mail.send")
    post.send("work", "mail.send", *map(numbered, range(BATCH)), user_id="shop")
    post.bind(post.queue(name="brief", auto_delete=True), "work", "brief")
    post.send("work", "brief", *map(numbered, range(BATCH)))
    wait_until(lambda: links_run(old), "RabbitMQ's links")
    for t in (main, books, post):
        t.conn.close()


def numbers_in(server, vhost, queue):
    t = harness.Fixture(url=url_of(server, "shop", PASSWORD, vhost))
    with closing(t.conn.sock):
        return sorted(map(number_of, t.drain(queue)))


def check_retry_loop(server):
    t = harness.Fixture(url=url_of(server, "shop", PASSWORD, "post"))
    with closing(t.conn.sock):
        for message in t.hold("mail", BATCH):
            assert (message.exchange, message.routing_key) == ("work", "mail.send")
            t.ch.send("basic.reject", delivery_tag=message.delivery_tag, requeue=False)
        assert sorted(number_of(t.take("mail")) for _ in range(BATCH)) == list(range(BATCH))


def test_an_estate_is_migrated_under_traffic_and_loses_nothing(old, server, amqp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new = server
    build_estate(old)
    add_user(new, "mover", tags="administrator", password="set-here")

    with ExitStack() as stack:
        source, target = api_url(old, "mover:" + PASSWORD.replace(" ", "%20")), api_url(new, "mover:set-here")
        book = Runbook(stack, OLD=url_of(old, "mover", PASSWORD), NEW=new.url, OLD_API=source, NEW_API=target)
        shop = Application(stack)

        def move_consumers(stops, broker):
            for stop in stops:
                stop()
            return [shop.consume(broker, queue) for queue in shop.received]

        in_books = {"inbox": set(), "copies": set()}

        def arrives_in_books():
            for queue, found in in_books.items():
                wait_until(lambda: found.update(numbers_in(new, "books", queue)) or found == set(range(shop.confirmed)),
                           f"all messages in {queue}", interval=0.2)

        stop_publisher, consumers = shop.publish(old), move_consumers([], old)
        straggler = amqp(old)
        straggler.ch.consume(straggler.queue(exclusive=True, durable=False))
        address = "%s:%d" % straggler.conn.sock.getsockname()
        shop.flows()

        before = [listed(broker, "definitions") for broker in (old, new)]
        assert "would give user 'mover' permission to read all in vhost 'post'" in book.run("migrate")
        assert [listed(broker, "definitions") for broker in (old, new)] == before

        first = book.start("migrate")
        first.says("imported")
        wait_until(lambda: links_run(new), "the imported links")
        consumers = move_consumers(consumers, new)
        shop.flows()
        first.says(address)
        assert {(each["configure"], each["write"], each["read"]) for each in listed(old, "users/mover/permissions")
                if each["vhost"] != "/"} == {("", "", ".*")}
        stop_publisher()  # RabbitMQ empties a link's queue when the import below replaces its upstream
        arrives_in_books()
        first.process.terminate()
        assert DONE not in first.ends(1)

        book.run("export")
        said = book.run("import")
        assert logs_in(old, "mover")
        assert "otherwise than on RabbitMQ" not in said
        wait_until(lambda: links_run(old), "RabbitMQ's links")
        stop_publisher, consumers = shop.publish(old), move_consumers(consumers, old)
        bridge = book.start("bridge")
        shop.flows()
        bridge.stop()
        book.run("bridge")
        assert not book.commands

        with Bridge(source, target, command="migrate") as killed:
            consumers = move_consumers(consumers, new)
            shop.flows()
        last = stack.enter_context(Bridge(source, target, "--quiet-for", "2", command="migrate"))
        shop.flows()
        change(old, "PUT", "vhosts", "late")
        change(old, "PUT", "permissions", "late", "shop", configure=".*", write=".*", read=".*")
        late = harness.Fixture(url=url_of(old, "shop", PASSWORD, "late"))
        late.put(late.queue(name="new"), numbered(7))
        late.conn.close()

        stop_publisher()
        published_there = shop.confirmed
        wait_until(lambda: amqp(new).counts("log")[0] == published_there, "the stream's copy", interval=0.2)
        stop_publisher = shop.publish(new)
        shop.flows()
        stop_publisher()
        assert last.process.poll() is None
        straggler.conn.close()
        assert DONE in last.ends()
        old.stop()

        shop.flows(0)
        move_consumers(consumers, new)
        everything = list(range(shop.confirmed))
        assert all(sorted(set(numbers)) == everything for numbers in shop.received.values())
        assert [offset for offset, _ in offsets.read_all(amqp(new))] == everything
        arrives_in_books()
        assert numbers_in(new, "late", "new") == [7]
        assert numbers_in(new, "post", "brief") == list(range(BATCH))
        check_retry_loop(new)
        assert logs_in(new, "shop") and links_run(new)
        assert [each["name"] for each in listed(new, "operator-policies")] == ["cap"]
        assert [each["value"] for path in ("vhost-limits", "user-limits") for each in listed(new, path)] == [
            {"max-queues": 50}, {"max-connections": 60}]
        assert not any("horse" in each.log for each in (first, killed, last))
