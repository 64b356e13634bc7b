-- The messages that a queue with pgque-retain has finished. Their events stay where they are, rows of
-- pgque_amqp.finished name them, and rotation waits for those rows.

-- Counted as due_ms is, so that a step of the clock frees nothing early.
create function pgque_amqp._steady_now_ms() returns bigint
language sql stable as $$
    select ceil(extract(epoch from clock_timestamp() - pgque_amqp._steady_zero()) * 1000)::bigint
$$;

-- What was finished after this is still kept. Null if the queue keeps nothing.
create function pgque_amqp._retained_since(in_queue text) returns bigint
language sql stable as $$
    select pgque_amqp._steady_now_ms() - retain_ms from pgque_amqp.cursor where pgque_name = in_queue
$$;

-- A row has ids of one block, so that the blocks give the messages in order.
create function pgque_amqp._id_block(in_id bigint) returns bigint
language sql immutable as $$
    select in_id >> 12
$$;

create function pgque_amqp._block_ids(in_block bigint) returns int8range
language sql immutable as $$
    select int8range(in_block << 12, least((in_block << 12) + 4095, 9223372036854775806), '[]')
$$;

-- A purge names its backlog by transactions, and reads none of it. This turns the first `in_most` or so
-- events of one such row into rows with ids.
create function pgque_amqp._list_purged(in_queue text, in_most bigint default 131072) returns void
language plpgsql as $$
declare
    purge pgque_amqp.finished;
    parent regclass;
    last_txid bigint;
    taken int8multirange;
begin
    delete from pgque_amqp.finished
    where ctid = (select ctid from pgque_amqp.finished where pgque_name = in_queue and block is null
                  order by (purged ->> 'most')::bigint limit 1 for update skip locked)
    returning * into purge;
    select queue_data_pfx into parent from pgque.queue where queue_name = purge.pgque_name;
    if not found then
        return;
    end if;
    execute format('select ev_txid::text::bigint from %s event where ev_txid >= $1::text::%s '
                   'order by event.ev_txid offset $2 limit 1', parent, pgque_amqp._column_type(parent, 'ev_txid'))
    into last_txid using lower(purge.txids), in_most;
    taken := purge.txids * int8multirange(int8range(null, last_txid + 1));
    execute format($sql$
        insert into pgque_amqp.finished
        select $2, $3, pgque_amqp._id_block(id), range_agg(int8range(id, id + 1)),
               int8multirange(int8range(min(txid), max(txid) + 1)), 0, false
        from (select ev_id as id, ev_txid::text::bigint as txid from %s
              where %s and ev_id > $4 and pgque_amqp._level(ev_extra1, ev_extra2, $5) = $6) as purged
        where id < 9223372036854775807 group by 3
    $sql$, pgque_amqp._events_sql(in_queue), pgque_amqp._is_ours_sql(in_queue))
    using taken, in_queue, purge.finished_ms, (purge.purged ->> 'after')::bigint,
          array[purge.purged -> 'levels' ->> 0, purge.purged -> 'levels' ->> 1]::bigint[],
          (purge.purged ->> 'level')::integer;
    purge.txids := purge.txids - taken;
    insert into pgque_amqp.finished select purge.* where not isempty(purge.txids);
end
$$;

-- Part of a save. `in_runs` has five numbers for each run: the transaction, the first id, the count, the
-- deliveries, and whether a consumer finished them. A large purge is left to maintenance.
create function pgque_amqp._record_finished(in_queue text, in_retain_ms bigint, in_runs bigint[], in_purged jsonb)
returns void
language plpgsql as $$
declare
    now_ms constant bigint := pgque_amqp._steady_now_ms();
    purge jsonb;
