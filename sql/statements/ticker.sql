-- name: tick
select pgque_amqp._tick($1, true);

-- name: subscribed
select queue_name from pgque.queue
where queue_id in (select sub_queue from pgque.subscription
                   where sub_consumer in (select co_id from pgque.consumer where co_name <> 'amqp'));

-- name: tick_others
select pgque_amqp._tick_others($1::bigint > 0);

-- name: tick_idle
select pgque_amqp._tick_idle();

-- name: advance
select pgque_amqp._advance($1);

-- name: start_tick
select finished::text, tick from pgque_amqp._start_tick($1);

-- name: add_clock_step
select pgque_amqp._add_clock_step($1, $2, $3, $4, $5);

-- name: hand_overs
select *, exists (select from pgque_amqp.request where outcome is null) as has_requests
from pgque_amqp._hand_overs($1::bigint > 0, $2);

-- name: open_requests
select * from pgque_amqp._open_requests($1);

-- name: watch_scheduler
select is_stalled, takes_over, scheduler, job_id from pgque_amqp._watch_scheduler($1::bigint > 0);

-- name: show_lease
select pgque_amqp._show_lease($1, $2);

-- name: add_signals
select pgque_amqp._add_signal(name) from unnest($1::text[]) as name;
