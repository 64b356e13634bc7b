-- A listing's source of kind `done`: the messages that pgque_amqp.finished names from its `since_ms` on, by id.

-- The time after which the kept messages that pass the filter were finished, as none is finished before it
-- is published. Null if the queue keeps none.
create function pgque_amqp._done_since(in_queue text, in_filter jsonb) returns bigint
language sql stable as $$
    select greatest(kept, (
        select floor(extract(epoch from (in_filter ->> 'since')::timestamptz) * 1000)::bigint - 60000
        where not exists (select from pgque_amqp.clock_step)))
    from pgque_amqp._retained_since(in_queue) as kept where kept is not null
$$;

-- Adds the source to a listing, unless the filter's states leave it out.
create function pgque_amqp._with_done(in_listing jsonb, in_filter jsonb) returns jsonb
language sql stable as $$
    select case when since_ms is null or not in_filter -> 'states' ? 'done' then in_listing
                else jsonb_set(in_listing, '{sources}', (in_listing -> 'sources') || jsonb_build_object(
                    'kind', 'done', 'state', 'done', 'since_ms', since_ms)) end
    from pgque_amqp._done_since(in_listing ->> 'queue', in_filter) as since_ms
$$;

create function pgque_amqp._id_set(in_ids bigint[]) returns int8multirange
language sql immutable as $$
    select coalesce(range_agg(int8range(id, id + 1)), '{}') from unnest(in_ids) as id where id < 9223372036854775807
$$;

-- The source's messages that have one of the ids, in order. One whose event is lost has no `state`.
create function pgque_amqp._find_done(in_queue text, in_source jsonb, in_ids bigint[]) returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    wanted constant int8multirange := pgque_amqp._id_set(in_ids);
    records constant pgque_amqp.finished[] := array(
        select f from pgque_amqp.finished f
        where pgque_name = in_queue and block = any (array(select distinct pgque_amqp._id_block(unnest(in_ids))))
          and finished_ms - (in_source ->> 'since_ms')::numeric > 0 and ids && wanted);
begin
    return query
    with done as (
        select id, max(deliveries) as deliveries
        from unnest(records), unnest(ids * wanted) as span, generate_series(lower(span), upper(span) - 1) as id
        group by id)
    select distinct on (done.id) done.id, case when e.id is not null then 'done' end, done.deliveries, null::integer,
           e.txid, e.ev_time, e.ev_type, e.ev_data, e.ev_extra1, e.ev_extra2, e.ev_extra3,
           pgque_amqp._place_of('done', null, null, done.id)
    from done full join pgque_amqp._find_events( -- which is never a nested loop
        in_queue, pgque_amqp._union(array(select txids from unnest(records))), array(select id from done),
        pgque_amqp._is_pending_sql(in_queue), 0) e on e.id = done.id
    order by done.id, e.txid desc;
end
$$;

-- Times are subtracted, here and above, so that the rows are found by block and not by time.
create function pgque_amqp._next_done(in_listing jsonb, in_source jsonb, in_place jsonb, in_most bigint)
returns setof pgque_amqp.listed
language plpgsql stable as $$
declare
    queue constant text := in_listing ->> 'queue';
    since_ms constant numeric := in_source ->> 'since_ms';
    after constant bigint := coalesce((in_place ->> 'id')::bigint, -9223372036854775807);
    later constant int8range := int8range(least(after, 9223372036854775806), null, '()');
    wanted int8multirange;
begin
    select pgque_amqp._union(array_agg(ids)) * int8multirange(later) into wanted from pgque_amqp.finished
    where pgque_name = queue and finished_ms - since_ms > 0 and block = (
        select block from pgque_amqp.finished
        where pgque_name = queue and block >= pgque_amqp._id_block(after) and ids && later and finished_ms - since_ms > 0
        order by block limit 1);
    return query select * from pgque_amqp._find_done(queue, in_source, array(
        select generate_series(lower(span), upper(span) - 1) from unnest(wanted) as span limit in_most))
    where wanted is not null;
end
$$;
