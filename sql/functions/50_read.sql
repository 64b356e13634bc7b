-- Reading events. Every read names a set of finished transactions, so its result is the same
-- whenever and on whichever connection it runs.

-- SQL for the events that the transactions in `in_txids_sql` wrote, through the only index that there is.
create function pgque_amqp._events_sql(in_queue text, in_txids_sql text default '$1') returns text
language plpgsql stable as $$
declare
    parent regclass;
begin
    select queue_data_pfx::regclass into parent from pgque.queue where queue_name = in_queue;
    if not found then
        raise exception 'PgQue queue "%" no longer exists', in_queue;
    end if;
    return format($sql$
        (select event.* from unnest(%3$s) as span, lateral (
            select tableoid as table_oid, ctid as row_id, * from %1$s
            where ev_txid >= lower(span)::text::%2$s and ev_txid < upper(span)::text::%2$s
            offset 0) as event) as event
    $sql$, parent, (select atttypid::regtype from pg_attribute  -- xid8 in PgQue, bigint in PgQ
                    where attrelid = parent and attname = 'ev_txid'), in_txids_sql);
end
$$;

-- A retry is for the subscriber that asked for it alone.
create function pgque_amqp._is_for_amqp_sql(in_queue text) returns text
language plpgsql stable as $$
begin
    return format('(ev_owner is null or ev_owner = any (%L::integer[]))',
                  (select owners from pgque_amqp.cursor where pgque_name = in_queue));
end
$$;

create function pgque_amqp._has_removed(in_queue text) returns boolean
language plpgsql stable as $$
begin
    return exists (select from pgque_amqp.removed where pgque_name = in_queue);
end
$$;

-- Has all the ids between these two that actions have removed. For many events with near ids, it costs much less
-- than a probe for each.
create function pgque_amqp._removed_between(in_queue text, in_first bigint, in_last bigint) returns int8multirange
language sql stable set enable_seqscan = off set enable_sort = off as $$
    select coalesce(range_agg(int8range(first_id, nullif(last_id, 9223372036854775807), '[]')), '{}')
    from ((select * from pgque_amqp.removed
           where pgque_name = in_queue and last_id between in_first and in_last order by last_id)
          union all
          (select * from pgque_amqp.removed
           where pgque_name = in_queue and last_id > in_last order by last_id limit 1)) as runs
$$;

-- What a backlog can hold: those of them that no action has removed. The comparison of rows leaves the
-- planner only the primary key, whatever the statistics say.
create function pgque_amqp._is_ours_sql(in_queue text) returns text
language plpgsql stable as $$
begin
    if not pgque_amqp._has_removed(in_queue) then
        return pgque_amqp._is_for_amqp_sql(in_queue);
    end if;
    return format($sql$
        (%s and (ev_id >= (select case when gone.pgque_name = %2$L then gone.first_id end
                           from pgque_amqp.removed gone where (gone.pgque_name, gone.last_id) >= (%2$L, ev_id)
                           order by gone.pgque_name, gone.last_id limit 1)) is not true)
    $sql$, pgque_amqp._is_for_amqp_sql(in_queue), in_queue);
end
$$;

-- What the cursor's `pending` can name. Retries of one event for several subscribers share a key.
create function pgque_amqp._is_pending_sql(in_queue text) returns text
language plpgsql stable as $$
begin
    return format('(%s or ev_owner = 0)', pgque_amqp._is_for_amqp_sql(in_queue));
end
$$;

-- The number that the server wrote into an ev_extra column. Null for anyone else's event.
create function pgque_amqp._extra_number(envelope text, extra text) returns integer
language sql immutable as $$
    select case when extra is not null and envelope like 'pgque-amqp/%' and extra ~ '^[0-9]{1,9}$'
                then extra::integer end
$$;

-- `levels` has the queue's lowest and highest priority.
create function pgque_amqp._level(envelope text, priority text, levels bigint[]) returns integer
language sql immutable as $$
    select case when levels[2] = 0 then 0
                else least(greatest(pgque_amqp._extra_number(envelope, priority), levels[1]),
                           levels[2])::integer end
$$;

-- octet_length does not fetch a large value. Any sender can write `size`, so it counts only if a
-- body in base64 could have it.
create function pgque_amqp._body_size(body text, envelope text, size text) returns integer
language sql immutable as $$
    select case when octet_length(body) / 4 * 3 - pgque_amqp._extra_number(envelope, size) between 0 and 2
                     and starts_with(envelope, 'pgque-amqp/1/base64:')
                then size::integer else coalesce(octet_length(body), 0) end
$$;

-- Stops after `in_most` events.
create function pgque_amqp._count(
    in_queue text, in_txids int8multirange, in_levels bigint[], in_most bigint default null)
