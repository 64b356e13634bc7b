-- How many messages a shovel has moved towards a numeric src-delete-after. A new value starts from 0.
alter table pgque_amqp.parameter add column moved bigint not null default 0;
