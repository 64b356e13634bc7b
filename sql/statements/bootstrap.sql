-- Run on a blocking connection, as a server enters a database.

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
       -- From PostgreSQL 16, whoever installs PgQue owns it without being in the roles that it made.
       (select rolsuper from pg_roles where rolname = current_user)
           or exists (select from pg_roles
                      where rolname = engine.role and pg_has_role(oid, 'usage'))
           or exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                      where n.nspname = 'pgque' and c.relname = 'queue' and c.relkind = 'r'
                        and pg_has_role(c.relowner, 'usage')),
       engine.role
from (select case
          when exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                       where n.nspname = 'pgque' and c.relname = 'queue' and c.relkind = 'r')
          then 'pgque_admin' else 'pgq_admin' end as role) as engine;

-- name: take_lock
select pg_advisory_xact_lock(x'706771616d7170'::bigint); -- "pgqamqp" in ASCII

-- Servers that run would queue up behind an upgrade that waits for a lock. Each holds this advisory
-- one, whose key is pgque_amqp._lock('work').
-- name: spare_running_servers
select set_config('lock_timeout', '200ms', true)
where exists (select from pg_locks where locktype = 'advisory' and classid = x'70676102'::integer
              and database = (select oid from pg_database where datname = current_database()));

-- name: engine_version
select pgque.version();

-- Not every version has the column least_version.
-- Dropping schema pgque takes along our functions that have its type, and then all are made anew.
-- name: schema_state
select schema_version,
       case when exists (select from pg_proc where pronamespace = 'pgque_amqp'::regnamespace
                         and prorettype = to_regtype('pgque.message')) then functions_digest end,
       (to_jsonb(server) ->> 'least_version')::integer
from pgque_amqp.server;

-- name: set_schema_state
update pgque_amqp.server set schema_version = $1::bigint, functions_digest = $2;

-- The user and the vhost of sql/migrations/001_catalog.sql, and with them their permission.
-- name: remove_defaults
with removed as (delete from pgque_amqp.account)
delete from pgque_amqp.vhost;

-- name: has_no_user_or_vhost
select not exists (select from pgque_amqp.account) and not exists (select from pgque_amqp.vhost);

-- name: add_first_user
with account as (
    insert into pgque_amqp.account (name, password_hash, hashing_algorithm, tags)
    values (convert_from($1::bytea, 'UTF8'), translate(encode($2::bytea, 'base64'), e'\n', ''), $3::text,
            '["administrator"]')
    returning name
), vhost as (
    insert into pgque_amqp.vhost (name, description) values ($4::bytea, 'Default virtual host')
    returning name
)
insert into pgque_amqp.permission select vhost.name, account.name, '.*', '.*', '.*' from vhost, account;

-- name: check_copy
select pgque_amqp._check_copy();

-- pg_dump keeps a lock on each table and sequence. PostgreSQL promises room for this many, though
-- spare shared memory often holds more.
-- name: check_lock_table
do $$
declare
    allowed constant integer := current_setting('max_locks_per_transaction');
    holders constant integer := current_setting('max_connections')::integer
                                + current_setting('max_prepared_transactions')::integer;
    locks constant bigint := (
        select count(*) from pg_class
        where relkind in ('r', 'p', 'S') and relpersistence <> 't'
          and relnamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace));
begin
    if locks > allowed::bigint * holders then
        raise warning 'pg_dump of database % may fail: it locks % tables and sequences, and '
                      'max_locks_per_transaction = % is sure to hold only %; raise that to at least %',
            current_database(), locks, allowed, allowed * holders, ceil(locks::numeric / holders);
    end if;
end
$$;

-- name: join
select pgque_amqp._join($1, $2, $3::bigint::integer, $4::bigint > 0);

-- name: take_over
select pgque_amqp._take_over($1, $2, $3, $4, $5);

-- name: membership
select pgque_amqp._this_node(), pgque_amqp._timeline(), known_txid, secret from pgque_amqp.server;

-- name: backend
select pg_catalog.pg_backend_pid();
