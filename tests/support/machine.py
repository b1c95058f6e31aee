"""A user's machine in a temporary folder: its own home, git checkouts, and the real `mimir` command."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MIMIR = str(Path(sys.executable).with_name("mimir"))


class Machine:
    def __init__(self, folder):
        self.folder = folder.resolve()
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        # Short enough for a socket's path. A listener that a hook left behind ends when this goes.
        self.temp = Path(tempfile.mkdtemp(prefix="mimir-"))
        weakref.finalize(self, shutil.rmtree, self.temp, ignore_errors=True)
        self.env = {
            "TMPDIR": str(self.temp),
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(self.folder),
            "MIMIR_EMBEDDING_MODEL": "none",
        }
        self.cwd = self.folder

    def checkout(self, name="shop", remote=None, files=None):
        """Makes a repository and moves into it."""
        self.cwd = self.folder / name
        self.cwd.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        if remote:
            self.git("remote", "add", "origin", remote)
        self.put(files or {})
        return self.cwd

    def put(self, files):
        for name, content in files.items():
            file = self.cwd / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.cwd, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")

    def run(self, *arguments, stdin="", code=0, **env):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        command = [MIMIR, *map(str, arguments)]
        done = subprocess.run(command, input=data, cwd=self.cwd, env=self.env | env, capture_output=True, timeout=120)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def bridge(self, *messages, arguments=(), **env):
        lines = [message if isinstance(message, str) else json.dumps(message) for message in messages]
        done = self.run("mcp", *arguments, stdin="\n".join(lines) + "\n", **env)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def files(self, folder=None):
        folder = folder or self.cwd
        found = (file for file in folder.rglob("*") if file.is_file() and ".git" not in file.parts)
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in found}


def call(tool, id=1, **arguments):
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


@contextmanager
def stand_in(answer):
    """A loopback HTTP server. `answer(body)` gives the status, headers and body; the requests' headers are kept."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers)
            status, headers, body = answer(self.rfile.read(int(self.headers.get("content-length", 0))))
            self.send_response(status)
            for name, value in {**headers, "content-length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_CONNECT = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def teammate(server, folder):
    """A machine that is logged in as a new user, in a checkout of a new repo. `agent` is that user on plain HTTP."""
    machine = Machine(folder)
    machine.server, machine.agent = server, server.agent()
    machine.checkout(remote=f"https://{machine.agent.repo}.git")
    saved = machine.home / ".config/mimir/logins.json"
    machine.put({saved: json.dumps({"default": server.url, "keys": {server.url: machine.agent.key}})})
    saved.chmod(0o600)
    return machine
