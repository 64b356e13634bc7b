-- The names by which a server of release 0.1.0 calls the functions, for as long as it runs beside a
-- newer one in a rolling upgrade. Its statements stay prepared, so their result types must not change.

create function pgque_amqp._enlist(in_node integer, in_timeline bigint, in_role text) returns text
language sql as $$
    select replace(pgque_amqp._register(in_node, in_timeline, replace(in_role, 'warden', 'heartbeat')),
                   'registered', 'enlisted')
$$;

create function pgque_amqp._chores(text[], text[], boolean, boolean)
returns table (chore text, subject text)
language sql as $$
    select * from pgque_amqp._maintenance_tasks($1, $2, $3, $4)
$$;

create function pgque_amqp._attach_again(text) returns void
language sql as $$
    select from pgque_amqp._reattach($1)
$$;

create function pgque_amqp._read(text, int8multirange, bigint, bigint, integer, bigint[], bigint, bigint, bigint)
returns table (txid bigint, id bigint, at timestamptz, type text, body text, envelope text, retries integer)
language sql as $$
    select txid, id, at, type, body, envelope, retries
    from pgque_amqp._read_pages($1, $2, $3, $4, $5, $6, $7, $8, $9, null, null, null)
$$;

create function pgque_amqp._fetch(text, int8multirange, bigint[])
returns table (txid bigint, id bigint, at timestamptz, type text, body text, envelope text, retries integer)
language sql as $$
    select txid, id, at, type, body, envelope, retries
    from pgque_amqp._fetch_events($1, $2, null, $3, null, null, null, null)
$$;

-- Such a server does not check its prepared inserts, so these find the table each time.
create function pgque_amqp._prepare_shortcut(in_statement text, in_queue text, in_many boolean) returns void
language plpgsql as $$
begin
    if exists (select from pg_prepared_statements where name = in_statement) then
        execute format('deallocate %I', in_statement);
    end if;
    execute format('prepare %I as select pgque_amqp.%s($1, $2, $3, $4, $5, $6, $7, $8) as ids, false as has_rotated',
                   in_statement, case when in_many then '_append_many' else '_append_one' end);
end
$$;

-- The others differ in name alone.
do $$
declare
    alias record;
begin
    for alias in
        select old_name, p.oid, p.proname,
               (select string_agg('$' || n, ', ') from generate_series(1, p.pronargs) as n) as passed
        from (values ('_adopt', '_start_vhosts'), ('_beat', '_heartbeat'),
                     ('_boundary', '_start_tick'), ('_carry', '_copy_forward'),
                     ('_glance', '_small_read'),
                     ('_seize', '_take_over'), ('_steer', '_apply_mode'), ('_sweep', '_tick_idle'))
             as names (old_name, new_name)
        join pg_proc p on p.proname = new_name and p.pronamespace = 'pgque_amqp'::regnamespace
    loop
        execute format('create function pgque_amqp.%I(%s) returns %s language sql as %L',
                       alias.old_name, pg_get_function_arguments(alias.oid),
                       pg_get_function_result(alias.oid),
                       format('select * from pgque_amqp.%I(%s)', alias.proname, alias.passed));
    end loop;
end
$$;