begin
    update pgque_amqp.cursor set retain_ms = nullif(in_retain_ms, 0)
    where pgque_name = in_queue and retain_ms is distinct from nullif(in_retain_ms, 0);
    if pgque_amqp._retained_since(in_queue) is null then
        return;
    end if;
    insert into pgque_amqp.finished
    select in_queue, now_ms, block, range_agg(ids * pgque_amqp._block_ids(block)),
           range_agg(int8range(txid, txid + 1)), least(deliveries, 2147483647), is_consumed
    from (select in_runs[at], int8range(in_runs[at + 1], in_runs[at + 1] + in_runs[at + 2]),
                 in_runs[at + 3], in_runs[at + 4] > 0
          from generate_series(1, cardinality(in_runs), 5) as at) as run (txid, ids, deliveries, is_consumed),
         generate_series(pgque_amqp._id_block(lower(ids)), pgque_amqp._id_block(upper(ids) - 1)) as block
    group by block, deliveries, is_consumed;
    for purge in select jsonb_array_elements(in_purged) loop
        insert into pgque_amqp.finished
        values (in_queue, now_ms, null, '{}', (purge ->> 'txids')::int8multirange, 0, false, purge - 'txids');
        perform pgque_amqp._list_purged(in_queue, 16384) where (purge ->> 'most')::bigint <= 16384;
    end loop;
end
$$;

-- Whether the table may have the event of a message that is kept, or was until `in_ago_ms` ago.
create function pgque_amqp._is_retained(in_queue text, in_table regclass, in_ago_ms bigint default 0)
returns boolean
language plpgsql as $$
declare
    since constant bigint := pgque_amqp._retained_since(in_queue);
    last_txid bigint;
begin
    if since is null or in_table is null then
        return false;
    end if;
    execute format('select ev_txid::text::bigint from %s event order by event.ev_txid desc limit 1', in_table)
    into last_txid;
    return last_txid is not null and (
        select true from pgque_amqp.finished
        where pgque_name = in_queue and finished_ms > greatest(since, 0) - in_ago_ms and lower(txids) <= last_txid
        order by finished_ms limit 1) is not null;
end
$$;

-- Rotation is not late if it has only just stopped waiting for a row. So those stay for this long.
create function pgque_amqp._rotation_grace_ms(in_period interval) returns bigint
language sql immutable as $$
    select 2 * extract(epoch from greatest(in_period, '1.5 seconds'))::bigint * 1000
$$;

-- The rows before this have no more use. All, if the queue keeps nothing.
create function pgque_amqp._forgotten_before(in_queue text) returns bigint
language sql as $$
    select coalesce((select greatest(since, 0) - pgque_amqp._rotation_grace_ms(queue_rotation_period)
                     from pgque.queue, pgque_amqp._retained_since(in_queue) as since
                     where queue_name = in_queue and since is not null), 9223372036854775807)
$$;

create function pgque_amqp._forget_finished(in_queue text) returns void
language plpgsql set enable_seqscan = off as $$
declare
    before constant bigint := pgque_amqp._forgotten_before(in_queue);
begin
    delete from pgque_amqp.finished where ctid = any (array(
        select ctid from pgque_amqp.finished where pgque_name = in_queue and finished_ms < before
        order by finished_ms limit 16384));
end
$$;

-- For _repairs. It visits only the queues that have rows, and lets old rows gather for a few seconds.
create function pgque_amqp._finished_tasks() returns table (task text, subject text)
language plpgsql set enable_seqscan = off as $$
begin
    return query
    with recursive oldest as (
        (select pgque_name, finished_ms from pgque_amqp.finished order by pgque_name, finished_ms limit 1)
        union all
        select next.* from oldest, lateral (
            select pgque_name, finished_ms from pgque_amqp.finished where pgque_name > oldest.pgque_name
            order by pgque_name, finished_ms limit 1) as next),
    ours as (select * from oldest where pgque_name in (select * from pgque_amqp._own_queues()))
    (select 'forget_finished', pgque_name from ours
     where finished_ms + 5000 < pgque_amqp._forgotten_before(pgque_name) limit 16)
    union all
    (select 'list_purged', pgque_name from ours
     where exists (select from pgque_amqp.finished where pgque_name = ours.pgque_name and block is null) limit 1);
end
$$;

-- For _renumber. A row's transactions only say where to look, so they may come to cover more.
create function pgque_amqp._renumber_finished(in_queue text) returns void
language plpgsql as $$
begin
    update pgque_amqp.finished
    set txids = (select range_agg(int8range(pgque_amqp._new_txid(lower(span)),
                                            pgque_amqp._new_txid(upper(span) - 1), '[]'))
                 from unnest(txids) as span)
    where pgque_name = in_queue and block is not null;
    update pgque_amqp.finished set txids = pgque_amqp._new_txids(txids) where pgque_name = in_queue and block is null;
    delete from pgque_amqp.finished where pgque_name = in_queue and isempty(txids);
end
$$;
