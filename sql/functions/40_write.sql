-- Writing events. The transaction id is taken before the table is named: were a rotation to fall
-- between the two, the events would commit into no batch.

-- A backend frees its copies of the bodies after each statement. glibc would give that memory back to the
-- kernel, and fault it in again for the next, but it keeps twice the largest block that it has freed.
create function pgque_amqp._keep_heap() returns void
language plpgsql as $$
begin
    if current_setting('pgque_amqp.keeps_heap', true) is distinct from 'on' then
        perform repeat(repeat(set_config('pgque_amqp.keeps_heap', 'on', false), 1024), 4096); -- 8 MiB
    end if;
end
$$;

-- SQL that inserts the arguments of _append_one or _append_many, and gives the ids.
create function pgque_amqp._insert_sql(in_table text, in_many boolean) returns text
language sql stable as $$
    select format(case when in_many then $sql$
        with added as (
            insert into %s %s select $2, unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), unnest($8)
            returning ev_id)
        select array(table added)
    $sql$ else 'insert into %s %s values ($2, $3, $4, $5, $6, $7, $8) returning array[ev_id]' end,
    in_table, '(ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4)')
$$;

-- For _append_one and _append_many, an earlier statement must have taken the transaction id.
create function pgque_amqp._append_one(
    in_queue text, in_time timestamptz, in_type text, in_body text, in_envelope text,
    in_priority text, in_size text, in_mark text, out ids bigint[])
language plpgsql as $$
begin
    if octet_length(in_body) > 65536 then
        perform pgque_amqp._keep_heap();
    end if;
    execute pgque_amqp._insert_sql(pgque.current_event_table(in_queue), false)
    into ids using in_queue, in_time, in_type, in_body, in_envelope, in_priority, in_size, in_mark;
end
$$;

-- An array that is shorter than the others stands for nulls.
create function pgque_amqp._append_many(
    in_queue text, in_time timestamptz, in_types text[], in_bodies text[], in_envelopes text[],
    in_priorities text[], in_sizes text[], in_marks text[], out ids bigint[])
language plpgsql as $$
begin
    execute pgque_amqp._insert_sql(pgque.current_event_table(in_queue), true)
    into ids using in_queue, in_time, in_types, in_bodies, in_envelopes, in_priorities, in_sizes, in_marks;
end
$$;

-- Inserts a copy of an event that this transaction has put into `in_source`, where `in_index` others
-- came before it. A long body is copied as it is stored, and so is compressed once.
create function pgque_amqp._append_copy(in_queue text, in_source text, in_index bigint, out ids bigint[])
language plpgsql as $$
declare
    txid constant bigint := pgque_amqp._own_txid();
begin
    execute format($sql$
        insert into %s (ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3)
        select ev_time, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3
        from (select * from %s order by ev_id offset $2 limit 1) as source returning array[ev_id]
    $sql$, pgque.current_event_table(in_queue), pgque_amqp._events_sql(in_source))
    into strict ids using int8multirange(int8range(txid, txid + 1)), in_index;
end
$$;

-- A number for the current table of each of these queues that takes events. It is inlined.
create function pgque_amqp._current_tables(in_queue_ids bigint[]) returns setof bigint
language sql stable as $$
    select queue_id::bigint << 32 | queue_cur_table from pgque.queue
    where queue_id = any (in_queue_ids) and not queue_disable_insert
$$;

-- Prepares a statement that takes and gives what _append_one or _append_many does, and names the queue's current
-- table. Returns that table's number. If anything is in the way, it returns 0 and the statement calls that
-- function, so that an error is the insert's own.
create function pgque_amqp._prepare_insert(in_statement text, in_queue text, in_many boolean) returns bigint
language plpgsql set lock_timeout = '1ms' as $$
declare
    head constant text := format('prepare %1$I (text, timestamptz, %2$s, %2$s, %2$s, %2$s, %2$s, %2$s) as ',
                                 in_statement, case when in_many then 'text[]' else 'text' end);
    target record;
