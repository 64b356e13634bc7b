-- Which servers there are, and which owns each vhost; docs/clustering.md gives the scheme. Whatever
-- changes either locks the row of `server` first.

-- The first key of an advisory lock. The second is a node's id, for 'tick' a queue's, and for 'lease' a time.
-- 'alive' is held by a node's heartbeat, and 'work' is shared by all its other connections.
create function pgque_amqp._lock(purpose text) returns integer
language sql immutable as $$
    select x'70676100'::integer + array_position(
        '{alive,work,writer,tick,retry,writer-catalog,writer-large,writer-retry,extra_maint,lease,keys}'::text[],
        purpose)
$$;

create function pgque_amqp._this_node() returns integer
language sql stable as $$
    select nullif(current_setting('pgque_amqp.node', true), '')::integer
$$;

-- It changes when a standby is promoted. A managed service may refuse the functions that tell, with
-- any error. Then no restart can be told from a promotion, and a negative number names this run of
-- PostgreSQL.
create function pgque_amqp._timeline() returns bigint
language plpgsql as $$
declare
    promoted_to bigint;
begin
    begin
        return ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint;
    exception when others then
    end;
    begin
        -- The first has it from a promotion until the next checkpoint, and the second from then on.
        promoted_to := (pg_control_recovery()).min_recovery_end_timeline;
        return greatest(promoted_to, (pg_control_checkpoint()).timeline_id);
    exception when others then
    end;
    return -extract(epoch from pg_postmaster_start_time()) * 1e6;
end
$$;

-- Warns if this session's commits have come to give less than a synchronous standby is there for.
-- Unless `in_speaks`, it leaves that to another session.
create function pgque_amqp._check_commits(in_speaks boolean) returns void
language plpgsql as $$
declare
    level constant text := current_setting('synchronous_commit');
    is_weak constant boolean :=
        level in ('local', 'remote_write') and current_setting('synchronous_standby_names') <> '';
begin
    if is_weak and in_speaks and current_setting('pgque_amqp.is_weak', true) is distinct from 'true' then
        raise warning 'database % has a synchronous standby, but synchronous_commit is % for role %, so '
                      'a failover can lose confirmed messages%; set it to on for that role, and restart',
            current_database(), level, session_user,
            case level when 'remote_write' then ' if the standby''s machine crashes too' else '' end;
    end if;
    perform set_config('pgque_amqp.is_weak', is_weak::text, false);
end
$$;

-- Backends belong to the role that logged in, which a setting of `role` hides behind another.
create function pgque_amqp._backend_start(in_pid integer) returns timestamptz
language plpgsql strict set role = none as $$
begin
    return (select backend_start from pg_stat_get_activity(in_pid));
end
$$;

create function pgque_amqp._terminate(in_pid integer) returns boolean
language sql set role = none as $$
    select pg_terminate_backend(in_pid)
$$;

create function pgque_amqp._is_alive(in_node integer) returns boolean
language sql as $$
    select case when in_node = pgque_amqp._this_node() then true
                when pg_try_advisory_lock_shared(pgque_amqp._lock('alive'), in_node)
                then not pg_advisory_unlock_shared(pgque_amqp._lock('alive'), in_node)
                else true end
$$;

-- Every connection starts with this, and may be used only if it gives 'registered', and not
-- 'promoted', 'restarted' or 'evicted'.
create function pgque_amqp._register(in_node integer, in_timeline bigint, in_role text) returns text
language plpgsql as $$
begin
    perform set_config('pgque_amqp.node', in_node::text, false);
    if current_setting('transaction_read_only')::boolean then
        raise read_only_sql_transaction using message = 'the database is read-only';
    end if;
    perform pgque_amqp._check_commits(
        in_role = 'writer' or current_setting('pgque_amqp.is_reconnect', true) = 'true');
    if pgque_amqp._timeline() <> in_timeline then
        return case when least(pgque_amqp._timeline(), in_timeline) < 0 then 'restarted' else 'promoted' end;
    elsif in_role = 'heartbeat' then
        perform set_config('idle_session_timeout', '2500ms', false),
                set_config('idle_in_transaction_session_timeout', '2500ms', false),
                pg_advisory_lock(pgque_amqp._lock('alive'), in_node);
    else
        perform pg_advisory_lock_shared(pgque_amqp._lock('work'), in_node);
        perform pg_try_advisory_lock(pgque_amqp._lock(in_role), in_node) where in_role like 'writer%';
    end if;
    return case when exists (select from pgque_amqp.node where id = in_node) then 'registered'
                else 'evicted' end;
end
$$;

