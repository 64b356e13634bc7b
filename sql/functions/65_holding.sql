-- Keeping the events that a cursor needs, whatever others do to its subscriptions. PgQue's rotation
-- asks only the subscriptions, which any reader may remove or move. So a rotation asks the saved
-- cursor as well, and the subscriptions are put back from it.

-- False too for a group that a worker has made anew, which starts at the last tick.
create function pgque_amqp._has_own_group(in_queue text) returns boolean
language sql stable as $$
    select exists (select from pgque_amqp.cursor c, pgque_amqp._subscription(in_queue, 'amqp') s
                   where c.pgque_name = in_queue and s.sub_id = any (c.owners))
$$;

create function pgque_amqp._group_unread(in_queue text) returns int8multirange
language sql stable as $$
    select pgque_amqp._between(min(queue_id), min(tick_id), null) from pgque_amqp._group(in_queue)
$$;

-- Follows each save and claim of a queue that is not `own`.
create function pgque_amqp._note_group(in_queue text) returns void
language plpgsql as $$
begin
    update pgque_amqp.cursor
    set group_unread = case when mode = 'shared' then unread end,
        suspect = suspect + claimed * group_suspect
    from pgque_amqp._group_unread(in_queue) as unread
    where pgque_name = in_queue
      and case when mode <> 'shared' then group_unread is not null
               else (group_unread is distinct from unread or claimed && group_suspect)
                    and pgque_amqp._has_own_group(in_queue) end;
end
$$;

-- The transactions whose events must be kept for the cursor, and for a group that has been removed.
create function pgque_amqp._needed(c pgque_amqp.cursor) returns int8multirange
language sql stable as $$
    select c.uncounted + c.claimed
         + case when c.oldest_txid is null then '{}'
                else int8multirange(int8range(c.oldest_txid, null)) end
         + case when c.mode <> 'shared' or pgque_amqp._has_own_group(c.pgque_name) then '{}'
                else coalesce(c.group_unread, '{[0,)}') end
$$;

-- PgQue's rule for a subscriber, applied to the cursor: all that it needs must come after a tick that
-- is later than the last rotation. PL/pgSQL keeps the plan, which costs far more than the query.
create function pgque_amqp._cursor_is_behind(in_queue_id integer) returns boolean
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
begin
    return exists (
        select from pgque.queue q
        join pgque_amqp.cursor c on c.pgque_name = q.queue_name, pgque_amqp._needed(c) as needed
        where q.queue_id = in_queue_id and not isempty(needed) and not exists (
            select from pgque.tick t
            where t.tick_queue = q.queue_id and pgque_amqp._xmin(t.tick_snapshot) > q.queue_switch_step2
              and not pgque_amqp._finished(t.tick_snapshot) && needed));
end
$$;

-- pg_dump takes its snapshot before its locks. It finds a table empty that was truncated in between,
-- and fails on one that was dropped.
create function pgque_amqp._is_being_dumped() returns boolean
language plpgsql stable as $$
begin
    return exists (select from pg_stat_activity
                   where datname = current_database() and application_name in ('pg_dump', 'pg_dumpall'));
end
$$;

-- Holds back a rotation by pg_cron or pgque.maint(), even while no server runs. PgQue takes this
-- error for a busy table, and goes on to the next queue. Any other TRUNCATE is let through.
-- Triggers depend on this function, so it is replaced and never dropped.
create or replace function pgque_amqp.guard_rotation() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    id constant integer := split_part(tg_table_name, '_', 2); -- the table may pass to another queue
    callers text;
begin
    get diagnostics callers = pg_context;
    if strpos(callers, 'maint_rotate_tables_step1') > 0
       and (pgque_amqp._cursor_is_behind(id) or pgque_amqp._is_being_dumped()
            or pgque_amqp._is_retained((select queue_name from pgque.queue where queue_id = id), tg_relid)) then
        raise lock_not_available using message = 'AMQP or a dump still needs this queue''s older events';
    end if;
    return null;
end
$$;

create function pgque_amqp._has_guard(in_table oid) returns boolean
language plpgsql stable as $$
begin
    return exists (select from pg_trigger where tgrelid = in_table and tgname = 'pgque_amqp_guard');
end
$$;

-- Whether an event table has no guard, and we have the right to give it one.
create function pgque_amqp._lacks_guard(in_table oid) returns boolean
language sql stable as $$
    select not pgque_amqp._has_guard(in_table) and has_table_privilege(in_table, 'trigger')
$$;

-- Does nothing while a sender uses the tables, since waiting would hold up all later senders.
create function pgque_amqp._guard_tables(in_queue text) returns void
language plpgsql as $$
declare
    unguarded record;
begin
    for unguarded in
        select inhrelid::regclass as name
        from pgque.queue join pg_inherits on inhparent = queue_data_pfx::regclass
        where queue_name = in_queue and pgque_amqp._lacks_guard(inhrelid)
    loop
        execute format('lock table %s in share row exclusive mode nowait', unguarded.name);
        execute format('create trigger pgque_amqp_guard before truncate on %s '
                       'execute function pgque_amqp.guard_rotation()', unguarded.name);
    end loop;
exception when lock_not_available then
end
$$;

-- A queue's tables get their guards together, so the first stands for all.
create function pgque_amqp._unguarded() returns setof text
language sql stable as $$
    select queue_name from pgque.queue
    where queue_name in (select * from pgque_amqp._own_queues())
      and pgque_amqp._lacks_guard(to_regclass(queue_data_pfx || '_0'))
$$;

