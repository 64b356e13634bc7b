"""A short fault run, and proof that its checker finds what it looks for."""

import subprocess
import sys
from pathlib import Path

import pytest

from faults import runner
from faults.checker import Violation, check
from faults.history import Action, Delivery, History, Outcome, Publish, Session
from faults.kinds import FAULTS
from faults.stage import staged
from faults.topology import body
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


def test_messages_deleted_from_the_database_are_reported_as_lost(monkeypatch):
    """One has yet to be delivered, and one has been read from a stream."""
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
        read = wait_until(lambda: next((each for each in run.history.deliveries if each.offset == 0), None))
        stage.nodes[0].server.stop()
        events = stage.database.value("select queue_data_pfx from pgque.queue where queue_name = 'log'")
        stage.database.execute(f"delete from {events} where ev_data = %s", body(read.flow, read.number))
        stage.nodes[0].server.start()
        run.drain()
    assert set(check(run.history)) == {Violation("loss", ("delayed", "delayed", int(planted[0].split()[1]))),
                                       Violation("loss", read[:3])}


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


def deliver(history, queue, number, redelivered=False, intact=True, **more):
    history.deliveries.append(Delivery(queue, "s", number, redelivered, intact, **more))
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


@pytest.mark.parametrize("outcome, later_connection, is_sound", [
    (Outcome.UNKNOWN, 1, True), (Outcome.UNKNOWN, 0, False), (Outcome.CONFIRMED, 1, False)])
def test_only_an_unanswered_publish_may_be_overtaken_and_only_by_a_later_connection(outcome, later_connection, is_sound):
    history = History([Publish("s", range(1), ("a",), outcome),
                       Publish("s", range(1, 2), ("a",), Outcome.CONFIRMED, later_connection)])
    deliver(history, "a", 1)
    deliver(history, "a", 0)
    assert found(history) == ([] if is_sound else [("order", "a", 0)])


def test_an_order_is_booked_neither_twice_nor_never(history):
    history.orders, history.bookings = 3, [0, 2, 0]
    assert found(history) == [("booked 2 times", "orders", 0), ("booked 0 times", "orders", 1)]


def test_a_repeat_needs_its_flag(history):
    deliver(history, "a", 0)
    assert found(history) == [("unflagged repeat", "a", 0)]


@pytest.mark.parametrize("flag, session, is_sound", [
    (True, Session(1, 0), True), (True, Session(0, 0), False), (True, Session(1, 1), False),
    (False, Session(1, 0), False), (None, Session(1, 0), False)],
    ids=["read late", "same consumer", "connected later", "both unflagged", "after a SQL worker"])
def test_only_another_consumer_may_read_the_first_delivery_late(flag, session, is_sound):
    history = History([Publish("s", range(1), ("a",), Outcome.CONFIRMED)])
    deliver(history, "a", 0, flag)
    deliver(history, "a", 0, session=session)
    assert found(history) == ([] if is_sound else [("unflagged repeat", "a", 0)])


@pytest.mark.parametrize("queue, number, intact", [("a", 6, True), ("a", 5, True), ("c", 0, True), ("a", 2, False)],
                         ids=["never sent", "refused", "wrong queue", "altered"])
def test_phantoms(history, queue, number, intact):
    deliver(history, queue, number, True, intact)
    assert found(history) == [("phantom", queue, number)]


@pytest.mark.parametrize("offsets, expected", [
    ([0, 1, 2, 1], []),
    ([0, 1, 2, 3], [("stored twice", "log", 1)]),
    ([0, 1, 2, 2], [("changed offset", "log", 1)]),
    ([0, 1, 3, 1], [("gap", "log", 2)]),
    ([1, 2, 3, 2], [("gap", "log", 0)])])
def test_a_stream_has_each_message_once_at_an_offset_that_stays(offsets, expected):
    history = History([Publish("s", range(3), ("log",), Outcome.CONFIRMED)])
    for number, offset in zip((0, 1, 2, 1), offsets):
        deliver(history, "log", number, None, offset=offset)
    assert found(history) == expected


@pytest.fixture
def acted():
    """Sound: of queue a, 0 is consumed, 1 is removed at time 10, and 2 and 3 are moved to b at 20."""
    made = History([Publish("s", range(4), ("a",), Outcome.CONFIRMED)], unordered={"b"},
                   actions=[Action("a", None, "s", [1], 10), Action("a", "b", "s", [2, 3], 20)])
    for queue, number in ("a", 0), ("b", 2), ("b", 3):
        deliver(made, queue, number)
    assert check(made) == []
    return made


def test_a_removal_excuses_only_what_it_took_or_may_have_taken(acted):
    acted.actions[0].answered_at = None
    assert found(acted) == []
    acted.actions[0].numbers = []
    assert found(acted) == [("loss", "a", 1)]


@pytest.mark.parametrize("answered_at, queue", [(20, "b"), (None, "a")])
def test_a_move_leaves_a_message_in_one_of_its_queues(acted, answered_at, queue):
    acted.actions[1].answered_at = answered_at
    acted.settled.remove(acted.deliveries.pop()[:3])
    assert found(acted) == [("loss", queue, 3)]


def test_a_target_gets_only_what_was_moved(acted):
    deliver(acted, "b", 1)
    assert found(acted) == [("phantom", "b", 1)]


def test_a_move_keeps_the_order(acted):
    acted.deliveries.reverse()
    assert found(acted) == [("order", "b", 2)]


def test_a_message_is_taken_once(acted):
    acted.actions.append(Action("a", None, "s", [3], 30))
    assert found(acted) == [("taken twice", "a", 3)]


@pytest.mark.parametrize("number", [1, 2])
def test_what_an_action_took_is_not_delivered_afterwards(acted, number):
    deliver(acted, "a", number, asked_at=9)
    assert found(acted) == []
    deliver(acted, "a", number, True, asked_at=21)
    assert found(acted) == [("delivered after its removal", "a", number)]
