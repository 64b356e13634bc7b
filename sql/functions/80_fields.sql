-- AMQP field tables, to and from JSON. A table here has no leading length. Damaged bytes raise a
-- data_exception.

-- Null unless the bytes are UTF-8 without NUL.
create function pgque_amqp._as_text(bytes bytea) returns text
language plpgsql immutable strict as $$
begin
    return convert_from(bytes, 'UTF8');
exception when character_not_in_repertoire then
    return null;
end
$$;

-- At most `most` bytes from the start. If they are UTF-8, no character is cut in two.
create function pgque_amqp._cut_between_characters(bytes bytea, most integer) returns bytea
language plpgsql immutable strict as $$
declare
    start constant bytea := substring(bytes for most + 1);
    size integer := least(length(start), most);
begin
    while size < length(start) and size > greatest(most - 3, 0) loop
        exit when get_byte(start, size) & 192 <> 128;
        size := size - 1;
    end loop;
    return substring(start for size);
end
$$;

create function pgque_amqp._base64(bytes bytea) returns text
language sql immutable as $$
    select replace(encode(bytes, 'base64'), e'\n', '')
$$;

-- Up to eight bytes, most significant first.
create function pgque_amqp._signed(bytes bytea) returns bigint
language sql immutable as $$
    select ('x' || encode(bytes, 'hex'))::bit(64)::bigint >> (64 - 8 * length(bytes))
$$;

create function pgque_amqp._unsigned(bytes bytea) returns numeric
language sql immutable as $$
    select pgque_amqp._signed(bytes)
           + case when get_byte(bytes, 0) < 128 then 0 else trunc(256::numeric ^ length(bytes)) end
$$;

-- An IEEE 754 number of four or eight bytes.
create function pgque_amqp._float(bytes bytea) returns double precision
language plpgsql immutable as $$
declare
    bits constant bigint := pgque_amqp._signed(bytes);
    width constant integer := case length(bytes) when 4 then 23 else 52 end;
    top constant integer := case length(bytes) when 4 then 255 else 2047 end;
    exponent constant integer := (bits >> width) & top;
    fraction constant bigint := bits & ((1::bigint << width) - 1);
begin
    return case when bits < 0 then -1 else 1 end * case
        when exponent = top then case fraction when 0 then 'Infinity'::float8 else 'NaN' end
        else (fraction + (least(exponent, 1)::bigint << width))
             * 2::float8 ^ (greatest(exponent, 1) - top / 2 - width) end;
end
$$;

-- Reads the value after `start` bytes. A `size` of -1 or -4 stands for a length of that many bytes.
create function pgque_amqp._take(bytes bytea, start integer, size integer,
                                 out value bytea, out finish integer)
language plpgsql immutable as $$
declare
    wanted bigint := size;
begin
    if size < 0 then
        wanted := pgque_amqp._unsigned(substring(bytes from start + 1 for -size));
        start := start - size;
    end if;
    if wanted is null or start + wanted > length(bytes) then
        raise data_exception using message = 'a field has an unknown type, or runs past its end';
    end if;
    finish := start + wanted;
    value := substring(bytes from start + 1 for wanted::integer);
end
$$;

-- The fields of a table, or of an array if they are not `named`.
create function pgque_amqp._fields(bytes bytea, named boolean default true)
returns table (place integer, name bytea, tag text, value bytea)
language plpgsql immutable rows 4 as $$
declare
    taken record;
begin
    place := 0;
    while place < length(bytes) loop
        if named then
            taken := pgque_amqp._take(bytes, place, -1);
            name := taken.value;
            place := taken.finish;
        end if;
        tag := encode(substring(bytes from place + 1 for 1), 'escape');
        taken := pgque_amqp._take(bytes, place + 1, case
            when tag in ('S', 'x', 'F', 'A') then -4
            when tag in ('l', 'L', 'd', 'T') then 8
            when tag in ('I', 'i', 'f') then 4
            when tag in ('s', 'u') then 2
            when tag in ('t', 'b', 'B') then 1
            when tag = 'D' then 5
            when tag = 'V' then 0 end);
        value := taken.value;
        place := taken.finish;
        return next;
    end loop;
end
$$;

