"""An operator who removes and moves messages, while a consumer takes others from the same queue."""

import http.client
import json
import time
from contextlib import suppress
from typing import Any

from psycopg2.errors import UndefinedFunction
from psycopg2.extensions import cursor as Cursor

import wire
from faults.clients import Client
from faults.history import Action, History
from faults.stage import Stage
from faults.topology import MOVED, PARKED, identify
from support import api

ACTS = 0.3  # the share of its pauses after which the operator does something
MESSAGES = f"/api/pgque/queues/%2f/{PARKED}/messages"


class Operator(Client):
    """Lists the queue, pauses, and acts on the ids of some messages: over HTTP or from SQL."""

    def __init__(self, stage: Stage, history: History, seed: int) -> None:
        super().__init__("operator", stage, history, seed)
        self.request: tuple[str, Action, dict[int, int]] | None = None  # of SQL, until its outcome is known

    def is_done(self) -> bool:
        return self.stopping.is_set() and not self.request

    def session(self) -> None:
        # A listing needs functions that `failing_reads` takes away.
        with suppress(UndefinedFunction, http.client.HTTPException), self.cursor() as cursor:
            while not self.is_done():
                if self.request:
                    self.look_up_outcome(cursor, *self.request)
                elif self.chance.random() < ACTS:
                    self.act_in_sql(cursor) if self.chance.random() < 0.5 else self.act_over_http()
                    continue
                self.pace.pause()

    def choose(self, listing: list[tuple[int, str]]) -> tuple[Action, dict[int, int]]:
        """The action, and the number that each of its ids has."""
        numbers = {id: identify(text)[1] for id, text in listing if self.chance.random() < 0.6}
        action = Action(PARKED, self.chance.choice([MOVED, None]), PARKED, list(numbers.values()))
        self.pace.pause()
        return action, numbers

    def note_answer(self, action: Action, numbers: dict[int, int], answer: dict[str, Any]) -> None:
        taken = []
        if "error" not in answer:
            left = {int(id) for reason in answer.get("left", {}).values() for id in reason["ids"]}
            taken = [number for id, number in numbers.items() if id not in left]
            assert answer["moved" if action.target else "removed"] == len(taken), (answer, numbers)
        action.numbers, action.answered_at = taken, time.monotonic()

    def call(self, method: str, path: str, body: object = None) -> Any:
        """None if the server is in an outage, or has lost the vhost's owner."""
        server = self.chance.choice(self.stage.nodes).server
        account = wire.server(server.url)
        status, reply = api.call(server, method, MESSAGES + path, body, f"{account.user}:{account.password}")
        assert status in (200, 503), (status, reply)
        return reply if status == 200 else None

    def act_over_http(self) -> None:
        if listing := self.call("GET", "?count=30"):
            action, numbers = self.choose([(item["id"], item["body_text"]) for item in listing])
            if numbers:
                self.post(action, numbers)

    def post(self, action: Action, numbers: dict[int, int]) -> None:
        path, target = ("/move", {"to": action.target}) if action.target else ("/remove", {})
        self.history.actions.append(action)
        try:
            if answer := self.call("POST", path, {"ids": list(numbers)} | target):
                self.note_answer(action, numbers, answer)
        except ConnectionRefusedError:
            action.numbers = []
            raise

    def act_in_sql(self, cursor: Cursor) -> None:
        cursor.execute("select id, body_text from pgque_amqp.messages(%s) limit 30", (PARKED,))
        action, numbers = self.choose(cursor.fetchall())
        if not numbers:
            return
        call = "move_messages(%(queue)s, %(target)s, %(choice)s)" if action.target else \
            "remove_messages(%(queue)s, %(choice)s)"
        cursor.execute(f"begin; select pgque_amqp.{call}",
                       {"queue": PARKED, "target": action.target, "choice": json.dumps({"ids": list(numbers)})})
        self.request = cursor.fetchone()[0], action, numbers
        self.history.actions.append(action)
        cursor.execute("commit")

    def look_up_outcome(self, cursor: Cursor, request: str, action: Action, numbers: dict[int, int]) -> None:
        cursor.execute("select pgque_amqp.outcome(id) from pgque_amqp.request where id = %s", (request,))
        (outcome,) = cursor.fetchone() or ({"error": "the request did not commit"},)
        if outcome:
            self.note_answer(action, numbers, outcome)
            self.request = None
