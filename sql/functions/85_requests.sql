-- Actions that SQL asks for. The vhost's owner carries each out after the commit, as it does those of
-- the HTTP API, and stores the outcome in the same transaction.

-- `in_choice` is the body of the HTTP request, without `to`. The server checks its keys.
create function pgque_amqp._request(in_verb text, in_queue text, in_target text, in_choice jsonb, in_vhost text)
returns uuid
language plpgsql as $$
declare
    source constant text := pgque_amqp._durable_queue(in_queue, in_vhost);
    caller constant name := coalesce(nullif(current_setting('role'), 'none'), session_user);
    request_id constant uuid := gen_random_uuid();
begin
    if in_verb <> 'remove' and not pg_has_role(caller, pgque_amqp._engine_schema() || '_writer', 'usage') then
        raise insufficient_privilege using message = format('%s may not send messages', caller);
    end if;
    perform pgque_amqp._check_not_moved(convert_to(in_vhost, 'UTF8'));
    if jsonb_typeof(in_choice) is distinct from 'object' then
        raise invalid_parameter_value using message = 'name the messages by an object, such as {"ids": [1, 2]}';
    end if;
    if in_target is not null then
        in_choice := in_choice || jsonb_build_object('to', in_target);
    end if;
    insert into pgque_amqp.request (id, pgque_name, verb, body) values (request_id, source, in_verb, in_choice);
    return request_id;
end
$$;

create or replace function pgque_amqp.remove_messages(queue text, choice jsonb, vhost text default '/')
returns uuid
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque_amqp._request('remove', queue, null, choice, vhost)
$$;

create or replace function pgque_amqp.move_messages(queue text, target text, choice jsonb, vhost text default '/')
returns uuid
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque_amqp._request('move', queue, target, choice, vhost)
$$;

create or replace function pgque_amqp.return_messages(queue text, choice jsonb default '{}', vhost text default '/')
returns uuid
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque_amqp._request('return', queue, null, choice, vhost)
$$;

create or replace function pgque_amqp.replay_messages(queue text, choice jsonb, vhost text default '/')
returns uuid
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque_amqp._request('replay', queue, null, choice, vhost)
$$;

-- Null until the request has been carried out or refused.
create or replace function pgque_amqp.outcome(request uuid) returns jsonb
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select r.outcome from pgque_amqp.request r where r.id = $1
$$;

-- In the order in which they were made, and only the first hundred of a queue.
create function pgque_amqp._open_requests(in_vhosts bytea[])
returns table (vhost bytea, pgque_name text, id text, verb text, body text)
language sql stable as $$
    select vhost, pgque_name, id::text, verb, body::text
    from (select q.vhost, r.*, row_number() over (partition by pgque_name order by requested_at) as place
          from pgque_amqp.request r join pgque_amqp.queue q using (pgque_name)
          where r.outcome is null and q.vhost = any (in_vhosts)) as open
    where place <= 100 order by requested_at
$$;

-- An outcome is kept for a day at least.
create function pgque_amqp._finish_request(in_id uuid, in_outcome jsonb) returns void
language sql as $$
    update pgque_amqp.request set outcome = in_outcome, finished_at = clock_timestamp()
    where id = in_id and outcome is null;
    delete from pgque_amqp.request where id = any (array(
        select id from pgque_amqp.request where finished_at < now() - interval '1 day'
        limit 100 for update skip locked));
$$;

create or replace function pgque_amqp.replay_dead_letters(queue text, choice jsonb, vhost text default '/')
returns uuid
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select pgque_amqp._request('replay_dead_letters', queue, null, choice, vhost)
$$;