returns table (level integer, events bigint, bytes bigint, first_id bigint, last_id bigint)
language plpgsql as $$
begin
    return query execute format($sql$
        select pgque_amqp._level(ev_extra1, ev_extra2, $2), count(*),
               sum(pgque_amqp._body_size(ev_data, ev_extra1, ev_extra3)), min(ev_id), max(ev_id)
        from (select ev_id, ev_data, ev_extra1, ev_extra2, ev_extra3 from %s where %s limit $3) as found
        group by 1
    $sql$, pgque_amqp._events_sql(in_queue), pgque_amqp._is_ours_sql(in_queue))
    using in_txids, in_levels, in_most;
end
$$;

-- The first part of `in_txids` in order of commit: up to the first tick that is at least
-- `in_events` ids past tick `in_after_tick` and leaves something. All of it if there is no such tick.
create function pgque_amqp._slice(
    in_queue text, in_txids int8multirange, in_after_tick bigint, in_events bigint,
    out slice int8multirange, out last_tick bigint)
language plpgsql as $$
declare
    start record;
begin
    select t.tick_queue, t.tick_id, t.tick_event_seq into start
    from pgque_amqp.cursor c
    cross join pgque_amqp._subscription(in_queue, pgque_amqp._holder_name(in_queue, c.mode)) s
    join pgque.tick t on t.tick_queue = s.queue_id and t.tick_id = greatest(s.tick_id, in_after_tick)
    where c.pgque_name = in_queue;
    select in_txids * pgque_amqp._finished(t.tick_snapshot), t.tick_id into slice, last_tick
    from pgque.tick t
    where t.tick_queue = start.tick_queue and t.tick_id > start.tick_id
      and t.tick_event_seq >= start.tick_event_seq + in_events
      and in_txids && pgque_amqp._finished(t.tick_snapshot)
    order by t.tick_queue, t.tick_id limit 1;
    if not found then
        slice := in_txids;
        last_tick := in_after_tick;
    end if;
end
$$;

-- What an event counts for in a page. It is an integer, since a sum of bigints would divide into fractions.
create function pgque_amqp._weight_sql() returns text
language sql immutable as $$
    select 'least(256::bigint + coalesce(octet_length(ev_data), 0) + coalesce(octet_length(ev_extra1), 0), '
           '2147483647)::integer'
$$;

-- Divides a level's events in a slice, in order of id, into pages of about `in_page_bytes`. Each
-- page is six numbers: last id, events, bytes, table (0 if several), first block and last block.
-- With `in_events`, the slice is first cut from `in_txids` by _slice.
--
-- Sorting single events would cost more than reading them. So pages are made of runs of near ids, which at
-- `in_mean_weight` are an eighth of a page. Only a run that has over a quarter is taken apart.
create function pgque_amqp._plan(
    in_queue text, in_txids int8multirange, in_after_tick bigint, in_events bigint,
    in_after_id bigint, in_level integer, in_levels bigint[],
    in_page_bytes bigint, in_pages bigint, in_mean_weight bigint default null,
    out slice int8multirange, out last_tick bigint, out pages bigint[])
language plpgsql set enable_sort = off as $$
declare
    has_removed constant boolean := pgque_amqp._has_removed(in_queue);
begin
    slice := in_txids;
    last_tick := in_after_tick;
    if in_events > 0 then
        select * into slice, last_tick
        from pgque_amqp._slice(in_queue, in_txids, in_after_tick, in_events);
    end if;
    execute format($sql$
        with found as %s (
            select ev_id, table_oid, row_id, %s as bytes from %s
            where %s and ev_id > $2 and pgque_amqp._level(ev_extra1, ev_extra2, $4) = $3),
        kept as not materialized (select * from found %s),
        run as (
            select max(ev_id) as last_id, count(*) as events, sum(bytes) as bytes, min(table_oid) as first_table,
                   max(table_oid) as last_table, min(row_id) as first_row, max(row_id) as last_row
            from kept group by ev_id >> $8),
        long_run as (select last_id >> $8 as number from run where events > 1 and bytes > $5 / 4),
        part as (
            select * from run where events = 1 or bytes <= $5 / 4
            union all
            select ev_id, 1, bytes, table_oid, table_oid, row_id, row_id from kept
            where exists (table long_run) and (ev_id >> $8 in (table long_run)) is true),
        numbered as (select *, ((sum(bytes) over (order by last_id))::bigint - 1) / $5 as number from part),
        page as (
            select number, array[
                max(last_id), sum(events), sum(bytes),
                case when min(first_table) = max(last_table) then min(first_table)::bigint else 0 end,
                (min(first_row)::text::point)[0]::bigint, (max(last_row)::text::point)[0]::bigint]::bigint[] as facts
            from numbered group by number order by number limit $6)
        select array(select fact from page, unnest(facts) with ordinality as f (fact, place)
                     order by number, place)
    $sql$, case when not has_removed then 'not materialized' end,
    pgque_amqp._weight_sql(), pgque_amqp._events_sql(in_queue), pgque_amqp._is_for_amqp_sql(in_queue),
    case when has_removed then
        'where not ev_id <@ (select pgque_amqp._removed_between($7, min(ev_id), max(ev_id)) from found)' end)
    into pages using slice, in_after_id, in_level, in_levels, in_page_bytes, in_pages, in_queue,
                     floor(log(2, greatest(in_page_bytes / 8 / in_mean_weight, 1)))::integer;
