-- Durable queues and exchanges. Each change may be repeated, as it is after a lost connection.

create or replace function pgque_amqp.queue_name(vhost text, name text) returns text
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select q.pgque_name from pgque_amqp.queue q
    where q.vhost = convert_to(queue_name.vhost, 'UTF8')
      and q.name = convert_to(queue_name.name, 'UTF8')
$$;

-- A name as text, with each NUL shown as U+2400.
create or replace function pgque_amqp.to_text(name bytea) returns text
language plpgsql immutable strict as $$
begin
    return case
        when position(e'\\x00'::bytea in name) = 0 then convert_from(name, 'UTF8')
        else convert_from(
            decode(regexp_replace(regexp_replace(encode(name, 'hex'), '..', e'\\& ', 'g'),
                                  '00 ', 'e29080', 'g'), 'hex'), 'UTF8')
    end;
end
$$;

-- The same AMQP queue gets the same name again after a delete, and so keeps its SQL subscribers.
-- No client may choose a name that ends as the hashed ones do: it would adopt what another vhost's
-- deleted queue has left, such as its dead letters.
create function pgque_amqp._choose_name(in_vhost bytea, in_name bytea) returns text
language plpgsql as $$
declare
    longest constant integer := 57;
    stem text := pgque_amqp.to_text(in_name);
    chosen text;
    attempt integer := 0;
begin
    if in_vhost <> '/' then
        stem := pgque_amqp.to_text(in_vhost) || '/' || stem;
    elsif length(in_name) <= longest and position(e'\\x00'::bytea in in_name) = 0
          and stem collate "C" !~ '~[0-9a-f]{12}$' then
        chosen := stem;
    end if;
    while octet_length(stem) > longest - 13 loop
        stem := left(stem, -1);
    end loop;
    while chosen is null or exists (select from pgque_amqp.queue where pgque_name = chosen) loop
        chosen := stem || '~' || left(encode(sha256(
            int4send(attempt) || int4send(length(in_vhost)) || in_vhost || in_name), 'hex'), 12);
        attempt := attempt + 1;
    end loop;
    return chosen;
end
$$;

-- Has an event table and its children keep a row whole if it fits a page, compressed or not. By default
-- a body that is over 2 KB goes into TOAST, at a row and an index entry for each 2 KB. The other columns
-- must not go there in its place. Only the owner may do this, and it takes the strongest lock.
create function pgque_amqp._store_in_line(in_table regclass) returns void
language plpgsql as $$
declare
    changes constant text := (
        select string_agg(format('alter %I set storage main', attname), ', ')
        from pg_attribute join pg_class on pg_class.oid = attrelid
        where attrelid = in_table and attstorage = 'x' and not attisdropped and pg_has_role(relowner, 'usage'));
begin
    if changes is not null then
        execute format('alter table %s %s', in_table, changes);
    end if;
end
$$;

create function pgque_amqp._ensure_queue(in_queue text) returns void
language plpgsql as $$
begin
    -- Waits for a drop that is under way, and keeps a later one away.
    perform from pgque_amqp.created_queue where pgque_name = in_queue for update;
    if pgque.create_queue(in_queue) = 1 then
        perform pgque.set_queue_config(in_queue, 'rotation_period', '1 minute');
        perform pgque.set_queue_config(in_queue, 'ticker_max_count', '1');
        perform pgque_amqp._guard_tables(in_queue);
        perform pgque_amqp._store_in_line(queue_data_pfx) from pgque.queue where queue_name = in_queue;
        insert into pgque_amqp.created_queue
        select queue_name, queue_id,
               pgque_amqp._fingerprint(queue_data_pfx, array[queue_event_seq, queue_tick_seq]::regclass[])
        from pgque.queue where queue_name = in_queue
        on conflict (pgque_name) do update set pgque_id = excluded.pgque_id, fingerprint = excluded.fingerprint;
    elsif (select pgque_amqp._awaits_repair(queue_id) from pgque.queue where queue_name = in_queue) then
        raise object_not_in_prerequisite_state using message = format(
            'PgQue queue "%s" is from another cluster; run pgque-amqp repair with --all-queues', in_queue);
    end if;
end
$$;

-- What _set_mode does for mode `own` on a PgQue queue that has no subscription, in a tenth of the time.
-- Returns false, having done nothing, for any other queue, or if `amqp` needs a stand-in.
create function pgque_amqp._subscribe_first(in_queue text) returns boolean
language plpgsql as $$
declare
    id constant integer := (select queue_id from pgque.queue where queue_name = in_queue);
    owner integer;
