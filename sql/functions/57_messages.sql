-- A durable queue's messages, as its saved cursor has them. Nothing here writes, or waits for a server.

-- Those of the listing's messages that have one of the ids, by source and then by id. Their places are as
-- _next_messages takes them, except in a `mixed` source.
create function pgque_amqp._find_messages(in_listing jsonb, in_ids bigint[]) returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    queue constant text := in_listing ->> 'queue';
    sources constant jsonb := case when in_listing #>> '{sources,0,kind}' = 'stream'
                                   then pgque_amqp._events_source(null, '{[0,)}', '{}') else in_listing -> 'sources' end;
    txids constant int8multirange := pgque_amqp._txids_of_sources(sources);
begin
    return query
    with plain as (select * from pgque_amqp._plain_sources(sources)),
    loaded as (
        select number, id, pgque_amqp._key(id, state, deliveries, level, txid,
                                           pgque_amqp._place_of(source ->> 'kind', level, txid, id)) as key
        from plain, pgque_amqp._loaded_runs(in_listing, source), generate_series(first_id, first_id + count - 1) as id
        where source ->> 'kind' in ('loaded', 'returned') and id in (select unnest(in_ids))
          and first_id <= (select max(i) from unnest(in_ids) i) and first_id + count > (select min(i) from unnest(in_ids) i)),
    waiting as (
        select m.* from pgque_amqp.delayed_retry r, pgque_amqp._listed_retry(r) m
        where pgque_name = queue and ev_id = any (in_ids)
        union all
        select * from pgque_amqp._worker_retries(queue) where id = any (in_ids)),
    rest (ids) as (
        select array(select unnest(in_ids) except select id from loaded except select id from waiting)),
    found as (
        select 1 as part, (select min(number) from loaded where id = m.id) as number, m.*
        from pgque_amqp._with_events(queue, array(select key from loaded)) m where exists (select from loaded)
        union all
        select 1, number, e.id, coalesce(source ->> 'state', 'ready'), e.deliveries, its.level, e.txid, e.ev_time, e.ev_type,
               e.ev_data, e.ev_extra1, e.ev_extra2, e.ev_extra3, pgque_amqp._place_of('events', its.level, e.txid, e.id)
        from (select ids from rest where ids <> '{}') as sought,
             pgque_amqp._find_events(queue, txids, ids, pgque_amqp._is_ours_sql(queue),
                                     pgque_amqp._least_searched(queue, txids)) e,
             pgque_amqp._level(e.ev_extra1, e.ev_extra2, (in_listing ->> 'levels')::bigint[]) as its (level), plain
        where pgque_amqp._source_has(source, its.level, e.txid, e.id)
        union all
        select 2, 0, * from waiting
        union all
        select 3, 0, m.* from plain, lateral (select * from pgque_amqp._find_done(queue, source, in_ids)
                                              where source ->> 'kind' = 'done' offset 0) as m)
    select id, state, deliveries, level, txid, ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, place
    from found where state is not null order by part, number, id;
end
$$;

-- An id that is older than all the first events of a backlog has left it, unless a group's retries bring it back.
create function pgque_amqp._least_searched(in_queue text, in_txids int8multirange) returns bigint
language plpgsql stable as $$
declare
    least_id bigint;
begin
    if exists (select from pgque_amqp.cursor where pgque_name = in_queue and (mode <> 'own' or has_changed_mode))
       and not exists (select from pgque_amqp.stream where pgque_name = in_queue) then
        return 0;
    end if;
    execute format('select min(ev_id) from %s', pgque_amqp._by_txid_sql(in_queue, in_txids, pgque_amqp._few()))
    into least_id;
    return least_id;
end
$$;

-- Whether the message is still in the queue. `in_queue` is the PgQue name.
create function pgque_amqp._is_unsettled(in_queue text, in_id bigint) returns boolean
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    if pgque_amqp._is_pending(in_queue, in_id) then
        return true;
    elsif not exists (select from pgque_amqp.cursor where pgque_name = in_queue) then
        return false;
    end if;
    return exists (select from pgque_amqp._find_messages(pgque_amqp._listing(in_queue), array[in_id]));
end
$$;

-- The place for an id that no message has now. Without priorities it lies before the first that is greater.
-- With them, the event may still tell in which priority to go on.
create function pgque_amqp._place_of_absent(in_listing jsonb, in_id bigint) returns jsonb
language plpgsql stable as $$
declare
    queue constant text := in_listing ->> 'queue';
    levels constant bigint[] := in_listing ->> 'levels';
    txids int8multirange;
