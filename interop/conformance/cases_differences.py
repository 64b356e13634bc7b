"""Each case is a difference from RabbitMQ that ../differential found."""

from harness import both, case, eq, quorum, texts
from scene import says
from wire import Typed

REPLY_QUEUE = "amq.rabbitmq.reply-to"
INEQUIVALENT = "PRECONDITION_FAILED - inequivalent arg '%s' for queue '{q}' in vhost '/': received "


def refused(name, action, code, cause, text):
    says(name, action, code, cause, text, group="differences")


# Line breaks in names

for method in ("basic.get", "basic.consume", "queue.purge"):
    refused(f"{method}_keeps_line_breaks", lambda s, method=method: s.send(method, queue=s.q + "\n"),
            404, method, "NOT_FOUND - no queue '{q}\n' in vhost '/'")
refused("bind_names_the_exchange_without_line_breaks",
        lambda s: s.send("queue.bind", queue=s.q, exchange=s.new + "\n"),
        404, "queue.bind", "NOT_FOUND - no exchange '{new}' in vhost '/'")
refused("bind_names_the_queue_without_line_breaks",
        lambda s: s.send("queue.bind", queue=s.new + "\r\n", exchange=s.x),
        404, "queue.bind", "NOT_FOUND - no queue '{new}' in vhost '/'")

# A message with several faults

refused("reply_to_is_checked_before_expiration", lambda s: s.publish(reply_to=REPLY_QUEUE, expiration=""),
        406, "basic.publish", "PRECONDITION_FAILED - fast reply consumer does not exist")
refused("expiration_is_checked_before_cc", lambda s: s.publish(expiration="", headers={"CC": 1}),
        406, "basic.publish", "PRECONDITION_FAILED - invalid expiration '': no_integer")
refused("cc_is_checked_before_user_id", lambda s: s.publish(user_id="", headers={"CC": 1}),
        406, "basic.publish",
        'PRECONDITION_FAILED - invalid message: {unacceptable_type_in_header,"CC",signedint}')

# Queue arguments

for value, text, kind in ((Typed("T", 1), "1", "timestamp"), (1.0, "1.0", "double")):
    refused(f"a_{kind}_in_an_inequivalent_argument",
            lambda s, value=value: s.queue({"x-expires": value}, queue=s.q), 406, "queue.declare",
            INEQUIVALENT % "x-expires" + f"the value '{text}' of type '{kind}' but current is none")
refused("a_number_as_an_inequivalent_queue_type", lambda s: s.queue({"x-queue-type": -1}, queue=s.q),
        406, "queue.declare", INEQUIVALENT % "x-queue-type" + "'-1' but current is 'classic'")
refused("a_void_as_an_inequivalent_queue_type", lambda s: s.queue({"x-queue-type": None}, queue=s.q),
        406, "queue.declare", INEQUIVALENT % "x-queue-type" + "none but current is 'classic'")
for argument, word in (("x-dead-letter-routing-key", b"a"), ("x-overflow", b"drop-head")):
    refused(f"bytes_as_{argument}", lambda s, arguments={argument: word}: s.queue(arguments),
            406, "queue.declare", f"PRECONDITION_FAILED - invalid arg '{argument}' for queue '{{new}}' "
                                  "in vhost '/': {unacceptable_type,binary}")


@case
def an_exclusive_queue_may_be_redeclared_with_another_durability(t):
    for durable in (True, False):
        queue = t.queue(exclusive=True, durable=durable)
        eq(t.queue(name=queue, exclusive=True, durable=not durable), queue)


@case
def a_max_priority_of_0_gives_two_priorities(t):
    queue = t.queue({"x-max-priority": 0})
    for priority in (0, 1, 5):
        t.put(queue, str(priority), priority=priority)
    t.holds(queue, "1", "5", "0")


# Direct reply-to

def await_replies(scene, **flags):
    return scene.send("basic.consume", queue=REPLY_QUEUE, consumer_tag="r", **flags)


refused("a_second_reply_consumer_with_the_same_tag",
        lambda s: await_replies(await_replies(s, no_ack=True), no_ack=True),
        406, "basic.consume", "PRECONDITION_FAILED - reply consumer already set")
refused("a_second_reply_consumer_that_would_acknowledge",
        lambda s: await_replies(await_replies(s, no_ack=True)),
        406, "basic.consume", "PRECONDITION_FAILED - reply consumer cannot acknowledge")


@case
def a_mandatory_reply_to_a_requester_that_has_gone_is_not_returned(t):
    queue, requester = t.queue(), t.channel()
    requester.consume(REPLY_QUEUE, no_ack=True)
    requester.publish("", queue, "request", reply_to=REPLY_QUEUE)
    address = t.take(queue).props["reply_to"]
    requester.close()
    t.put(address, "reply", mandatory=True)
    t.publisher.publish("", REPLY_QUEUE + ".invented", "stray", mandatory=True)
    eq(t.publisher.expect("basic.return").text, "stray", "the returned message")


# Quorum queues

@quorum
def a_requeued_message_goes_to_a_consumer_before_the_length_limit_applies(t):
    queue = t.queue({"x-max-length": 0})
    t.ch.consume(queue)
    t.put(queue, "one")
    t.ch.reject(t.ch.delivery(), requeue=True)
    eq(t.ch.delivery().text, "one")


@quorum
def a_dropped_message_takes_a_turn_between_priorities(t):
    queue = t.queue({"x-max-length": 1})
    t.put(queue, "first", "second", "third")
    t.put(queue, "urgent", priority=9)
    t.settles(queue, "urgent")


@quorum
def a_purge_restarts_the_turns_between_priorities(t):
    queue = t.queue()
    t.put(queue, "first", "second", "purged")
    eq(texts([t.take(queue), t.take(queue)]), ["first", "second"])
    t.ch.call("queue.purge", queue=queue)
    t.put(queue, "normal")
    t.put(queue, "urgent", priority=9)
    t.settles(queue, "urgent", "normal")


@both
def a_commit_into_one_full_queue_is_406_and_keeps_what_fits(t):
    queue, channel = t.queue({"x-max-length": 1, "x-overflow": "reject-publish"}), t.channel()
    channel.call("tx.select")
    for body in "ab":
        channel.publish("", queue, body)
    channel.refuses(406, "tx.commit")
    t.settles(queue, "a")
