-- A server's start, and its return after a lost connection. It holds the advisory lock by then.

create function pgque_amqp._start() returns bigint
language plpgsql as $$
declare
    state pgque_amqp.server;
begin
    select * into strict state from pgque_amqp.server for update;
    if state.running then
        update pgque_amqp.cursor set suspect = pgque_amqp._finished(pg_current_snapshot())
        where mode = 'own';
        -- What the group has yet to hand out cannot have been delivered.
        update pgque_amqp.cursor c
        set suspect = pgque_amqp._finished(pg_current_snapshot()) - coalesce(
            (select pgque_amqp._between(queue_id, tick_id, null) from pgque_amqp._group(c.pgque_name)
             where member is null), '{}')
        where mode <> 'own';
    end if;
    delete from pgque_amqp.memory_route;
    perform pgque_amqp._attach_again(name) from pgque_amqp._detached() as name;
    update pgque_amqp.server
    set running = true, epoch = epoch + 1, known_txid = pgque_amqp._own_txid();
    return state.epoch + 1;
end
$$;

-- `verdict` is 'resumed', 'locked' or 'replaced'. `committed` tells the fate of the transaction
-- that was under way: it put `in_mark` on its first event, which went to `in_queue`, or on that
-- queue's cursor.
create function pgque_amqp._resume(
    in_lock bigint, in_epoch bigint, in_old_pid integer, in_old_start timestamptz,
    in_queue text, in_mark text, in_after_txid bigint,
    out verdict text, out txid bigint, out committed boolean)
language plpgsql as $$
begin
    committed := false;
    perform pg_terminate_backend(pid) from pg_stat_activity
    where pid = in_old_pid and backend_start = in_old_start and pid <> pg_backend_pid();
    if (select epoch from pgque_amqp.server) <> in_epoch then
        verdict := 'replaced';
    elsif not pg_try_advisory_lock(in_lock) then
        verdict := 'locked';
    else
        -- This commit also makes the earlier one as durable as any other.
        update pgque_amqp.server set known_txid = pgque_amqp._own_txid() where epoch = in_epoch
        returning known_txid into txid;
        verdict := case when txid > in_after_txid then 'resumed' else 'replaced' end;
    end if;
    if verdict = 'resumed' and exists (select from pgque.queue where queue_name = in_queue) then
        execute format('select exists (select from %s where ev_extra4 = $2)',
                       pgque_amqp._events_sql(in_queue))
        into committed using int8multirange(int8range(in_after_txid + 1, txid)), in_mark;
        committed := committed or exists (select from pgque_amqp.cursor
                                          where pgque_name = in_queue and mark = in_mark);
    end if;
end
$$;
