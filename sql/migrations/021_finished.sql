-- The queue's pgque-retain, or null.
alter table pgque_amqp.cursor add column retain_ms bigint;

-- Which messages a queue with pgque-retain has finished. docs/storage.md explains each column.
create table pgque_amqp.finished (
    pgque_name text not null references pgque_amqp.queue (pgque_name) on delete cascade,
    finished_ms bigint not null,
    block bigint,
    ids int8multirange not null,
    txids int8multirange not null,
    deliveries integer not null,
    is_consumed boolean not null,
    purged jsonb,
    check ((block is null) = (purged is not null))
);

create index finished_by_block on pgque_amqp.finished (pgque_name, block);
create index finished_by_time on pgque_amqp.finished (pgque_name, finished_ms);
