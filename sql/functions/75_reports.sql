-- What the HTTP API shows of PgQue. Nothing here keeps a lock for each queue: the functions that
-- measure a table give its lock back at once, and no sequence is read. Only a queue with pgque-retain has a
-- table read, while its rotation waits.

-- Leaves out the server's own subscriptions. An idle member of a group stands where the group does.
create function pgque_amqp._subscribers(in_queue_id integer) returns json
language plpgsql stable as $$
begin
    return (
        select coalesce(json_agg(json_build_object(
            'name', c.co_name,
            'pending_events', greatest(newest.tick_event_seq - place.tick_event_seq, 0),
            'lag_seconds', coalesce(
                (select round(greatest(extract(epoch from now() - t.tick_time), 0), 3) from pgque.tick t
                 where t.tick_queue = in_queue_id and t.tick_id > place.tick_id
                   and t.tick_event_seq > place.tick_event_seq
                 order by t.tick_queue, t.tick_id limit 1), 0.0),
            'idle_seconds', round(greatest(extract(epoch from now() - s.sub_active), 0), 3),
            'has_batch', s.sub_batch is not null) order by c.co_name), '[]')
        from pgque.subscription s
        join pgque.consumer c on c.co_id = s.sub_consumer
        cross join pgque_amqp._last_tick(in_queue_id) newest
        left join pgque.tick place on place.tick_queue = in_queue_id and place.tick_id = coalesce(
            s.sub_last_tick, (select max(peer.sub_last_tick) from pgque.subscription peer
                              where peer.sub_queue = in_queue_id and peer.sub_id = s.sub_id))
        where s.sub_queue = in_queue_id and c.co_name not in ('amqp', 'amqp-held', 'amqp.server'));
end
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
        'subscribers', pgque_amqp._subscribers(q.queue_id)) order by ours.name), '[]')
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
