"""Users, vhosts and permissions, made through the HTTP API of this server or of RabbitMQ."""

import base64
import hashlib
import uuid
from urllib.parse import quote

import wire
from support import api

PASSWORD = "correct horse"


def change(server, method, *path, **body):
    path = "/api/" + "/".join(quote(part, safe="") for part in path)
    status, reply = api.call(server, method, path, body if method == "PUT" else None)
    assert status in (201, 204), reply


def rabbitmq_hash(password, digest="sha256"):
    """The fields that give a user this password in RabbitMQ's format."""
    salt = b"\x00\xffab"
    hashed = salt + hashlib.new(digest, salt + password.encode()).digest()
    return {"password_hash": base64.b64encode(hashed).decode(),
            "hashing_algorithm": f"rabbit_password_hashing_{digest}"}


def permit(server, user, vhost="/", configure=".*", write=".*", read=".*"):
    change(server, "PUT", "permissions", vhost, user, configure=configure, write=write, read=read)


def add_user(server, name=None, tags="", vhost="/", **secret):
    """A user who may do everything in `vhost`; by default with a quick hash of PASSWORD."""
    name = name or f"u.{uuid.uuid4().hex[:8]}"
    change(server, "PUT", "users", name, tags=tags, **secret or rabbitmq_hash(PASSWORD))
    permit(server, name, vhost)
    return name


def url_of(server, user="guest", password="guest", vhost="/"):
    user, password, vhost = (quote(part, safe="") for part in (user, password, vhost))
    return f"amqp://{user}:{password}@{server.host}:{server.port}/{vhost}"


def begin_login(server, user, password=PASSWORD, vhost="/", mechanism="PLAIN"):
    connection = wire.Connection(url_of(server, user, password, vhost))
    connection.start()
    connection.login(mechanism)
    return connection


def is_accepted(connection):
    """Reads the answer to a login, and closes the socket."""
    with connection.sock:
        answer = connection.control.expect("connection.tune", "connection.close")
    assert answer.name == "connection.tune" or answer.reply_code == 403, answer
    return answer.name == "connection.tune"


def logs_in(server, user, password=PASSWORD, **details):
    return is_accepted(begin_login(server, user, password, **details))
