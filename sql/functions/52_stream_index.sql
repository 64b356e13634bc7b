-- Giving a stream's events their offsets. The order of commit comes as three arrays: spans of finished
-- transactions, the step in which each finished, and a time before which its events do not count as sent.
-- Times in milliseconds are steady, as `due_ms` is.

-- What PostgreSQL's clock, as it is set now, showed at the steady time 0.
create function pgque_amqp._steady_zero() returns timestamptz
language plpgsql stable as $$
begin
    return timestamptz 'epoch' + interval '1 ms'
         * coalesce((select total_ms from pgque_amqp.clock_step order by id desc limit 1), 0);
end
$$;

-- SQL for the events of the span `part.span` that get an offset. A retry is its subscriber's alone,
-- and a row of the parent table itself is in none of PgQue's batches either.
create function pgque_amqp._span_events_sql(in_queue text) returns text
language plpgsql stable as $$
declare
    parent constant regclass := (select queue_data_pfx from pgque.queue where queue_name = in_queue);
begin
    if parent is null then
        raise exception 'PgQue queue "%" no longer exists', in_queue;
    end if;
    return format($sql$
        from %1$s where ev_txid >= lower(part.span)::text::%2$s and ev_txid < upper(part.span)::text::%2$s
                    and ev_owner is null and tableoid <> %3$s
    $sql$, parent, pgque_amqp._column_type(parent, 'ev_txid'),
           parent::oid);
end
$$;

-- The step and the transaction of the event that comes after `in_events` others, if there is one.
create function pgque_amqp._event_after(
    in_queue text, in_spans int8range[], in_steps bigint[], in_events bigint, out step bigint, out txid bigint)
language plpgsql as $$
begin
    execute format($sql$
        select step, ev_txid::text::bigint
        from unnest($1, $2) as part (span, step), lateral (select ev_txid %s order by ev_txid) as event
        offset $3 limit 1
    $sql$, pgque_amqp._span_events_sql(in_queue)) into step, txid using in_spans, in_steps, in_events;
end
$$;

-- The order of `in_txids` that the ticks tell, for when no server saw them finish. With very many ticks
-- it is only the first part.
create function pgque_amqp._order_by_ticks(
    in_queue text, in_txids int8multirange, out spans int8range[], out steps bigint[], out times timestamptz[])
language plpgsql stable as $$
declare
    tick record;
    span int8range;
    previous_time timestamptz;
begin
    for tick in
        select * from (
            select tick_id, tick_time, pgque_amqp._finished(tick_snapshot) as finished from pgque.tick
            where tick_queue = (select queue_id from pgque.queue where queue_name = in_queue)
              and pgque_amqp._xmax(tick_snapshot) > lower(in_txids)
            union all
            select 9223372036854775807, null, in_txids) as later
        where finished && in_txids order by tick_id limit 1000
    loop
        for span in select unnest(in_txids * tick.finished) loop
            spans := array_append(spans, span);
            steps := array_append(steps, tick.tick_id);
            times := array_append(times, previous_time);
        end loop;
        in_txids := in_txids - tick.finished;
        previous_time := tick.tick_time;
    end loop;
end
$$;

-- Apart from _add_chunks, so that only this small part is planned at each call. An event that was copied
-- from another stream has OFFSET@SECONDS in `ev_extra2`, where anyone who may send can write anything.
create function pgque_amqp._span_events(
    in_queue text, in_spans int8range[], in_steps bigint[], in_times timestamptz[], in_most bigint)
returns table (step bigint, at timestamptz, txid bigint, id bigint, table_oid oid, row_id tid,
               bytes integer, weight bigint, source_offset bigint)
