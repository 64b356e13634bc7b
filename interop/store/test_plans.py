"""How a backlog is divided into pages. A plan holds only so many, and is then made again."""

import random

import pytest

PAGE_NUMBERS = 6
PAGE_BYTES = 100_000
OVERHEAD = 256
PLAN = "select pages from pgque_amqp._plan(%s, '{[0,9223372036854775807)}', 0, 0, 0, 0, '{0,0}', %s, 1000, %s)"


def test_a_page_holds_as_many_events_as_fit(t, shared_database):
    queue = t.queue()
    shared_database.execute("select pgque.send(%s, repeat('x', 744)) from generate_series(1, 100)", queue)
    pages = shared_database.value(PLAN, queue, 10_000, None)
    assert pages[1::PAGE_NUMBERS] == [10] * 10
    assert pages[2::PAGE_NUMBERS] == [10000] * 10


@pytest.mark.parametrize("mean_weight", [1, 300, 5000, 10**9])
def test_pages_cover_mixed_sizes_and_stay_short_whatever_mean_is_given(t, shared_database, mean_weight):
    queue, sizes = t.queue(), random.Random(1).choices([0, 20, 24_000], [10, 10, 1], k=1000)
    sizes[500:540] = [24_000] * 40
    ids = shared_database.column("select pgque.send(%s, repeat('x', size)) from unnest(%s) as size", queue, sizes)
    pages = shared_database.value(PLAN, queue, PAGE_BYTES, mean_weight)
    first = 0
    for last_id, events, weight in zip(*(pages[column::PAGE_NUMBERS] for column in range(3))):
        assert last_id == ids[first + events - 1]
        assert weight == sum(sizes[first:first + events]) + events * OVERHEAD <= 1.25 * PAGE_BYTES
        first += events
    assert first == len(sizes)
