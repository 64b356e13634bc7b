-- Looking at one level's backlog without reading its bodies.

-- The events that are still to be read: all of `in_unread`, and those of `in_slice` after an id.
create function pgque_amqp._count_unread(
    in_queue text, in_unread int8multirange, in_slice int8multirange, in_after_id bigint,
    in_level integer, in_levels bigint[], out events bigint, out bytes bigint)
language plpgsql as $$
begin
    execute format($sql$
        select count(*), coalesce(sum(pgque_amqp._body_size(ev_data, ev_extra1, ev_extra3)), 0) from %s
        where %s and pgque_amqp._level(ev_extra1, ev_extra2, $5) = $4
          and (ev_id > $3 or ev_txid::text::bigint <@ $2)
    $sql$, pgque_amqp._events_sql(in_queue), pgque_amqp._is_ours_sql(in_queue))
    into events, bytes using in_unread + in_slice, in_unread, in_after_id, in_level, in_levels;
end
$$;

-- What the cursor's `pending` records of the events that _read_pages would give, and their addresses.
create function pgque_amqp._read_keys(
    in_queue text, in_slice int8multirange, in_after_id bigint, in_last_id bigint,
    in_level integer, in_levels bigint[], in_table bigint, in_first_block bigint,
    in_last_block bigint, in_tags bigint[], in_row_ids tid[])
returns table (txid bigint, id bigint, size integer, retries integer, table_oid oid, row_id tid)
language plpgsql as $$
begin
    return query execute format($sql$
        select ev_txid::text::bigint, ev_id, pgque_amqp._body_size(ev_data, ev_extra1, ev_extra3),
               greatest(ev_retry, 0), table_oid, row_id
        from %s order by ev_id
    $sql$, pgque_amqp._pages_sql(in_queue, in_table, in_first_block, in_last_block, in_tags))
    using in_slice, in_after_id, in_last_id, in_level, in_levels, in_tags, in_row_ids;
end
$$;
