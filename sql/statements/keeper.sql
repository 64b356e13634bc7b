-- name: snapshot
select pgque_amqp._finished(snapshot)::text, pgque_amqp._next_txid(snapshot)
from pg_current_snapshot() as snapshot;

-- name: last_ids
select array(
    select coalesce(pg_sequence_last_value(q.queue_event_seq::regclass), 0)
    from unnest($1::text[]) with ordinality as asked (name, place)
    left join pgque.queue q on q.queue_name = asked.name
    order by asked.place);

-- name: tick
select pgque_amqp._tick($1);

-- name: tick_others
select pgque_amqp._tick_others();

-- name: sweep
select pgque_amqp._sweep();

-- name: advance
select pgque_amqp._advance($1);

-- name: boundary
select finished::text, tick from pgque_amqp._boundary($1);
