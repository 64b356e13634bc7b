"""The exact reply text of each error."""

from scene import says
from wire import BODY, HEARTBEAT, METHOD, encode_entries, frame, header_frame, method_payload

LOCKED = ("RESOURCE_LOCKED - cannot obtain exclusive access to locked queue '{new}' in vhost '/'. "
          "It could be originally declared on another connection or the exclusive property value "
          "does not match that of the original declaration.")

# Missing things

says("passive_declare_of_a_missing_queue", lambda s: s.queue(passive=True),
     404, "queue.declare", "NOT_FOUND - no queue '{new}' in vhost '/'")
says("passive_declare_of_a_missing_exchange", lambda s: s.exchange(passive=True),
     404, "exchange.declare", "NOT_FOUND - no exchange '{new}' in vhost '/'")
says("get_from_a_missing_queue", lambda s: s.send("basic.get", queue=s.new),
     404, "basic.get", "NOT_FOUND - no queue '{new}' in vhost '/'")
says("consume_from_a_missing_queue", lambda s: s.send("basic.consume", queue=s.new),
     404, "basic.consume", "NOT_FOUND - no queue '{new}' in vhost '/'")
says("purge_of_a_missing_queue", lambda s: s.send("queue.purge", queue=s.new),
     404, "queue.purge", "NOT_FOUND - no queue '{new}' in vhost '/'")
says("bind_of_a_missing_queue", lambda s: s.send("queue.bind", queue=s.new, exchange=s.x),
     404, "queue.bind", "NOT_FOUND - no queue '{new}' in vhost '/'")
says("bind_to_a_missing_exchange", lambda s: s.send("queue.bind", queue=s.q, exchange=s.new),
     404, "queue.bind", "NOT_FOUND - no exchange '{new}' in vhost '/'")
says("bind_with_both_missing", lambda s: s.send("queue.bind", queue=s.new, exchange=s.new),
     404, "queue.bind", "NOT_FOUND - no exchange '{new}' in vhost '/'")
says("publish_to_a_missing_exchange", lambda s: s.publish(s.new),
     404, "basic.publish", "NOT_FOUND - no exchange '{new}' in vhost '/'")
says("a_text_over_255_bytes", lambda s: s.send("basic.get", queue=s.long),
     404, "basic.get", "NOT_FOUND - no queue '{long}' in vhost '/'")
says("a_missing_name_outside_ascii", lambda s: s.send("basic.get", queue=s.new + "é😀'"),
     404, "basic.get", "NOT_FOUND - no queue '{new}é😀'' in vhost '/'")
says("get_with_no_queue_declared", lambda s: s.send("basic.get"),
     404, "basic.get", "NOT_FOUND - no previously declared queue")
says("consume_with_no_queue_declared", lambda s: s.send("basic.consume"),
     404, "basic.consume", "NOT_FOUND - no previously declared queue")
says("purge_with_no_queue_declared", lambda s: s.send("queue.purge"),
     404, "queue.purge", "NOT_FOUND - no previously declared queue")
says("delete_with_no_queue_declared", lambda s: s.send("queue.delete"),
     404, "queue.delete", "NOT_FOUND - no previously declared queue")
says("bind_with_no_queue_declared", lambda s: s.send("queue.bind", exchange=s.x),
     404, "queue.bind", "NOT_FOUND - no previously declared queue")
says("unbind_with_no_queue_declared", lambda s: s.send("queue.unbind", exchange=s.x),
     404, "queue.unbind", "NOT_FOUND - no previously declared queue")
says("passive_declare_with_no_name", lambda s: s.send("queue.declare", passive=True),
     404, "queue.declare", "NOT_FOUND - no queue '' in vhost '/'")

# Exclusive queues

says("declare_of_a_locked_queue", lambda s: s.locked().queue(exclusive=True, durable=False),
     405, "queue.declare", LOCKED)
says("passive_declare_of_a_locked_queue", lambda s: s.locked().queue(passive=True),
     405, "queue.declare", LOCKED)
