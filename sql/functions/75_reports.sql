-- What the HTTP API shows of PgQue. Nothing here keeps a lock for each queue: what measures a table or reads
-- a subscriber's events gives its locks back at once, and no sequence is read. Only a queue with pgque-retain
-- keeps one, while its rotation waits.

-- Reads the first or last `in_most` rows of those transactions. `events` of them, in `txids`, are for the
-- subscription. `sent` are for everyone, and so have new ids, from `first_id` to `last_id`.
create function pgque_amqp._sample_events(
    in_queue text, in_txids int8multirange, in_sub_id integer, in_most bigint, in_direction text,
    out rows_read bigint, out events bigint, out txids int8multirange,
    out sent bigint, out first_id numeric, out last_id numeric)
language plpgsql stable as $$
begin
    execute format($sql$
        select count(*), count(*) filter (where is_read),
               coalesce(range_agg(int8range(txid, txid + 1)) filter (where is_read), '{}'),
               count(sent_id), min(sent_id), max(sent_id)
        from (select ev_txid::text::bigint, ev_owner is null or ev_owner = $1,
                     case when ev_owner is null then ev_id end from %s) as sample (txid, is_read, sent_id)
    $sql$, pgque_amqp._by_txid_sql(in_queue, in_txids, in_most, in_direction))
    into rows_read, events, txids, sent, first_id, last_id using in_sub_id;
end
$$;

-- The events that a subscription would get from those transactions, and transactions that have the earliest
-- of them. Ids cannot tell: some are drawn to force ticks, and a retry has an old one. Beyond `in_most` rows it
-- reads both ends, and takes the ids between, of `in_ids`, to be used as densely as theirs.
create function pgque_amqp._unread_events(
    in_queue text, in_txids int8multirange, in_ids numrange, in_sub_id integer, in_most bigint,
    out events bigint, out is_estimate boolean, out txids int8multirange)
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    front record;
    back record;
    density numeric;
    ids numeric;
begin
    select * into front from pgque_amqp._sample_events(in_queue, in_txids, in_sub_id, in_most + 1, 'asc');
    events := front.events;
    txids := front.txids;
    is_estimate := front.rows_read > in_most;
    if is_estimate then
        select * into back from pgque_amqp._sample_events(in_queue, in_txids, in_sub_id, in_most, 'desc');
        density := (front.sent + back.sent) / nullif(coalesce(front.last_id - front.first_id + 1, 0)
                                                     + coalesce(back.last_id - back.first_id + 1, 0), 0);
        ids := least(back.last_id, upper(in_ids)) - greatest(front.first_id, lower(in_ids)) + 1;
        events := greatest(front.events, back.events, round(ids * density));
        txids := front.txids + back.txids;
    end if;
    raise sqlstate 'UNDO0'; -- gives the event tables' locks back
exception
    when sqlstate 'UNDO0' then
    when undefined_table then -- the queue has been deleted since this statement's snapshot
end
$$;

-- The age of the first tick after `in_after` that has any of those transactions, or 0.
create function pgque_amqp._lag_seconds(in_queue_id integer, in_after bigint, in_txids int8multirange)
returns numeric
language plpgsql stable as $$
begin
    if in_txids is null or isempty(in_txids) then
        return 0.0;
    end if;
    return coalesce((
        select round(greatest(extract(epoch from now() - t.tick_time), 0), 3) from pgque.tick t
        where t.tick_queue = in_queue_id and t.tick_id > in_after
          and case when pgque_amqp._xmax(t.tick_snapshot) > lower(in_txids)
                   then pgque_amqp._finished(t.tick_snapshot) && in_txids end
        order by t.tick_queue, t.tick_id limit 1), 0.0);
end
$$;

-- Leaves out the server's own subscriptions. A member of a group has its own batch to read, and all that the
-- group has not handed out. `in_most` is for _unread_events, and 0 if the queue's tables are empty.
create function pgque_amqp._subscribers(in_queue text, in_queue_id integer, in_most bigint) returns json
language plpgsql stable as $$
begin
    return (
        select coalesce(json_agg(json_build_object(
            'name', c.co_name,
            'pending_events', coalesce(unread.events, 0),
            'pending_is_estimate', coalesce(unread.is_estimate, false),
            'lag_seconds', pgque_amqp._lag_seconds(in_queue_id, place.tick_id, unread.txids),
            'idle_seconds', round(greatest(extract(epoch from now() - s.sub_active), 0), 3),
            'has_batch', s.sub_batch is not null) order by c.co_name), '[]')
        from pgque.subscription s
        join pgque.consumer c on c.co_id = s.sub_consumer
        cross join pgque_amqp._last_tick(in_queue_id) newest
        cross join lateral (select max(peer.sub_last_tick) from pgque.subscription peer
                            where peer.sub_queue = in_queue_id and peer.sub_id = s.sub_id) handed_out (tick_id)
        left join pgque.tick place on place.tick_queue = in_queue_id
             and place.tick_id = case when s.sub_batch is null then handed_out.tick_id else s.sub_last_tick end
        left join lateral (
            select * from pgque_amqp._unread_events(
                in_queue,
                pgque_amqp._between(in_queue_id, handed_out.tick_id, newest.tick_id)
                    + case when s.sub_batch is null then '{}'
                           else pgque_amqp._between(in_queue_id, s.sub_last_tick, s.sub_next_tick) end,
                numrange(least(place.tick_event_seq, newest.tick_event_seq), newest.tick_event_seq, '[]'),
                s.sub_id, in_most)
            where in_most > 0 and place.tick_id < newest.tick_id offset 0) unread on true
        where s.sub_queue = in_queue_id and c.co_name not in ('amqp', 'amqp-held', 'amqp.server'));
