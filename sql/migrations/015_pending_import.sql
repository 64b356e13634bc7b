-- Imports that have begun and not ended, so that a server can finish one that was interrupted.
create table pgque_amqp.pending_import (
    id text primary key,
    node bigint not null, -- the server that began it
    plan text not null -- JSON, which jsonb would not give back as it was; see src/admin/import/plan.h
);
