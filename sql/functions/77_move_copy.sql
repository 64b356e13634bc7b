-- What a move copies. The source spells out pairs of COPY statements, and the command pipes one into
-- the other. Text format bridges the engines' types for transaction ids.

-- Our tables that a move copies, each after those that it refers to. They come from the catalog, so a
-- new one moves with the rest.
create function pgque_amqp._moved_tables() returns table (relation regclass, name text, columns text[], depth integer)
language sql stable as $$
    with recursive placed (oid, depth) as (
        select oid, 0 from pg_class
        where relnamespace = 'pgque_amqp'::regnamespace and relkind = 'r'
          and relname not in ('node', 'stamp', 'move', 'move_queue', 'key_claim_0', 'key_claim_1')
        union all
        select conrelid, depth + 1 from placed
        join pg_constraint on contype = 'f' and confrelid = placed.oid and conrelid <> confrelid
        where connamespace = 'pgque_amqp'::regnamespace)
    select oid, relname,
           array(select quote_ident(attname) from pg_attribute
                 where attrelid = oid and attnum > 0 and not attisdropped and attgenerated = '' order by attnum),
           max(depth)
    from placed join pg_class using (oid) group by oid, relname order by 4, 2
$$;

-- Which rows of a table go with one vhost, or null if it stays in the main database. Without a vhost
-- it is all rows.
create function pgque_amqp._moved_rows(in_table text, in_vhost bytea) returns text
language plpgsql stable as $$
begin
    case
        when in_vhost is null or in_table = 'clock_step' then
            return 'true';
        when in_table in ('server', 'account', 'permission', 'topic_permission', 'policy', 'parameter',
                          'global_parameter') then
            return null;
        when in_table = 'key_rotation' then
            return format('exists (select from pgque_amqp.deduplication where vhost = %L)', in_vhost);
        when in_table in ('key_record_0', 'key_record_1') then
            return format('scope in (select unnest(array[id_scope, header_scope]) '
                          'from pgque_amqp.deduplication where vhost = %L)', in_vhost);
        when in_table = 'deduplication' then
            return format('vhost = %L', in_vhost);
        when in_table = 'pending_import' then
            return null;
        when in_table = 'receipt_rotation' then
            return 'true';
        when in_table = 'receipt_key' then
            return pgque_amqp._moved_rows('cursor', in_vhost);
        when in_table ~ '^receipt_[0-2]$' then
            return 'key_number in (select number from pgque_amqp.receipt_key where '
                   || pgque_amqp._moved_rows('cursor', in_vhost) || ')';
        when in_table = 'vhost' then
            return format('name = %L', in_vhost);
        when in_table in ('exchange', 'queue', 'binding', 'memory_route', 'delayed', 'recent_history') then
            return format('vhost = %L', in_vhost);
        when in_table in ('cursor', 'cursor_change', 'created_queue', 'delayed_retry', 'stream', 'stream_chunk',
                          'removed', 'request', 'finished') then
            return 'pgque_name in (select name from pgque_amqp.move_queue where side = ''source'')';
        else
            raise object_not_in_prerequisite_state using
                message = format('move cannot tell which rows of pgque_amqp.%I belong to a vhost', in_table),
                hint = 'if the table is your own, put it in another schema';
    end case;
end
$$;

create function pgque_amqp._count_rows(in_query text) returns bigint
language plpgsql stable as $$
declare
    total bigint;
begin
    execute format('select count(*) from (%s) as counted', in_query) into total;
    return total;
end
$$;

-- `in_query` runs in the source. `in_table` is the target's.
create function pgque_amqp._copy_pair(in_query text, in_table text, in_columns text)
returns table (copy_out text, copy_in text, expected bigint)
language sql stable as $$
    select format('copy (%s) to stdout', in_query), format('copy %s (%s) from stdin', in_table, in_columns),
           pgque_amqp._count_rows(in_query)
$$;

create function pgque_amqp._definition_copies()
returns table (what text, copy_out text, copy_in text, expected bigint)
language sql stable as $$
    select 'rows of ' || relation, pair.*
    from pgque_amqp._moved_tables(), array_to_string(columns, ', ') as listed,
         pgque_amqp._moved_rows(name, (pgque_amqp._move_of('source')).vhost) as condition,
         pgque_amqp._copy_pair(format('select %s from %s where %s', listed, relation,
                                      coalesce(condition, 'false')), relation::text, listed) as pair
    where condition is not null order by depth, name
