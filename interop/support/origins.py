"""Publishing with an origin, as docs/bridge.md describes it, for a conformance Fixture `t`."""

from types import SimpleNamespace

EXCHANGE = "amq.pgque.origin"


def origin(exchange="", key="", headers=None, **more):
    """The headers of such a publish."""
    return {"x-pgque-origin": {"exchange": exchange, "routing-key": key, **more}, **(headers or {})}


def copy(t, stream, offsets, padding=0, **more):
    """Each body starts with its offset."""
    for offset in offsets:
        t.publisher.publish(EXCHANGE, stream, str(offset).ljust(padding), headers=origin(offset=offset, **more))
    first, t.published = t.published + 1, t.published + len(offsets)
    assert set(t.publisher.confirms(first, t.published).values()) == {"ack"}


def position(t, queue):
    t.ch.publish(EXCHANGE, queue, headers={"x-pgque-position": True})
    return t.ch.expect("basic.return").headers


def retry_loop(*fixtures, ttl=20):
    """Declares the same loop with each: what `mail` rejects waits in `wait`, and comes back by its key."""
    loop = SimpleNamespace(**{part: fixtures[0].name() for part in ("work", "retry", "mail", "wait")}, key="mail.send")
    for t in fixtures:
        t.bind(t.queue({"x-dead-letter-exchange": loop.retry}, name=loop.mail), t.exchange(name=loop.work), loop.key)
        waits = {"x-message-ttl": ttl} if t is fixtures[-1] else {}
        t.bind(t.queue({"x-dead-letter-exchange": loop.work, **waits}, name=loop.wait),
               t.exchange(name=loop.retry), loop.key)
    return loop


def deaths(message):
    return [(death["queue"], death["reason"], death["count"]) for death in message.headers["x-death"]]