begin
    begin
        execute format('deallocate %I', in_statement);
    exception when invalid_sql_statement_name then
    end;
    perform pgque_amqp._keep_heap() where in_many;
    begin
        select queue_data_pfx || '_' || queue_cur_table as name, number into strict target
        from pgque.queue, pgque_amqp._current_tables(array[queue_id]) as number where queue_name = in_queue;
        execute head || pgque_amqp._insert_sql(target.name::regclass::text, in_many);
        return target.number;
    exception when others then
        execute head || format('select pgque_amqp.%s($1, $2, $3, $4, $5, $6, $7, $8)',
                               case when in_many then '_append_many' else '_append_one' end);
        return 0;
    end;
end
$$;

-- Prepares again those of the statements whose number in `in_tables` is not a current table's, and gives all
-- their numbers.
create function pgque_amqp._renew_inserts(
    in_statements text[], in_queues text[], in_many bigint[], in_queue_ids bigint[], in_tables bigint[])
returns bigint[]
language plpgsql as $$
declare
    current_tables constant bigint[] := array(select * from pgque_amqp._current_tables(in_queue_ids));
begin
    perform pgque_amqp._renew_plans();
    return array(
        select case when known = any (current_tables) then known
                    else pgque_amqp._prepare_insert(statement, queue, many > 0) end
        from unnest(in_statements, in_queues, in_many, in_tables) as expected (statement, queue, many, known));
end
$$;

-- The ids for copies of the events `in_ids` that this transaction is about to insert. A copy keeps its
-- event's id, which names the message. It gets a new one only if its key would not be unique, or if the
-- sequence has not given that id out: a sender may choose any.
create function pgque_amqp._ids_for_copies(in_queue text, in_ids bigint[]) returns bigint[]
language plpgsql as $$
declare
    txid constant bigint := pgque_amqp._own_txid();
    sequence constant regclass := (select queue_event_seq from pgque.queue where queue_name = in_queue);
    ids bigint[];
begin
    execute format($sql$
        select array(
            select case when id between 1 and $4 and twin = 1 and id not in (select ev_id from %s) then id
                        else nextval($3) end
            from (select *, row_number() over (partition by id order by place) as twin
                  from unnest($2) with ordinality as asked (id, place)) as numbered
            order by place)
    $sql$, pgque_amqp._events_sql(in_queue))
    into ids using int8multirange(int8range(txid, txid + 1)), in_ids, sequence, pg_sequence_last_value(sequence);
    return ids;
end
$$;

-- Tickers and servers learn of events to be read from the queue's sequence, so it moves for a copy too.
create function pgque_amqp._announce_copies(in_queue text, in_count bigint) returns void
language sql as $$
    select count(nextval(queue_event_seq)) from pgque.queue, generate_series(1, in_count) where queue_name = in_queue
$$;

-- Copies unsettled events into the current table, so that the old one can be emptied. No
-- subscription has the id 0, so no batch holds the copies; only the cursor's `pending` names them.
create function pgque_amqp._copy_forward(
    in_queue text, in_txid_set int8multirange, in_txids bigint[], in_ids bigint[],
    in_tags bigint[] default null, in_row_ids tid[] default null, out txid bigint, out ids bigint[])
language plpgsql as $$
begin
    txid := pgque_amqp._own_txid();
    ids := pgque_amqp._ids_for_copies(in_queue, in_ids);
    execute format($sql$
        insert into %s (ev_id, ev_time, ev_owner, ev_retry, ev_type, ev_data,
                        ev_extra1, ev_extra2, ev_extra3, ev_extra4)
        select moved.new_id, ev_time, 0, ev_retry, ev_type, ev_data,
               ev_extra1, ev_extra2, ev_extra3, ev_extra4
        from %s
        join unnest($2, $3, $4) as moved (txid, id, new_id)
          on moved.txid = ev_txid::text::bigint and moved.id = ev_id
        where %s
    $sql$, pgque.current_event_table(in_queue), pgque_amqp._with_keys_sql(in_queue, in_tags, '$2, $3, $5, $6'),
           pgque_amqp._is_pending_sql(in_queue))
    using in_txid_set, in_txids, in_ids, ids, in_tags, in_row_ids;
