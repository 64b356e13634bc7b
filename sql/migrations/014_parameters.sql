-- Runtime parameters, limits, and two more settings of a vhost.

-- Shovels, federation upstreams, operator policies and vhosts' limits. A value may hold passwords, so
-- no view shows it.
create table pgque_amqp.parameter (
    vhost bytea not null references pgque_amqp.vhost on delete cascade,
    component text not null,
    name text not null,
    value jsonb not null,
    author text references pgque_amqp.account on delete set null, -- who may read those passwords
    primary key (vhost, component, name)
);

create table pgque_amqp.global_parameter (
    name text primary key,
    value jsonb not null
);

alter table pgque_amqp.account add column limits jsonb not null default '{}';

alter table pgque_amqp.vhost
    add column protected_from_deletion boolean not null default false,
    add column tracing boolean not null default false;

-- It counts while there is no global parameter cluster_name.
alter table pgque_amqp.server add column default_cluster_name text not null default 'pgque-amqp';

-- Federation tells brokers apart by name. One that has run before keeps the name and the id that its
-- metrics are labelled with.
alter table pgque_amqp.server
    alter column default_cluster_name set default 'pgque-amqp-' || left(gen_random_uuid()::text, 8);
update pgque_amqp.server set default_cluster_name = default where last_node = 0;

insert into pgque_amqp.global_parameter
select 'internal_cluster_id', to_jsonb('pgque-amqp-cluster-id-' || gen_random_uuid())
from pgque_amqp.server where last_node = 0;
