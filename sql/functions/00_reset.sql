-- These files run, in name order and in one transaction, whenever they differ from those installed.
-- Functions whose names start with an underscore are the server's own, and may change freely.

-- A function may call one from a later file.
set local check_function_bodies = off;

do $$
declare
    old regprocedure;
begin
    for old in
        select oid from pg_proc
        where pronamespace = 'pgque_amqp'::regnamespace and starts_with(proname, '_')
    loop
        execute format('drop function %s', old);
    end loop;
end
$$;
