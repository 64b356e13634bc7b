-- Tells a physical copy from a failover, for the sake of shovels and federation; docs/clustering.md
-- gives the scheme. One stamp records the PostgreSQL instance from which they may dial, and the
-- servers that used it: 'instance {"instance": ..., "servers": [...], "is_copy": ...}'.

-- What a role or a managed service may not read is null.
create function pgque_amqp._instance() returns jsonb
language plpgsql as $$
declare
    system text;
begin
    begin
        system := (pg_control_system()).system_identifier;
    exception when others then
    end;
    return jsonb_build_object(
        'system', system, 'timeline', pgque_amqp._timeline(),
        'started', extract(epoch from pg_postmaster_start_time())::text, 'port', current_setting('port'),
        'directory', (select setting from pg_settings where name = 'data_directory'));
end
$$;

create function pgque_amqp._live_servers() returns jsonb
language sql as $$
    select coalesce(jsonb_agg(jsonb_build_object('host', host, 'port', port) order by id), '[]')
    from pgque_amqp.node where pgque_amqp._is_alive(id)
$$;

create function pgque_amqp._recorded_instance() returns jsonb
language sql stable as $$
    select substr(purpose, length('instance ') + 1)::jsonb from pgque_amqp.stamp
    where starts_with(purpose, 'instance ')
$$;

-- Null forgets it, so that the next instance to be reviewed is taken for the real one.
create function pgque_amqp._record_instance(in_record jsonb) returns void
language sql as $$
    delete from pgque_amqp.stamp where starts_with(purpose, 'instance ');
    select pgque_amqp._set_stamp('instance ' || in_record::text) where in_record is not null;
$$;

-- No promotion and no pg_upgrade lies between the two, and yet the database is somewhere else.
create function pgque_amqp._is_base_backup(in_instance jsonb, in_former jsonb) returns boolean
language sql immutable as $$
    select in_instance -> 'system' = in_former -> 'system' and in_instance -> 'timeline' = in_former -> 'timeline'
           and (in_instance ->> 'port' <> in_former ->> 'port'
                or in_instance ->> 'directory' <> in_former ->> 'directory') is true
$$;

-- `in_known` is the instance from which the asking server last could dial: one that has followed the
-- database from there has seen a failover or a restart. `in_answering` is null until the server has
-- called those that the verdict 'ask' lists, and then has those that answered. The other verdicts
-- are 'real' and 'copy'.
create function pgque_amqp._review_instance(in_known jsonb, in_answering jsonb) returns jsonb
language plpgsql as $$
declare
    instance constant jsonb := pgque_amqp._instance();
    former jsonb;
    servers jsonb;
    is_new boolean;
begin
    perform from pgque_amqp.server for update;
    if not pgque_amqp._has_stamp('primary') then
        return '{"verdict": "copy"}';
    elsif not exists (select from pgque_amqp.vhost v where pgque_amqp._has_outside_ends(v)) then
        perform pgque_amqp._record_instance(null);
        return jsonb_build_object('verdict', 'real', 'instance', instance);
    end if;
    former := pgque_amqp._recorded_instance();
    servers := pgque_amqp._live_servers();
    is_new := (former -> 'instance' <> instance) is true;
    if is_new and former -> 'instance' is distinct from in_known then
        if former ? 'is_copy' or pgque_amqp._is_base_backup(instance, former -> 'instance')
           or not servers @> in_answering then
            perform pgque_amqp._record_instance(former || '{"is_copy": true}') where not former ? 'is_copy';
            return '{"verdict": "copy"}';
        elsif in_answering is null then
            return jsonb_build_object('verdict', 'ask', 'servers', (
                select coalesce(jsonb_agg(server), '[]') from jsonb_array_elements(former -> 'servers') as server
                where not servers @> jsonb_build_array(server)));
        end if;
    end if;
    perform pgque_amqp._record_instance(latest)
    from jsonb_build_object('instance', instance, 'servers', servers) as latest
    where latest is distinct from former;
    update pgque_amqp.server set version = version + 1 where is_new; -- the other servers ask again
    return jsonb_build_object('verdict', 'real', 'instance', instance);
end
$$;
