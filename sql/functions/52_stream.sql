-- A stream's row, and what it does to its PgQue queue. docs/storage.md has the scheme.

create function pgque_amqp._event_table(in_queue text, in_number integer) returns regclass
language sql stable as $$
    select to_regclass(queue_data_pfx || '_' || in_number) from pgque.queue where queue_name = in_queue
$$;

-- Nobody rotates a queue whose last rotation lies in the future, whatever its period. Unlike a trigger,
-- that takes no right of its own.
create function pgque_amqp._hold_rotation(in_queue text) returns void
language sql as $$
    update pgque.queue set queue_switch_time = pgque_amqp._suspended_time(queue_switch_time)
    where queue_name = in_queue and pgque_amqp._resumed_time(queue_switch_time) is null
      and exists (select from pgque_amqp.stream where pgque_name = in_queue)
$$;

create function pgque_amqp._release_rotation(in_queue text) returns void
language plpgsql as $$
begin
    update pgque.queue set queue_switch_time = pgque_amqp._resumed_time(queue_switch_time)
    where queue_name = in_queue and queue_switch_time > now() -- spares most queues the planning of the next
      and pgque_amqp._resumed_time(queue_switch_time) is not null;
end
$$;

create function pgque_amqp._unheld_streams() returns setof text
language sql stable as $$
    select pgque_name from pgque_amqp.stream join pgque.queue on queue_name = pgque_name
    where pgque_amqp._resumed_time(queue_switch_time) is null
      and pgque_name in (select * from pgque_amqp._own_queues())
$$;

-- It starts with the events that commit from now on. A server from before streams would load it as a
-- queue of another type. None can join once the schema is upgraded.
create function pgque_amqp._create_stream(in_queue text) returns void
language plpgsql as $$
declare
    streams_since constant integer := 9;
    older constant text :=
        (select string_agg(name, ', ') from pgque_amqp.node where schema_version < streams_since);
begin
    if older is not null then
        raise feature_not_supported using
            message = format('streams need every server to be upgraded, and these are not: %s', older);
    end if;
    insert into pgque_amqp.stream (pgque_name, unindexed)
    values (in_queue, pgque_amqp._unfinished(pg_current_snapshot()));
    perform pgque_amqp._hold_rotation(in_queue);
end
$$;

-- The chunk that has that offset, or else the last before it.
create function pgque_amqp._chunk_at(in_queue text, in_offset bigint) returns setof pgque_amqp.stream_chunk
language sql stable as $$
    select * from pgque_amqp.stream_chunk where pgque_name = in_queue and first_offset <= in_offset
    order by first_offset desc limit 1
$$;

-- That offset, or if it lies in a gap, the start of the next chunk.
create function pgque_amqp._past_gap(in_queue text, in_offset bigint) returns bigint
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
begin
    return coalesce(
        (select in_offset from pgque_amqp._chunk_at(in_queue, in_offset) where in_offset < first_offset + events),
        (select min(first_offset) from pgque_amqp.stream_chunk where pgque_name = in_queue and first_offset > in_offset),
        in_offset);
end
$$;

-- The start of the first chunk that is not older than `in_ms` and ends after `in_bytes`, or else the
-- stream's end. Both grow with the offset, so bisecting the primary key saves two indexes.
create function pgque_amqp._seek(s pgque_amqp.stream, in_ms bigint, in_bytes bigint) returns bigint
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
declare
    low bigint := s.first_offset;
    high bigint := s.next_offset;
    middle record;
begin
    while low < high loop
        select first_offset, events, last_ms >= in_ms and bytes_before + bytes > in_bytes as is_within
        into strict middle from pgque_amqp._chunk_at(s.pgque_name, (low + high) / 2);
        if middle.is_within then
            high := middle.first_offset;
        else
            low := greatest(middle.first_offset + middle.events, (low + high) / 2 + 1); -- a copy has gaps
        end if;
    end loop;
    return low;
end
$$;

-- As struct stream_bounds. `last` starts with the last transaction, as far as its last chunk has that.
create function pgque_amqp._stream_bounds(in_queue text)
returns table (first_offset bigint, next_offset bigint, bytes bigint, last_offset bigint, copied_offset bigint)
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
begin
    return query
    select s.first_offset, s.next_offset, s.added_bytes - s.freed_bytes,
           coalesce((select c.first_offset + array_position(c.txids, c.txids[c.events]) - 1
                     from pgque_amqp._chunk_at(in_queue, s.next_offset) c), s.next_offset),
           s.copied_offset
    from pgque_amqp.stream s where pgque_name = in_queue;
end
$$;

-- With the committed events that have no offset yet. Null for a queue that is no stream.
create function pgque_amqp._stream_depth(in_queue text) returns bigint
language plpgsql stable as $$
declare
    s pgque_amqp.stream;
    depth bigint;
begin
    select * into s from pgque_amqp.stream where pgque_name = in_queue;
    if found then
        execute format('select count(*) + $2 from %s where ev_owner is null', pgque_amqp._events_sql(in_queue))
        into depth using s.unindexed * pgque_amqp._finished(pg_current_snapshot()), s.next_offset - s.first_offset;
    end if;
    return depth;
end
$$;

-- The transactions that a stream has no need to look at. None for another queue.
create function pgque_amqp._indexed(in_queue text) returns int8multirange
language sql stable as $$
    select coalesce((select '{[0,)}' - unindexed from pgque_amqp.stream where pgque_name = in_queue), '{}')
$$;
