-- What operators set, as JSON in the shape of RabbitMQ's definitions.

-- Policies come in the order in which they are tried.
create function pgque_amqp._configuration() returns jsonb
language sql as $$
    select jsonb_build_object(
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

-- Applies {"put": DOCUMENT, "delete": DOCUMENT}, and returns the whole configuration.
create function pgque_amqp._configure(in_edits jsonb) returns jsonb
language plpgsql as $$
declare
    put constant jsonb := in_edits -> 'put';
    gone constant jsonb := in_edits -> 'delete';
begin
    delete from pgque_amqp.policy p using pgque_amqp._items(gone, 'policies') i
    where p.vhost = i.vhost and p.name = item ->> 'name';

    insert into pgque_amqp.policy (vhost, name, pattern, apply_to, priority, definition)
    select vhost, item ->> 'name', item ->> 'pattern', item ->> 'apply-to',
           (item -> 'priority')::bigint, item -> 'definition'
    from pgque_amqp._items(put, 'policies')
    on conflict (vhost, name) do update
    set pattern = excluded.pattern, apply_to = excluded.apply_to, priority = excluded.priority,
        definition = excluded.definition;

    return pgque_amqp._configuration();
end
$$;
