-- A trigger draws from one of these after each insert into a queue, so that the watcher need not read
-- every queue's sequence. Only a change of the value has a meaning.
do $$
begin
    for signal in 0 .. 15 loop
        execute format('create sequence pgque_amqp.send_signal_%s', signal);
    end loop;
end
$$;
