-- The history of a queue's message TTL.

-- Adds a period unless the last has that TTL, so it may be repeated. Of more than 64 periods, the two
-- oldest become one with the longer TTL. Returns the history, or null if the queue is gone.
create function pgque_amqp._add_ttl(in_vhost bytea, in_name bytea, in_ttl bigint, in_since_ms bigint)
returns bigint[]
language plpgsql as $$
declare
    history bigint[];
begin
    update pgque_amqp.queue
    set ttl_history = case
        when ttl_history[cardinality(ttl_history)] = in_ttl then ttl_history
        when cardinality(ttl_history) < 2 * 64 then ttl_history || array[in_since_ms, in_ttl]
        else array[ttl_history[1], greatest(ttl_history[2], ttl_history[4])] || ttl_history[5:]
             || array[in_since_ms, in_ttl] end
    where vhost = in_vhost and name = in_name
    returning ttl_history into history;
    return history;
end
$$;

-- A period starts a moment ahead, after every time that the server can have given an event. Waiting
-- for that moment puts all later events inside it. A step of the clock must not prolong the wait.
-- A late change came into force at some time in the last period, so that takes the longer TTL.
create function pgque_amqp._change_ttl(
    in_vhost bytea, in_name bytea, in_ttl bigint, in_is_late boolean,
    in_since_ms bigint, in_since timestamptz)
returns bigint[]
language sql as $$
    update pgque_amqp.queue set ttl_history[cardinality(ttl_history)] = in_ttl
    where vhost = in_vhost and name = in_name and in_is_late and ttl_history[cardinality(ttl_history)] < in_ttl;
    select pg_sleep(least(extract(epoch from in_since - clock_timestamp()), 0.25));
    select pgque_amqp._add_ttl(in_vhost, in_name, in_ttl, in_since_ms);
$$;