end
$$;

create function pgque_amqp._refuse_size(in_id bigint, in_bytes bigint) returns text
language plpgsql stable as $$
begin
    raise program_limit_exceeded using
        message = format('event %s has %s bytes, which is more than --memory-limit', in_id, in_bytes),
        hint = 'Raise the limit, or delete or shorten the event';
end
$$;

-- Leaves out what the server would not use, since a sender can make any column a gigabyte long.
-- Reading an event of more than `in_most_bytes` is an error. Lengths are tested first, as that is
-- much cheaper than looking at the text.
create function pgque_amqp._columns_sql(in_most_bytes bigint default null) returns text
language sql stable as $$
    select format($sql$
        ev_txid::text::bigint, ev_id, ev_time,
        case when octet_length(ev_type) <= 256 then ev_type else left(ev_type, 256) end,
        case when %1$s > %2$L::bigint then pgque_amqp._refuse_size(ev_id, %1$s) else ev_data end,
        %3$s, ev_retry
    $sql$, format('coalesce(octet_length(ev_data), 0)::bigint + coalesce(octet_length(%s), 0)', envelope),
    in_most_bytes, envelope)
    from (values ($sql$case when octet_length(ev_extra1) <= 1024 or starts_with(ev_extra1, 'pgque-amqp/')
                            then ev_extra1 end$sql$)) as part (envelope)
$$;

-- Any `in_most` of the events, in order of id. Those of more than `in_bytes` are left without text.
create function pgque_amqp._small_read(
    in_queue text, in_txids int8multirange, in_most bigint, in_bytes bigint)
returns table (is_whole boolean, txid bigint, id bigint, at timestamptz, type text, body text,
               envelope text, retries integer)
language plpgsql as $$
begin
    return query execute format($sql$
        select is_whole, ev_txid::text::bigint, ev_id, ev_time, case when is_whole then ev_type end,
               case when is_whole then ev_data end, case when is_whole then ev_extra1 end, ev_retry
        from (select *, coalesce(octet_length(ev_type)::bigint, 0) + coalesce(octet_length(ev_data), 0)
                            + coalesce(octet_length(ev_extra1), 0) <= $3 as is_whole
              from %s where %s limit $2) as few
        order by ev_id
    $sql$, pgque_amqp._events_sql(in_queue), pgque_amqp._is_ours_sql(in_queue))
    using in_txids, in_most, in_bytes;
end
$$;

-- SQL for a level's events in a part of a slice. $1 is the slice, $2 and $3 are the id after which the part starts and
-- its last, $4 is the level and $5 the queue's levels. With `in_tags`, it visits only the addresses in $6 and $7. Where
-- _plan found the pages in one table, it visits only their blocks. So a slice of any size is read in one pass.
create function pgque_amqp._pages_sql(
    in_queue text, in_table bigint, in_first_block bigint, in_last_block bigint, in_tags bigint[])
returns text
language plpgsql stable as $$
declare
    source text := pgque_amqp._at_addresses_sql(in_queue, in_tags, 'unnest($6, $7) as asked (tag, row_id)');
    is_ours text := pgque_amqp._is_ours_sql(in_queue);
begin
    if source is null and pgque_amqp._has_removed(in_queue) then -- ids far below the last are probed for
        is_ours := format($sql$
            case when ev_id > %1$s
                 then %2$s and not ev_id <@ (select pgque_amqp._removed_between(%3$L, %1$s, $3)) else %4$s end
        $sql$, '(select greatest($2, $3::numeric - 32768)::bigint)', pgque_amqp._is_for_amqp_sql(in_queue),
        in_queue, is_ours);
    end if;
    if source is null and exists (select from pg_class where oid = in_table::oid) then -- it may have been dropped
        source := format($sql$
            (select tableoid as table_oid, ctid as row_id, * from only %s
             where ctid >= '(%s,0)' and ctid < '(%s,0)') as event
        $sql$, in_table::regclass, in_first_block, in_last_block + 1);
    end if;
    return format('%s and %s and ev_id > $2 and ev_id <= $3 and pgque_amqp._level(ev_extra1, ev_extra2, $5) = $4',
                  coalesce(source || ' where ev_txid::text::bigint <@ $1',
                           pgque_amqp._events_sql(in_queue) || ' where true'),
                  is_ours);
