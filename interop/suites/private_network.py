"""Runs a command in a network namespace where 127.0.0.1:5672 is the chosen broker.

The suites hard-code that address. Nothing else can be reached from the namespace, so they never
touch another broker or host, and several can run at once. The child opens the listening socket and
passes it out to the parent, which relays each connection.
"""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress

UNSHARE = ["unshare", "--map-root-user", "--net"]


def refusal():
    """Why this machine gives us no namespace, or None."""
    done = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
    return done.stderr.strip() if done.returncode else None


def run(command, broker, **options):
    """Returns the exit status. `broker` is (host, port), and `options` are those of Popen."""
    ours, theirs = socket.socketpair()
    with theirs:
        child = subprocess.Popen([*UNSHARE, sys.executable, __file__, str(theirs.fileno()), *command],
                                 pass_fds=[theirs.fileno()], **options)
    with ours:
        descriptors = socket.recv_fds(ours, 1, 1)[1]
    if not descriptors:
        return child.wait()
    with socket.socket(fileno=descriptors[0]) as listener:
        acceptor = _in_background(_accept, listener, broker)
        status = child.wait()
        listener.shutdown(socket.SHUT_RDWR)
        acceptor.join()
    return status


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _accept(listener, broker):
    with suppress(OSError):  # how the listener's shutdown arrives
        while True:
            _in_background(_relay, listener.accept()[0], broker)


def _relay(client, broker):
    with client, suppress(OSError), socket.create_connection(broker) as server:
        for each in client, server:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream = _in_background(_copy, client, server)
        _copy(server, client)
        upstream.join()


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 18):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _enter(descriptor, *command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with socket.socket(fileno=int(descriptor)) as parent, \
            socket.create_server(("127.0.0.1", 5672)) as listener:
        socket.send_fds(parent, [b"."], [listener.fileno()])
    os.execv(command[0], command)


if __name__ == "__main__":
    _enter(*sys.argv[1:])
