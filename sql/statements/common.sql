-- Prepared on every connection.

-- name: own_txid
select pg_current_xact_id_if_assigned()::text::bigint;

-- name: next_due
select coalesce(min(due_ms), 9223372036854775807) from pgque_amqp.delayed;
