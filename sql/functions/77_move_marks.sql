-- The states of a move, in pgque_amqp.move, and what each of them refuses.

create function pgque_amqp._refuse(in_cause text, in_remedy text) returns void
language plpgsql as $$
begin
    raise object_not_in_prerequisite_state using message = in_cause, hint = in_remedy;
end
$$;

create function pgque_amqp._refuse_taken_name(in_queue text) returns void
language sql as $$
    select pgque_amqp._refuse(format('the target is in use: it has a PgQue queue "%s" already', in_queue),
                              'drop that queue, or choose another target')
$$;

-- Raises the error that says what a mark means, and the ways on from it.
create function pgque_amqp._refuse_marked(mark pgque_amqp.move) returns void
language plpgsql as $$
declare
    subject constant text := coalesce('vhost ' || pgque_amqp.to_text(mark.vhost), 'this database''s data');
    undo constant text := 'pgque-amqp move --undo with the --database or --data-dir of this one';
begin
    if mark.other_side = 'PgQue' then
        perform pgque_amqp._refuse(
            'the move from the adapter to PgQue is not finished',
            'load PgQue if that is not done, and run pgque-amqp move --database CONNINFO --to-pgque');
    elsif mark.side = 'target' then
        perform pgque_amqp._refuse(
            format('this database holds only part of a move from %s', mark.other_side),
            format('run that pgque-amqp move again to finish it, or empty it with %s', undo));
    elsif mark.state = 'copied' and mark.vhost is null then
        perform pgque_amqp._refuse(
            format('%s has moved to %s', subject, mark.other_side),
            format('use it there, or go back to the data as it was before the move with %s', undo));
    else
        perform pgque_amqp._refuse(
            format('%s is being moved to %s', subject, mark.other_side),
            'run that pgque-amqp move again to finish it'
                || case when mark.state = 'dropping' then '' else ', or give it up with ' || undo end);
    end if;
end
$$;

-- Refuses a server's start, or with `in_vhost` a publish from SQL, if the data is not all here.
create function pgque_amqp._check_not_moved(in_vhost bytea) returns void
language plpgsql as $$
begin
    perform pgque_amqp._refuse_marked(m) from pgque_amqp.move m
    where state <> 'done' and coalesce(vhost = in_vhost, true) order by side;
    if exists (select from pgque_amqp.vhost where name = in_vhost and database is not null) then
        raise undefined_object using
            message = format('vhost "%s" has a database of its own', pgque_amqp.to_text(in_vhost)),
            hint = 'publish there';
    end if;
end
$$;

-- The first of our tables with a row that a server's first start would not have left.
create function pgque_amqp._table_in_use() returns text
language sql stable as $$
    select relation::text from pgque_amqp._moved_tables()
    where pgque_amqp._count_rows(format('select from %s where not (%s) limit 1', relation, case name
        when 'server' then 'tenant is null'
        when 'vhost' then $sql$name = '/' and database is null$sql$
        when 'account' then $sql$name = 'guest'$sql$
        when 'global_parameter' then $sql$name = 'internal_cluster_id'$sql$
        when 'permission' then 'true'
        when 'memory_route' then 'true'
        when 'clock_step' then 'true'
        when 'key_rotation' then 'true'
        when 'key_record_0' then 'true'
        when 'key_record_1' then 'true'
        else 'false' end)) > 0
    order by name = 'queue' desc, depth, name limit 1
$$;

-- A target that is only claimed has got nothing yet, and so is free for any move.
create function pgque_amqp._claim_target(in_plan jsonb, in_source text) returns void
language sql as $$
    delete from pgque_amqp.move where side = 'target' and state in ('claimed', 'done');
    select pgque_amqp._refuse('the target is in use: it was the source of a move',
                              'choose another, or empty it with pgque-amqp uninstall')
    from pgque_amqp.move where side = 'source';
    select pgque_amqp._refuse(format('the target is in use: it holds part of another move, from %s', other_side),
                              'choose another, or empty it by running pgque-amqp move --undo on it')
    from pgque_amqp.move where side = 'target';
    select pgque_amqp._refuse(format('the target is in use: it has rows in %s', name),
                              'choose another, or empty it with pgque-amqp uninstall')
    from pgque_amqp._table_in_use() as name where name is not null;
    select pgque_amqp._refuse_taken_name(queue_name) from pgque.queue
    where queue_name in (select jsonb_array_elements_text((in_plan -> 'queues') || (in_plan -> 'amqp_queues')));
    delete from pgque_amqp.node;
    insert into pgque_amqp.move
    values ('target', (in_plan ->> 'id')::uuid, 'claimed', (in_plan ->> 'vhost')::bytea, in_source,
            pgque_amqp._engine_schema(), 'pgque');
