-- Reading a stream by offset. A chunk names its events' rows by position, and by key in case they move.

-- Where a page from `in_offset` ends: with its table, before a gap, or at about `in_weight`.
create function pgque_amqp._page_end(c pgque_amqp.stream_chunk, in_offset bigint, in_next bigint, in_weight bigint)
returns bigint
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
declare
    average constant bigint := c.weight / c.events;
    page_end bigint := c.first_offset + c.events;
    room bigint := in_weight - (page_end - in_offset) * average;
    later record;
begin
    if room < 0 then
        return in_offset + greatest(in_weight / average, 1);
    end if;
    for later in
        select first_offset, events, weight, table_number from pgque_amqp.stream_chunk
        where pgque_name = c.pgque_name and first_offset > c.first_offset and first_offset < in_next
        order by first_offset
    loop
        room := room - later.weight;
        exit when room < 0 or later.table_number <> c.table_number or later.first_offset <> page_end;
        page_end := page_end + later.events;
    end loop;
    return page_end;
end
$$;

-- A page of the offsets before `in_next`, in order, from `in_offset` or else from the time `in_since_ms`.
-- The event's columns are null if it `is_lost`, and also if its row is not where the chunk says.
create function pgque_amqp._read_stream(
    in_queue text, in_offset bigint, in_since_ms bigint, in_next bigint, in_weight bigint, in_most_bytes bigint)
returns table (stream_offset bigint, is_lost boolean, txid bigint, id bigint, at timestamptz, type text,
               body text, envelope text, retries integer)
language plpgsql stable set enable_seqscan = off set enable_sort = off as $$
declare
    s pgque_amqp.stream;
    c pgque_amqp.stream_chunk;
    source regclass;
begin
    select * into s from pgque_amqp.stream where pgque_name = in_queue;
    in_offset := case when in_since_ms is null then greatest(in_offset, s.first_offset)
                      else pgque_amqp._seek(s, in_since_ms, -1) end;
    if not found or in_offset >= least(in_next, s.next_offset) then
        return;
    end if;
    select * into strict c from pgque_amqp._chunk_at(in_queue, in_offset);
    if in_offset >= c.first_offset + c.events then
        in_offset := pgque_amqp._past_gap(in_queue, in_offset);
        select * into strict c from pgque_amqp._chunk_at(in_queue, in_offset);
    end if;
    source := pgque_amqp._event_table(in_queue, c.table_number);
    if source is null then
        raise exception 'PgQue queue "%" no longer exists', in_queue;
    end if;
    return query execute format($sql$
        select named.stream_offset, named.row_id is null, %s
        from (select first_offset + generate_series(0, events - 1) as stream_offset, unnest(txids) as txid,
                     unnest(ids) as id, unnest(row_ids) as row_id
              from (select * from pgque_amqp.stream_chunk
                    where pgque_name = $1 and first_offset >= $2 and first_offset < $4
                    order by first_offset offset 0) as chunk offset 0) as named
        left join lateral (select * from only %s where ctid = named.row_id offset 0) as event
               on ev_id = named.id and ev_txid::text::bigint = named.txid
        where named.stream_offset >= $3 and named.stream_offset < $4
    $sql$, pgque_amqp._columns_sql(in_most_bytes), source)
    using in_queue, c.first_offset, in_offset, pgque_amqp._page_end(c, in_offset, in_next, in_weight);
end
$$;

-- Finds by their keys the rows of the chunks that start from `in_from` to before `in_to`. Events that
-- share a key keep their order. Returns how many it has newly found to be lost. No statistics tell the
-- planner how many they are, hence the setting.
create function pgque_amqp._locate_events(in_queue text, in_from bigint, in_to bigint) returns bigint
language plpgsql set enable_nestloop = off set jit = off as $$
declare
    txid_set constant int8multirange := (
        select range_agg(int8range(txid, txid + 1))
        from (select distinct unnest(txids) from pgque_amqp.stream_chunk
              where pgque_name = in_queue and first_offset >= in_from and first_offset < in_to) as each (txid));
    lost bigint;
begin
    execute format($sql$
        with named as (
            select first_offset, table_oid, event.*,
                   row_number() over (partition by txid, id, table_oid order by first_offset, place) as twin
            from pgque_amqp.stream_chunk, cast(pgque_amqp._event_table($2, table_number) as oid) as table_oid,
                 unnest(txids, ids, row_ids) with ordinality as event (txid, id, old_row_id, place)
            where pgque_name = $2 and first_offset >= $3 and first_offset < $4),
        found as (
            select ev_txid::text::bigint as txid, ev_id as id, row_id, table_oid,
                   row_number() over (partition by ev_txid, ev_id, table_oid order by row_id) as twin
            from %s where ev_owner is null),
        located as (
            select first_offset, array_agg(row_id order by place) as row_ids,
                   count(*) filter (where row_id is null and old_row_id is not null) as lost
            from named left join found using (table_oid, txid, id, twin) group by first_offset),
        changed as (
            update pgque_amqp.stream_chunk c set row_ids = located.row_ids from located
            where pgque_name = $2 and c.first_offset = located.first_offset and c.row_ids <> located.row_ids)
        select coalesce(sum(lost), 0) from located
    $sql$, pgque_amqp._events_sql(in_queue)) into lost using txid_set, in_queue, in_from, in_to;
    return lost;
end
$$;

-- For a read that has missed the row of that offset, as after VACUUM FULL or a DELETE.
create function pgque_amqp._relocate(in_queue text, in_offset bigint) returns bigint
language plpgsql as $$
begin
    perform from pgque_amqp.stream where pgque_name = in_queue for no key update;
    return (select pgque_amqp._locate_events(in_queue, first_offset, first_offset + 262144)
            from pgque_amqp._chunk_at(in_queue, in_offset));
end
$$;
