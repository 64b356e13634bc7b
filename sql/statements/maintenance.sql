-- name: tasks
select task, subject from pgque_amqp._maintenance_tasks($1, $2, $3::bigint > 0, $4::bigint > 0)
union all
select 'replace_stand_ins', '' where case when $4::bigint > 0 then pgque_amqp._has_stand_ins() end
union all
select 'rotate_receipts', '' where case when $4::bigint > 0 then pgque_amqp._receipts_are_due() end
union all
select 'rotate_keys', '' where pgque_amqp._keys_are_due();

-- name: rotate
select * from pgque_amqp._rotate($1);

-- name: retain
select verdict, subscribers from pgque_amqp._retain($1, $2, $3, $4);

-- name: rotate_receipts
select pgque_amqp._rotate_receipts();

-- name: forget_finished
select pgque_amqp._forget_finished($1);

-- name: list_purged
select pgque_amqp._list_purged($1);

-- name: finish_rotation
select pgque_amqp._finish_rotations();

-- name: retry
select pgque_amqp._retry();

-- name: drop_abandoned
select pgque_amqp._drop_abandoned($1);

-- name: forget_removed
select pgque_amqp._forget_removed($1);

-- name: attach_again
select pgque_amqp._reattach($1);

-- name: replace_stand_ins
select pgque_amqp._replace_stand_ins();

-- name: rotate_keys
select pgque_amqp._rotate_keys();

-- name: extra_maint
select queue, function_name from pgque_amqp._extra_maint($1::bigint > 0);
