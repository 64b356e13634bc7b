-- Removing and moving chosen messages. docs/storage.md explains the columns.

-- Runs of the ids of messages that an action took out of their queue. No two of a queue overlap.
create table pgque_amqp.removed (
    pgque_name text not null references pgque_amqp.queue (pgque_name) on delete cascade,
    first_id bigint not null,
    last_id bigint not null,
    txid bigint not null,
    primary key (pgque_name, last_id) include (first_id)
);
create index removed_by_txid on pgque_amqp.removed (pgque_name, txid);

-- Actions that SQL has asked for. One is open until it has an outcome.
create table pgque_amqp.request (
    id uuid primary key,
    pgque_name text not null references pgque_amqp.queue (pgque_name) on delete cascade,
    verb text not null,
    body jsonb not null,
    requested_at timestamptz not null default clock_timestamp(),
    outcome jsonb,
    finished_at timestamptz
);
create index request_open on pgque_amqp.request (requested_at) where outcome is null;
create index request_finished on pgque_amqp.request (finished_at) where finished_at is not null;