-- Ends the node's backends and removes it. While this holds its 'work' lock, it has no transaction
-- under way, and afterwards it cannot register.
create function pgque_amqp._evict(in_node integer) returns boolean
language plpgsql set lock_timeout = '200ms' as $$
begin
    perform pgque_amqp._terminate(pid) from pg_locks
    where locktype = 'advisory' and classid = pgque_amqp._lock('work') and objid = in_node
      and objsubid = 2 and mode = 'ShareLock' and pid <> pg_backend_pid()
      and database = (select oid from pg_database where datname = current_database());
    perform from pgque_amqp.server for update;
    perform pg_advisory_xact_lock(pgque_amqp._lock('work'), in_node);
    delete from pgque_amqp.node where id = in_node;
    update pgque_amqp.server set version = version + 1 where found;
    return true;
exception when lock_not_available then
    return false;
end
$$;

-- Whether it has shovels or federation upstreams.
create function pgque_amqp._has_outside_ends(in_vhost pgque_amqp.vhost) returns boolean
language sql stable as $$
    select exists (select from pgque_amqp.parameter
                   where vhost = in_vhost.name and component in ('shovel', 'federation-upstream'))
$$;

-- The least schema version of a server that can open the vhost's database and understands all that
-- the vhost holds.
create function pgque_amqp._version_needed(in_vhost pgque_amqp.vhost) returns integer
language plpgsql stable as $$
declare
    -- Release 0.1.0 exits when it loads one of these, and crashes if it is an x-delayed-type.
    later_types constant text[] :=
        '{x-random, x-local-random, x-modulus-hash, x-recent-history, x-federation-upstream}';
    later_types_version constant integer := 8;
    parameters_version constant integer := 14;
    deduplication_version constant integer := 19;
    receipts_version constant integer := 18;
    actions_version constant integer := 20;
    retain_version constant integer := 21;
    -- Before that version, a server passes over their bindings, and leaves them out of its exports.
    later_exchanges constant bytea[] := '{amq.rabbitmq.event, amq.rabbitmq.log}';
begin
    return greatest(in_vhost.schema_version, (
        select receipts_version from pgque_amqp.receipt_key join pgque_amqp.queue q using (pgque_name)
        where q.vhost = in_vhost.name limit 1), (
        select deduplication_version
        where exists (select from pgque_amqp.deduplication where vhost = in_vhost.name)
           or exists (select from pgque_amqp.exchange e where e.vhost = in_vhost.name
                      and position('x-message-deduplication' in convert_to(e.type, 'UTF8') || e.arguments) > 0)), (
        select parameters_version where pgque_amqp._has_outside_ends(in_vhost)), (
        select actions_version from pgque_amqp.queue q
        where q.vhost = in_vhost.name
          and (exists (select from pgque_amqp.removed r where r.pgque_name = q.pgque_name)
               or q.pgque_name in (select pgque_name from pgque_amqp.request where outcome is null))
        limit 1), (
        select retain_version from pgque_amqp.queue q join pgque_amqp.cursor c using (pgque_name)
        where q.vhost = in_vhost.name and c.retain_ms is not null limit 1), (
        select later_types_version from pgque_amqp.exchange e
        where e.vhost = in_vhost.name
          and (e.type = any (later_types) or e.type = 'x-delayed-message' and exists (
                   select from pgque_amqp._fields(e.arguments) f
                   where f.name = 'x-delayed-type' and encode(f.value, 'escape') = any (later_types)))
        limit 1), (
        select parameters_version from pgque_amqp.binding b
        where b.vhost = in_vhost.name
          and (b.source = any (later_exchanges) or b.to_exchange and b.destination = any (later_exchanges))
        limit 1));
end
$$;

-- Gives each vhost without an owner to the node that has the fewest, of those that are new enough for it.
create function pgque_amqp._assign() returns void
language plpgsql as $$
declare
    orphan pgque_amqp.vhost;
    chosen pgque_amqp.node;
    next_term bigint;
begin
    for orphan in select * from pgque_amqp.vhost where owner is null order by name loop
        select * into chosen from pgque_amqp.node n
        where not is_leaving and pgque_amqp._is_alive(id)
          and schema_version >= greatest(pgque_amqp._version_needed(orphan),
                                         (select least_version from pgque_amqp.server))
        order by (select count(*) from pgque_amqp.vhost where owner = n.id), id limit 1;
        continue when not found;
        next_term := pgque_amqp._add_term(orphan.name);
        update pgque_amqp.vhost
        set owner = chosen.id, term = next_term,
            schema_version = case when database is null then 0 else chosen.schema_version end
        where name = orphan.name;
    end loop;
    update pgque_amqp.server set version = version + 1 where next_term is not null;
end
$$;

