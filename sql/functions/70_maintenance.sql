-- Rotation, retries and drops. These take strong locks, so they have a connection of their own, a
-- transaction for each queue, and a short lock_timeout.

-- The subscribers that have not yet passed the last rotation. Those that `is_backlog` stand for the
-- messages that wait in an AMQP queue: its own subscriptions, and the workers that are at work on it.
create function pgque_amqp._laggards(in_queue_id integer, in_step2 bigint)
returns table (name text, is_backlog boolean)
language sql stable as $$
    select c.co_name,
           c.co_name in ('amqp', 'amqp-held', 'amqp.server')
           or starts_with(c.co_name, 'amqp.') and s.sub_active > now() - interval '1 minute'
    from pgque.subscription s
    join pgque.consumer c on c.co_id = s.sub_consumer
    join pgque.tick t on t.tick_queue = s.sub_queue and t.tick_id = s.sub_last_tick
    where s.sub_queue = in_queue_id and pgque_amqp._xmin(t.tick_snapshot) <= in_step2
    order by t.tick_id
$$;

-- The right joins depend on the number of queues, and planning takes milliseconds. So a session keeps its plans
-- until the table of queues has doubled or halved.
create function pgque_amqp._renew_plans() returns void
language plpgsql as $$
declare
    magnitude constant text := floor(log(2, pg_relation_size(pgque_amqp._engine_schema() || '.queue') + 1));
begin
    if magnitude is distinct from current_setting('pgque_amqp.planned_for', true) then
        perform set_config('pgque_amqp.planned_for', magnitude, false);
        discard plans;
    end if;
end
$$;

-- These give the statements to run, and for which queue.
create function pgque_amqp._repairs() returns table (task text, subject text)
language plpgsql as $$
begin
    return query
    (select 'drop_abandoned', made.pgque_name from pgque_amqp.created_queue made
     where not exists (select from pgque_amqp.queue where pgque_name = made.pgque_name)
       and not exists (select from pgque.subscription where sub_queue = made.pgque_id)
       and not (select pgque_amqp._is_being_dumped())
     limit 32)
    union all
    select 'forget_removed', name from pgque_amqp._queues_with_spent_removals() as name
    union all
    select 'attach_again', name from pgque_amqp._detached() as name
    union all
    select 'attach_again', name from pgque_amqp._unheld_streams() as name
    union all
    select * from pgque_amqp._finished_tasks()
    union all
    (select 'attach_again', name from pgque_amqp._unguarded() as name order by random() limit 16);
end
$$;

-- Of our queues, only `in_candidates` may hold events. The others are rotated hourly, which clears
-- their old ticks. A rotation takes milliseconds, so ours take turns unless they are in `in_large` or
-- have a short period. Planning this would cost an idle server more than running it.
create function pgque_amqp._maintenance_tasks(
    in_candidates text[], in_large text[], in_has_others boolean, in_thorough boolean)
returns table (task text, subject text)
language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    if in_thorough then
        perform pgque_amqp._renew_plans();
        return query select * from pgque_amqp._repairs();
    end if;
    return query
    select 'rotate', queue_name from (
        select queue_name, takes_turns,
               row_number() over (partition by takes_turns, is_candidate order by random()) as place
        from pgque.queue q,
             lateral (select queue_name in (select unnest(in_candidates)) as is_candidate,
                             queue_name in (select pgque_name from pgque_amqp.queue) as is_ours) as kind,
             lateral (select is_ours and queue_rotation_period >= interval '1 minute'
                             and queue_name not in (select unnest(in_large)) as takes_turns) as pace
        where (in_candidates <> '{}' or in_has_others or in_thorough)
          and queue_switch_step2 is not null and queue_switch_time + queue_rotation_period < now()
          and (is_candidate
               or (queue_switch_time < now() - interval '1 hour' or not is_ours)
                  and not exists (select from pgque_amqp._laggards(queue_id, queue_switch_step2))
                  and not pgque_amqp._is_ahead(queue_id))) as due
    where place <= case when takes_turns then 2 else 64 end
    union all
    select 'finish_rotation', '' where exists (select from pgque.queue where queue_switch_step2 is null)
    union all
    select 'retry', '' where exists (select from pgque.retry_queue where ev_retry_after <= now());
