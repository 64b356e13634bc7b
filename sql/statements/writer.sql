-- Prepared on each lane.

-- name: begin_side_lane
select coalesce(pgque_amqp._backend_start($1::bigint::integer) = $2::timestamptz, false),
       pg_current_xact_id()::text::bigint,
       current_setting('max_locks_per_transaction')::bigint
           * (current_setting('max_connections')::bigint + current_setting('max_prepared_transactions')::bigint),
       set_config('lock_timeout', $3::bigint::text, true);

-- name: rollback
rollback;

-- name: begin_appends
select pg_current_xact_id()::text::bigint, set_config('plan_cache_mode', 'force_generic_plan', true);

-- name: check_inserts
select case when $5::bigint[] <@ array(select * from pgque_amqp._current_tables($4)) then $5
            else pgque_amqp._renew_inserts($1, $2, $3, $4, $5) end;

-- name: check_keys
select pgque_amqp._check_keys($1, $2, $3, $4, $5, $6, $7, $8);

-- name: append_one
select pgque_amqp._append_one($1, $2, $3, $4, $5, $6, $7, $8);

-- name: append_binary
select pgque_amqp._append_one($1, $2, $3, replace(encode($4::bytea, 'base64') collate "C", chr(10), ''),
                              $5, $6, $7, $8);

-- name: append_many
select pgque_amqp._append_many($1, $2, $3, $4, $5, $6, $7, $8);

-- name: append_hidden
select pgque_amqp._append_hidden($1, $2, $3, $4, $5, $6, $7, $8);

-- name: append_copy
select pgque_amqp._append_copy($1, $2, $3);

-- name: finished
select pgque_amqp._finished(pg_current_snapshot())::text;

-- name: copy_forward
select txid, ids from pgque_amqp._copy_forward($1, $2::text::int8multirange, $3, $4, $5, $6);

-- name: save
update pgque_amqp.cursor
set uncounted = $2::text::int8multirange, suspect = $3::text::int8multirange,
    backlogs = $4::text::jsonb, pending = $5, oldest_txid = nullif($6, 9223372036854775807),
    ready = $7, unacked = $8, claimed = claimed - $9::text::int8multirange, seen_id = $10,
    departures = $11
where pgque_name = $1;

-- name: save_folded
with folded as (delete from pgque_amqp.cursor_change where pgque_name = $1)
update pgque_amqp.cursor
set uncounted = $2::text::int8multirange, suspect = $3::text::int8multirange,
    backlogs = $4::text::jsonb, pending = $5, oldest_txid = nullif($6, 9223372036854775807),
    ready = $7, unacked = $8, claimed = claimed - $9::text::int8multirange, seen_id = $10,
    departures = $11
where pgque_name = $1;

-- name: save_changes
with saved as (
    update pgque_amqp.cursor
    set uncounted = $2::text::int8multirange, suspect = $3::text::int8multirange,
        backlogs = $4::text::jsonb, oldest_txid = nullif($6, 9223372036854775807),
        ready = $7, unacked = $8, claimed = claimed - $9::text::int8multirange, seen_id = $10,
        departures = $11
    where pgque_name = $1 returning pgque_name)
insert into pgque_amqp.cursor_change (pgque_name, number, removed, written)
select pgque_name, $13::bigint, $12::bigint[], $5::bigint[] from saved
where cardinality($12::bigint[]) + cardinality($5::bigint[]) > 0;

-- name: record_finished
select pgque_amqp._record_finished($1, $2, $3, $4::text::jsonb);

-- name: apply_mode
select has_more, unclaimed, repeated::text, gained::text, is_locked
from pgque_amqp._apply_mode($1, $2, $3, $4::bigint > 0, $5::bigint * interval '1 ms', $6::bigint > 0);

-- name: move
select pgque_amqp._move($1, $2::text::int8multirange, $3, $4, $5, $6, $7, $8, $9);

