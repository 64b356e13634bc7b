-- What lets a new queue take over the tables of a deleted one. docs/database.md has the conditions.
alter table pgque_amqp.created_queue
    add column fingerprint bytea, -- of its tables as they were made, or null if they cannot be reused
    add column is_spare boolean not null default false; -- AMQP has deleted it, and no declare has tried it

create index created_queue_spares on pgque_amqp.created_queue (is_spare) where is_spare;
