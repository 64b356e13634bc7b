-- Searches all durable queues of a vhost, in order of name. With both ids, a message must have both.
create or replace function pgque_amqp.find_messages(
    message_id text default null, correlation_id text default null, vhost text default '/')
returns table (queue text, id bigint, state text, published_at timestamptz, deliveries integer, exchange text,
               routing_key text, properties jsonb, body bytea, body_text text)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    filter jsonb := jsonb_strip_nulls(
        jsonb_build_object('message_id', message_id, 'correlation_id', correlation_id));
    its_vhost constant bytea := convert_to(vhost, 'UTF8');
    q pgque_amqp.queue;
begin
    perform pgque_amqp._check_vhost(vhost);
    if filter = '{}' then
        raise invalid_parameter_value using message = 'give message_id or correlation_id';
    end if;
    filter := filter || '{"states": ["ready", "unacked", "waiting", "done"]}';
    for q in select * from pgque_amqp.queue d where d.vhost = its_vhost order by name loop
        begin
            return query
            select pgque_amqp.readable(q.name), m.id, m.state, m.ev_time, m.deliveries, e.exchange, e.routing_key,
                   e.properties, e.body, e.body_text || ''
            from pgque_amqp._messages(q.pgque_name, filter, 9223372036854775807) m,
                 pgque_amqp.decode_event(m.ev_type, m.ev_data, m.ev_extra1) e;
            -- Gives this queue's locks back, as all queues' together may not fit in the lock table.
            raise sqlstate 'UNDO0';
        exception when sqlstate 'UNDO0' then
        end;
    end loop;
end
$$;
