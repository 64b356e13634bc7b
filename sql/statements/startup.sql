-- Run once, on the blocking connection, before the server listens.

-- name: inspect
select current_setting('server_version_num')::integer,
       current_setting('server_encoding'),
       pg_is_in_recovery() or current_setting('transaction_read_only')::boolean,
       quote_ident(current_user),
       quote_ident(current_database()),
       has_database_privilege(current_database(), 'create'),
       exists (select from pg_namespace where nspname = 'pgque'),
       exists (select from pg_extension where extname = 'pgq'),
       exists (select from pg_namespace where nspname = 'pgque_amqp'),
       (select rolsuper from pg_roles where rolname = current_user)
           or exists (select from pg_roles
                      where rolname = engine.role and pg_has_role(oid, 'usage')),
       engine.role
from (select case
          when exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                       where n.nspname = 'pgque' and c.relname = 'queue' and c.relkind = 'r')
          then 'pgque_admin' else 'pgq_admin' end as role) as engine;

-- name: take_lock
select pg_try_advisory_lock($1);

-- name: engine_version
select pgque.version();

-- name: schema_state
select schema_version, functions_digest from pgque_amqp.server;

-- name: set_schema_state
update pgque_amqp.server set schema_version = $1::bigint, functions_digest = $2;

-- name: txids_from_future
select greatest((select known_txid from pgque_amqp.server),
                (select max(pgque_amqp._xmax(t.tick_snapshot))
                 from pgque.queue q, lateral (
                     select tick_snapshot from pgque.tick where tick_queue = q.queue_id
                     order by tick_queue desc, tick_id desc limit 1) as t),
                (select max(upper('{[0,)}' - uncounted)) - 1 from pgque_amqp.cursor
                 where upper_inf(uncounted)))
       > pgque_amqp._own_txid();

-- name: start
select pgque_amqp._start(), pgque_amqp._own_txid();

-- name: load_configuration
select pgque_amqp._configuration()::text;

-- name: load_exchanges
select vhost, name, type, auto_delete, internal, arguments from pgque_amqp.exchange;

-- name: load_queues
select q.vhost, q.name, q.auto_delete, q.arguments,
       c.pgque_name, c.uncounted::text, c.suspect::text, c.backlogs::text, c.pending,
       c.mode, c.claimed::text, c.mode = 'own' and isempty(c.claimed), c.seen_id
from pgque_amqp.queue q join pgque_amqp.cursor c using (pgque_name);

-- name: load_bindings
select vhost, source, to_exchange, destination, routing_key, arguments
from pgque_amqp.binding order by id;
