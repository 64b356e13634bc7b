"""After random traffic, pgque_amqp.messages() lists what a consumer then receives, and ids never change."""

import random

import pytest

from support.messages import barrier
from support.restarts import restarted
from support.seeds import seeds
from support.subscriber import rotate_every
from support.waiting import wait_until

QUEUES = {"plain": {}, "ranked": {"x-max-priority": 9}, "quorum": {"x-queue-type": "quorum"}}
STEPS = 40


class Model:
    """One queue. It knows each message's state and deliveries, and leaves the order to the server."""

    def __init__(self, database, name, chance):
        self.database, self.name, self.chance = database, name, chance
        self.deliveries, self.held, self.ids, self.sent = {}, [], {}, 0

    def new_body(self):
        self.sent += 1
        self.deliveries[body := f"{self.sent}:" + "x" * self.chance.choice([0, 3000])] = 0
        return body

    def publish(self, t):
        t.put(self.name, *(self.new_body() for _ in range(self.chance.randint(1, 9))),
              priority=self.chance.choice([0, 4, 9]))

    def send(self, t):
        self.database.execute("select pgque.send(%s, 'sql', %s::text)", self.name, self.new_body())
        t.reaches(self.name, len(self.deliveries) - len(self.held))

    def get(self, t):
        for message in t.hold(self.name, min(self.chance.randint(1, 5), len(self.deliveries) - len(self.held))):
            self.deliveries[message.text] += 1
            self.held.append(message)

    def settle(self, t):
        self.chance.shuffle(self.held)
        for _ in range(min(3, len(self.held))):
            message = self.held.pop()
            if self.chance.random() < 0.5:
                t.ch.nack(message, requeue=True)
            else:
                t.ch.ack(message)
                del self.deliveries[message.text]
        barrier(t.ch)

    def listed(self):
        return self.database.rows("select body_text, state, deliveries, id from pgque_amqp.messages(%s)", self.name)

    def check(self):
        """Waits for the save, and returns the ready bodies."""
        held = {message.text for message in self.held}
        expected = sorted((body, "unacked" if body in held else "ready", count)
                          for body, count in self.deliveries.items())
        wait_until(lambda: sorted(row[:3] for row in self.listed()) == expected, f"the listing of {self.name}")
        rows = self.listed()
        assert [self.ids.setdefault(body, id) for body, _, _, id in rows] == [row[3] for row in rows]
        assert self.paged() == [row[3] for row in rows]
        return [body for body, state, _, _ in rows if state == "ready"]

    def paged(self):
        ids = []
        while page := self.database.column("select id from pgque_amqp._messages(%s, '{}', 17, to_jsonb(%s::bigint))",
                                           self.name, ids[-1] if ids else None):
            ids += page
            assert len(ids) <= self.sent
        return ids

    def is_copied(self):
        table = self.database.event_table(self.name)
        return not self.deliveries or self.database.rows(f"select from {table} where ev_owner = 0")


@pytest.mark.parametrize("seed", seeds(1))
def test_the_listing_is_what_a_consumer_receives(database, server, amqp, seed):
    chance, t = random.Random(seed), amqp(server)
    models = [Model(database, t.queue(arguments, name=name), chance) for name, arguments in QUEUES.items()]
    for model in models:
        rotate_every(database, model.name, "100 ms")
    for end in [*chance.sample(["stop", "kill"], 2), None]:
        for _ in range(STEPS):
            chance.choice([Model.publish, Model.publish, Model.send, Model.get, Model.get, Model.settle])(
                chance.choice(models), t)
        for model in models:
            model.check()
        if end:
            t = amqp(restarted(server, end, t))
            for model in models:
                model.held = []
    for model in models:
        wait_until(model.is_copied, "copies")
        assert model.check() == [message.text for message in t.drain(model.name)]
