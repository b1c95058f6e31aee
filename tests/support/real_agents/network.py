"""Runs a program in a network namespace that has only loopback, with chosen ports of this machine forwarded into it.

The child opens its listening sockets inside the namespace and hands them to the parent, which stays outside and
relays each connection. The file is also that child's script, so it imports only the standard library.
"""

import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

UNSHARE = ["unshare", "--map-root-user", "--net"]


def run_isolated(command, ports, timeout, **options):
    """Like `subprocess.run` with captured text. Whatever the program left running in its process group is ended."""
    ours, theirs = socket.socketpair()
    child = [sys.executable, "-I", "-S", __file__, str(theirs.fileno()), ",".join(map(str, ports)), *command]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with theirs:
        process = subprocess.Popen(
            [*UNSHARE, *child], pass_fds=[theirs.fileno()], start_new_session=True, **pipes, **options
        )
    with ours:
        listeners = [socket.socket(fileno=fd) for fd in socket.recv_fds(ours, 1, len(ports))[1]]
    for listener in listeners:
        threading.Thread(target=_accept, args=(listener,), daemon=True).start()
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for listener in listeners:
            listener.shutdown(socket.SHUT_RDWR)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def _accept(listener):
    with listener, suppress(OSError):
        while True:
            threading.Thread(target=_relay, args=(listener.accept()[0],), daemon=True).start()


def _relay(inside):
    with (
        inside,
        suppress(OSError),
        socket.create_connection(inside.getsockname()) as outside,
        selectors.DefaultSelector() as selector,
    ):
        for source, target in (inside, outside), (outside, inside):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(source, selectors.EVENT_READ, target)
        while True:
            for key, _ in selector.select():
                if not (data := key.fileobj.recv(65536)):
                    return
                key.data.sendall(data)


def _enter(parent_fd, ports, *command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",")]
    with socket.socket(fileno=int(parent_fd)) as parent:
        socket.send_fds(parent, [b"."], [listener.fileno() for listener in listeners])
    os.execvp(command[0], command)


if __name__ == "__main__":
    _enter(*sys.argv[1:])
