-- Reading, replaying and purging dead letters.

-- Does a foreign key's work: the queue and the consumer exist, and stay until this row commits.
create or replace function pgque._check_dead_letter() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform from pgq.queue, pgq.consumer
    where queue_id = new.dl_queue_id and co_id = new.dl_consumer_id for key share;
    if not found then
        raise foreign_key_violation using message = format(
            'a dead letter names queue %s and consumer %s, and one of them does not exist',
            new.dl_queue_id, new.dl_consumer_id);
    end if;
    return new;
end $$;

create or replace trigger check_references
before insert or update of dl_queue_id, dl_consumer_id on pgque.dead_letter
for each row execute function pgque._check_dead_letter();

create or replace function pgque.dlq_inspect(i_queue_name text, i_limit_count integer default 100)
returns setof pgque.dead_letter
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select * from pgque.dead_letter
    where dl_queue_id = (select queue_id from pgq.queue where queue_name = i_queue_name)
    order by dl_time desc, dl_id desc limit i_limit_count
$$;

-- Sends the letter as a new event, which every subscriber sees, and returns its id. Deleting comes
-- first, so that of two sessions that replay one letter only one sends it.
create or replace function pgque.dlq_replay(i_dead_letter_id bigint) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    letter record;
begin
    delete from pgque.dead_letter using pgq.queue
    where dl_id = i_dead_letter_id and queue_id = dl_queue_id
    returning queue_name, dead_letter.* into letter;
    if not found then
        raise exception 'dead letter entry not found: %', i_dead_letter_id;
    end if;
    return pgque.insert_event(letter.queue_name, letter.ev_type, letter.ev_data,
                              letter.ev_extra1, letter.ev_extra2, letter.ev_extra3, letter.ev_extra4);
end $$;

-- A letter that cannot be sent stays where it is, and does not stop the others.
create or replace function pgque.dlq_replay_all(
    i_queue_name text, out replayed bigint, out failed bigint, out first_error text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    letter_id bigint;
begin
    replayed := 0;
    failed := 0;
    for letter_id in
        select dl_id from pgque.dead_letter
        where dl_queue_id = (select queue_id from pgq.queue where queue_name = i_queue_name)
        order by dl_id for update
    loop
        begin
            perform pgque.dlq_replay(letter_id);
            replayed := replayed + 1;
        exception when others then
            failed := failed + 1;
            first_error := coalesce(first_error, format('dl_id=%s: %s', letter_id, sqlerrm));
            raise warning 'dead letter % was not replayed: %', letter_id, sqlerrm;
        end;
    end loop;
end $$;

create or replace function pgque.dlq_purge(i_queue_name text, i_older_than interval default '30 days')
returns integer
language sql security definer set search_path = pg_catalog, pg_temp as $$
    with purged as (
        delete from pgque.dead_letter
        where dl_queue_id = (select queue_id from pgq.queue where queue_name = i_queue_name)
          and dl_time < now() - i_older_than
        returning dl_id)
    select count(*)::integer from purged
$$;
