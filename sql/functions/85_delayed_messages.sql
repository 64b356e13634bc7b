-- Listing and cancelling the messages that wait at a delayed exchange. Rows that are due at 0 are SQL's
-- publishes, which no server has routed yet, and are left out. A cancel only deletes the row: _release
-- sees to it that the message is then not routed.

create function pgque_amqp._due_time(in_due_ms bigint) returns timestamptz
language sql stable as $$
    select timestamptz 'epoch' + interval '1 ms' * (
        in_due_ms + coalesce((select total_ms from pgque_amqp.clock_step order by id desc limit 1), 0))
$$;

-- As an event's ev_extra1 would have it.
create function pgque_amqp._delayed_envelope(in_envelope bytea) returns text
language sql immutable as $$
    select 'pgque-amqp/1/text:' || pgque_amqp._base64(in_envelope)
$$;

-- A row has only its due time. This must agree with delay_of() in src/broker/exchange/delay.c.
create function pgque_amqp._published_time(in_due timestamptz, in_properties jsonb) returns timestamptz
language sql stable as $$
    select in_due - interval '1 ms' * case when delay ~ '^[+]?[0-9]+([.][0-9]+)?$'
                                           then least(trunc(delay::numeric), 315360000000) else 0 end
    from (values (in_properties #>> '{headers,x-delay}')) as header (delay)
$$;

-- The filter is as for _messages, whose `ids` the caller applies.
create function pgque_amqp._delayed_matches(d pgque_amqp.delayed, in_filter jsonb) returns boolean
language plpgsql stable as $$
declare
    m pgque_amqp.listed;
begin
    if not in_filter -> 'states' ? 'waiting' or position(decode(in_filter ->> 'contains', 'base64') in d.body) = 0 then
        return false;
    elsif not in_filter ?| '{routing_key,header,message_id,correlation_id,since,until}' then
        return true;
    end if;
    m.ev_extra1 := pgque_amqp._delayed_envelope(d.envelope);
    if in_filter ?| '{routing_key,header,message_id,correlation_id}'
       and pgque_amqp._envelope_matches(m, in_filter, null) is not true then
        return false;
    end if;
    return not in_filter ?| '{since,until}'
        or pgque_amqp._published_time(pgque_amqp._due_time(d.due_ms),
                                      (pgque_amqp.decode_event(null, '', m.ev_extra1)).properties)
           between coalesce(in_filter ->> 'since', '-infinity')::timestamptz
               and coalesce(in_filter ->> 'until', 'infinity')::timestamptz;
end
$$;

-- The exchange's first `in_count` rows after a key that pass the filter, in order of due time. With
-- `in_most_time` it may stop early. Then the last row has only the key to go on from.
create function pgque_amqp._delayed_rows(
    in_vhost text, in_exchange text, in_filter jsonb, in_due bigint, in_id bigint, in_count bigint,
    in_most_time interval default null)
returns setof pgque_amqp.delayed
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = off
set enable_bitmapscan = off set enable_sort = off set jit = off as $$
declare
    deadline constant timestamptz := clock_timestamp() + in_most_time;
    its_vhost constant bytea := convert_to(in_vhost, 'UTF8');
    its_name constant bytea := convert_to(in_exchange, 'UTF8');
    ids constant bigint[] := case when in_filter ? 'ids'
                                  then array(select jsonb_array_elements_text(in_filter -> 'ids')::bigint) end;
    d pgque_amqp.delayed;
begin
    for d in
        select * from pgque_amqp.delayed
        where (vhost, due_ms, id) > (its_vhost, coalesce(in_due, 0), coalesce(in_id, 9223372036854775807))
          and vhost <= its_vhost and due_ms > 0 and (ids is null or id + 0 = any (ids))
        order by vhost, due_ms, id
    loop
        if d.exchange = its_name and pgque_amqp._delayed_matches(d, in_filter) then
            return next d;
            in_count := in_count - 1;
            exit when in_count = 0;
        end if;
        if clock_timestamp() >= deadline then
            d.exchange := null;
            return next d;
            return;
        end if;
    end loop;
end
$$;

-- Deletes those of the rows that no one else is deleting, and gives their ids.
create function pgque_amqp._cancel_rows(in_dues bigint[], in_ids bigint[]) returns setof bigint
language sql set enable_seqscan = off set enable_sort = off as $$
    delete from pgque_amqp.delayed where ctid = any (array(
        select (select ctid from pgque_amqp.delayed d
                where (d.due_ms, d.id) >= (asked.due_ms, asked.id) and (d.due_ms, d.id) <= (asked.due_ms, asked.id)
                order by d.due_ms, d.id limit 1 for update skip locked)
        from unnest(in_dues, in_ids) as asked (due_ms, id)))
    returning id
$$;

-- As json_from_listed() in src/admin/views/message_json.c writes a message, with `due_at`.
create function pgque_amqp._delayed_to_json(d pgque_amqp.delayed, in_most_bytes integer) returns json
language plpgsql stable as $$
declare
    time_format constant text := 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"';
    due constant timestamptz := pgque_amqp._due_time(d.due_ms);
    start constant bytea := pgque_amqp._cut_between_characters(d.body, in_most_bytes);
    e record;
begin
    e := pgque_amqp.decode_event(null, '', pgque_amqp._delayed_envelope(d.envelope));
    return json_build_object(
        'id', d.id, 'state', 'waiting',
        'published_at', to_char(pgque_amqp._published_time(due, e.properties) at time zone 'UTC', time_format),
        'due_at', to_char(due at time zone 'UTC', time_format), 'deliveries', 0, 'exchange', e.exchange,
        'routing_key', e.routing_key, 'properties', pgque_amqp._with_floats(e.properties),
        'body', pgque_amqp._base64(start), 'body_text', pgque_amqp._as_text(start),
        'body_bytes', length(d.body), 'body_truncated', length(start) < length(d.body));
end
$$;

-- The steps of the HTTP API. Each is short, and gives the `due` and the `id` to pass back in, unless it has
-- reached the end. An `in_id` without `in_due` is looked up; if it has gone, the listing starts over.
create function pgque_amqp._list_delayed(
    in_vhost text, in_name text, in_filter jsonb, in_due bigint, in_id bigint, in_count bigint, in_body_bytes integer)
returns json
language plpgsql stable as $$
declare
    most constant bigint := least(in_count, 200);
    most_bytes constant bigint := 1 << 20;
    messages json[] := '{}';
    bytes bigint := 0;
    d pgque_amqp.delayed;
begin
    if in_due is null and in_id is not null then
        select due_ms into in_due
        from pgque_amqp._delayed_rows(in_vhost, in_name, jsonb_build_object('ids', array[in_id]), null, null, 1);
    end if;
    for d in select * from pgque_amqp._delayed_rows(in_vhost, in_name, in_filter, in_due, in_id, most, '50 ms') loop
        if d.exchange is not null then
            messages := messages || pgque_amqp._delayed_to_json(d, in_body_bytes);
            bytes := bytes + least(length(d.body), in_body_bytes) + length(d.envelope);
        end if;
        if d.exchange is null or cardinality(messages) = most or bytes >= most_bytes then
            return json_build_object('messages', messages, 'due', d.due_ms, 'id', d.id);
        end if;
    end loop;
    return json_build_object('messages', messages);
end
$$;

create function pgque_amqp._remove_delayed(in_vhost text, in_name text, in_filter jsonb, in_due bigint, in_id bigint)
returns json
language sql as $$
    select pgque_amqp._check_not_moved(convert_to(in_vhost, 'UTF8'));
    with found as materialized (
        select due_ms, id, exchange is not null as matches, ordinality
        from pgque_amqp._delayed_rows(in_vhost, in_name, in_filter, in_due, in_id, 1000, '50 ms') with ordinality)
    select json_build_object(
        'removed', array(select pgque_amqp._cancel_rows(array(select due_ms from found where matches),
                                                        array(select id from found where matches))),
        'found', array(select id from found where matches), 'due', last.due_ms, 'id', last.id)
    from (select) as always
    left join (select * from found where not matches or ordinality = 1000 limit 1) as last on true
$$;

-- A piece of a body, or JSON's null if the message has gone.
create function pgque_amqp._delayed_body(in_vhost text, in_name text, in_due bigint, in_id bigint, in_offset integer)
returns json
language sql stable as $$
    select coalesce((
        select json_build_object('due', due_ms, 'bytes', length(body),
                                 'piece', pgque_amqp._base64(substring(body from in_offset + 1 for 1 << 20)))
        from pgque_amqp._delayed_rows(in_vhost, in_name, jsonb_build_object('ids', array[in_id]),
                                      in_due, in_id - 1, 1)), 'null')
$$;

-- For delayed_messages(), as message_page() is for messages().
create or replace function pgque_amqp.delayed_page(exchange text, vhost text, after_due bigint, after_id bigint, most bigint)
returns table (id bigint, due_ms bigint, due_at timestamptz, envelope text, body bytea, is_last boolean)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pgque_amqp._check_vhost(vhost);
    return query
    select d.id, d.due_ms, pgque_amqp._due_time(d.due_ms), pgque_amqp._delayed_envelope(d.envelope), d.body,
           d.ordinality = most
    from pgque_amqp._delayed_rows(vhost, exchange, '{}', after_due, after_id, most) with ordinality as d;
end
$$;

create or replace function pgque_amqp.delayed_since(due_at timestamptz, envelope text) returns timestamptz
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select pgque_amqp._published_time(due_at, e.properties) from pgque_amqp.decode_event(null, '', envelope) e
$$;

create or replace function pgque_amqp.delayed_text(body bytea) returns text
language sql immutable security definer set search_path = pg_catalog, pg_temp as $$
    select pgque_amqp._as_text(body)
$$;

-- PostgreSQL inlines this, so it reads only the pages and decodes only the columns that a query needs.
create or replace function pgque_amqp.delayed_messages(exchange text, vhost text default '/')
returns table (id bigint, state text, published_at timestamptz, deliveries integer, exchange text, routing_key text,
               properties jsonb, body bytea, body_text text, due_at timestamptz)
language sql stable as $$
    with recursive message as (
        select * from pgque_amqp.delayed_page($1, vhost, null, null, 1024)
        union all
        select page.* from (select * from message where is_last) as last,
                           pgque_amqp.delayed_page($1, vhost, last.due_ms, last.id, 1024) as page)
    select id, 'waiting', pgque_amqp.delayed_since(due_at, envelope), 0,
           (pgque_amqp.decode_event(null, '', envelope)).exchange,
           (pgque_amqp.decode_event(null, '', envelope)).routing_key,
           (pgque_amqp.decode_event(null, '', envelope)).properties, body, pgque_amqp.delayed_text(body), due_at
    from message
$$;

-- Gives the ids of those that it has cancelled, which holds if the transaction commits.
create or replace function pgque_amqp.cancel_delayed(exchange text, ids bigint[], vhost text default '/')
returns setof bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    found_dues bigint[];
    found_ids bigint[];
begin
    perform pgque_amqp._check_vhost(vhost);
    perform pgque_amqp._check_not_moved(convert_to(vhost, 'UTF8'));
    select array_agg(d.due_ms), array_agg(d.id) into found_dues, found_ids
    from pgque_amqp._delayed_rows(vhost, exchange, jsonb_build_object('ids', coalesce(ids, '{}')), null, null, null) d;
    return query select pgque_amqp._cancel_rows(found_dues, found_ids);
end
$$;
