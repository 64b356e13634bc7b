-- Creating and dropping a PgQue queue's tables costs many times what emptying and renaming them does.
-- So a declare takes those of a deleted queue that maintenance has not yet dropped. The new queue has
-- a row, an id and table names of its own: whoever still knows the old ones fails as after a drop.

-- A hash of all that the catalogs say of a queue's tables and sequences, but for their names, and of what
-- decides how new ones are made. The file and `reltuples` betray a rotation, and an ANALYZE, which keeps
-- samples of the events. Null if we may not rename them, or a replica follows them by name.
create function pgque_amqp._fingerprint(in_parent regclass, in_sequences regclass[]) returns bytea
language plpgsql stable set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    tables constant oid[] := in_parent::oid || array(select inhrelid from pg_inherits where inhparent = in_parent);
    named constant oid[] := tables || in_sequences::oid[];
    parts constant oid[] := named
        || array(select indexrelid from pg_index where indrelid = any (tables))
        || array(select reltoastrelid from pg_class where oid = any (tables));
    template constant oid := (select min(inhparent) from pg_inherits where inhrelid = in_parent);
begin
    if not (select pg_has_role(relowner, 'usage') from pg_class where oid = in_parent)
       or exists (select from pg_publication where puballtables) then
        return null;
    elsif exists (select from pg_publication) then
        if exists (select from pg_publication, pg_get_publication_tables(pubname::text) as published
                   where published.relid = any (tables)) then
            return null;
        end if;
    end if;
    return sha256(textsend(concat_ws(
        ' ',
        array(select (oid, relowner, relacl, reloptions, reltablespace, relpersistence, relreplident,
                      relrowsecurity, relforcerowsecurity, relkind = 'r' and reltuples >= 0,
                      case relkind when 'r' then relfilenode end)
              from pg_class where oid = any (parts || template) order by oid),
        array(select objid from pg_depend
              where refclassid = 'pg_class'::regclass and refobjid = any (named) order by 1),
        array(select refobjid from pg_depend
              where classid = 'pg_class'::regclass and objid = any (tables) order by 1),
        array(select xmin from pg_attribute where attrelid = any (tables) order by attrelid, attnum),
        array(select xmin from pg_trigger where tgrelid = any (tables) order by oid),
        array(select xmin from pg_index where indrelid = any (tables) order by indexrelid),
        array(select s from pg_sequence s where seqrelid = any (in_sequences::oid[]) order by seqrelid),
        array(select xmin from pg_description where objoid = any (parts)),
        array(select xmin from pg_seclabel where objoid = any (named)),
        array(select xmin from pg_default_acl order by oid),
        array(select xmin from pg_event_trigger order by oid),
        (select functions_digest from pgque_amqp.server))));
end
$$;

-- Renames a queue's tables, indexes and sequences from one `queue_data_pfx` to another, and starts the
-- sequences again. Unlike setval(), that is undone with the transaction.
create function pgque_amqp._rename_tables(in_old text, in_new text, in_tables integer) returns void
language plpgsql as $$
declare
    new_stem constant text := split_part(in_new, '.', 2);
begin
    execute format('alter table %s rename to %s', in_old, new_stem);
    for number in 0 .. in_tables - 1 loop
        execute format('alter table %1$s_%3$s rename to %2$s_%3$s; '
                       'alter index %1$s_%3$s_txid_idx rename to %2$s_%3$s_txid_idx', in_old, new_stem, number);
    end loop;
    execute format('alter sequence %1$s_id_seq restart; alter sequence %1$s_id_seq rename to %2$s_id_seq; '
                   'alter sequence %1$s_tick_seq restart; alter sequence %1$s_tick_seq rename to %2$s_tick_seq',
                   in_old, new_stem);
end
$$;

-- Deletes a queue's rows in the engine's tables. A subscription or a retry makes it fail, by its foreign key.
create function pgque_amqp._delete_queue_rows(in_queue_id integer) returns void
language plpgsql as $$
begin
    delete from pgque.dead_letter where dl_queue_id = in_queue_id;
    delete from pgque.tick where tick_queue = in_queue_id;
    delete from pgque.queue where queue_id = in_queue_id;
end
$$;

