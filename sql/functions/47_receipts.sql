-- What the server does with the records of receipts: docs/storage.md#receipts. A generic plan would lock
-- the partition that a rotation empties.

-- The record goes into the present partition and the next, so that transactions on either side of a
-- rotation meet at one unique index. Raises unique_violation if the message has a record, and waits
-- for an open transaction that has made one.
create function pgque_amqp._record_receipts(
    in_rotation bigint, in_key_number bigint, in_ids bigint[], in_booked_txid bigint)
returns void
language plpgsql as $$
begin
    insert into pgque_amqp.receipt (key_number, id, booked_txid, part)
    select in_key_number, id, in_booked_txid, (in_rotation + step) % 3
    from unnest(array[0, 1]) as step, unnest(in_ids) as id order by step;
end
$$;

-- A key's number begins with this, so that a receipt tells its vhost even where its key is unknown.
create function pgque_amqp._key_prefix(in_vhost bytea) returns bigint
language sql immutable as $$
    select ('x' || encode(sha256(in_vhost), 'hex'))::bit(12)::bigint
$$;

-- In the two partitions that are in use. Only from those can a rotation carry one along.
create function pgque_amqp._has_revocations(in_key_number bigint) returns boolean
language plpgsql stable as $$
declare
    rotation constant bigint := (select number from pgque_amqp.receipt_rotation);
begin
    return exists (select from pgque_amqp.receipt
                   where key_number = in_key_number and booked_txid is null
                     and part in ((rotation % 3)::smallint, ((rotation + 1) % 3)::smallint));
end
$$;

create function pgque_amqp._has_bookings(in_key_number bigint, in_ids bigint[]) returns boolean
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
declare
    rotation constant bigint := (select number from pgque_amqp.receipt_rotation);
begin
    return exists (select from pgque_amqp.receipt
                   where key_number = in_key_number and id = any (in_ids) and booked_txid is not null
                     and part = (rotation % 3)::smallint);
end
$$;

-- As a server begins to check a queue. The last one may have revoked receipts of messages that it did
-- not get to save as settled, and those will be delivered again.
create function pgque_amqp._start_receipts(in_queue text) returns void
language plpgsql as $$
declare
    own_number bigint;
begin
    insert into pgque_amqp.receipt_rotation default values on conflict do nothing;
    insert into pgque_amqp.receipt_key (pgque_name, number)
    select pgque_name, (pgque_amqp._key_prefix(vhost) << 47)
                       | ('x' || encode(sha256(uuid_send(gen_random_uuid())), 'hex'))::bit(47)::bigint
    from pgque_amqp.queue where pgque_name = in_queue on conflict (pgque_name) do nothing;
    if found then
        -- Tells older snapshots that they lack a key.
        update pgque_amqp.receipt_rotation set period = period where xmin <> pg_current_xact_id()::xid;
    end if;
    select number into own_number from pgque_amqp.receipt_key where pgque_name = in_queue;
    if pgque_amqp._has_revocations(own_number) then
        -- This locks every partition, and so cannot miss what a rotation is carrying along.
        delete from pgque_amqp.receipt where key_number = own_number and booked_txid is null;
        perform pgque_amqp._outdate_snapshots(in_queue);
    end if;
end
$$;

-- For when messages have left the queue with no record. `ack` then refuses to go by an older snapshot.
create function pgque_amqp._outdate_snapshots(in_queue text) returns void
language sql as $$
    update pgque_amqp.receipt_key set version = version + 1 where pgque_name = in_queue
$$;

-- Returns those that open transactions hold, for which it does not wait.
create function pgque_amqp._try_to_revoke(in_rotation bigint, in_key_number bigint, in_ids bigint[])
returns bigint[]
language plpgsql set lock_timeout = '1ms' as $$
declare
    half constant integer := cardinality(in_ids) / 2;
begin
    perform pgque_amqp._record_receipts(in_rotation, in_key_number, in_ids, null);
    return '{}';
exception when unique_violation or lock_not_available then
    if half = 0 then
        return case when sqlstate = '23505' then '{}' else in_ids end;
    end if;
    return pgque_amqp._try_to_revoke(in_rotation, in_key_number, in_ids[:half])
           || pgque_amqp._try_to_revoke(in_rotation, in_key_number, in_ids[half + 1:]);
end
$$;

-- `in_key_number` is 0 for a server's first call.
create function pgque_amqp._revoke_receipts(
    in_queue text, in_key_number bigint, in_ids int8multirange, in_was_purged boolean,
    out number bigint, out secret bytea, out held int8multirange)
language plpgsql set plan_cache_mode = force_custom_plan set enable_seqscan = off as $$
declare
    rotation bigint;
    ids bigint[];
