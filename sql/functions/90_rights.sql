-- Other roles reach this schema only through the functions and views granted here.

revoke execute on all functions in schema pgque_amqp from public;
grant usage on schema pgque_amqp to public;
grant execute on function pgque_amqp.queue_name(text, text), pgque_amqp.to_text(bytea) to public;
