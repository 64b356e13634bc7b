"""Repeated failed logins are answered late, and good ones are not."""

import base64
import select
import socket
import time

from support import api
from support.accounts import PASSWORD, add_user, begin_login, is_accepted, logs_in
from support.waiting import PATIENCE


def begin_request(server, login):
    client = socket.create_connection((server.host, server.http_port), PATIENCE)
    client.sendall(b"GET /api/whoami HTTP/1.1\r\nAuthorization: Basic %s\r\n\r\n" % base64.b64encode(login.encode()))
    return client


def is_silent(client):
    poll = select.poll()
    poll.register(client, select.POLLIN)
    return not poll.poll(0)


def test_good_logins_pass_a_flood_of_guesses(server):
    user = add_user(server, tags="management", password=PASSWORD)
    other = add_user(server, password=PASSWORD)
    began = time.monotonic()
    assert not logs_in(server, "nobody")
    assert time.monotonic() - began > 0.39, "quicker than a hash, so it shows that there is no such user"

    guesses = [begin_login(server, user, f"guess{n}") for n in range(100)]
    assert not is_accepted(guesses.pop(0))
    assert logs_in(server, user)
    assert sum(is_silent(guess.sock) for guess in guesses) > len(guesses) / 2

    requests = [begin_request(server, f"{user}:guess{n}") for n in range(600)]  # more than HTTP's connections
    assert api.call(server, "GET", "/api/whoami", login=f"{user}:{PASSWORD}")[0] == 200
    began = time.monotonic()
    late = begin_login(server, "nobody")
    assert api.call(server, "GET", "/api/whoami", login="nobody:x")[0] == 401
    assert time.monotonic() - began > 3
    assert not is_accepted(late)
    assert sum(map(is_silent, requests)) > len(requests) / 2, "more connections got more answers"
    assert logs_in(server, other), "a first login waited for the guesses"

    held = [begin_login(server, user, "guess").sock, begin_request(server, "nobody:x")]
    assert logs_in(server, user)
    server.stop()
    for client in *held, *requests, *(guess.sock for guess in guesses):
        client.close()
