-- What operators set, as JSON in the shape of RabbitMQ's definitions.

-- It also has the nodes, where each vhost is, and whether this database is a copy, whose servers must
-- reach nothing outside it. Policies come in the order in which they are tried.
create function pgque_amqp._configuration() returns jsonb
language sql as $$
    select jsonb_build_object(
        'version', (select version from pgque_amqp.server),
        'least_version', (select least_version from pgque_amqp.server),
        'default_cluster_name', (select default_cluster_name from pgque_amqp.server),
        'nodes', (select coalesce(jsonb_agg(to_jsonb(n) order by id), '[]') from pgque_amqp.node n),
        'placements', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'name', pgque_amqp.to_text(name), 'owner', owner, 'term', term, 'terms', terms,
                'database', database)
                order by name), '[]')
            from pgque_amqp.vhost),
        'imports', (select coalesce(jsonb_agg(to_jsonb(i) order by id), '[]') from pgque_amqp.pending_import i),
        'is_copy', not pgque_amqp._has_stamp('primary'),
        'withheld', (
            select coalesce(jsonb_agg(jsonb_build_object('name', pgque_amqp.to_text(name)) order by name), '[]')
            from pgque_amqp.vhost v where database is not null and pgque_amqp._is_withheld(v)),
        'vhosts', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'name', pgque_amqp.to_text(name), 'description', description, 'tags', tags,
                'default_queue_type', default_queue_type, 'protected_from_deletion', protected_from_deletion,
                'tracing', tracing) - unknown order by name), '[]')
            from pgque_amqp.vhost, coalesce((
                -- An older server would show and export them as metadata.
                select '{protected_from_deletion,tracing}'::text[] from pgque_amqp.node
                where id = nullif(current_setting('pgque_amqp.node', true), '')::integer
                  and schema_version < 14), '{}') as unknown),
        'users', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'name', name, 'password_hash', password_hash, 'hashing_algorithm', hashing_algorithm,
                'tags', tags, 'limits', limits) order by name collate "C"), '[]')
            from pgque_amqp.account),
        'permissions', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'vhost', pgque_amqp.to_text(vhost), 'user', account, 'configure', configure,
                'write', write, 'read', read) order by vhost, account collate "C"), '[]')
            from pgque_amqp.permission),
        'topic_permissions', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'vhost', pgque_amqp.to_text(vhost), 'user', account, 'exchange', exchange,
                'write', write, 'read', read)
                order by vhost, account collate "C", exchange collate "C"), '[]')
            from pgque_amqp.topic_permission),
        'global_parameters', (
            select coalesce(jsonb_agg(to_jsonb(g) order by name collate "C"), '[]')
            from pgque_amqp.global_parameter g),
        'parameters', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'vhost', pgque_amqp.to_text(vhost), 'component', component, 'name', name, 'value', value,
                'author', author) order by vhost, component collate "C", name collate "C"), '[]')
            from pgque_amqp.parameter),
        'operator_policies', (
            select coalesce(jsonb_agg(value || jsonb_build_object('vhost', pgque_amqp.to_text(vhost), 'name', name)
                order by vhost, value -> 'priority' desc, name collate "C"), '[]')
            from pgque_amqp.parameter where component = 'operator_policy'),
        'policies', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'vhost', pgque_amqp.to_text(vhost), 'name', name, 'pattern', pattern,
                'apply-to', apply_to, 'priority', priority, 'definition', definition)
                order by vhost, priority desc, name collate "C"), '[]')
            from pgque_amqp.policy))
$$;

create function pgque_amqp._items(document jsonb, kind text) returns table (item jsonb, vhost bytea)
language sql stable as $$
    select item, convert_to(item ->> 'vhost', 'UTF8') from jsonb_array_elements(document -> kind) as item
$$;

-- Applies {"put": DOCUMENT, "delete": DOCUMENT}, and returns the whole configuration. An item
-- whose user or vhost was deleted since the server checked it goes the way of their other items.
create function pgque_amqp._configure(in_edits jsonb) returns jsonb
language plpgsql as $$
declare
    put constant jsonb := in_edits -> 'put';
    gone constant jsonb := in_edits -> 'delete';
