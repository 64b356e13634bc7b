"""Making the server's statements wait: on locks, or for ever."""

from contextlib import closing, contextmanager

import psycopg2

from support.waiting import wait_until


def backend_of(database, role):
    """The pid of the server's newest connection with that role."""
    return wait_until(lambda: database.column(
        "select pid from pg_stat_activity where datname = current_database() "
        "and application_name = %s order by backend_start desc", f"pgque-amqp {role}"), f"a {role}")[0]


def is_alive(database, pid):
    return bool(database.rows("select from pg_stat_activity where pid = %s", pid))


def is_hanging(database, pid):
    return bool(database.rows("select from pg_stat_activity where pid = %s and wait_event = 'PgSleep'", pid))


def tables(database):
    return database.column("select format('%s.%I', schemaname, tablename) from pg_tables "
                           "where schemaname in ('pgq', 'pgque', 'pgque_amqp') order by 1")


@contextmanager
def locked(database, names, mode):
    """Holds a snapshot too, as pg_dump does."""
    with closing(psycopg2.connect(database.conninfo)) as connection:
        connection.cursor().execute("set transaction isolation level repeatable read; select 1; "
                                    f"lock table {', '.join(names)} in {mode} mode")
        yield


def allow_hangs(database, table="pgque_amqp.cursor"):
    """Prepares for `hang`, which then strikes at the commit of a write to that table."""
    database.execute(f"""
        create table public.doomed (pid integer, until timestamptz);
        insert into public.doomed values (null);
        create function public.hang() returns trigger language plpgsql as $$
        begin
            perform pg_sleep(3600) from public.doomed where pid = pg_backend_pid() and now() < until;
            return null;
        end $$;
        create constraint trigger hang after insert or update on {table}
        initially deferred for each row execute function public.hang()""")


def hang(database):
    """Dooms the writer's backend, and returns its pid. The doom lapses, since pids come again."""
    pid = backend_of(database, "writer")
    database.execute("update public.doomed set pid = %s, until = now() + '1 min'", pid)
    return pid
