-- The properties of a content header, from the flags on, to and from JSON.

-- `size` is as for _take().
create function pgque_amqp._property_layout()
returns table (name text, flag integer, tag text, size integer)
language sql immutable as $$
    values ('content_type', 32768, 'S', -1), ('content_encoding', 16384, 'S', -1),
           ('headers', 8192, 'F', -4), ('delivery_mode', 4096, 'B', 1), ('priority', 2048, 'B', 1),
           ('correlation_id', 1024, 'S', -1), ('reply_to', 512, 'S', -1), ('expiration', 256, 'S', -1),
           ('message_id', 128, 'S', -1), ('timestamp', 64, 'T', 8), ('type', 32, 'S', -1),
           ('user_id', 16, 'S', -1), ('app_id', 8, 'S', -1), ('cluster_id', 4, 'S', -1)
$$;

create function pgque_amqp._properties_to_json(bytes bytea) returns jsonb
language plpgsql immutable as $$
declare
    taken record := pgque_amqp._take(bytes, 0, 2);
    flags constant integer := pgque_amqp._unsigned(taken.value);
    property record;
    properties jsonb := '{}';
begin
    for property in select * from pgque_amqp._property_layout() where flags & flag <> 0 loop
        taken := pgque_amqp._take(bytes, taken.finish, property.size);
        properties := properties || jsonb_build_object(
            property.name, pgque_amqp._field_to_json(property.tag, taken.value));
    end loop;
    if flags & 3 <> 0 or taken.finish <> length(bytes) then
        raise data_exception using message = 'the properties do not match their flags';
    end if;
    return properties;
end
$$;

create function pgque_amqp._property_from_json(name text, tag text, item jsonb) returns bytea
language plpgsql immutable as $$
declare
    kind constant text := case tag when 'S' then 'string' when 'F' then 'object' else 'number' end;
    most constant bigint := case tag when 'B' then 255 else 9223372036854775807 end;
begin
    if tag is null then
        raise invalid_parameter_value using
            message = format('unknown property "%s"', name),
            hint = format('The properties are %s. Put your own under "headers".',
                          (select string_agg(p.name, ', ') from pgque_amqp._property_layout() p));
    elsif item = 'null' then
        return null;
    elsif jsonb_typeof(item) <> kind then
        raise invalid_parameter_value using message = format(
            'property "%s" must be a JSON %s, but its type is %s', name, kind, jsonb_typeof(item));
    elsif tag = 'S' then
        return pgque_amqp._short_string(item #>> '{}', format('property "%s"', name));
    elsif tag = 'F' then
        return pgque_amqp._long_string(pgque_amqp._table_from_json(item));
    elsif item::numeric % 1 <> 0 or item::numeric not between 0 and most then
        raise invalid_parameter_value
        using message = format('property "%s" must be an integer from 0 to %s', name, most);
    end if;
    return substring(int8send(item::bigint) from case tag when 'B' then 8 else 1 end);
end
$$;

-- A property that is null is left out.
create function pgque_amqp._properties_from_json(properties jsonb) returns bytea
language plpgsql immutable as $$
begin
    return (
        with encoded as materialized (
            select flag, pgque_amqp._property_from_json(key, tag, value) as bytes
            from jsonb_each(properties) left join pgque_amqp._property_layout() on name = key)
        select substring(int4send(coalesce(bit_or(flag), 0)) from 3)
               || coalesce(string_agg(bytes, '' order by flag desc), '')
        from encoded where bytes is not null);
end
$$;
