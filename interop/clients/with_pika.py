import sys

import pika

action, host, port, queue, *bodies = sys.argv[1:]
with pika.BlockingConnection(pika.ConnectionParameters(host, int(port))) as connection:
    channel = connection.channel()
    channel.queue_declare(queue, durable=True)
    if action == "publish":
        channel.confirm_delivery()
        for body in bodies:
            channel.basic_publish("", queue, body, pika.BasicProperties(delivery_mode=2))
    else:
        for _, (method, _, body) in zip(range(int(bodies[0])), channel.consume(queue)):
            print(body.decode())
            channel.basic_ack(method.delivery_tag)
