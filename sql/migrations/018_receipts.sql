-- Receipts. docs/storage.md explains the tables.

create table pgque_amqp.receipt_key (
    pgque_name text primary key references pgque_amqp.queue (pgque_name) on delete cascade,
    number bigint not null unique,
    secret bytea not null default sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())),
    version bigint not null default 0
);

-- It gets its row with the first key.
create table pgque_amqp.receipt_rotation (
    singleton boolean primary key default true check (singleton),
    number bigint not null unique default 0, -- as a key, `for key share` notices only its changes
    rotated_at timestamptz not null default now(),
    period interval not null default '1 minute'
);

create table pgque_amqp.receipt (
    key_number bigint not null,
    id bigint not null,
    booked_txid bigint, -- null if it is revoked
    part smallint not null,
    primary key (key_number, id, part)
) partition by list (part);

create index receipt_by_booking on pgque_amqp.receipt (booked_txid);

create table pgque_amqp.receipt_0 partition of pgque_amqp.receipt for values in (0);
create table pgque_amqp.receipt_1 partition of pgque_amqp.receipt for values in (1);
create table pgque_amqp.receipt_2 partition of pgque_amqp.receipt for values in (2);
