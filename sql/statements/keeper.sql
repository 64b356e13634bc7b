-- name: tick
select postponed, drawn from pgque_amqp._tick($1);

-- name: tick_others
select pgque_amqp._tick_others();

-- name: sweep
select pgque_amqp._sweep();

-- name: advance
select pgque_amqp._advance($1);

-- name: boundary
select finished::text, tick from pgque_amqp._boundary($1);
