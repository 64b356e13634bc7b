"""Who may use each public function and view of schema pgque_amqp, by docs/sql.md and docs/messages.md.

A parameter stands for one of a Tenant's `names`.
"""

from typing import NamedTuple

# Each role, and those of the engine's that it is a member of.
ROLES = {"no grants": [], "reader": ["reader"], "writer": ["writer"], "both": ["reader", "writer"], "admin": ["admin"]}
BOTH = {"both", "admin"}
READER, WRITER = {"reader"} | BOTH, {"writer"} | BOTH
ANYONE = set(ROLES)
NOBODY: set[str] = set()


class Rule(NamedTuple):
    name: str
    roles: set[str]
    arguments: str | None = None  # None for a view
    types: str = ""  # of an overloaded function's arguments

    @property
    def statement(self) -> str:
        if self.arguments is None:
            return f"table pgque_amqp.{self.name}"
        return f"select pgque_amqp.{self.name}({self.arguments})"


PGQUE_NAME = "pgque_amqp.queue_name(%(vhost)s, %(name)s)"
EVERY_MESSAGE = """'jobs', '{"all": true}', %(vhost)s"""

RULES = [
    *(Rule(view, READER) for view in ("queues", "exchanges", "bindings", "depths")),
    Rule("queue_name", ANYONE, "%(vhost)s, 'jobs'"),
    Rule("to_text", ANYONE, "'a'"),
    *(Rule("publish", WRITER, f"'', 'jobs', '1'::{type}, vhost => %(vhost)s", f"text, text, {type}, jsonb, text")
      for type in ("text", "bytea", "jsonb")),
    Rule("cancel_delayed", WRITER, "'later', array[%(delayed)s], %(vhost)s"),
    Rule("ack", READER | WRITER, "%(receipt)s"),

    *(Rule(name, READER, "null::pgque.message") for name in ("body", "body_text", "properties")),
    Rule("decode_event", READER, "'type', 'body', null"),
    Rule("event_body", READER, "'body', null"),
    *(Rule(name, READER, "''") for name in ("decode_table", "readable", "delayed_text")),
    *(Rule(name, READER, PGQUE_NAME) for name in ("depth", "oldest_ready_age")),
    Rule("messages", READER, "'jobs', %(vhost)s"),
    Rule("message_page", READER, "'jobs', %(vhost)s, null, 10"),
    Rule("find_messages", READER, "'wanted', null, %(vhost)s"),
    Rule("delayed_messages", READER, "'later', %(vhost)s"),
    Rule("delayed_page", READER, "'later', %(vhost)s, null, null, 10"),
    Rule("delayed_since", READER, "now(), null"),
    Rule("next_batch", READER, f"{PGQUE_NAME}, 'worker'"),
    Rule("receive_batch", READER, "0"),
    Rule("outcome", READER, "gen_random_uuid()"),

    Rule("remove_messages", READER, EVERY_MESSAGE),
    *(Rule(name, BOTH, EVERY_MESSAGE) for name in ("return_messages", "replay_messages", "replay_dead_letters")),
    Rule("move_messages", BOTH, """'jobs', 'spare', '{"all": true}', %(vhost)s"""),

    # Triggers name these, so they must outlast an upgrade.
    *(Rule(name, NOBODY, "") for name in ("guard_rotation", "never_called", "take_claimed_keys")),
]