language plpgsql as $$
begin
    return query execute format($sql$
        select step, coalesce(to_timestamp(nullif(split_part(source, '@', 2)::bigint, 0)),
                              greatest(ev_time, not_before)),
               ev_txid::text::bigint, ev_id, tableoid, ctid,
               pgque_amqp._body_size(ev_data, ev_extra1, ev_extra3),
               256::bigint + coalesce(octet_length(ev_data), 0) + coalesce(octet_length(ev_extra1), 0),
               split_part(source, '@', 1)::bigint
        from unnest($1, $2, $3) as part (span, step, not_before),
             lateral (select tableoid, ctid, *,
                             case when ev_extra2 ~ '^[0-9]{1,15}@[0-9]{1,12}$'
                                       and ev_extra1 like 'pgque-amqp/%%' then ev_extra2 end as source
                      %s offset 0) as event
        limit $4
    $sql$, pgque_amqp._span_events_sql(in_queue)) using in_spans, in_steps, in_times, in_most;
end
$$;

-- Appends the spans' events, and returns by how much the stream grew, or else null if they are over `in_most`. In one
-- step, the transaction whose last event has the lower id comes first. A chunk ends with its table, its
-- second, 128 KiB of weight, or a gap. A copied event gets its source's offset, or the next if that is
-- taken, and none if the copy has already passed it.
create function pgque_amqp._add_chunks(
    s pgque_amqp.stream, in_spans int8range[], in_steps bigint[], in_times timestamptz[], in_now_ms bigint,
    in_most bigint)
returns bigint
language plpgsql set enable_seqscan = off as $$
declare
    zero constant timestamptz := pgque_amqp._steady_zero();
    latest constant timestamptz := zero + in_now_ms * interval '1 ms';
    added_events bigint;
begin
    with event as (
        select * from pgque_amqp._span_events(s.pgque_name, in_spans, in_steps, in_times, in_most + 1)),
    verdict as (
        select in_most is null or (select count(*) from event) <= in_most as is_whole),
    repeated as (
        select table_oid, row_id
        from (select *, max(source_offset) over (order by step, last_id, txid, id, row_id
                                                 rows between unbounded preceding and 1 preceding) as passed
              from (select *, max(id) over (partition by txid) as last_id from event
                    where source_offset is not null) as copied) as compared
        where source_offset <= greatest(passed, s.copied_offset - 1)),
    ordered as (
        select txid, id, table_oid, row_id, bytes, weight, source_offset, row_number() over w as place,
               greatest(least(max(at) over w, latest), zero) as at,
               sum(least(weight, 131072)::integer) over w as weight_so_far,
               table_oid <> lag(table_oid) over w as changes_table
        from (select *, max(id) over (partition by txid) as last_id from event
              where (select is_whole from verdict)
                and (source_offset is null or (table_oid, row_id) not in (table repeated))) as whole
        window w as (order by step, last_id, txid, id, row_id rows unbounded preceding)),
    numbered as (
        select *, greatest(max(source_offset - place) over w, s.next_offset - 1) as shift,
               (weight_so_far - 1) / 131072 + floor(date_part('epoch', at))::bigint
               + count(*) filter (where changes_table) over w as number
        from ordered window w as (order by place rows unbounded preceding)),
    chunk as (
        select min(place) as place, min(shift) as shift, max(source_offset) as source_offset,
               sum(bytes) as bytes, sum(weight) as weight, max(at) as at,
               count(*) as events, min(table_oid) as table_oid, array_agg(txid) as txids,
               array_agg(id) as ids, array_agg(row_id) as row_ids
        from (select *, number + shift as run from numbered order by run, place) as sorted group by run),
    added as (
        insert into pgque_amqp.stream_chunk
        select s.pgque_name, shift + place, s.added_bytes + sum(bytes) over (order by place) - bytes,
               bytes, weight, greatest(floor(extract(epoch from at - zero) * 1000), s.last_ms), events,
               split_part(table_oid::regclass::text, '_', -1)::integer, txids, ids, row_ids
        from chunk returning first_offset, events, bytes, last_ms, table_number),
    by_table as (
        select table_number, max(first_offset + events) as next_offset, sum(bytes) as bytes,
               max(last_ms) as last_ms
        from added group by table_number)
    update pgque_amqp.stream
    set first_offset = coalesce((select min(first_offset) from added where s.first_offset = s.next_offset), first_offset),
        copied_offset = greatest(copied_offset, (select max(source_offset) + 1 from chunk)),
        (next_offset, added_bytes, last_ms, table_ends) = (
            select coalesce(max(next_offset), s.next_offset), s.added_bytes + coalesce(sum(bytes), 0),
                   coalesce(max(last_ms), s.last_ms),
                   s.table_ends || coalesce(jsonb_object_agg(table_number, next_offset), '{}')
            from by_table),
        unindexed = unindexed - (select coalesce(range_agg(span), '{}') from unnest(in_spans) as span)
    where pgque_name = s.pgque_name and (select is_whole from verdict)
    returning next_offset - s.next_offset into added_events;
    return added_events;