$$;

-- The readers' transactions end first, so that none adds a member or a retry unseen.
create function pgque_amqp._suspend_source(in_queues text[]) returns void
language plpgsql set lock_timeout = '30s' as $$
begin
    execute format('lock table %1$I.subscription, %1$I.retry_queue in exclusive mode',
                   (pgque_amqp._move_of('source')).engine);
    insert into pgque_amqp.move_queue (side, name) select 'source', unnest(in_queues) on conflict do nothing;
    perform pgque_amqp._suspend_queues('source', in_queues);
    -- A server that was cut off, and comes back, must then join anew.
    delete from pgque_amqp.node;
exception when lock_not_available then
    raise object_in_use using
        message = 'a transaction in the source that reads or ticks the queues stays open',
        hint = 'end it, and run this command again';
end
$$;

create function pgque_amqp._mark_source(in_plan jsonb, in_target text) returns void
language sql as $$
    insert into pgque_amqp.move
    values ('source', (in_plan ->> 'id')::uuid, 'copying', (in_plan ->> 'vhost')::bytea, in_target,
            pgque_amqp._engine_schema(), 'pgque')
    on conflict (side) do update set id = excluded.id, other_side = excluded.other_side;
    select pgque_amqp._suspend_source(array(select jsonb_array_elements_text(in_plan -> 'queues')));
$$;

create function pgque_amqp._delete_moved_rows(in_vhost bytea, in_kept text[]) returns void
language plpgsql as $$
declare
    statement text;
begin
    for statement in
        select format('delete from %s where %s', relation, condition)
        from pgque_amqp._moved_tables(), pgque_amqp._moved_rows(name, in_vhost) as condition
        where condition is not null and name <> all (in_kept) order by depth desc
    loop
        execute statement;
    end loop;
end
$$;

-- Makes room for the source's definitions, which come in the same transaction.
create function pgque_amqp._begin_filling() returns void
language sql as $$
    select pgque_amqp._delete_moved_rows(null, case when vhost is null then '{}' else '{server}' end::text[])
    from pgque_amqp._move_of('target');
    update pgque_amqp.move set state = 'filling' where side = 'target';
$$;

-- A queue that we made, and that was gone from the source, must not be taken for one with its id here.
create function pgque_amqp._open_target() returns void
language sql as $$
    delete from pgque_amqp.created_queue
    where (pgque_name, pgque_id) not in (select queue_name, queue_id from pgque.queue);
    select pgque_amqp._resume_queues('target');
    update pgque_amqp.move set state = 'done' where side = 'target';
$$;

-- The main database keeps only the queues' tables of a vhost that has left it, until they are dropped.
-- Rows that all vhosts share were copied, and stay too.
create function pgque_amqp._release_vhost() returns void
language sql as $$
    select pgque_amqp._delete_moved_rows(vhost, '{vhost,clock_step,key_rotation,receipt_rotation}')
    from pgque_amqp._move_of('source');
    update pgque_amqp.move set state = 'dropping' where side = 'source';
$$;

create function pgque_amqp._unmark(in_side text) returns void
language sql as $$
    select pgque_amqp._resume_queues(in_side);
    delete from pgque_amqp.move where side = in_side;
$$;

-- Leaves an unfinished target, whose queues are dropped, with nothing of the source's. Its one vhost,
-- user and permission are those of sql/migrations/001_catalog.sql.
create function pgque_amqp._empty_target() returns void
language plpgsql as $$
begin
    if (pgque_amqp._move_of('target')).state = 'filling' then
        perform pgque_amqp._delete_moved_rows(null, '{server}');
        update pgque_amqp.server
        set secret = default, default_cluster_name = default, tenant = null, last_node = 0, known_txid = 0;
        insert into pgque_amqp.vhost (name, description) values ('/', 'Default virtual host');
        insert into pgque_amqp.account (name, password_hash, hashing_algorithm, tags)
        select 'guest', encode(salt || sha256(salt || 'guest'::bytea), 'base64'),
               'rabbit_password_hashing_sha256', '["administrator"]'
        from substring(uuid_send(gen_random_uuid()) for 4) as salt;
        insert into pgque_amqp.permission values ('/', 'guest', '.*', '.*', '.*');
    end if;
    perform pgque_amqp._unmark('target');
end
$$;
