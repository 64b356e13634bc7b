-- Whether this main database may use what lies outside it; docs/clustering.md gives the scheme. The
-- stamp 'primary' allows everything. A copy may have stamps that each allow one vhost's own database.

create function pgque_amqp._vhost_purpose(in_vhost bytea) returns text
language sql immutable as $$
    select 'vhost ' || encode(in_vhost, 'hex')
$$;

create function pgque_amqp._is_withheld(in_vhost pgque_amqp.vhost) returns boolean
language sql stable as $$
    select in_vhost.database is not null and not pgque_amqp._has_stamp('primary')
           and not pgque_amqp._has_stamp(pgque_amqp._vhost_purpose(in_vhost.name))
$$;

-- The purposes of those stamps, for a database that takes this one's place.
create function pgque_amqp._outside_rights() returns text[]
language sql stable as $$
    select array(select distinct purpose from pgque_amqp.stamp
                 where (purpose = 'primary' or starts_with(purpose, 'vhost '))
                   and pgque_amqp._has_stamp(purpose))
$$;

create function pgque_amqp._set_outside_rights(in_purposes text[]) returns void
language sql as $$
    update pgque_amqp.server set version = version + 1;
    delete from pgque_amqp.stamp where purpose = 'primary' or starts_with(purpose, 'vhost ')
                                       or starts_with(purpose, 'instance ');
    select pgque_amqp._set_stamp(purpose) from unnest(in_purposes) as purpose;
$$;

-- A clock, since a failover can take a counter back, and so that no copy gives out the same.
create function pgque_amqp._next_term(in_vhost pgque_amqp.vhost) returns bigint
language sql as $$
    select greatest(in_vhost.term + 1, in_vhost.terms[cardinality(in_vhost.terms)] + 1,
                    (extract(epoch from clock_timestamp()) * 1e6)::bigint)
$$;

-- Gives out the next term, and remembers the last hundred.
create function pgque_amqp._add_term(in_vhost bytea) returns bigint
language sql as $$
    update pgque_amqp.vhost v
    set terms = case when database is null then '{}'::bigint[]
                     else terms[greatest(cardinality(terms) - 98, 1):] end || pgque_amqp._next_term(v)
    where name = in_vhost
    returning terms[cardinality(terms)]
$$;

-- Begins a term, later than `in_found_term`, whose owner takes the vhost's own database from whoever
-- has had it until now.
create function pgque_amqp._restart_terms(in_vhost bytea, in_found_term bigint) returns bigint
language sql as $$
    update pgque_amqp.server set version = version + 1;
    update pgque_amqp.vhost v set term = greatest(pgque_amqp._next_term(v), in_found_term + 1)
    where name = in_vhost;
    update pgque_amqp.vhost set terms = array[term] where name = in_vhost returning term;
$$;

-- Has the vhost served from that database, even if this one is a copy.
create function pgque_amqp._set_vhost_database(in_vhost bytea, in_conninfo text, in_found_term bigint)
returns bigint
language sql as $$
    select from pgque_amqp.server for update;
    update pgque_amqp.vhost set database = in_conninfo where name = in_vhost;
    select pgque_amqp._set_stamp(pgque_amqp._vhost_purpose(in_vhost));
    select pgque_amqp._restart_terms(in_vhost, in_found_term);
$$;

-- The owner in `in_term` has found that the vhost's own database follows another main database.
create function pgque_amqp._note_copy(in_vhost bytea, in_term bigint) returns void
language plpgsql as $$
begin
    perform from pgque_amqp.server for update;
    delete from pgque_amqp.stamp
    where purpose in ('primary', pgque_amqp._vhost_purpose(in_vhost))
      and exists (select from pgque_amqp.vhost where name = in_vhost and term = in_term);
    update pgque_amqp.server set version = version + 1 where found;
end
$$;

-- Makes this the own database of one vhost, which no other vhost and no main database may use.
create function pgque_amqp._become_tenant(in_tenant bytea, in_vhost bytea) returns void
language sql as $$
    update pgque_amqp.server set tenant = in_tenant, last_node = greatest(last_node, 1);
    delete from pgque_amqp.vhost where name <> in_vhost;
    insert into pgque_amqp.vhost (name) values (in_vhost) on conflict do nothing;
$$;

-- In a vhost's own database: its owner's lease has just been renewed. That shows as an advisory lock
-- whose key is the time, in half seconds, so that nothing is written. `in_latest_term` is later than
-- `in_term` once the main database knows that the owner is leaving.
create function pgque_amqp._show_lease(in_term bigint, in_latest_term bigint) returns void
language plpgsql as $$
declare
    shown constant integer := nullif(current_setting('pgque_amqp.lease', true), '');
    moment constant integer := floor(extract(epoch from clock_timestamp()) * 2)::bigint % (1::bigint << 31);
begin
    if in_latest_term > in_term then
        update pgque_amqp.vhost set term = in_latest_term where term = in_term;
    end if;
    perform pg_advisory_lock_shared(pgque_amqp._lock('lease'), moment);
    perform pg_advisory_unlock_shared(pgque_amqp._lock('lease'), shown),
            set_config('pgque_amqp.lease', moment::text, false);
end
$$;
