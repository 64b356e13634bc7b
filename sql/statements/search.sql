-- name: search
-- The queue, a filter, a place, and the most messages, bytes and characters of a body. Bodies are cut
-- last, so that none is read for a row that is left out.
select total, id, place::text, state, deliveries, ev_time, ev_type, substr(ev_data, 1, $6::bigint::integer),
       ev_extra1, octet_length(ev_data), ev_extra3
from (select *, count(*) over () as total,
             sum(least(octet_length(ev_data), $6::bigint) + coalesce(octet_length(ev_extra1), 0))
             over (order by ordinality rows between unbounded preceding and 1 preceding) as bytes_before
      from pgque_amqp._messages($1, $2::text::jsonb, $4, $3::text::jsonb, null, '200 ms') with ordinality) as found
where coalesce(bytes_before, 0) <= $5::bigint
order by ordinality;
