-- name: tick
select pgque_amqp._tick($1);

-- name: subscribed
select queue_name from pgque.queue
where queue_id in (select sub_queue from pgque.subscription
                   where sub_consumer in (select co_id from pgque.consumer where co_name <> 'amqp'));

-- name: tick_others
select pgque_amqp._tick_others($1::bigint > 0);

-- name: sweep
select pgque_amqp._sweep();

-- name: advance
select pgque_amqp._advance($1);

-- name: boundary
select finished::text, tick from pgque_amqp._boundary($1);