begin
    if exists (select from pgque.subscription where sub_queue = id) or not pgque_amqp._try_lock_consumer('amqp') then
        return false;
    end if;
    insert into pgque.subscription (sub_id, sub_queue, sub_consumer, sub_last_tick)
    select nextval('pgque.subscription_sub_id_seq'), id, pgque_amqp._consumer_id('amqp'), tick_id
    from pgque_amqp._last_tick(id) on conflict do nothing returning sub_id into owner;
    update pgque_amqp.cursor
    set mode = 'own', has_changed_mode = true, owners = array[owner],
        claimed = pgque_amqp._unfinished(pg_current_snapshot())
    where pgque_name = in_queue and owner is not null;
    return found;
end
$$;

-- Likewise removes `amqp` if that is the queue's only subscription. The second look finds a worker that
-- was joining.
create function pgque_amqp._unsubscribe_last(in_queue text) returns boolean
language plpgsql as $$
declare
    id constant integer := (select queue_id from pgque.queue where queue_name = in_queue);
    amqp_id constant integer := (select co_id from pgque.consumer where co_name = 'amqp');
    owner integer;
begin
    select sub_id into owner from pgque.subscription
    where sub_queue = id and sub_consumer = amqp_id
      and not exists (select from pgque.subscription where sub_queue = id and sub_consumer <> amqp_id)
    for no key update;
    if not found or exists (select from pgque.subscription where sub_queue = id and sub_consumer <> amqp_id) then
        return false;
    end if;
    delete from pgque.retry_queue where ev_owner = owner;
    delete from pgque.subscription where sub_queue = id and sub_consumer = amqp_id;
    return true;
end
$$;

-- AMQP gets the events from now on, or from where a consumer `amqp` that exists already stands.
-- `in_mode` is 'stream' for a stream, whose cursor takes nothing. The setting `pgque_amqp.has_reused`
-- then tells whether it got a spare's tables; earlier releases expect no other column.
-- The result is not of the cursor's row type, which an upgrade may change while the call waits for it.
create function pgque_amqp._create_queue(
    in_vhost bytea, in_name bytea, in_auto_delete boolean, in_arguments bytea, in_mode text)
returns table (pgque_name text, uncounted int8multirange, suspect int8multirange, backlogs jsonb,
               pending bigint[], mode text, claimed int8multirange)
language plpgsql set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
declare
    chosen text;
    has_reused boolean := false;
begin
    select pgque_name into chosen from pgque_amqp.queue where vhost = in_vhost and name = in_name;
    if not found then
        chosen := pgque_amqp._choose_name(in_vhost, in_name);
        has_reused := pgque_amqp._reuse_spare(chosen);
        insert into pgque_amqp.queue (vhost, name, pgque_name, auto_delete, arguments)
        values (in_vhost, in_name, chosen, in_auto_delete, in_arguments);
        insert into pgque_amqp.cursor (pgque_name) values (chosen);
        perform pgque_amqp._ensure_queue(chosen) where not has_reused;
        if in_mode = 'stream' then
            perform pgque_amqp._create_stream(chosen);
        elsif (case in_mode when 'own' then not pgque_amqp._subscribe_first(chosen) else in_mode = 'shared' end) then
            perform pgque_amqp._set_mode(chosen, in_mode, 0);
        end if;
    else
        perform pgque_amqp._fold_changes(chosen);
    end if;
    perform set_config('pgque_amqp.has_reused', has_reused::text, true);
    return query select pgque_name, uncounted, suspect, backlogs, pending, mode, claimed
                 from pgque_amqp.cursor where pgque_name = chosen;
end
$$;

-- The PgQue queue itself is left to _drop_abandoned, since a drop can wait long for its locks. Until
-- then it is a spare.
create function pgque_amqp._delete_queue(in_vhost bytea, in_name bytea) returns void
language plpgsql set plan_cache_mode = force_generic_plan as $$
declare
    deleted text;
begin
    delete from pgque_amqp.binding
    where vhost = in_vhost and not to_exchange and destination = in_name;
    delete from pgque_amqp.queue where vhost = in_vhost and name = in_name
    returning pgque_name into deleted;
    if not pgque_amqp._unsubscribe_last(deleted) then
        perform pgque_amqp._leave_group(deleted, false);
        perform pgque_amqp._unsubscribe(deleted, 'amqp-held');
    end if;
    perform pgque_amqp._release_rotation(deleted);
    update pgque_amqp.created_queue set is_spare = true
    where pgque_name = deleted and fingerprint is not null
      and not exists (select from pgque.subscription where sub_queue = pgque_id);
end
$$;

create function pgque_amqp._delete_exchange(in_vhost bytea, in_name bytea) returns void
language sql as $$
    delete from pgque_amqp.binding where vhost = in_vhost and source = in_name;
    delete from pgque_amqp.binding where vhost = in_vhost and to_exchange and destination = in_name;
    delete from pgque_amqp.memory_route where vhost = in_vhost and exchange = in_name;
    delete from pgque_amqp.exchange where vhost = in_vhost and name = in_name;
$$;
