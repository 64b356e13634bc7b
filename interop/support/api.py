"""The server's HTTP API."""

import base64
import http.client
import json
from contextlib import closing

from support.waiting import PATIENCE


def exchange(server, method, path, body=None, login="guest:guest", headers=None):
    """Returns the response and the decoded reply. `body` is sent as JSON, unless it is bytes."""
    headers = {"Content-Type": "application/json"} | (headers or {})
    if login:
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body)
    with closing(http.client.HTTPConnection(server.host, server.http_port, PATIENCE)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply, json.loads(reply.read() or "null")


def call(server, method, path, body=None, login="guest:guest"):
    """Returns the status and the decoded reply."""
    reply, decoded = exchange(server, method, path, body, login)
    return reply.status, decoded


def set_policy(server, name, pattern, definition, priority=0, apply_to="all"):
    policy = {"pattern": pattern, "definition": definition, "priority": priority, "apply-to": apply_to}
    status, reply = call(server, "PUT", f"/api/policies/%2f/{name}", policy)
    assert status in (201, 204), reply


def delete_policy(server, name):
    assert call(server, "DELETE", f"/api/policies/%2f/{name}") == (204, None)


def publish(server, vhost, exchange, key, payload, login="guest:guest", **more):
    message = {"routing_key": key, "payload": payload, "payload_encoding": "string", "properties": {}}
    return call(server, "POST", f"/api/exchanges/{vhost}/{exchange}/publish", message | more, login)


def get(server, vhost, queue, ackmode="ack_requeue_true", login="guest:guest", **more):
    request = {"count": 100, "ackmode": ackmode, "encoding": "auto"}
    return call(server, "POST", f"/api/queues/{vhost}/{queue}/get", request | more, login)
