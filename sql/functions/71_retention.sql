-- Freeing a stream's old events by PgQue's rotation, which empties the table after the current one.
-- An event has *expired* if its chunk is older than the age limit, or later chunks make up the size limit.

-- The offset after the table's last event, or 0.
create function pgque_amqp._table_end(s pgque_amqp.stream, in_number integer) returns bigint
language sql immutable as $$
    select coalesce((s.table_ends ->> in_number::text)::bigint, 0)
$$;

-- The start of what the limits say to keep, if they were divided by `in_parts`.
create function pgque_amqp._kept_from(
    s pgque_amqp.stream, in_now_ms bigint, in_max_age bigint, in_max_bytes bigint, in_parts integer)
returns bigint
language sql stable as $$
    select pgque_amqp._seek(s, in_now_ms - in_max_age / in_parts, s.added_bytes - in_max_bytes / in_parts)
$$;

-- Whether what has not expired is worth copying out of its table: it is the lesser part, and small.
create function pgque_amqp._is_mostly_expired(s pgque_amqp.stream, in_kept_from bigint) returns boolean
language sql stable as $$
    select coalesce((
        select kept_bytes + kept_events * 256 < least(
            64 << 20, s.added_bytes - s.freed_bytes - kept_bytes + (in_kept_from - s.first_offset) * 256)
        from pgque_amqp._chunk_at(s.pgque_name, in_kept_from),
             lateral (select s.added_bytes - bytes_before, s.next_offset - in_kept_from)
                 as kept (kept_bytes, kept_events)), false)
$$;

-- Rotation is due when it loses nothing, and either brings expired events nearer to being freed, or the
-- current table has its share: then all tables but one hold what the limits say to keep.
create function pgque_amqp._is_rotation_due(
    s pgque_amqp.stream, in_current integer, in_tables integer, in_kept_from bigint, in_share_from bigint)
returns boolean
language sql stable as $$
    select pgque_amqp._is_mostly_expired(s, in_kept_from)
        or pgque_amqp._table_end(s, (in_current + 1) % in_tables) <= in_kept_from
           and (in_share_from > greatest(s.first_offset,
                                         pgque_amqp._table_end(s, (in_current + in_tables - 1) % in_tables))
                or exists (select from generate_series(0, in_tables - 1) as number
                           where pgque_amqp._table_end(s, number) between s.first_offset + 1 and in_kept_from))
$$;

-- Copies a table's events from `in_offset` on into another, with their keys. Only the transaction that
-- empties the first may do so: then no subscriber has their transactions before it.
create function pgque_amqp._carry_over(in_queue text, in_offset bigint, in_from integer, in_to integer)
returns void
language plpgsql set enable_seqscan = off as $$
begin
    execute format($sql$
        with moved as (
            update pgque_amqp.stream_chunk set table_number = $4
            where pgque_name = $1 and first_offset >= $2 and table_number = $3
            returning first_offset, txids, ids, row_ids)
        insert into %s
        select event.*
        from (select * from moved order by first_offset) as chunk,
             unnest(txids, ids, row_ids) as named (txid, id, row_id),
             lateral (select * from only %s where ctid = row_id offset 0) as event
        where ev_id = id and ev_txid::text::bigint = txid
    $sql$, pgque_amqp._event_table(in_queue, in_to), pgque_amqp._event_table(in_queue, in_from))
    using in_queue, in_offset, in_from, in_to;
end
$$;

-- Forgets all before `in_offset`, where a chunk starts or the stream ends.
create function pgque_amqp._free_chunks(in_queue text, in_offset bigint) returns void
language sql as $$
    update pgque_amqp.stream
    set first_offset = in_offset,
        freed_bytes = coalesce((select bytes_before from pgque_amqp.stream_chunk
                                where pgque_name = in_queue and first_offset = in_offset), added_bytes)
    where pgque_name = in_queue and first_offset < in_offset;
    delete from pgque_amqp.stream_chunk where pgque_name = in_queue and first_offset < in_offset;
$$;

-- Returns 'rotated', 'unindexed' or 'lock'. The caller has the stream's row, and has asked the subscribers.
create function pgque_amqp._rotate_stream(s pgque_amqp.stream, in_kept_from bigint) returns text
language plpgsql as $$
declare
    name constant text := s.pgque_name;
    q record;
    emptied integer;
    heir integer;
    emptied_end bigint;
    has_unindexed boolean;
