-- Creating, configuring and dropping queues.

create or replace function pgque._existing_queue(wanted text) returns pgq.queue
language plpgsql as $$
declare
    result pgq.queue;
begin
    select * into result from pgq.queue where queue_name = wanted;
    if not found then
        raise exception 'queue not found: %', wanted;
    end if;
    return result;
end $$;

-- A queue's notification channel is "pgque_" and its name, and a channel has at most 63 bytes.
create or replace function pgque.create_queue(i_queue_name text) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    if octet_length(i_queue_name) > 57 then
        raise exception 'queue name too long: it has % bytes, and the limit is 57',
            octet_length(i_queue_name);
    end if;
    if pgq.create_queue(i_queue_name) = 0 then
        return 0;
    end if;
    perform pg_notify('pgque_' || i_queue_name, '1');
    return 1;
end $$;

create or replace function pgque.drop_queue(x_queue_name text, x_force boolean) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    dropped_id integer;
begin
    select queue_id into dropped_id from pgq.queue where queue_name = x_queue_name for update;
    if x_force and found then
        perform pgque.unregister_consumer(x_queue_name, consumer_name)
        from pgq.get_consumer_info(x_queue_name);
    end if;
    perform pgq.drop_queue(x_queue_name, false);
    delete from pgque.dead_letter where dl_queue_id = dropped_id;
    delete from pgque._queue_setting where queue_id = dropped_id;
    return 1;
end $$;

create or replace function pgque.drop_queue(x_queue_name text) returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.drop_queue(x_queue_name, false)
$$;

create or replace function pgque._check_queue_setting(setting text, value text) returns void
language plpgsql as $$
begin
    case
        when setting in ('ticker_paused', 'external_ticker') then
            return;
        when setting = 'max_retries' then
            if value::integer < 0 then
                raise exception 'max_retries must be >= 0, not %', value;
            end if;
        when setting = 'ticker_max_count' then
            if value::integer <= 0 then
                raise exception 'ticker_max_count must be > 0, not %', value;
            end if;
        when setting in ('ticker_max_lag', 'ticker_idle_period', 'rotation_period') then
            if value::interval <= interval '0' then
                raise exception '% must be > 0, not %', setting, value;
            end if;
        else
            raise exception 'cannot change parameter "%"', setting;
    end case;
end $$;

-- A null value restores the default.
create or replace function pgque.set_queue_config(
    x_queue_name text, x_param_name text, x_param_value text) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    target pgq.queue := pgque._existing_queue(x_queue_name);
begin
    perform pgque._check_queue_setting(x_param_name, x_param_value);
    if x_param_name = 'max_retries' then
        insert into pgque._queue_setting values (target.queue_id, x_param_value::integer)
        on conflict (queue_id) do update set max_retries = excluded.max_retries;
    elsif x_param_value is null then
        execute format('update pgq.queue set %I = default where queue_id = $1',
                       'queue_' || x_param_name) using target.queue_id;
    else
        perform pgq.set_queue_config(x_queue_name, x_param_name, x_param_value);
    end if;
    return 1;
end $$;

create or replace function pgque.current_event_table(x_queue_name text) returns text
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgq.current_event_table(x_queue_name)
$$;
