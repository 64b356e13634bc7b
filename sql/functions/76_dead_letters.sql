-- PgQue's dead letters for the HTTP API. Each returns JSON's null if there is no such durable queue.

create function pgque_amqp._pgque_id(in_vhost text, in_name text) returns integer
language sql stable as $$
    select q.queue_id from pgque_amqp.queue ours join pgque.queue q on q.queue_name = ours.pgque_name
    where ours.vhost = convert_to(in_vhost, 'UTF8') and ours.name = convert_to(in_name, 'UTF8')
$$;

-- jsonb writes a large float as an integer, which the server's parser would refuse.
create function pgque_amqp._with_floats(item jsonb) returns jsonb
language plpgsql immutable as $$
begin
    case jsonb_typeof(item)
    when 'object' then
        return (select coalesce(jsonb_object_agg(key, pgque_amqp._with_floats(value)), '{}')
                from jsonb_each(item));
    when 'array' then
        return (select coalesce(jsonb_agg(pgque_amqp._with_floats(value) order by ordinality), '[]')
                from jsonb_array_elements(item) with ordinality);
    when 'number' then
        return case when item::numeric between -9223372036854775808 and 9223372036854775807 then item
                    else to_jsonb(item::numeric + 0.0) end;
    else
        return item;
    end case;
end
$$;

-- Who gave a letter up. For a cooperative group, the engine records the group and not the member.
create function pgque_amqp._letter_consumer(in_consumer_id integer) returns text
language sql stable as $$
    select case when co_name = 'amqp-dead-letters' then 'amqp' else co_name end
    from pgque.consumer where co_id = in_consumer_id
$$;

-- The first 10,000 characters, or null for what is not text. In a SQL_ASCII database, left() counts bytes.
create function pgque_amqp._letter_text(in_body bytea, in_text text) returns text
language plpgsql immutable as $$
begin
    return pgque_amqp._as_text(pgque_amqp._cut_between_characters(in_body, octet_length(left(in_text, 10000))));
end
$$;

create function pgque_amqp._list_dead_letters(
    in_vhost text, in_name text, in_after bigint, in_count bigint) returns json