says("get_from_a_locked_queue", lambda s: s.locked().send("basic.get", queue=s.new),
     405, "basic.get", LOCKED)
says("consume_from_a_locked_queue", lambda s: s.locked().send("basic.consume", queue=s.new),
     405, "basic.consume", LOCKED)
says("purge_of_a_locked_queue", lambda s: s.locked().send("queue.purge", queue=s.new),
     405, "queue.purge", LOCKED)
says("delete_of_a_locked_queue", lambda s: s.locked().send("queue.delete", queue=s.new),
     405, "queue.delete", LOCKED)
says("bind_of_a_locked_queue", lambda s: s.locked().send("queue.bind", queue=s.new, exchange=s.x),
     405, "queue.bind", LOCKED)
says("unbind_of_a_locked_queue",
     lambda s: (s.locked().elsewhere("queue.bind", queue=s.new, exchange=s.x)
                .send("queue.unbind", queue=s.new, exchange=s.x)),
     405, "queue.unbind", LOCKED)
says("redeclare_as_exclusive", lambda s: s.queue().queue(exclusive=True),
     405, "queue.declare", LOCKED)
says("redeclare_as_shared", lambda s: s.queue(exclusive=True).queue(),
     405, "queue.declare", LOCKED)

# Redeclaring

says("queue_with_other_durable", lambda s: s.queue().queue(durable=False),
     406, "queue.declare",
     "PRECONDITION_FAILED - inequivalent arg 'durable' for queue '{new}' in vhost '/': received "
     "'false' but current is 'true'")
says("queue_with_other_auto_delete", lambda s: s.queue().queue(auto_delete=True),
     406, "queue.declare",
     "PRECONDITION_FAILED - inequivalent arg 'auto_delete' for queue '{new}' in vhost '/': received "
     "'true' but current is 'false'")
says("queue_with_two_other_flags", lambda s: s.queue().queue(durable=False, auto_delete=True),
     406, "queue.declare",
     "PRECONDITION_FAILED - inequivalent arg 'durable' for queue '{new}' in vhost '/': received "
     "'false' but current is 'true'")
says("exchange_with_other_type", lambda s: s.exchange().exchange(type="topic"),
     406, "exchange.declare",
     "PRECONDITION_FAILED - inequivalent arg 'type' for exchange '{new}' in vhost '/': received "
     "'topic' but current is 'direct'")
says("exchange_with_other_durable", lambda s: s.exchange().exchange(durable=False),
     406, "exchange.declare",
     "PRECONDITION_FAILED - inequivalent arg 'durable' for exchange '{new}' in vhost '/': received "
     "'false' but current is 'true'")
says("exchange_with_other_auto_delete", lambda s: s.exchange().exchange(auto_delete=True),
     406, "exchange.declare",
     "PRECONDITION_FAILED - inequivalent arg 'auto_delete' for exchange '{new}' in vhost '/': "
     "received 'true' but current is 'false'")
says("exchange_with_other_internal", lambda s: s.exchange().exchange(internal=True),
     406, "exchange.declare",
     "PRECONDITION_FAILED - inequivalent arg 'internal' for exchange '{new}' in vhost '/': received "
     "'true' but current is 'false'")
says("exchange_with_everything_other",
     lambda s: s.exchange().exchange(type="topic", durable=False, auto_delete=True, internal=True),
     406, "exchange.declare",
     "PRECONDITION_FAILED - inequivalent arg 'type' for exchange '{new}' in vhost '/': received "
     "'topic' but current is 'direct'")
says("standard_exchange_with_other_type", lambda s: s.exchange(exchange="amq.direct", type="topic"),
     406, "exchange.declare",
     "PRECONDITION_FAILED - inequivalent arg 'type' for exchange 'amq.direct' in vhost '/': received"
     " 'topic' but current is 'direct'")

# Refused changes of topology

says("unknown_exchange_type", lambda s: s.exchange(type="no-such-type"),
     406, "exchange.declare", "PRECONDITION_FAILED - unknown exchange type 'no-such-type'")
