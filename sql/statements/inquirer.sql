-- Each takes a JSON object as text, and returns JSON.

-- name: queues
select pgque_amqp._report_queues($1::text::jsonb ->> 'vhost');