end
$$;

-- The caller checks the number of rows, in case they have moved since the plan.
create function pgque_amqp._read_pages(
    in_queue text, in_slice int8multirange, in_after_id bigint, in_last_id bigint,
    in_level integer, in_levels bigint[], in_table bigint, in_first_block bigint,
    in_last_block bigint, in_tags bigint[], in_row_ids tid[], in_most_bytes bigint)
returns table (txid bigint, id bigint, at timestamptz, type text, body text, envelope text,
               retries integer, table_oid oid, row_id tid)
language plpgsql as $$
begin
    perform pgque_amqp._keep_heap();
    return query execute format('select %s, table_oid, row_id from %s order by ev_id',
                                pgque_amqp._columns_sql(in_most_bytes),
                                pgque_amqp._pages_sql(in_queue, in_table, in_first_block, in_last_block, in_tags))
    using in_slice, in_after_id, in_last_id, in_level, in_levels, in_tags, in_row_ids;
end
$$;

-- May return other events too, since ids are not unique across transactions. The caller knows only the
-- size of the bodies. So once the envelopes come to `in_envelope_bytes`, in the order of `in_ids`, the
-- rest give only their keys and addresses.
create function pgque_amqp._fetch_events(
    in_queue text, in_txid_set int8multirange, in_txids bigint[], in_ids bigint[], in_tags bigint[],
    in_row_ids tid[], in_most_bytes bigint, in_envelope_bytes bigint)
returns table (txid bigint, id bigint, at timestamptz, type text, body text, envelope text,
               retries integer, table_oid oid, row_id tid)
language plpgsql as $$
begin
    return query execute format($sql$
        with found as (
            select ev_txid, ev_id, ev_time, ev_type, ev_data, ev_extra1, ev_retry, table_oid, row_id,
                   sum(octet_length(ev_extra1)) over (
                       order by place range between unbounded preceding and 1 preceding) >= $6 as is_left
            from %s
            join (select id, min(place) from unnest($3) with ordinality as asked (id, place) group by id)
                 as asked (id, place) on id = ev_id
            where %s)
        select %s, table_oid, row_id from found where is_left is not true
        union all
        select ev_txid::text::bigint, ev_id, null, null, null, null, null, table_oid, row_id from found where is_left
        order by 1, 2
    $sql$, pgque_amqp._with_keys_sql(in_queue, in_tags, '$2, $3, $4, $5'), pgque_amqp._is_pending_sql(in_queue),
           pgque_amqp._columns_sql(in_most_bytes))
    using in_txid_set, in_txids, in_ids, in_tags, in_row_ids, in_envelope_bytes;
end
$$;

-- Those on which someone holds or awaits a lock that keeps a sequence from being used.
create function pgque_amqp._locked_relations() returns bigint[]
language sql as $$
    select array(select relation::bigint from pg_locks
                 where locktype = 'relation'
                   and database = (select oid from pg_database where datname = current_database())
                   and mode in ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock'))
$$;

-- Where the queues' sequences stand, and their oids, which may be passed in again in place of 0.
-- One that cannot be read, as it is locked or gone, gives -1 and keeps no other from being read.
-- A queue's name is needed only with a 0, and only then is its signal given; the others' is -3.
create function pgque_amqp._last_ids(
    in_queues text[], in_oids bigint[], out last_ids bigint[], out oids bigint[], out signals bigint[])
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    locked bigint[];
begin
    oids := in_oids;
    signals := '{}';
    if 0 = any (oids) then
        signals := array(select case when known = 0 then pgque_amqp._signal_of(name) else -3 end
                         from unnest(in_queues, in_oids) as asked (name, known));
        oids := array(
            select coalesce(nullif(known, 0), (select to_regclass(queue_event_seq)::oid::bigint
                                               from pgque.queue where queue_name = name), 0)
            from unnest(in_queues, in_oids) as asked (name, known));
    end if;
    begin
        last_ids := array(select coalesce(pg_sequence_last_value(nullif(oid, 0)::oid), 0)
                          from unnest(oids) as oid);
        return;
    exception when others then
        last_ids := array_fill(-1, array[cardinality(oids)]);
    end;
    locked := pgque_amqp._locked_relations();
    for place in 1 .. cardinality(oids) loop
        continue when oids[place] = any (locked);
        begin
            last_ids[place] := coalesce(pg_sequence_last_value(nullif(oids[place], 0)::oid), 0);
        exception when others then
        end;
    end loop;
end
$$;