end
$$;

-- After a rotation no batch reaches the table before the previous one, yet PgQue keeps it full for
-- another period. So a large one is emptied now, unless it has events from after `in_step2`, when it
-- went out of use. Without a guard it stays, as the margin against one rotation too many by others.
create function pgque_amqp._empty_early(in_queue text, in_table regclass, in_step2 bigint) returns void
language plpgsql as $$
declare
    last_txid bigint;
begin
    if pg_table_size(in_table) < 1048576 or not has_table_privilege(in_table, 'truncate')
       or not pgque_amqp._has_guard(in_table) or pgque_amqp._is_retained(in_queue, in_table) then
        return;
    end if;
    execute format('lock table %s nowait', in_table);
    execute format('select ev_txid::text::bigint from %s event order by event.ev_txid desc limit 1', in_table)
    into last_txid;
    if last_txid <= in_step2 then
        execute format('truncate %s', in_table);
    end if;
exception when lock_not_available then
end
$$;

-- `verdict` is 'rotated', 'empty', or what stands in the way: 'retained', 'transaction', 'tick',
-- 'subscriber' or 'lock'. `subscribers` leaves out the queue's own backlog. Once the cursor needs no transaction
-- before `horizon`, it is no longer in the way.
-- `subtransaction` emptied the table.
-- With no subscriber, PgQue would rotate at any time, and could delete the queue's last tick.
create function pgque_amqp._rotate(
    in_queue text,
    out verdict text, out subscribers text, out horizon bigint, out table_bytes bigint,
    out period_ms bigint, out overdue_ms bigint, out only_cursor boolean,
    out subtransaction bigint)
language plpgsql as $$
declare
    q record;
    next_table regclass;
    laggards text[];
    holder constant text :=
        (select pgque_amqp._holder_name(in_queue, mode) from pgque_amqp.cursor where pgque_name = in_queue);
begin
    select * into strict q from pgque.queue where queue_name = in_queue;
    period_ms := extract(epoch from q.queue_rotation_period) * 1000;
    overdue_ms := extract(epoch from now() - q.queue_switch_time) * 1000 - period_ms;
    select sum(pg_table_size(inhrelid)) filter (where pg_relation_size(inhrelid) > 0)
    into table_bytes from pg_inherits where inhparent = q.queue_data_pfx::regclass;
    next_table := to_regclass(q.queue_data_pfx || '_' || (q.queue_cur_table + 1) % q.queue_ntables);
    if pgque_amqp._is_retained(in_queue, next_table, pgque_amqp._rotation_grace_ms(q.queue_rotation_period)) then
        overdue_ms := 0;
        if pgque_amqp._is_retained(in_queue, next_table) then
            verdict := 'retained';
            return;
        end if;
    end if;
    select coalesce(array_agg(name), '{}'), string_agg(name, ', ') filter (where not is_backlog)
    into laggards, subscribers from pgque_amqp._laggards(q.queue_id, q.queue_switch_step2);
    if holder <> all (laggards) and pgque_amqp._cursor_is_behind(q.queue_id) then
        laggards := laggards || holder;
    end if;
    select pgque_amqp._xmax(t.tick_snapshot) into horizon from pgque.tick t
    where t.tick_queue = q.queue_id and pgque_amqp._xmin(t.tick_snapshot) > q.queue_switch_step2
    order by t.tick_queue, t.tick_id limit 1;

    if table_bytes is null and q.queue_switch_time > now() - interval '1 hour' then
        verdict := 'empty';
    elsif laggards = '{}' and horizon is not null then
        perform pgque.maint_rotate_tables_step1(in_queue) where not pgque_amqp._is_being_dumped();
        select case when queue_cur_table = q.queue_cur_table then 'lock' else 'rotated' end
        into verdict from pgque.queue where queue_id = q.queue_id;
        subtransaction := pgque_amqp._own_subtransaction((
            select xmin from pg_class where oid = next_table and verdict = 'rotated'));
        -- For tables that an earlier release or a move made. The rotation has locked this one.
        perform pgque_amqp._store_in_line(next_table) from pgque_amqp.created_queue
        where verdict = 'rotated' and pgque_name = in_queue and pgque_id = q.queue_id;
        perform pgque_amqp._empty_early(
            in_queue,
            (q.queue_data_pfx || '_' || (q.queue_cur_table + q.queue_ntables - 1) % q.queue_ntables)::regclass,
            q.queue_switch_step2)
        where verdict = 'rotated' and holder is not null;
    else
        verdict := case
            when horizon is not null then 'subscriber'
            when pgque_amqp._xmin(pg_current_snapshot()) <= q.queue_switch_step2 then 'transaction'
            else 'tick' end;
        only_cursor := laggards = array[holder];
    end if;
    if array_position(laggards, holder) is null then
        horizon := null;
    end if;