end
$$;

-- How many rows a report of many queues reads for each subscriber: they share 250,000.
create function pgque_amqp._rows_per_subscriber(in_is_one_queue boolean) returns bigint
language sql stable as $$
    select least(10000, greatest(50, 250000 / greatest(count(*), 1)))
    from pgque.subscription s join pgque.consumer c on c.co_id = s.sub_consumer
    where not in_is_one_queue and c.co_name not in ('amqp', 'amqp-held', 'amqp.server')
$$;

-- What _rotate would find in its way. Null if that is nothing, or only the queue's own backlog.
create function pgque_amqp._rotation_blocker(in_queue_id integer, in_step2 bigint, in_next_table oid)
returns json
language plpgsql stable as $$
declare
    laggards text[] := '{}';
    must_wait boolean;
    cause text;
begin
    if not exists (select from pgque.tick t
                   where t.tick_queue = in_queue_id and pgque_amqp._xmin(t.tick_snapshot) > in_step2) then
        cause := case when pgque_amqp._xmin(pg_current_snapshot()) <= in_step2
                      then 'transaction' else 'tick' end;
    else
        select coalesce(array_agg(name) filter (where not is_backlog), '{}'), count(*) > 0
        into laggards, must_wait from pgque_amqp._laggards(in_queue_id, in_step2);
        if laggards <> '{}' then
            cause := 'subscriber';
        elsif not must_wait and exists (
            select from pg_locks l join pg_database d on d.oid = l.database
            where l.relation = in_next_table and d.datname = current_database()) then
            cause := 'lock';
        else
            return null;
        end if;
    end if;
    return json_build_object('cause', cause, 'subscribers', laggards);
end
$$;

-- With a null name, all of the vhost's.
create function pgque_amqp._report_queues(in_vhost text, in_name text) returns json
language sql stable as $$
    select coalesce(json_agg(json_build_object(
        'vhost', in_vhost, 'name', pgque_amqp.to_text(ours.name), 'pgque_name', ours.pgque_name,
        'mode', case when s.pgque_name is null then c.mode else 'stream' end,
        'table_bytes', coalesce(size.bytes, 0),
        'rotation_blocked_by', case
            when size.bytes > 0 and q.queue_switch_step2 is not null
                 and case when s.pgque_name is null
                          then now() - q.queue_switch_time - q.queue_rotation_period
                               > greatest(q.queue_rotation_period, '1.5 seconds')
                               and not pgque_amqp._is_retained(
                                   ours.pgque_name, next_table, pgque_amqp._rotation_grace_ms(q.queue_rotation_period))
                          else now() - s.rotation_due_since > '10 seconds' end
            then pgque_amqp._rotation_blocker(q.queue_id, q.queue_switch_step2, next_table) end,
        'dead_letters', (select count(*) from pgque.dead_letter where dl_queue_id = q.queue_id),
        'subscribers', pgque_amqp._subscribers(
            ours.pgque_name, q.queue_id,
            case when size.bytes > 0 then (select pgque_amqp._rows_per_subscriber(in_name is not null)) else 0 end))
        order by ours.name), '[]')
    from pgque_amqp.queue ours
    join pgque_amqp.cursor c using (pgque_name)
    left join pgque_amqp.stream s using (pgque_name)
    join pgque.queue q on q.queue_name = ours.pgque_name
    cross join to_regclass(q.queue_data_pfx || '_' || (q.queue_cur_table + 1) % q.queue_ntables) as next_table
    cross join lateral (
        select sum(case when pg_relation_size(inhrelid) > 0 then pg_total_relation_size(inhrelid) end)
        from pg_inherits where inhparent = to_regclass(q.queue_data_pfx)) size (bytes)
    where ours.vhost = convert_to(in_vhost, 'UTF8')
      and (in_name is null or ours.name = convert_to(in_name, 'UTF8'))
$$;
