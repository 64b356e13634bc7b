"""Queues, sending, receiving and housekeeping through pgque.*."""

import re

import pytest
from psycopg2.errors import ForeignKeyViolation, RaiseException

from adapter import test_adapter_support as support
from support.waiting import wait_until

engine, sql, payloads = support.engine, support.sql, support.payloads


def make_dead_letters(sql, *texts):
    sql.call("set_queue_config", "q", "max_retries", "0")
    sql.publish(*texts)
    messages = sql.table("receive", "q", "c")
    for message in messages:
        sql.nack(message)
    sql.call("ack", messages[0].batch_id)


def test_version_names_the_engine(engine):
    expected = {"pgque": r"0\.\d+\.\d+(-\S+)?", "pgq": re.escape("0.2.0 (pgque-amqp adapter 2 over PgQ)")}
    assert re.fullmatch(expected[engine.database.engine], engine.admin.call("version"))


def test_installing_again_keeps_everything(engine, sql):
    make_dead_letters(sql, "dead")
    sql.publish("waiting")
    sql.rows("update pgque.config set tick_period_ms = 50")
    engine.install()
    assert payloads(sql.table("receive", "q", "c")) == ["waiting"]
    assert [letter.ev_data for letter in sql.table("dlq_inspect", "q")] == ["dead"]
    assert sql.value("select queue_max_retries from pgque.queue") == 0
    assert sql.value("select tick_period_ms from pgque.config") == 50


def test_queue_names_are_any_text_of_up_to_57_bytes(sql):
    name = "é" * 24 + "'; \"%s.\\x"
    assert [sql.call("create_queue", name), sql.call("create_queue", name)] == [1, 0]
    assert sql.call("send_batch", name, ["x"]) == [1]
    with pytest.raises(RaiseException, match="queue name too long"):
        sql.call("create_queue", name + "y")


def test_drop_needs_force_for_consumers_and_leaves_nothing(sql):
    make_dead_letters(sql, "dead")
    sql.call("create_queue", "other")
    sql.call("subscribe", "other", "c")
    sql.call("set_queue_config", "q", "max_retries", "3")
    sql.publish("retried")
    sql.nack(sql.table("receive", "q", "c")[0])
    with pytest.raises(RaiseException, match="consumers still attached"):
        sql.call("drop_queue", "q")
    assert sql.call("drop_queue", "q", True) == 1
    assert sql.rows("select from pgque.dead_letter union all select from pgque.retry_queue") == []
    with pytest.raises(RaiseException, match="No such event queue"):
        sql.call("drop_queue", "q", True)


def test_settings_change_reset_and_refuse(sql):
    def settings():
        return sql.rows("select queue_max_retries, queue_ticker_max_count from pgque.queue")

    for values, expected in [(("2", "7"), (2, 7)), ((None, None), (None, 500))]:
        sql.call("set_queue_config", "q", "max_retries", values[0])
        sql.call("set_queue_config", "q", "ticker_max_count", values[1])
        assert settings() == [expected]
    for name, value in [("max_retries", "-1"), ("ticker_max_count", "0"), ("rotation_period", "0"),
                        ("ticker_max_lag", "-1 s"), ("ntables", "4"), (None, "1")]:
        with pytest.raises(RaiseException):
            sql.call("set_queue_config", "q", name, value)
    assert settings() == [(None, 500)]


def test_every_way_to_send_arrives_in_order(sql):
    ids = [sql.value(f"select pgque.{call}") for call in [
        "send('q', ' raw ')", """send('q', '{"a":1}'::jsonb)""", "send('q', 't', null::text)",
        "send('q', 't', '[1,2]'::jsonb)", "insert_event('q', 't', 'three')",
        "insert_event('q', 't', 'seven', '1', '2', '3', '4')"]]
    for call in ["'q', array['a', null]", "'q', 't', array['b']", "'q', array['[3,4]']::jsonb[]",
                 "'q', 't', array['5']::jsonb[]", "'q', '{}'::text[]"]:
        ids += sql.value(f"select pgque.send_batch({call})")
    assert sql.table("receive", "q", "c") == []
    sql.tick()
    messages = sql.table("receive", "q", "c")
    assert [message.msg_id for message in messages] == ids
    assert [(message.type, message.payload) for message in messages] == [
        ("default", " raw "), ("default", '{"a": 1}'), ("t", None), ("t", "[1, 2]"), ("t", "three"),
        ("t", "seven"), ("default", "a"), ("default", None), ("t", "b"), ("default", "[3, 4]"),
        ("t", "5")]
    assert messages[5][-4:] == ("1", "2", "3", "4")


