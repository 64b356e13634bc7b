-- What `uninstall` finds, before it changes anything. Most statements give lines for a person. They
-- use only what every release's schema has, and never compare a stored transaction id with this
-- cluster's, since the database may be a copy.

-- name: uninstall_inspect
select to_regnamespace('pgque_amqp') is not null,
       exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
               where n.nspname = 'pgque' and c.relname = 'subscription'),
       exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
               where n.nspname = 'pgque' and c.relname = 'subscription' and c.relkind = 'v'),
       quote_ident(current_database());

-- name: uninstall_check_rights
do $$
declare
    owner constant regrole := (select nspowner from pg_namespace where nspname = 'pgque_amqp');
begin
    if not pg_has_role(owner, 'usage') then
        raise object_not_in_prerequisite_state using
            message = format('role %I may not drop schema pgque_amqp', current_user),
            hint = format('connect as %s, or GRANT that role to this one', owner);
    elsif to_regclass('pgque.subscription') is null then
        if owner is not null and to_regnamespace('pgq') is not null then
            raise object_not_in_prerequisite_state using
                message = 'schema pgque is missing, and the queues cannot be removed without it',
                hint = 'start a server once, which puts it back';
        end if;
    elsif not has_table_privilege('pgque.subscription', 'delete') then
        raise object_not_in_prerequisite_state using
            message = format('role %I may not change the queues', current_user),
            hint = 'connect as the server''s role';
    end if;
end
$$;

-- Amid a move, queues are where the statements below do not look.
-- name: uninstall_check_no_move
do $$
begin
    if to_regclass('pgque_amqp.move') is not null then
        perform pgque_amqp._refuse_marked(m) from pgque_amqp.move m
        where state <> 'done' and (state <> 'copied' or vhost is not null or other_side = 'PgQue');
        if to_regclass('pgque.queue') is not null then
            perform pgque_amqp._check_engine();
        end if;
    end if;
end
$$;

-- For the statements that follow, which so need no schema of ours: the ids of the PgQue queues that
-- the server created. A later queue of the same name has another id.
-- name: uninstall_find_created
do $$
begin
    perform set_config('pgque_amqp.created', '{}', false);
    if to_regnamespace('pgque_amqp') is not null and to_regclass('pgque.queue') is not null then
        perform set_config('pgque_amqp.created', array(
            select queue_id from pgque.queue
            join pgque_amqp.created_queue on (pgque_name, pgque_id) = (queue_name, queue_id))::text, false);
    end if;
end
$$;

-- The queues to drop, and those that have a subscription or a guard of ours. In the source of a move,
-- consumers' names have the prefix of pgque_amqp._suspended_name.
-- name: uninstall_queues
select queue_id, is_created
from pgque.queue,
     lateral (select queue_id in (select unnest(current_setting('pgque_amqp.created')::integer[]))) as made (is_created)
where is_created
   or queue_id in (select sub_queue from pgque.subscription join pgque.consumer on co_id = sub_consumer
                   where starts_with(co_name, 'pgque-amqp moved '))
   or to_regclass(queue_data_pfx) in (
       select inhparent from pg_inherits join pg_trigger on tgrelid = inhrelid where tgname = 'pgque_amqp_guard')
   or queue_id in (
       select sub_queue from pgque.subscription own join pgque.consumer on co_id = sub_consumer
       where co_name in ('amqp-held', 'amqp.server') or co_name = 'amqp' and not exists (
           select from pgque.subscription
           where sub_queue = own.sub_queue and sub_id = own.sub_id and sub_consumer <> own.sub_consumer))
order by queue_id;

-- Counts the messages of every AMQP queue, and those of each SQL subscriber of a queue that is
-- dropped. A `do` can only leave its lines in settings.
-- name: uninstall_count
do $$
declare
    created constant integer[] := current_setting('pgque_amqp.created');
    reader record;
    unread bigint;
    queues text[] := '{}';
    subscribers text[] := '{}';