-- name: delay_retries
select pgque_amqp._delay_retries($1, $2::text::int8multirange, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: release_retries
select txid, next_due, released from pgque_amqp._release_retries($1, $2, $3, $4, $5);

-- name: forget_retries
select pgque_amqp._forget_retries($1, $2, $3);

-- name: purge_retries
delete from pgque_amqp.delayed_retry where pgque_name = $1;

-- name: create_queue
select pgque_name, uncounted::text, suspect::text, backlogs::text, pending, mode, claimed::text,
       pgque_amqp._add_ttl($1, $2, $6::text::bigint, 0), current_setting('pgque_amqp.has_reused')::boolean
from pgque_amqp._create_queue($1, $2, $3, $4, $5);

-- name: change_ttl
select pgque_amqp._change_ttl($1, $2, $3::text::bigint, $4, $5, $6);

-- name: set_deduplication
select pgque_amqp._set_deduplication($1, $2, $3, $4, $5, $6);

-- name: delete_queue
select pgque_amqp._delete_queue($1, $2);

-- name: create_exchange
insert into pgque_amqp.exchange (vhost, name, type, auto_delete, internal, arguments)
values ($1, $2, $3, $4, $5, $6)
on conflict (vhost, name) do update
set type = excluded.type, auto_delete = excluded.auto_delete, internal = excluded.internal,
    arguments = excluded.arguments;

-- name: delete_exchange
select pgque_amqp._delete_exchange($1, $2);

-- name: create_binding
insert into pgque_amqp.binding (vhost, source, to_exchange, destination, routing_key, arguments)
values ($1, $2, $3, $4, $5, $6) on conflict do nothing;

-- name: delete_binding
delete from pgque_amqp.binding
where vhost = $1 and source = $2 and to_exchange = $3 and destination = $4 and routing_key = $5
  and arguments = $6;

-- name: add_memory_route
insert into pgque_amqp.memory_route (vhost, exchange) values ($1, $2) on conflict do nothing;

-- The exchange may have been deleted by an earlier change.
-- name: save_history
with dropped as (
    delete from pgque_amqp.recent_history where vhost = $1::bytea and exchange = $2::bytea and number < $3::bigint)
insert into pgque_amqp.recent_history (vhost, exchange, number, envelope, body)
select e.vhost, e.name, $4::bigint + added.place - 1, added.envelope, added.body
from pgque_amqp.exchange e, unnest($5::bytea[], $6::bytea[]) with ordinality as added (envelope, body, place)
where e.vhost = $1 and e.name = $2
on conflict (vhost, exchange, number) do update set envelope = excluded.envelope, body = excluded.body;

-- name: configure_broker
select pgque_amqp._configure($1::text::jsonb)::text;

-- name: delay
insert into pgque_amqp.delayed (due_ms, id, vhost, exchange, envelope, body)
select unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bytea[]), unnest($4::bytea[]),
       unnest($5::bytea[]), unnest($6::bytea[])
on conflict do nothing;

-- name: release
select pgque_amqp._release($1, $2, $3);

-- name: give_up
select pgque_amqp._give_up($1);

-- name: stop
select pgque_amqp._leave($1);

-- name: start_vhosts
select pgque_amqp._start_vhosts($1);

-- name: load_exchanges
select vhost, name, type, auto_delete, internal, arguments from pgque_amqp.exchange
where vhost = any ($1);

-- name: load_queues
select q.vhost, q.name, q.auto_delete, q.arguments,
       c.pgque_name, c.uncounted::text, c.suspect::text, c.backlogs::text, c.pending,
       c.mode, c.claimed::text, q.ttl_history, coalesce(c.retain_ms, 0),
       c.mode = 'own' and isempty(c.claimed), c.seen_id,
       exists (select from pgque_amqp.deduplication d where d.vhost = q.vhost and d.queue = q.name) as deduplicates
from pgque_amqp.queue q join pgque_amqp.cursor c using (pgque_name) where q.vhost = any ($1);

-- name: load_retries
select vhost, pgque_name, count(*), sum(size)::bigint, min(due_ms)
from pgque_amqp.queue join pgque_amqp.delayed_retry using (pgque_name)
where vhost = any ($1) group by vhost, pgque_name;

-- name: load_receipts
select vhost, pgque_name from pgque_amqp.queue join pgque_amqp.receipt_key using (pgque_name) where vhost = any ($1);

-- name: load_bindings
select vhost, source, to_exchange, destination, routing_key, arguments
from pgque_amqp.binding where vhost = any ($1) order by id;

-- name: load_histories
select vhost, exchange, number, envelope, body from pgque_amqp.recent_history
where vhost = any ($1) order by vhost, exchange, number;

-- name: load_requests
select * from pgque_amqp._open_requests($1);

-- name: open_chosen
select pgque_amqp._open_chosen($1, $2, $3, $4, $5::text::jsonb, $6::text::int8multirange, $7, $8::text::jsonb,
                               $9::bigint > 0, $10, nullif($11, '')::uuid);

-- name: open_done
select pgque_amqp._open_done($1, $2::text::jsonb, $3, nullif($4, '')::uuid);

-- name: next_chosen
select * from pgque_amqp._next_chosen($1, $2);

-- name: record_removed
select pgque_amqp._record_removed($1, $2, $3, $4);

-- name: finish_action
select pgque_amqp._finish_action($1, $2, $3, nullif($4, '')::uuid, $5::text::jsonb);
