-- Prepared on every connection.

-- name: begin
begin;

-- name: commit
commit;

-- name: own_txid
select pg_current_xact_id_if_assigned()::text::bigint;

-- name: register
select pgque_amqp._register($1::bigint::integer, $2, $3);

-- name: resume
select verdict, txid, committed, aborted from pgque_amqp._resume($1::bigint::integer, $2, $3, $4, $5, $6, $7);

-- name: index_stream
select coalesce(left_step, -1), needs_long
from pgque_amqp._index_stream($1, $2::text::int8multirange, $3, $4, $5, $6, $7, $8, $9::bigint > 0);

-- name: stream_bounds
select * from pgque_amqp._stream_bounds($1);
