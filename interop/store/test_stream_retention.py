"""What frees a stream's events, and what does not."""

from support import api, program
from support.messages import fill, numbered
from support.offsets import (current_table, declare, first_offset, frees, read, read_all, rotate_from_outside,
                             stored_events)
from support.subscriber import Subscriber, rotate_every
from support.waiting import wait_until

SIZE = 1000


def numbers(first, end):
    return [(number, numbered(number, SIZE)) for number in range(first, end)]


def blocker(server, database):
    """What the report names, if the present wait has lasted a minute."""
    database.execute("update pgque_amqp.stream set rotation_due_since = rotation_due_since - interval '1 minute'")
    return api.call(server, "GET", "/api/pgque/queues/%2f/log")[1]["rotation_blocked_by"]


def test_an_idle_stream_is_emptied_by_age_and_its_offsets_go_on(server, database, amqp):
    t = amqp(server)
    t.put(declare(t, max_age="1s"), "a", "b")
    frees(database, 2)
    assert stored_events(database) == 0
    t.reaches("log", 0)
    t.put("log", "c")
    assert read(t, "log", 1, 0) == [(2, "c")]


def test_steady_traffic_never_has_less_than_the_size_limit(server, database, amqp):
    t = amqp(server)
    declare(t, max_length_bytes=200 * SIZE)
    sent = 0

    def has_freed():
        nonlocal sent
        fill(t, "log", range(sent, sent + 5), SIZE)
        sent += 5
        first = first_offset(database)
        assert sent - first >= min(sent, 199)
        return first
    wait_until(has_freed)
    found = read(t, "log", 199)
    assert found == numbers(found[0][0], found[0][0] + 199)


def test_a_later_policy_frees_a_burst_once_its_subscriber_has_read_it(server, database, amqp):
    t = amqp(server)
    app = Subscriber(database, declare(t))
    fill(t, "log", range(2000), SIZE)
    api.set_policy(server, "short", "^log$", {"max-length-bytes": 200 * SIZE})
    assert t.counts("log")[0] == 2000
    wait_until(lambda: blocker(server, database) == {"cause": "subscriber", "subscribers": ["app"]}, "the subscriber to block")
    assert first_offset(database) == 0
    first = wait_until(lambda: app.work() and first_offset(database))
    assert 1700 < first <= 1801
    assert stored_events(database) == 2000 - first
    t.reaches("log", 2000 - first)
    assert read_all(t) == numbers(first, 2000)
    t.put("log", "end")
    assert app.finishes(2001) == [text for _, text in numbers(0, 2000)] + ["end"]
    assert "are lost" not in server.log
    wait_until(lambda: blocker(server, database) is None)


def test_only_the_server_rotates_a_stream_and_only_while_it_is_one(server, database, amqp):
    database.execute("select pgque.create_queue('log'), pgque.create_queue('other')")
    database.execute("select pgque.send('log', 'from before')")
    t = amqp(server)
    t.put(declare(t), "a")
    t.put(declare(t, "other"), "b")
    assert not rotate_from_outside(database)
    assert read_all(t) == [(0, "a")]
    t.ch.call("queue.delete", queue="log")
    wait_until(lambda: current_table(database) != 0, "a rotation")
    for connection in t.connections:
        connection.drop()
    server.stop()
    assert not rotate_from_outside(database, "other")
    done = program.run("uninstall", "--database", database.conninfo, "--yes")
    assert done.returncode == 0 and "(messages: 1)" in done.stdout
    engine = database.engine
    assert database.column(f"select queue_switch_time <= now() from {engine}.queue") == [True, True]


def test_old_ticks_of_a_stream_that_never_rotates_are_pruned(server, database, amqp):
    t = amqp(server)
    app = Subscriber(database, declare(t))
    rotate_every(database, "log", "1 microsecond")
    for count in range(1, 4):
        t.put("log", "x")
        app.finishes(count)
    t.put("log", "y")
    assert t.counts("log")[0] == 4
    sent = list("xxxy")

    def is_pruned():
        """A new limit has it look now. A transaction that was open anywhere in the cluster counts as unindexed,
        and so keeps the ticks, until the stream's next message."""
        t.put("log", "z")
        sent.append("z")
        api.set_policy(server, "long", "^log$", {"max-age": f"{len(sent)}Y"})
        return database.value("select min(tick_id) from pgque.tick") >= 4
    wait_until(is_pruned)
    assert app.finishes(len(sent)) == sent
    assert stored_events(database) == len(sent)
