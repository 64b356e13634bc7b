-- Ticks, and moving the PgQue consumer `amqp` along them. One connection of each server
-- calls all of these.

create function pgque_amqp._last_tick(in_queue_id integer)
returns table (tick_id bigint, tick_time timestamptz, tick_event_seq bigint)
language sql stable as $$
    select t.tick_id, t.tick_time, t.tick_event_seq from pgque.tick t
    where t.tick_queue = in_queue_id order by t.tick_queue desc, t.tick_id desc limit 1
$$;

-- Takes the locks that a tick needs on the queue's sequences, unless that means waiting. It writes
-- nothing, so its subtransaction gets no id. A transaction waits once, however many are locked.
create function pgque_amqp._lock_sequences(in_queue text) returns boolean
language plpgsql set lock_timeout = '1ms' as $$
declare
    known constant text := 'pgque_amqp.locked_relations';
    sequences bigint[];
begin
    select array[to_regclass(queue_event_seq)::oid, to_regclass(queue_tick_seq)::oid] into sequences
    from pgque.queue where queue_name = in_queue;
    if sequences && nullif(current_setting(known, true), '')::bigint[] then
        return false;
    end if;
    perform pg_sequence_last_value(sequences[1]::oid), pg_sequence_last_value(sequences[2]::oid);
    return true;
exception when lock_not_available then
    perform set_config(known, pgque_amqp._locked_relations()::text, true);
    return false;
end
$$;

create function pgque_amqp._call_ticker(in_queue text) returns void
language plpgsql as $$
begin
    if pgque_amqp._scheduler_is_stalled() then
        perform pgque_amqp._tick_for_scheduler(in_queue);
    else
        perform pgque.ticker(in_queue);
    end if;
end
$$;

-- A tick refers to its queue's row, which a rotation or a drop holds until its transaction ends.
create function pgque_amqp._try_lock_queue(in_queue text) returns boolean
language plpgsql as $$
begin
    perform from pgque.queue where queue_name = in_queue for key share skip locked;
    return found and pgque_amqp._lock_sequences(in_queue);
end
$$;

-- Passes over a queue that is locked, that another server is ticking, or that a repair has left out.
create function pgque_amqp._tick_if_free(in_queue text) returns void
language plpgsql as $$
declare
    id constant integer := (select queue_id from pgque.queue where queue_name = in_queue);
begin
    if pg_try_advisory_xact_lock(pgque_amqp._lock('tick'), id) and pgque_amqp._try_lock_queue(in_queue)
       and not pgque_amqp._awaits_repair(id) then
        perform pgque_amqp._call_ticker(in_queue);
    end if;
end
$$;

-- ticker() counts new events by the sequence, so drawing ids makes a tick due. force_tick() would set
-- the sequence, which can hand out an id twice. Returns the ids.
create function pgque_amqp._draw_ids(in_queue text, in_at_least integer) returns int8multirange
language plpgsql as $$
begin
    return (select range_agg(int8range(id, id + 1)) from (
        select nextval(q.queue_event_seq) as id
        from pgque.queue q, pgque_amqp._last_tick(q.queue_id) t,
             generate_series(1, greatest(
                 in_at_least,
                 q.queue_ticker_max_count + t.tick_event_seq
                     - coalesce(pg_sequence_last_value(q.queue_event_seq::regclass), 0)))
        where q.queue_name = in_queue) as ids);
end
$$;

-- A scheduler may be making a tick that we cannot see yet and that lacks our events, so for it at least
-- one id is drawn. Returns the ids.
create function pgque_amqp._force_tick(in_queue text) returns int8multirange
language plpgsql as $$
declare
    stands_down constant boolean := pgque_amqp._scheduler_ticks();
    drawn int8multirange;
begin
    perform pg_advisory_xact_lock(pgque_amqp._lock('tick'), queue_id)
    from pgque.queue where queue_name = in_queue;
    drawn := pgque_amqp._draw_ids(in_queue, (stands_down or pgque_amqp._scheduler_is_stalled())::integer);
    if not stands_down then
        perform pgque_amqp._call_ticker(in_queue);
    end if;
    return drawn;
end
$$;

-- A tick from now on, unless pg_cron ticks.
create function pgque_amqp._start_tick(in_queue text, out finished int8multirange, out tick bigint)
language plpgsql as $$
begin
    perform pgque_amqp._force_tick(in_queue);
    select pgque_amqp._finished(t.tick_snapshot), t.tick_id into strict finished, tick
    from pgque.queue q cross join pgque_amqp._last_tick(q.queue_id) last
    join pgque.tick t on t.tick_queue = q.queue_id and t.tick_id = last.tick_id
    where q.queue_name = in_queue;
end
$$;

-- Ticks the queues. For each run of ids that no event will have, it gives the queue's place in
-- `in_queues`, a start and an end. With `in_skips_locked`, both are 0 for a queue that is locked, and is
-- still to be ticked.
create function pgque_amqp._tick(in_queues text[], in_skips_locked boolean default false) returns bigint[]
language plpgsql as $$
declare
    drawn bigint[] := '{}';
    ids int8range;
