"""The bridge copies streams between two vhosts of ours."""

import time

from migration.test_bridge import new, old, vhost
from support.bridge import Bridge, move
from support.messages import fill, numbered
from support.offsets import declare, read, read_all
from support.origins import copy, position
from support.waiting import wait_until
from wire import Typed

__all__ = ["new", "old", "vhost"]


def twin_streams(old, new):
    return declare(new, declare(old, old.name()))


def test_offsets_gaps_and_times_are_copied_once(old, new):
    stream, empty, now = twin_streams(old, new), twin_streams(old, new), int(time.time())
    for offsets, age in (([500, 501], 90000), ([502, 510], 3000), ([511], 60)):
        copy(old, stream, offsets, time=now - age)
    assert f"{stream}: moved 5" in move(old.url, new.url, "--queue", stream, "--queue", empty)
    old.bind(stream, "amq.direct", old.id)
    old.send("amq.direct", old.id, "later", headers={"a": 1})
    assert f"{stream}: moved 1" in move(old.url, new.url, "--queue", stream)
    assert read(new, stream, 6) == read(old, stream, 6)
    for age, offset in ((90000, 500), (80000, 502), (3000, 502), (2900, 511), (58, 512)):
        assert read(new, stream, 1, Typed("T", now - age))[0][0] == offset
    new.ch.consume(stream, prefetch=1, arguments={"x-stream-offset": 512})
    last = new.ch.delivery()
    assert (last.exchange, last.routing_key, last.headers) == ("amq.direct", old.id, {"a": 1, "x-stream-offset": 512})


def check_resuming(old, new, count=400):
    stream = twin_streams(old, new)
    fill(old, stream, range(count))
    for end, offset in ((Bridge.kill, 0), (Bridge.stop, count // 4)):
        with Bridge(old.url, new.url, "--queue", stream, "--prefetch", "20") as bridge:
            read(new, stream, 1, offset)
            end(bridge)
    with Bridge(old.url, new.url, "--queue", stream) as bridge:
        read(new, stream, 1, count - 1)
        old.put(stream, "live")
        assert read(new, stream, count + 1) == [*((n, numbered(n)) for n in range(count)), (count, "live")]
        assert "warning" not in bridge.stop()


def test_a_copy_is_resumed_after_a_kill_or_a_stop(old, new):
    check_resuming(old, new)


def test_a_target_with_other_messages_takes_a_flag(old, new):
    stream = twin_streams(old, new)
    old.put(stream, "a", "b")
    new.put(stream, "own")
    assert "--renumber" in move(old.url, new.url, "--queue", stream, status=1)
    assert read_all(new, stream) == [(0, "own")]
    assert "other offsets" in move(old.url, new.url, "--queue", stream, "--renumber")
    new.put(stream, "own")
    old.put(stream, "c")
    assert "other offsets" in move(old.url, new.url, "--queue", stream)
    assert read_all(new, stream) == list(enumerate(["own", "a", "b", "own", "c"]))


def test_both_ends_must_be_streams_with_one_history(old, new):
    queue = new.queue(name=declare(old, old.name()))
    assert "no stream at the target" in move(old.url, new.url, "--queue", queue, status=1)
    stream = twin_streams(old, new)
    old.put(stream, "a")
    copy(new, stream, [7])
    assert "another stream" in move(old.url, new.url, "--queue", stream, status=1)


def test_a_target_that_is_declared_again_is_filled_again(old, new):
    stream = twin_streams(old, new)
    old.put(stream, "a", "b")
    with Bridge(old.url, new.url, "--queue", stream):
        read(new, stream, 2)
        new.ch.call("queue.delete", queue=stream)
        declare(new, stream)
        wait_until(lambda: position(new, stream)["copied"] == 2)