says("empty_exchange_type", lambda s: s.exchange(type=""),
     406, "exchange.declare", "PRECONDITION_FAILED - invalid exchange type ''")
says("reserved_queue_name", lambda s: s.queue(queue="amq." + s.new),
     403, "queue.declare", "ACCESS_REFUSED - queue name 'amq.{new}' contains reserved prefix 'amq.*'")
says("reserved_exchange_name", lambda s: s.exchange(exchange="amq." + s.new),
     403, "exchange.declare",
     "ACCESS_REFUSED - exchange name 'amq.{new}' contains reserved prefix 'amq.*'")
says("delete_of_a_standard_exchange", lambda s: s.send("exchange.delete", exchange="amq.direct"),
     403, "exchange.delete",
     "ACCESS_REFUSED - deletion of system exchange 'amq.direct' in vhost '/' not allowed")
says("delete_of_a_missing_reserved_exchange",
     lambda s: s.send("exchange.delete", exchange="amq." + s.new),
     403, "exchange.delete",
     "ACCESS_REFUSED - deletion of system exchange 'amq.{new}' in vhost '/' not allowed")
says("declare_of_the_default_exchange", lambda s: s.exchange(exchange=""),
     403, "exchange.declare", "ACCESS_REFUSED - operation not permitted on the default exchange")
says("passive_declare_of_the_default_exchange", lambda s: s.exchange(exchange="", passive=True),
     403, "exchange.declare", "ACCESS_REFUSED - operation not permitted on the default exchange")
says("delete_of_the_default_exchange", lambda s: s.send("exchange.delete"),
     403, "exchange.delete", "ACCESS_REFUSED - operation not permitted on the default exchange")
says("bind_to_the_default_exchange", lambda s: s.send("queue.bind", queue=s.q),
     403, "queue.bind", "ACCESS_REFUSED - operation not permitted on the default exchange")
says("unbind_from_the_default_exchange", lambda s: s.send("queue.unbind", queue=s.q),
     403, "queue.unbind", "ACCESS_REFUSED - operation not permitted on the default exchange")
says("delete_of_a_queue_in_use",
     lambda s: s.call("basic.consume", queue=s.q).send("queue.delete", queue=s.q, if_unused=True),
     406, "queue.delete", "PRECONDITION_FAILED - queue '{q}' in vhost '/' in use")
says("delete_of_a_queue_not_empty", lambda s: s.filled().send("queue.delete", queue=s.q, if_empty=True),
     406, "queue.delete", "PRECONDITION_FAILED - queue '{q}' in vhost '/' not empty")
says("delete_of_an_exchange_in_use",
     lambda s: s.call("queue.bind", queue=s.q, exchange=s.x).send("exchange.delete", exchange=s.x, if_unused=True),
     406, "exchange.delete", "PRECONDITION_FAILED - exchange '{x}' in vhost '/' in use")
says("invalid_x_match_value",
     lambda s: s.send("queue.bind", queue=s.q, exchange="amq.headers", arguments={"x-match": "some"}),
     406, "queue.bind",
     "PRECONDITION_FAILED - Invalid x-match field value <<\"some\">>; expected all, any, all-with-x, "
     "or any-with-x")
says("invalid_x_match_type",
     lambda s: s.send("queue.bind", queue=s.q, exchange="amq.headers", arguments={"x-match": 1}),
     406, "queue.bind",
     "PRECONDITION_FAILED - Invalid x-match field type signedint (value 1); expected longstr")

# Publishing and consuming

says("ack_of_an_unknown_tag", lambda s: s.send("basic.ack", delivery_tag=7),
     406, "basic.ack", "PRECONDITION_FAILED - unknown delivery tag 7")
says("ack_of_tag_zero", lambda s: s.send("basic.ack"),
     406, "basic.ack", "PRECONDITION_FAILED - unknown delivery tag 0")
says("ack_multiple_of_an_unknown_tag", lambda s: s.send("basic.ack", delivery_tag=7, multiple=True),
     406, "basic.ack", "PRECONDITION_FAILED - unknown delivery tag 7")
