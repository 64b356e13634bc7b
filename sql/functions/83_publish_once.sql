-- Publishing from SQL to a queue that deduplicates. The key is taken only as the transaction commits,
-- so an open one makes nobody wait. If another has taken it by then, the event is taken back.

-- What the queue knows the message by, as in src/broker/deduplication.c. No row if it passes unchecked.
create function pgque_amqp._message_key(in_settings pgque_amqp.deduplication, in_properties jsonb)
returns table (scope bigint, key uuid, ttl_ms bigint, window_ms bigint, kept bigint)
language plpgsql stable rows 1 as $$
declare
    longest_ttl constant bigint := 315360000000;
    headers constant jsonb := nullif(in_properties -> 'headers', 'null');
    own_ttl constant text := headers ->> 'x-cache-ttl';
    value bytea;
begin
    if headers ? 'x-death' then
        return;
    elsif in_settings.window_ms is not null and in_properties ->> 'message_id' <> '' then
        scope := in_settings.id_scope;
        value := 'M' || convert_to(in_properties ->> 'message_id', 'UTF8');
        ttl_ms := in_settings.window_ms;
        window_ms := ttl_ms;
    elsif in_settings.header is not null then
        scope := in_settings.header_scope;
        select pgque_amqp._comparable(f.tag, f.value) into value
        from pgque_amqp._fields(pgque_amqp._table_from_json(headers)) f where name = in_settings.header and tag <> 'V';
        ttl_ms := case when own_ttl ~ '^[0-9]{1,18}$' then least(own_ttl::bigint, longest_ttl)
                       else in_settings.header_ttl_ms end;
        kept := in_settings.header_count;
    end if;
    key := encode(substring(sha256(value) for 16), 'hex');
    if key is not null then
        return next;
    end if;
end
$$;

-- The side for a claim of the key, or null if it is a duplicate already. It keeps no lock, which
-- would hold back rotation.
create function pgque_amqp._side_for_claim(in_scope bigint, in_key uuid, in_window_ms bigint) returns smallint
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
declare
    own_txid constant bigint := pgque_amqp._own_txid();
    free_side smallint;
begin
    free_side := pgque_amqp._hold_key_side();
    if (pgque_amqp._find_key(free_side, in_scope, in_key, 0, in_window_ms, pgque_amqp._key_time())).is_duplicate
       or exists (select from pgque_amqp.key_claim
                  where side = free_side and txid = own_txid and scope = in_scope and key = in_key) then
        free_side := null;
    end if;
    raise sqlstate 'UNDO0';
exception when sqlstate 'UNDO0' then
    return free_side;
end
$$;

-- As pgque.insert_event, unless the message is a duplicate for that queue.
create function pgque_amqp._insert_once(
    in_queue text, in_settings pgque_amqp.deduplication, in_properties jsonb,
    in_type text, in_body text, in_envelope text, in_priority text, in_size text)
returns void
language plpgsql as $$
declare
    claim record;
    ev_id bigint;
begin
    select *, pgque_amqp._side_for_claim(scope, key, window_ms) as side into claim
    from pgque_amqp._message_key(in_settings, in_properties);
    if found and claim.side is null then
        return;
    end if;
    ev_id := pgque.insert_event(in_queue, in_type, in_body, in_envelope, in_priority, in_size, null);
    if claim.key is not null then
        perform set_config('pgque_amqp.has_claims', 'on', true);
        insert into pgque_amqp.key_claim
        values (pgque_amqp._own_txid(), ev_id, claim.scope, claim.ttl_ms, claim.window_ms, claim.kept, claim.key,
                claim.side, in_queue);
    end if;
end
$$;

-- Deletes events of this transaction. PgQ's admin role may not, nor may anyone from a table in a logical
-- publication. A retry then sees the key, and inserts nothing.
create function pgque_amqp._take_back(in_table text, in_ids bigint[]) returns void
language plpgsql as $$
begin
    execute format('delete from %s where ev_txid = %L and ev_id = any ($1)', in_table, pgque_amqp._own_txid())
    using in_ids;
exception when insufficient_privilege or object_not_in_prerequisite_state then
    raise serialization_failure using
        message = 'another transaction has published a message with the same key, and this one''s cannot be taken back',
        detail = sqlerrm, hint = 'retry the transaction';
end
$$;

-- Takes all of the transaction's keys, in an order that is the same for all, so that two commits cannot
-- deadlock. It may be repeated.
create function pgque_amqp._take_claimed_keys() returns void
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    own_txid constant bigint := pgque_amqp._own_txid();
    current_side constant smallint := pgque_amqp._hold_key_side();
    now_ms constant bigint := pgque_amqp._key_time();
    late record;
begin
    for late in
        with claim as materialized (
            select *, pgque_amqp._take_key(current_side, scope, key, hashint8extended(ev_id, txid), ttl_ms,
                                           window_ms, kept, now_ms) as is_new
            from (select * from pgque_amqp.key_claim where txid = own_txid order by scope, key, ev_id offset 0) as own)
        select queue_data_pfx, array_agg(ev_id) as ids from claim join pgque.queue on queue_name = pgque_name
        where not is_new group by queue_data_pfx
    loop
        perform pgque_amqp._take_back(late.queue_data_pfx, late.ids);
    end loop;
end
$$;

-- It fires for each claim, and the first does the work of all. A trigger depends on this function, so it
-- is replaced and never dropped.
create or replace function pgque_amqp.take_claimed_keys() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    if current_setting('pgque_amqp.has_claims', true) = 'on' then
        perform set_config('pgque_amqp.has_claims', 'off', true), pgque_amqp._take_claimed_keys();
    end if;
    return null;
end
$$;
