-- Moving sequences past the ids that a copy's rows have.

-- An id in the top half of the range is one that a sender chose.
create function pgque_amqp._last_used_id(in_queue text) returns bigint
language plpgsql as $$
declare
    q record;
    last_event bigint;
begin
    select * into strict q from pgque.queue where queue_name = in_queue;
    execute format('select max(ev_id) from %s where ev_id < 1::bigint << 62', q.queue_data_pfx::regclass)
    into last_event;
    return greatest(
        last_event, 0,
        (select max(tick_event_seq) from pgque.tick where tick_queue = q.queue_id),
        (select max(ev_id) from pgque.retry_queue where ev_queue = q.queue_id and ev_id < 1::bigint << 62),
        (select max(ev_id) from pgque.dead_letter where dl_queue_id = q.queue_id and ev_id < 1::bigint << 62),
        (select max(ev_id) from pgque_amqp.delayed_retry where pgque_name = in_queue and ev_id < 1::bigint << 62),
        (select max(id) from pgque_amqp.receipt join pgque_amqp.receipt_key on number = key_number
         where pgque_name = in_queue and id < 1::bigint << 62),
        (select max(run[2] + run[3] - 1) from pgque_amqp._runs(in_queue) where run[2] < 1::bigint << 62),
        (select seen_id from pgque_amqp.cursor where pgque_name = in_queue));
end
$$;

-- The engine's administrators may not set a queue's sequences, but a tick from an external ticker does.
-- A tick that has drawn a reused id stands before older ones, and is dropped.
create function pgque_amqp._advance_queue_sequences(in_queue text) returns void
language plpgsql as $$
declare
    q record;
    last record;
begin
    select * into strict q from pgque.queue where queue_name = in_queue;
    select * into last from pgque_amqp._last_tick(q.queue_id);
    delete from pgque.tick
    where tick_queue = q.queue_id and tick_time > last.tick_time and pgque_amqp._reuses_ids(q.queue_id)
      and tick_id <= pg_sequence_last_value(to_regclass(q.queue_tick_seq))
      and tick_id < all (select sub_last_tick from pgque.subscription
                         where sub_queue = q.queue_id and sub_last_tick is not null);
    update pgque.queue set queue_external_ticker = true, queue_ticker_paused = false where queue_id = q.queue_id;
    execute format('select %I.ticker($1, $2, now(), $3)', pgque_amqp._engine_schema())
    using in_queue, coalesce(last.tick_id, 0) + 1, pgque_amqp._last_used_id(in_queue) + 1;
    delete from pgque.tick where tick_queue = q.queue_id and tick_id > last.tick_id;
    update pgque.queue
    set queue_external_ticker = q.queue_external_ticker, queue_ticker_paused = q.queue_ticker_paused
    where queue_id = q.queue_id;
end
$$;

-- The sequences that all queues share, with the last id of each that is in use. The adapter has some of the
-- same name as PgQ's, which start far from those.
create function pgque_amqp._shared_sequences() returns table (name regclass, step bigint, used bigint)
language sql stable as $$
    with used (name, id) as (
        select 'queue_queue_id_seq', queue_id from pgque.queue
        union all select 'queue_queue_id_seq', pgque_id from pgque_amqp.created_queue
        union all select 'consumer_co_id_seq', abs(co_id) from pgque.consumer -- a move negates ids
        union all select 'subscription_sub_id_seq', sub_id from pgque.subscription
        union all select 'subscription_sub_id_seq', unnest(owners) from pgque_amqp.cursor
        union all select 'batch_id_seq', abs(sub_batch) from pgque.subscription
        union all select 'dead_letter_dl_id_seq', max(dl_id) from pgque.dead_letter
        union all select 'binding_id_seq', max(id) from pgque_amqp.binding
        union all select 'hand_over_id', max(id) from pgque_amqp.delayed where due_ms = 0)
    select seqrelid, seqincrement, max(id * seqincrement) * seqincrement
    from used, lateral (
        select seqrelid, seqincrement
        from unnest(array['pgque_amqp', 'pgque', pgque_amqp._engine_schema()]) as schema
        join pg_sequence on seqrelid = to_regclass(schema || '.' || used.name)
        order by abs(id - seqstart) limit 1) as nearest
    where id is not null group by seqrelid, seqincrement
$$;

-- Only PgQ's own functions may draw from its sequences, so these are called until the ids are past those
-- in use, and all that they did is undone. Rows that fill the gaps among the queues make each call fail
-- before it creates tables. Batch ids are left: one can clash only with a batch that is still open.
create function pgque_amqp._draw_from_pgq(in_queue_id bigint, in_consumer_id bigint, in_sub_id bigint)
returns void
language plpgsql as $$
declare
    probe constant text := gen_random_uuid();
    is_past boolean := false;
begin
    insert into pgq.queue (queue_id, queue_name, queue_data_pfx, queue_event_seq, queue_tick_seq)
    select id, probe || id, '', '', '' from generate_series(1, in_queue_id) as id on conflict do nothing;
    loop
        begin
            exit when pgq.create_queue(probe) = 1;
        exception when unique_violation then
        end;
    end loop;
    while not is_past loop
        begin
            perform pgq.register_consumer(probe, probe);
            select consumer_id >= coalesce(in_consumer_id, 0) and sub_id >= coalesce(in_sub_id, 0) into is_past
            from pgque_amqp._subscription(probe, probe);
            raise sqlstate 'UNDO0';
        exception when unique_violation or sqlstate 'UNDO0' then
        end;
    end loop;
    raise sqlstate 'UNDO1';
exception when sqlstate 'UNDO1' then
end
$$;

create function pgque_amqp._advance_shared_sequences() returns void
language plpgsql as $$
declare
    shared record;
    left_over jsonb := '{}';
begin
    for shared in select * from pgque_amqp._shared_sequences() loop
        if not has_sequence_privilege(shared.name, 'usage') then
            left_over := left_over || jsonb_build_object(shared.name, shared.used);
        elsif has_sequence_privilege(shared.name, 'update') then
            perform setval(shared.name, shared.used)
            where coalesce((shared.used - pg_sequence_last_value(shared.name)) * shared.step > 0, true);
        else
            while (shared.used - nextval(shared.name)) * shared.step > 0 loop
            end loop;
        end if;
    end loop;
    if left_over <> '{}' and pgque_amqp._engine_schema() = 'pgq' then
        perform pgque_amqp._draw_from_pgq((left_over -> 'pgq.queue_queue_id_seq')::bigint,
                                          (left_over -> 'pgq.consumer_co_id_seq')::bigint,
                                          (left_over -> 'pgq.subscription_sub_id_seq')::bigint);
    end if;
end
$$;
