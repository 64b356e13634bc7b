"""Who may call each HTTP route, by docs/security.md and the page of each route.

A placeholder stands for one of a Tenant's `names`, in a path or in a body's strings.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from security.tenants import Tenant
from support.accounts import PASSWORD, rabbitmq_hash
from support.server import ROOT

# The tags that open a route.
NO_LOGIN, NO_TAG = "no login", "no tag"
ADMINISTRATOR = {"administrator"}
POLICYMAKER = {"policymaker"} | ADMINISTRATOR
MONITORING = {"monitoring"} | ADMINISTRATOR
MANAGEMENT = {"management"} | POLICYMAKER | MONITORING
ANYONE = {NO_LOGIN, NO_TAG} | MANAGEMENT

# What it takes in the vhost: nothing; any permission, or the tag administrator; or these, whatever the tag.
NOTHING, ENTRY = None, ""
CONFIGURE, WRITE, READ = "c", "w", "r"

Request = tuple[str, str, Any]


class Rule(NamedTuple):
    method: str
    path: str
    tags: set[str]
    needs: str | None
    body: Any = None
    before: Request | Callable[[Tenant], None] | None = None  # gives an allowed call something to act on
    is_monitored: bool = False  # it shows the tag monitoring the names in every vhost

    @property
    def url(self) -> str:
        return self.path if self.path.startswith("/") else f"/api/{self.path}"

    @property
    def route(self) -> tuple[str, str]:
        return self.method, re.sub(r"\{\w+\}", "*", self.url.partition("?")[0])


def reads(tags: set[str], needs: str | None, paths: str, is_monitored: bool = False) -> list[Rule]:
    return [Rule("GET", path, tags, needs, is_monitored=is_monitored) for path in paths.split()]


def put_and_delete(path: str, tags: set[str], needs: str | None, body: Any) -> list[Rule]:
    return [Rule("PUT", path, tags, needs, body), Rule("DELETE", path, tags, needs, before=("PUT", path, body))]


ALL = {"all": True}
USER = {"tags": ""} | rabbitmq_hash(PASSWORD)
POLICY = {"pattern": "^none$", "definition": {"max-length": 1}}
TOPIC = {"exchange": "spare", "write": ".*", "read": ".*"}
SHOVEL = {"value": {"src-uri": "amqp:///{home}", "src-queue": "idle", "dest-uri": "amqp:///{home}",
                    "dest-exchange": "amq.fanout"}}
MESSAGE = {"routing_key": "{queue}", "payload": "new", "payload_encoding": "string", "properties": {}}
BINDINGS = "bindings/{vhost}/e/{exchange}/{kind}/{queue}"
QUEUE, EXCHANGE = "pgque/queues/{vhost}/{queue}", "pgque/exchanges/{vhost}/{exchange}"

RULES = [
    *reads(ANYONE, NOTHING, "/livez /health/live /health /healthz health/checks/alarms"),
    *reads(MONITORING | {NO_LOGIN}, NOTHING, "/metrics", is_monitored=True),
    *reads(MANAGEMENT, NOTHING, """
        whoami overview cluster-name exchanges queues queues/detailed bindings policies operator-policies
        vhost-limits pgque/summary pgque/dead-letter-paths pgque/access pgque/access/{vhost}/{queue}
        deprecated-features deprecated-features/used healthchecks/node feature-flags
        health/checks/local-alarms health/checks/virtual-hosts health/checks/is-in-service
        health/checks/ready-to-serve-clients health/checks/below-node-connection-limit
        health/checks/node-is-quorum-critical health/checks/port-listener/{port}
        health/checks/protocol-listener/{protocol} health/checks/certificate-expiration/{count}/{unit}"""),
    *reads(MANAGEMENT, NOTHING, """
        vhosts connections channels consumers user-limits user-limits/{user}
        pgque/vhosts pgque/status pgque/queues pgque/dead-letters""", is_monitored=True),
    *reads(MANAGEMENT, ENTRY, f"""
        aliveness-test/{{vhost}} vhost-limits/{{vhost}} policies/{{vhost}} operator-policies/{{vhost}}
        vhosts/{{vhost}}/connections vhosts/{{vhost}}/channels consumers/{{vhost}}
        exchanges/{{vhost}} exchanges/{{vhost}}/{{exchange}} exchanges/{{vhost}}/{{exchange}}/bindings/source
        exchanges/{{vhost}}/{{exchange}}/bindings/destination
        queues/{{vhost}} queues/{{vhost}}/{{queue}} queues/{{vhost}}/{{queue}}/bindings
        bindings/{{vhost}} {BINDINGS} {BINDINGS}/{{key}}
        pgque/queues/{{vhost}} {QUEUE} pgque/vhosts/{{vhost}}/messages?message_id=wanted"""),
    *reads(MANAGEMENT, READ, f"""
        {QUEUE}/messages?state=ready,waiting,done {QUEUE}/messages/{{message}}/body
        pgque/queues/{{vhost}}/{{traces}}/messages {EXCHANGE}/messages {EXCHANGE}/messages/{{delayed}}/body
        {QUEUE}/dead-letters {QUEUE}/dead-letters/ids {QUEUE}/dead-letters/{{letter}}/body"""),
    *reads(POLICYMAKER, NOTHING, "parameters parameters/{component} global-parameters global-parameters/{global}"),
    *reads(POLICYMAKER, ENTRY, """
        policies/{vhost}/{name} parameters/{component}/{vhost} parameters/{component}/{vhost}/{name}"""),
    *reads(MONITORING, NOTHING, """
        nodes nodes/{node} nodes/{node}/memory nodes/{node}/memory/relative auth/attempts/{node}
        shovels federation-links federation-links/state/down"""),
    # These connections are another user's.
    *reads(MONITORING, NOTHING, """
        connections/{connection} connections/{connection}/channels channels/{channel} connections/username/{owner}
        /metrics/per-object /metrics/detailed?family=queue_metrics&family=channel_metrics&family=exchange_names
        """, is_monitored=True),
    *reads(MONITORING, ENTRY, """
        shovels/{vhost} shovels/vhost/{vhost}/{name} shovels/vhost/{vhost}/{name}/restart
        federation-links/{vhost} federation-links/{vhost}/state/down"""),
    *reads(ADMINISTRATOR, NOTHING, """
        definitions definitions/{vhost}
        users users/without-permissions users/{user} users/{user}/permissions users/{user}/topic-permissions
        vhosts/{vhost} vhosts/{vhost}/permissions vhosts/{vhost}/topic-permissions operator-policies/{vhost}/{name}
        permissions permissions/{vhost}/{user} topic-permissions topic-permissions/{vhost}/{user}"""),

    Rule("POST", f"{EXCHANGE}/route", MANAGEMENT, ENTRY, {"routing_key": "key"}),
    Rule("POST", "exchanges/{vhost}/{spare}/publish", MANAGEMENT, WRITE, MESSAGE),
    Rule("POST", "queues/{vhost}/{queue}/get", MANAGEMENT, READ,
         {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"}),
    Rule("POST", f"{QUEUE}/dead-letters/replay", MANAGEMENT, READ + WRITE, {"ids": ["{letter}"]}),
    Rule("POST", f"{QUEUE}/dead-letters/purge", MANAGEMENT, READ, {"ids": ["{letter}"]}),
    Rule("POST", f"{QUEUE}/messages/replay", MANAGEMENT, READ + WRITE, ALL),
    Rule("POST", f"{QUEUE}/messages/return", MANAGEMENT, READ + WRITE, ALL),
    Rule("POST", f"{QUEUE}/messages/move", MANAGEMENT, READ + WRITE, ALL | {"to": "{spare}"}),
    Rule("POST", f"{QUEUE}/messages/remove", MANAGEMENT, READ, ALL),
    Rule("POST", f"{EXCHANGE}/messages/remove", MANAGEMENT, READ + WRITE, {"ids": ["{delayed}"]}),
    Rule("DELETE", "queues/{vhost}/{queue}/contents", MANAGEMENT, READ),
    Rule("POST", BINDINGS, MANAGEMENT, READ + WRITE, {"routing_key": "another"}),
    Rule("DELETE", f"{BINDINGS}/{{key}}", MANAGEMENT, READ + WRITE, before=("POST", BINDINGS, {"routing_key": "key"})),
    *put_and_delete("queues/{vhost}/{spare}", MANAGEMENT, CONFIGURE, {}),
    *put_and_delete("exchanges/{vhost}/{spare}", MANAGEMENT, CONFIGURE, {"type": "direct"}),

    Rule("DELETE", "federation-links/vhost/{vhost}/{link}/{node}/restart", MONITORING | POLICYMAKER, ENTRY),
    Rule("DELETE", "shovels/vhost/{vhost}/{name}/restart", POLICYMAKER, ENTRY),
    Rule("DELETE", "shovels/vhost/{vhost}/{name}", POLICYMAKER, ENTRY),
    *put_and_delete("policies/{vhost}/{name}", POLICYMAKER, ENTRY, POLICY),
    *put_and_delete("parameters/{component}/{vhost}/{name}", POLICYMAKER, ENTRY, SHOVEL),
    *put_and_delete("global-parameters/{spare}", POLICYMAKER, NOTHING, {"value": 1}),

    # Three ways to do as a policymaker what takes an administrator by its own route.
    *put_and_delete("parameters/{operator_policy}/{vhost}/{name}", ADMINISTRATOR, NOTHING, {"value": POLICY}),
    *put_and_delete("parameters/{vhost_limits}/{vhost}/{limits}", ADMINISTRATOR, NOTHING,
                    {"value": {"max-queues": 99}}),
    *put_and_delete("global-parameters/{cluster_name}", ADMINISTRATOR, NOTHING, {"value": "ours"}),

    Rule("PUT", "cluster-name", ADMINISTRATOR, NOTHING, {"name": "ours"}),
    Rule("PUT", "feature-flags/{flag}/enable", ADMINISTRATOR, NOTHING, {}),
    *(Rule("POST", path, ADMINISTRATOR, NOTHING, {"queues": []})
      for path in ("definitions", "definitions/{vhost}", "definitions-check", "definitions-check/{vhost}")),
    *put_and_delete("operator-policies/{vhost}/{name}", ADMINISTRATOR, NOTHING, POLICY),
    *put_and_delete("vhost-limits/{vhost}/{limit}", ADMINISTRATOR, NOTHING, {"value": 98}),
    *put_and_delete("user-limits/{user}/{limit}", ADMINISTRATOR, NOTHING, {"value": 98}),
    *put_and_delete("topic-permissions/{vhost}/{user}", ADMINISTRATOR, NOTHING, TOPIC),
    Rule("DELETE", "topic-permissions/{vhost}/{user}/{spare}", ADMINISTRATOR, NOTHING,
         before=("PUT", "topic-permissions/{vhost}/{user}", TOPIC)),
    *put_and_delete("permissions/{vhost}/{user}", ADMINISTRATOR, NOTHING, {"configure": "", "write": "", "read": ""}),
    *put_and_delete("users/{user}", ADMINISTRATOR, NOTHING, USER),
    Rule("POST", "users/bulk-delete", ADMINISTRATOR, NOTHING, {"users": ["{user}"]}, ("PUT", "users/{user}", USER)),
    Rule("POST", "vhosts/{vhost}/deletion/protection", ADMINISTRATOR, NOTHING, {}),
    Rule("DELETE", "vhosts/{vhost}/deletion/protection", ADMINISTRATOR, NOTHING),
    *put_and_delete("vhosts/{spare_vhost}", ADMINISTRATOR, NOTHING, {}),
    Rule("DELETE", "connections/{connection}", ADMINISTRATOR, NOTHING, before=Tenant.connect),
    Rule("DELETE", "connections/username/{owner}", ADMINISTRATOR, NOTHING),
]

# Placeholders that are the same for every tenant.
WORDS = {"traces": "traces", "global": "internal_cluster_id", "cluster_name": "cluster_name", "limits": "limits",
         "operator_policy": "operator_policy", "vhost_limits": "vhost-limits", "home": "home_vhost"}

# Each request that takes an address, which is {address} or {conninfo}, or that puts a stored one to use.
REMOTE = "amqp://{address}"
REMOTE_SHOVELS = [{"src-uri": "amqp:///{vhost}", "src-queue": "idle", "dest-uri": REMOTE},
                  {"src-uri": [REMOTE], "src-queue": "idle", "dest-uri": "amqp:///{vhost}"}]
IMPORT = {"parameters": [{"vhost": "{vhost}", "component": "shovel", "name": "out", "value": REMOTE_SHOVELS[0]}]}
DIALS = [
    *(Rule("PUT", "parameters/shovel/{vhost}/out", POLICYMAKER, ENTRY, {"value": each}) for each in REMOTE_SHOVELS),
    Rule("PUT", "parameters/federation-upstream/{vhost}/awaited", POLICYMAKER, ENTRY, {"value": {"uri": REMOTE}}),
    Rule("PUT", "parameters/federation-upstream-set/{vhost}/awaited", POLICYMAKER, ENTRY,
         {"value": [{"upstream": "unused"}]}),
    *(Rule("PUT", "policies/{vhost}/out", POLICYMAKER, ENTRY, {"pattern": "^spare$", "definition": {key: value}})
      for key, value in [("federation-upstream", "unused"), ("federation-upstream-pattern", "^unused$"),
                         ("federation-upstream-set", "all")]),
    Rule("POST", "definitions", ADMINISTRATOR, NOTHING, IMPORT),
    Rule("POST", "definitions/{vhost}", ADMINISTRATOR, NOTHING, IMPORT),
    Rule("PUT", "vhosts/{spare_vhost}", ADMINISTRATOR, NOTHING, {"database": "{conninfo}"}),
]


def routes_of_the_product() -> Iterator[tuple[str, str]]:
    """The method and path of each entry of the route tables in src/, with * for a variable."""
    for file in (ROOT / "src").rglob("*.c"):
        text = file.read_text()
        macros = dict(re.findall(r'^#define (\w+) "(.*)"$', text, re.MULTILINE))
        tables = re.findall(r"struct (api|public)_route \w+\[\] = \{(.*?)\{0\},?\s*\};", text, re.DOTALL)
        assert len(tables) == len(re.findall(r"struct (?:api|public)_route \w+\[", text)), f"unread table in {file}"
        for kind, table in tables:
            for entry in re.findall(r'\{((?:"[^"]*"|[^"}])*)\}', table):
                fields = [field.strip().removeprefix(".path = ") for field in entry.split(",")]
                method, parts = ("GET", fields[0]) if kind == "public" else fields[:2]
                path = "".join(macros.get(part) or part.strip('"') for part in parts.split())
                yield method.removeprefix("EVHTTP_REQ_"), re.sub(r"\{\w+\}|\+", "*", path)