$$;

-- For each kind of a queue's rows, the FROM and WHERE that give them.
create function pgque_amqp._queue_rows(in_engine text, in_interface text, in_name text)
returns table (kind text, source text)
language plpgsql set search_path = pg_catalog as $$
begin
    perform pgque_amqp._use_engine(in_engine);
    return query
    select part.* from queue, lateral (values
        ('events', format('%I.%s as part where true', in_engine, queue_data_pfx::regclass)),
        ('ticks', format('%I.tick as part where tick_queue = %s', in_engine, queue_id)),
        ('retries', format('%I.retry_queue as part where ev_queue = %s', in_engine, queue_id))) as part
    where queue_name = in_name
    union all
    select 'dead letters', format('%I.dead_letter as part where dl_queue_id = %s', in_interface, queue_id)
    from queue where queue_name = in_name and in_interface is not null;
end
$$;

create function pgque_amqp._queue_counts(in_side text, in_name text) returns jsonb
language sql as $$
    select '{"events": 0, "ticks": 0, "retries": 0, "dead letters": 0}' || coalesce(jsonb_object_agg(
        kind, pgque_amqp._count_rows('select from ' || source || case kind
            when 'retries' then ' and pgque_amqp._resumed_time(ev_retry_after) is not null' else '' end)), '{}')
    from pgque_amqp._move_of(in_side), pgque_amqp._queue_rows(engine, interface, in_name)
$$;

-- As they were before the suspension. PgQ stores no role, so it is derived as compat/10_schema.sql does.
create function pgque_amqp._suspended_subscriptions(in_queue_id integer) returns jsonb
language plpgsql set search_path = pg_catalog as $$
begin
    perform pgque_amqp._use_engine((pgque_amqp._move_of('source')).engine);
    return (select coalesce(jsonb_agg(item), '[]') from (
        select jsonb_build_object('sub_role', case
                   when count(*) over (partition by sub_id) = 1 then 'normal'
                   when strpos(name, '.') > 0 then 'coop_member' else 'coop_main' end)
               || to_jsonb(s) || jsonb_build_object('name', name, 'sub_batch', abs(sub_batch))
        from subscription s join consumer on co_id = sub_consumer, pgque_amqp._resumed_name(co_name) as name
        where sub_queue = in_queue_id and name is not null) as listed (item));
end
$$;

-- All that the target needs to make the queue, as one value.
create function pgque_amqp._describe_queue(in_name text) returns jsonb
language plpgsql set search_path = pg_catalog as $$
declare
    move constant pgque_amqp.move := pgque_amqp._move_of('source');
    settings jsonb := (select m.settings from pgque_amqp.move_queue m where side = 'source' and name = in_name);
    id constant integer := settings ->> 'queue_id';
    max_retries integer;
    letter_consumers jsonb;
begin
    perform pgque_amqp._use_engine(move.engine);
    if not exists (select from queue where queue_id = id) then
        raise object_not_in_prerequisite_state using
            message = format('PgQue queue "%s" was dropped from the source during the move', in_name),
            hint = 'run pgque-amqp move --undo on both databases, and begin again';
    end if;
    if move.interface is not null then
        execute format('select queue_max_retries from %I.queue where queue_id = $1', move.interface)
        into max_retries using id;
        execute format('select jsonb_object_agg(co_id, co_name) from consumer where co_id in '
                       '(select dl_consumer_id from %I.dead_letter where dl_queue_id = $1)', move.interface)
        into letter_consumers using id;
    end if;
    return jsonb_build_object(
        'name', in_name, 'settings', settings, 'max_retries', max_retries,
        'subscriptions', pgque_amqp._suspended_subscriptions(id),
        'letter_consumers', coalesce(letter_consumers, '{}'),
        'owners', array(select sub_id from subscription where sub_queue = id
                        union select ev_owner from retry_queue where ev_queue = id
                        union select unnest(owners) from pgque_amqp.cursor where pgque_name = in_name),
        'last_batches', array(select pg_sequence_last_value(name)
                              from pgque_amqp._batch_sequences(array[move.engine, move.interface])
                              where has_sequence_privilege(name, 'select, usage')),
        'counts', pgque_amqp._queue_counts('source', in_name));