end
$$;

-- Copies events out of the cursor. One with a reason becomes a dead letter. One without goes back
-- to the group as a retry, which no other subscriber sees.
create function pgque_amqp._move(
    in_queue text, in_txid_set int8multirange, in_txids bigint[], in_ids bigint[],
    in_deliveries bigint[], in_reasons text[], in_mark text,
    in_tags bigint[] default null, in_row_ids tid[] default null)
returns void
language plpgsql as $$
declare
    handed_back constant bigint := cardinality(array_positions(in_reasons, ''));
begin
    update pgque_amqp.cursor set mark = in_mark where pgque_name = in_queue;
    perform pgque_amqp._announce_copies(in_queue, handed_back);
    execute format($sql$
        with event as (
            select event.*, nullif(moved.deliveries, 0) as retries, moved.reason, moved.new_id, moved.rank
            from %s
            join unnest($2, $3, $4, $5, $7) with ordinality as moved (txid, id, deliveries, reason, new_id, rank)
              on moved.txid = ev_txid::text::bigint and moved.id = ev_id
            where %s),
        dead_lettered as (
            insert into pgque.dead_letter (
                dl_queue_id, dl_consumer_id, dl_reason, ev_id, ev_time, ev_txid, ev_retry,
                ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4)
            select (select queue_id from pgque.queue where queue_name = $6),
                   (select pgque_amqp._dead_letter_consumer()),
                   reason, ev_id, ev_time, ev_txid::text::xid8, retries,
                   ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4
            from event where reason <> '' order by rank
            on conflict do nothing)
        insert into %s (ev_id, ev_time, ev_owner, ev_retry, ev_type, ev_data,
                        ev_extra1, ev_extra2, ev_extra3, ev_extra4)
        select new_id, ev_time, (select sub_id from pgque_amqp._subscription($6, 'amqp')), retries,
               ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4
        from event where reason = '' order by rank
    $sql$, pgque_amqp._with_keys_sql(in_queue, in_tags, '$2, $3, $8, $9'), pgque_amqp._is_pending_sql(in_queue),
           pgque.current_event_table(in_queue))
    using in_txid_set, in_txids, in_ids, in_deliveries, in_reasons, in_queue,
          case when handed_back > 0 then pgque_amqp._ids_for_copies(in_queue, in_ids) end, in_tags, in_row_ids;
end
$$;

-- Deletes by key whatever the statistics say: the table's size swings too fast for them. If they
-- say that it is empty, a join or an equality might scan a whole index, with all its dead rows.
--
-- A row that has gone was cancelled after it was fetched, so its appends must not commit. That does not
-- hold where `in_repeats` is 1: an earlier try may have deleted it.
create function pgque_amqp._release(in_dues bigint[], in_ids bigint[], in_repeats bigint[] default '{}')
returns void
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_sort = off as $$
declare
    missing bigint;
begin
    with deleted as (
        delete from pgque_amqp.delayed where ctid = any (array(
            select (select ctid from pgque_amqp.delayed d
                    where (d.due_ms, d.id) >= (released.due_ms, released.id)
                      and (d.due_ms, d.id) <= (released.due_ms, released.id)
                    order by d.due_ms, d.id limit 1)
            from unnest(in_dues, in_ids) as released (due_ms, id)))
        returning due_ms, id)
    select id into missing from (
        select due_ms, id from unnest(in_dues, in_ids, in_repeats) as released (due_ms, id, is_repeat)
        where is_repeat is distinct from 1
        except all table deleted) as gone;
    if found then
        raise exception 'delayed message % was cancelled as it fell due, and is not released', missing;
    end if;
end
$$;
