-- The age of a queue's oldest ready message, by its saved cursor. Only the front of each part of the
-- queue is read, so the cost does not follow the backlog.

-- The earliest time among the first `in_most` events of those transactions that meet a condition.
create function pgque_amqp._earliest(in_queue text, in_txids int8multirange, in_wanted text, in_most bigint)
returns timestamptz
language plpgsql stable as $$
declare
    finished constant int8multirange := in_txids * pgque_amqp._finished(pg_current_snapshot());
    earliest timestamptz;
begin
    if not isempty(finished) then
        execute format('select min(ev_time) from (select ev_time from %s where %s and %s limit $1) as front',
                       pgque_amqp._by_txid_sql(in_queue, finished), pgque_amqp._is_ours_sql(in_queue), in_wanted)
        into earliest using in_most;
    end if;
    return earliest;
end
$$;

-- Of the cursor's `pending`. With no server, what was unacked is ready again.
create function pgque_amqp._earliest_loaded(in_queue text, in_most bigint) returns timestamptz
language plpgsql stable as $$
declare
    txids bigint[];
    ids bigint[];
begin
    select array_agg(run[1]), array_agg(run[2] + step) into txids, ids
    from (select run, sum(run[3]) over (partition by run[5] order by place) - run[3] as before
          from pgque_amqp._runs(in_queue)
          where run[7] & 2 = 0 or not (select pgque_amqp._is_served(in_queue))) as ready,
         generate_series(0, least(run[3], in_most - before)::bigint - 1) as step;
    if ids is null then
        return null;
    end if;
    return (select min(ev_time) from pgque_amqp._events_with_keys(in_queue, txids, ids) e
            where (e.txid, e.id) in (select * from unnest(txids, ids)));
end
$$;

-- Of the backlogs that have nothing loaded and ready ahead of them.
create function pgque_amqp._earliest_unread(c pgque_amqp.cursor) returns timestamptz
language sql stable as $$
    select min(coalesce(
        pgque_amqp._earliest(c.pgque_name, slice, format('%s and ev_id > %L::bigint', is_of_level, after), 1),
        pgque_amqp._earliest(c.pgque_name, unread - c.uncounted, is_of_level, 1)))
    from jsonb_to_recordset(c.backlogs) as backlog (level integer, slice int8multirange, unread int8multirange, after bigint),
         format('pgque_amqp._level(ev_extra1, ev_extra2, %L) = %s', pgque_amqp._levels(c.pgque_name), level) as is_of_level
    where not exists (select from pgque_amqp._runs(c.pgque_name) where run[5] = level and run[6] = 0)
$$;

-- In seconds, or null. With `in_only_group`, of the batches that the group of SQL workers has not handed out.
create function pgque_amqp._oldest_ready_age(in_queue text, in_only_group boolean) returns double precision
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    front constant bigint := 4096;
    c pgque_amqp.cursor;
    earliest timestamptz;
begin
    select * into c from pgque_amqp.cursor where pgque_name = in_queue;
    if not found or pgque_amqp._parent_table(in_queue) is null then
        return null;
    end if;
    begin
        if c.mode <> 'own' then
            select pgque_amqp._earliest(in_queue, pgque_amqp._between(queue_id, tick_id, null), 'true', front)
            into earliest from pgque_amqp._group(in_queue) where member is null;
        end if;
        if not in_only_group then
            earliest := least(earliest, pgque_amqp._earliest(in_queue, c.uncounted + c.claimed, 'true', front),
                              case when c.ready + c.unacked > 0 then pgque_amqp._earliest_loaded(in_queue, front) end,
                              case when c.backlogs <> '[]' then pgque_amqp._earliest_unread(c) end);
        end if;
        raise sqlstate 'UNDO0'; -- gives the event tables' locks back, as depth() does
    exception
        when sqlstate 'UNDO0' then
        when undefined_table then -- the queue has been deleted since this statement's snapshot
    end;
    return (select round(greatest(extract(epoch from clock_timestamp() - greatest(earliest, '0001-01-01')), 0), 3)
            where isfinite(greatest(earliest, '0001-01-01')) and earliest is not null);
end
$$;

create or replace function pgque_amqp.oldest_ready_age(pgque_name text) returns double precision
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select pgque_amqp._oldest_ready_age(pgque_name, false)
$$;
