-- The keys that deduplicating queues and exchanges have taken. The tables' sizes swing too fast for
-- statistics, so the plans are fixed.

create function pgque_amqp._random_bigint() returns bigint
language sql as $$
    select pgque_amqp._signed(substring(sha256(uuid_send(gen_random_uuid())) for 8))
$$;

-- Counted as due_ms is, so that a step of the clock ends no window.
create function pgque_amqp._key_time() returns bigint
language plpgsql as $$
begin
    return (extract(epoch from clock_timestamp()) * 1000)::bigint
           - coalesce((select total_ms from pgque_amqp.clock_step order by id desc limit 1), 0);
end
$$;

-- A 0 or an empty header stands for none. With neither a window nor a header, all is forgotten.
create function pgque_amqp._set_deduplication(
    in_vhost bytea, in_queue bytea, in_window_ms bigint, in_header bytea, in_ttl_ms bigint, in_count bigint)
returns void
language sql as $$
    delete from pgque_amqp.deduplication
    where vhost = in_vhost and queue = in_queue and in_window_ms = 0 and in_header = '';
    insert into pgque_amqp.key_rotation select where not exists (select from pgque_amqp.key_rotation)
    on conflict do nothing;
    insert into pgque_amqp.deduplication as d
        (vhost, queue, id_scope, header_scope, window_ms, header, header_ttl_ms, header_count)
    select vhost, name, pgque_amqp._random_bigint(), pgque_amqp._random_bigint(), nullif(in_window_ms, 0),
           nullif(in_header, ''), in_ttl_ms, nullif(in_count, 0)
    from pgque_amqp.queue where vhost = in_vhost and name = in_queue and (in_window_ms > 0 or in_header <> '')
    on conflict (vhost, queue) do update
    set window_ms = excluded.window_ms, header = excluded.header,
        header_ttl_ms = excluded.header_ttl_ms, header_count = excluded.header_count,
        header_scope = case when (d.header, d.header_ttl_ms, d.header_count) is distinct from
                                 (excluded.header, excluded.header_ttl_ms, excluded.header_count)
                            then excluded.header_scope else d.header_scope end;
$$;

-- Null if there is no such exchange.
create function pgque_amqp._exchange_scope(in_vhost bytea, in_exchange bytea) returns bigint
language plpgsql as $$
declare
    scope bigint := (select header_scope from pgque_amqp.deduplication
                     where vhost = in_vhost and exchange = in_exchange);
begin
    if scope is null then
        insert into pgque_amqp.key_rotation select where not exists (select from pgque_amqp.key_rotation)
        on conflict do nothing;
        insert into pgque_amqp.deduplication as d (vhost, exchange, id_scope, header_scope)
        select vhost, name, pgque_amqp._random_bigint(), pgque_amqp._random_bigint()
        from pgque_amqp.exchange where vhost = in_vhost and name = in_exchange
        on conflict (vhost, exchange) do update set header_scope = d.header_scope
        returning header_scope into scope;
    end if;
    return scope;
end
$$;

-- The side that takes new records. It stays so until the transaction ends. A rotation is short, and
-- worth waiting for. A snapshot from before one fails with 40001.
create function pgque_amqp._hold_key_side() returns smallint
language plpgsql set lock_timeout = '500ms' as $$
begin
    perform pg_advisory_xact_lock_shared(pgque_amqp._lock('keys'), 0);
    if current_setting('transaction_isolation') in ('repeatable read', 'serializable') then
        perform from pgque_amqp.key_rotation for share;
    end if;
    return (select side from pgque_amqp.key_rotation);
end
$$;

create function pgque_amqp._last_key_number(in_scope bigint) returns bigint
language plpgsql stable as $$
begin
    return coalesce((select number from pgque_amqp.key_record where scope = in_scope and number is not null
                     order by number desc limit 1), 0);
end
$$;

-- Whether the key is a duplicate, and else the turn that its next record gets. `in_window_ms` may have
-- become shorter than the one that a record was made with.
create function pgque_amqp._find_key(
    in_side smallint, in_scope bigint, in_key uuid, in_token bigint, in_window_ms bigint, in_now bigint,
    out is_duplicate boolean, out is_own boolean, out next_turn integer)
language plpgsql as $$
declare
    latest pgque_amqp.key_record;
begin
    select * into latest from pgque_amqp.key_record
    where side = in_side and scope = in_scope and key = in_key order by turn desc limit 1;
    next_turn := coalesce(latest.turn + 1, 0);
    if not found then
        select * into latest from pgque_amqp.key_record
        where side = 1 - in_side and scope = in_scope and key = in_key order by turn desc limit 1;
    end if;
    is_own := found and latest.token = in_token;
    is_duplicate := found and not is_own and least(latest.expires_ms, latest.taken_ms + in_window_ms) > in_now;
    if is_duplicate and latest.number is not null then
        is_duplicate := pgque_amqp._last_key_number(in_scope) - latest.number < latest.kept;
    end if;
end
$$;

-- False for a duplicate. Of two transactions that take a key at once, the second waits at the
-- unique index, and looks again.
create function pgque_amqp._take_key(
    in_side smallint, in_scope bigint, in_key uuid, in_token bigint, in_ttl_ms bigint, in_window_ms bigint,
    in_kept bigint, in_now bigint)
returns boolean
language plpgsql as $$
declare
    known record;
begin
    loop
        known := pgque_amqp._find_key(in_side, in_scope, in_key, in_token, in_window_ms, in_now);
        exit when known.is_duplicate or known.is_own;
        insert into pgque_amqp.key_record
        values (in_scope, in_now, in_now + in_ttl_ms, in_token, in_key, known.next_turn, in_side,
                case when in_kept is not null then pgque_amqp._last_key_number(in_scope) + 1 end, in_kept)
        on conflict do nothing;
        exit when found;
    end loop;
    return not known.is_duplicate;
