"""How queues, consumers, deliveries and connections end, and the methods that get no reply."""

import time

from harness import both, case, eventually, marks, texts, true
from wire import TIMEOUT, eq


# Auto-delete queues

@both
def an_auto_delete_queue_goes_with_its_last_consumer(t):
    queue = t.queue(auto_delete=True)
    first, second = t.ch.consume(queue), t.ch.consume(queue)
    t.ch.call("basic.cancel", consumer_tag=first)
    eq(t.counts(queue), (0, 1))
    t.ch.call("basic.cancel", consumer_tag=second)
    t.vanishes("queue", queue)


@both
def an_auto_delete_queue_goes_when_its_consumers_channel_closes(t):
    queue, channel = t.queue(auto_delete=True), t.channel()
    t.put(queue, "a", "b")
    channel.consume(queue, prefetch=1)
    channel.delivery()
    channel.close()
    t.vanishes("queue", queue)
    t.holds(t.queue(name=queue, auto_delete=True))


@case
def an_auto_delete_queue_goes_when_its_consumers_socket_drops(t):
    queue, conn = t.queue(auto_delete=True), t.connect()
    conn.channel().consume(queue)
    conn.drop()
    t.vanishes("queue", queue)


@case
def an_auto_delete_queue_that_never_had_a_consumer_stays(t):
    queue, conn = t.name(), t.connect()
    channel = conn.channel()
    channel.call("queue.declare", **t.declaration(queue, auto_delete=True))
    t.put(queue, "a", "b")
    eq(channel.get(queue).text, "a")
    conn.close()
    t.holds(queue, "b")


@both
def an_auto_delete_queue_takes_its_auto_delete_exchange_along(t):
    exchange = t.exchange(auto_delete=True)
    queue = t.bind(t.queue(auto_delete=True), exchange)
    t.ch.call("basic.cancel", consumer_tag=t.ch.consume(queue))
    t.vanishes("exchange", exchange)


# Cancel notify

@both
def deleting_a_queue_cancels_each_of_its_consumers(t):
    queue, channel = t.queue(), t.channel()
    tags = {channel.consume(queue), channel.consume(queue)}
    t.ch.call("queue.delete", queue=queue)
    notices = [channel.expect("basic.cancel") for _ in tags]
    eq({(notice.consumer_tag, notice.no_wait) for notice in notices}, {(tag, True) for tag in tags})


@both
def a_tag_cancelled_by_the_server_can_be_used_again(t):
    queue, channel = t.queue(), t.channel()
    channel.consume(queue, consumer_tag="mine")
    t.ch.call("queue.delete", queue=queue)
    channel.expect("basic.cancel")
    channel.consume(t.queue(name=queue), consumer_tag="mine")
    t.put(queue, "a")
    eq(channel.delivery().consumer_tag, "mine")


@both
def a_message_of_a_deleted_queue_is_not_requeued_into_its_successor(t):
    queue, channel = t.queue(), t.channel()
    t.put(queue, "old")
    (old,) = t.hold(queue, 1, channel)
    t.ch.call("queue.delete", queue=queue)
    t.put(t.queue(name=queue), "new")
    channel.reject(old, requeue=True)
    channel.close()
    t.holds(queue, "new")


# Recover and tag zero

@both
def recover_redelivers_in_order_with_new_tags(t):
    queue = t.queue()
    t.put(queue, "a", "b", "c")
    t.ch.consume(queue)
    t.ch.ack(t.ch.deliveries(3)[1])
    t.ch.call("basic.recover", requeue=True)
    again = t.ch.deliveries(2)
    eq((marks(again), [m.delivery_tag for m in again]), (["a*", "c*"], [4, 5]))


@both
def recover_forgets_the_old_tags(t):
    queue, channel = t.queue(), t.channel()
    t.put(queue, "a")
    (held,) = t.hold(queue, 1, channel)
    channel.call("basic.recover", requeue=True)
    channel.refuses(406, "basic.ack", delivery_tag=held.delivery_tag)
    t.settles(queue, "a*")


@both
def recover_async_requeues_and_gets_no_reply(t):
    queue = t.queue()
    t.put(queue, "a", "b")
    t.hold(queue, 1)
    t.ch.send("basic.recover-async", requeue=True)
    t.settles(queue, "a*", "b")


@both
def ack_multiple_with_tag_zero_covers_everything(t):
    queue, channel = t.queue(), t.channel()
    t.put(queue, "a", "b", "c")
    t.hold(queue, 2, channel)
    channel.send("basic.ack", delivery_tag=0, multiple=True)
    channel.close()
    t.settles(queue, "c")


