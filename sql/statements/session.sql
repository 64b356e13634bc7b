-- The first statement on every connection. Event tables have no statistics, so the planner is kept
-- to their index. Stronger settings of synchronous_commit stay as they are. A backend must
-- end soon after its server does, even amid a statement, or its lock keeps the next server away.

-- name: configure
select pg_backend_pid(),
       (select backend_start from pg_stat_activity where pid = pg_backend_pid()),
       (select count(pg_terminate_backend(pid)) from pg_stat_activity
        where pid = $2::bigint and backend_start = $3::timestamptz),
       count(set_config(name, value, false))
from (values ('default_transaction_isolation', 'read committed'),
             ('search_path', 'pg_catalog'),
             ('client_min_messages', 'warning'),
             ('statement_timeout', '0'),
             ('idle_session_timeout', '0'),
             ('client_connection_check_interval', -- PostgreSQL 14 has it on Linux only
              case when version() like '%linux%' then '500ms' else '0' end),
             ('tcp_keepalives_idle', '10'),
             ('tcp_keepalives_interval', '5'),
             ('tcp_keepalives_count', '3'),
             ('lock_timeout', $1::text),
             ('jit', 'off'),
             ('max_parallel_workers_per_gather', '0'),
             ('enable_bitmapscan', 'off'),
             ('random_page_cost', '1.1'),
             ('work_mem', '32MB'),
             ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
             ('default_toast_compression',
              (select case when 'lz4' = any (enumvals) then 'lz4' else setting end
               from pg_settings where name = 'default_toast_compression')))
     as wanted (name, value);
