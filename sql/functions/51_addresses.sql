-- Reaching events by where their rows were last seen. An address is a tag, which is the low 16 bits of the
-- table's oid, and a ctid. Rows move, as in a VACUUM FULL, so whoever uses an address checks the key.

-- SQL for the rows at the addresses, as _events_sql gives them. `in_addresses_sql` is a relation with the
-- columns `tag` and `row_id`, and `in_tags` has those tags, or -1 for no address. Null if no table has one.
create function pgque_amqp._at_addresses_sql(in_queue text, in_tags bigint[], in_addresses_sql text)
returns text
language plpgsql stable as $$
declare
    parent oid;
begin
    if (0 <= any (in_tags)) is not true then
        return null;
    end if;
    parent := pgque_amqp._parent_table(in_queue);
    return (
        select '(' || string_agg(format($sql$
            select tableoid as table_oid, ctid as row_id, ev_id, ev_time, ev_txid, ev_owner, ev_retry,
                   ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4
            from only %s where ctid = any (array(select row_id from %s where tag = %s))
        $sql$, source::regclass, in_addresses_sql, tag), ' union all ') || ') as event'
        from (select inhrelid from pg_inherits where inhparent = parent union all select parent) as tables (source),
             cast(source::bigint & 65535 as bigint) as tag
        where tag = any (in_tags));
end
$$;

-- SQL for the events that have certain keys, among others. `in_keys_sql` lists four arrays: the keys'
-- transactions and ids, and the tags and ctids. $1 is the set of those transactions. Only those are searched that
-- have an event which is not at its address.
--
-- `is true` keeps the planner from a join, which it would choose for the few rows that it expects.
create function pgque_amqp._with_keys_sql(in_queue text, in_tags bigint[], in_keys_sql text) returns text
language plpgsql stable as $$
declare
    addressed constant text := pgque_amqp._at_addresses_sql(in_queue, in_tags, 'asked');
begin
    if addressed is null then
        return pgque_amqp._events_sql(in_queue);
    end if;
    return format($sql$
        (with asked (txid, id, tag, row_id) as (select * from unnest(%s)),
              reached as (select * from %s where %s),
              missed as (select txid, id from asked except select ev_txid::text::bigint, ev_id from reached)
         select * from reached
         union all
         select table_oid, row_id, ev_id, ev_time, ev_txid, ev_owner, ev_retry,
                ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4
         from %s where ((ev_txid::text::bigint, ev_id) in (table missed)) is true) as event
    $sql$, in_keys_sql, addressed, pgque_amqp._is_pending_sql(in_queue),
    pgque_amqp._events_sql(in_queue, '(select range_agg(int8range(txid, txid + 1)) from missed)'));
end
$$;

-- An event's key, its address, and what it weighs in a page. It must agree with src/store/pgque/address.c.
create function pgque_amqp._location_sql() returns text
language sql immutable as $$
    select format('int8send(ev_txid::text::bigint) || int8send(ev_id) || oidsend(table_oid) || tidsend(row_id) '
                  '|| int4send(%s)', pgque_amqp._weight_sql())
$$;

-- The locations of the events that `pending` can name by these ids, in order of key.
create function pgque_amqp._locate(in_queue text, in_txids int8multirange, in_ids bigint[], out locations bytea)
language plpgsql as $$
begin
    execute format($sql$
        select string_agg(location, '')
        from (select %s as location from %s where ev_id = any ($2) and %s order by ev_txid, ev_id) as found
    $sql$, pgque_amqp._location_sql(), pgque_amqp._events_sql(in_queue), pgque_amqp._is_pending_sql(in_queue))
    into locations using in_txids, in_ids;
end
$$;

-- The locations of the backlog's events of the levels `in_wanted`, level by level in that order. It stops after
-- `in_most` events.
create function pgque_amqp._locate_levels(
    in_queue text, in_txids int8multirange, in_wanted bigint[], in_levels bigint[], in_most bigint)
returns table (level bigint, locations bytea)
language plpgsql as $$
declare
    ranks constant integer[] :=
        array(select array_position(in_wanted, n::bigint) from generate_series(0, in_levels[2]) as n);
begin
    return query execute format($sql$
        select $2[rank], string_agg(location, '')
        from (select rank, %s as location
              from (select $5[pgque_amqp._level(ev_extra1, ev_extra2, $3) + 1] as rank, * from %s where %s
                    offset 0) as ranked
              where rank is not null order by rank limit $4) as found
        group by rank order by rank
    $sql$, pgque_amqp._location_sql(), pgque_amqp._events_sql(in_queue), pgque_amqp._is_ours_sql(in_queue))
    using in_txids, in_wanted, in_levels, in_most, ranks;
end
$$;
