-- Other roles reach this schema only through the functions and views granted here.

revoke execute on all functions in schema pgque_amqp from public;
grant usage on schema pgque_amqp to public;
grant execute on function pgque_amqp.queue_name(text, text), pgque_amqp.to_text(bytea) to public;

-- The roles are the engine's.
do $$
declare
    engine constant text := pgque_amqp._engine_schema();
begin
    execute format($sql$
        grant execute on function
            pgque_amqp.publish(text, text, text, jsonb, text),
            pgque_amqp.publish(text, text, bytea, jsonb, text),
            pgque_amqp.publish(text, text, jsonb, jsonb, text)
        to %1$I;
        grant execute on function pgque_amqp.ack to %1$I, %2$I;
        grant execute on function
            pgque_amqp.decode_event, pgque_amqp.body, pgque_amqp.body_text, pgque_amqp.properties,
            pgque_amqp.decode_table, pgque_amqp.readable, pgque_amqp.depth,
            pgque_amqp.messages, pgque_amqp.message_page, pgque_amqp.event_body, pgque_amqp.find_messages,
            pgque_amqp.next_batch, pgque_amqp.receive_batch
        to %2$I;
        grant select on pgque_amqp.queues, pgque_amqp.exchanges, pgque_amqp.bindings, pgque_amqp.depths
        to %2$I
    $sql$, engine || '_writer', engine || '_reader');
end
$$;

-- Ages and delayed exchanges. Cancelling undoes a publish, and so is a writer's.
do $$
begin
    execute format($sql$
        grant execute on function pgque_amqp.cancel_delayed to %1$I;
        grant execute on function
            pgque_amqp.oldest_ready_age, pgque_amqp.delayed_messages, pgque_amqp.delayed_page,
            pgque_amqp.delayed_since, pgque_amqp.delayed_text
        to %2$I
    $sql$, pgque_amqp._engine_schema() || '_writer', pgque_amqp._engine_schema() || '_reader');
end
$$;

-- Taking messages needs a reader's rights, and putting them elsewhere a writer's as well.
do $$
declare
    engine constant text := pgque_amqp._engine_schema();
begin
    execute format($sql$
        grant execute on function pgque_amqp.remove_messages, pgque_amqp.move_messages,
                                  pgque_amqp.return_messages, pgque_amqp.replay_dead_letters,
                                  pgque_amqp.replay_messages, pgque_amqp.outcome
        to %I
    $sql$, engine || '_reader');
end
$$;

-- Whoever inserts an event draws from a send signal. A needless draw costs the server a few reads.
do $$
begin
    execute format('grant usage on sequence %s to public', array_to_string(pgque_amqp._signal_sequences(), ', '));
end
$$;
