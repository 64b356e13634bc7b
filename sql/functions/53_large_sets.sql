-- Reaching events by id in a set of transactions of any size. The only index is on the transaction, so a
-- small set is read whole. In a large one, ids rise roughly with the transaction, and within a transaction
-- with the block, and so both are bisected. Functions that end in _sql give a relation named `event`.
--
-- Event tables have no statistics. Callers keep the planner to the index, as _messages does.

create function pgque_amqp._parent_table(in_queue text) returns regclass
language plpgsql stable as $$
begin
    return (select queue_data_pfx from pgque.queue where queue_name = in_queue);
end
$$;

-- A snapshot sees a table as empty once it is truncated, and lacks the later copies of its events. So a search
-- that must miss none takes its snapshot after this.
create function pgque_amqp._prevent_truncation(in_queue text, in_may_wait boolean) returns void
language plpgsql as $$
declare
    parent constant regclass := pgque_amqp._parent_table(in_queue);
begin
    if parent is not null then
        execute format('lock table %s in access share mode %s', parent, case when not in_may_wait then 'nowait' end);
    end if;
end
$$;

create function pgque_amqp._last_given_id(in_queue text) returns bigint
language sql stable as $$
    select coalesce(pg_sequence_last_value(queue_event_seq::regclass), 0) from pgque.queue where queue_name = in_queue
$$;

create function pgque_amqp._one_txid(in_txid bigint) returns int8multirange
language sql immutable as $$
    select int8multirange(int8range(in_txid, in_txid + 1))
$$;

-- The first `in_most` events of finished transactions by transaction, or the last.
create function pgque_amqp._by_txid_sql(
    in_queue text, in_txids int8multirange, in_most bigint default null, in_direction text default 'asc')
returns text
language plpgsql stable as $$
declare
    parent constant regclass := pgque_amqp._parent_table(in_queue);
begin
    return format($sql$
        (select event.* from (select unnest(%1$L::int8multirange) as span order by 1 %5$s) as spans, lateral (
            select * from %2$s where ev_txid >= lower(span)::text::%3$s and ev_txid < upper(span)::text::%3$s
            order by ev_txid %5$s offset 0) as event limit %4$L::bigint) as event
    $sql$, in_txids, parent, pgque_amqp._column_type(parent, 'ev_txid'), in_most, in_direction);
end
$$;

-- The transaction and the id of the event that `in_offset` others precede there. Null if there is none.
create function pgque_amqp._nth_event(
    in_queue text, in_txids int8multirange, in_offset bigint, in_direction text default 'asc',
    out txid bigint, out id bigint)
language plpgsql stable as $$
begin
    execute format('select ev_txid::text::bigint, ev_id from (select ev_txid, ev_id from %s offset $1) as nth',
                   pgque_amqp._by_txid_sql(in_queue, in_txids, in_offset + 1, in_direction))
    into txid, id using in_offset;
end
$$;

-- The most events of a small set.
create function pgque_amqp._few() returns bigint
language sql immutable as $$
    select 20000::bigint
$$;

create function pgque_amqp._is_small(in_queue text, in_txids int8multirange) returns boolean
language sql stable as $$
    select isempty(in_txids) or (pgque_amqp._nth_event(in_queue, in_txids, pgque_amqp._few())).id is null
$$;

-- Whether the transaction's events are better found by block than read whole.
create function pgque_amqp._is_large(in_queue text, in_txid bigint) returns boolean
language sql stable as $$
    select (pgque_amqp._nth_event(in_queue, pgque_amqp._one_txid(in_txid), 4096)).id is not null
$$;

-- The last transaction that starts with an id up to `in_id`, or else the first.
create function pgque_amqp._txid_near(in_queue text, in_txids int8multirange, in_id bigint) returns bigint
language plpgsql stable as $$
declare
    low bigint := (pgque_amqp._nth_event(in_queue, in_txids, 0)).txid;
    high bigint := (pgque_amqp._nth_event(in_queue, in_txids, 0, 'desc')).txid;
    middle bigint;
    probe record;
