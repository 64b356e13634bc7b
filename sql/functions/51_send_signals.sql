-- Send signals: a few sequences that tell the watcher in which queues anything was inserted.

-- Immutable, so that the names are looked up once for each plan.
create function pgque_amqp._signal_sequences() returns regclass[]
language sql immutable as $$
    select array(select format('pgque_amqp.send_signal_%s', signal)::regclass from generate_series(0, 15) as signal)
$$;

create function pgque_amqp._signal_number(in_queue_id integer) returns integer
language sql immutable as $$
    select in_queue_id % cardinality(pgque_amqp._signal_sequences())
$$;

create function pgque_amqp._signal_sequence(in_queue_id integer) returns regclass
language sql immutable as $$
    select (pgque_amqp._signal_sequences())[pgque_amqp._signal_number(in_queue_id) + 1]
$$;

-- The trigger's condition does its work and never holds, since a function would be compiled for each
-- table in each sender's backend. Triggers depend on this one, so it is replaced and never dropped.
create or replace function pgque_amqp.never_called() returns trigger
language plpgsql as 'begin return null; end';

-- The number of the queue's signal. If it has none: -2 if we may give it one, and otherwise -1.
create function pgque_amqp._signal_of(in_queue text) returns integer
language plpgsql stable as $$
begin
    return coalesce((
        select case when (select count(*) from pg_inherits join pg_trigger on tgrelid = inhrelid
                          where inhparent = to_regclass(queue_data_pfx) and tgname = 'pgque_amqp_signal'
                            and tgenabled in ('O', 'A') and exists (
                                select from pg_depend
                                where classid = 'pg_trigger'::regclass and objid = pg_trigger.oid
                                  and refobjid = pgque_amqp._signal_sequence(queue_id))) = queue_ntables
                    then pgque_amqp._signal_number(queue_id)
                    when (select pgque_id from pgque_amqp.created_queue where pgque_name = in_queue) = queue_id
                         and has_table_privilege(to_regclass(queue_data_pfx || '_0'), 'trigger')
                    then -2 end
        from pgque.queue where queue_name = in_queue), -1);
end
$$;

-- The trigger comes after the statement, and so after the events' ids are drawn. It fails no sender
-- that has lost the right to the sequence. A queue that is in use is passed over, since waiting would
-- hold up all later senders.
create function pgque_amqp._add_signal(in_queue text) returns void
language plpgsql as $$
declare
    lacking record;
begin
    for lacking in
        select inhrelid::regclass as name, pgque_amqp._signal_sequence(queue_id) as sequence
        from pgque.queue join pg_inherits on inhparent = to_regclass(queue_data_pfx)
        where queue_name = in_queue and pgque_amqp._signal_of(in_queue) = -2
          and not exists (select from pg_trigger where tgrelid = inhrelid and tgname = 'pgque_amqp_signal')
    loop
        execute format('lock table %s in share row exclusive mode nowait', lacking.name);
        execute format($sql$
            create trigger pgque_amqp_signal after insert on %s
            when (case when has_sequence_privilege(%2$L::regclass, 'usage') then nextval(%2$L) is null end)
            execute function pgque_amqp.never_called()
        $sql$, lacking.name, lacking.sequence);
    end loop;
exception when lock_not_available or undefined_table then
end
$$;

-- The next id of a hand-over, or -1 if a request is open, and then the signals' values. Empty if any
-- of that is locked.
create function pgque_amqp._signals() returns bigint[]
language plpgsql as $$
begin
    return case when exists (select from pgque_amqp.request where outcome is null) then -1
                else coalesce(pg_sequence_last_value('pgque_amqp.hand_over_id'), 0) + 1 end
           || array(select coalesce(pg_sequence_last_value(sequence), 0)
                    from unnest(pgque_amqp._signal_sequences()) as sequence);
exception when others then
    return '{}';
end
$$;

-- Returns when what _signals() gives no longer adds up to `in_sum`, or after `in_timeout_ms`. An open
-- request does not end it. Looking from in here costs a fraction of a poll.
create function pgque_amqp._await_signals(in_sum bigint, in_timeout_ms bigint) returns void
language plpgsql as $$
declare
    sequences constant regclass[] := pgque_amqp._signal_sequences() || 'pgque_amqp.hand_over_id'::regclass;
begin
    for look in 1 .. in_timeout_ms / 15 loop
        exit when (select 1 + coalesce(sum(pg_sequence_last_value(sequence)), 0) from unnest(sequences) as sequence)
                  <> in_sum or pg_sleep(0.015) is null;
    end loop;
exception when others then -- one is locked, which _signals() reports
end
$$;
