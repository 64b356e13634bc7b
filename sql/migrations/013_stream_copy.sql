-- How far another broker's stream has been copied to this one: the offset, as that counts, after the last.

alter table pgque_amqp.stream add copied_offset bigint not null default 0;
