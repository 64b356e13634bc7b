-- Housekeeping by pg_cron, for the times when no server is running.

-- Ticks every tick_period_ms for one second, which is pg_cron's shortest period. A procedure that
-- commits can have neither a definer's rights nor a search_path of its own.
create or replace procedure pgque.ticker_loop()
language plpgsql as $$
declare
    period interval := (select tick_period_ms from pgque.config) * interval '1 millisecond';
    deadline timestamptz := pg_catalog.clock_timestamp() + interval '1 second';
begin
    loop
        perform pgque.ticker();
        commit;
        exit when pg_catalog.clock_timestamp() + period >= deadline;
        perform pg_catalog.pg_sleep_for(period);
    end loop;
end $$;

create or replace function pgque._has_pg_cron() returns boolean
language sql stable as $$
    select exists (select from pg_extension where extname = 'pg_cron')
$$;

create or replace function pgque.stop() returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    if pgque._has_pg_cron() then
        perform cron.unschedule(jobid) from cron.job
        where database = current_database()
          and jobname in ('pgque_ticker', 'pgque_retry_events', 'pgque_maint', 'pgque_rotate_step2');
    end if;
    update pgque.config set ticker_job_id = null, maint_job_id = null, scheduler = null;
end $$;

-- The jobs run as the adapter's owner, who needs USAGE on schema cron. Before 1.5, pg_cron starts a
-- job at most once a minute, so there the ticker's job keeps going until its minute is over,
-- or stop() is called.
create or replace function pgque.start() returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    ticker_command text := 'call pgque.ticker_loop()';
    ticker_schedule text := '1 second';
    maint_schedule text := '30 seconds';
    step2_schedule text := '10 seconds';
begin
    if not pgque._has_pg_cron() then
        raise exception 'pgque.start() needs the pg_cron extension, which this database does not have'
            using hint = 'Run CREATE EXTENSION pg_cron, or leave housekeeping to a running pgque-amqp.';
    end if;
    if (select regexp_split_to_array(extversion, '[.-]')::integer[] < '{1,5}'
        from pg_extension where extname = 'pg_cron') then
        ticker_schedule := '* * * * *';
        maint_schedule := ticker_schedule;
        step2_schedule := ticker_schedule;
        ticker_command := $job$do $minute$
            declare
                deadline timestamptz := date_trunc('minute', now()) + interval '1 minute';
            begin
                while clock_timestamp() < deadline
                      and (select ticker_job_id is not null from pgque.config) loop
                    call pgque.ticker_loop();
                    perform pg_sleep(tick_period_ms / 1000.0) from pgque.config;
                end loop;
            end $minute$ $job$;
    end if;

    perform pgque.stop();
    perform cron.schedule('pgque_retry_events', maint_schedule, 'select pgque.maint_retry_events()');
    perform cron.schedule('pgque_rotate_step2', step2_schedule,
                          'select pgque.maint_rotate_tables_step2()');
    update pgque.config
    set scheduler = 'pg_cron',
        ticker_job_id = cron.schedule('pgque_ticker', ticker_schedule, ticker_command),
        maint_job_id = cron.schedule('pgque_maint', maint_schedule, 'select pgque.maint()');
end $$;
