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

create function pgque_amqp._list_dead_letters(
    in_vhost text, in_name text, in_after bigint, in_count bigint) returns json
language sql stable as $$
    select case when queue_id is null then 'null' else (
        select coalesce(json_agg(json_build_object(
            'id', dl_id, 'reason', dl_reason,
            'time', to_char(dl_time at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'),
            'consumer', (select co_name from pgque.consumer where co_id = dl_consumer_id),
            'exchange', e.exchange, 'routing_key', coalesce(e.routing_key, in_name),
            'properties', pgque_amqp._with_floats(e.properties),
            'payload_bytes', length(e.body),
            'payload_encoding', case when e.body_text is null then 'base64' else 'string' end,
            'payload', coalesce(left(e.body_text, 10000),
                                replace(encode(substring(e.body for 10000), 'base64'), E'\n', '')),
            'truncated', coalesce(length(e.body_text), length(e.body)) > 10000) order by dl_id), '[]')
        from (select * from pgque.dead_letter where dl_queue_id = queue_id and dl_id > in_after
              order by dl_id limit in_count) letter,
             pgque_amqp.decode_event(ev_type, ev_data, ev_extra1) e) end
    from pgque_amqp._pgque_id(in_vhost, in_name) queue_id
$$;

-- Replays or purges the next 1,000 letters of `in_ids`, or of all, so that no transaction is long.
-- The caller passes `after` and `last` back in. `last` keeps out letters that die again meanwhile.
create function pgque_amqp._clear_dead_letters(
    in_vhost text, in_name text, in_replays boolean, in_ids jsonb, in_after bigint, in_last bigint)
returns json
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    most constant integer := 1000;
    pgque_id constant integer := pgque_amqp._pgque_id(in_vhost, in_name);
    last_id constant bigint := coalesce(in_last, (select max(dl_id) from pgque.dead_letter), 0);
    wanted constant bigint[] := array(select jsonb_array_elements_text(in_ids)::bigint);
    taken bigint[];
begin
    if pgque_id is null then
        return 'null';
    end if;
    -- The row locks also give the transaction its id before an event table is named.
    taken := array(select dl_id from pgque.dead_letter
                   where dl_queue_id = pgque_id and dl_id > coalesce(in_after, 0) and dl_id <= last_id
                     and (in_ids is null or dl_id = any (wanted))
                   order by dl_id limit most for update);
    if in_replays then
        perform pgque.dlq_replay(id) from unnest(taken) id;
    else
        delete from pgque.dead_letter where dl_id = any (taken);
    end if;
    return json_build_object('count', cardinality(taken), 'after', taken[most], 'last', last_id);
end
$$;
