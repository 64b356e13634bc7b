-- What a server's writer does as it gains and loses vhosts, and after a lost connection.

-- Those of the vhosts that are this server's to load.
create function pgque_amqp._start_vhosts(in_vhosts bytea[]) returns setof bytea
language plpgsql as $$
declare
    started pgque_amqp.vhost;
begin
    perform from pgque_amqp.server for update;
    for started in
        select * from pgque_amqp.vhost where name = any (in_vhosts) and owner = pgque_amqp._this_node()
    loop
        -- What the group of a shared queue has yet to hand out cannot have been delivered.
        update pgque_amqp.cursor c
        set suspect = pgque_amqp._finished(pg_current_snapshot()) - coalesce(
            (select pgque_amqp._between(queue_id, tick_id, null) from pgque_amqp._group(c.pgque_name)
             where member is null and c.mode <> 'own'), '{}')
        from pgque_amqp.queue q
        where started.running and q.vhost = started.name and q.pgque_name = c.pgque_name;
        perform pgque_amqp._fold_changes(q.pgque_name) from pgque_amqp.queue q join pgque_amqp.cursor c using (pgque_name)
        where q.vhost = started.name and (c.pending <> '{}' or c.departures > 0
                                          or q.pgque_name in (select pgque_name from pgque_amqp.cursor_change));
        delete from pgque_amqp.memory_route where vhost = started.name;
        update pgque_amqp.vhost set running = true where name = started.name;
        return next started.name;
    end loop;
    perform pgque_amqp._reattach(name) from pgque_amqp._detached() as name;
end
$$;

-- Gives up vhosts whose queues are all saved.
create function pgque_amqp._give_up(in_vhosts bytea[]) returns void
language plpgsql as $$
begin
    update pgque_amqp.server set version = version + 1, known_txid = pgque_amqp._own_txid();
    update pgque_amqp.vhost set running = false, owner = null
    where name = any (in_vhosts) and owner = pgque_amqp._this_node();
    perform pgque_amqp._assign();
end
$$;

create function pgque_amqp._leave(in_vhosts bytea[]) returns void
language plpgsql as $$
begin
    perform pgque_amqp._try_drop(pgque_name) from pgque_amqp.created_queue where is_spare limit 8;
    perform from pgque_amqp.server for update;
    update pgque_amqp.node set is_leaving = true where id = pgque_amqp._this_node();
    perform pgque_amqp._give_up(in_vhosts);
    delete from pgque_amqp.node where id = pgque_amqp._this_node();
    perform pgque_amqp._assign();
end
$$;

-- `verdict` is 'resumed', 'locked' or 'rewound'. `committed` tells the fate of the transaction
-- that was under way: it put `in_mark` on its first event, which went to `in_queue`, or on that
-- queue's cursor. The old backend has ended once the lock of its role is free. An extra lane has no
-- such lock, since another connection asks for it: its backend has ended once it is no longer listed.
--
-- `in_sent_txid` is that transaction's id, or 0. If it `aborted`, the queue is not searched, as it may
-- be locked. That it committed proves nothing: after a crash the id may be another's.
create function pgque_amqp._resume(
    in_old_pid integer, in_old_start timestamptz, in_queue text, in_mark text, in_after_txid bigint,
    in_role text default 'writer', in_sent_txid bigint default 0,
    out verdict text, out txid bigint, out committed boolean, out aborted boolean)
language plpgsql set lock_timeout = '1s' as $$
begin
    committed := false;
    aborted := false;
    perform pgque_amqp._terminate(in_old_pid)
    where pgque_amqp._backend_start(in_old_pid) = in_old_start and in_old_pid <> pg_backend_pid();
    if not coalesce(pg_try_advisory_lock(pgque_amqp._lock(in_role), pgque_amqp._this_node()),
                    pgque_amqp._backend_start(in_old_pid) is distinct from in_old_start) then
        verdict := 'locked';
        return;
    end if;
    txid := pgque_amqp._own_txid();
    verdict := case when txid > in_after_txid then 'resumed' else 'rewound' end;
    if in_sent_txid between 1 and txid - 1 then
        aborted := pg_xact_status(in_sent_txid::text::xid8) is not distinct from 'aborted';
    end if;
    if verdict = 'resumed' and not aborted
       and exists (select from pgque.queue where queue_name = in_queue) then
        execute format('select exists (select from %s where ev_extra4 = $2)',
                       pgque_amqp._events_sql(in_queue))
        into committed using int8multirange(int8range(in_after_txid + 1, txid)), in_mark;
        committed := committed or exists (select from pgque_amqp.cursor
                                          where pgque_name = in_queue and mark = in_mark);
    end if;
    -- This commit also makes the earlier one as durable as any other.
    update pgque_amqp.server set known_txid = txid;
end
$$;