-- A queue's row, as pgque.create_queue() and _ensure_queue leave it.
create function pgque_amqp._add_queue_row(in_queue text, in_engine text) returns record
language plpgsql as $$
declare
    id constant integer := nextval(in_engine || '.queue_queue_id_seq');
    stem constant text := in_engine || '.event_' || id;
    added record;
begin
    insert into pgque.queue (queue_id, queue_name, queue_data_pfx, queue_event_seq, queue_tick_seq,
                             queue_rotation_period, queue_ticker_max_count)
    values (id, in_queue, stem, stem || '_id_seq', stem || '_tick_seq', '1 minute', 1) returning * into added;
    return added;
end
$$;

-- Makes PgQue queue `in_queue` of the spare's tables, or changes nothing and returns false. The events are
-- deleted, since TRUNCATE costs as much as new tables. Their dead rows count towards the size.
create function pgque_amqp._take_tables(in_spare pgque_amqp.created_queue, in_queue text) returns boolean
language plpgsql set lock_timeout = '5ms' as $$
declare
    most_bytes constant integer := 256 * 1024;
    old record;
    new record;
    used regclass[];
    used_bytes bigint;
begin
    select * into strict old from pgque.queue where queue_id = in_spare.pgque_id for update;
    execute format('lock table %s', old.queue_data_pfx);
    select array_agg(inhrelid), sum(pg_total_relation_size(inhrelid)) into used, used_bytes
    from pg_inherits where inhparent = old.queue_data_pfx::regclass and pg_relation_size(inhrelid) > 0;
    if old.queue_name <> in_spare.pgque_name or old.queue_max_retries is not null or used_bytes > most_bytes then
        raise object_not_in_prerequisite_state;
    end if;
    perform pgque_amqp._delete_queue_rows(old.queue_id);
    new := pgque_amqp._add_queue_row(in_queue, split_part(old.queue_data_pfx, '.', 1));
    perform pgque_amqp._rename_tables(old.queue_data_pfx, new.queue_data_pfx, old.queue_ntables);
    -- Only now, as no lock keeps a GRANT away.
    if new.queue_ntables <> old.queue_ntables or in_spare.fingerprint is distinct from pgque_amqp._fingerprint(
           new.queue_data_pfx, array[new.queue_event_seq, new.queue_tick_seq]::regclass[]) then
        raise object_not_in_prerequisite_state;
    end if;
    for number in 1 .. coalesce(cardinality(used), 0) loop
        execute format('delete from %s', used[number]);
    end loop;
    perform pgque.ticker(in_queue);
    delete from pgque_amqp.created_queue where pgque_name in (in_spare.pgque_name, in_queue);
    insert into pgque_amqp.created_queue values (in_queue, new.queue_id, in_spare.fingerprint);
    return true;
exception when others then -- whatever is in use, altered or forbidden, new tables will do
    return false;
end
$$;

-- Leaves the queue to maintenance if the drop would have to wait, or is refused.
create function pgque_amqp._try_drop(in_queue text) returns void
language plpgsql set lock_timeout = '5ms' as $$
begin
    perform pgque_amqp._drop_abandoned(in_queue) where not pgque_amqp._is_being_dumped();
exception when others then
end
$$;

-- Makes PgQue queue `in_queue` of a spare, if it does not exist or is one itself. Each is tried once.
-- A deleted queue of that name that has subscribers stays as it is, for the new AMQP queue to go on with.
create function pgque_amqp._reuse_spare(in_queue text) returns boolean
language plpgsql as $$
declare
    spare pgque_amqp.created_queue;
begin
    select * into spare from pgque_amqp.created_queue where pgque_name = in_queue for update;
    if not found and not exists (select from pgque.queue where queue_name = in_queue) then
        select * into spare from pgque_amqp.created_queue where is_spare limit 1 for update skip locked;
    end if;
    if spare.pgque_name is null then
        return false;
    end if;
    if spare.is_spare and not pgque_amqp._is_being_dumped()
       and not exists (select from pgque_amqp.queue where pgque_name = spare.pgque_name) then
        if pgque_amqp._take_tables(spare, in_queue) then
            return true;
        end if;
    end if;
    update pgque_amqp.created_queue set is_spare = false where pgque_name = spare.pgque_name;
    perform pgque_amqp._try_drop(in_queue) where spare.pgque_name = in_queue;
    return false;
end
$$;
