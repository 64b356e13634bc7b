-- Each takes a JSON object as text, and returns JSON.

-- name: queues
select pgque_amqp._report_queues(vhost, name)
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text);

-- name: list_dead_letters
select pgque_amqp._list_dead_letters(vhost, name, after, count)
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text, after bigint, count bigint);

-- name: list_dead_letter_ids
select pgque_amqp._list_dead_letter_ids(vhost, name, after, count)
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text, after bigint, count bigint);

-- name: dead_letter_body
select pgque_amqp._dead_letter_body(vhost, name, id, "offset")
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text, id bigint, "offset" integer);

-- name: count_dead_letters
select pgque_amqp._count_dead_letters($1::text::jsonb ->> 'vhost');

-- name: clear_dead_letters
select pgque_amqp._clear_dead_letters(vhost, name, replays, ids, after, last)
from jsonb_to_record($1::text::jsonb)
     as given (vhost text, name text, replays boolean, ids jsonb, after bigint, last bigint);

-- name: fail_request
select 'null', pgque_amqp._finish_request(id, jsonb_build_object('error', 'failed', 'reason', reason))
from jsonb_to_record($1::text::jsonb) as given (id uuid, reason text);

-- name: replay_dead_letters
-- A request from SQL that has its outcome already is not carried out again.
select case when exists (select from pgque_amqp.request r where r.id = given.request and r.outcome is not null) then 'null'
            else pgque_amqp._replay_dead_letters(vhost, name, ids, everyone, room, room_bytes, after, last) end
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text, ids jsonb, everyone boolean, room bigint,
                                                room_bytes bigint, after bigint, last bigint, request uuid);

-- name: unclaimed
select coalesce(json_object_agg(asked, json_build_array(tally.events, tally.bytes)), '{}')
from jsonb_array_elements_text($1::text::jsonb -> 'names') as asked
join pgque_amqp.queue q on q.vhost = convert_to($1::text::jsonb ->> 'vhost', 'UTF8')
                       and q.name = convert_to(asked, 'UTF8')
join pgque_amqp.cursor c using (pgque_name), pgque_amqp._unclaimed_tally(c) as tally;

-- name: finish_request
select 'null', pgque_amqp._finish_request(request, outcome)
from jsonb_to_record($1::text::jsonb) as given (request uuid, outcome jsonb);

-- name: note_copy
select 'null', pgque_amqp._note_copy(convert_to(vhost, 'UTF8'), term)
from jsonb_to_record($1::text::jsonb) as given (vhost text, term bigint);

-- name: review_instance
select pgque_amqp._review_instance(known, answering)::text
from jsonb_to_record($1::text::jsonb) as given (known jsonb, answering jsonb);

-- name: holds_delayed
select to_json(exists (select from pgque_amqp.delayed d
                       where d.vhost = convert_to(given.vhost, 'UTF8') and d.exchange = decode(name, 'base64')))
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text);

-- name: shovel_progress
select pgque_amqp._shovel_progress(convert_to(vhost, 'UTF8'), name, value, moved)::text
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text, value jsonb, moved bigint);

-- name: count_delayed
-- What SQL has handed over to be routed is due at 0, and is not delayed.
select coalesce(jsonb_object_agg(replace(encode(exchange, 'base64'), chr(10), ''), count), '{}')::text
from (select exchange, count(*) from pgque_amqp.delayed
      where vhost = convert_to($1::text::jsonb ->> 'vhost', 'UTF8') and due_ms > 0
      group by exchange) as counted;

-- name: oldest_ready
select json_agg(round(1000 * pgque_amqp._oldest_ready_age(q.pgque_name, (asked ->> 'only_group')::boolean))::bigint
                order by place)
from jsonb_array_elements($1::text::jsonb -> 'queues') with ordinality as item (asked, place)
left join pgque_amqp.queue q on q.vhost = convert_to($1::text::jsonb ->> 'vhost', 'UTF8')
                            and q.name = convert_to(asked ->> 'name', 'UTF8');

-- name: list_delayed
select pgque_amqp._list_delayed(vhost, name, filter, due, id, count, body_bytes)
from jsonb_to_record($1::text::jsonb)
     as given (vhost text, name text, filter jsonb, due bigint, id bigint, count bigint, body_bytes integer);

-- name: remove_delayed
select pgque_amqp._remove_delayed(vhost, name, filter, due, id)
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text, filter jsonb, due bigint, id bigint);

-- name: delayed_body
select pgque_amqp._delayed_body(vhost, name, due, id, "offset")
from jsonb_to_record($1::text::jsonb) as given (vhost text, name text, due bigint, id bigint, "offset" integer);