begin
    while low < high loop
        middle := (low + high + 1) / 2;
        probe := pgque_amqp._nth_event(in_queue, in_txids * int8multirange(int8range(middle, null)), 0);
        if probe.id <= in_id then
            low := probe.txid;
        else
            high := middle - 1;
        end if;
    end loop;
    return low;
end
$$;

-- Those around a transaction, with a few thousand events on either side.
create function pgque_amqp._txids_around(in_queue text, in_txids int8multirange, in_txid bigint)
returns int8multirange
language sql stable as $$
    select in_txids * int8multirange(int8range(
        (pgque_amqp._nth_event(in_queue, in_txids * int8multirange(int8range(0, in_txid)), 4096, 'desc')).txid + 1,
        (pgque_amqp._nth_event(in_queue, in_txids * int8multirange(int8range(in_txid + 1, null)), 4096)).txid))
$$;

create function pgque_amqp._block(in_row tid) returns bigint
language sql immutable as $$
    select (in_row::text::point)[0]::bigint
$$;

-- The tables that a transaction wrote to, each with its first and last block.
create function pgque_amqp._extents(in_queue text, in_txid bigint)
returns table (source regclass, first_block bigint, last_block bigint)
language plpgsql stable as $$
begin
    for source in
        select inhrelid from pg_inherits where inhparent = pgque_amqp._parent_table(in_queue)
        union all select pgque_amqp._parent_table(in_queue)
    loop
        execute format($sql$
            select (select pgque_amqp._block(ctid) from only %1$s where ev_txid between %2$L and %2$L
                    order by ev_txid limit 1),
                   (select pgque_amqp._block(ctid) from only %1$s where ev_txid between %2$L and %2$L
                    order by ev_txid desc limit 1)
        $sql$, source, in_txid) into first_block, last_block;
        continue when first_block is null;
        return next;
    end loop;
end
$$;

-- The last block of these that was begun with an id up to `in_id`, or else the first. A row can fill a gap
-- in an earlier block, but never begins one out of turn.
create function pgque_amqp._block_near(in_table regclass, in_low bigint, in_high bigint, in_id bigint)
returns bigint
language plpgsql stable as $$
declare
    middle bigint;
    id bigint;
begin
    while in_low < in_high loop
        middle := (in_low + in_high + 1) / 2;
        execute format('select ev_id from only %s where ctid >= $1 '
                       'and (ev_owner is null or ev_owner > 0 and ev_retry is null) limit 1', in_table)
        into id using format('(%s,1)', middle)::tid;
        if id <= in_id then
            in_low := middle;
        else
            in_high := middle - 1;
        end if;
    end loop;
    return in_low;
end
$$;

-- Whoever's events have the ids from `in_first` to `in_last` and lie where a large transaction would have put
-- them. With `in_looks_back`, also as far back as PostgreSQL looks for a gap: one page of its free space map.
create function pgque_amqp._by_block_sql(
    in_queue text, in_txid bigint, in_first bigint, in_last bigint, in_looks_back boolean) returns text
language sql stable as $$
    select format('(%s) as event', string_agg(format(
        $sql$select * from only %s where ctid >= '(%s,0)' and ctid < '(%s,0)' and ev_id between %L and %L$sql$,
        source,
        greatest(pgque_amqp._block_near(source, first_block, last_block, in_first)
                 - case when in_looks_back then 4096 else 16 end, 0),
        pgque_amqp._block_near(source, first_block, last_block, in_last) + 16, in_first, in_last), ' union all '))
    from pgque_amqp._extents(in_queue, in_txid)
$$;

-- A large transaction's least id. That row was written before the transaction began any block.
create function pgque_amqp._first_id(in_queue text, in_txid bigint) returns bigint
language plpgsql stable as $$
declare
    extent record;
    begun bigint;
    id bigint;
    first_id bigint;