end
$$;

-- The second step of rotation, after which batches no longer look in the previous table. PgQue's
-- send() names the table before it has a transaction id, so this waits a while for sessions that have
-- none and may still see the previous table as the current one. maint_rotate_tables_step2() cannot
-- leave a queue out. Must be the first in its transaction to take an id.
create function pgque_amqp._finish_rotations() returns void
language plpgsql as $$
declare
    queue_ids constant integer[] := array(
        select queue_id from pgque.queue
        where queue_switch_step2 is null
          and (now() - coalesce(pgque_amqp._resumed_time(queue_switch_time), queue_switch_time) -- a stream's
                   > least(greatest(queue_rotation_period / 2, '1 s'), '10 s')
               or age(queue_switch_step1::text::xid8::xid) > (
                   select coalesce(max(age(backend_xmin)), -1) from pg_stat_activity
                   where datname = current_database() and backend_xid is null and usesysid is not null
                     and pid <> pg_backend_pid() and application_name not like 'pgque-amqp%')));
begin
    update pgque.queue set queue_switch_step2 = pg_current_xact_id()::text::bigint
    where queue_id = any (queue_ids) and queue_switch_step2 is null;
end
$$;

-- maint_retry_events() moves ten a call. A retry keeps its id, so one is drawn to show the ticker
-- that there is news. Returns the queues concerned.
create function pgque_amqp._retry() returns setof text
language plpgsql as $$
declare
    queue_ids constant integer[] :=
        array(select distinct ev_queue from pgque.retry_queue where ev_retry_after <= now());
begin
    if not pg_try_advisory_xact_lock(pgque_amqp._lock('retry'), 0) then
        return;
    end if;
    perform pgque_amqp._own_txid(); -- before a table is named, as pg_cron may rotate
    for round in 1 .. 500 loop
        exit when pgque.maint_retry_events() = 0;
    end loop;
    perform nextval(queue_event_seq) from pgque.queue where queue_id = any (queue_ids);
    return query select queue_name from pgque.queue where queue_id = any (queue_ids);
end
$$;

-- Drops a PgQue queue that we created, once neither AMQP nor any subscriber uses it. Its id shows
-- that it is not a later queue of the same name.
create function pgque_amqp._drop_abandoned(in_queue text) returns void
language plpgsql as $$
declare
    made_id integer;
begin
    select pgque_id into made_id from pgque_amqp.created_queue where pgque_name = in_queue for update;
    if not found or exists (select from pgque_amqp.queue where pgque_name = in_queue) then
        return;
    end if;
    if exists (select from pgque.queue where queue_id = made_id) then
        perform pgque.drop_queue(in_queue); -- refuses if someone has just subscribed
    end if;
    delete from pgque_amqp.created_queue where pgque_name = in_queue;
end
$$;
