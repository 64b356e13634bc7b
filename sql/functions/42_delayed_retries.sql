-- The rows of pgque_amqp.delayed_retry. The table's size swings too fast for statistics, so the plans
-- are fixed.

-- Copies events out of the cursor. An id is never used twice, so a deletion may be repeated.
create function pgque_amqp._delay_retries(
    in_queue text, in_txid_set int8multirange, in_txids bigint[], in_ids bigint[], in_dues bigint[],
    in_levels bigint[], in_deliveries bigint[], in_sizes bigint[], in_mark text, in_tags bigint[], in_row_ids tid[])
returns void
language plpgsql as $$
begin
    update pgque_amqp.cursor set mark = in_mark where pgque_name = in_queue;
    execute format($sql$
        insert into pgque_amqp.delayed_retry
        select $8, returned.due_ms, ($9 << 20) + returned.rank, returned.level, returned.deliveries,
               returned.size, ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4, ev_id
        from %s
        join unnest($2, $3, $4, $5, $6, $7) with ordinality
             as returned (txid, id, due_ms, level, deliveries, size, rank)
          on returned.txid = ev_txid::text::bigint and returned.id = ev_id
        where %s
        on conflict do nothing
    $sql$, pgque_amqp._with_keys_sql(in_queue, in_tags, '$2, $3, $10, $11'), pgque_amqp._is_pending_sql(in_queue))
    using in_txid_set, in_txids, in_ids, in_dues, in_levels, in_deliveries, in_sizes, in_queue,
          pgque_amqp._own_txid(), in_tags, in_row_ids;
end
$$;

-- Copies the first due rows into the event table, where no batch holds them, as _copy_forward does.
-- The rows stay until a save names the copies, so a crash or a lost reply loses none.
--
-- `released` has six numbers for each: the row's due time and id, and the copy's id, level, deliveries
-- and size. `next_due` is that of the first row that is left. A held snapshot keeps deleted rows in the
-- index, so the search starts at `in_first_due`. The row that passes `in_most_bytes` is the last.
create function pgque_amqp._release_retries(
    in_queue text, in_first_due bigint, in_last_due bigint, in_most_rows bigint, in_most_bytes bigint,
    out txid bigint, out next_due bigint, out released bigint[])
language plpgsql set enable_seqscan = off set enable_bitmapscan = off as $$
begin
    txid := pgque_amqp._own_txid();
    execute format($sql$
        with listed as (
            select *, row_number() over earlier <= $4
                      and coalesce(sum(size + coalesce(octet_length(ev_extra1), 0)) over earlier, 0) < $5
                      as is_taken
            from (select * from pgque_amqp.delayed_retry
                  where pgque_name = $1 and due_ms between $2 and $3
                  order by due_ms, id limit $4 + 1) as due
            window earlier as (order by due_ms, id rows between unbounded preceding and 1 preceding)),
        taken as (
            select * from (select *, row_number() over (order by due_ms, id) as rank from listed where is_taken) as due
            join unnest(pgque_amqp._ids_for_copies($1, array(select ev_id from listed where is_taken order by due_ms, id)))
                 with ordinality as copy (new_id, rank) using (rank)),
        copied as (
            insert into %s (ev_id, ev_time, ev_owner, ev_retry, ev_type, ev_data,
                            ev_extra1, ev_extra2, ev_extra3, ev_extra4)
            select new_id, ev_time, 0, deliveries, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4
            from taken)
        select coalesce((select min(due_ms) from listed where not is_taken),
                        (select due_ms from pgque_amqp.delayed_retry
                         where pgque_name = $1 and due_ms > $3 order by due_ms limit 1),
                        9223372036854775807),
               array(select fact from taken,
                         unnest(array[due_ms, id, new_id, level, deliveries, size]) with ordinality as f (fact, place)
                     order by rank, place)
    $sql$, pgque.current_event_table(in_queue))
    into next_due, released
    using in_queue, in_first_due, in_last_due, in_most_rows, in_most_bytes;
    -- Keeps the copies from rotation until that save.
    update pgque_amqp.cursor set oldest_txid = txid
    where pgque_name = in_queue and oldest_txid is null and released <> '{}';
end
$$;

-- Deletes by key, as _release does.
create function pgque_amqp._forget_retries(in_queue text, in_dues bigint[], in_ids bigint[]) returns void
language sql set enable_seqscan = off set enable_sort = off as $$
    delete from pgque_amqp.delayed_retry where ctid = any (array(
        select (select ctid from pgque_amqp.delayed_retry r
                where r.pgque_name = in_queue and r.due_ms = released.due_ms and r.id = released.id)
        from unnest(in_dues, in_ids) as released (due_ms, id)))
$$;