@pytest.mark.parametrize("call, cause", [
    ("send('missing', 'x')", "queue not found: missing"),
    ("send_batch('missing', array['x'])", "queue not found: missing"),
    ("send_batch('q', null::text[])", "payloads must not be null"),
    ("force_tick('missing')", "queue not found: missing"),
    ("receive('q', 'stranger')", "Not subscriber"),
    ("receive('q', 'c', 0)", "max_return must be >= 1"),
    ("dlq_replay(9)", "dead letter entry not found"),
])
def test_mistakes_name_their_cause(sql, call, cause):
    with pytest.raises(RaiseException, match=cause):
        sql.rows(f"select pgque.{call}")


def test_events_arrive_when_they_commit_and_never_on_rollback(engine, sql):
    slow = engine.login("writer")
    slow.rows("begin; select pgque.send('q', 'never'); rollback")
    slow.rows("begin; select pgque.send_batch('q', array['slow'])")
    sql.publish("quick")
    slow.rows("commit")
    sql.tick()
    for expected in ["quick", "slow"]:
        (message,) = sql.table("receive", "q", "c")
        assert message.payload == expected
        sql.call("ack", message.batch_id)


def test_a_batch_repeats_until_acked_and_empty_ones_are_skipped(sql):
    sql.tick()
    sql.publish("a", "b")
    assert sql.table("receive", "q", "c") == []
    messages = sql.table("receive", "q", "c")
    assert payloads(messages) == ["a", "b"]
    assert sql.table("receive", "q", "c", 1) == messages[:1]
    assert [sql.call("ack", messages[0].batch_id) for _ in range(2)] == [1, 0]
    assert sql.call("next_batch", "q", "c") is None


def test_ticks_notify_and_skip_paused_queues(sql):
    sql.call("create_queue", "paused")
    sql.call("force_tick", "paused")
    sql.call("set_queue_config", "paused", "ticker_paused", "true")
    sql.rows("listen pgque_q")
    assert sql.call("force_tick", "q") == 1
    assert sql.call("ticker") == 1
    assert [(note.channel, note.payload) for note in sql.connection.notifies] == [("pgque_q", "2")]
    with pytest.raises(RaiseException, match="paused"):
        sql.call("force_next_tick", "paused")


def test_ticker_loop_ticks(sql):
    sql.rows("update pgque.config set tick_period_ms = 1000")
    sql.call("force_tick", "q")
    sql.rows("call pgque.ticker_loop()")
    assert sql.value("select max(tick_id) from pgque.tick") == 2


def test_start_needs_pg_cron_and_stop_does_not(sql):
    with pytest.raises(RaiseException, match="pg_cron"):
        sql.call("start")
    sql.call("stop")
    assert sql.rows("select singleton, ticker_job_id, maint_job_id, scheduler, tick_period_ms"
                    " from pgque.config") == [(True, None, None, None, 100)]


def test_nack_retries_for_one_consumer_and_then_buries_once(sql):
    sql.call("subscribe", "q", "bystander")
    sql.call("set_queue_config", "q", "max_retries", "2")
    sql.publish("x")
    for retries, moved in [(None, 1), (1, 1), (2, 0)]:
        (message,) = sql.table("receive", "q", "c")
        assert (message.payload, message.retry_count) == ("x", retries)
        assert [sql.nack(message._replace(payload="edited"), "why") for _ in range(2)] == [1, 1]
        with pytest.raises(RaiseException, match="not found in batch"):
            sql.nack(message._replace(msg_id=-1))
        sql.call("ack", message.batch_id)
        assert sql.call("maint_retry_events") == moved
        sql.tick()
    (letter,) = sql.table("dlq_inspect", "q")
    assert (letter.ev_data, letter.ev_retry, letter.dl_reason) == ("x", 2, "why")
    (message,) = sql.table("receive", "q", "bystander")
    sql.call("ack", message.batch_id)
    assert [sql.table("receive", "q", "bystander") for _ in range(3)] == [[], [], []]


def test_a_retry_waits_for_its_time(sql):
    sql.publish("x")
    batch = sql.call("next_batch", "q", "c")
    (event,) = sql.table("get_batch_events", batch)
    assert [sql.call("event_retry", batch, event.ev_id, 3600) for _ in range(2)] == [1, 0]
    assert sql.call("maint_retry_events") == 0
    sql.rows("update pgque.retry_queue set ev_retry_after = now()")
    assert sql.call("maint_retry_events") == 1