begin
    for reader in
        with subscription as (
            select sub_queue, sub_id, regexp_replace(co_name, '^pgque-amqp moved ', '') as co_name, tick_snapshot
            from pgque.subscription join pgque.consumer on co_id = sub_consumer
            left join pgque.tick on (tick_queue, tick_id) = (sub_queue, sub_last_tick))
        select true as is_amqp, pgque_name, queue_data_pfx, c.owners, c.ready + c.unacked as counted,
               c.uncounted + c.claimed as txids, tick_snapshot,
               format('%s in vhost %s%s', pgque_amqp.to_text(a.name), pgque_amqp.to_text(a.vhost),
                      case when queue_id <> all (created) then ', whose PgQue queue stays' end) as name
        from pgque_amqp.queue a join pgque_amqp.cursor c using (pgque_name)
        join pgque.queue on queue_name = pgque_name
        left join subscription on sub_queue = queue_id and co_name = 'amqp' and c.mode <> 'own'
             -- A group with workers keeps its backlog in a queue that stays.
             and (queue_id = any (created) or sub_id not in (
                 select sub_id from subscription where starts_with(co_name, 'amqp.') and co_name <> 'amqp.server'))
        union all
        select false, null, queue_data_pfx, array[sub_id], 0, '{}', tick_snapshot, format('%s on %s', co_name, queue_name)
        from subscription join pgque.queue on queue_id = sub_queue
        where queue_id = any (created) and co_name not in ('amqp', 'amqp-held', 'amqp.server')
        order by name
    loop
        begin
            execute format($sql$
                select count(*) + $1 from %s
                where (ev_owner is null or ev_owner = any ($2))
                  and (ev_txid::text::bigint <@ $3 or not pg_visible_in_snapshot(ev_txid::text::xid8, $4))
            $sql$, reader.queue_data_pfx::regclass)
            into unread using reader.counted, reader.owners, reader.txids, reader.tick_snapshot;
            if reader.is_amqp and to_regclass('pgque_amqp.stream') is not null then
                unread := coalesce(pgque_amqp._stream_depth(reader.pgque_name), unread);
            end if;
            raise sqlstate 'UNDO0'; -- gives the tables' locks back, which would fill the lock table
        exception when sqlstate 'UNDO0' then
        end;
        if reader.is_amqp and to_regclass('pgque_amqp.delayed_retry') is not null then -- an older schema lacks it
            unread := unread + (select count(*) from pgque_amqp.delayed_retry where pgque_name = reader.pgque_name);
        end if;
        if reader.is_amqp then
            queues := array_append(queues, format('%s (messages: %s)', reader.name, unread));
        else
            subscribers := array_append(subscribers, reader.name || case
                when reader.tick_snapshot is null then ' (a member of a group)'
                else format(' (unread: %s)', unread) end);
        end if;
    end loop;
    perform set_config('pgque_amqp.queue_lines', queues::text, false),
            set_config('pgque_amqp.subscriber_lines', subscribers::text, false);
end
$$;

-- name: uninstall_lost_queues
select unnest(current_setting('pgque_amqp.queue_lines')::text[]);

-- name: uninstall_lost_subscribers
select unnest(current_setting('pgque_amqp.subscriber_lines')::text[]);

-- name: uninstall_dropped_queues
select format('%s (dead letters: %s, retries: %s)', queue_name, coalesce(letters, 0), coalesce(retries, 0))
from pgque.queue
left join (select dl_queue_id, count(*) as letters from pgque.dead_letter group by 1) as dead on dl_queue_id = queue_id
left join (select ev_queue, count(*) as retries from pgque.retry_queue group by 1) as retry on ev_queue = queue_id
where queue_id in (select unnest(current_setting('pgque_amqp.created')::integer[]))
order by queue_name;

-- name: uninstall_left_queues
select queue_name || ': ' || case
    when has_workers then 'the group amqp stays, for its SQL workers'
    else format('loses %s (retries: %s)', names,
                (select count(*) from pgque.retry_queue where ev_queue = queue_id and ev_owner = any (ids))) end
from pgque.queue join (
    select sub_queue, string_agg(co_name, ', ' order by co_name) as names, array_agg(sub_id) as ids,
           bool_or(co_name not in ('amqp', 'amqp-held', 'amqp.server')) as has_workers
    from pgque.subscription
    join (select co_id, regexp_replace(co_name, '^pgque-amqp moved ', '') as co_name from pgque.consumer) as named
      on co_id = sub_consumer
    where co_name in ('amqp', 'amqp-held') or starts_with(co_name, 'amqp.') group by 1) as ours on sub_queue = queue_id
where queue_id not in (select unnest(current_setting('pgque_amqp.created')::integer[]))
order by queue_name;

-- An older schema lacks these tables, so no plain query can name them.
-- name: uninstall_count_parameters
do $$
declare
    lines text[] := '{}';
begin
    if to_regclass('pgque_amqp.parameter') is not null then
        lines := array['parameters: ' || (select count(*) from pgque_amqp.parameter),
                       'global parameters: ' || (select count(*) from pgque_amqp.global_parameter)];
    end if;
    perform set_config('pgque_amqp.parameter_lines', lines::text, false);
end
$$;

