-- The steps of `uninstall`. Each queue has a transaction of its own, since the locks of thousands
-- would not fit the lock table. The schema, which tells what is left to do, goes last.

-- A wait for a lock would hold up the application's senders, so a step is tried again instead.
-- name: uninstall_begin_step
begin;
set local lock_timeout = '200ms';

-- With no row in `node`, a server that was only cut off cannot come back.
-- name: uninstall_mark
with evicted as (delete from pgque_amqp.node)
update pgque_amqp.server set schema_version = $1::bigint;

-- The source of a move has its queues suspended, and only our schema knows how they were.
-- Streams' queues rotate again.
-- name: uninstall_resume_queues
do $$
begin
    if to_regclass('pgque_amqp.move') is not null and to_regclass('pgque.queue') is not null then
        perform pgque_amqp._unmark(side) from pgque_amqp.move where side = 'source';
    end if;
    if to_regclass('pgque_amqp.stream') is not null and to_regclass('pgque.queue') is not null then
        perform pgque_amqp._release_rotation(pgque_name) from pgque_amqp.stream;
    end if;
end
$$;

-- name: uninstall_choose_queue
select set_config('pgque_amqp.queue_id', $1::bigint::text, true);

-- unregister_consumer(), which a forced drop calls, would delete a consumer with its last
-- subscription, and with it that consumer's dead letters in other queues.
-- name: uninstall_drop_queue
do $$
declare
    id constant integer := current_setting('pgque_amqp.queue_id');
begin
    delete from pgque.retry_queue where ev_queue = id;
    delete from pgque.subscription where sub_queue = id;
    perform pgque.drop_queue(queue_name) from pgque.queue where queue_id = id;
end
$$;

-- name: uninstall_unsubscribe
do $$
declare
    id constant integer := current_setting('pgque_amqp.queue_id');
    amqp constant integer := (select co_id from pgque.consumer where co_name = 'amqp');
    group_id integer;
begin
    -- Whoever adds a worker locks this row first.
    select sub_id into group_id from pgque.subscription where sub_queue = id and sub_consumer = amqp for update;
    delete from pgque.subscription using pgque.consumer
    where sub_queue = id and sub_consumer = co_id and co_name in ('amqp-held', 'amqp.server');
    if not exists (select from pgque.subscription
                   where sub_queue = id and sub_id = group_id and sub_consumer <> amqp) then
        delete from pgque.retry_queue where ev_queue = id and ev_owner = group_id;
        delete from pgque.subscription where sub_queue = id and sub_consumer = amqp;
    end if;
end
$$;

-- Only a table's owner may drop its trigger. But the right that made the trigger can also point it at
-- another function, and dropping that takes the trigger along. Any that remain go with the schema.
-- name: uninstall_drop_guards
do $$
declare
    triggers constant oid[] := array(
        select pg_trigger.oid from pgque.queue
        join pg_inherits on inhparent = to_regclass(queue_data_pfx) join pg_trigger on tgrelid = inhrelid
        where queue_id = current_setting('pgque_amqp.queue_id')::integer
          and tgname in ('pgque_amqp_guard', 'pgque_amqp_signal') and has_table_privilege(tgrelid, 'trigger'));
    ours record;
begin
    if triggers = '{}' then
        return;
    end if;
    create function pgque_amqp._no_guard() returns trigger language plpgsql as 'begin return null; end';
    for ours in select tgname, tgrelid::regclass from pg_trigger where oid = any (triggers) loop
        execute format('create or replace trigger %I before truncate on %s '
                       'execute function pgque_amqp._no_guard()', ours.tgname, ours.tgrelid);
    end loop;
    drop function pgque_amqp._no_guard() cascade;
end
$$;

-- A consumer stays while a queue that stays has its dead letters, which would go with it.
-- name: uninstall_drop_consumers
delete from pgque.consumer
where (co_name in ('amqp', 'amqp-held', 'amqp-dead-letters') or starts_with(co_name, 'amqp.'))
  and not exists (select from pgque.subscription where sub_consumer = co_id)
  and not exists (select from pgque.dead_letter where dl_consumer_id = co_id);

-- name: uninstall_drop_schema
drop schema pgque_amqp cascade;

-- name: uninstall_drop_adapter
drop schema pgque cascade;
