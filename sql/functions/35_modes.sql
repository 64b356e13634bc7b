-- A queue's subscriptions in each mode.
--
--   own       `amqp` holds back rotation for the cursor, or for a while `amqp-held` as its stand-in.
--   shared    `amqp` is a group, in which we are `amqp.server`. `amqp-held` holds for the cursor.
--   sql-only  `amqp-held`, only until the cursor is empty. SQL workers may keep the group.

create function pgque_amqp._holder_name(mode text) returns text
language sql immutable as $$
    select case mode when 'own' then 'amqp' else 'amqp-held' end
$$;

-- The subscription that holds back rotation for the cursor now, which may be a stand-in.
create function pgque_amqp._holder_name(in_queue text, in_mode text) returns text
language plpgsql stable as $$
begin
    return case when exists (select from pgque_amqp._subscription(in_queue, 'amqp-held'))
                then 'amqp-held' else pgque_amqp._holder_name(in_mode) end;
end
$$;

create function pgque_amqp._has_retries(in_queue text) returns boolean
language sql stable as $$
    select exists (select from pgque_amqp._subscription(in_queue, 'amqp') s
                   join pgque.retry_queue r on r.ev_owner = s.sub_id)
$$;

-- Leaves the group to its SQL workers, and waits for none of them. With none, it is removed unless
-- `in_keeps`.
create function pgque_amqp._leave_group(in_queue text, in_keeps boolean) returns void
language plpgsql as $$
begin
    perform pgque_amqp._remove_member(in_queue, 'server');
    if pgque_amqp._has_workers(in_queue) then
        return;
    end if;
    perform pgque_amqp._lock_group(in_queue);
    if pgque_amqp._has_workers(in_queue) then -- one was joining
        return;
    elsif in_keeps then
        perform pgque_amqp._set_role(in_queue, 'amqp', 'normal', null);
    else
        perform pgque_amqp._unsubscribe(in_queue, 'amqp');
    end if;
end
$$;

-- Gives the cursor all that the group has not finished, among `in_txids`, and removes its members.
-- A worker may have done part of its open batch, so that counts as delivered before.
create function pgque_amqp._dissolve_group(in_queue text, in_txids int8multirange) returns void
language plpgsql as $$
declare
    part record;
    txids int8multirange;
begin
    perform pgque_amqp._lock_group(in_queue);
    perform from pgque.subscription s, pgque_amqp._group(in_queue) g
    where s.sub_queue = g.queue_id and s.sub_consumer = g.consumer_id for no key update of s;
    for part in select * from pgque_amqp._group(in_queue) loop
        txids := in_txids * coalesce(pgque_amqp._between(
            part.queue_id, part.tick_id, case when part.member is not null then part.next_tick_id end),
            '{}');
        update pgque_amqp.cursor
        set claimed = claimed + txids,
            suspect = case when part.member is null then suspect else suspect + txids end
        where pgque_name = in_queue;
        perform pgque_amqp._remove_member(in_queue, part.member) where part.member is not null;
    end loop;
end
$$;

-- Makes sure of the subscriptions that the cursor's mode needs, and notes whose retries are ours.
-- `amqp` moves to `in_tick`, if that is given.
create function pgque_amqp._subscribe(in_queue text, in_mode text, in_tick bigint default null)
returns void
language plpgsql as $$
begin
    if in_mode = 'own' then
        perform pgque_amqp._subscribe_alone(in_queue, in_tick);
    elsif in_mode = 'shared' then
        perform pgque_amqp._join_group(in_queue, 'server', in_tick);
        perform pgque_amqp._add_subscription(in_queue, 'amqp-held');
    end if;
    update pgque_amqp.cursor set owners = owners || s.sub_id
    from pgque_amqp._subscription(in_queue, 'amqp') s
    where pgque_name = in_queue and s.sub_id <> all (owners);
end
$$;

