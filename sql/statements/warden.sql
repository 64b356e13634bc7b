-- name: beat
select pgque_amqp._beat($1, $2::bigint > 0)::text;