begin
    for extent in select * from pgque_amqp._extents(in_queue, in_txid) loop
        execute format($sql$
            select pgque_amqp._block(ctid) from only %s where ev_txid = %L and ctid::text like '%%,1)' limit 1
        $sql$, extent.source, in_txid) into begun;
        execute format($sql$
            select min(ev_id) from (select ev_id, ev_txid from only %s where ctid >= '(%s,0)' and ctid < '(%s,0)'
                                    offset 0) as early
            where ev_txid = %L
        $sql$, extent.source, extent.first_block, coalesce(begun, extent.last_block) + 16, in_txid) into id;
        first_id := least(first_id, id);
    end loop;
    return first_id;
end
$$;

-- The last of the ids that follow `in_after` without a gap, whoever has them. Null if the transaction has none of
-- the events.
create function pgque_amqp._last_without_gap(in_events_sql text, in_txid bigint, in_after bigint) returns bigint
language plpgsql stable as $$
declare
    last_id bigint;
begin
    execute format($sql$
        select max(ev_id)
        from (select ev_id, dense_rank() over (order by ev_id), bool_or(ev_txid = %L) over () as has_own
              from %s where ev_id > $1) as ranked
        where ev_id = $1 + dense_rank and has_own
    $sql$, in_txid, in_events_sql) into last_id using in_after;
    return last_id;
end
$$;

-- Events among which are a large transaction's next after an id, and the id up to which they are all there.
-- Only ids without a gap prove that, or the transaction's end. Failing that, all of it is searched. Null after
-- its end.
create function pgque_amqp._next_in_transaction(
    in_queue text, in_txid bigint, in_after bigint, in_most bigint, out events_sql text, out last_id bigint)
language plpgsql stable as $$
declare
    after constant bigint := greatest(in_after, pgque_amqp._first_id(in_queue, in_txid) - 1);
    near_last constant bigint := least(after, 1::bigint << 62) + in_most;
begin
    events_sql := pgque_amqp._by_block_sql(in_queue, in_txid, after, near_last, false);
    last_id := pgque_amqp._last_without_gap(events_sql, in_txid, after);
    if last_id is not null then
        return;
    elsif (select bool_and(pgque_amqp._block_near(source, first_block, last_block, after) >= last_block - 16)
           from pgque_amqp._extents(in_queue, in_txid)) then
        events_sql := pgque_amqp._by_block_sql(in_queue, in_txid, after, 9223372036854775807, true);
    else
        events_sql := pgque_amqp._by_block_sql(in_queue, in_txid, after, near_last, true);
        last_id := pgque_amqp._last_without_gap(events_sql, in_txid, after);
        if last_id is not null then
            return;
        end if;
        events_sql := pgque_amqp._by_txid_sql(in_queue, pgque_amqp._one_txid(in_txid));
    end if;
    execute format($sql$
        select max(ev_id) from (select ev_id from (select ev_id, ev_txid from %s where ev_id > $1 offset 0) as later
                                where ev_txid = %L order by ev_id limit $2) as next
    $sql$, events_sql, in_txid) into last_id using after, pgque_amqp._few();
end
$$;

-- Those of the events that are `in_wanted`, a condition, and have one of the ids. `state` and `place` are
-- null, and `deliveries` is what the event records.
create function pgque_amqp._pick_events(in_events_sql text, in_wanted text, in_txids int8multirange, in_ids bigint[])
returns setof pgque_amqp.listed
language plpgsql stable as $$
begin
    return query execute format($sql$
        select ev_id, null::text, greatest(ev_retry, 0), null::integer, ev_txid::text::bigint,
               ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, null::jsonb
        from (select * from %s where ev_id = any (%L::bigint[]) offset 0) as event
        where ev_txid::text::bigint <@ $1 and %s
    $sql$, in_events_sql, in_ids, in_wanted) using in_txids;
