"""Replaying PgQue's dead letters: within a length limit, and to whoever gave them up."""

import pytest

from support import api
from support.letters import make_dead_letters
from support.program import run
from support.subscriber import Subscriber
from support.waiting import wait_until


def letters(server, queue):
    return api.call(server, "GET", f"/api/pgque/queues/%2f/{queue}/dead-letters")[1]


def replay(server, queue, **more):
    return api.call(server, "POST", f"/api/pgque/queues/%2f/{queue}/dead-letters/replay", {"all": True} | more)


def replay_from_sql(database, queue):
    request = database.value("""select pgque_amqp.replay_dead_letters(%s, '{"all": true}')""", queue)
    return wait_until(lambda: database.value("select pgque_amqp.outcome(%s)", request))


@pytest.mark.parametrize("limit", [{"max-length": 4}, {"max-length-bytes": 9},
                                   {"max-length": 4, "overflow": "reject-publish"}])
def test_what_does_not_fit_stays_a_dead_letter(t, shared_server, shared_database, limit):
    queue = make_dead_letters(t, shared_database, "d1", "d2", "d3", "d")
    api.set_policy(shared_server, queue, f"^{queue}$", limit)
    t.put(queue, "w1")
    shared_database.execute("select pgque.send(%s, 'w2'::text)", queue)
    ids = [each["id"] for each in letters(shared_server, queue)]
    status, answer = replay(shared_server, queue)
    assert (status, answer["replayed"], answer["left"]) == (409, 2, {"no_room": {"count": 2, "ids": ids[2:]}})
    result = run("dlq", "replay", queue, str(ids[2]), "--url", shared_server.http_url)
    assert result.returncode == 1 and "full" in result.stderr
    assert replay_from_sql(shared_database, queue)["left"] == answer["left"]
    t.holds(queue, "w1", "w2", "d1", "d2")
    assert replay(shared_server, queue) == (200, {"replayed": 2})
    t.holds(queue, "d3", "d")


def give_up(database, queue, receive):
    database.execute("select pgque.set_queue_config(%s, 'max_retries', '0')", queue)
    batch, = wait_until(lambda: database.column(
        f"select batch_id from pgque.{receive} m, pgque.nack(batch_id, m, '0 s', 'failed')", queue))
    database.execute("select pgque.ack(%s)", batch)


def test_a_letter_goes_back_to_its_subscriber_alone(t, shared_server, shared_database):
    queue = t.queue({"x-max-length": 1})
    failing, other = (Subscriber(shared_database, queue, name) for name in ("failing", "other"))
    shared_database.execute("select pgque.subscribe_subconsumer(%s, 'group', 'member')", queue)
    t.put(queue, "one")
    receive_coop = "receive_coop(%s, 'group', 'member', 10)"
    give_up(shared_database, queue, "receive(%s, 'failing', 10)")
    give_up(shared_database, queue, receive_coop)
    assert [each["consumer"] for each in letters(shared_server, queue)] == ["failing", "group"]
    assert replay(shared_server, queue, to="everyone")[1]["replayed"] == 0
    assert replay(shared_server, queue) == (200, {"replayed": 2})
    t.holds(queue, "one")
    assert failing.finishes(1) == ["one"]
    give_up(shared_database, queue, receive_coop)
    t.put(queue, "mark")
    assert other.finishes(2) == ["one", "mark"]
    t.holds(queue, "mark")
    assert replay(shared_server, queue, to="everyone") == (200, {"replayed": 1})
    t.holds(queue, "one")
    assert other.finishes(3) == ["one", "mark", "one"]
    assert replay(shared_server, queue, to="other")[0] == 400


def test_sql_subscribers_do_not_get_the_letters_of_amqp(t, shared_server, shared_database):
    queue = make_dead_letters(t, shared_database, "dead")
    subscriber = Subscriber(shared_database, queue)
    t.put(queue, "first")
    wait_until(lambda: "first" in subscriber.work())
    assert replay_from_sql(shared_database, queue) == {"replayed": 1}
    t.put(queue, "last")
    wait_until(lambda: "last" in subscriber.work())
    assert subscriber.done[-2:] == ["first", "last"]
    t.holds(queue, "first", "dead", "last")