language sql stable as $$
    select case when queue_id is null then 'null' else (
        select coalesce(json_agg(json_build_object(
            'id', dl_id, 'reason', dl_reason,
            'time', to_char(dl_time at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'),
            'consumer', pgque_amqp._letter_consumer(dl_consumer_id),
            'exchange', e.exchange, 'routing_key', coalesce(e.routing_key, in_name),
            'properties', pgque_amqp._with_floats(e.properties),
            'payload_bytes', length(e.body),
            'payload_encoding', case when e.body_text is null then 'base64' else 'string' end,
            'payload', coalesce(pgque_amqp._letter_text(e.body, e.body_text),
                                replace(encode(substring(e.body for 10000), 'base64'), E'\n', '')),
            'truncated', coalesce(length(e.body_text), length(e.body)) > 10000) order by dl_id), '[]')
        from (select * from pgque.dead_letter where dl_queue_id = queue_id and dl_id > in_after
              order by dl_id limit in_count) letter,
             pgque_amqp.decode_event(ev_type, ev_data, ev_extra1) e) end
    from pgque_amqp._pgque_id(in_vhost, in_name) queue_id
$$;

create function pgque_amqp._list_dead_letter_ids(
    in_vhost text, in_name text, in_after bigint, in_count bigint) returns json
language sql stable as $$
    select case when queue_id is null then 'null' else to_json(array(
        select dl_id from pgque.dead_letter where dl_queue_id = queue_id and dl_id > in_after
        order by dl_id limit in_count)) end
    from pgque_amqp._pgque_id(in_vhost, in_name) queue_id
$$;

-- Each piece decodes the whole body, so they are large.
create function pgque_amqp._dead_letter_body(in_vhost text, in_name text, in_id bigint, in_offset integer)
returns json
language sql stable as $$
    select coalesce((
        select json_build_object('bytes', length(body),
                                 'piece', pgque_amqp._base64(substring(body from in_offset + 1 for 4 << 20)))
        from pgque.dead_letter, pgque_amqp.event_body(ev_data, ev_extra1) as body
        where dl_id = in_id and dl_queue_id = pgque_amqp._pgque_id(in_vhost, in_name)), 'null')
$$;

-- A vhost's queues that have letters, or an empty array. Its cost follows the letters, and not the queues.
create function pgque_amqp._count_dead_letters(in_vhost text) returns json
language sql stable as $$
    select coalesce(json_agg(json_build_object(
        'vhost', in_vhost, 'name', pgque_amqp.to_text(ours.name), 'dead_letters', letters,
        'newest', to_char(newest at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'),
        'consumers', array(select distinct pgque_amqp._letter_consumer(id) from unnest(consumer_ids) as id order by 1))
        order by ours.name), '[]')
    from (select dl_queue_id, count(*) as letters, max(dl_time) as newest,
                 array_agg(distinct dl_consumer_id) as consumer_ids
          from pgque.dead_letter group by dl_queue_id) as counted
    join pgque.queue q on q.queue_id = dl_queue_id
    join pgque_amqp.queue ours on ours.pgque_name = q.queue_name
    where ours.vhost = convert_to(in_vhost, 'UTF8')
$$;

-- The row locks also give the transaction its id before an event table is named.
create function pgque_amqp._lock_dead_letters(
    in_queue_id integer, in_ids jsonb, in_after bigint, in_last bigint, in_most integer)
returns bigint[]
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    wanted constant bigint[] := array(select jsonb_array_elements_text(in_ids)::bigint);
begin
    return array(select dl_id from pgque.dead_letter
                 where dl_queue_id = in_queue_id and dl_id > coalesce(in_after, 0) and dl_id <= in_last
                   and (in_ids is null or dl_id = any (wanted))
                 order by dl_id limit in_most for update);
end
$$;

-- Replays or purges the next 1,000 letters of `in_ids`, or of all, so that no transaction is long.
-- The caller passes `after` and `last` back in. `last` keeps out letters that die again meanwhile.
-- Only release 0.1.0 replays with it.
create function pgque_amqp._clear_dead_letters(
    in_vhost text, in_name text, in_replays boolean, in_ids jsonb, in_after bigint, in_last bigint)
returns json
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    most constant integer := 1000;
    pgque_id constant integer := pgque_amqp._pgque_id(in_vhost, in_name);
    last_id constant bigint := coalesce(in_last, (select max(dl_id) from pgque.dead_letter), 0);
    taken bigint[];
begin
    if pgque_id is null then
        return 'null';
    end if;
    taken := pgque_amqp._lock_dead_letters(pgque_id, in_ids, in_after, last_id, most);
    if in_replays then
        perform pgque.dlq_replay(id) from unnest(taken) id;
    else
        delete from pgque.dead_letter where dl_id = any (taken);
    end if;
    return json_build_object('count', cardinality(taken), 'after', taken[most], 'last', last_id);
end
$$;

-- The subscription that a consumer's letters go back to, or null if there is none. While `amqp-held` stands in
-- for `amqp`, the cursor still takes the retries of the ids that this has had.
create function pgque_amqp._letter_owner(c pgque_amqp.cursor, in_consumer text) returns integer
language sql stable as $$
    select coalesce((select sub_id from pgque_amqp._subscription(c.pgque_name, in_consumer)
                     where in_consumer <> 'amqp' or c.mode <> 'own' or sub_id = any (c.owners)),
                    case when in_consumer = 'amqp' and c.mode = 'own' then c.owners[cardinality(c.owners)] end)
$$;

-- What a shared queue's group has not handed out. The server does not count it, and trims it once it claims it.
create function pgque_amqp._unclaimed_tally(c pgque_amqp.cursor, out events bigint, out bytes bigint)
language sql as $$
    select coalesce(sum(counted.events), 0)::bigint, coalesce(sum(counted.bytes), 0)::bigint
    from pgque_amqp._group(c.pgque_name) g, pgque_amqp._count(
        c.pgque_name, pgque_amqp._between(g.queue_id, g.tick_id, null) * pgque_amqp._finished(pg_current_snapshot()),
        '{0,0}') counted
    where g.member is null and c.mode = 'shared'
$$;

-- Replays the next 1,000 letters, as _clear_dead_letters takes them: to those who gave them up, or to everyone.
-- Of those that the AMQP queue would get, only the first that fit into `in_room` and `in_room_bytes` go; null is
-- no limit. The others' ids are given as `no_room` and `no_subscriber`.
create function pgque_amqp._replay_dead_letters(
    in_vhost text, in_name text, in_ids jsonb, in_to_everyone boolean, in_room bigint, in_room_bytes bigint,
    in_after bigint, in_last bigint)
returns json
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    most constant integer := 1000;
    pgque_id constant integer := pgque_amqp._pgque_id(in_vhost, in_name);
    last_id constant bigint := coalesce(in_last, (select max(dl_id) from pgque.dead_letter), 0);
    c pgque_amqp.cursor;
    letter record;
    taken bigint[];
    sent bigint[] := '{}';
    owners integer[] := '{}';
    no_room bigint[] := '{}';
    no_subscriber bigint[] := '{}';
begin
    select cursor.* into c from pgque_amqp.cursor join pgque.queue on queue_name = pgque_name where queue_id = pgque_id;
    if not found then
        return 'null';
    end if;
    perform pgque_amqp._check_not_moved(convert_to(in_vhost, 'UTF8'));
    if coalesce(in_room, in_room_bytes) is not null then
        select in_room - events, in_room_bytes - bytes into in_room, in_room_bytes from pgque_amqp._unclaimed_tally(c);
    end if;
    taken := pgque_amqp._lock_dead_letters(pgque_id, in_ids, in_after, last_id, most);
    for letter in
        with letter as (
            select dl_id, dl_consumer_id, pgque_amqp._body_size(ev_data, ev_extra1, ev_extra3) as size
            from pgque.dead_letter where dl_id = any (taken)),
        giver as materialized (
            select dl_consumer_id, name, case when not in_to_everyone then pgque_amqp._letter_owner(c, name) end as owner
            from (select distinct dl_consumer_id from letter) as ids, pgque_amqp._letter_consumer(dl_consumer_id) as name)
        select * from letter join giver using (dl_consumer_id) order by dl_id
    loop
        -- A cursor that has had no subscription can only be reached along with everyone else.
        if letter.owner is null and not in_to_everyone and (letter.name <> 'amqp' or c.mode <> 'own') then
            no_subscriber := no_subscriber || letter.dl_id;
            continue;
        elsif c.mode <> 'sql-only' and (in_to_everyone or letter.name = 'amqp') then
            in_room := in_room - 1;
            in_room_bytes := in_room_bytes - letter.size;
            if in_room < 0 or in_room_bytes < 0 then
                no_room := no_room || letter.dl_id;
                continue;
            end if;
        end if;
        sent := sent || letter.dl_id;
        owners := array_append(owners, letter.owner);
    end loop;
    perform pgque_amqp._send_letters(c.pgque_name, sent, owners) where sent <> '{}';
    return json_build_object('count', cardinality(sent), 'no_room', no_room, 'no_subscriber', no_subscriber,
                             'after', taken[most], 'last', last_id);
end
$$;

-- Makes a new event of each letter. One with an owner is that subscription's retry, which no other sees.
create function pgque_amqp._send_letters(in_queue text, in_ids bigint[], in_owners integer[]) returns void
language plpgsql as $$
begin
    execute format($sql$
        with letter as (delete from pgque.dead_letter where dl_id = any ($1) returning *)
        insert into %s (ev_time, ev_owner, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4)
        select now(), owner, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4
        from letter join unnest($1, $2) as sent (dl_id, owner) using (dl_id) order by dl_id
    $sql$, pgque.current_event_table(in_queue)) using in_ids, in_owners;
end
$$;