end
$$;

-- Where in a large set to look for an id, and those soon after it, at the first attempt and at later ones. Null
-- after the last. `in_txid` is as _txid_near gave it.
create function pgque_amqp._near_sql(
    in_queue text, in_txids int8multirange, in_txid bigint, in_id bigint, in_attempt integer) returns text
language plpgsql stable as $$
declare
    is_large constant boolean := pgque_amqp._is_large(in_queue, in_txid);
begin
    if is_large and in_attempt <= 2 then
        return pgque_amqp._by_block_sql(in_queue, in_txid, in_id, least(in_id, 1::bigint << 62) + 8192, in_attempt = 2);
    elsif in_attempt = (case when is_large then 3 else 1 end) then
        return pgque_amqp._by_txid_sql(in_queue, pgque_amqp._txids_around(in_queue, in_txids, in_txid)
                                                 - case when is_large then pgque_amqp._one_txid(in_txid) else '{}' end);
    end if;
    return null;
end
$$;

-- As _pick_events, among finished transactions. What bisecting does not find costs a search of them all,
-- unless its id is below `in_least_searched`.
create function pgque_amqp._find_events(
    in_queue text, in_txids int8multirange, in_ids bigint[], in_wanted text, in_least_searched bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    most_rounds constant integer := 64;
    all_sql constant text := pgque_amqp._by_txid_sql(in_queue, in_txids);
    rest bigint[] := array(select distinct unnest(in_ids) order by 1);
    picked bigint[] := '{}';
    missed bigint[] := '{}';
    wanted bigint;
    txid bigint;
    near_sql text;
    event pgque_amqp.listed;
begin
    if pgque_amqp._is_small(in_queue, in_txids) then
        return query select * from pgque_amqp._pick_events(all_sql, in_wanted, in_txids, rest) where not isempty(in_txids);
        return;
    end if;
    for round in 1 .. most_rounds loop
        wanted := rest[1];
        exit when wanted is null;
        txid := pgque_amqp._txid_near(in_queue, in_txids, wanted);
        for attempt in 1 .. 3 loop
            near_sql := pgque_amqp._near_sql(in_queue, in_txids, txid, wanted, attempt);
            exit when near_sql is null;
            for event in select * from pgque_amqp._pick_events(near_sql, in_wanted, in_txids, rest) loop
                picked := picked || event.id;
                return next event;
            end loop;
            rest := array(select unnest(rest) except select unnest(picked) order by 1);
            exit when rest[1] is distinct from wanted;
        end loop;
        if rest[1] = wanted then
            missed := missed || wanted;
            rest := rest[2:];
        end if;
    end loop;
    rest := rest || array(select id from unnest(missed) as id
                          where id between in_least_searched and pgque_amqp._last_given_id(in_queue));
    if rest <> '{}' then
        return query select * from pgque_amqp._pick_events(all_sql, in_wanted, in_txids, rest);
    end if;
end
$$;

-- The events that have those keys, as _pick_events gives them. One may come more than once.
create function pgque_amqp._events_with_keys(in_queue text, in_txids bigint[], in_ids bigint[])
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    txids constant int8multirange := (
        select coalesce(range_agg(int8range(txid, txid + 1)), '{}') from unnest(in_txids) as txid where txid is not null);
    wanted constant text := pgque_amqp._is_pending_sql(in_queue);
begin
    if pgque_amqp._is_small(in_queue, txids) then
        return query select * from pgque_amqp._pick_events(pgque_amqp._by_txid_sql(in_queue, txids), wanted, txids, in_ids);
    else
        return query
        select e.* from (select txid, array_agg(id) from unnest(in_txids, in_ids) as key (txid, id)
                         where txid is not null group by txid) as k (txid, ids),
                        pgque_amqp._find_events(in_queue, pgque_amqp._one_txid(k.txid), k.ids, wanted, 0) e;
    end if;
end
$$;
