import sys

import kombu

action, host, port, name, *bodies = sys.argv[1:]
with kombu.Connection(hostname=host, port=int(port)) as connection, connection.SimpleQueue(name) as queue:
    if action == "publish":
        for body in bodies:
            queue.put(body)
    else:
        for _ in range(int(bodies[0])):
            message = queue.get()
            print(message.payload)
            message.ack()
