"""What the clients' own test suites rely on, and the other groups miss."""

import select

from harness import both, case, true
from wire import HEARTBEAT, TIMEOUT, frame


@case
def missed_heartbeats_reset_the_socket_so_that_the_next_write_fails(t):
    """After an orderly close, a client that slept would publish once more and see no error."""
    sock = t.connect(heartbeat=1).sock
    ending = select.poll()
    ending.register(sock, select.POLLRDHUP)
    true(ending.poll(TIMEOUT * 1000), f"a closed socket within {TIMEOUT} s", "an open one")
    try:
        outcome = f"{sock.send(frame(HEARTBEAT, 0, b''))} bytes written"
    except ConnectionError as error:
        outcome = error
    true(isinstance(outcome, ConnectionError), "a failed write", outcome)


@both
def queues_take_turns_under_a_channel_wide_prefetch(t):
    queues = [t.queue() for _ in range(3)]
    channel = t.channel()
    channel.call("basic.qos", prefetch_count=1, global_=True)
    for queue in queues:
        t.put(queue, *["x"] * 30)
        channel.call("basic.consume", queue=queue)
    for _ in range(29):
        channel.send("basic.ack", delivery_tag=channel.expect("basic.deliver").delivery_tag)
    left = [t.counts(queue)[0] for queue in queues]
    true(max(left) < 30, "deliveries from every queue", left)