end
$$;

-- Indexes the first of the spans, which are in order. `left_step` is the first that it has not finished.
-- A transaction is never divided, so one that is too large for a short pass `needs_long`.
create function pgque_amqp._index_spans(
    s pgque_amqp.stream, in_spans int8range[], in_steps bigint[], in_times timestamptz[], in_now_ms bigint,
    in_may_be_long boolean, out left_step bigint, out needs_long boolean)
language plpgsql as $$
declare
    most constant bigint := 16384;
    last_txid bigint;
begin
    if pgque_amqp._add_chunks(s, in_spans, in_steps, in_times, in_now_ms, most) is not null then
        return;
    end if;
    select step, txid into left_step, last_txid from pgque_amqp._event_after(s.pgque_name, in_spans, in_steps, most);
    select array_agg(taken), array_agg(step), array_agg(at) into in_spans, in_steps, in_times
    from unnest(in_spans, in_steps, in_times) as part (span, step, at),
         lateral (select span * int8range(0, case when step = left_step
                                                  then last_txid + in_may_be_long::integer end)) as kept (taken)
    where step <= left_step and not isempty(taken);
    needs_long := pgque_amqp._add_chunks(s, in_spans, in_steps, in_times, in_now_ms, null) = 0;
    left_step := coalesce(left_step, 0); -- rows were deleted meanwhile
end
$$;

-- One pass, which may be repeated: its arguments only give the order, and `unindexed` says what is left.
-- `in_earlier` finished before the first step, in an order that the server does not know. With
-- `in_rest_ms`, all else that has finished is a last step with that time. `left_step` is as for
-- _index_spans, and 0 while some of `in_earlier` may be left.
create function pgque_amqp._index_stream(
    in_queue text, in_earlier int8multirange, in_starts bigint[], in_ends bigint[], in_steps bigint[],
    in_times_ms bigint[], in_rest_ms bigint, in_now_ms bigint, in_may_be_long boolean,
    out left_step bigint, out needs_long boolean)
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    s pgque_amqp.stream;
    open int8multirange;
    earlier int8multirange;
    plan record;
begin
    select * into s from pgque_amqp.stream where pgque_name = in_queue for no key update;
    if not found then
        return;
    end if;
    open := s.unindexed * pgque_amqp._finished(pg_current_snapshot());
    earlier := open * in_earlier;
    if not isempty(earlier)
       and (pgque_amqp._event_after(in_queue, array(select unnest(earlier)), null, 0)).txid is not null then
        plan := pgque_amqp._order_by_ticks(in_queue, earlier);
        needs_long := (pgque_amqp._index_spans(s, plan.spans, plan.steps, plan.times, in_now_ms,
                                               in_may_be_long)).needs_long;
        left_step := 0;
        return;
    end if;
    with seen (txids, step, ms) as (
        select int8multirange(int8range(start, stop)), step, ms
        from unnest(in_starts, in_ends, in_steps, in_times_ms) as seen (start, stop, step, ms)),
    part (txids, step, ms) as (
        select earlier, 0, 0
        union all
        table seen
        union all
        select open - earlier - pgque_amqp._union(array(select txids from seen)),
               9223372036854775807, in_rest_ms
        where in_rest_ms > 0)
    select array_agg(span) as spans, array_agg(step) as steps, array_agg(zero + ms * interval '1 ms') as times
    into plan
    from (select span, step, ms from part, unnest(txids * open) as span order by step, span) as ordered,
         pgque_amqp._steady_zero() as zero;
    select * into left_step, needs_long
    from pgque_amqp._index_spans(s, plan.spans, plan.steps, plan.times, in_now_ms, in_may_be_long);
end
$$;