create function pgque_amqp._add_node(in_name text, in_host text, in_port integer, in_tls boolean)
returns integer
language sql as $$
    with counted as (
        update pgque_amqp.server
        set last_node = last_node + 1, version = version + 1, known_txid = pgque_amqp._own_txid()
        returning last_node, schema_version)
    insert into pgque_amqp.node (id, name, host, port, uses_tls, schema_version)
    select last_node, in_name, in_host, in_port, in_tls, schema_version from counted
    returning set_config('pgque_amqp.node', id::text, false)::integer
$$;

-- On the heartbeat's connection. A dead node at the same address was this server's last run. An empty
-- `in_host` stands for the address that PostgreSQL sees. Gives 'joined', 'taken' or 'tenant'.
create function pgque_amqp._join(in_name text, in_host text, in_port integer, in_tls boolean)
returns text
language plpgsql as $$
declare
    own_host constant text := coalesce(nullif(in_host, ''), host(inet_client_addr()), '127.0.0.1');
    former constant integer :=
        (select min(id) from pgque_amqp.node where host = own_host and port = in_port);
begin
    if exists (select from pgque_amqp.server where tenant is not null) then
        return 'tenant';
    elsif former is not null and (pgque_amqp._is_alive(former) or not pgque_amqp._evict(former)) then
        return 'taken';
    end if;
    perform pg_advisory_lock(pgque_amqp._lock('alive'),
                             pgque_amqp._add_node(in_name, own_host, in_port, in_tls));
    perform pgque_amqp._assign();
    return 'joined';
end
$$;

-- Takes a vhost's own database from whoever had it in an earlier term. Gives 'joined', 'taken',
-- 'foreign', or 'changed' if the term there is no longer the one that the server has judged.
create function pgque_amqp._take_over(in_name text, in_tenant bytea, in_vhost bytea, in_term bigint,
                                      in_found_term bigint default null)
returns text
language plpgsql as $$
begin
    if exists (select from pgque_amqp.server where last_node > 0 and tenant is distinct from in_tenant) then
        return 'foreign';
    elsif exists (select from pgque_amqp.vhost where term not in (in_found_term, in_term)) then
        return 'changed';
    elsif exists (select from pgque_amqp.vhost where term > in_term)
          or exists (select from pgque_amqp.node where not pgque_amqp._evict(id)) then
        return 'taken';
    end if;
    perform pgque_amqp._add_node(in_name, '', 0, false);
    perform pgque_amqp._become_tenant(in_tenant, in_vhost);
    update pgque_amqp.vhost set owner = pgque_amqp._this_node(), term = in_term;
    return 'joined';
end
$$;

-- Four times a second from each server. It writes nothing while all is well. A node has a second
-- to come back for its lock, as all must after PostgreSQL restarts. Gives the configuration unless
-- that is still `in_version`.
create function pgque_amqp._heartbeat(in_version bigint, in_leaving boolean) returns jsonb
language plpgsql as $$
declare
    other record;
begin
    perform pgque_amqp._check_commits(true); -- a reload can bring a standby
    for other in select *, pgque_amqp._is_alive(id) as is_alive from pgque_amqp.node loop
        if other.is_alive = (other.missed_at is not null) then
            if other.is_alive then -- servers do not call a node while they know it as missed
                update pgque_amqp.server set version = version + 1
                where singleton = (select singleton from pgque_amqp.server for update skip locked);
                continue when not found;
            end if;
            update pgque_amqp.node set missed_at = case when not other.is_alive then now() end
            where id = (select id from pgque_amqp.node where id = other.id for no key update skip locked);
        elsif not other.is_alive and abs(extract(epoch from now() - other.missed_at)) > 1 then -- it may step back
            perform pgque_amqp._evict(other.id);
        end if;
    end loop;
    if exists (select from pgque_amqp.node where id = pgque_amqp._this_node() and is_leaving <> in_leaving)
       or not in_leaving and exists (
           select from pgque_amqp.vhost v, pgque_amqp.node n
           where v.owner is null and n.id = pgque_amqp._this_node()
             and n.schema_version >= pgque_amqp._version_needed(v)) then
        update pgque_amqp.server set version = version + 1
        where singleton = (select singleton from pgque_amqp.server for update skip locked);
        if found then
            update pgque_amqp.node set is_leaving = in_leaving where id = pgque_amqp._this_node();
            -- It leaves this term in each vhost's own database, where a copy made before will find it.
            perform pgque_amqp._add_term(name) from pgque_amqp.vhost
            where in_leaving and owner = pgque_amqp._this_node() and database is not null;
            perform pgque_amqp._assign();
        end if;
    end if;
    return (select pgque_amqp._configuration() from pgque_amqp.server where version <> in_version);
end
$$;

-- The PgQue names of this server's queues.
create function pgque_amqp._own_queues() returns setof text
language sql stable as $$
    select q.pgque_name from pgque_amqp.queue q join pgque_amqp.vhost v on v.name = q.vhost
    where v.owner = pgque_amqp._this_node()
$$;
