-- Settling a message in the consumer's own transaction.

-- HMAC-SHA-256, for a key of up to 64 bytes. It must agree with src/broker/queue/receipts.c.
create function pgque_amqp._hmac(in_key bytea, in_text bytea) returns bytea
language plpgsql immutable as $$
declare
    key constant bit(512) := ('x' || encode(in_key, 'hex'))::bit(512);
begin
    return sha256(substr(varbit_send(key # ('x' || repeat('5c', 64))::bit(512)), 5)
                  || sha256(substr(varbit_send(key # ('x' || repeat('36', 64))::bit(512)), 5) || in_text));
end
$$;

-- At `repeatable read` and above, raises serialization_failure if the snapshot is too old to tell whether
-- a receipt is valid. Only a row lock sees past a snapshot; it is given up at once, to block nobody.
-- `in_key_number` is null if the snapshot has no such key. `in_event_txid` is given if it lacks the
-- message, which may be newer than it, or have been copied out of a table that is truncated since.
create function pgque_amqp._check_snapshot(in_key_number bigint, in_event_txid bigint default null) returns void
language plpgsql as $$
declare
    snapshot constant pg_snapshot := pg_current_snapshot();
begin
    if current_setting('transaction_isolation') in ('read committed', 'read uncommitted') then
        return;
    end if;
    begin
        perform from pgque_amqp.receipt_rotation where in_key_number is null for share;
        perform from pgque_amqp.receipt_rotation for key share;
        if not found or in_event_txid < pgque_amqp._next_txid(snapshot)
                        and not pg_visible_in_snapshot(in_event_txid::text::xid8, snapshot) then
            raise serialization_failure;
        end if;
        perform from pgque_amqp.receipt_key where number = in_key_number for share;
        perform from pgque_amqp.cursor c join pgque_amqp.receipt_key k using (pgque_name)
        where k.number = in_key_number and in_event_txid is not null for share of c;
        raise sqlstate 'PQ001';
    exception
        when sqlstate 'PQ001' then
        when serialization_failure then
            raise serialization_failure using
                message = 'this transaction''s snapshot is too old to check the receipt',
                hint = 'Retry the transaction.';
    end;
end
$$;

-- Searches the transaction of the delivered event first. That fails only after a copy or a `repair`.
create function pgque_amqp._still_has(in_queue text, in_id bigint, in_event_txid bigint) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off as $$
declare
    listing jsonb;
    sources jsonb;
begin
    if pgque_amqp._is_pending(in_queue, in_id) then
        return true;
    end if;
    perform pgque_amqp._prevent_truncation(in_queue, true);
    listing := pgque_amqp._listing(in_queue);
    select jsonb_agg(source || jsonb_build_object('txids', pgque_amqp._one_txid(in_event_txid))) into sources
    from pgque_amqp._plain_sources(listing -> 'sources')
    where in_event_txid <@ (source ->> 'txids')::int8multirange;
    if sources is not null and exists (
            select from pgque_amqp._find_messages(listing || jsonb_build_object('sources', sources), array[in_id])
            where state <> 'done') then
        return true;
    end if;
    return pgque_amqp._is_unsettled(in_queue, in_id);
end
$$;

-- Returns null, and has recorded nothing, if a rotation or a purge came between the search and the record.
create function pgque_amqp._book(in_key_number bigint, in_id bigint, in_event_txid bigint) returns boolean
language plpgsql as $$
declare
    seen record;
begin
    select pgque_name, q.vhost, k.version, r.number as rotation into seen
    from pgque_amqp.receipt_key k join pgque_amqp.queue q using (pgque_name), pgque_amqp.receipt_rotation r where k.number = in_key_number;
    if not found then
        return false;
    end if;
    perform pgque_amqp._check_snapshot(in_key_number); -- or the event tables may be gone
    begin
        if not pgque_amqp._still_has(seen.pgque_name, in_id, in_event_txid) then
            perform pgque_amqp._check_snapshot(in_key_number, in_event_txid);
            return false;
        end if;
        perform pgque_amqp._record_receipts(seen.rotation, in_key_number, array[in_id], pgque_amqp._own_txid());
        perform from pgque_amqp.receipt_key k, pgque_amqp.receipt_rotation r
        where (k.number, k.version, r.number) = (in_key_number, seen.version, seen.rotation);
        if not found then
            raise sqlstate 'PQ001';
        end if;
        perform pgque_amqp._check_snapshot(in_key_number);
        perform pgque_amqp._check_not_moved(seen.vhost);
    exception
        when unique_violation then
            return false;
        when sqlstate 'PQ001' then
            return null;
        when undefined_object or undefined_table then -- the queue may have been deleted or moved meanwhile
            perform pgque_amqp._check_snapshot(in_key_number);
            if exists (select from pgque_amqp.receipt_key where number = in_key_number) then
                raise;
            end if;
            return false;
    end;
    return true;
end
$$;

create or replace function pgque_amqp.ack(receipt text) returns boolean
language plpgsql security definer
set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    parts constant text[] := string_to_array(receipt, '.');
    key_secret bytea;
    is_booked boolean;
begin
    if receipt is null then
        raise null_value_not_allowed using message = 'the receipt is null',
            hint = 'Only a queue with pgque-receipts gives its deliveries the header x-pgque-receipt.';
    elsif receipt collate "C" !~ '^([0-9]{1,18}[.]){3}[0-9a-f]{32}$' then
        raise invalid_parameter_value using message = 'that is not a receipt',
            hint = 'Pass the header x-pgque-receipt as it was delivered.';
    end if;
    select secret into key_secret from pgque_amqp.receipt_key where number = parts[1]::bigint;
    if found then
        -- Comparing hashes takes a time that tells nothing of the right value.
        if parts[2] = '0' or sha256(decode(parts[4], 'hex')) <> sha256(substr(
                pgque_amqp._hmac(key_secret, convert_to(left(receipt, -33), 'UTF8')), 1, 16)) then
            return false;
        end if;
        -- The server must not settle a message whose booking a crash can still undo.
        perform set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off';
        while is_booked is null loop
            is_booked := pgque_amqp._book(parts[1]::bigint, parts[2]::bigint, parts[3]::bigint);
        end loop;
        if is_booked or exists (select from pgque_amqp.receipt_key where number = parts[1]::bigint) then
            return is_booked;
        end if;
    end if;
    -- The key is gone. If it has moved, false would have the consumer ack a message that it can still book elsewhere.
    perform pgque_amqp._check_not_moved(name) from pgque_amqp.vhost
    where pgque_amqp._key_prefix(name) = parts[1]::bigint >> 47;
    if not found then
        raise undefined_object using message = 'the receipt is of no vhost in this database';
    end if;
    perform pgque_amqp._check_snapshot(null);
    return false;
end
$$;