end
$$;

-- Adds a record that has expired. A rotation that copies the key forward may take its turn first.
create function pgque_amqp._forget_key(in_side smallint, in_scope bigint, in_key uuid, in_now bigint) returns void
language plpgsql as $$
declare
    known record;
begin
    loop
        known := pgque_amqp._find_key(in_side, in_scope, in_key, 0, null, in_now);
        exit when not known.is_duplicate;
        insert into pgque_amqp.key_record values (in_scope, in_now, 0, 0, in_key, known.next_turn, in_side)
        on conflict do nothing;
        exit when found;
    end loop;
end
$$;

-- As _take_unknown_keys, at half the cost for each key, but it takes none if the current table has one.
create function pgque_amqp._insert_unknown_keys(
    in_side smallint, in_scope bigint, in_keys bytea, in_tokens bigint[], in_ttls bigint[], in_now bigint)
returns boolean
language plpgsql as $$
declare
    taken bigint;
begin
    execute format($sql$
        insert into pgque_amqp.key_record_%s
        select $2, $6, $6 + ttl, token, given.key, 0, $1
        from (select encode(substring($3 from 16 * place::integer - 15 for 16), 'hex')::uuid as key, token, ttl
              from (select unnest($4) as token, unnest($5) as ttl, generate_subscripts($4, 1) as place) as item
              offset 0) as given
        where $7 or not exists (select from pgque_amqp.key_record_%s r
                                where r.scope = $2 and r.key = given.key offset 0)
    $sql$, in_side, 1 - in_side)
    using in_side, in_scope, in_keys, in_tokens, in_ttls, in_now, pgque_amqp._key_blocks(1 - in_side) = 0;
    get diagnostics taken = row_count;
    return taken = cardinality(in_tokens);
exception when unique_violation then
    return false;
end
$$;

-- Takes in one statement the keys that have no record at all. Returns whether that was all of them.
create function pgque_amqp._take_unknown_keys(
    in_side smallint, in_scope bigint, in_keys bytea, in_tokens bigint[], in_ttls bigint[], in_now bigint)
returns boolean
language plpgsql set enable_hashjoin = off set enable_mergejoin = off set enable_material = off as $$
declare
    worth_planning constant integer := 64;
    taken bigint;
begin
    if cardinality(in_tokens) >= worth_planning then
        if pgque_amqp._insert_unknown_keys(in_side, in_scope, in_keys, in_tokens, in_ttls, in_now) then
            return true;
        end if;
    end if;
    insert into pgque_amqp.key_record
    select in_scope, in_now, in_now + ttl, token, given.key, 0, in_side
    from (select encode(substring(in_keys from 16 * place::integer - 15 for 16), 'hex')::uuid as key, token, ttl
          from unnest(in_tokens, in_ttls) with ordinality as item (token, ttl, place) offset 0) as given
    where not exists (select from pgque_amqp.key_record r
                      where r.side = 1 - in_side and r.scope = in_scope and r.key = given.key offset 0)
    on conflict do nothing;
    get diagnostics taken = row_count;
    return taken = cardinality(in_tokens);
end
$$;

-- Carries out the server's checks of one scope in order, and returns the places of the duplicates,
-- from 0. `in_kind` is 'id' or 'header' for a queue, or 'exchange'. Each check has 16 bytes of `in_keys`, and
-- a letter of `in_actions`: take, look up, forget, or forget all.
create function pgque_amqp._check_keys(
    in_vhost bytea, in_name bytea, in_kind text, in_kept bigint, in_actions bytea, in_keys bytea,
    in_tokens bigint[], in_ttls bigint[], out duplicates bigint[])
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set jit = off as $$
declare
    scope bigint := case in_kind when 'exchange' then pgque_amqp._exchange_scope(in_vhost, in_name) else (
        select case in_kind when 'id' then id_scope else header_scope end
        from pgque_amqp.deduplication where vhost = in_vhost and queue = in_name) end;
    side constant smallint := pgque_amqp._hold_key_side();
    now_ms constant bigint := pgque_amqp._key_time();
    key uuid;
    window_ms bigint;
    is_duplicate boolean;
begin
    duplicates := '{}';
    if scope is null or (case when in_kept = 0 and btrim(in_actions, 't') = ''
                              then pgque_amqp._take_unknown_keys(side, scope, in_keys, in_tokens, in_ttls, now_ms) end) then
        return;
    end if;
    for i in 1 .. length(in_actions) loop
        key := encode(substring(in_keys from 16 * i - 15 for 16), 'hex');
        window_ms := case in_kind when 'id' then in_ttls[i] end;
        is_duplicate := false;
        case chr(get_byte(in_actions, i - 1))
            when 't' then
                is_duplicate := not pgque_amqp._take_key(side, scope, key, in_tokens[i], in_ttls[i], window_ms,
                                                         nullif(in_kept, 0), now_ms);
            when 'l' then
                is_duplicate := (pgque_amqp._find_key(side, scope, key, in_tokens[i], window_ms, now_ms)).is_duplicate;
            when 'f' then
                perform pgque_amqp._forget_key(side, scope, key, now_ms);
            when 'a' then
                update pgque_amqp.deduplication set header_scope = pgque_amqp._random_bigint()
                where vhost = in_vhost and queue = in_name returning header_scope into scope;
        end case;
        if is_duplicate then
            duplicates := duplicates || (i - 1)::bigint;
        end if;
    end loop;
end
$$;
