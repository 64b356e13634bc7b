-- A cursor's changes. It must agree with src/store/pgque/pending.c.

-- The runs of a cursor's `pending` with its changes applied. They are in order of `place`.
create function pgque_amqp._runs(in_queue text) returns table (place bigint, run bigint[])
language sql stable as $$
    -- The concatenation unpacks each array once, and not for every subscript. Inlined, a sort would carry the
    -- whole array in each row.
    with whole as materialized (
        select numbers[index:index + 6] as run, index
        from (select pending || '{}' from pgque_amqp.cursor where pgque_name = in_queue offset 0) as saved (numbers),
             generate_series(1, cardinality(numbers), 7) as index),
    written as materialized (
        select number, numbers[index:index + 7] as placed
        from (select number, written || '{}' from pgque_amqp.cursor_change where pgque_name = in_queue offset 0)
             as change (number, numbers),
             generate_series(1, cardinality(numbers), 8) as index),
    latest as (
        select distinct on (place) place, run from (
            select (run[5] << 48) + sum(run[3]) over (partition by run[5] order by index)::bigint - run[3],
                   0, run from whole
            union all
            select placed[1], number, placed[2:] from written
            union all
            select unnest(removed), number, null from pgque_amqp.cursor_change where pgque_name = in_queue)
            as version (place, number, run)
        order by place, number desc)
    select * from latest where run is not null
$$;

-- Whether one of _runs has the id. It sorts nothing, and so is several times quicker.
create function pgque_amqp._is_pending(in_queue text, in_id bigint) returns boolean
language plpgsql stable as $$
declare
    whole constant bigint[] := (select pending || '{}' from pgque_amqp.cursor where pgque_name = in_queue);
begin
    return exists (
        select from (
            select (whole[index + 4] << 48) + (select coalesce(sum(whole[earlier + 2]), 0)::bigint
                                               from generate_series(1, index - 7, 7) as earlier
                                               where whole[earlier + 4] = whole[index + 4]), 0::bigint
            from generate_series(1, cardinality(whole), 7) as index
            where in_id between whole[index + 1] and whole[index + 1] + (whole[index + 2] - 1)
            union all
            select numbers[index], number
            from (select number, written || '{}' from pgque_amqp.cursor_change where pgque_name = in_queue offset 0)
                 as change (number, numbers),
                 generate_series(1, cardinality(numbers), 8) as index
            where in_id between numbers[index + 2] and numbers[index + 2] + (numbers[index + 3] - 1)
            offset 0) as version (place, number)
        where not exists (
            select from pgque_amqp.cursor_change later
            where pgque_name = in_queue and later.number > version.number
              and (place = any (removed)
                   or exists (select from unnest(array_positions(written, place)) as at where at % 8 = 1))));
end
$$;

-- Makes the queue's `pending` whole, as it must be for whoever loads it. What only held while its last
-- server ran is dropped from each run's flags.
create function pgque_amqp._fold_changes(in_queue text) returns void
language sql as $$
    update pgque_amqp.cursor
    set pending = array(select case when at = 7 then value & 1 else value end
                        from pgque_amqp._runs(in_queue), unnest(run) with ordinality as item (value, at)
                        order by place, at),
        departures = 0
    where pgque_name = in_queue
      and (departures > 0 or exists (select from pgque_amqp.cursor_change where pgque_name = in_queue)
           or exists (select from unnest(pending) with ordinality as item (value, at) where at % 7 = 0 and value > 1));
    delete from pgque_amqp.cursor_change where pgque_name = in_queue;
$$;

-- The oldest transaction whose row versions something keeps from being vacuumed in this database.
-- Autovacuum's own snapshots, which have no user, keep nothing.
create function pgque_amqp._horizon() returns bigint
language plpgsql stable as $$
begin
    return pgque_amqp._next_txid(pg_current_snapshot()) - greatest(
        (select max(age(backend_xmin)) from pg_stat_activity
         where usesysid is not null and coalesce(datname = current_database(), true)),
        (select max(age(xmin)) from pg_replication_slots), 0);
end
$$;
