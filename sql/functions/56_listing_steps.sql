-- Reading a listing's sources. Each _next function gives, in order, about `in_most` messages of one source
-- that follow a place in it, or its first with a null place. It gives none only at the end. A row without a
-- `state` is no message, and only has a place.

create function pgque_amqp._place_of(in_kind text, in_level integer, in_txid bigint, in_id bigint) returns jsonb
language sql stable as $$
    select jsonb_build_object('kind', in_kind, 'level', in_level, 'txid', in_txid, 'id', in_id)
$$;

-- `in_keys` have all but the event's columns. One whose event is lost is no message.
create function pgque_amqp._with_events(in_queue text, in_keys pgque_amqp.listed[]) returns setof pgque_amqp.listed
language plpgsql stable set enable_nestloop = off as $$
begin
    return query
    select distinct on (k.ordinality) k.id, case when e.id is not null then k.state end, k.deliveries, k.level, k.txid,
           e.ev_time, e.ev_type, e.ev_data, e.ev_extra1, e.ev_extra2, e.ev_extra3, k.place
    from unnest(in_keys) with ordinality as k
    left join pgque_amqp._events_with_keys(in_queue, array(select txid from unnest(in_keys)),
                                           array(select id from unnest(in_keys))) e on e.txid = k.txid and e.id = k.id
    order by k.ordinality;
end
$$;

create function pgque_amqp._key(
    in_id bigint, in_state text, in_deliveries integer, in_level integer, in_txid bigint, in_place jsonb)
returns pgque_amqp.listed
language sql immutable as $$
    select row(in_id, in_state, in_deliveries, in_level, in_txid, null, null, null, null, null, null, in_place)
           ::pgque_amqp.listed
$$;

