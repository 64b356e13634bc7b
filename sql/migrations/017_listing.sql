-- What a listing of a queue's messages needs. docs/storage.md explains the columns.

alter table pgque_amqp.cursor add column departures bigint not null default 0,
                              add column has_changed_mode boolean not null default false;

alter table pgque_amqp.delayed_retry add column ev_id bigint;
update pgque_amqp.delayed_retry set ev_id = nextval(queue_event_seq) from pgque.queue where queue_name = pgque_name;
create index delayed_retry_by_id on pgque_amqp.delayed_retry (pgque_name, ev_id);

-- A message with its event's columns. `place` lets a listing go on after it.
create type pgque_amqp.listed as (
    id bigint, state text, deliveries integer, level integer, txid bigint,
    ev_time timestamptz, ev_type text, ev_data text, ev_extra1 text, ev_extra2 text, ev_extra3 text,
    place jsonb);