-- The queues whose PgQue queue or subscriptions someone has removed, replaced, or moved past what the
-- cursor needs.
create function pgque_amqp._detached_queues() returns setof text
language sql stable as $$
    select c.pgque_name from pgque_amqp.cursor c
    left join pgque.queue q on q.queue_name = c.pgque_name
    left join pgque.subscription main on main.sub_queue = q.queue_id
         and main.sub_consumer = (select co_id from pgque.consumer where co_name = 'amqp')
    left join pgque.subscription held on held.sub_queue = q.queue_id
         and held.sub_consumer = (select co_id from pgque.consumer where co_name = 'amqp-held'),
    lateral (select coalesce(held.sub_last_tick, case c.mode when 'own' then main.sub_last_tick end),
                    least(c.oldest_txid, lower(c.uncounted), lower(c.claimed)))
        as holder (tick_id, needed_txid)
    where q.queue_id is null
       or (c.mode = 'shared' or c.mode = 'own' and held.sub_id is null) -- else it has a stand-in
          and (main.sub_id is null or main.sub_id <> all (c.owners))
       or holder.tick_id is null and (c.mode <> 'sql-only' or holder.needed_txid is not null)
       or (select pgque_amqp._xmin(t.tick_snapshot) > holder.needed_txid
                  and exists (select from pgque.tick where tick_queue = q.queue_id and tick_id < t.tick_id)
           from pgque.tick t where t.tick_queue = q.queue_id and t.tick_id = holder.tick_id)
$$;

create function pgque_amqp._detached() returns setof text
language sql stable as $$
    select name from pgque_amqp._detached_queues() as name
    where name in (select * from pgque_amqp._own_queues())
$$;

-- The last tick after which all of `in_txids` come, or else the first that is left.
create function pgque_amqp._tick_before(in_queue text, in_txids int8multirange) returns bigint
language sql stable as $$
    select coalesce(
        (select tick_id from pgque.tick
         where tick_queue = queue_id and not pgque_amqp._finished(tick_snapshot) && in_txids
         order by tick_queue desc, tick_id desc limit 1),
        (select min(tick_id) from pgque.tick where tick_queue = queue_id))
    from pgque.queue where queue_name = in_queue
$$;

-- Makes a new group into the one that `saved` knew. It gets the old id, which the events that were
-- handed back to it bear. Workers may have gone on since the save, so what it repeats is flagged.
create function pgque_amqp._restore_group(saved pgque_amqp.cursor) returns void
language plpgsql as $$
declare
    old_id constant integer := saved.owners[cardinality(saved.owners)];
    unread constant int8multirange := coalesce(saved.group_unread, '{[0,)}');
    made record;
begin
    select * into strict made from pgque_amqp._subscription(saved.pgque_name, 'amqp');
    update pgque.subscription set sub_id = old_id where sub_queue = made.queue_id and sub_id = made.sub_id;
    update pgque.retry_queue set ev_owner = old_id where ev_owner = made.sub_id;
    perform pgque_amqp._place(saved.pgque_name, 'amqp', pgque_amqp._tick_before(saved.pgque_name, unread));
    update pgque_amqp.cursor
    set owners = saved.owners, group_suspect = unread * pgque_amqp._finished(pg_current_snapshot())
    where pgque_name = saved.pgque_name;
end
$$;

create function pgque_amqp._subscribe_again(saved pgque_amqp.cursor) returns void
language plpgsql as $$
declare
    name constant text := saved.pgque_name;
    needed int8multirange := pgque_amqp._needed(saved);
    lost_group constant boolean := saved.mode = 'shared' and not pgque_amqp._has_own_group(name);
begin
    perform pgque_amqp._subscribe(name, saved.mode);
    if lost_group then
        perform pgque_amqp._restore_group(saved);
    end if;
    if saved.mode = 'shared' then
        needed := needed + pgque_amqp._group_unread(name);
    elsif saved.mode = 'sql-only' and not isempty(needed) then
        perform pgque_amqp._add_subscription(name, 'amqp-held');
    end if;
    perform pgque_amqp._place(name, pgque_amqp._holder_name(name, saved.mode),
                              pgque_amqp._tick_before(name, needed));
end
$$;

-- Mends what _detached, _unguarded and _unheld_streams find.
create function pgque_amqp._reattach(in_queue text, out was_dropped boolean)
language plpgsql as $$
declare
    saved pgque_amqp.cursor;
begin
    -- A worker that polls locks the consumer and then the group. The other order would rarely get both.
    perform from pgque.consumer
    where co_name = 'amqp' and not pgque_amqp._has_own_group(in_queue)
      and exists (select from pgque_amqp.cursor where pgque_name = in_queue and mode = 'shared')
    for key share;
    select * into saved from pgque_amqp.cursor
    where pgque_name = in_queue and pgque_name in (select * from pgque_amqp._detached_queues())
    for update;
    if found then
        was_dropped := not exists (select from pgque.queue where queue_name = in_queue);
        if was_dropped then
            raise warning 'PgQue queue "%" was removed; adding it again', in_queue;
            perform pgque_amqp._ensure_queue(in_queue);
            delete from pgque_amqp.removed where pgque_name = in_queue; -- its ids start again
            -- But not where receipts name the old ones.
            perform pgque_amqp._advance_queue_sequences(in_queue) from pgque_amqp.receipt_key where pgque_name = in_queue;
        else
            raise warning 'a subscription that AMQP needs on PgQue queue "%" was removed or moved; '
                          'putting it back', in_queue;
        end if;
        perform pgque_amqp._subscribe_again(saved);
        update pgque_amqp.cursor set seen_id = 0 where pgque_name = in_queue;
    end if;
    perform pgque_amqp._guard_tables(in_queue);
    perform pgque_amqp._hold_rotation(in_queue);
end
$$;