begin
    if in_id < 1 then
        return null;
    elsif in_id > pgque_amqp._last_given_id(queue) then
        return '{"kind": "end"}';
    elsif levels[2] > 0 then
        return pgque_amqp._place_of('loaded', (
            select min(pgque_amqp._level(ev_extra1, ev_extra2, levels))
            from pgque_amqp._find_events(queue, pgque_amqp._finished(pg_current_snapshot()), array[in_id], 'true',
                                         9223372036854775807)), null, in_id);
    end if;
    select its.txids into txids
    from pgque_amqp._plain_sources(in_listing -> 'sources'), cast(source ->> 'txids' as int8multirange) as its (txids)
    where case when source ->> 'kind' = 'events' and source ->> 'level' is not null
               then greatest((pgque_amqp._nth_event(queue, its.txids, 0)).id, (source ->> 'after')::bigint) < in_id
                    and (pgque_amqp._nth_event(queue, its.txids, 0, 'desc')).id is not null end
      and not exists (select from pgque_amqp._runs(queue) where run[2] > in_id)
    order by number desc limit 1;
    return case when found then pgque_amqp._place_of('events', 0, pgque_amqp._txid_near(queue, txids, in_id), in_id)
                else pgque_amqp._place_of('loaded', 0, null, in_id) end;
end
$$;

-- The place of an id. In a `mixed` source it must be reached from the start, and so has the id to `skip_to`.
create function pgque_amqp._place_after(in_listing jsonb, in_id bigint) returns jsonb
language plpgsql stable as $$
declare
    mixed constant jsonb := jsonb_path_query_first(in_listing, '$.sources[*] ? (@.kind == "mixed")');
    m pgque_amqp.listed;
begin
    select * into m from pgque_amqp._find_messages(in_listing, array[in_id]) limit 1;
    if m.place ->> 'kind' = 'loaded' and mixed is not null
       or exists (select from pgque_amqp._plain_sources(jsonb_build_array(mixed))
                  where pgque_amqp._source_has(source, m.level, m.txid, m.id)) then
        return jsonb_build_object('kind', 'mixed', 'departures', mixed -> 'departures', 'skip_to', in_id);
    end if;
    return coalesce(m.place, case when in_listing #>> '{sources,0,kind}' <> 'stream'
                                       or in_id > pgque_amqp._last_given_id(in_listing ->> 'queue')
                                  then pgque_amqp._place_of_absent(in_listing, in_id) end);
end
$$;

-- As decode_event's, which takes much longer.
create or replace function pgque_amqp.event_body(ev_data text, ev_extra1 text) returns bytea
language sql immutable as $$
    select case when pg_catalog.starts_with(ev_extra1, 'pgque-amqp/1/base64:')
                then (pgque_amqp.decode_event(null, ev_data, ev_extra1)).body
                else pg_catalog.convert_to(coalesce(ev_data, ''), 'SQL_ASCII') end
$$;

-- Null if the text is not one.
create function pgque_amqp._json_number(in_text text) returns jsonb
language sql immutable as $$
    select case when in_text collate "C" ~ '^-?(0|[1-9][0-9]{0,254})([.][0-9]{1,255})?([eE][-+]?[0-9]{1,3})?$'
                then in_text::jsonb end
$$;

-- Whether the event passes a filter's conditions on its envelope. One that lacks a text is not decoded.
create function pgque_amqp._envelope_matches(m pgque_amqp.listed, in_filter jsonb, in_queue_name text) returns boolean
language plpgsql immutable as $$
declare
    encoded constant text := case when starts_with(m.ev_extra1, 'pgque-amqp/1/')
                                  then rtrim(split_part(m.ev_extra1, ':', 2), '=') end;
    packed constant bytea := case when encoded collate "C" !~ '[^A-Za-z0-9+/]'
                                  then decode(left(encoded, length(encoded) / 4 * 4), 'base64') end;
    header constant text := in_filter ->> 'header';
    decoded record;
