-- Routing through the durable bindings. It must agree with src/broker/exchange/.

-- The durable exchanges, with those that every vhost has.
create function pgque_amqp._exchanges(in_vhost bytea)
returns table (name bytea, type text, internal boolean, arguments bytea)
language sql stable as $$
    select name, type, internal, arguments from pgque_amqp.exchange where vhost = in_vhost
    union all
    select name::bytea, type, name = 'amq.rabbitmq.trace', ''
    from (values ('', 'direct'), ('amq.direct', 'direct'), ('amq.fanout', 'fanout'),
                 ('amq.topic', 'topic'), ('amq.headers', 'headers'), ('amq.match', 'headers'),
                 ('amq.rabbitmq.trace', 'topic')) as standard (name, type)
    union all
    select name::bytea, 'topic', true, '' from unnest('{amq.rabbitmq.event, amq.rabbitmq.log}'::text[]) as name
    where in_vhost = '/'
$$;

-- A mismatch returns only to the last `#`, so the steps are at most the product of the word counts.
create function pgque_amqp._topic_matches(in_pattern bytea, in_key bytea) returns boolean
language plpgsql immutable as $$
declare
    pattern constant text[] := string_to_array(encode(in_pattern, 'escape'), '.');
    words constant text[] := string_to_array(encode(in_key, 'escape'), '.');
    pattern_at integer := 1;
    word_at integer := 1;
    hash_at integer;
    hash_ends_at integer;
begin
    while word_at <= cardinality(words) loop
        if pattern[pattern_at] = '#' then
            hash_at := pattern_at;
            hash_ends_at := word_at;
        elsif pattern[pattern_at] in ('*', words[word_at]) then
            word_at := word_at + 1;
        elsif hash_at is null then
            return false;
        else
            hash_ends_at := hash_ends_at + 1;
            word_at := hash_ends_at;
            pattern_at := hash_at;
        end if;
        pattern_at := pattern_at + 1;
    end loop;
    return '#' = all (pattern[pattern_at:]);
end
$$;

-- `headers` maps each name, in hex, to its _comparable() value, in hex.
create function pgque_amqp._headers_match(arguments bytea, headers jsonb) returns boolean
language plpgsql immutable as $$
declare
    mode constant bytea := coalesce(
        (select value from pgque_amqp._fields(arguments) where name = 'x-match' order by place limit 1),
        'all');
    is_any constant boolean := mode in ('any', 'any-with-x');
begin
    return is_any = exists (
        select from pgque_amqp._fields(arguments)
        where case when mode in ('all', 'any') then substring(name for 2) <> 'x-'
                   else name <> 'x-match' end
          and is_any = (headers ? encode(name, 'hex')
                        and (tag = 'V' or headers ->> encode(name, 'hex')
                                          = encode(pgque_amqp._comparable(tag, value), 'hex'))));
end
$$;

create function pgque_amqp._matching_bindings(
    in_vhost bytea, in_source bytea, in_type text, keys bytea[], headers bytea)
returns setof pgque_amqp.binding
language plpgsql stable as $$
declare
    comparable jsonb;
begin
    if in_type = 'direct' then
        return query select * from pgque_amqp.binding
                     where vhost = in_vhost and source = in_source and routing_key = any (keys);
        return;
    elsif in_type = 'headers' then
        select coalesce(jsonb_object_agg(encode(name, 'hex'),
                                         encode(pgque_amqp._comparable(tag, value), 'hex')), '{}')
        into comparable from pgque_amqp._fields(headers);
    end if;
    return query select * from pgque_amqp.binding
    where vhost = in_vhost and source = in_source and case
        when in_type = 'fanout' then true
        when in_type = 'headers' then pgque_amqp._headers_match(arguments, comparable)
        when position('*' in routing_key) + position('#' in routing_key) = 0 then routing_key = any (keys)
        else exists (select from unnest(keys) as key where pgque_amqp._topic_matches(routing_key, key))
    end;
end
$$;

-- Where one exchange sends a message. `kind` is 'queue', 'exchange', or 'server' if only the server
-- can tell: it alone knows what is in its memory, picks one binding of many, delays, deduplicates, keeps histories,
-- and matches policies' patterns.
create function pgque_amqp._route_step(in_vhost bytea, in_name bytea, keys bytea[], headers bytea)
returns table (kind text, target bytea)
language plpgsql stable rows 2 as $$
declare
    source record;
begin
    if in_name = '' then
        return query select case when q.name is null then 'server' else 'queue' end, key
                     from unnest(keys) as key
                     left join pgque_amqp.queue q on q.vhost = in_vhost and q.name = key;
        return;
    end if;
    select * into source from pgque_amqp._exchanges(in_vhost) where name = in_name;
    -- Only a message that federation has brought can be held back by this type.
    if source.type = 'x-federation-upstream' and position('x-received-from' in headers) = 0 then
        source.type := 'fanout';
    end if;
    if source.type is null or source.type not in ('direct', 'fanout', 'topic', 'headers')
       or (position('x-delayed-exchange' in source.arguments) > 0 and exists (
               select from pgque_amqp._fields(source.arguments)
               where name = 'x-delayed-exchange' and tag = 't' and value <> decode('00', 'hex')))
       or position('x-message-deduplication' in source.arguments) > 0
       or exists (select from pgque_amqp.memory_route where vhost = in_vhost and exchange = in_name) then
        return query values ('server', in_name);
        return;
    end if;
    return query select case when to_exchange then 'exchange' else 'queue' end, destination
                 from pgque_amqp._matching_bindings(in_vhost, in_name, source.type, keys, headers);
    if not found then
        return query select 'exchange', value from pgque_amqp._fields(source.arguments)
                     where name = 'alternate-exchange' order by place limit 1;
    end if;
    if not found then
        -- A vhost's own database does not have its policies.
        return query select 'server', in_name from pgque_amqp.server
                     where tenant is not null or exists (
                         select from pgque_amqp.policy
                         where vhost = in_vhost and apply_to in ('all', 'exchanges')
                           and definition ? 'alternate-exchange');
    end if;
end
$$;

-- The PgQue queues that get the message, or null if only the server can tell.
create function pgque_amqp._route(in_vhost bytea, in_exchange bytea, keys bytea[], headers bytea)
returns text[]
language plpgsql stable as $$
begin
    return (
        with recursive reached (kind, target) as (
            values ('exchange', in_exchange)
            union
            select step.* from reached, pgque_amqp._route_step(in_vhost, target, keys, headers) as step
            where reached.kind = 'exchange')
        select array(select pgque_name from reached
                     join pgque_amqp.queue on vhost = in_vhost and name = target
                     where kind = 'queue' order by pgque_name)
        where not exists (select from reached where kind = 'server'));
end
$$;
