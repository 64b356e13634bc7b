-- Names are bytea because AMQP lets them hold NUL. They are otherwise UTF-8.
-- Arguments are AMQP field tables, without the leading length, exactly as they were declared.

create schema pgque_amqp;

create table pgque_amqp.server (
    singleton boolean primary key default true check (singleton),
    schema_version integer not null,
    functions_digest bytea,
    -- Raised by each change to the configuration, the nodes or the owners of vhosts.
    version bigint not null default 1,
    -- Servers prove to each other that they know it.
    secret bytea not null
        default sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())),
    last_node integer not null default 0,
    -- Set if this is one vhost's own database: names the vhost and its main database.
    tenant bytea,
    -- A transaction id of this cluster. One from the future betrays a restored dump.
    known_txid bigint not null default 0
);

insert into pgque_amqp.server (schema_version) values (0);

-- The servers that use this database. A server that has no row here can do nothing in it.
create table pgque_amqp.node (
    id integer primary key,
    name text not null,
    host text not null,
    port integer not null,
    uses_tls boolean not null,
    is_leaving boolean not null default false,
    missed_at timestamptz -- when it was first seen without its lock
);

create table pgque_amqp.vhost (
    name bytea primary key,
    description text not null default '',
    tags jsonb not null default '[]',
    default_queue_type text not null default 'classic',
    database text, -- its own, as libpq's conninfo
    owner integer references pgque_amqp.node on delete set null,
    term bigint not null default 0, -- rises with each new owner
    -- Still true at an adoption if the last owner did not stop cleanly.
    running boolean not null default false
);

create table pgque_amqp.account (
    name text primary key,
    -- In base64, and empty if no password logs in. docs/security.md gives each algorithm's format.
    password_hash text not null,
    hashing_algorithm text not null,
    tags jsonb not null
);

create table pgque_amqp.permission (
    vhost bytea not null references pgque_amqp.vhost on delete cascade,
    account text not null references pgque_amqp.account on delete cascade,
    configure text not null,
    write text not null,
    read text not null,
    primary key (vhost, account)
);

create table pgque_amqp.topic_permission (
    vhost bytea not null references pgque_amqp.vhost on delete cascade,
    account text not null references pgque_amqp.account on delete cascade,
    exchange text not null,
    write text not null,
    read text not null,
    primary key (vhost, account, exchange)
);

create table pgque_amqp.exchange (
    vhost bytea not null references pgque_amqp.vhost on delete cascade,
    name bytea not null,
    type text not null,
    auto_delete boolean not null,
    internal boolean not null,
    arguments bytea not null,
    primary key (vhost, name)
);

create table pgque_amqp.queue (
    vhost bytea not null references pgque_amqp.vhost,
    name bytea not null,
    pgque_name text not null unique,
    auto_delete boolean not null,
    arguments bytea not null,
    primary key (vhost, name)
);

-- The source may be one of amq.*, which have no row in pgque_amqp.exchange.
create table pgque_amqp.binding (
    id bigint generated always as identity primary key,
    vhost bytea not null references pgque_amqp.vhost on delete cascade,
    source bytea not null,
    to_exchange boolean not null,
    destination bytea not null,
    routing_key bytea not null,
    arguments bytea not null
);

create unique index binding_identity on pgque_amqp.binding
    (vhost, source, routing_key, to_exchange, destination, sha256(arguments));
create index binding_destination on pgque_amqp.binding (vhost, to_exchange, destination);

-- The PgQue queues that we created, and so may drop. A row outlives its AMQP queue for as long as
-- the PgQue queue has subscribers.
create table pgque_amqp.created_queue (
    pgque_name text primary key,
    pgque_id integer not null
);

-- What AMQP has consumed of a queue. docs/storage.md explains each column.
create table pgque_amqp.cursor (
    pgque_name text primary key references pgque_amqp.queue (pgque_name) on delete cascade,
    mode text not null default 'sql-only' check (mode in ('own', 'sql-only', 'shared')),
    uncounted int8multirange not null default '{}',
    claimed int8multirange not null default '{}',
    owners integer[] not null default '{}',
    mark text,
    suspect int8multirange not null default '{}',
    backlogs jsonb not null default '[]',
    pending bigint[] not null default '{}',
    oldest_txid bigint,
    seen_id bigint not null default 0,
    ready bigint not null default 0,
    unacked bigint not null default 0
) with (fillfactor = 30);

create table pgque_amqp.policy (
    vhost bytea not null references pgque_amqp.vhost on delete cascade,
    name text not null,
    pattern text not null,
    apply_to text not null,
    priority bigint not null,
    definition jsonb not null,
    primary key (vhost, name)
);

-- Durable exchanges that have had a binding to something in the server's memory since it started.
create table pgque_amqp.memory_route (
    vhost bytea not null references pgque_amqp.vhost on delete cascade,
    exchange bytea not null,
    primary key (vhost, exchange)
);

-- Messages that wait at an x-delayed-message exchange. docs/storage.md gives the envelope's format.
create table pgque_amqp.delayed (
    due_ms bigint not null, -- since 1970, on the server's clock
    id bigint not null,
    vhost bytea not null,
    exchange bytea not null,
    envelope bytea not null,
    body bytea not null,
    primary key (due_ms, id)
);

create index delayed_by_vhost on pgque_amqp.delayed (vhost, due_ms, id);

-- For the rows of `delayed` that are due at 0: messages that SQL leaves to the server to route.
create sequence pgque_amqp.hand_over_id;

insert into pgque_amqp.vhost (name, description) values ('/', 'Default virtual host');

insert into pgque_amqp.account
select 'guest', encode(salt || sha256(salt || 'guest'::bytea), 'base64'),
       'rabbit_password_hashing_sha256', '["administrator"]'
from substring(uuid_send(gen_random_uuid()) for 4) as salt;

insert into pgque_amqp.permission values ('/', 'guest', '.*', '.*', '.*');
