"""A short fault run, and proof that its checker finds what it looks for."""

import subprocess
import sys
from pathlib import Path

import pytest

from faults import runner
from faults.checker import Violation, check
from faults.history import Delivery, History, Outcome, Publish
from faults.kinds import FAULTS
from faults.stage import staged
from support.waiting import wait_until


def run_cleanly(*flags):
    done = subprocess.run([sys.executable, Path(runner.__file__).with_name("run.py"), *flags],
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0 and done.stdout.endswith("violations=0\n"), done.stdout


def test_one_fault_of_each_kind_breaks_no_guarantee():
    run_cleanly(f"--faults={len(FAULTS)}")


def test_each_order_is_booked_once_through_kills():
    kinds = ["server_sigkill", "consumer_sigkill", "postgres_crash"]
    run_cleanly("--seed=17", f"--faults={len(kinds)}", *(f"--only={kind}" for kind in kinds))


def test_takeovers_among_three_servers_break_no_guarantee():
    kinds = ["owner_killed", "cut_from_both"]
    run_cleanly("--servers=3", f"--faults={len(kinds)}", *(f"--only={kind}" for kind in kinds))


def test_a_message_deleted_from_the_database_is_reported_as_lost(monkeypatch):
    monkeypatch.setattr(runner, "QUIET", 1)
    planted = []

    def delete_a_delayed_message(stage, _):
        (node,) = stage.nodes
        while not planted:
            wait_until(lambda: stage.database.rows("select from pgque_amqp.delayed"), "a delayed message")
            node.server.stop()
            planted.extend(stage.database.column(
                "delete from pgque_amqp.delayed where id = (select min(id) from pgque_amqp.delayed) "
                "returning convert_from(body, 'UTF8')"))
            node.server.start()

    with staged(None, None) as stage, runner.Run(stage, seed=1) as run:
        run.strike({"planted": delete_a_delayed_message}, 1)
        run.drain()
    assert check(run.history) == [Violation("loss", ("delayed", "delayed", int(planted[0].split()[1])))]


@pytest.fixture
def history():
    """Sound: 0 to 2 confirmed, 3 and 4 one unanswered transaction, 5 refused; 1 comes twice."""
    made = History([*(Publish("s", range(n, n + 1), ("a", "b"), Outcome.CONFIRMED) for n in range(3)),
                    Publish("s", range(3, 5), ("a", "b")),
                    Publish("s", range(5, 6), ("a", "b"), Outcome.REFUSED)])
    for queue in "ab":
        for number, redelivered in (0, False), (1, False), (2, False), (1, True):
            deliver(made, queue, number, redelivered)
    assert check(made) == []
    return made


def deliver(history, queue, number, redelivered=False, intact=True):
    history.deliveries.append(Delivery(queue, "s", number, redelivered, intact))
    history.settled.add((queue, "s", number))


def found(history):
    return [(kind, queue, number) for kind, (queue, _, number) in check(history)]


def test_a_confirmed_message_that_never_comes_is_a_loss(history):
    history.publishes[3].outcome = Outcome.CONFIRMED
    assert found(history) == [("loss", queue, number) for queue in "ab" for number in (3, 4)]


def test_an_unacked_message_that_never_comes_again_is_a_loss(history):
    history.settled.remove(("b", "s", 2))
    assert found(history) == [("loss", "b", 2)]


def test_an_unanswered_publish_comes_whole_or_not_at_all(history):
    for queue, number in ("a", 3), ("a", 4), ("b", 3):
        deliver(history, queue, number)
    assert found(history) == [("loss", "b", 4)]
    deliver(history, "b", 4)
    assert found(history) == []


@pytest.mark.parametrize("redelivered", [False, True])
def test_overtaking_is_disorder_unless_the_queue_promises_no_order(history, redelivered):
    for queue, number in ("a", 4), ("a", 3), ("b", 3), ("b", 4):
        deliver(history, queue, number, redelivered)
    assert found(history) == [("order", "a", 3)]
    history.unordered.add("a")
    assert found(history) == []


def test_an_order_is_booked_neither_twice_nor_never(history):
    history.orders, history.bookings = 3, [0, 2, 0]
    assert found(history) == [("booked 2 times", "orders", 0), ("booked 0 times", "orders", 1)]


def test_a_repeat_needs_its_flag(history):
    deliver(history, "a", 0)
    assert found(history) == [("unflagged repeat", "a", 0)]


@pytest.mark.parametrize("queue, number, intact", [("a", 6, True), ("a", 5, True), ("c", 0, True), ("a", 2, False)],
                         ids=["never sent", "refused", "wrong queue", "altered"])
def test_phantoms(history, queue, number, intact):
    deliver(history, queue, number, True, intact)
    assert found(history) == [("phantom", queue, number)]
