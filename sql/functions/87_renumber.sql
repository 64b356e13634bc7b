-- Giving a queue transaction ids that this cluster has passed. All that reads a queue only asks whether
-- an event's transaction is in a set: a tick's, a stream's or one of the cursor's. So the transactions
-- between two bounds of those sets can share one new id, and if the new ids keep the order, every answer
-- stays.
--
-- The tables `txid_map` and `renumbered_event` last only for the transaction. They are not temporary,
-- since that takes a right of its own.

create function pgque_amqp._cursor_sets(c pgque_amqp.cursor) returns setof int8multirange
language sql stable as $$
    select unnest(array[c.uncounted, c.claimed, c.suspect, c.group_unread, c.group_suspect,
                        int8multirange(int8range(c.oldest_txid, null))])
    union all
    select (backlog ->> key)::int8multirange
    from jsonb_array_elements(c.backlogs) as backlog, unnest('{unread,slice}'::text[]) as key
$$;

-- Makes `txid_map`, with a row for each span between two bounds that has events, and a last one for all
-- after the last bound. Returns the first id that it does not use. Events with the same id, as retries
-- have, are kept in different spans, since the cursor tells them apart by their transactions.
create function pgque_amqp._map_txids(in_queue text, in_misplaced text, in_first bigint) returns bigint
language plpgsql as $$
declare
    q record;
begin
    select * into strict q from pgque.queue where queue_name = in_queue;
    create unlogged table pgque_amqp.txid_map (last_txid bigint primary key, new_txid bigint not null);
    execute format($sql$
        with event as not materialized (select ev_id, ev_txid::text::bigint as txid from %s where not (%s)),
        txid_set (txids) as (
            select pgque_amqp._finished(tick_snapshot) from pgque.tick where tick_queue = $1
            union all
            select pgque_amqp._cursor_sets(c) from pgque_amqp.cursor c where pgque_name = $2
            union all
            select unindexed from pgque_amqp.stream where pgque_name = $2
            union all
            select txids from pgque_amqp.finished where pgque_name = $2 and block is null
            union all
            select int8multirange(int8range(txid, txid + 1)) from event
            where ev_id in (select ev_id from event group by ev_id having count(*) > 1)),
        point (txid, is_bound) as (
            select unnest(array[lower(span), upper(span)]), true from txid_set, unnest(txids) as span
            union
            select txid, false from event),
        span (last_txid) as (
            select txid from (select *, lead(is_bound, 1, false) over (order by txid, is_bound desc) as is_last
                              from point where txid is not null) as ordered
            where is_last and not is_bound
            union all
            select 9223372036854775807)
        insert into pgque_amqp.txid_map
        select last_txid, $3 + row_number() over (order by last_txid) - 1 from span
    $sql$, q.queue_data_pfx::regclass, in_misplaced) using q.queue_id, in_queue, in_first;
    return (select max(new_txid) + 1 from pgque_amqp.txid_map);
end
$$;

-- For an event's transaction, or for a bound.
create function pgque_amqp._new_txid(in_txid bigint) returns bigint
language plpgsql stable strict as $$
begin
    return (select new_txid from pgque_amqp.txid_map where last_txid >= in_txid order by last_txid limit 1);
end
$$;

create function pgque_amqp._new_txids(in_txids int8multirange) returns int8multirange
language sql stable strict as $$
    select coalesce(range_agg(int8range(pgque_amqp._new_txid(lower(span)), pgque_amqp._new_txid(upper(span)))), '{}')
    from unnest(in_txids) as span
$$;

-- As text, since the engines store different types.
create function pgque_amqp._new_snapshot(in_snapshot pg_snapshot) returns text
language sql stable as $$
    select format('%s:%s:%s', pgque_amqp._new_txid(pgque_amqp._xmin(in_snapshot)),
                  pgque_amqp._new_txid(pgque_amqp._xmax(in_snapshot)), string_agg(new::text, ',' order by new))
    from pg_snapshot_xip(in_snapshot) as open, cast(open::text as bigint) as old,
         pgque_amqp._new_txid(old) as new
    where pgque_amqp._new_txid(old + 1) > new
$$;

