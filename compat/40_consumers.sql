-- Subscriptions and their batches.

-- Locks a subscription and returns it, or nulls when there is none. The role depends on other rows,
-- so it is read by a second statement, which sees what the lock's last holder committed.
create or replace function pgque._lock_subscription(queue text, consumer text)
returns pgque.subscription
language plpgsql as $$
declare
    locked record;
    result pgque.subscription;
begin
    select sub_queue, sub_consumer into locked from pgq.subscription
    where sub_queue = (select q.queue_id from pgq.queue q where q.queue_name = queue)
      and sub_consumer = (select c.co_id from pgq.consumer c where c.co_name = consumer)
    for update;
    select * into result from pgque.subscription
    where sub_queue = locked.sub_queue and sub_consumer = locked.sub_consumer;
    return result;
end $$;

-- A member of a cooperative group has a position only while it holds a batch.
create or replace function pgque._release_member_batch(batch_id bigint) returns void
language sql as $$
    update pgq.subscription
    set sub_batch = null, sub_last_tick = null, sub_next_tick = null, sub_active = now()
    where sub_batch = batch_id
$$;

create or replace function pgque.register_consumer_at(
    x_queue_name text, x_consumer_name text, x_tick_pos bigint) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return pgq.register_consumer_at(x_queue_name, x_consumer_name, x_tick_pos);
exception when unique_violation then
    -- Another session has just created the same consumer name. This time PgQ finds it.
    return pgq.register_consumer_at(x_queue_name, x_consumer_name, x_tick_pos);
end $$;

create or replace function pgque.register_consumer(x_queue_name text, x_consumer_id text)
returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.register_consumer_at(x_queue_name, x_consumer_id, null)
$$;

-- As in PgQue, a consumer's dead letters go when its last subscription does.
create or replace function pgque.unregister_consumer(x_queue_name text, x_consumer_name text)
returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    leaving pgque.subscription;
begin
    -- The name before the subscription, which is the order in which PgQ registers.
    perform from pgq.consumer where co_name = x_consumer_name for update;
    leaving := pgque._lock_subscription(x_queue_name, x_consumer_name);
    if leaving.sub_id is null then
        return 0;
    elsif leaving.sub_role = 'coop_main' then
        raise exception 'cannot unregister cooperative main consumer %: it still has subconsumers',
            x_consumer_name;
    elsif leaving.sub_role = 'coop_member' and leaving.sub_batch is not null then
        raise exception 'cannot unregister active cooperative subconsumer %', x_consumer_name
            using hint = 'Ack its batch, or call unregister_subconsumer with i_batch_handling => 1.';
    end if;

    perform pgq.unregister_consumer(x_queue_name, x_consumer_name);
    if not exists (select from pgq.subscription where sub_consumer = leaving.sub_consumer) then
        delete from pgq.consumer where co_id = leaving.sub_consumer;
        delete from pgque.dead_letter where dl_consumer_id = leaving.sub_consumer;
    end if;
    return 1;
end $$;

create or replace function pgque.subscribe(queue text, consumer text) returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.register_consumer(queue, consumer)
$$;

create or replace function pgque.unsubscribe(queue text, consumer text) returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.unregister_consumer(queue, consumer)
$$;

-- The lock makes two sessions that use one name get the same batch id.
create or replace function pgque.next_batch(i_queue_name text, i_consumer_name text) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    reader pgque.subscription := pgque._lock_subscription(i_queue_name, i_consumer_name);
begin
    if reader.sub_role <> 'normal' then
        raise exception 'consumer % belongs to a cooperative group on queue %',
            i_consumer_name, i_queue_name
            using hint = 'Use receive_coop, or next_batch with a subconsumer.';
    end if;
    return pgq.next_batch(i_queue_name, i_consumer_name);
end $$;

create or replace function pgque.get_batch_events(
    x_batch_id bigint, out ev_id bigint, out ev_time timestamptz, out ev_txid bigint,
    out ev_retry integer, out ev_type text, out ev_data text,
    out ev_extra1 text, out ev_extra2 text, out ev_extra3 text, out ev_extra4 text)
returns setof record
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select * from pgq.get_batch_events(x_batch_id)
$$;

-- Returns 0, with a warning, for a batch that is finished already or was taken over.
create or replace function pgque.finish_batch(x_batch_id bigint) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform from pgq.subscription where sub_batch = x_batch_id for update;
    if (select sub_role from pgque.subscription where sub_batch = x_batch_id) = 'coop_member' then
        perform pgque._release_member_batch(x_batch_id);
        return 1;
    end if;
    return pgq.finish_batch(x_batch_id);
end $$;

create or replace function pgque.event_retry(
    x_batch_id bigint, x_event_id bigint, x_retry_seconds integer) returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgq.event_retry(x_batch_id, x_event_id, x_retry_seconds)
$$;

create or replace function pgque.event_retry(
    x_batch_id bigint, x_event_id bigint, x_retry_time timestamptz) returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgq.event_retry(x_batch_id, x_event_id, x_retry_time)
$$;