@both
def nack_multiple_with_tag_zero_covers_everything(t):
    queue = t.queue()
    t.put(queue, "a", "b", "c")
    t.hold(queue, 2)
    t.ch.send("basic.nack", delivery_tag=0, multiple=True, requeue=True)
    t.settles(queue, "a*", "b*", "c")


@case
def settling_everything_when_nothing_is_held_succeeds(t):
    t.ch.send("basic.ack", delivery_tag=0, multiple=True)
    t.ch.send("basic.nack", delivery_tag=0, multiple=True)
    t.ch.call("basic.recover", requeue=True)
    t.ch.quiet()


@both
def purge_spares_unacked_messages(t):
    queue = t.queue()
    t.put(queue, "a", "b", "c")
    (held,) = t.hold(queue, 1)
    eq(t.ch.call("queue.purge", queue=queue).message_count, 2)
    t.ch.reject(held, requeue=True)
    t.settles(queue, "a*")


# no-wait

@both
def no_wait_methods_take_effect_in_order_and_get_no_reply(t):
    queue, exchange, channel = t.name(), t.name(), t.channel()
    channel.send("exchange.declare", exchange=exchange, type="direct", durable=True, no_wait=True)
    channel.send("queue.declare", **t.declaration(queue, no_wait=True))
    channel.send("queue.bind", queue=queue, exchange=exchange, routing_key="k", no_wait=True)
    channel.publish(exchange, "k", "purged")
    channel.send("queue.purge", queue=queue, no_wait=True)
    channel.send("basic.consume", queue=queue, consumer_tag="mine", no_ack=True, no_wait=True)
    channel.publish(exchange, "k", "kept")
    eq(channel.delivery().text, "kept")
    channel.send("basic.cancel", consumer_tag="mine", no_wait=True)
    channel.send("queue.delete", queue=queue, no_wait=True)
    channel.send("exchange.delete", exchange=exchange, no_wait=True)
    channel.call("basic.qos")
    channel.quiet()
    eq((t.status("queue", queue), t.status("exchange", exchange)), (404, 404))


@case
def confirm_select_with_no_wait_starts_confirms(t):
    queue = t.queue()
    t.ch.send("confirm.select", no_wait=True)
    t.ch.publish("", queue, "a")
    eq(t.ch.confirms(1, 1), {1: "ack"})


@case
def a_second_confirm_select_keeps_the_numbering(t):
    queue = t.queue()
    t.put(queue, "a")
    t.publisher.call("confirm.select")
    t.put(queue, "b")


@case
def a_no_wait_method_still_reports_its_error(t):
    t.refuses(404, "queue.declare", queue=t.name(), passive=True, no_wait=True)
    t.refuses(404, "queue.bind", queue=t.queue(), exchange=t.name(), no_wait=True)
    t.refuses(404, "basic.consume", queue=t.name(), no_wait=True)


# Names, flow and heartbeats

@case
def the_last_declared_queue_belongs_to_one_channel(t):
    t.queue()
    t.refuses(404, "basic.get", queue="")


@case
def a_passive_declare_sets_the_last_declared_queue(t):
    queue, channel = t.queue(), t.channel()
    t.put(queue, "a")
    channel.call("queue.declare", queue=queue, passive=True)
    eq(channel.get("").text, "a")


@case
def generated_names_have_rabbitmqs_prefixes(t):
    queue = t.ch.call("queue.declare", exclusive=True).queue
    eq((queue[:8], t.ch.consume(queue)[:9]), ("amq.gen-", "amq.ctag-"))


@case
def flow_on_is_answered(t):
    eq(t.ch.call("channel.flow", active=True).active, True)


@case
def a_silent_client_is_dropped_and_its_messages_are_requeued(t):
    queue = t.queue()
    t.put(queue, "a")
    conn = t.connect(heartbeat=1)
    started = time.monotonic()
    t.hold(queue, 1, conn.channel())
    conn.rest(TIMEOUT + 3)
    silence = time.monotonic() - started
    true(silence > 1.5, "about two heartbeats of patience", silence)
    t.settles(queue, "a*")


@case
def any_traffic_counts_as_a_heartbeat(t):
    queue, channel = t.queue(), t.connect(heartbeat=1).channel()
    for number in range(16):
        channel.publish("", queue, str(number))
        channel.conn.listen(0.25)
    eventually(lambda: t.counts(queue)[0], 16, "ready messages")
    eq(texts([channel.get(queue)]), ["0"])
