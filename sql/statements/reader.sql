-- name: count
select * from pgque_amqp._count($1, $2::text::int8multirange, $3::bigint::integer);

-- name: plan
select slice::text, last_tick, pages
from pgque_amqp._plan($1, $2::text::int8multirange, $3, $4, $5, $6::bigint::integer,
                      $7::bigint::integer, $8, $9);

-- name: read
select * from pgque_amqp._read($1, $2::text::int8multirange, $3, $4, $5::bigint::integer,
                               $6::bigint::integer, $7, $8, $9);

-- name: fetch
select * from pgque_amqp._fetch($1, $2::text::int8multirange, $3);
