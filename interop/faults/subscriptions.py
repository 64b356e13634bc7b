"""Faults of an operator who tidies up PgQue's subscriptions."""

import random
from contextlib import suppress

from psycopg2.errors import DeadlockDetected, UniqueViolation

from faults.kinds import fault
from faults.stage import Stage

HARMS = ("select pgque.unsubscribe(%(queue)s, %(holder)s)",
         "select pgque.register_consumer_at(%(queue)s, %(holder)s, last_tick_id) "
         "from pgque.get_queue_info(%(queue)s)")
HOLDERS = (("priority", "amqp"), ("fan-3", "amqp"), ("shared", "amqp-held"))


@fault
def removed_subscription(stage: Stage, chance: random.Random) -> None:
    """Each rotation shares its transaction with the harm, so that no repair comes between the two."""
    queue, holder = chance.choice(HOLDERS)
    connection = stage.database.connect()
    for _ in range(3):
        stage.database.execute("select pgque.maint_rotate_tables_step2()")
        stage.database.execute("select pgque_amqp._force_tick(%s)", queue)
        with suppress(DeadlockDetected, UniqueViolation):  # it has met the server's repair
            connection.cursor().execute(
                "update pgque.queue set queue_switch_time = now() - queue_rotation_period * 2 "
                f"where queue_name = %(queue)s; {chance.choice(HARMS)}; "
                "select pgque.maint_rotate_tables_step1(%(queue)s)", {"queue": queue, "holder": holder})
    connection.close()