says("ack_multiple_past_the_last_tag",
     lambda s: s.filled().call("basic.get", queue=s.q).send("basic.ack", delivery_tag=2, multiple=True),
     406, "basic.ack", "PRECONDITION_FAILED - unknown delivery tag 2")
says("nack_of_an_unknown_tag", lambda s: s.send("basic.nack", delivery_tag=2**64 - 1),
     406, "basic.nack", "PRECONDITION_FAILED - unknown delivery tag 18446744073709551615")
says("reject_of_an_unknown_tag", lambda s: s.send("basic.reject", delivery_tag=7),
     406, "basic.reject", "PRECONDITION_FAILED - unknown delivery tag 7")
says("consume_beside_an_exclusive_consumer",
     lambda s: s.elsewhere("basic.consume", queue=s.q, exclusive=True).send("basic.consume", queue=s.q),
     403, "basic.consume", "ACCESS_REFUSED - queue '{q}' in vhost '/' in exclusive use")
says("exclusive_consume_beside_a_consumer",
     lambda s: s.elsewhere("basic.consume", queue=s.q).send("basic.consume", queue=s.q, exclusive=True),
     403, "basic.consume", "ACCESS_REFUSED - queue '{q}' in vhost '/' in exclusive use")
says("reused_consumer_tag",
     lambda s: s.call("basic.consume", queue=s.q, consumer_tag="tag").send("basic.consume", queue=s.q, consumer_tag="tag"),
     530, "basic.consume", "NOT_ALLOWED - attempt to reuse consumer tag 'tag'")
says("immediate", lambda s: s.publish(immediate=True),
     540, "basic.publish", "NOT_IMPLEMENTED - immediate=true")
says("flow_off", lambda s: s.send("channel.flow", active=False),
     540, "channel.flow", "NOT_IMPLEMENTED - active=false")
says("prefetch_size", lambda s: s.send("basic.qos", prefetch_size=5),
     540, "basic.qos", "NOT_IMPLEMENTED - prefetch_size!=0 (5)")
says("recover_without_requeue", lambda s: s.send("basic.recover"),
     540, "basic.recover", "NOT_IMPLEMENTED - requeue=false")
says("recover_async_without_requeue", lambda s: s.send("basic.recover-async"),
     540, "basic.recover-async", "NOT_IMPLEMENTED - requeue=false")
says("commit_without_select", lambda s: s.send("tx.commit"),
     406, "tx.commit", "PRECONDITION_FAILED - channel is not transactional")
says("rollback_without_select", lambda s: s.send("tx.rollback"),
     406, "tx.rollback", "PRECONDITION_FAILED - channel is not transactional")
says("message_above_the_size_limit", lambda s: s.publish(body=bytes((16 << 20) + 1)),
     406, "basic.publish",
     "PRECONDITION_FAILED - message size 16777217 is larger than configured max size 16777216")

# Logging in

says("wrong_password", lambda s: s.login(mechanism="PLAIN", response="\0guest\0wrong"),
     403, None,
     "ACCESS_REFUSED - Login was refused using authentication mechanism PLAIN. For details see the "
     "broker logfile.")
says("unknown_user", lambda s: s.login(mechanism="PLAIN", response="\0nobody\0wrong"),
     403, None,
     "ACCESS_REFUSED - Login was refused using authentication mechanism PLAIN. For details see the "
     "broker logfile.")
says("wrong_amqplain_password",
     lambda s: s.login(mechanism="AMQPLAIN", response=encode_entries({"LOGIN": "guest", "PASSWORD": "wrong"})),
     403, None,
     "ACCESS_REFUSED - Login was refused using authentication mechanism AMQPLAIN. For details see "
     "the broker logfile.")
says("unknown_vhost", lambda s: s.open(s.new),
     530, "connection.open", "NOT_ALLOWED - vhost {new} not found")

# Frames and channels

says("wrong_frame_end", lambda s: s.write(frame(METHOD, 1, method_payload("basic.qos"), end=0)),
     501, None, "FRAME_ERROR - type 1, all octets = {octets}: {invalid_frame_end_marker,0}")