begin
    -- The last two bytes of the envelope may not be in `packed`.
    if position(convert_to(left(in_filter ->> 'message_id', -2), 'UTF8') in packed) = 0
       or position(convert_to(left(in_filter ->> 'correlation_id', -2), 'UTF8') in packed) = 0
       or position(convert_to(nullif(in_filter ->> 'routing_key', in_queue_name), 'UTF8') in packed) = 0
       or position(convert_to(substring(header from '^[^=:]*'), 'UTF8') in packed) = 0 then
        return false;
    elsif packed is null then
        return not in_filter ?| '{header,message_id,correlation_id}' and in_filter ->> 'routing_key' = in_queue_name;
    end if;
    decoded := pgque_amqp.decode_event(m.ev_type, '', m.ev_extra1);
    return coalesce(coalesce(decoded.routing_key, in_queue_name) = in_filter ->> 'routing_key', true)
       and (not in_filter ? 'message_id' or decoded.properties -> 'message_id' = in_filter -> 'message_id')
       and (not in_filter ? 'correlation_id' or decoded.properties -> 'correlation_id' = in_filter -> 'correlation_id')
       and (header is null or exists (
               select from jsonb_each(decoded.properties -> 'headers') as field (name, item),
                    lateral (select item #>> '{}' where jsonb_typeof(item) not in ('object', 'array')
                             union all select null) as scalar (value)
               where header in (name, name || '=' || value, name || ':' || value)
                  or left(header, length(name) + 1) in (name || '=', name || ':')
                     and item = pgque_amqp._json_number(substr(header, length(name) + 2))));
end
$$;

-- Pages through a queue's messages in order of delivery, and gives the first `in_count` that pass the filter.
-- `in_queue` is the PgQue name. The filter is as message_filter_to_json() writes it, and must be matched as
-- src/broker/message_filter.c does.
--
-- `in_after` is null, or a message's id as a JSON number, or the `place` of a row that an earlier call gave. It may
-- stop after looking at about `in_most_rows`, or for `in_most_time`. Then the last row has no `state`, and only
-- the `place` to go on from, and the `id` of the last message that it looked at, if any.
create function pgque_amqp._messages(
    in_queue text, in_filter jsonb, in_count bigint, in_after jsonb default null,
    in_most_rows bigint default null, in_most_time interval default null)
returns setof pgque_amqp.listed
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    most_at_once constant bigint := 8192;
    deadline constant timestamptz := clock_timestamp() + in_most_time;
    listing constant jsonb := pgque_amqp._with_done(pgque_amqp._listing(in_queue), in_filter);
    queue_name constant text := (select pgque_amqp.to_text(name) from pgque_amqp.queue where pgque_name = in_queue);
    states constant text[] := case when in_filter ? 'states' then array(select jsonb_array_elements_text(in_filter -> 'states')) end;
    sources constant jsonb := pgque_amqp._sources_with(listing -> 'sources', states);
    since constant timestamptz := coalesce(in_filter ->> 'since', '-infinity');
    until constant timestamptz := coalesce(in_filter ->> 'until', 'infinity');
    part constant bytea := decode(in_filter ->> 'contains', 'base64');
    decodes constant boolean := in_filter ?| '{routing_key,header,message_id,correlation_id}';
    has_ids constant boolean := in_filter ? 'ids';
    place jsonb := nullif(in_after, 'null');
    skip_to bigint;
    at_once bigint := least(greatest(in_count, 16), most_at_once);
    seen bigint := 0;
    last_id bigint;
    m pgque_amqp.listed;
begin
    if jsonb_typeof(place) = 'number' and not has_ids then
        place := case when states = '{done}' then pgque_amqp._place_of('done', null, null, place::bigint)
                      else pgque_amqp._place_after(listing, place::bigint) end;
    end if;
    skip_to := place ->> 'skip_to';
    while in_count > 0 loop
        for m in
            select * from pgque_amqp._next_messages(listing, sources, place - 'skip_to', at_once) where not has_ids
            union all
            select * from pgque_amqp._next_with_ids(listing, in_filter -> 'ids', place) where has_ids
        loop
            place := m.place;
            seen := seen + case when m.state is null then at_once else 1 end;
            if skip_to is not null then
                skip_to := case when m.state is null or m.id <> skip_to then skip_to end;
            elsif m.state is not null then
                last_id := m.id;
                if coalesce(m.state = any (states), true) and m.ev_time between since and until
                   and (part is null or position(part in pgque_amqp.event_body(m.ev_data, m.ev_extra1)) > 0)
                   and (not decodes or pgque_amqp._envelope_matches(m, in_filter, queue_name)) then
                    return next m;
                    in_count := in_count - 1;
                    exit when in_count = 0;
                end if;
            end if;
            if seen >= in_most_rows or clock_timestamp() >= deadline then
                return next pgque_amqp._key(last_id, null, null, null, null,
                                            place || jsonb_strip_nulls(jsonb_build_object('skip_to', skip_to)));
                return;
            end if;
        end loop;
        exit when not found or has_ids;
        at_once := least(at_once * 4, most_at_once);
    end loop;
end
$$;