-- This transaction, and all that have begun before it or have committed.
create function pgque_amqp._so_far() returns int8multirange
language sql as $$
    select int8multirange(int8range(0, greatest(pgque_amqp._own_txid() + 1,
                                                pgque_amqp._xmax(pg_current_snapshot()))))
$$;

-- Gives the cursor the retries that wait for `amqp`, due or not, and all else from `in_txid` to now.
create function pgque_amqp._close_cursor(in_queue text, in_txid bigint) returns void
language plpgsql as $$
declare
    copies bigint;
begin
    if pgque_amqp._has_retries(in_queue) then -- maint_retry_events() may be copying the same rows
        lock table pgque.retry_queue in share update exclusive mode;
    end if;
    execute format($sql$
        with retry as (
            delete from pgque.retry_queue r using pgque_amqp._subscription($1, 'amqp') s
            where r.ev_owner = s.sub_id returning r.*)
        insert into %s (ev_id, ev_time, ev_owner, ev_retry, ev_type, ev_data,
                        ev_extra1, ev_extra2, ev_extra3, ev_extra4)
        select new_id, ev_time, ev_owner, ev_retry, ev_type, ev_data,
               ev_extra1, ev_extra2, ev_extra3, ev_extra4
        from (select *, row_number() over (order by ev_id) as rank from retry) as sorted
        join unnest(pgque_amqp._ids_for_copies($1, array(select ev_id from retry order by ev_id)))
             with ordinality as copy (new_id, rank) using (rank)
        order by rank
    $sql$, pgque.current_event_table(in_queue)) using in_queue;
    get diagnostics copies = row_count;
    perform pgque_amqp._announce_copies(in_queue, copies);
    update pgque_amqp.cursor
    set claimed = claimed + (pgque_amqp._so_far() - int8multirange(int8range(0, in_txid)))
    where pgque_name = in_queue;
end
$$;

-- For `shared`, `in_start` is the tick at which a new group takes over, or 0 for the last one. For
-- `sql-only`, it is the first transaction that an `own` cursor has let go of. With no group to take
-- over from, mode `own` starts now.
create function pgque_amqp._set_mode(in_queue text, in_mode text, in_start bigint) returns void
language plpgsql as $$
declare
    old_mode constant text := (select mode from pgque_amqp.cursor where pgque_name = in_queue);
    has_group constant boolean := exists (select from pgque_amqp._group(in_queue));
    start_tick constant bigint :=
        case when in_mode = 'shared' and (old_mode = 'own' or not has_group) then nullif(in_start, 0) end;
    oldest_tick constant bigint := least(
        start_tick,
        (select min(tick_id) from pgque_amqp._group(in_queue)),
        (select tick_id from pgque_amqp._subscription(in_queue, 'amqp-held')));
    keeps_group constant boolean :=
        pgque_amqp._has_workers(in_queue) or pgque_amqp._has_retries(in_queue);
begin
    if in_mode = 'own' and not has_group then
        update pgque_amqp.cursor set claimed = claimed + pgque_amqp._unfinished(pg_current_snapshot())
        where pgque_name = in_queue;
    elsif in_mode = 'own' then
        perform pgque_amqp._dissolve_group(in_queue, '{[0,)}');
    elsif old_mode = 'shared' and not keeps_group then
        perform pgque_amqp._dissolve_group(in_queue, pgque_amqp._so_far());
    elsif old_mode = 'own' and in_mode = 'sql-only' then
        perform pgque_amqp._close_cursor(in_queue, in_start);
    end if;

    perform pgque_amqp._subscribe(in_queue, in_mode,
                                  case in_mode when 'own' then oldest_tick else start_tick end);
    if in_mode = 'sql-only' then
        perform pgque_amqp._add_subscription(in_queue, 'amqp-held');
        perform pgque_amqp._leave_group(in_queue, keeps_group and old_mode = 'shared');
    end if;
    perform pgque_amqp._place(in_queue, 'amqp-held', oldest_tick);
    update pgque_amqp.cursor set mode = in_mode, has_changed_mode = has_changed_mode or mode <> in_mode
    where pgque_name = in_queue;