says("frame_above_frame_max", lambda s: s.reconnect(frame_max=8192).write(frame(BODY, 1, bytes(8193))),
     501, None, "FRAME_ERROR - type 3, all octets = {octets}: {frame_too_large,8193,8184}")
says("unknown_frame_type", lambda s: s.write(frame(9, 1, b"abc")),
     501, None, "FRAME_ERROR - type 9, all octets = {octets}: unknown_frame")
says("heartbeat_outside_channel_zero", lambda s: s.write(frame(HEARTBEAT, 1, b"")),
     505, None, "UNEXPECTED_FRAME - type 8, all octets = {octets}")
says("header_without_a_method", lambda s: s.write(header_frame(1, 0)),
     505, None, "UNEXPECTED_FRAME - expected method frame, got non method frame instead")
says("body_without_a_method", lambda s: s.write(frame(BODY, 1, b"abc")),
     505, None, "UNEXPECTED_FRAME - expected method frame, got non method frame instead")
says("body_without_a_header", lambda s: s.send("basic.publish").write(frame(BODY, 1, b"abc")),
     505, "basic.publish",
     "UNEXPECTED_FRAME - expected content header for class 60, got non content header frame instead")
says("method_in_place_of_a_header", lambda s: s.send("basic.publish").send("basic.qos"),
     505, "basic.publish",
     "UNEXPECTED_FRAME - expected content header for class 60, got non content header frame instead")
says("method_in_place_of_a_body",
     lambda s: s.send("basic.publish").write(header_frame(1, 3)).send("basic.qos"),
     505, "basic.publish",
     "UNEXPECTED_FRAME - expected content body, got non content body frame instead")
says("header_of_another_class", lambda s: s.send("basic.publish").write(header_frame(1, 0, class_id=50)),
     505, "basic.publish",
     "UNEXPECTED_FRAME - expected content header for class 60, got one for class 50 instead")
says("content_on_channel_zero", lambda s: s.write(frame(BODY, 0, b"abc")),
     505, None, "UNEXPECTED_FRAME - type 3, all octets = {octets}")
says("truncated_method", lambda s: s.write(frame(METHOD, 1, method_payload("basic.qos")[:-2])),
     501, "basic.qos", "FRAME_ERROR - cannot decode {octets}")
says("method_with_trailing_bytes",
     lambda s: s.write(frame(METHOD, 1, method_payload("basic.qos") + b"x")),
     501, "basic.qos", "FRAME_ERROR - cannot decode {octets}")
says("queue_name_that_is_not_utf8", lambda s: s.send("queue.declare", queue="\udcff"),
     501, None, "FRAME_ERROR - Malformed UTF-8 in shortstr")
says("method_on_a_channel_never_opened", lambda s: s.on(2, "basic.qos"),
     504, "basic.qos", "CHANNEL_ERROR - expected 'channel.open'")
says("channel_opened_twice", lambda s: s.send("channel.open"),
     504, "channel.open", "CHANNEL_ERROR - second 'channel.open' seen")
says("more_channels_than_channel_max", lambda s: s.reconnect(channel_max=1).on(2, "channel.open"),
     530, None, "NOT_ALLOWED - number of channels opened (1) has reached the negotiated channel_max (1)")
says("channel_method_on_channel_zero", lambda s: s.on(0, "basic.qos"),
     504, "basic.qos", "CHANNEL_ERROR - unexpected method in connection state running")
says("connection_method_on_a_channel", lambda s: s.send("connection.open", virtual_host="/"),
     503, "connection.open", "COMMAND_INVALID - unimplemented method")
says("connection_opened_twice", lambda s: s.on(0, "connection.open", virtual_host="/"),
     504, "connection.open", "CHANNEL_ERROR - unexpected method in connection state running")
says("method_that_only_servers_send", lambda s: s.send("basic.qos-ok"),
     503, "basic.qos-ok", "COMMAND_INVALID - unimplemented method")
