-- Deduplication; docs/storage.md has the formats.

-- A queue or exchange that deduplicates. A scope is a random number that its records bear, so
-- dropping or changing it forgets them. Only a queue has settings here, for publishes from SQL.
create table pgque_amqp.deduplication (
    vhost bytea not null,
    queue bytea,
    exchange bytea,
    id_scope bigint primary key,
    header_scope bigint not null,
    window_ms bigint,
    header bytea,
    header_ttl_ms bigint,
    header_count bigint,
    unique (vhost, queue),
    unique (vhost, exchange),
    foreign key (vhost, queue) references pgque_amqp.queue on delete cascade,
    foreign key (vhost, exchange) references pgque_amqp.exchange on delete cascade,
    check (num_nonnulls(queue, exchange) = 1)
);

-- Which of the two tables takes new rows. The row comes with the first of pgque_amqp.deduplication.
create table pgque_amqp.key_rotation (
    singleton boolean primary key default true check (singleton),
    side smallint not null default 0,
    copied_blocks bigint, -- of the other table, while its live records are being copied forward
    checked_at timestamptz not null default now()
);

-- Of a key's records, the last in the current table counts, or else the last in the other.
create table pgque_amqp.key_record (
    scope bigint not null,
    taken_ms bigint not null,
    expires_ms bigint not null,
    token bigint not null, -- of the publish, so that one which is repeated knows its own record
    key uuid not null,
    turn integer not null, -- counts the key's records in one table, from 0
    side smallint not null,
    number bigint, -- counts the scope's records, if only the last `kept` of them count
    kept bigint
) partition by list (side);

create table pgque_amqp.key_record_0 partition of pgque_amqp.key_record for values in (0);
create table pgque_amqp.key_record_1 partition of pgque_amqp.key_record for values in (1);
alter table pgque_amqp.key_record_0 add primary key (scope, key, turn);
alter table pgque_amqp.key_record_1 add primary key (scope, key, turn);
create index on pgque_amqp.key_record (scope, number) where number is not null;

-- The keys that a SQL transaction is to take as it commits. A row means nothing afterwards.
create table pgque_amqp.key_claim (
    txid bigint not null,
    ev_id bigint not null,
    scope bigint not null,
    ttl_ms bigint not null,
    window_ms bigint,
    kept bigint,
    key uuid not null,
    side smallint not null,
    pgque_name text not null
) partition by list (side);

create unlogged table pgque_amqp.key_claim_0 partition of pgque_amqp.key_claim for values in (0);
create unlogged table pgque_amqp.key_claim_1 partition of pgque_amqp.key_claim for values in (1);
create index on pgque_amqp.key_claim (txid, scope, key);

-- sql/functions gives it its body.
create function pgque_amqp.take_claimed_keys() returns trigger language plpgsql as 'begin return null; end';

create constraint trigger take_claimed_keys after insert on pgque_amqp.key_claim
deferrable initially deferred for each row execute function pgque_amqp.take_claimed_keys();
