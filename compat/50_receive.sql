-- Batches as messages: receive, ack and nack.

create or replace function pgque._check_max_return(max_return integer) returns void
language plpgsql as $$
begin
    if max_return < 1 then
        raise exception 'max_return must be >= 1, not %', max_return;
    end if;
end $$;

-- An empty batch is finished here, because the caller never learns its id.
create or replace function pgque._batch_messages(batch bigint, max_return integer)
returns setof pgque.message
language plpgsql as $$
begin
    if batch is null then
        return;
    end if;
    return query
        select ev_id, batch, ev_type, ev_data, ev_retry, ev_time,
               ev_extra1, ev_extra2, ev_extra3, ev_extra4
        from pgq.get_batch_events(batch) limit max_return;
    if not found then
        perform pgque.finish_batch(batch);
    end if;
end $$;

-- As in PgQue, ack finishes the whole batch, including any events beyond i_max_return.
create or replace function pgque.receive(
    i_queue text, i_consumer text, i_max_return integer default 100) returns setof pgque.message
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque._check_max_return(i_max_return);
    select * from pgque._batch_messages(pgque.next_batch(i_queue, i_consumer), i_max_return);
$$;

create or replace function pgque.ack(i_batch_id bigint) returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.finish_batch(i_batch_id)
$$;

-- Fails one event of a batch, or all when only_event is null, and returns how many. An event with
-- retries left is scheduled again, and any other becomes a dead letter of the consumer or its group.
-- Failing an event twice changes nothing.
create or replace function pgque._fail_events(
    batch bigint, only_event bigint, retry_after interval, reason text) returns bigint
language plpgsql as $$
declare
    holder record;
    failed_count bigint;
begin
    select main.sub_id, main.sub_queue, main.sub_consumer,
           coalesce(queue_max_retries, 5) as max_retries
    into holder
    from pgq.subscription reader
    join pgque.subscription main using (sub_queue, sub_id)
    join pgque.queue on queue_id = main.sub_queue
    where reader.sub_batch = batch and main.sub_role <> 'coop_member';
    if not found then
        raise exception 'batch not found: %', batch;
    end if;

    with failed as (
        select *, coalesce(ev_retry, 0) as retries from pgq.get_batch_events(batch)
        where only_event is null or ev_id = only_event
    ), retried as (
        insert into pgq.retry_queue (
            ev_retry_after, ev_queue, ev_owner, ev_id, ev_time, ev_txid, ev_retry,
            ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4)
        select now() + retry_after, holder.sub_queue, holder.sub_id, ev_id, ev_time, null,
               retries + 1, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4
        from failed where retries < holder.max_retries
        on conflict do nothing
    ), buried as (
        insert into pgque.dead_letter (
            dl_queue_id, dl_consumer_id, dl_reason, ev_id, ev_time, ev_txid, ev_retry,
            ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4)
        select holder.sub_queue, holder.sub_consumer, reason, ev_id, ev_time, ev_txid::text::xid8,
               ev_retry, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4
        from failed where retries >= holder.max_retries
        on conflict (dl_queue_id, dl_consumer_id, ev_id) do nothing
    )
    select count(*) into failed_count from failed;
    return failed_count;
end $$;

-- Only the id of i_msg is used: the content comes from the batch, so a reader cannot forge events.
-- The delay is rounded to whole seconds, as in PgQue.
create or replace function pgque.nack(
    i_batch_id bigint, i_msg pgque.message, i_retry_after interval default '1 minute',
    i_reason text default null) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    delay interval := make_interval(secs => extract(epoch from i_retry_after)::integer);
begin
    if i_msg.msg_id is not null then
        if pgque._fail_events(i_batch_id, i_msg.msg_id, delay,
                              coalesce(i_reason, 'max retries exceeded')) > 0 then
            return 1;
        end if;
    end if;
    raise exception 'msg_id % not found in batch %', i_msg.msg_id, i_batch_id;
end $$;