end
$$;

-- The sequences that give out batch ids. The adapter has one of its own, far from PgQ's.
create function pgque_amqp._batch_sequences(in_schemas text[]) returns table (name regclass, start bigint)
language sql stable as $$
    select distinct seqrelid, seqstart
    from unnest(in_schemas) as schema join pg_sequence on seqrelid = to_regclass(schema || '.batch_id_seq')
$$;

-- Keeps this database from giving out a batch id that a reader of the source may still hold. False if
-- that takes a right which PgQ's administrators lack.
create function pgque_amqp._pass_batch_id(in_old bigint) returns boolean
language plpgsql strict as $$
declare
    nearest constant regclass := (
        select name from pgque_amqp._batch_sequences(array['pgque', pgque_amqp._engine_schema()])
        order by abs(in_old - start) limit 1);
begin
    if not has_sequence_privilege(nearest, 'update') then
        return false;
    end if;
    perform setval(nearest, in_old) where in_old > nextval(nearest);
    return true;
end
$$;

-- An open batch keeps its id where it can, so that its reader may ack it here.
create function pgque_amqp._import_batch_id(in_old bigint) returns bigint
language sql strict as $$
    select case when pgque_amqp._pass_batch_id(in_old)
                     and not exists (select from pgque.subscription where sub_batch in (in_old, -in_old))
                then in_old else nextval('pgque.batch_id_seq') end
$$;

create function pgque_amqp._import_subscriptions(in_queue_id integer, in_subscriptions jsonb, in_owners jsonb)
returns void
language plpgsql set search_path = pg_catalog as $$
declare
    item jsonb;
begin
    perform pgque_amqp._use_engine(pgque_amqp._engine_schema());
    for item in select * from jsonb_array_elements(in_subscriptions) loop
        insert into subscription select * from jsonb_populate_record(null::subscription, item || jsonb_build_object(
            'sub_id', in_owners -> (item ->> 'sub_id'), 'sub_queue', in_queue_id,
            'sub_consumer', pgque_amqp._consumer_id(item ->> 'name'),
            'sub_batch', pgque_amqp._import_batch_id((item ->> 'sub_batch')::bigint)));
    end loop;
end
$$;

create function pgque_amqp._import_settings(in_queue jsonb) returns void
language sql as $$
    update pgque.queue
    set (queue_rotation_period, queue_external_ticker, queue_disable_insert, queue_ticker_paused,
         queue_ticker_max_count, queue_ticker_max_lag, queue_ticker_idle_period, queue_extra_maint) = (
        select queue_rotation_period, queue_external_ticker, queue_disable_insert, queue_ticker_paused,
               queue_ticker_max_count, queue_ticker_max_lag, queue_ticker_idle_period, queue_extra_maint
        from jsonb_populate_record(null::pgque.queue, in_queue -> 'settings'))
    where queue_name = in_queue ->> 'name';
    select pgque.set_queue_config(in_queue ->> 'name', 'max_retries', in_queue ->> 'max_retries')
    where in_queue ->> 'max_retries' is not null;
$$;

-- Makes a described queue, with no ticks or events. Gives its place here, and the new ids by the old.
-- `nobody` is for the events of subscriptions that are gone.
create function pgque_amqp._import_queue(in_queue jsonb) returns jsonb
language plpgsql as $$
declare
    name constant text := in_queue ->> 'name';
    new_owners constant jsonb := (select coalesce(jsonb_object_agg(old, nextval('pgque.subscription_sub_id_seq')), '{}')
                                  from jsonb_array_elements_text(in_queue -> 'owners') as old);
    made record;
