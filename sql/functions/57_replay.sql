-- Replaying messages that are done. It is an action whose messages come from pgque_amqp.finished.

-- As _open_chosen, in order of id. Without ids, it gives only what a consumer finished. The portal keeps its
-- snapshot, so it never meets what the replay adds. It sorts a few blocks at a time.
create function pgque_amqp._open_done(in_queue text, in_filter jsonb, in_most_bytes bigint, in_request uuid)
returns void
language plpgsql set jit = off as $$
declare
    portal refcursor := 'pgque_amqp_chosen';
    is_open constant boolean :=
        in_request is null or exists (select from pgque_amqp.request where id = in_request and outcome is null);
    wanted constant int8multirange := case when in_filter ? 'ids' then
        pgque_amqp._id_set(array(select jsonb_array_elements_text(in_filter -> 'ids')::bigint)) end;
begin
    open portal no scroll for execute format($sql$
        select found.* from (
            select pgque_amqp._union(array_agg(ids)) * coalesce($3, '{(,)}') as ids,
                   pgque_amqp._union(array_agg(txids)) as txids
            from pgque_amqp.finished
            where pgque_name = $1 and finished_ms > $2 and coalesce(ids && $3, is_consumed) and $4
            group by block >> 4 order by block >> 4) as done,
        lateral (
            select distinct on (ev_id) 0::bigint, 0::bigint, pgque_amqp._body_size(ev_data, ev_extra1, ev_extra3),
                   0::bigint, 0::bigint, %s
            from %s where ev_id <@ done.ids and %s and %s order by ev_id) as found
    $sql$, pgque_amqp._columns_sql(in_most_bytes), pgque_amqp._events_sql(in_queue, 'done.txids'),
           pgque_amqp._is_pending_sql(in_queue), pgque_amqp._is_chosen_sql(in_filter - 'ids'))
    using in_queue, pgque_amqp._done_since(in_queue, in_filter), wanted, is_open;
end
$$;

-- As _append_many, but as retries of `amqp`, which the cursor and the group read and no other subscriber does.
-- A stream or a sql-only queue gets ordinary events, as nobody would read others.
create function pgque_amqp._append_hidden(
    in_queue text, in_time timestamptz, in_types text[], in_bodies text[], in_envelopes text[],
    in_priorities text[], in_sizes text[], in_marks text[], out ids bigint[])
language plpgsql as $$
begin
    perform pgque_amqp._own_txid();
    execute format($sql$
        with added as (
            insert into %s (ev_owner, ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4)
            select $8, $1, unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7)
            returning ev_id)
        select array(table added)
    $sql$, pgque.current_event_table(in_queue))
    into ids using in_time, in_types, in_bodies, in_envelopes, in_priorities, in_sizes, in_marks,
                   (select owners[cardinality(owners)] from pgque_amqp.cursor
                    where pgque_name = in_queue and mode <> 'sql-only');
end
$$;
