-- Removing and moving chosen messages. It must agree with src/store/writer/action_source.c.

-- All the slices of these transactions, as a backlog is read.
create function pgque_amqp._slices(in_queue text, in_txids int8multirange) returns setof int8multirange
language plpgsql as $$
declare
    slice int8multirange;
    tick bigint := 0;
begin
    while not isempty(in_txids) loop
        select * into slice, tick from pgque_amqp._slice(in_queue, in_txids, tick, 16384);
        in_txids := in_txids - slice;
        return next slice;
    end loop;
end
$$;

-- SQL for the conditions that need no decoding. The server checks the rest.
create function pgque_amqp._is_chosen_sql(in_filter jsonb) returns text
language sql immutable as $$
    select concat_ws(' and ', 'true',
        case when in_filter ? 'ids' then
            format('ev_id = any (%L::bigint[])', array(select jsonb_array_elements_text(in_filter -> 'ids'))) end,
        'ev_time >= ' || quote_literal(in_filter ->> 'since'),
        'ev_time <= ' || quote_literal(in_filter ->> 'until'))
$$;

-- Opens the portal that _next_chosen reads. Level by level, it gives the loaded messages, whose keys
-- are in the three arrays, and then the backlog's within `in_counted`; the delayed retries come last.
-- Each slice is sorted only when it is reached. A request that has been carried out finds nothing.
create function pgque_amqp._open_chosen(
    in_queue text, in_txids bigint[], in_ids bigint[], in_entry_levels bigint[], in_backlogs jsonb,
    in_counted int8multirange, in_levels bigint[], in_filter jsonb, in_with_content boolean,
    in_most_bytes bigint, in_request uuid) returns void
language plpgsql set jit = off as $$
declare
    portal refcursor := 'pgque_amqp_chosen';
    is_open constant boolean :=
        in_request is null or exists (select from pgque_amqp.request where id = in_request and outcome is null);
    is_chosen constant text := case when is_open then pgque_amqp._is_chosen_sql(in_filter) else 'false' end;
    columns constant text := case when in_with_content then pgque_amqp._columns_sql(in_most_bytes) else
        'ev_txid::text::bigint, ev_id, ev_time, null::text, null::text, null::text, ev_retry' end;
    size constant text := 'pgque_amqp._body_size(ev_data, ev_extra1, ev_extra3)';
    parts text[];
    part record;
begin
    for part in
        select level, backlog from (
            select distinct unnest(in_entry_levels), null::jsonb
            union all
            select (backlog ->> 'level')::bigint, backlog from jsonb_array_elements(in_backlogs) as backlog)
            as found (level, backlog)
        order by level desc, backlog nulls first
    loop
        if part.backlog is null then -- materialized, or a nested loop might search again for each key
            parts := parts || format($sql$
                (select place, level, %s, 0::bigint, 0::bigint, %s
                 from (with loaded as materialized (select * from %s where ev_id = any ($2)) table loaded) as event
                 join unnest($1, $2, $3) with ordinality as entry (txid, id, level, place)
                   on entry.txid = ev_txid::text::bigint and entry.id = ev_id
                 where level = %s and %s and %s order by place)
            $sql$, size, columns,
            pgque_amqp._events_sql(in_queue, format('%L::int8multirange', (
                select range_agg(int8range(txid, txid + 1)) from unnest(in_txids, in_entry_levels) as e (txid, level)
                where level = part.level))),
            part.level, pgque_amqp._is_pending_sql(in_queue), is_chosen);
        else
            parts := parts || format($sql$
                (select found.* from (
                     select %1$L::int8multirange * $4, %2$L::bigint
                     union all
                     select pgque_amqp._slices($6, %3$L::int8multirange * $4), null) as slice (txids, after_id),
                 lateral (
                     select 0::bigint, %4$s::bigint, %5$s, 0::bigint, 0::bigint, %6$s from %7$s
                     where (ev_id > after_id) is not false and pgque_amqp._level(ev_extra1, ev_extra2, $5) = %4$s
                       and %8$s and %9$s order by ev_id offset 0) as found)
            $sql$, part.backlog ->> 'slice', part.backlog ->> 'after', part.backlog ->> 'unread', part.level, size,
            columns, pgque_amqp._events_sql(in_queue, 'slice.txids'), is_chosen, pgque_amqp._is_ours_sql(in_queue));
        end if;
    end loop;
    parts := parts || format($sql$
        (select -1::bigint, level::bigint, size::integer, due_ms, id, %s
         from (select *, 0 as ev_txid, deliveries as ev_retry from pgque_amqp.delayed_retry) as retry
         where pgque_name = $6 and %s order by due_ms, id)
    $sql$, columns, is_chosen);
    open portal no scroll for execute array_to_string(parts, ' union all ')
    using in_txids, in_ids, in_entry_levels, in_counted, in_levels, in_queue;
