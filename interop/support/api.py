"""The server's HTTP API."""

import base64
import http.client
import json
from contextlib import closing

from support.waiting import PATIENCE


def call(server, method, path, body=None, login="guest:guest"):
    """Returns the status and the decoded reply. `body` is sent as JSON, unless it is bytes."""
    headers = {"Content-Type": "application/json"}
    if login:
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body)
    with closing(http.client.HTTPConnection(server.host, server.http_port, PATIENCE)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read() or "null")


def set_policy(server, name, pattern, definition, priority=0, apply_to="all"):
    policy = {"pattern": pattern, "definition": definition, "priority": priority, "apply-to": apply_to}
    status, reply = call(server, "PUT", f"/api/policies/%2f/{name}", policy)
    assert status in (201, 204), reply


def delete_policy(server, name):
    assert call(server, "DELETE", f"/api/policies/%2f/{name}") == (204, None)