begin
    perform pgque_amqp._refuse_taken_name(name) where pgque.create_queue(name) = 0;
    select * into strict made from pgque.queue where queue_name = name;
    perform pgque_amqp._guard_tables(name) from pgque_amqp.cursor where pgque_name = name;
    delete from pgque.tick where tick_queue = made.queue_id;
    perform pgque_amqp._import_settings(in_queue);
    perform pgque_amqp._pass_batch_id(id::bigint) from jsonb_array_elements_text(in_queue -> 'last_batches') as id;
    perform pgque_amqp._import_subscriptions(made.queue_id, in_queue -> 'subscriptions', new_owners);
    update pgque_amqp.cursor
    set seen_id = 0, owners = array(select (new_owners ->> old::text)::integer from unnest(owners) as old)
    where pgque_name = name;
    -- With another id, it was dropped and then made by someone else.
    delete from pgque_amqp.created_queue
    where pgque_name = name and pgque_id <> (in_queue #>> '{settings,queue_id}')::integer;
    update pgque_amqp.created_queue set pgque_id = made.queue_id where pgque_name = name;
    return jsonb_build_object(
        'engine', pgque_amqp._engine_schema(), 'queue_id', made.queue_id,
        'events', made.queue_data_pfx || '_' || made.queue_cur_table,
        'owners', new_owners || '{"0": 0}', 'nobody', nextval('pgque.subscription_sub_id_seq'),
        'consumers', (select coalesce(jsonb_object_agg(key, pgque_amqp._consumer_id(value)), '{}')
                      from jsonb_each_text(in_queue -> 'letter_consumers')));
end
$$;

-- `in_place` is what _import_queue gave in the target.
create function pgque_amqp._queue_copies(in_name text, in_place jsonb)
returns table (what text, copy_out text, copy_in text, expected bigint)
language sql as $$
    select format('%s of queue %s', kind, in_name), pair.*
    from pgque_amqp._move_of('source'),
         pgque_amqp._queue_rows(engine, interface, in_name) join (
        select copied.* from
            concat('ev_id, ev_time, ev_txid, ev_retry, ev_type, ev_data, ',
                   'ev_extra1, ev_extra2, ev_extra3, ev_extra4') as event,
            format('case when ev_owner is not null then coalesce(%L::jsonb ->> ev_owner::text, %L) end',
                   in_place -> 'owners', in_place ->> 'nobody') as owner,
            jsonb_to_record(in_place) as place (engine text, queue_id text, events text, consumers jsonb),
            lateral (values
                ('events', events, event, 'ev_owner', owner, ''),
                ('ticks', place.engine || '.tick', 'tick_id, tick_time, tick_snapshot, tick_event_seq',
                 'tick_queue', queue_id, ''),
                ('retries', place.engine || '.retry_queue', event, 'ev_queue, ev_owner, ev_retry_after',
                 format('%s, %s, pgque_amqp._resumed_time(ev_retry_after)', queue_id, owner),
                 'and pgque_amqp._resumed_time(ev_retry_after) is not null'),
                ('dead letters', 'pgque.dead_letter', event || ', dl_time, dl_reason', 'dl_queue_id, dl_consumer_id',
                 format('%s, %L::jsonb ->> dl_consumer_id::text', queue_id, consumers), 'order by dl_id'))
            as copied (kind, target, verbatim, mapped, mapping, tail)) as copied using (kind),
        pgque_amqp._copy_pair(format('select %s, %s from %s %s', verbatim, mapping, source, tail),
                              target, verbatim || ', ' || mapped) as pair
$$;

create function pgque_amqp._check_counts(in_name text, in_source jsonb, in_target jsonb) returns void
language plpgsql as $$
begin
    if in_source is distinct from in_target then
        raise object_not_in_prerequisite_state using
            message = format('PgQue queue "%s" has %s in the source, but %s in the target',
                             in_name, in_source, in_target),
            hint = 'stop whatever writes to its tables, run pgque-amqp move --undo on the target, and begin again';
    end if;
end
$$;

-- Ends the transaction's work on a described queue, whose rows are now here.
create function pgque_amqp._finish_import(in_queue jsonb) returns void
language plpgsql as $$
declare
    imported constant text := in_queue ->> 'name';
begin
    insert into pgque_amqp.move_queue (side, name, counts) values ('target', imported, in_queue -> 'counts');
    perform pgque_amqp._suspend_queues('target', array[imported]);
    perform pgque_amqp._check_counts(imported, in_queue -> 'counts', pgque_amqp._queue_counts('target', imported));
end
$$;