create function pgque_amqp._column_type(in_table regclass, in_column name) returns regtype
language sql stable as $$
    select atttypid from pg_attribute where attrelid = in_table and attname = in_column
$$;

-- Runs a statement on a table's rows in their order, 128 MiB at a time, and reports between those. The
-- statement takes the rows whose ctid is from $1 to before $2.
create function pgque_amqp._pass_over(in_table regclass, in_statement text, in_doing text) returns void
language plpgsql as $$
declare
    step constant bigint := 16384;
    blocks constant bigint := pg_relation_size(in_table) / current_setting('block_size')::integer;
    block bigint;
begin
    for block in select generate_series(0, blocks - 1, step) loop
        if block > 0 then
            raise info '%: % %%', in_doing, 100 * block / blocks;
        end if;
        execute in_statement using format('(%s,0)', block)::tid, format('(%s,0)', block + step)::tid;
    end loop;
end
$$;

-- Writes all events afresh into the current table, the oldest table's first, as PgQ's administrators may
-- not update them. The misplaced join the last span, where their ids keep them in order with what was sent
-- after them. On a replica those ids are reused, and get `in_id_shift` added.
create function pgque_amqp._renumber_events(in_queue text, in_misplaced text, in_id_shift bigint) returns void
language plpgsql as $$
declare
    others constant text :=
        'ev_time, ev_owner, ev_retry, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4';
    q record;
    source regclass;
begin
    select * into strict q from pgque.queue where queue_name = in_queue;
    create unlogged table pgque_amqp.renumbered_event (like pgque.event_template);
    for source in
        select q.queue_data_pfx
        union all
        select q.queue_data_pfx || '_' || (q.queue_cur_table + later) % q.queue_ntables
        from generate_series(1, q.queue_ntables) as later
    loop
        perform pgque_amqp._pass_over(source, format($sql$
            insert into pgque_amqp.renumbered_event (ev_id, ev_txid, %1$s)
            select case when %2$s and ev_owner is null then ev_id + %3$s else ev_id end,
                   case when %2$s then (select max(new_txid) from pgque_amqp.txid_map)
                        else (select new_txid from pgque_amqp.txid_map where last_txid >= ev_txid::text::bigint
                              order by last_txid limit 1) end::text::%4$s, %1$s
            from only %5$s where ctid >= $1 and ctid < $2
        $sql$, others, in_misplaced, in_id_shift, pgque_amqp._column_type(source, 'ev_txid'), source),
        format('queue "%s": reading %s', in_queue, source));
    end loop;
    execute format('truncate %s', q.queue_data_pfx::regclass);
    perform pgque_amqp._pass_over('pgque_amqp.renumbered_event', format($sql$
        insert into %2$s (ev_id, ev_txid, %1$s)
        select ev_id, ev_txid, %1$s from pgque_amqp.renumbered_event where ctid >= $1 and ctid < $2
    $sql$, others, (q.queue_data_pfx || '_' || q.queue_cur_table)::regclass),
    format('queue "%s": writing', in_queue));
    drop table pgque_amqp.renumbered_event;
end
$$;

-- The last rotation is put before all ticks, so that each batch looks in the current table alone.
create function pgque_amqp._renumber_ticks(in_queue text, in_first bigint) returns void
language plpgsql as $$
declare
    ticks constant regclass := (pgque_amqp._engine_schema() || '.tick')::regclass;
    id integer;
begin
    update pgque.queue set queue_switch_step1 = in_first - 1, queue_switch_step2 = in_first - 1
    where queue_name = in_queue returning queue_id into id;
    execute format('update %s set tick_snapshot = pgque_amqp._new_snapshot(tick_snapshot::text::pg_snapshot)::%s '
                   'where tick_queue = $1', ticks, pgque_amqp._column_type(ticks, 'tick_snapshot')) using id;
end
$$;

