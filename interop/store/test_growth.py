"""The rows that are read for each message do not grow with the backlog. bench/growth.py has the CPU time."""

import pytest

from support import growth
from support.growth import Consumer, Scene, by_priority, fill_priorities

# Windows are small, so that a few thousand messages take many reads.
SMALL_MEMORY = ("--memory-limit", "8M")
COUNT = 20_000


@pytest.fixture
def scene(make_server, database):
    return Scene(make_server(*SMALL_MEMORY).start(), database)


@pytest.mark.parametrize("case, most_rows", [(growth.quorum, 6), (growth.scattered, 7), (growth.shared, 12)])
def test_a_large_transaction_is_not_searched_for_each_page(case, most_rows, make_server, database):
    scene = Scene(make_server("--memory-limit", "12M").start(), database)
    case(scene, COUNT)
    assert scene.rows_read() <= most_rows * COUNT


def test_an_action_searches_once_for_the_loaded_messages(scene):
    growth.removed(scene, COUNT // 2)
    assert scene.rows_read() <= 10 * COUNT // 2


@pytest.mark.parametrize("case", [growth.priorities_255, growth.priorities_restarted])
def test_priorities_share_one_search(case, scene):
    case(scene, COUNT)
    assert scene.rows_read() <= 3 * COUNT


def test_rows_that_move_are_located_again(scene):
    """Both those of entries that are paged out, and those of the backlogs."""
    priorities = fill_priorities(scene, COUNT, [1] * 10)
    consumer = Consumer(scene.t, scene.queue, prefetch=COUNT // 2)
    consumer.receive(COUNT // 2, acks=False)
    consumer.leave()
    table = scene.database.event_table(scene.queue)
    scene.database.execute(f"update {table} set ev_type = 'moved' where ev_id % 3 > 0")
    scene.drain(by_priority(priorities))


def test_a_queue_with_very_many_entries_is_saved_in_time_and_at_a_stop(server, database):
    scene, count = Scene(server, database), 100_000
    scene.send_batch(count)
    consumer = scene.hold(count)
    scene.await_value("select unacked from pgque_amqp.cursor where pgque_name = %s", count)
    consumer.answer("basic.ack", [1])
    scene.await_saved(count - 1)
    consumer.answer("basic.ack", [2])
    consumer.leave()
    scene.stop()
    scene.await_saved(count - 2)