end
$$;

-- `origin` is the place of a loaded message among the keys, 0 for one of a backlog, and -1 for a
-- delayed retry. The row that passes `in_most_bytes` is the last. After the end there is none.
create function pgque_amqp._next_chosen(in_most_rows bigint, in_most_bytes bigint)
returns table (origin bigint, level bigint, size integer, due_ms bigint, retry_id bigint,
               txid bigint, id bigint, at timestamptz, type text, body text, envelope text, retries integer)
language plpgsql as $$
declare
    portal refcursor := 'pgque_amqp_chosen';
begin
    for taken in 1 .. in_most_rows loop
        fetch portal into origin, level, size, due_ms, retry_id, txid, id, at, type, body, envelope, retries;
        exit when not found;
        return next;
        in_most_bytes := in_most_bytes - coalesce(octet_length(body), 0) - coalesce(octet_length(envelope), 0);
        exit when in_most_bytes <= 0;
    end loop;
end
$$;

-- A consumer may still have the receipt of a message that was requeued. Either it books the message or
-- the action takes it, and the action does not wait for it.
create function pgque_amqp._revoke_removed(in_queue text, in_ids bigint[]) returns void
language plpgsql as $$
declare
    its_key constant bigint := (select number from pgque_amqp.receipt_key where pgque_name = in_queue);
    open_ids int8multirange;
begin
    if its_key is null then
        return;
    end if;
    select held into open_ids from pgque_amqp._revoke_receipts(
        in_queue, its_key, (select range_agg(int8range(id, id, '[]')) from unnest(in_ids) as id), false);
    if not isempty(open_ids) or pgque_amqp._has_bookings(its_key, in_ids) then
        raise object_not_in_prerequisite_state
        using message = 'a consumer is settling one of these messages by its receipt, so none was taken';
    end if;
end
$$;

create function pgque_amqp._record_removed(
    in_queue text, in_ids bigint[], in_retry_dues bigint[], in_retry_ids bigint[]) returns void
language sql as $$
    insert into pgque_amqp.removed
    select in_queue, min(id), max(id), pgque_amqp._own_txid()
    from (select id, id::numeric - dense_rank() over (order by id) from unnest(in_ids) as id) as numbered (id, run)
    group by run on conflict do nothing;
    select pgque_amqp._revoke_removed(in_queue, in_ids);
    select pgque_amqp._forget_retries(in_queue, in_retry_dues, in_retry_ids);
$$;

create function pgque_amqp._finish_action(
    in_queue text, in_mark text, in_obstacle text, in_request uuid, in_report jsonb) returns void
language plpgsql as $$
begin
    if in_obstacle <> '' then
        raise object_not_in_prerequisite_state using message = in_obstacle;
    end if;
    -- The failure of an earlier try is written apart from any action, and may have come after this began.
    if (select outcome ->> 'error' from pgque_amqp.request where id = in_request for update) = 'failed' then
        raise object_not_in_prerequisite_state using message = 'the request has failed meanwhile';
    end if;
    update pgque_amqp.cursor set mark = in_mark where pgque_name = in_queue;
    perform pgque_amqp._finish_request(in_request, in_report) where in_request is not null;
end
$$;

-- A row of `removed` names only events of earlier transactions than its own.
create function pgque_amqp._oldest_event_txid(in_queue text) returns bigint
language plpgsql stable as $$
declare
    parent constant regclass := (select to_regclass(queue_data_pfx) from pgque.queue where queue_name = in_queue);
    txid bigint;
begin
    if parent is not null then
        execute format('select ev_txid::text::bigint from %s event order by event.ev_txid limit 1', parent) into txid;
    end if;
    return coalesce(txid, 9223372036854775807);
exception when lock_not_available then
    return 0;
end
$$;

create function pgque_amqp._forget_removed(in_queue text) returns void
language sql as $$
    delete from pgque_amqp.removed
    where pgque_name = in_queue and txid < (select pgque_amqp._oldest_event_txid(in_queue))
$$;

-- For _repairs. It visits only the queues that have such rows.
create function pgque_amqp._queues_with_spent_removals() returns setof text
language plpgsql set enable_seqscan = off as $$
begin
    return query
    with recursive oldest as (
        (select pgque_name, txid from pgque_amqp.removed order by pgque_name, txid limit 1)
        union all
        select next.* from oldest, lateral (
            select pgque_name, txid from pgque_amqp.removed where pgque_name > oldest.pgque_name
            order by pgque_name, txid limit 1) as next)
    select pgque_name from (select * from oldest order by random() limit 16) as some_of
    where txid < pgque_amqp._oldest_event_txid(pgque_name);
end
$$;