-- If the place's message has left, it goes on with the first that is younger. Without its priority, age says
-- too little, and so it also goes on with the first that has not been delivered.
create function pgque_amqp._next_loaded(in_listing jsonb, in_source jsonb, in_place jsonb, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    after constant bigint := in_place ->> 'id';
begin
    return query
    with run as (select * from pgque_amqp._loaded_runs(in_listing, in_source)),
    start (rank) as materialized (
        select case when after is null then 0 else coalesce(
            (select min(rank + (after - first_id) + 1) from run where after between first_id and first_id + count - 1),
            (select min(rank) from run where first_id > after or deliveries = 0 and in_place ->> 'level' is null)) end)
    select * from pgque_amqp._with_events(in_listing ->> 'queue', array(
        select pgque_amqp._key(first_id + n, state, deliveries, level, txid,
                               pgque_amqp._place_of(in_source ->> 'kind', level, txid, first_id + n))
        from start, run, generate_series(greatest(start.rank - run.rank, 0),
                                         least(count, start.rank + in_most - run.rank) - 1) as n
        where run.rank + count > start.rank and run.rank < start.rank + in_most order by run.rank + n));
end
$$;

-- The first tick at which some of the transactions had finished, and the sequence had reached `in_id`. Either
-- may be null.
create function pgque_amqp._first_tick(in_queue_id integer, in_txids int8multirange, in_id bigint) returns bigint
language plpgsql stable as $$
declare
    low bigint := (select tick_id from pgque.tick where tick_queue = in_queue_id order by tick_queue, tick_id limit 1);
    high bigint := (select tick_id from pgque_amqp._last_tick(in_queue_id));
    first_tick bigint;
    probe record;
begin
    while low <= high loop
        select tick_id, coalesce(in_txids && pgque_amqp._finished(tick_snapshot), true)
                        and coalesce(tick_event_seq >= in_id, true) as has_reached
        into probe from pgque.tick where tick_queue = in_queue_id and tick_id >= (low + high) / 2
        order by tick_queue, tick_id limit 1;
        if probe.has_reached then
            first_tick := probe.tick_id;
            high := (low + high) / 2 - 1;
        else
            low := probe.tick_id + 1;
        end if;
    end loop;
    return first_tick;
end
$$;

-- Events are delivered in parts that end at ticks, as _slice cuts them. Here a part has the ticks between two
-- multiples of `in_cut` ids, so that it is the same wherever a listing starts. For the first part that has some of
-- `in_txids`, this gives the transactions up to its start and up to its end.
create function pgque_amqp._part(
    in_queue text, in_txids int8multirange, in_cut bigint, out earlier int8multirange, out through int8multirange)
language plpgsql stable as $$
declare
    id constant integer := (select queue_id from pgque.queue where queue_name = in_queue);
    last_tick constant bigint := (select tick_id from pgque_amqp._last_tick(id));
    first_tick constant bigint := pgque_amqp._first_tick(id, in_txids, null);
    start constant bigint := (select tick_event_seq / in_cut * in_cut from pgque.tick
                              where tick_queue = id and tick_id = coalesce(first_tick, last_tick));
    is_batch constant boolean := in_cut = 1; -- which has nothing that came after the last tick
begin
    earlier := coalesce(pgque_amqp._finished_before(
        id, case when is_batch and first_tick is null then last_tick + 1 else pgque_amqp._first_tick(id, null, start) end),
        '{}') - in_txids;
    through := coalesce(pgque_amqp._finished_before(
        id, coalesce(pgque_amqp._first_tick(id, null, start + in_cut), case when is_batch then last_tick + 1 end)), '{[0,)}');
    if first_tick is null or not through && in_txids then -- the latter if the sequence was set back
        through := '{[0,)}';
    end if;
end
$$;

-- By the last tick before that one. Null if there is none.
create function pgque_amqp._finished_before(in_queue_id integer, in_tick bigint) returns int8multirange
language sql stable as $$
    select pgque_amqp._finished(tick_snapshot) from pgque.tick where tick_queue = in_queue_id and tick_id < in_tick
    order by tick_queue desc, tick_id desc limit 1
$$;

-- The first `in_most` of the events that are `in_wanted`, in `in_order`: those that the source has, and the
-- place of the last.
create function pgque_amqp._list_events(
    in_listing jsonb, in_source jsonb, in_events_sql text, in_wanted text, in_order text, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
begin
    return query execute format($sql$
        select ev_id, case when is_listed then $1 end, greatest(ev_retry, 0), level, txid,
               ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3,
               pgque_amqp._place_of('events', coalesce($2, level), txid, ev_id)
        from (select *, ev_txid::text::bigint as txid, lead(false, 1, true) over (order by %3$s) as is_last
              from (select * from %1$s where %2$s order by %3$s limit $5) as event) as event,
             pgque_amqp._level(ev_extra1, ev_extra2, $3) as level,
             lateral (select %4$s and coalesce(level = $2, true) and coalesce(ev_id > $4, true)) as own (is_listed)
        where is_listed or is_last order by %3$s
    $sql$, in_events_sql, in_wanted, in_order, pgque_amqp._is_ours_sql(in_listing ->> 'queue'))
    using coalesce(in_source ->> 'state', 'ready'), (in_source ->> 'level')::integer,
          (in_listing ->> 'levels')::bigint[], (in_source ->> 'after')::bigint, in_most;
end
$$;

-- A part that is too large to sort for each page is in order of transaction, and then of id.
create function pgque_amqp._next_in_large_part(
    in_listing jsonb, in_source jsonb, in_part int8multirange, in_txid bigint, in_id bigint, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    queue constant text := in_listing ->> 'queue';
    after constant bigint := in_source ->> 'after';
    edge bigint;
    next record;
begin
    if in_txid is null and after > 0 then
        in_part := in_part * int8multirange(int8range(lower(pgque_amqp._txids_around(
            queue, in_part, pgque_amqp._txid_near(queue, in_part, after))), null));
    end if;
    loop
        if in_txid is null then
            in_txid := (pgque_amqp._nth_event(queue, in_part, 0)).txid;
            exit when in_txid is null;
            edge := (pgque_amqp._nth_event(queue, in_part, in_most)).txid;
            if edge is distinct from in_txid then
                return query select * from pgque_amqp._list_events(
                    in_listing, in_source, pgque_amqp._by_txid_sql(queue, in_part * int8multirange(int8range(0, edge))),
                    'true', 'ev_txid, ev_id', null);
                return;
            end if;
        end if;
        in_id := greatest(in_id, after);
        if not pgque_amqp._is_large(queue, in_txid) then
            return query select * from pgque_amqp._list_events(
                in_listing, in_source, pgque_amqp._by_txid_sql(queue, pgque_amqp._one_txid(in_txid)),
                format('coalesce(ev_id > %L, true)', in_id), 'ev_id', in_most);
        else
            next := pgque_amqp._next_in_transaction(queue, in_txid, in_id, in_most);
            return query select * from pgque_amqp._list_events(
                in_listing, in_source, next.events_sql,
                format('ev_txid::text::bigint = %s and coalesce(ev_id > %L, true) and ev_id <= %L',
                       in_txid, in_id, next.last_id), 'ev_id', null)
            where next.last_id is not null;
            if not found and next.last_id is not null then -- those ids are other transactions'
                return next pgque_amqp._key(null, null, null, null, null, pgque_amqp._place_of(
                    'events', (in_source ->> 'level')::integer, in_txid, next.last_id));
                return;
            end if;
        end if;
        exit when found;
        in_part := in_part * int8multirange(int8range(in_txid + 1, null));
        in_txid := null;
        in_id := null;
    end loop;
end
$$;

create function pgque_amqp._next_events(in_listing jsonb, in_source jsonb, in_place jsonb, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    queue constant text := in_listing ->> 'queue';
    rest int8multirange := in_source ->> 'txids';
    txid bigint := in_place ->> 'txid';
    id bigint := in_place ->> 'id';
    part int8multirange;
    bounds record;
begin
    while not isempty(rest) loop
        part := rest;
        if in_source ? 'cut' then
            bounds := pgque_amqp._part(queue, case when txid is null then rest else pgque_amqp._one_txid(txid) end,
                                       (in_source ->> 'cut')::bigint);
            rest := rest - bounds.earlier;
            part := rest * bounds.through;
        end if;
        if pgque_amqp._is_small(queue, part) then
            return query select * from pgque_amqp._list_events(
                in_listing, in_source, pgque_amqp._by_txid_sql(queue, part),
                format('coalesce(ev_id > %L, true)', greatest(id, (in_source ->> 'after')::bigint)), 'ev_id', in_most);
        else
            return query select * from pgque_amqp._next_in_large_part(in_listing, in_source, part, txid, id, in_most);
        end if;
        exit when found;
        rest := rest - part;
        txid := null;
        id := null;
    end loop;
end
$$;

-- As _next_messages, without the events' columns.
create function pgque_amqp._next_keys(in_listing jsonb, in_sources jsonb, in_place jsonb, in_most bigint)
returns pgque_amqp.listed[]
language sql stable as $$
    select array(select pgque_amqp._key(id, state, deliveries, level, txid, place)
                 from pgque_amqp._next_messages(in_listing, in_sources, in_place, in_most))
$$;

-- The side of a `mixed` source that has a priority.
create function pgque_amqp._side(in_listing jsonb, in_level integer) returns text
language sql stable as $$
    select case when in_level = ((in_listing ->> 'levels')::bigint[])[2] then 'high' else 'low' end
$$;

-- It must agree with mix_priorities() in src/broker/queue/quorum.c. It stops when either side needs a read.
-- The place has one for each side. Any other is from when only its side had messages.
create function pgque_amqp._next_mixed(in_listing jsonb, in_source jsonb, in_place jsonb, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    place jsonb := case when in_place ->> 'kind' = 'mixed' then in_place else jsonb_strip_nulls(jsonb_build_object(
        'kind', 'mixed', 'departures', in_source -> 'departures',
        pgque_amqp._side(in_listing, (in_place ->> 'level')::integer), in_place)) end;
    high constant pgque_amqp.listed[] := pgque_amqp._next_keys(in_listing, in_source -> 'high', place -> 'high', in_most);
    low constant pgque_amqp.listed[] := pgque_amqp._next_keys(in_listing, in_source -> 'low', place -> 'low', in_most);
    highs integer := 0;
    lows integer := 0;
    departures bigint := place -> 'departures';
    is_low boolean;
    key pgque_amqp.listed;
    keys pgque_amqp.listed[] := '{}';
begin
    while (highs < cardinality(high) or highs = 0) and (lows < cardinality(low) or lows = 0)
          and highs + lows < cardinality(high) + cardinality(low) loop
        is_low := cardinality(high) = 0 or cardinality(low) > 0 and high[highs + 1].state is not null
                  and departures % 3 = 2 and (low[lows + 1].state is null or low[lows + 1].id <= high[highs + 1].id);
        if is_low then
            lows := lows + 1;
            key := low[lows];
        else
            highs := highs + 1;
            key := high[highs];
        end if;
        departures := departures + (key.state is not null)::integer;
        place := place || jsonb_build_object(case when is_low then 'low' else 'high' end, key.place,
                                             'departures', departures);
        key.place := place;
        keys := keys || key;
    end loop;
    return query select * from pgque_amqp._with_events(in_listing ->> 'queue', keys);
end
$$;

-- The place has the `offset`, or an id that may have got one.
create function pgque_amqp._next_in_stream(in_listing jsonb, in_place jsonb, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    queue constant text := in_listing ->> 'queue';
    start constant bigint := pgque_amqp._past_gap(queue, greatest(
        coalesce((in_place ->> 'offset')::bigint, pgque_amqp._offset_of(queue, (in_place ->> 'id')::bigint)) + 1,
        (select first_offset from pgque_amqp.stream where pgque_name = queue)));
begin
    return query select * from pgque_amqp._with_events(queue, array(
        select pgque_amqp._key(id, 'ready', 0, 0, txid, pgque_amqp._place_of('stream', 0, txid, id)
                                                        || jsonb_build_object('offset', first_offset + n - 1))
        from pgque_amqp.stream_chunk, unnest(txids, ids) with ordinality as event (txid, id, n)
        where pgque_name = queue and first_offset >= (select first_offset from pgque_amqp._chunk_at(queue, start))
          and first_offset < start + in_most and first_offset + n - 1 between start and start + in_most - 1
        order by first_offset + n));
end
$$;

-- Null if the stream has given that id no offset, or has freed it. Ids rise roughly with the offset.
create function pgque_amqp._offset_of(in_queue text, in_id bigint) returns bigint
language plpgsql stable strict as $$
declare
    low bigint;
    high bigint;
begin
    select first_offset, next_offset into low, high from pgque_amqp.stream where pgque_name = in_queue;
    while high - low > 8192 loop
        if (select ids[1] <= in_id from pgque_amqp._chunk_at(in_queue, (low + high) / 2)) then
            low := (low + high) / 2;
        else
            high := (low + high) / 2;
        end if;
    end loop;
    low := (select first_offset from pgque_amqp._chunk_at(in_queue, low));
    return coalesce(
        (select first_offset + array_position(ids, in_id) - 1 from pgque_amqp.stream_chunk
         where pgque_name = in_queue and first_offset >= low and in_id = any (ids) order by first_offset limit 1),
        (select first_offset + array_position(ids, in_id) - 1 from pgque_amqp.stream_chunk
         where pgque_name = in_queue and first_offset < low and in_id = any (ids) order by first_offset desc limit 1));
end
$$;

create function pgque_amqp._listed_retry(r pgque_amqp.delayed_retry) returns pgque_amqp.listed
language sql stable as $$
    select row(r.ev_id, 'waiting', r.deliveries, r.level, null, r.ev_time, r.ev_type, r.ev_data, r.ev_extra1, r.ev_extra2,
               r.ev_extra3, jsonb_build_object('kind', 'delayed', 'id', r.ev_id, 'due', r.due_ms, 'row', r.id))
           ::pgque_amqp.listed
$$;

-- What the queue's SQL workers have given back, in no order.
create function pgque_amqp._worker_retries(in_queue text) returns setof pgque_amqp.listed
language sql stable as $$
    select ev_id, 'waiting', greatest(ev_retry, 0), null::integer, null::bigint,
           ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3,
           jsonb_build_object('kind', 'retries', 'id', ev_id, 'due', extract(epoch from ev_retry_after))
    from pgque_amqp.cursor c join pgque.retry_queue r on r.ev_owner = any (c.owners)
    where c.pgque_name = in_queue and r.ev_queue = (select queue_id from pgque.queue where queue_name = in_queue)
$$;

create function pgque_amqp._next_in_source(in_listing jsonb, in_source jsonb, in_place jsonb, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
begin
    case in_source ->> 'kind'
    when 'loaded', 'returned' then
        return query select * from pgque_amqp._next_loaded(in_listing, in_source, in_place, in_most);
    when 'events' then
        return query select * from pgque_amqp._next_events(in_listing, in_source, in_place, in_most);
    when 'mixed' then
        return query select * from pgque_amqp._next_mixed(in_listing, in_source, in_place, in_most);
    when 'stream' then
        return query select * from pgque_amqp._next_in_stream(in_listing, in_place, in_most);
    when 'done' then
        return query select * from pgque_amqp._next_done(in_listing, in_source, in_place, in_most);
    when 'delayed' then
        return query
        select m.* from (select r from pgque_amqp.delayed_retry r
                         where pgque_name = in_listing ->> 'queue'
                           and (due_ms, id) > (coalesce((in_place ->> 'due')::bigint, -1), coalesce((in_place ->> 'row')::bigint, 0))
                         order by due_ms, id limit in_most) as due, pgque_amqp._listed_retry(r) m;
    when 'retries' then
        return query
        select * from pgque_amqp._worker_retries(in_listing ->> 'queue')
        where in_place is null or (place -> 'due', place -> 'id') > (in_place -> 'due', in_place -> 'id')
        order by place -> 'due', id limit in_most;
    end case;
end
$$;

-- Where to go on after a place, which may be from before the last save: the number of a source, and whether
-- the place is in it. A message that was to be read may be loaded by now, or gone, or its priority empty.
create function pgque_amqp._resume_listing(in_listing jsonb, in_sources jsonb, in_place jsonb, out number bigint, out is_inside boolean)
language plpgsql stable as $$
declare
    kind constant text := in_place ->> 'kind';
    level constant integer := in_place ->> 'level';
    id constant bigint := in_place ->> 'id';
begin
    select s.number, true into number, is_inside
    from jsonb_array_elements(in_sources) with ordinality as s (source, number)
    where case when source ->> 'kind' = 'events'
               then kind = 'events' and pgque_amqp._source_has(source, level, (in_place ->> 'txid')::bigint, id)
               else source ->> 'kind' = kind and kind <> 'loaded' end
    order by s.number limit 1;
    if not found and kind not in ('delayed', 'retries', 'done', 'end') then
        select s.number, source ->> 'kind' in ('loaded', 'stream') and coalesce((source ->> 'level')::integer = level, true)
                         or source ->> 'kind' = 'mixed' and kind <> 'returned' and level is not null
        into number, is_inside
        from jsonb_array_elements(in_sources) with ordinality as s (source, number)
        where source ->> 'kind' <> 'returned' and coalesce((source ->> 'level')::integer <= level, true)
        order by s.number limit 1;
    end if;
end
$$;

-- The same for a list of sources.
create function pgque_amqp._next_messages(in_listing jsonb, in_sources jsonb, in_place jsonb, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    first bigint := 1;
    is_inside boolean := false;
begin
    if in_place ->> 'kind' = 'mixed' and not in_sources @> '[{"kind": "mixed"}]' then -- one side has run empty
        in_place := in_place -> pgque_amqp._side(
            in_listing, (select max((source ->> 'level')::integer) from jsonb_array_elements(in_sources) as source));
    end if;
    if in_place is not null then
        select * into first, is_inside from pgque_amqp._resume_listing(in_listing, in_sources, in_place);
    end if;
    for number in coalesce(first, jsonb_array_length(in_sources) + 1) .. jsonb_array_length(in_sources) loop
        return query select * from pgque_amqp._next_in_source(
            in_listing, in_sources -> number - 1, case when is_inside and number = first then in_place end, in_most);
        exit when found;
    end loop;
end
$$;
