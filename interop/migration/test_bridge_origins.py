"""What a bridged message keeps of its way into a queue, between two vhosts of ours."""

from types import SimpleNamespace

import pytest

from migration.test_bridge import new, old, vhost
from support.accounts import PASSWORD, add_user, change, permit, url_of
from support.bridge import move
from support.origins import deaths, retry_loop

__all__ = ["new", "old", "vhost"]
BODIES = [str(number) for number in range(10)]


def reject_all(t, queue):
    for message in t.hold(queue, len(BODIES)):
        t.ch.reject(message, requeue=False)


def check_retry_loop(old, new):
    """Half of the messages are bridged while they wait, and have died once."""
    loop = retry_loop(old, new)
    old.send(loop.work, loop.key, *BODIES)
    for message in old.hold(loop.mail, 5):
        old.ch.reject(message, requeue=False)
    old.reaches(loop.wait, 5)
    assert "warning" not in move(old.url, new.url, "--queue", loop.mail, "--queue", loop.wait)
    reject_all(new, loop.mail)
    back = sorted((new.take(loop.mail) for _ in BODIES), key=lambda message: message.text)
    assert [(m.text, m.exchange, m.routing_key) for m in back] == [(body, loop.work, loop.key) for body in BODIES]
    assert [deaths(m) for m in back] == [
        [(loop.wait, "expired", count), (loop.mail, "rejected", count)] for count in [2] * 5 + [1] * 5]


def test_a_retry_loop_goes_on(old, new):
    check_retry_loop(old, new)


@pytest.fixture
def mover(shared_server, vhost):
    """May publish through the default exchange, and on amq.topic with keys that start with `mine`."""
    user = add_user(shared_server, vhost=vhost)
    own = r"pgque-amqp\.bridge\..*"
    permit(shared_server, user, vhost, configure=own, write=rf"^(amq\.default|amq\.topic|{own}|q\..*)$", read=own)
    change(shared_server, "PUT", "topic-permissions", vhost, user, exchange="amq.topic", write="^mine", read="")
    return SimpleNamespace(url=url_of(shared_server, user, PASSWORD, vhost))


def fill_by_topics(old, new, arguments=None):
    queue = new.queue(arguments, name=old.queue(name="q." + old.name()))
    old.bind(queue, "amq.topic", f"*.{old.id}")
    for number, word in enumerate(["mine", "mine", "theirs", "theirs"]):
        old.send("amq.topic", f"{word}.{old.id}", str(number))
    return queue


def test_an_origin_that_is_refused_is_dropped_with_a_warning(old, new, mover):
    queue = fill_by_topics(old, new)
    assert move(old.url, mover.url, "--queue", queue).count("cannot keep the origin") == 1
    assert [(m.text, m.exchange) for m in new.drain(queue)] == [
        ("0", "amq.topic"), ("1", "amq.topic"), ("2", ""), ("3", "")]


def test_an_origin_that_dead_letters_need_is_not_dropped_unasked(old, new, mover):
    queue = fill_by_topics(old, new, {"x-dead-letter-exchange": "amq.direct"})
    log = move(old.url, mover.url, "--queue", queue, status=1)
    assert "which dead letters need" in log and "--keep-keys" in log
    new.holds(queue, "0", "1")
    old.reaches(queue, 2)
    move(old.url, mover.url, "--queue", queue, "--keep-keys")
    assert [(m.text, m.routing_key) for m in new.drain(queue)] == [(text, f"theirs.{old.id}") for text in "23"]


def test_the_origin_is_dropped_on_request(old, new):
    queue = fill_by_topics(old, new)
    move(old.url, new.url, "--queue", queue, "--drop-origin")
    assert {(m.exchange, m.routing_key) for m in new.drain(queue)} == {("", queue)}
