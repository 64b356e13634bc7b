"""Origins and streams with RabbitMQ at one end of the bridge."""

import time

import pytest

from migration.test_bridge_origins import BODIES, check_retry_loop, reject_all
from migration.test_bridge_streams import check_resuming, twin_streams
from support.bridge import move
from support.messages import fill
from support.needs import unavailable
from support.offsets import declare, read
from support.origins import copy, retry_loop
from support.rabbitmq import RabbitMQ, why_unavailable
from support.waiting import wait_until
from wire import Typed


@pytest.fixture(scope="module")
def rabbitmq():
    if cause := why_unavailable():
        unavailable(cause)
    with RabbitMQ() as started:
        yield started


@pytest.fixture
def theirs(amqp, rabbitmq):
    return amqp(rabbitmq)


def test_a_retry_loop_goes_on_here(theirs, t):
    check_retry_loop(theirs, t)


def test_a_key_that_rabbitmq_would_lose_gets_one_warning_whose_remedy_works(t, theirs):
    loop = retry_loop(t, theirs)
    t.put(loop.mail, "by its name")
    assert "warning" not in move(t.url, theirs.url, "--queue", loop.mail)
    t.send(loop.work, loop.key, *BODIES)
    assert move(t.url, theirs.url, "--queue", loop.mail).count("--keep-keys") == 1
    theirs.drain(loop.mail)
    t.send(loop.work, loop.key, *BODIES)
    assert "warning" not in move(t.url, theirs.url, "--queue", loop.mail, "--keep-keys")
    reject_all(theirs, loop.mail)
    assert [theirs.take(loop.mail).text for _ in BODIES] == BODIES


def test_a_stream_keeps_its_offsets_and_times_when_retention_has_cut_it(theirs, t):
    stream = declare(t, declare(theirs, theirs.name(), max_length_bytes=20000, stream_max_segment_size_bytes=5000))
    for first in range(0, 100, 5):
        fill(theirs, stream, range(first, first + 5), 1000)
    wait_until(lambda: read(theirs, stream, 1)[0][0] > 50, "retention")
    second = int(time.time()) + 1
    wait_until(lambda: time.time() > second, "the next second")
    theirs.put(stream, "later")
    move(theirs.url, t.url, "--queue", stream)
    (first, body), = read(theirs, stream, 1)
    kept = read(theirs, stream, 101 - int(body.split(":")[0]))
    assert kept[-1][0] > 100, "RabbitMQ takes an offset at the start of a segment"
    assert read(t, stream, len(kept), first) == kept
    assert read(t, stream, 1, Typed("T", second)) == kept[-1:]


def test_a_copy_from_rabbitmq_is_resumed(theirs, t):
    check_resuming(theirs, t)


def test_a_copy_to_rabbitmq_is_resumed_behind_the_messages_of_others(t, theirs):
    stream = twin_streams(t, theirs)
    copy(t, stream, [5, 6])
    assert "other offsets" in move(t.url, theirs.url, "--queue", stream)
    fill(theirs, stream, range(9000))
    t.put(stream, "7")
    assert f"{stream}: moved 1" in move(t.url, theirs.url, "--queue", stream)
    assert read(theirs, stream, 2) + read(theirs, stream, 1, 9002) == [(0, "5"), (1, "6"), (9002, "7")]