-- Leaves out the sources that can have no message in those states, which are null for all.
create function pgque_amqp._sources_with(in_sources jsonb, in_states text[]) returns jsonb
language sql immutable as $$
    select coalesce(jsonb_agg(source order by number), '[]')
    from jsonb_array_elements(in_sources) with ordinality as s (source, number)
    where in_states is null or in_states && case
        when source ->> 'kind' in ('loaded', 'returned') then '{ready,unacked}'
        when source ->> 'kind' in ('delayed', 'retries') then '{waiting}'
        else array[coalesce(source ->> 'state', 'ready')] end
$$;

-- All of _find_messages after a place or an id. If that is not among them, those with greater ids.
create function pgque_amqp._next_with_ids(in_listing jsonb, in_ids jsonb, in_after jsonb) returns setof pgque_amqp.listed
language sql stable as $$
    with found as (
        select m, m.id, row_number() over () as number
        from pgque_amqp._find_messages(in_listing, array(select jsonb_array_elements_text(in_ids)::bigint)) m),
    after (id) as (select coalesce(in_after -> 'id', in_after)::bigint)
    select (m).* from found, after
    where coalesce(number > (select min(number) from found where id = after.id), found.id > after.id, true)
    order by number
$$;

-- Refuses a vhost whose messages are not in this database.
create function pgque_amqp._check_vhost(in_vhost text) returns void
language plpgsql stable as $$
declare
    v pgque_amqp.vhost;
begin
    select * into v from pgque_amqp.vhost where name = convert_to(in_vhost, 'UTF8');
    if not found then
        raise undefined_object using message = format('no vhost "%s"', in_vhost);
    elsif v.database is not null then
        raise undefined_object using message = format('vhost "%s" has a database of its own', in_vhost),
                                     hint = 'Connect to that database.';
    end if;
end
$$;

-- The PgQue name of a durable queue in this database.
create function pgque_amqp._durable_queue(in_name text, in_vhost text) returns text
language plpgsql stable as $$
declare
    its_name text;
begin
    perform pgque_amqp._check_vhost(in_vhost);
    select pgque_name into its_name from pgque_amqp.queue
    where vhost = convert_to(in_vhost, 'UTF8') and name = convert_to(in_name, 'UTF8');
    if not found then
        raise undefined_object using message = format('no durable queue "%s" in vhost "%s"', in_name, in_vhost),
                                     hint = 'A transient or exclusive queue is in the server''s memory. The HTTP API lists those.';
    end if;
    return its_name;
end
$$;

-- For messages(), which PostgreSQL can only stop early if it runs with its caller's rights. The last row has the
-- place from which to go on.
create or replace function pgque_amqp.message_page(queue text, vhost text, after jsonb, most bigint)
returns table (id bigint, state text, deliveries integer, ev_time timestamptz, ev_type text, ev_data text,
               ev_extra1 text, place jsonb)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp
rows 2 -- with a true estimate, PostgreSQL would spend longer compiling a query than reading a page
as $$
begin
    return query
    select m.id, m.state, m.deliveries, m.ev_time, m.ev_type, m.ev_data || '', m.ev_extra1 || '',
           case when m.ordinality = most then m.place end
    from pgque_amqp._messages(pgque_amqp._durable_queue(queue, vhost), '{}', most, after) with ordinality as m;
    -- Gives the event tables' locks back, as depth() does. So the texts were fetched first.
    raise sqlstate 'UNDO0';
exception when sqlstate 'UNDO0' then
end
$$;

-- PostgreSQL inlines this, so it reads only the pages and decodes only the columns that a query needs.
create or replace function pgque_amqp.messages(queue text, vhost text default '/')
returns table (id bigint, state text, published_at timestamptz, deliveries integer, exchange text, routing_key text,
               properties jsonb, body bytea, body_text text)
language sql stable as $$
    with recursive message as (
        select *, 128::bigint as most from pgque_amqp.message_page(queue, vhost, null, 128)
        union all
        select page.*, next.most
        from (select place, least(most * 4, 32768) from message where place is not null) as next (place, most),
             pgque_amqp.message_page(queue, vhost, next.place, next.most) as page)
    select id, state, ev_time, deliveries, (envelope).exchange, coalesce((envelope).routing_key, queue),
           (envelope).properties, pgque_amqp.event_body(ev_data, ev_extra1),
           case when pg_catalog.starts_with(ev_extra1, 'pgque-amqp/1/base64:') or pg_catalog.getdatabaseencoding() <> 'UTF8'
                then (pgque_amqp.decode_event(ev_type, ev_data, ev_extra1)).body_text else coalesce(ev_data, '') end
    from message, lateral (select pgque_amqp.decode_event(ev_type, '', ev_extra1) as envelope offset 0) as decoded
$$;
