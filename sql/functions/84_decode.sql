-- Events as AMQP consumers see them. It must agree with src/store/pgque/event.c.

-- The bytes as text if they are that, and otherwise with octal escapes.
create or replace function pgque_amqp.readable(bytes bytea) returns text
language sql immutable strict security definer set search_path = pg_catalog, pg_temp as $$
    select coalesce(pgque_amqp._as_text(bytes), encode(bytes, 'escape'))
$$;

create or replace function pgque_amqp.decode_table(bytes bytea) returns jsonb
language sql immutable strict security definer
set search_path = pg_catalog, pg_temp set extra_float_digits = 1 as $$
    select pgque_amqp._field_to_json('F', bytes)
$$;

-- An event without a valid envelope came from pgque.send(). It does not say which queue it is in, so
-- its routing key is null.
create or replace function pgque_amqp.decode_event(
    ev_type text, ev_data text, ev_extra1 text,
    out exchange text, out routing_key text, out properties jsonb, out body bytea, out body_text text)
language plpgsql immutable security definer
set search_path = pg_catalog, pg_temp set extra_float_digits = 1 as $$
declare
    marker constant text := substring(left(ev_extra1, 20) from '^pgque-amqp/1/(?:text|base64):');
    packed bytea;
    taken record;
    notes jsonb;
    type_bytes constant bytea := convert_to(left(ev_type, 256), 'SQL_ASCII');
begin
    -- A conversion to SQL_ASCII checks nothing, and in such a database the text may be any bytes.
    body := convert_to(coalesce(ev_data, ''), 'SQL_ASCII');
    body_text := case when getdatabaseencoding() = 'UTF8' then coalesce(ev_data, '')
                      else pgque_amqp._as_text(body) end;
    if marker is not null then
        begin
            packed := decode(substr(ev_extra1, length(marker) + 1), 'base64');
            taken := pgque_amqp._take(packed, 0, -1);
            exchange := pgque_amqp.readable(taken.value);
            taken := pgque_amqp._take(packed, taken.finish, -1);
            routing_key := pgque_amqp.readable(taken.value);
            taken := pgque_amqp._take(packed, taken.finish, -4);
            notes := case when taken.value = '' then '{}' else pgque_amqp._field_to_json('F', taken.value) end;
            if length(packed) - taken.finish > 129 * 1024 and not notes ? 'dead' then
                raise data_exception;
            end if;
            properties := pgque_amqp._properties_to_json(substring(packed from taken.finish + 1));
            if marker = 'pgque-amqp/1/base64:' then
                body := decode(coalesce(ev_data, ''), 'base64');
                body_text := pgque_amqp._as_text(body);
            end if;
            return;
        exception when data_exception or statement_too_complex then
            routing_key := null;
        end;
    end if;
    exchange := '';
    properties := jsonb_strip_nulls(jsonb_build_object(
        'delivery_mode', 2,
        'type', nullif(pgque_amqp.readable(pgque_amqp._cut_between_characters(type_bytes, 255)), '')));
end
$$;

create or replace function pgque_amqp.body(message pgque.message) returns bytea
language sql immutable as $$
    select (pgque_amqp.decode_event(message.type, message.payload, message.extra1)).body
$$;

create or replace function pgque_amqp.body_text(message pgque.message) returns text
language sql immutable as $$
    select (pgque_amqp.decode_event(message.type, message.payload, message.extra1)).body_text
$$;

create or replace function pgque_amqp.properties(message pgque.message) returns jsonb
language sql immutable as $$
    select (pgque_amqp.decode_event(message.type, message.payload, message.extra1)).properties
$$;
