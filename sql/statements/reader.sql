-- name: count
select * from pgque_amqp._count($1, $2::text::int8multirange, $3, $4);

-- name: small_read
select * from pgque_amqp._small_read($1, $2::text::int8multirange, $3, $4);

-- name: plan
select slice::text, last_tick, pages
from pgque_amqp._plan($1, $2::text::int8multirange, $3, $4, $5, $6::bigint::integer,
                      $7, $8, $9, $10);

-- name: slice
select slice::text, last_tick, '{}'::bigint[] from pgque_amqp._slice($1, $2::text::int8multirange, $3, $4);

-- name: locate_levels
select * from pgque_amqp._locate_levels($1, $2::text::int8multirange, $3, $4, $5);

-- name: read
select * from pgque_amqp._read_pages($1, $2::text::int8multirange, $3, $4, $5::bigint::integer,
                                     $6, $7, $8, $9, $10, $11, $12);

-- name: read_keys
select * from pgque_amqp._read_keys($1, $2::text::int8multirange, $3, $4, $5::bigint::integer,
                                    $6, $7, $8, $9, $10, $11);

-- name: count_unread
select * from pgque_amqp._count_unread($1, $2::text::int8multirange, $3::text::int8multirange, $4,
                                       $5::bigint::integer, $6);

-- name: fetch
select * from pgque_amqp._fetch_events($1, $2::text::int8multirange, $3, $4, $5, $6, $7, $8);

-- name: locate
select pgque_amqp._locate($1, $2::text::int8multirange, $3);

-- name: read_stream
select * from pgque_amqp._read_stream($1, $2, $3, $4, $5, $6);

-- name: relocate
select pgque_amqp._relocate($1, $2);

-- name: due_messages
select * from pgque_amqp._due_messages($1, $2, $3::bigint > 0, $4, $5, $6, $7, $8);

-- name: next_due
select pgque_amqp._next_due($1, $2);

-- name: revoke_receipts
select number, secret, held::text
from pgque_amqp._revoke_receipts($1, $2, $3::text::int8multirange, $4::bigint > 0);

-- name: read_bookings
select rotation, unread::text, queue, ids::text from pgque_amqp._read_bookings($1, $2::text::int8multirange);
