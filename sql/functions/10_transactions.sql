-- Sets of transaction ids.

create function pgque_amqp._own_txid() returns bigint
language sql as $$
    select pg_current_xact_id()::text::bigint
$$;

-- The full id of a visible row's xmin, if that is a subtransaction of this one. No one else's
-- uncommitted rows show.
create function pgque_amqp._own_subtransaction(in_xmin xid) returns bigint
language sql as $$
    select own + distance
    from cast(pg_current_xact_id_if_assigned()::text as bigint) as own,
         cast((in_xmin::text::bigint - own) & 4294967295 as bigint) as distance
    where case when distance between 1 and 1000000
               then pg_xact_status((own + distance)::text::xid8) = 'in progress' end
$$;

create function pgque_amqp._xmin(snapshot pg_snapshot) returns bigint
language sql stable as $$
    select pg_snapshot_xmin(snapshot)::text::bigint
$$;

create function pgque_amqp._xmax(snapshot pg_snapshot) returns bigint
language sql stable as $$
    select pg_snapshot_xmax(snapshot)::text::bigint
$$;

-- For array_agg of sets. PostgreSQL 14's range_agg takes only single ranges.
create function pgque_amqp._union(sets int8multirange[]) returns int8multirange
language sql immutable strict as $$
    select coalesce(range_agg(span), '{}') from unnest(sets) as each_set, unnest(each_set) as span
$$;

-- The transactions that had ended, one way or the other, when the snapshot was taken.
create function pgque_amqp._finished(snapshot pg_snapshot) returns int8multirange
language plpgsql stable as $$
declare
    finished int8multirange := int8multirange(int8range(0, pgque_amqp._xmax(snapshot)));
begin
    if pg_snapshot_xmin(snapshot) = pg_snapshot_xmax(snapshot) then
        return finished;
    end if;
    return finished - (
        select coalesce(range_agg(int8range(txid::text::bigint, txid::text::bigint + 1)), '{}')
        from pg_snapshot_xip(snapshot) as txid);
end
$$;

create function pgque_amqp._unfinished(snapshot pg_snapshot) returns int8multirange
language sql stable as $$
    select '{[0,)}'::int8multirange - pgque_amqp._finished(snapshot)
$$;

-- No transaction has this id or a later one yet. Unlike pg_current_xact_id(), it writes nothing.
create function pgque_amqp._next_txid(snapshot pg_snapshot) returns bigint
language sql stable as $$
    select pgque_amqp._xmax(snapshot) + age(pg_snapshot_xmax(snapshot)::xid)
$$;

-- The current snapshot, as soon as it differs from `in_known`, or after `in_timeout_ms`. Looking
-- from in here costs a third of what a round trip does.
create function pgque_amqp._await_snapshot(in_known text, in_timeout_ms bigint) returns pg_snapshot
language plpgsql as $$
begin
    for look in 1 .. in_timeout_ms / 10 loop
        exit when pg_current_snapshot()::text <> in_known or pg_sleep(0.01) is null;
    end loop;
    return pg_current_snapshot();
end
$$;