begin
    if in_key_number = 0 then
        perform pgque_amqp._start_receipts(in_queue);
    end if;
    select k.number, k.secret into number, secret from pgque_amqp.receipt_key k
    where k.pgque_name = in_queue and in_key_number in (0, k.number);
    held := '{}';
    if not found then
        return;
    end if;
    perform pgque_amqp._outdate_snapshots(in_queue) where in_was_purged;
    select r.number into rotation from pgque_amqp.receipt_rotation r;
    ids := array(
        select asked from unnest(in_ids) as span, generate_series(lower(span), upper(span) - 1) as asked
        where not exists (select from pgque_amqp.receipt r
                          where (r.key_number, r.id, r.part) = (number, asked, (rotation % 3)::smallint) offset 0));
    if ids <> '{}' then
        select coalesce(range_agg(int8range(id, id + 1)), '{}') into held
        from unnest(pgque_amqp._try_to_revoke(rotation, number, ids)) as id;
    end if;
end
$$;

-- The messages that the transactions `in_unread` have booked, by queue; or all that have a record, if
-- the rotation is no longer `in_rotation`. There is at least one row.
create function pgque_amqp._read_bookings(in_rotation bigint, in_unread int8multirange)
returns table (rotation bigint, unread int8multirange, queue text, ids int8multirange)
language plpgsql stable set plan_cache_mode = force_custom_plan set enable_seqscan = off as $$
begin
    select number into rotation from pgque_amqp.receipt_rotation;
    return query
    select rotation, pgque_amqp._unfinished(pg_current_snapshot()), k.pgque_name, booked.ids
    from (select) as always left join (
        select key_number, range_agg(int8range(id, id + 1)) as ids
        from unnest(case when rotation = in_rotation then in_unread else '{[0,)}' end) as span, lateral (
            select key_number, id from pgque_amqp.receipt
            where part = (rotation % 3)::smallint and booked_txid >= lower(span)
              and booked_txid < coalesce(upper(span), 9223372036854775807) offset 0) as record
        group by key_number) as booked on true
    left join pgque_amqp.receipt_key k on k.number = booked.key_number;
end
$$;

create function pgque_amqp._receipts_are_due() returns boolean
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
declare
    rotation bigint;
begin
    select number into rotation from pgque_amqp.receipt_rotation where now() not between rotated_at and rotated_at + period;
    if not found then
        return false;
    elsif exists (select from pgque_amqp.receipt where part = (rotation % 3)::smallint) then
        return true;
    end if;
    return exists (select from pgque_amqp.receipt); -- may wait, but only for a rotation with nothing to carry
end
$$;

-- Those of the ids that the saved cursor still has, and perhaps others. Most are older than any backlog,
-- and so cost no search of one.
create function pgque_amqp._unsettled_among(in_queue text, in_ids bigint[]) returns setof bigint
language plpgsql stable as $$
declare
    listing constant jsonb := pgque_amqp._listing(in_queue);
    least_unread constant bigint := pgque_amqp._least_searched(
        in_queue, pgque_amqp._txids_of_sources(listing -> 'sources'));
begin
    return query
    select generate_series(run[2], run[2] + run[3] - 1) from pgque_amqp._runs(in_queue)
    union
    select ev_id from pgque_amqp.delayed_retry where pgque_name = in_queue
    union
    select m.id from (select array_agg(id) from unnest(in_ids) as id where id >= least_unread) as later (ids),
                     pgque_amqp._find_messages(listing, later.ids) m
    where later.ids is not null and m.state <> 'done';
end
$$;

-- Empties the partition that is out of use. Its lock proves that no transaction is open from before the
-- last rotation. Records whose messages the saved cursors still have are carried into the next partition,
-- as are all those of a queue that is locked or has just been deleted.
create function pgque_amqp._rotate_receipts() returns void
language plpgsql set jit = off as $$
declare
    rotation bigint;
    keyed record;
    unsettled bigint[];
begin
    select number into rotation from pgque_amqp.receipt_rotation;
    if not pgque_amqp._receipts_are_due() then
        return;
    end if;
    execute format('lock table pgque_amqp.%I nowait', 'receipt_' || (rotation + 2) % 3);
    perform from pgque_amqp.receipt_rotation where number = rotation;
    if not found then
        return;
    end if;
    execute format('truncate pgque_amqp.%I', 'receipt_' || (rotation + 2) % 3);
    for keyed in
        select k.pgque_name, k.number, array_agg(r.id) as ids
        from pgque_amqp.receipt r join pgque_amqp.receipt_key k on k.number = r.key_number
        where r.part = (rotation % 3)::smallint group by k.pgque_name
    loop
        begin -- rolling back gives up the locks on the queue's tables, which would otherwise add up
            perform pgque_amqp._prevent_truncation(keyed.pgque_name, false);
            unsettled := array(select pgque_amqp._unsettled_among(keyed.pgque_name, keyed.ids));
            raise sqlstate 'PQ001';
        exception
            when sqlstate 'PQ001' then
            when lock_not_available or undefined_object or undefined_table then
                unsettled := keyed.ids;
        end;
        insert into pgque_amqp.receipt (key_number, id, booked_txid, part)
        select r.key_number, r.id, r.booked_txid, (rotation + 1) % 3
        from unnest(unsettled) as kept (id)
        join pgque_amqp.receipt r on (r.key_number, r.id, r.part) = (keyed.number, kept.id, (rotation % 3)::smallint)
        on conflict do nothing;
    end loop;
    update pgque_amqp.receipt_rotation set number = rotation + 1, rotated_at = now();
exception when lock_not_available then
end
$$;
