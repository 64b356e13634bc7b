"""Books each message of the queue `orders` exactly once."""

import os
from typing import Any

import pika
import psycopg2

database = psycopg2.connect(os.environ["DATABASE_URL"])
channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()


def book(_: Any, delivery: Any, properties: Any, body: bytes) -> None:
    with database, database.cursor() as cursor:  # one transaction
        cursor.execute("select pgque_amqp.ack(%s)", [properties.headers["x-pgque-receipt"]])
        if cursor.fetchone() == (True,):
            cursor.execute("insert into booking (body) values (%s)", [body.decode()])
    channel.basic_ack(delivery.delivery_tag)


channel.basic_qos(prefetch_count=10)
channel.basic_consume("orders", book)
channel.start_consuming()
