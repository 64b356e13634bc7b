-- Writing events.

-- The transaction id comes first. If the tables rotated between choosing one and getting the id, the
-- event would commit into a table where no batch looks for it.
create or replace function pgque.insert_event(
    queue_name text, ev_type text, ev_data text,
    ev_extra1 text, ev_extra2 text, ev_extra3 text, ev_extra4 text) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform pg_current_xact_id();
    perform pgque._existing_queue(queue_name);
    return pgq.insert_event(queue_name, ev_type, ev_data, ev_extra1, ev_extra2, ev_extra3, ev_extra4);
end $$;

create or replace function pgque.insert_event(queue_name text, ev_type text, ev_data text)
returns bigint
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.insert_event(queue_name, ev_type, ev_data, null, null, null, null)
$$;

create or replace function pgque.send(queue_name text, type_name text, payload text) returns bigint
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.insert_event(queue_name, type_name, payload, null, null, null, null)
$$;

create or replace function pgque.send(queue_name text, type_name text, payload jsonb) returns bigint
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.insert_event(queue_name, type_name, payload::text, null, null, null, null)
$$;

create or replace function pgque.send(queue_name text, payload text) returns bigint
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.insert_event(queue_name, 'default', payload, null, null, null, null)
$$;

create or replace function pgque.send(queue_name text, payload jsonb) returns bigint
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.insert_event(queue_name, 'default', payload::text, null, null, null, null)
$$;

-- One insert for the whole array. Ids rise in the order of the payloads, and are returned so.
create or replace function pgque.send_batch(queue_name text, type_name text, payloads text[])
returns bigint[]
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    ids bigint[];
begin
    if payloads is null then
        raise exception 'payloads must not be null';
    elsif cardinality(payloads) = 0 then
        return '{}';
    end if;
    perform pg_current_xact_id();
    perform pgque._existing_queue(queue_name);
    execute format(
        'with written as (
             insert into %s (ev_time, ev_type, ev_data) select now(), $1, unnest($2) returning ev_id)
         select array_agg(ev_id order by ev_id) from written',
        pgq.quote_fqname(pgq.current_event_table(queue_name)))
    into ids using type_name, payloads;
    return ids;
end $$;

create or replace function pgque.send_batch(queue_name text, type_name text, payloads jsonb[])
returns bigint[]
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.send_batch(queue_name, type_name, payloads::text[])
$$;

create or replace function pgque.send_batch(queue_name text, payloads text[]) returns bigint[]
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.send_batch(queue_name, 'default', payloads)
$$;

create or replace function pgque.send_batch(queue_name text, payloads jsonb[]) returns bigint[]
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque.send_batch(queue_name, 'default', payloads::text[])
$$;