begin
    update pgque_amqp.server set version = version + 1;
    delete from pgque_amqp.pending_import using pgque_amqp._items(gone, 'imports') where id = item ->> 'id';
    insert into pgque_amqp.pending_import (id, node, plan)
    select item ->> 'id', (item -> 'node')::bigint, item ->> 'plan' from pgque_amqp._items(put, 'imports')
    on conflict do nothing;
    perform pgque_amqp._require_parameters_known(put);
    perform pgque_amqp._require_policy_keys_known(put);
    perform pgque_amqp._delete_parameters(gone);
    delete from pgque_amqp.policy p using pgque_amqp._items(gone, 'policies') i
    where p.vhost = i.vhost and p.name = item ->> 'name';
    delete from pgque_amqp.topic_permission p using pgque_amqp._items(gone, 'topic_permissions') i
    where p.vhost = i.vhost and p.account = item ->> 'user' and p.exchange = item ->> 'exchange';
    delete from pgque_amqp.permission p using pgque_amqp._items(gone, 'permissions') i
    where p.vhost = i.vhost and p.account = item ->> 'user';
    delete from pgque_amqp.account using pgque_amqp._items(gone, 'users') where name = item ->> 'name';
    with deleted as (
        delete from pgque_amqp.vhost using pgque_amqp._items(gone, 'vhosts')
        where name = convert_to(item ->> 'name', 'UTF8') returning name),
    unstamped as (
        delete from pgque_amqp.stamp using deleted where purpose = pgque_amqp._vhost_purpose(name))
    delete from pgque_amqp.delayed d using deleted where d.vhost = deleted.name;

    -- A new vhost's database was found unused, so even a copy may have it.
    perform pgque_amqp._set_stamp(pgque_amqp._vhost_purpose(name))
    from pgque_amqp._items(put, 'vhosts'), convert_to(item ->> 'name', 'UTF8') as given (name)
    where item ->> 'database' is not null and name not in (select v.name from pgque_amqp.vhost v)
      and not pgque_amqp._has_stamp('primary');
    insert into pgque_amqp.vhost (name, description, tags, default_queue_type, database)
    select convert_to(item ->> 'name', 'UTF8'), item ->> 'description', item -> 'tags',
           item ->> 'default_queue_type', item ->> 'database'
    from pgque_amqp._items(put, 'vhosts')
    on conflict (name) do update
    set description = excluded.description, tags = excluded.tags,
        default_queue_type = excluded.default_queue_type;
    -- These, and a user's limits, stay as they are if the item lacks them.
    update pgque_amqp.vhost
    set protected_from_deletion = coalesce(item -> 'protected_from_deletion' = 'true', protected_from_deletion),
        tracing = coalesce(item -> 'tracing' = 'true', tracing)
    from pgque_amqp._flagged_vhosts(put) as item where name = convert_to(item ->> 'name', 'UTF8');

    insert into pgque_amqp.account (name, password_hash, hashing_algorithm, tags)
    select item ->> 'name', item ->> 'password_hash', item ->> 'hashing_algorithm', item -> 'tags'
    from pgque_amqp._items(put, 'users')
    on conflict (name) do update
    set password_hash = excluded.password_hash, hashing_algorithm = excluded.hashing_algorithm,
        tags = excluded.tags;
    update pgque_amqp.account set limits = item -> 'limits' from pgque_amqp._items(put, 'users')
    where name = item ->> 'name' and jsonb_typeof(item -> 'limits') = 'object';

    insert into pgque_amqp.permission (vhost, account, configure, write, read)
    select vhost, item ->> 'user', item ->> 'configure', item ->> 'write', item ->> 'read'
    from pgque_amqp._items(put, 'permissions')
    where vhost in (select name from pgque_amqp.vhost)
      and item ->> 'user' in (select name from pgque_amqp.account)
    on conflict (vhost, account) do update
    set configure = excluded.configure, write = excluded.write, read = excluded.read;

    insert into pgque_amqp.topic_permission (vhost, account, exchange, write, read)
    select vhost, item ->> 'user', item ->> 'exchange', item ->> 'write', item ->> 'read'
    from pgque_amqp._items(put, 'topic_permissions')
    where vhost in (select name from pgque_amqp.vhost)
      and item ->> 'user' in (select name from pgque_amqp.account)
    on conflict (vhost, account, exchange) do update set write = excluded.write, read = excluded.read;

    insert into pgque_amqp.policy (vhost, name, pattern, apply_to, priority, definition)
    select vhost, item ->> 'name', item ->> 'pattern', item ->> 'apply-to',
           (item -> 'priority')::bigint, item -> 'definition'
    from pgque_amqp._items(put, 'policies')
    where vhost in (select name from pgque_amqp.vhost)
    on conflict (vhost, name) do update
    set pattern = excluded.pattern, apply_to = excluded.apply_to, priority = excluded.priority,
        definition = excluded.definition;

    perform pgque_amqp._put_parameters(put);
    perform pgque_amqp._assign();
    return pgque_amqp._configuration();
end
$$;