def test_dead_letters_replay_and_purge(sql):
    make_dead_letters(sql, "a", "b", "c")
    first = min(letter.dl_id for letter in sql.table("dlq_inspect", "q"))
    assert len(sql.table("dlq_inspect", "q", 2)) == 2
    sql.call("dlq_replay", first)
    sql.rows("update pgque.queue set queue_disable_insert = true")
    (outcome,) = sql.table("dlq_replay_all", "q")
    assert outcome[:2] == (0, 2) and outcome.first_error.startswith("dl_id=")
    sql.rows("update pgque.queue set queue_disable_insert = false")
    assert sql.table("dlq_replay_all", "q") == [(2, 0, None)]
    make_dead_letters(sql, "d")
    assert sorted(letter.ev_data for letter in sql.table("dlq_inspect", "q")) == list("abcd")
    assert [sql.call("dlq_purge", "q"), sql.call("dlq_purge", "q", "0")] == [0, 4]


def test_dead_letters_can_be_inserted_and_go_with_their_consumer(sql):
    insert = """insert into pgque.dead_letter (dl_queue_id, dl_consumer_id, ev_id, ev_time, ev_txid)
                select sub_queue + %s, sub_consumer, 1, now(), pg_current_xact_id()
                from pgque.subscription
                on conflict (dl_queue_id, dl_consumer_id, ev_id) do nothing returning dl_id"""
    assert [len(sql.rows(insert, 0)) for _ in range(2)] == [1, 0]
    with pytest.raises(ForeignKeyViolation):
        sql.rows(insert, 1)
    assert [sql.call("unsubscribe", "q", "c") for _ in range(2)] == [1, 0]
    assert sql.table("dlq_inspect", "q") == []


def test_rotation_waits_for_consumers_and_then_empties_tables(sql):
    first_table = sql.call("current_event_table", "q")
    sql.publish("x")
    assert sql.rotate() == 0
    sql.call("ack", sql.call("next_batch", "q", "c"))

    def rotated_to(number):
        sql.call("register_consumer_at", "q", "c", sql.tick())
        return sql.rotate() == number

    for number, left in [(1, 1), (2, 1), (0, 0)]:
        wait_until(lambda: rotated_to(number), "rotation")
        assert sql.value(f"select count(*) from {first_table}") == left


def test_maint_does_only_the_first_step_of_rotation(sql):
    sql.call("unsubscribe", "q", "c")
    sql.call("set_queue_config", "q", "rotation_period", "1 microsecond")
    assert sql.call("maint") == 0
    assert sql.rows("select queue_cur_table, queue_switch_step2 from pgque.queue") == [(1, None)]


def test_events_and_positions_can_be_written_directly(sql):
    table = sql.call("current_event_table", "q")
    for text in ["skipped", "direct"]:
        sql.rows(f"insert into {table} (ev_time, ev_data) values (now(), %s)", text)
        sql.tick()
    assert sql.value(f"""select ev_data from {table}, pgque.tick where tick_id = 2
                         and pg_visible_in_snapshot(ev_txid::text::xid8, tick_snapshot)""") == "skipped"
    assert sql.rows("update pgque.subscription set sub_last_tick = 2, sub_active = now()"
                    " where sub_role = 'normal' returning sub_role") == [("normal",)]
    assert payloads(sql.table("receive", "q", "c")) == ["direct"]


def test_a_tick_is_found_by_its_index(sql):
    sql.rows("set enable_seqscan = off")
    (plan,) = sql.value("explain (format json) select tick_snapshot from pgque.tick"
                        " where tick_queue = 1 and tick_id = 1")
    assert plan["Plan"]["Index Name"] == "tick_pkey"
    assert "tick_id" in plan["Plan"]["Index Cond"]


def test_reports(sql):
    sql.publish("x")
    batch = sql.call("next_batch", "q", "c")
    for arguments in [(), ("q",)]:
        (queue,) = sql.table("get_queue_info", *arguments)
        assert (queue.queue_name, queue.last_tick_id) == ("q", 2)
    for arguments in [(), ("q",), ("q", "c")]:
        (consumer,) = sql.table("get_consumer_info", *arguments)
        assert (consumer.consumer_name, consumer.last_tick, consumer.current_batch) == ("c", 1, batch)
    (info,) = sql.table("get_batch_info", batch)
    assert (info.consumer_name, info.prev_tick_id, info.tick_id) == ("c", 1, 2)