-- Of fields with the same name, the first counts.
create function pgque_amqp._field_to_json(in_tag text, bytes bytea) returns jsonb
language plpgsql immutable as $$
begin
    if in_tag = 'F' then
        return (select coalesce(jsonb_object_agg(
                    pgque_amqp.readable(name), pgque_amqp._field_to_json(tag, value)
                    order by place desc), '{}')
                from pgque_amqp._fields(bytes));
    elsif in_tag = 'A' then
        return (select coalesce(jsonb_agg(pgque_amqp._field_to_json(tag, value) order by place), '[]')
                from pgque_amqp._fields(bytes, false));
    end if;
    return case
        when in_tag in ('S', 'x') then coalesce(
            to_jsonb(pgque_amqp._as_text(bytes)), jsonb_build_object('base64', pgque_amqp._base64(bytes)))
        when in_tag in ('b', 's', 'I', 'l', 'L') then to_jsonb(pgque_amqp._signed(bytes))
        when in_tag in ('B', 'u', 'i', 'T') then to_jsonb(pgque_amqp._unsigned(bytes))
        when in_tag = 't' then to_jsonb(bytes <> e'\\x00')
        when in_tag = 'f' then to_jsonb(pgque_amqp._float(bytes)::real)
        when in_tag = 'd' then to_jsonb(pgque_amqp._float(bytes))
        when in_tag = 'D' then to_jsonb(
            (pgque_amqp._unsigned(substring(bytes from 2)) || 'e-' || get_byte(bytes, 0))::numeric)
        else 'null' end;
end
$$;

-- Equal for the fields that fields_equivalent() in src/codec/table.c takes as equal, NaN aside.
create function pgque_amqp._comparable(tag text, bytes bytea) returns bytea
language plpgsql immutable as $$
begin
    return case
        when tag in ('S', 'x') then 'S' || bytes
        when tag in ('b', 's', 'I', 'l', 'L') then 'l' || int8send(pgque_amqp._signed(bytes))
        when tag in ('B', 'u', 'i') then 'l' || int8send(pgque_amqp._unsigned(bytes)::bigint)
        when tag in ('f', 'd') then 'd' || float8send(pgque_amqp._float(bytes) + 0) -- -0 becomes 0
        when tag = 't' then 't' || boolsend(bytes <> e'\\x00')
        else convert_to(tag, 'UTF8') || bytes end;
end
$$;

create function pgque_amqp._short_string(value text, what text) returns bytea
language plpgsql immutable as $$
begin
    if octet_length(value) > 255 then
        raise string_data_right_truncation
        using message = format('%s has %s bytes, and AMQP allows 255', what, octet_length(value));
    end if;
    return set_byte(e'\\x00', 0, octet_length(value)) || convert_to(value, 'UTF8');
end
$$;

create function pgque_amqp._long_string(bytes bytea) returns bytea
language sql immutable as $$
    select int4send(length(bytes)) || bytes
$$;

create function pgque_amqp._table_from_json(object jsonb, depth integer default 1) returns bytea
language plpgsql immutable as $$
begin
    return (select coalesce(string_agg(pgque_amqp._short_string(key, 'a header''s name')
                                       || pgque_amqp._field_from_json(value, depth), ''), '')
            from jsonb_each(object));
end
$$;

-- Integers take 32 bits where they fit, as the pure-Perl clients cannot read 64.
create function pgque_amqp._field_from_json(item jsonb, depth integer) returns bytea
language plpgsql immutable as $$
declare
    deepest constant integer := 64;
    kind constant text := jsonb_typeof(item);
    number constant numeric := case kind when 'number' then item::numeric end;
begin
    if kind in ('object', 'array') and depth >= deepest then
        raise program_limit_exceeded using message = format('headers nest deeper than %s levels', deepest);
    elsif kind = 'object' then
        return 'F' || pgque_amqp._long_string(pgque_amqp._table_from_json(item, depth + 1));
    elsif kind = 'array' then
        return 'A' || pgque_amqp._long_string((
            select coalesce(string_agg(pgque_amqp._field_from_json(value, depth + 1), ''), '')
            from jsonb_array_elements(item)));
    elsif kind = 'string' then
        return 'S' || pgque_amqp._long_string(convert_to(item #>> '{}', 'UTF8'));
    elsif kind = 'boolean' then
        return 't' || boolsend(item::boolean);
    elsif kind = 'null' then
        return 'V'::bytea;
    elsif scale(number) = 0 and number between -2147483648 and 2147483647 then
        return 'I' || int4send(number::integer);
    elsif scale(number) = 0 and number between -9223372036854775808 and 9223372036854775807 then
        return 'l' || int8send(number::bigint);
    end if;
    return 'd' || float8send(number::float8);
end
$$;
