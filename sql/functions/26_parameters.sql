-- The parts of _configure that servers before schema version 14 know nothing of.

-- The items that may set a vhost's protected_from_deletion and tracing. Those of the list vhost_flags set
-- nothing else, and create no vhost.
create function pgque_amqp._flagged_vhosts(put jsonb) returns setof jsonb
language sql stable as $$
    select item from pgque_amqp._items(put, 'vhosts')
    union all
    select item from pgque_amqp._items(put, 'vhost_flags')
$$;

-- An older server would take such a policy, and keep nothing.
create function pgque_amqp._require_policy_keys_known(put jsonb) returns void
language plpgsql stable as $$
declare
    since constant jsonb := '{"pgque-retain": 21}';
    unknown record;
begin
    select n.name, key into unknown
    from pgque_amqp._items(put, 'policies'), jsonb_each(since), pgque_amqp.node n
    where item -> 'definition' ? key and n.schema_version < value::integer limit 1;
    if found then
        raise object_not_in_prerequisite_state using message = format(
            'server %s is of a release without %s; upgrade it first', unknown.name, unknown.key);
    end if;
end
$$;

-- An older server would neither run nor enforce these. None can join once the schema is upgraded, so it
-- is enough to refuse them until the last has left.
create function pgque_amqp._require_parameters_known(put jsonb) returns void
language plpgsql stable as $$
declare
    older constant text := (select min(name) from pgque_amqp.node where schema_version < 14);
begin
    if older is not null and (
           exists (select from pgque_amqp._items(put, 'parameters'))
        or exists (select from pgque_amqp._items(put, 'vhost_limits'))
        or exists (select from pgque_amqp._items(put, 'user_limits'))
        or exists (select from pgque_amqp._items(put, 'users') where item -> 'limits' not in ('{}', '[]', 'null'))
        or exists (select from pgque_amqp._flagged_vhosts(put) as item
                   where 'true' in (item -> 'protected_from_deletion', item -> 'tracing'))) then
        raise object_not_in_prerequisite_state using message = format(
            'server %s is of a release without parameters, operator policies, limits, tracing and protection '
            'from deletion; upgrade it first', older);
    end if;
end
$$;

-- The lists vhost_limits and user_limits name single limits, so that two calls that set different ones
-- at once both count.
create function pgque_amqp._delete_parameters(gone jsonb) returns void
language plpgsql as $$
begin
    delete from pgque_amqp.parameter p using pgque_amqp._items(gone, 'parameters') i
    where p.vhost = i.vhost and p.component = item ->> 'component' and p.name = item ->> 'name';
    delete from pgque_amqp.global_parameter using pgque_amqp._items(gone, 'global_parameters')
    where name = item ->> 'name';
    update pgque_amqp.account set limits = limits - (item ->> 'name')
    from pgque_amqp._items(gone, 'user_limits') where name = item ->> 'user';
    update pgque_amqp.parameter p set value = value - (item ->> 'name')
    from pgque_amqp._items(gone, 'vhost_limits') i where p.vhost = i.vhost and component = 'vhost-limits';
    delete from pgque_amqp.parameter p using pgque_amqp._items(gone, 'vhost_limits') i
    where p.vhost = i.vhost and component = 'vhost-limits' and value = '{}';
end
$$;

create function pgque_amqp._put_parameters(put jsonb) returns void
language plpgsql as $$
begin
    insert into pgque_amqp.parameter as p (vhost, component, name, value, author)
    select vhost, item ->> 'component', item ->> 'name', item -> 'value',
           (select name from pgque_amqp.account where name = item ->> 'author')
    from pgque_amqp._items(put, 'parameters')
    where vhost in (select name from pgque_amqp.vhost)
    on conflict (vhost, component, name) do update
    set value = excluded.value, author = excluded.author,
        moved = case when p.value = excluded.value then p.moved else 0 end;

    insert into pgque_amqp.global_parameter (name, value)
    select item ->> 'name', item -> 'value' from pgque_amqp._items(put, 'global_parameters')
    on conflict (name) do update set value = excluded.value;

    update pgque_amqp.account set limits = limits || jsonb_build_object(item ->> 'name', item -> 'value')
    from pgque_amqp._items(put, 'user_limits') where name = item ->> 'user';

    insert into pgque_amqp.parameter as p (vhost, component, name, value)
    select vhost, 'vhost-limits', 'limits', jsonb_build_object(item ->> 'name', item -> 'value')
    from pgque_amqp._items(put, 'vhost_limits')
    where vhost in (select name from pgque_amqp.vhost)
    on conflict (vhost, component, name) do update set value = p.value || excluded.value;
end
$$;

-- Raises the count of the shovel that has that definition, and gives it.
create function pgque_amqp._shovel_progress(in_vhost bytea, in_name text, in_value jsonb, in_moved bigint)
returns bigint
language sql as $$
    with saved as (
        update pgque_amqp.parameter set moved = greatest(moved, in_moved)
        where vhost = in_vhost and component = 'shovel' and name = in_name and value = in_value
        returning moved)
    select coalesce((select moved from saved), in_moved)
$$;
