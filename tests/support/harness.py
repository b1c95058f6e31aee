"""A real server process, and plain clients for it."""

import http.client
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from mimir.access.caller import CONSOLE
from mimir.server.services import Services
from mimir.server.settings import Settings

MIMIR = [sys.executable, "-m", "mimir"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def unique(stem):
    return f"{stem}{secrets.token_hex(4)}"


def new_repo():
    return f"git.example.com/acme/{unique('shop')}"


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def is_listening(process, port):
    assert process.poll() is None, f"{process.args[0]} stopped"
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def require(condition, what_is_missing):
    """Skips where something that a test needs is missing, except in CI, which installs it."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(what_is_missing)


def require_program(name, path=None):
    found = shutil.which(name, path=path or f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    require(found, f"{name} is not installed")
    return found


class ToolError(Exception):
    def __init__(self, status, error):
        super().__init__(error["message"])
        self.status, self.code = status, error["data"]["code"]


@contextmanager
def fails(code, match=None):
    with pytest.raises(ToolError, match=match) as caught:
        yield caught
    assert caught.value.code == code


def request(port, method, path, body=None, headers=None):
    """The status, headers and body of one HTTP exchange."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read()
    finally:
        connection.close()


class Agent:
    """Calls tools as bare curl would: `agent.write(path=…, body=…)` is memory_write."""

    def __init__(self, port, key, repo=None, user=None):
        self.port, self.key, self.repo, self.user = port, key, repo, user

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.key}"} | ({"X-Mimir-Repo": self.repo} if self.repo else {})

    def at(self, repo=None, port=None):
        return Agent(port or self.port, self.key, repo or self.repo, self.user)

    def post(self, body, headers=None):
        payload = json.dumps(body) if isinstance(body, dict | list) else body
        return request(self.port, "POST", "/mcp", payload, self.headers | (headers or {}))

    def call(self, tool, /, **arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        status, _, body = self.post(message)
        reply = json.loads(body)
        if "error" in reply:
            raise ToolError(status, reply["error"])
        return reply["result"]

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda **arguments: self.call(f"memory_{name}", **arguments)

    def found(self, query, **options):
        return [match["path"] for match in self.search(query=query, **options)["results"]]

    def paths(self, **options):
        return [entry["path"] for entry in self.tree(**options)["entries"]]


class Server:
    """`mimir serve` on a folder. Keyword arguments are settings: rate_limit=5 is MIMIR_RATE_LIMIT=5."""

    def __init__(self, folder, *, arguments=(), env=None, **settings):
        self.folder, self.arguments = folder, list(arguments)
        self.settings = {}
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("MIMIR_")}
        # A real agent may offer a client id on the internet, which a test must not fetch.
        defaults = {"data_dir": str(folder / "data"), "rate_limit": 0, "oauth_client_documents": "off"}
        self.configure(**defaults | settings)
        self.env |= env or {}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"server-{self.port}.log"
        self.process = self._services = None
        folder.mkdir(parents=True, exist_ok=True)

    def configure(self, **settings):
        """Adds settings before the start, such as those that depend on the server's own port."""
        self.settings |= settings
        self.env |= {f"MIMIR_{name.upper()}": str(value) for name, value in settings.items() if value is not None}

    def start(self, wait=True):
        with self.log.open("ab") as log:
            command = [*MIMIR, "serve", "--port", str(self.port), *self.arguments]
            self.process = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if wait:
            self.wait_until_up()
        return self

    def wait_until_up(self):
        def is_up():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return self.health()
            except OSError:
                return None

        wait_until(is_up, "the server")

    def stop(self):
        if self._services:
            self._services.close()
            self._services = None
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()

    def health(self):
        return json.loads(request(self.port, "GET", "/health")[2])

    def wait_for_vectors(self):
        wait_until(lambda: self.health() == {"status": "ok", "pending_embeddings": 0}, "vectors", 400)

    def cli(self, *arguments, check=True, **options):
        done = subprocess.run([*MIMIR, *arguments], env=self.env, capture_output=True, text=True, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    @property
    def services(self):
        """A second set of services on the same database: what the admin commands use, without their start-up."""
        self._services = self._services or Services(Settings(**self.settings))
        return self._services

    def agent(self, user=None, repo=None, **key_options):
        """A client with a new key; for a new user and a new repo unless they are given."""
        user = user or self.services.users.add(CONSOLE, unique("user"))
        return Agent(self.port, self.services.keys.create(CONSOLE, user, **key_options), repo or new_repo(), user)
