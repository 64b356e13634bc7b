-- name: snapshot
select pgque_amqp._finished(snapshot)::text, pgque_amqp._next_txid(snapshot), snapshot::text,
       case when $3::bigint > 0 then pgque_amqp._signals() else '{}' end, clock_timestamp(),
       array(select unnest(array[id, step_ms, total_ms, first_txid, first_ms])
             from (select * from pgque_amqp.clock_step order by id) as step)
from pgque_amqp._await_snapshot($1, $2) as snapshot;

-- name: await_signals
select pgque_amqp._await_signals($1, $2);

-- name: horizon
select pgque_amqp._horizon(), pgque_amqp._next_txid(pg_current_snapshot());

-- name: last_ids
select last_ids, oids, signals from pgque_amqp._last_ids($1, $2);