create function pgque_amqp._renumber_cursor(in_queue text) returns void
language sql as $$
    select pgque_amqp._fold_changes(in_queue);
    update pgque_amqp.cursor
    set uncounted = pgque_amqp._new_txids(uncounted), claimed = pgque_amqp._new_txids(claimed),
        suspect = pgque_amqp._new_txids(suspect), group_unread = pgque_amqp._new_txids(group_unread),
        group_suspect = pgque_amqp._new_txids(group_suspect), oldest_txid = pgque_amqp._new_txid(oldest_txid),
        seen_id = 0,
        pending = array(select case when at % 7 = 1 then pgque_amqp._new_txid(value) else value end
                        from unnest(pending) with ordinality as item (value, at) order by at),
        backlogs = (
            select coalesce(jsonb_agg(backlog || jsonb_build_object(
                'unread', pgque_amqp._new_txids((backlog ->> 'unread')::int8multirange),
                'slice', pgque_amqp._new_txids((backlog ->> 'slice')::int8multirange)) order by at), '[]')
            from jsonb_array_elements(backlogs) with ordinality as item (backlog, at))
    where pgque_name = in_queue;
    update pgque_amqp.removed
    set txid = coalesce(pgque_amqp._new_txid(txid), (select max(new_txid) from pgque_amqp.txid_map), 0)
    where pgque_name = in_queue;
    -- An event's time alone must now tell which steps of the clock came before it.
    update pgque_amqp.clock_step set first_txid = 0 where first_txid <> 0;
$$;

-- After _renumber_events, which has put all events into the current table.
create function pgque_amqp._renumber_stream(in_queue text) returns void
language sql as $$
    update pgque_amqp.stream
    set unindexed = pgque_amqp._new_txids(unindexed), table_ends = jsonb_build_object(queue_cur_table, next_offset)
    from pgque.queue where pgque_name = in_queue and queue_name = in_queue;
    update pgque_amqp.stream_chunk
    set table_number = queue_cur_table,
        txids = array(select (select new_txid from pgque_amqp.txid_map where last_txid >= txid
                              order by last_txid limit 1)
                      from unnest(txids) as txid)
    from pgque.queue where pgque_name = in_queue and queue_name = in_queue;
    select pgque_amqp._locate_events(in_queue, first_offset, next_offset), pgque_amqp._hold_rotation(in_queue)
    from pgque_amqp.stream where pgque_name = in_queue;
$$;

-- Returns 0, or changes nothing and returns the transaction id that the cluster must pass first: a new
-- one has used only a few hundred.
create function pgque_amqp._renumber(in_queue text, in_misplaced text) returns bigint
language plpgsql as $$
declare
    first constant bigint := 4; -- the one before it is the least that a transaction can have
    next constant bigint := pgque_amqp._map_txids(in_queue, in_misplaced, first);
    may_go_on constant boolean := next <= pgque_amqp._xmin(pg_current_snapshot());
begin
    if may_go_on then
        perform pgque_amqp._renumber_events(
            in_queue, in_misplaced,
            case when pgque_amqp._reused_id(in_queue) is null then 0 else pgque_amqp._last_used_id(in_queue) end);
        perform pgque_amqp._renumber_ticks(in_queue, first);
        perform pgque_amqp._renumber_cursor(in_queue);
        perform pgque_amqp._renumber_stream(in_queue);
        perform pgque_amqp._renumber_finished(in_queue);
    end if;
    drop table pgque_amqp.txid_map;
    return case when may_go_on then 0 else next end;
end
$$;

-- Mends one queue, while its senders, readers and ticker wait. Returns as _renumber does. The rows of one
-- that `in_was_moved` here are all the other cluster's.
create function pgque_amqp._repair_queue(in_queue text, in_was_moved boolean) returns bigint
language plpgsql set lock_timeout = '10s' as $$
declare
    q record;
    awaited bigint := 0;
begin
    select * into q from pgque.queue where queue_name = in_queue for update;
    if not found then
        return 0;
    end if;
    perform from pgque.subscription where sub_queue = q.queue_id for update;
    execute format('lock table %s', q.queue_data_pfx::regclass);
    if in_was_moved then
        awaited := pgque_amqp._renumber(in_queue, 'false');
    elsif pgque_amqp._damage(in_queue) = 'txids' then
        awaited := pgque_amqp._renumber(in_queue, pgque_amqp._misplaced_sql(in_queue));
    end if;
    -- Last, as no rollback undoes it, and the old values tell which events are misplaced.
    perform pgque_amqp._advance_queue_sequences(in_queue) where awaited = 0;
    return awaited;
end
$$;
