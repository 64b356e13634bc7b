-- Frees the records of keys. Once the dead ones of both tables outnumber the live ones of the previous table
-- three to one, those are copied forward, a few blocks at a time. Then it is emptied, and becomes current.

-- Whether a record still makes a duplicate of anything.
create function pgque_amqp._key_is_live(in_record pgque_amqp.key_record, in_side smallint, in_now bigint)
returns boolean
language plpgsql stable as $$
begin
    return not exists (select from pgque_amqp.key_record
                       where scope = in_record.scope and key = in_record.key
                         and (side = in_side, turn) > (in_record.side = in_side, in_record.turn))
           and (in_record.number is null
                or pgque_amqp._last_key_number(in_record.scope) - in_record.number < in_record.kept);
end
$$;

-- A condition on the record `r`, given the current side as $1 and the time as $2.
create function pgque_amqp._key_is_live_sql() returns text
language sql immutable as $$
    select $sql$
        case when r.expires_ms > $2
                  and r.scope in (select unnest(array[id_scope, header_scope]) from pgque_amqp.deduplication)
             then pgque_amqp._key_is_live(r::pgque_amqp.key_record, $1, $2) else false end
    $sql$
$$;

create function pgque_amqp._key_blocks(in_side integer) returns bigint
language sql as $$
    select pg_relation_size('pgque_amqp.key_record_' || in_side) / current_setting('block_size')::bigint
$$;

-- Estimated from about 16 blocks.
create function pgque_amqp._count_keys(in_table_side integer, in_side smallint, out live float8, out dead float8)
language plpgsql as $$
declare
    share constant float8 := least(1, 16.0 / greatest(pgque_amqp._key_blocks(in_table_side), 1));
begin
    execute format($sql$
        select count(*) filter (where is_live) / $3, count(*) filter (where not is_live) / $3
        from (select %s as is_live from pgque_amqp.key_record_%s r tablesample system (100 * $3) offset 0) as sample
    $sql$, pgque_amqp._key_is_live_sql(), in_table_side)
    into live, dead using in_side, pgque_amqp._key_time(), share;
end
$$;

create function pgque_amqp._keys_are_due() returns boolean
language plpgsql as $$
begin
    return exists (select from pgque_amqp.key_rotation
                   where copied_blocks is not null
                      or now() not between checked_at and checked_at + interval '5 s'
                         and pgque_amqp._key_blocks(0) + pgque_amqp._key_blocks(1) > 0)
           and not pgque_amqp._is_being_dumped()
           and not exists (select from pgque_amqp.move where side = 'source' or state <> 'done');
end
$$;

-- Claims that an open transaction holds stay until the next time.
create function pgque_amqp._empty_claims(in_side integer) returns void
language plpgsql as $$
begin
    execute format('lock table pgque_amqp.key_claim_%1$s nowait; truncate pgque_amqp.key_claim_%1$s', in_side);
exception when lock_not_available then
end
$$;

-- Leaves all as it is if the table is in use.
create function pgque_amqp._switch_key_side(in_previous integer) returns void
language plpgsql as $$
begin
    execute format('lock table pgque_amqp.key_record_%s in share update exclusive mode nowait', in_previous);
    perform pg_advisory_xact_lock(pgque_amqp._lock('keys'), 0);
    execute format('lock table pgque_amqp.key_record_%1$s nowait; truncate pgque_amqp.key_record_%1$s', in_previous);
    perform pgque_amqp._empty_claims(in_previous);
    update pgque_amqp.key_rotation set side = in_previous, copied_blocks = null, checked_at = now();
exception when lock_not_available then
    update pgque_amqp.key_rotation set copied_blocks = null, checked_at = now();
end
$$;

-- One step.
create function pgque_amqp._rotate_keys() returns void
language plpgsql set jit = off as $$
declare
    step_blocks constant integer := 512;
    state pgque_amqp.key_rotation;
    previous integer;
begin
    if not pg_try_advisory_xact_lock(pgque_amqp._lock('keys'), 1) or not pgque_amqp._keys_are_due() then
        return;
    end if;
    select * into state from pgque_amqp.key_rotation;
    previous := 1 - state.side;
    if state.copied_blocks is null then
        update pgque_amqp.key_rotation
        set checked_at = now(),
            copied_blocks = case when older.dead + newer.dead > 3 * older.live then 0 end
        from pgque_amqp._count_keys(previous, state.side) as older, pgque_amqp._count_keys(state.side, state.side) as newer;
    elsif state.copied_blocks < pgque_amqp._key_blocks(previous) then
        execute format($sql$
            insert into pgque_amqp.key_record
            select scope, taken_ms, expires_ms, token, key, 0, $1, number, kept from pgque_amqp.key_record_%s r
            where ctid >= '(%s,0)' and ctid < '(%s,0)' and %s
            on conflict do nothing
        $sql$, previous, state.copied_blocks, state.copied_blocks + step_blocks, pgque_amqp._key_is_live_sql())
        using state.side, pgque_amqp._key_time();
        update pgque_amqp.key_rotation set copied_blocks = copied_blocks + step_blocks;
    else
        perform pgque_amqp._switch_key_side(previous);
    end if;
end
$$;
