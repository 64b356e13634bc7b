-- Users' own views depend on these, so they are replaced and never dropped: a new column goes last.
-- They may call no function whose name starts with an underscore, since those are dropped.

-- The saved counts, plus the committed events that the server has not counted yet.
create or replace function pgque_amqp.depth(
    pgque_name text, out ready bigint, out unacked bigint, out dead_letters bigint)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    saved pgque_amqp.cursor;
    unseen int8multirange;
begin
    select * into saved from pgque_amqp.cursor c where c.pgque_name = depth.pgque_name;
    if not found or not exists (select from pgque.queue where queue_name = pgque_name) then
        return;
    end if;
    unacked := saved.unacked;
    select count(*) into dead_letters from pgque.dead_letter
    where dl_queue_id = (select queue_id from pgque.queue where queue_name = pgque_name);
    unseen := saved.uncounted + saved.claimed + coalesce(
        (select pgque_amqp._between(queue_id, tick_id, null) from pgque_amqp._group(pgque_name)
         where member is null and saved.mode <> 'own'), '{}');
    begin
        execute format('select count(*) + $2 from %s where %s', pgque_amqp._events_sql(pgque_name),
                       pgque_amqp._is_ours_sql(pgque_name))
        into ready using unseen * pgque_amqp._finished(pg_current_snapshot()), saved.ready;
        ready := coalesce(pgque_amqp._stream_depth(pgque_name), ready);
        -- Gives the event tables' locks back, which would hold up rotation and fill the lock table.
        raise sqlstate 'UNDO0';
    exception
        when sqlstate 'UNDO0' then
        when undefined_table then -- the queue has been deleted since this statement's snapshot
    end;
end
$$;

create or replace view pgque_amqp.queues as
select pgque_amqp.to_text(q.vhost) as vhost, pgque_amqp.to_text(q.name) as name, pgque_name,
       case when pgque_name in (select pgque_name from pgque_amqp.stream) then 'stream' else c.mode end as mode,
       q.auto_delete, pgque_amqp.decode_table(q.arguments) as arguments
from pgque_amqp.queue q join pgque_amqp.cursor c using (pgque_name);

create or replace view pgque_amqp.exchanges as
select pgque_amqp.to_text(vhost) as vhost, pgque_amqp.readable(name) as name, type, auto_delete,
       internal, pgque_amqp.decode_table(arguments) as arguments
from pgque_amqp.exchange;

create or replace view pgque_amqp.bindings as
select pgque_amqp.to_text(vhost) as vhost, pgque_amqp.readable(source) as source,
       case when to_exchange then pgque_amqp.readable(destination)
            else pgque_amqp.to_text(destination) end as destination,
       case when to_exchange then 'exchange' else 'queue' end as destination_type,
       pgque_amqp.readable(routing_key) as routing_key, pgque_amqp.decode_table(arguments) as arguments
from pgque_amqp.binding;

create or replace view pgque_amqp.depths as
select pgque_amqp.to_text(q.vhost) as vhost, pgque_amqp.to_text(q.name) as name, q.pgque_name,
       d.ready, d.unacked, d.dead_letters,
       (select count(*) from pgque_amqp.delayed_retry r where r.pgque_name = q.pgque_name) as delayed,
       pgque_amqp.oldest_ready_age(q.pgque_name) as oldest_ready_age_seconds
from pgque_amqp.queue q, pgque_amqp.depth(q.pgque_name) d;