end
$$;

-- Moves the group's next batch with events, or that of a dead worker, into the cursor. No member
-- holds it, so that one unacked message keeps no other from anyone. Returns whether to ask again at
-- once, or null if a worker's transaction holds the group: that is never waited for.
create function pgque_amqp._claim(in_queue text, in_dead_interval interval) returns boolean
language plpgsql as $$
declare
    batch record;
    txids int8multirange;
begin
    if not pgque_amqp._may_have_batch(in_queue, in_dead_interval) then
        return false;
    elsif not pgque_amqp._try_lock_group(in_queue) then
        return null;
    end if;
    select * into batch from pgque_amqp._take_batch(
        in_queue, in_dead_interval, (select owners from pgque_amqp.cursor where pgque_name = in_queue), 200);
    if batch.to_tick is null then
        return pgque_amqp._may_have_batch(in_queue, null);
    end if;
    txids := pgque_amqp._between(batch.queue_id, batch.from_tick, batch.to_tick);
    update pgque_amqp.cursor
    set claimed = claimed + txids,
        suspect = case when batch.is_taken_over then suspect + txids else suspect end
    where pgque_name = in_queue;
    return true;
end
$$;

-- How many events the group has not handed out, counting no further than a million.
create function pgque_amqp._unclaimed(in_queue text) returns bigint
language plpgsql as $$
declare
    counted bigint;
begin
    execute format('select count(*) from (select from %s where %s limit 1000000) as event',
                   pgque_amqp._events_sql(in_queue), pgque_amqp._is_ours_sql(in_queue))
    into counted
    using (select pgque_amqp._between(queue_id, tick_id, null)
                  * pgque_amqp._finished(pg_current_snapshot())
           from pgque_amqp._group(in_queue) where member is null);
    return counted;
end
$$;

-- Runs after a save of the cursor, in its transaction: changes the mode to `in_mode`, and in a shared
-- queue claims a batch or counts the group's events, if asked. `is_locked` says that a worker's
-- transaction kept it from claiming.
--
-- `gained` is every transaction in the cursor's `claimed`, not only those claimed now. They stay
-- there until a later save has them in `uncounted`, so a lost reply loses none. `repeated` is the
-- transactions whose events must be flagged as redelivered. It includes those claimed earlier, since
-- the lost reply may have said that they were taken over from a dead worker.
create function pgque_amqp._apply_mode(
    in_queue text, in_mode text, in_start bigint, in_claims boolean, in_dead_interval interval,
    in_counts boolean,
    out has_more boolean, out unclaimed bigint, out repeated int8multirange, out gained int8multirange,
    out is_locked boolean)
language plpgsql as $$
declare
    saved pgque_amqp.cursor;
begin
    select * into strict saved from pgque_amqp.cursor where pgque_name = in_queue;
    if saved.mode <> in_mode then
        perform pgque_amqp._set_mode(in_queue, in_mode, in_start);
    end if;
    if in_mode = 'shared' and pgque_amqp._has_own_group(in_queue) then
        -- After a change of mode, a claim is the second update of the group's row.
        if in_claims and (saved.mode = in_mode or pgque_amqp._try_lock_consumer('amqp')) then
            has_more := pgque_amqp._claim(in_queue, in_dead_interval);
        end if;
        is_locked := in_claims and has_more is null;
        unclaimed := case when in_counts then pgque_amqp._unclaimed(in_queue) end;
    end if;
    perform pgque_amqp._note_group(in_queue);
    select claimed, suspect + saved.claimed * pgque_amqp._finished(pg_current_snapshot())
    into gained, repeated
    from pgque_amqp.cursor where pgque_name = in_queue;
    if in_mode = 'sql-only' and saved.oldest_txid is null and isempty(saved.uncounted + gained)
       and not exists (select from pgque_amqp.delayed_retry where pgque_name = in_queue) then
        perform pgque_amqp._unsubscribe(in_queue, 'amqp-held');
    end if;
end
$$;