begin
    select * into strict q from pgque.queue where queue_name = name;
    emptied := (q.queue_cur_table + 1) % q.queue_ntables;
    heir := (emptied + 1) % q.queue_ntables;
    emptied_end := pgque_amqp._table_end(s, emptied);
    execute format('lock table %s', pgque_amqp._event_table(name, emptied));
    execute format('select exists (select from %s where ev_owner is null and table_oid = $2)',
                   pgque_amqp._events_sql(name))
    into has_unindexed
    using s.unindexed * pgque_amqp._finished(pg_current_snapshot()), pgque_amqp._event_table(name, emptied)::oid;
    if has_unindexed then
        return 'unindexed';
    end if;
    if emptied_end > in_kept_from then
        perform pgque_amqp._locate_events(name, in_kept_from, emptied_end); -- they may have moved
        perform pgque_amqp._carry_over(name, in_kept_from, emptied, heir);
        perform pgque_amqp._locate_events(name, in_kept_from, emptied_end);
        update pgque_amqp.stream
        set table_ends = table_ends || jsonb_build_object(heir, greatest(emptied_end, pgque_amqp._table_end(s, heir)))
        where pgque_name = name;
    end if;
    update pgque.queue set queue_switch_time = '-infinity' where queue_id = q.queue_id;
    perform pgque.maint_rotate_tables_step1(name);
    if (select queue_cur_table from pgque.queue where queue_id = q.queue_id) <> emptied then
        raise lock_not_available; -- undoes the above
    end if;
    perform pgque_amqp._hold_rotation(name);
    perform pgque_amqp._free_chunks(name, pgque_amqp._past_gap(name, least(emptied_end, in_kept_from)));
    update pgque_amqp.stream set table_ends = table_ends - emptied::text, rotation_due_since = null
    where pgque_name = name;
    return 'rotated';
exception when lock_not_available then
    return 'lock';
end
$$;

-- Rotation would, but a stream may never rotate. Those of the last period stay, and any that a
-- subscriber or the order of unindexed events needs.
create function pgque_amqp._prune_ticks(s pgque_amqp.stream) returns void
language sql as $$
    delete from pgque.tick using pgque.queue q
    where q.queue_name = s.pgque_name and tick_queue = q.queue_id
      and tick_time < now() - least(q.queue_rotation_period, '1 day')
      and tick_id < least((select tick_id from pgque_amqp._last_tick(q.queue_id)),
                          (select min(sub_last_tick) from pgque.subscription where sub_queue = q.queue_id))
      and (tick_time < now() - interval '1 day' or pgque_amqp._xmax(tick_snapshot) <= lower(s.unindexed))
$$;

-- For the reports, which do not know the limits. It does not wait for a pass, as the server soon looks again.
create function pgque_amqp._note_rotation_due(in_queue text) returns void
language sql as $$
    update pgque_amqp.stream set rotation_due_since = now()
    where pgque_name = (select pgque_name from pgque_amqp.stream
                        where pgque_name = in_queue and rotation_due_since is null for no key update skip locked)
$$;

-- `verdict` is 'kept' if no rotation is due, 'switching' before the last one's second step, or as for
-- _rotate and _rotate_stream. A limit that is not set is the greatest bigint.
create function pgque_amqp._retain(
    in_queue text, in_now_ms bigint, in_max_age bigint, in_max_bytes bigint,
    out verdict text, out subscribers text)
language plpgsql as $$
declare
    s pgque_amqp.stream;
    q record;
    kept_from bigint;
begin
    select * into s from pgque_amqp.stream where pgque_name = in_queue;
    select * into q from pgque.queue where queue_name = s.pgque_name;
    verdict := 'kept';
    if not found then
        return;
    end if;
    kept_from := pgque_amqp._kept_from(s, in_now_ms, in_max_age, in_max_bytes, 1);
    if not pgque_amqp._is_rotation_due(
        s, q.queue_cur_table, q.queue_ntables, kept_from,
        pgque_amqp._kept_from(s, in_now_ms, in_max_age, in_max_bytes, q.queue_ntables - 1)) then
        update pgque_amqp.stream set rotation_due_since = null
        where pgque_name = in_queue and rotation_due_since is not null;
        perform pgque_amqp._prune_ticks(s);
        return;
    end if;
    perform pgque_amqp._note_rotation_due(in_queue);
    select string_agg(name, ', ') into subscribers from pgque_amqp._laggards(q.queue_id, q.queue_switch_step2);
    if q.queue_switch_step2 is null then
        verdict := 'switching';
    elsif not exists (select from pgque.tick where tick_queue = q.queue_id
                                               and pgque_amqp._xmin(tick_snapshot) > q.queue_switch_step2) then
        verdict := case when pgque_amqp._xmin(pg_current_snapshot()) <= q.queue_switch_step2
                        then 'transaction' else 'tick' end;
    elsif subscribers is not null then
        verdict := 'subscriber';
    elsif pgque_amqp._is_being_dumped() then
        verdict := 'lock';
    else
        -- Events may have been indexed meanwhile, also in the table that is to be emptied.
        select * into strict s from pgque_amqp.stream where pgque_name = in_queue for no key update;
        verdict := pgque_amqp._rotate_stream(s, kept_from);
    end if;
end
$$;