-- name: uninstall_lost_definitions
select format('%s: %s', kind, coalesce(what, 'none')) from (values
    ('delayed messages', (select count(*)::text from pgque_amqp.delayed)),
    ('vhosts', (select string_agg(pgque_amqp.to_text(name), ', ' order by name) from pgque_amqp.vhost)),
    ('users', (select string_agg(name, ', ' order by name) from pgque_amqp.account)),
    ('exchanges', (select count(*)::text from pgque_amqp.exchange)),
    ('bindings', (select count(*)::text from pgque_amqp.binding)),
    ('policies', (select count(*)::text from pgque_amqp.policy))) as line (kind, what)
union all
select unnest(current_setting('pgque_amqp.parameter_lines')::text[]);

-- name: uninstall_own_databases
select pgque_amqp.to_text(name), database from pgque_amqp.vhost where database is not null order by name;

-- name: uninstall_catalog_notes
select 'This database belongs to one vhost. Delete that vhost in the main database, or a server installs here again.'
from pgque_amqp.server where tenant is not null;

-- name: uninstall_engine_notes
with kept as (
    select queue_id from pgque.queue
    where queue_id not in (select unnest(current_setting('pgque_amqp.created')::integer[])))
select 'Nobody ticks or rotates the queues that stay, unless you run a ticker: pgque.start(), or your own calls '
       'of pgque.ticker() and pgque.maint(). Until then their subscribers get nothing new.'
where exists (select from kept) and not exists (select from pgque.config where ticker_job_id is not null)
union all
select 'The queues that stay were suspended by a move. They work again, with what they held before it.'
where exists (select from kept join pgque.queue using (queue_id)
              where queue_disable_insert and queue_rotation_period = '1000 years')
union all
select 'The queues that stay come from a restored dump and deliver nothing new. Run pgque-amqp repair first.'
where exists (select from kept, lateral (
                  select tick_snapshot from pgque.tick where tick_queue = queue_id
                  order by tick_queue desc, tick_id desc limit 1) as last
              where pg_snapshot_xmax(tick_snapshot) > pg_snapshot_xmax(pg_current_snapshot()));

-- PostgreSQL records no dependency for a call in a function's body. $1 is the schema.
-- name: uninstall_callers
select pg_describe_object('pg_proc'::regclass, p.oid, 0)
from pg_proc p join pg_namespace n on n.oid = pronamespace
where nspname not in ('pgque_amqp', $1::text) and prosrc ~* ('\m' || $1::text || '"?\.')
order by 1;

-- Others' objects that a drop of the schemas in $1 and of the tables in $2 would take along.
-- name: uninstall_dependents
with recursive dropped (classid, objid) as (
    select classid, objid from pg_depend
    where refclassid = 'pg_namespace'::regclass
      and refobjid in (select oid from pg_namespace where nspname = any ($1::text[]))
    union
    select 'pg_class'::regclass::oid, to_regclass(name)::oid from unnest($2::text[]) as name
    union
    select d.classid, d.objid from dropped, lateral (
        select classid, objid from pg_depend
        where (refclassid, refobjid) = (dropped.classid, dropped.objid) and deptype in ('a', 'i') offset 0) as d),
outside as (
    select d.classid, d.objid, d.objsubid from dropped
    join pg_depend d on (refclassid, refobjid) = (dropped.classid, dropped.objid) and deptype = 'n'
    where not exists (select from dropped own where (own.classid, own.objid) = (d.classid, d.objid))
    union
    select classid, objid, 0 from dropped join pg_trigger t on t.oid = objid join pg_proc p on p.oid = tgfoid
    where classid = 'pg_trigger'::regclass and not tgisinternal
      and pronamespace::regnamespace::text not in ('pgque_amqp', 'pgque', 'pgq'))
select distinct coalesce(
    (select pg_describe_object('pg_class'::regclass, ev_class, 0) from pg_rewrite
     where classid = 'pg_rewrite'::regclass and oid = objid and rulename = '_RETURN'),
    pg_describe_object(classid, objid, objsubid))
from outside
where not exists (select from pg_trigger
                  where classid = 'pg_trigger'::regclass and oid = objid and starts_with(tgname, 'pgque_amqp_'))
order by 1;

-- name: uninstall_dropped_relations
select array(
    select unnest(array[queue_data_pfx, queue_event_seq, queue_tick_seq] || array(
               select queue_data_pfx || '_' || n from generate_series(0, queue_ntables - 1) as n))
    from pgque.queue where queue_id in (select unnest(current_setting('pgque_amqp.created')::integer[])));

-- Why the adapter must stay, as far as its tables and its owner tell.
-- name: uninstall_adapter_use
select 'other queues remain' where exists (
    select from pgque.queue where queue_id not in (select unnest(current_setting('pgque_amqp.created')::integer[])))
union all
select 'a scheduler has jobs for it' from pgque.config where ticker_job_id is not null
union all
select 'another role owns it' from pg_namespace where nspname = 'pgque' and not pg_has_role(nspowner, 'usage');
