-- Ticks, retries and table rotation.

create or replace function pgque.ticker(i_queue_name text) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    new_tick bigint := pgq.ticker(i_queue_name);
begin
    if new_tick is not null then
        perform pg_notify('pgque_' || i_queue_name, new_tick::text);
    end if;
    return new_tick;
end $$;

-- Returns how many queues got a tick.
create or replace function pgque.ticker() returns bigint
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select count(pgque.ticker(queue_name))
    from (select queue_name from pgq.queue
          where not (queue_external_ticker or queue_ticker_paused) order by queue_name) ticking
$$;

-- Makes the next call of ticker() tick, and returns the latest tick so far.
create or replace function pgque.force_tick(i_queue_name text) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    target pgq.queue := pgque._existing_queue(i_queue_name);
begin
    if target.queue_ticker_paused then
        raise exception 'cannot force a tick: queue % is paused', i_queue_name;
    elsif target.queue_external_ticker then
        raise exception 'cannot force a tick: queue % has an external ticker', i_queue_name;
    end if;
    return pgq.force_tick(i_queue_name);
end $$;

create or replace function pgque.force_next_tick(i_queue_name text) returns bigint
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.force_tick(i_queue_name)
$$;

-- Moves some due retries back into their queues; call it until it returns 0. Like every writer, it
-- takes its transaction id first (see insert_event), but an idle call uses none up.
create or replace function pgque.maint_retry_events() returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    if not exists (select from pgq.retry_queue where ev_retry_after <= now()) then
        return 0;
    end if;
    perform pg_current_xact_id();
    return pgq.maint_retry_events();
end $$;

create or replace function pgque.maint_rotate_tables_step1(i_queue_name text) returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgq.maint_rotate_tables_step1(i_queue_name)
$$;

-- Must run in a later transaction than step 1.
create or replace function pgque.maint_rotate_tables_step2() returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgq.maint_rotate_tables_step2()
$$;

-- Any administrator can name a function in queue_extra_maint, and it would run with the rights of
-- the adapter's owner. So only that owner's own functions are run.
create or replace function pgque._run_extra_maint(function_name text, queue_name text) returns integer
language plpgsql as $$
declare
    routine regproc;
    result integer;
begin
    select oid into routine from pg_proc
    where oid = to_regprocedure(function_name || '(text)')
      and pg_get_userbyid(proowner) = current_user;
    if not found then
        raise warning 'queue %: skipped %(text), which is missing or not owned by %',
            queue_name, function_name, current_user;
        return 0;
    end if;
    execute format('select %s($1)', routine) into result using queue_name;
    return result;
end $$;

-- As in PgQue, this leaves out retries and the second step of rotation.
create or replace function pgque.maint() returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgq.maint_rotate_tables_step1(queue_name)
    from (select queue_name from pgq.queue
          where queue_switch_time + queue_rotation_period < now() order by queue_name) due;

    select coalesce(sum(pgque._run_extra_maint(function_name, queue_name)), 0)::integer
    from pgq.queue, unnest(queue_extra_maint) function_name;
$$;
