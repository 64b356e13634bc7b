-- Where a queue's messages are, by its saved cursor. A *source* is a JSON object:
--
--   kind    `loaded` (the cursor's `pending`), `returned` (the part of that which a quorum queue delivers
--           first), `events`, `mixed` (a quorum queue's `high` and `low` sources in turn), `stream`,
--           `delayed` (pgque_amqp.delayed_retry), `retries` (PgQue's) or `done` (see _with_done)
--   level   the priority that it is for, or null for all
--
-- One of `events` also has `txids`, and may have a `state`, an id `after` which it starts, and a `cut`.
-- A *place* is a message's `kind`, `level`, `txid` and `id`, and what else its source needs to go on after it.

-- The lowest and highest priority. It must agree with src/broker/queue/settings.c and quorum.c.
create function pgque_amqp._levels(in_queue text) returns bigint[]
language plpgsql stable as $$
declare
    arguments constant jsonb := (select pgque_amqp.decode_table(q.arguments) from pgque_amqp.queue q
                                 where pgque_name = in_queue);
begin
    return case when arguments ->> 'x-queue-type' = 'quorum' then '{4,5}'
                when jsonb_typeof(arguments -> 'x-max-priority') = 'number'
                then array[0, least(greatest((arguments ->> 'x-max-priority')::numeric, 1), 255)::bigint]
                else '{0,0}' end;
end
$$;

-- Whether what the cursor says of deliveries still holds. Takes no lock, as _is_alive would.
create function pgque_amqp._is_served(in_queue text) returns boolean
language sql stable as $$
    select exists (
        select from pgque_amqp.queue q join pgque_amqp.vhost v on v.name = q.vhost, pg_locks l
        where q.pgque_name = in_queue and v.running and l.locktype = 'advisory' and l.granted and l.objsubid = 2
          and l.classid = pgque_amqp._lock('work')::oid and l.objid = v.owner::oid
          and l.database = (select oid from pg_database where datname = current_database()))
$$;

create function pgque_amqp._events_source(in_level integer, in_txids int8multirange, in_more jsonb) returns jsonb
language sql stable as $$
    select case when isempty(txids) or txids is null then '[]' else jsonb_build_array(
        jsonb_build_object('kind', 'events', 'level', in_level, 'txids', txids) || in_more) end
    from (select in_txids * pgque_amqp._finished(pg_current_snapshot())) as finished (txids)
$$;

-- One priority's sources. `in_uncounted` is added to what its backlog has yet to read, and `in_left_out` is
-- taken away.
create function pgque_amqp._level_sources(
    c pgque_amqp.cursor, in_level integer, in_has_loaded boolean, in_uncounted int8multirange, in_left_out int8multirange)
returns jsonb
language sql stable as $$
    select case when in_has_loaded then jsonb_build_array(jsonb_build_object('kind', 'loaded', 'level', in_level))
                else '[]' end
        || pgque_amqp._events_source(in_level, (backlog ->> 'slice')::int8multirange,
                                     jsonb_build_object('after', backlog -> 'after'))
        || pgque_amqp._events_source(
               in_level, coalesce((backlog ->> 'unread')::int8multirange, '{}') + in_uncounted - in_left_out,
               '{"cut": 8192}')
    from jsonb_path_query_first(c.backlogs, '$[*] ? (@.level == $level)', jsonb_build_object('level', in_level)) as backlog
$$;

-- The cursor's sources, by priority. To learn the priorities of many uncounted events would take a search
-- of them all, so those come last, as they do while a server counts them.
create function pgque_amqp._cursor_sources(c pgque_amqp.cursor, in_levels bigint[], in_is_served boolean) returns jsonb
language plpgsql stable as $$
declare
    uncounted constant int8multirange := (c.uncounted + c.claimed) * pgque_amqp._finished(pg_current_snapshot());
    unsorted constant int8multirange :=
        case when in_levels[2] = 0 or pgque_amqp._is_small(c.pgque_name, uncounted) then '{}' else uncounted end;
    new_levels constant integer[] := case when in_levels[2] = 0 then '{0}' else
        array(select level from pgque_amqp._count(c.pgque_name, uncounted - unsorted, in_levels)) end;
    loaded_levels constant integer[] := case when in_levels[2] = 0 then '{0}' else
        array(select distinct run[5] from pgque_amqp._runs(c.pgque_name)
              where not (in_levels[1] > 0 and in_is_served and run[7] > 1)) end;
    by_level jsonb[];
    sources jsonb := '[]';
begin
    by_level := array(
        select pgque_amqp._level_sources(c, level, level = any (loaded_levels),
                                         case when level = any (new_levels) then uncounted else '{}' end, unsorted)
        from (select unnest(new_levels || loaded_levels)
              union select (backlog ->> 'level')::integer from jsonb_array_elements(c.backlogs) as backlog) as used (level)
        order by level desc);
    if in_levels[1] > 0 then
        sources := '[{"kind": "returned"}]';
    end if;
    if in_levels[1] > 0 and cardinality(by_level) = 2 then
        sources := sources || jsonb_build_object('kind', 'mixed', 'high', by_level[1], 'low', by_level[2],
                                                 'departures', c.departures);
    else
        sources := sources || jsonb_path_query_array(to_jsonb(by_level), '$[*][*]');
    end if;
    return sources || pgque_amqp._events_source(null, unsorted, '{"cut": 8192}');
end
$$;

-- The workers' open batches, and then what the group has not handed out, a batch at a time.
create function pgque_amqp._group_sources(in_queue text) returns jsonb
language sql stable as $$
    select pgque_amqp._events_source(
               null, pgque_amqp._union(array_agg(pgque_amqp._between(queue_id, tick_id, next_tick_id))
                                       filter (where batch_id is not null)),
               '{"cut": 1, "state": "unacked"}')
        || pgque_amqp._events_source(
               null, pgque_amqp._union(array_agg(pgque_amqp._between(queue_id, coalesce(next_tick_id, tick_id), null))
                                       filter (where member is null)),
               '{"cut": 1}')
    from pgque_amqp._group(in_queue)
$$;

-- What the functions that read sources need to know of the queue, and its `sources` in order of delivery.
create function pgque_amqp._listing(in_queue text) returns jsonb
language plpgsql stable as $$
declare
    levels constant bigint[] := pgque_amqp._levels(in_queue);
    unindexed constant int8multirange := (select s.unindexed from pgque_amqp.stream s where pgque_name = in_queue);
    is_served constant boolean := pgque_amqp._is_served(in_queue);
    c pgque_amqp.cursor;
begin
    select * into c from pgque_amqp.cursor where pgque_name = in_queue;
    if not found or pgque_amqp._parent_table(in_queue) is null then
        raise undefined_object using message = format('no durable queue has the PgQue name "%s"', in_queue);
    end if;
    c.departures := case when is_served then c.departures else 0 end;
    return jsonb_build_object('queue', in_queue, 'levels', levels::text, 'is_served', is_served, 'sources', case
        when unindexed is not null then '[{"kind": "stream"}]' || pgque_amqp._events_source(null, unindexed, '{"cut": 1}')
        else pgque_amqp._cursor_sources(c, levels, is_served)
             || case when c.mode = 'own' then '[]' else pgque_amqp._group_sources(in_queue) end
             || '[{"kind": "delayed"}, {"kind": "retries"}]' end);
end
$$;

-- The runs of a source of kind `loaded` or `returned`. `rank` orders the messages, and is that of the first.
create function pgque_amqp._loaded_runs(in_listing jsonb, in_source jsonb)
returns table (rank bigint, txid bigint, first_id bigint, count bigint, level integer, deliveries integer, state text)
language sql stable as $$
    select (sum(run[3]) over (order by flags >> 2, place) - run[3])::bigint, run[1], run[2], run[3], run[5]::integer,
           run[6]::integer, case when flags & 2 > 0 then 'unacked' else 'ready' end
    from pgque_amqp._runs(in_listing ->> 'queue'),
         lateral (select case when (in_listing -> 'is_served')::boolean then run[7] else 0 end) as run_flags (flags)
    where case when (in_listing ->> 'levels') not like '{0,%' and flags > 1 then in_source ->> 'kind' = 'returned'
               else run[5] = (in_source ->> 'level')::bigint end
$$;

-- With those of a `mixed` source in its stead.
create function pgque_amqp._plain_sources(in_sources jsonb) returns table (source jsonb, number bigint)
language sql immutable as $$
    select plain, row_number() over (order by outer_number, inner_number)
    from jsonb_array_elements(in_sources) with ordinality as o (source, outer_number),
         jsonb_array_elements(coalesce((source -> 'high') || (source -> 'low'), jsonb_build_array(source)))
         with ordinality as i (plain, inner_number)
$$;

-- The transactions whose events any of the sources may have.
create function pgque_amqp._txids_of_sources(in_sources jsonb) returns int8multirange
language sql immutable as $$
    select pgque_amqp._union(array(
        select (source ->> 'txids')::int8multirange from pgque_amqp._plain_sources(in_sources)))
$$;

-- Whether a source of kind `events` has the event.
create function pgque_amqp._source_has(in_source jsonb, in_level integer, in_txid bigint, in_id bigint) returns boolean
language sql stable as $$
    select in_txid <@ (in_source ->> 'txids')::int8multirange
       and coalesce(in_level = (in_source ->> 'level')::integer, true)
       and coalesce(in_id > (in_source ->> 'after')::bigint, true)
$$;
