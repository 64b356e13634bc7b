-- Run by `pgque-amqp repair`, and by the commands that end with one.

-- name: check_repairable
do $$
begin
    if to_regnamespace('pgque_amqp') is null then
        raise object_not_in_prerequisite_state using
            message = format('database %I has no schema pgque_amqp', current_database()),
            hint = 'give --database the restored one, after the restore has ended';
    elsif (select count(*) from pg_constraint where connamespace = 'pgque_amqp'::regnamespace and contype = 'f') = 0 then
        raise object_not_in_prerequisite_state using
            message = format('the restore of database %I is not complete', current_database()),
            hint = 'wait for it to end, or restore it again';
    end if;
end
$$;

-- The extension has its foreign keys before the rows come, so a parallel restore may fail to load its
-- ticks or subscriptions, and go on. Someone may also have removed the latter, so that is only a warning.
-- name: check_pgq_rows
do $$
declare
    remedy constant text := 'if pg_restore reported errors, restore again without --jobs';
begin
    if not exists (select from pg_extension where extname = 'pgq') then
        return;
    elsif exists (select from pgq.queue) and not exists (select from pgq.tick) then
        raise object_not_in_prerequisite_state using message = 'the queues have no ticks', hint = remedy;
    elsif exists (select from pgq.queue join pgque_amqp.cursor on pgque_name = queue_name where mode <> 'sql-only')
          and not exists (select from pgq.subscription) then
        raise warning 'the queues have no subscriptions; %', remedy;
    end if;
end
$$;

-- A dump has no roles, and PgQue grants to these whenever it makes a queue.
-- name: add_missing_roles
do $$
declare
    missing constant text[] := array(
        select name from unnest('{pgque_reader,pgque_writer,pgque_admin}'::text[]) as name
        where to_regrole(name) is null
          and exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                      where n.nspname = 'pgque' and c.relname = 'queue' and c.relkind = 'r'));
    name text;
begin
    if missing = '{}' then
        return;
    end if;
    foreach name in array missing loop
        execute format('create role %I', name);
    end loop;
    grant pgque_reader, pgque_writer to pgque_admin;
    update pgque_amqp.server set functions_digest = null; -- so that our grants are made again
    raise warning 'this cluster lacked PgQue''s roles, so the restore could not grant them anything; '
                  'load PgQue again before other roles use it';
exception when insufficient_privilege then
    raise object_not_in_prerequisite_state using
        message = format('this cluster lacks PgQue''s roles %s', array_to_string(missing, ', ')),
        hint = 'create them as a role with CREATEROLE';
end
$$;

-- name: needs_repair
select not pgque_amqp._has_stamp('checked') or pgque_amqp._has_future_txids();

-- name: list_queues
select queue_name from pgque.queue where pgque_amqp._is_amqp_queue(queue_name) = ($1::bigint > 0)
order by queue_name;

-- name: queue_damage
select pgque_amqp._damage($1);

-- name: check_not_subscribed
do $$
declare
    name text := (
        select min(subname) from pg_subscription s
        join pg_subscription_rel on srsubid = s.oid join pg_class c on c.oid = srrelid
        where subenabled and subdbid = (select oid from pg_database where datname = current_database())
          and relnamespace = 'pgque_amqp'::regnamespace);
begin
    if name is not null then
        raise object_in_use using
            message = format('subscription %I still replicates into the queues', name),
            hint = 'stop the servers of the primary, let it catch up, and disable or drop it';
    end if;
end
$$;

-- name: repair_queue
select pgque_amqp._repair_queue($1, $2::bigint > 0);

-- name: set_awaited_txid
select set_config('pgque_amqp.awaited_txid', $1::bigint::text, false);

-- A transaction that writes nothing commits without waiting for the disk.
-- name: pass_awaited_txid
do $$
declare
    awaited constant bigint := current_setting('pgque_amqp.awaited_txid');
begin
    while pgque_amqp._own_txid() < awaited loop
        commit;
    end loop;
    for look in 1 .. 100 loop
        if pgque_amqp._xmin(pg_current_snapshot()) >= awaited then
            return;
        end if;
        perform pg_sleep(0.1);
    end loop;
    raise object_in_use using
        message = format('transaction %s of this cluster stays open', pg_snapshot_xmin(pg_current_snapshot())),
        hint = 'end it, and run this again';
end
$$;

-- The nodes are the other database's. A vhost that was running there stays so, and is started as after
-- a crash.
-- name: finish_repair
do $$
begin
    perform pgque_amqp._advance_shared_sequences();
    update pgque_amqp.server set known_txid = pgque_amqp._own_txid(), version = version + 1;
    delete from pgque_amqp.node;
    delete from pgque_amqp.key_claim; -- a transaction here would take those with its id for its own
    update pgque_amqp.clock_step set first_txid = 0 where first_txid > pgque_amqp._own_txid();
    perform pgque_amqp._set_stamp('checked');
end
$$;
