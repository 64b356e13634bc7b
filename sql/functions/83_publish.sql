-- Publishing from SQL, in the caller's transaction. docs/sql.md is the manual.

-- What src/broker/transfer/publish.c checks, beyond the types.
create function pgque_amqp._check_properties(properties jsonb) returns void
language plpgsql stable as $$
declare
    longest_ttl constant bigint := 315360000000;
    expiration constant text := properties ->> 'expiration';
begin
    if (case when expiration ~ '^[0-9]+$' then expiration::numeric > longest_ttl
             else expiration is not null end) then
        raise invalid_parameter_value using message = format(
            'property "expiration" must be the digits of 0 to %s milliseconds', longest_ttl);
    elsif jsonb_typeof(properties #> '{headers,CC}') <> 'array'
          or jsonb_typeof(properties #> '{headers,BCC}') <> 'array' then
        raise invalid_parameter_value using message = 'headers "CC" and "BCC" must be arrays';
    elsif properties ->> 'reply_to' = 'amq.rabbitmq.reply-to' then
        raise invalid_parameter_value
        using message = 'direct reply-to needs an AMQP channel; name a queue in "reply_to"';
    elsif properties ->> 'user_id' <> session_user::text then
        raise insufficient_privilege using message = format(
            'property "user_id" is "%s", but the session''s user is "%s"',
            properties ->> 'user_id', session_user);
    end if;
end
$$;

-- The properties must fit the one frame that carries them to a consumer.
create function pgque_amqp._envelope(exchange text, routing_key text, properties jsonb) returns bytea
language plpgsql stable as $$
declare
    largest constant integer := 131072 - 20;
    blind_keys constant jsonb := properties #> '{headers,BCC}';
    notes bytea := '';
    encoded bytea;
begin
    -- JSON spends at most six bytes on one.
    if octet_length(properties::text) <= 6 * largest then
        if blind_keys is not null then
            notes := pgque_amqp._table_from_json(jsonb_build_object('BCC', blind_keys));
        end if;
        encoded := pgque_amqp._properties_from_json(
            case when blind_keys is null then properties else properties #- '{headers,BCC}' end);
    end if;
    if encoded is null or length(encoded) + length(notes) > largest then
        raise program_limit_exceeded using message = format('the properties take over %s bytes', largest);
    end if;
    perform pgque_amqp._check_properties(properties);
    return pgque_amqp._short_string(exchange, 'the exchange''s name')
           || pgque_amqp._short_string(routing_key, 'the routing key')
           || pgque_amqp._long_string(notes) || encoded;
end
$$;

create function pgque_amqp._check_exchange(in_vhost text, in_exchange text) returns void
language plpgsql stable as $$
declare
    is_internal boolean;
begin
    if not exists (select from pgque_amqp.vhost where name = convert_to(in_vhost, 'UTF8')) then
        raise undefined_object using message = format('no vhost "%s"', in_vhost);
    end if;
    perform pgque_amqp._check_not_moved(convert_to(in_vhost, 'UTF8'));
    select internal into is_internal from pgque_amqp._exchanges(convert_to(in_vhost, 'UTF8'))
    where name = convert_to(in_exchange, 'UTF8');
    if not found then
        raise undefined_object
        using message = format('no durable exchange "%s" in vhost "%s"', in_exchange, in_vhost);
    elsif is_internal then
        raise insufficient_privilege using message = format(
            'cannot publish to internal exchange "%s" in vhost "%s"', in_exchange, in_vhost);
    end if;
end
$$;

create function pgque_amqp._routing_keys(routing_key text, headers jsonb) returns bytea[]
language sql stable as $$
    select array_agg(distinct convert_to(key #>> '{}', 'UTF8'))
    from jsonb_array_elements(jsonb_build_array(routing_key) || coalesce(headers -> 'CC', '[]')
                              || coalesce(headers -> 'BCC', '[]')) as key
    where jsonb_typeof(key) = 'string' and octet_length(key #>> '{}') <= 255
$$;

-- Takes the transaction id before any event table is named, as 40_write.sql explains. A snapshot from
-- before a rotation would still name the old table: locking the row then fails with 40001.
create function pgque_amqp._prepare_to_send(queues text[]) returns void
language plpgsql as $$
begin
    perform pg_current_xact_id();
    if current_setting('transaction_isolation') in ('repeatable read', 'serializable') then
        begin
            perform from pgque.queue where queue_name = any (queues) for share;
            raise sqlstate 'UNDO0'; -- gives the locks back
        exception when sqlstate 'UNDO0' then
        end;
    end if;
end
$$;

-- `body_text` is null unless the body is text.
create function pgque_amqp._publish(
    in_exchange text, routing_key text, in_body bytea, body_text text, in_properties jsonb,
    defaults jsonb, in_vhost text)
returns integer
language plpgsql set jit = off as $$
declare
    properties jsonb := coalesce(in_properties, '{}');
    headers jsonb;
    packed bytea;
    queues text[];
    stored_body text;
    stored_envelope text;
    stored_type text;
    stored_priority text;
    stored_size text;
    target text;
    settings pgque_amqp.deduplication;
begin
    if num_nulls(in_exchange, routing_key, in_body, in_vhost) > 0 then
        raise null_value_not_allowed
        using message = 'the exchange, routing key, body and vhost must not be null';
    elsif jsonb_typeof(properties) <> 'object' then
        raise invalid_parameter_value using message = 'the properties must be a JSON object';
    end if;
    properties := '{"delivery_mode": 2}' || defaults || properties;
    packed := pgque_amqp._envelope(in_exchange, routing_key, properties);
    perform pgque_amqp._check_exchange(in_vhost, in_exchange);
    headers := nullif(properties -> 'headers', 'null');
    queues := pgque_amqp._route(convert_to(in_vhost, 'UTF8'), convert_to(in_exchange, 'UTF8'),
                                pgque_amqp._routing_keys(routing_key, headers),
                                pgque_amqp._table_from_json(headers));
    if queues is null then
        insert into pgque_amqp.delayed (due_ms, id, vhost, exchange, envelope, body)
        values (0, nextval('pgque_amqp.hand_over_id'), convert_to(in_vhost, 'UTF8'),
                convert_to(in_exchange, 'UTF8'), packed, in_body);
    elsif queues <> '{}' then
        stored_body := coalesce(body_text, pgque_amqp._base64(in_body));
        stored_envelope := case when body_text is null then 'pgque-amqp/1/base64:'
                                else 'pgque-amqp/1/text:' end || pgque_amqp._base64(packed);
        perform pgque_amqp._prepare_to_send(queues);
        stored_type := coalesce(properties ->> 'type', routing_key);
        stored_priority := nullif((properties ->> 'priority')::numeric::integer, 0);
        stored_size := case when body_text is null then length(in_body) end;
        foreach target in array queues loop
            select d.* into settings from pgque_amqp.queue q
            join pgque_amqp.deduplication d on d.vhost = q.vhost and d.queue = q.name where pgque_name = target;
            if found then
                perform pgque_amqp._insert_once(target, settings, properties, stored_type, stored_body,
                                                stored_envelope, stored_priority, stored_size);
            else
                perform pgque.insert_event(target, stored_type, stored_body, stored_envelope, stored_priority,
                                           stored_size, null);
            end if;
        end loop;
    end if;
    return cardinality(queues);
end
$$;

create or replace function pgque_amqp.publish(
    exchange text, routing_key text, body text, properties jsonb default '{}', vhost text default '/')
returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return pgque_amqp._publish(exchange, routing_key, convert_to(body, 'UTF8'), body, properties,
                               '{}', vhost);
end
$$;

create or replace function pgque_amqp.publish(
    exchange text, routing_key text, body bytea, properties jsonb default '{}', vhost text default '/')
returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return pgque_amqp._publish(exchange, routing_key, body, pgque_amqp._as_text(body), properties,
                               '{}', vhost);
end
$$;

create or replace function pgque_amqp.publish(
    exchange text, routing_key text, body jsonb, properties jsonb default '{}', vhost text default '/')
returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return pgque_amqp._publish(exchange, routing_key, convert_to(body::text, 'UTF8'), body::text,
                               properties, '{"content_type": "application/json"}', vhost);
end
$$;