begin
    for place in 1 .. cardinality(in_queues) loop
        continue when not exists (
            select from pgque.queue
            where queue_name = in_queues[place] and not queue_ticker_paused and not queue_external_ticker);
        if in_skips_locked and not pgque_amqp._try_lock_queue(in_queues[place]) then
            drawn := drawn || array[place, 0, 0];
            continue;
        end if;
        for ids in select unnest(pgque_amqp._force_tick(in_queues[place])) loop
            drawn := drawn || array[place, lower(ids), upper(ids)];
        end loop;
    end loop;
    return drawn;
end
$$;

-- PgQue's own ticking, for the queues that AMQP does not know, but for those about to be dropped.
-- On taking over from pg_cron, also for ours: it may have left some ticks unmade.
-- Returns whether there may be any. Without `in_looks`, it only keeps an eye on pg_cron.
create function pgque_amqp._tick_others(in_looks boolean) returns boolean
language plpgsql as $$
declare
    takes_over constant boolean := pgque_amqp._scheduler_ticks('5 seconds');
begin
    if pgque_amqp._scheduler_ticks() or not (in_looks or takes_over) then
        return takes_over;
    end if;
    perform pgque_amqp._tick_if_free(q.queue_name) from pgque.queue q
    where not q.queue_ticker_paused and not q.queue_external_ticker
      and (takes_over or not exists (select from pgque_amqp.queue where pgque_name = q.queue_name))
      and (not exists (select from pgque_amqp.created_queue where pgque_id = q.queue_id)
           or exists (select from pgque.subscription where sub_queue = q.queue_id));
    return found;
end
$$;

-- Ticks some of our queues that have been idle for their idle period. Returns the queues that hold
-- no message and whose consumer `amqp` is behind: a fresh save lets it move on.
create function pgque_amqp._tick_idle() returns setof text
language plpgsql as $$
declare
    state record;
    ticks_left integer := case when pgque_amqp._scheduler_ticks() then 0
                               else greatest(10, (select count(*) from pgque_amqp.cursor) / 100) end;
begin
    for state in
        select * from (
            select q.queue_name, t.tick_time + q.queue_ticker_idle_period as idle_from,
                   t.tick_time < now() - q.queue_ticker_idle_period
                       and not q.queue_ticker_paused and not q.queue_external_ticker as is_idle,
                   s.sub_last_tick < case when c.mode <> 'shared' then t.tick_id else
                       (select min(tick_id) from pgque_amqp._group(c.pgque_name)) end
                       and c.oldest_txid is null as is_behind
            from pgque_amqp.cursor c
            join pgque.queue q on q.queue_name = c.pgque_name
            left join (pgque.subscription s join pgque.consumer holder on holder.co_id = s.sub_consumer)
                 on s.sub_queue = q.queue_id
                and holder.co_name in (pgque_amqp._holder_name(c.mode), 'amqp-held')
            cross join pgque_amqp._last_tick(q.queue_id) t
            where c.pgque_name in (select * from pgque_amqp._own_queues())) as queue
        where is_idle or is_behind order by idle_from
    loop
        if state.is_idle and ticks_left > 0 and pgque_amqp._lock_sequences(state.queue_name) then
            ticks_left := ticks_left - 1;
            perform pgque_amqp._tick_if_free(state.queue_name);
        end if;
        if state.is_behind then
            return next state.queue_name;
        end if;
    end loop;
end
$$;

-- Moves `amqp` to the last tick in which nothing is visible that the saved cursor still needs. That
-- holds back rotation. register_consumer_at() would lock the consumer for all its queues. In a
-- shared queue `amqp-held` moves instead, and stays behind the group, whose batches we may claim.
-- A subscription that is locked moves after a later save. Each queue is looked up by itself: for all
-- at once, PostgreSQL would plan at each call, and might read every queue's rows.
create function pgque_amqp._advance(in_queues text[]) returns void
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    name text;
    state record;
    barrier bigint;
    target bigint;
begin
    foreach name in array in_queues loop
        select s.*, c.uncounted + c.claimed as uncounted, c.oldest_txid, c.mode into state
        from (select *, pgque_amqp._holder_name(name, mode) as holder from pgque_amqp.cursor
              where pgque_name = name offset 0) as c,
             pgque_amqp._subscription(name, c.holder) s;
        continue when not found;
        select t.tick_id into barrier from pgque.tick t
        where t.tick_queue = state.queue_id and t.tick_id > state.tick_id
          and (pgque_amqp._xmax(t.tick_snapshot) > state.oldest_txid
               or pgque_amqp._finished(t.tick_snapshot) && state.uncounted)
        order by t.tick_queue, t.tick_id limit 1;
        if state.mode = 'shared' then
            barrier := least(barrier, (select min(tick_id) + 1 from pgque_amqp._group(name)));
        end if;
        select t.tick_id into target from pgque.tick t
        where t.tick_queue = state.queue_id and t.tick_id > state.tick_id
          and t.tick_id < coalesce(barrier, 9223372036854775807)
        order by t.tick_queue desc, t.tick_id desc limit 1;
        if found then
            update pgque.subscription set sub_last_tick = target, sub_active = now()
            where (sub_queue, sub_consumer) = (
                select sub_queue, sub_consumer from pgque.subscription
                where sub_queue = state.queue_id and sub_consumer = state.consumer_id
                  and sub_last_tick = state.tick_id -- or a change of mode has placed it meanwhile
                for no key update skip locked);
        end if;
    end loop;
end
$$;
