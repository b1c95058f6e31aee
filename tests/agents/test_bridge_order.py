"""The bridge in a live conversation: a server that hangs, cancellations, and an editor's open folders."""

import json
import subprocess
import threading
from contextlib import contextmanager

import pytest

from tests.support.harness import wait_until
from tests.support.machine import MIMIR, call, stand_in, teammate

PING = {"jsonrpc": "2.0", "id": "ping", "method": "ping"}


class Conversation:
    def __init__(self, process):
        self.process = process

    def send(self, *messages):
        self.process.stdin.writelines(json.dumps(message) + "\n" for message in messages)
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def finish(self):
        return [json.loads(line) for line in self.process.communicate(timeout=120)[0].splitlines()]


@contextmanager
def bridge(machine, *arguments, **env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([MIMIR, "mcp", *arguments], cwd=machine.cwd, env=machine.env | env, **pipes) as process:
        try:
            yield Conversation(process)
        finally:
            process.kill()


@pytest.fixture
def hung(machine):
    """A bridge whose first write hangs in the server until `release` is set. `arrived` has the ids that got there."""
    arrived, release = [], threading.Event()

    def answer(body):
        arrived.append(request_id := json.loads(body)["id"])
        if request_id == "hung":
            release.wait(120)
        return 200, {}, json.dumps({"jsonrpc": "2.0", "id": request_id, "result": {}}).encode()

    with stand_in(answer) as (url, _), bridge(machine, "--project", "shop", MIMIR_URL=url, MIMIR_TOKEN="key") as talk:
        talk.send(call("memory_write", "hung", path="a", body="A."))
        wait_until(lambda: arrived, "the first write")
        yield talk, arrived, release
        release.set()


def notification(name, **params):
    return {"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params}


def test_a_hung_write_blocks_no_ping_and_what_was_cancelled_behind_it_never_runs(hung):
    talk, arrived, release = hung
    batch = [call("memory_delete", "batched", path="c"), call("memory_write", "kept", path="d", body="D.")]
    talk.send(call("memory_delete", 2, path="b"), batch, call("memory_read", "read", path="d"))
    talk.send(*(notification("cancelled", requestId=name) for name in (2, "batched", "unknown", [])), PING)
    assert talk.receive()["id"] == "ping"
    assert arrived == ["hung"]
    release.set()
    first, (second,), third = talk.finish()
    assert [first["id"], second["id"], third["id"]] == arrived == ["hung", "kept", "read"]


def test_a_cancelled_write_holds_up_no_read_and_is_not_overtaken_by_a_write(hung):
    talk, arrived, release = hung
    talk.send(call("memory_read", "read", path="a"), notification("cancelled", requestId="hung"))
    assert talk.receive()["id"] == "read"
    talk.send(call("memory_delete", "later", path="a"), PING)
    assert talk.receive()["id"] == "ping"
    assert arrived == ["hung", "read"]
    release.set()
    assert [reply["id"] for reply in talk.finish()] == ["later"]


def test_an_editors_user_entry_follows_the_folders_that_are_open(server, tmp_path):
    machine = teammate(server, tmp_path)
    machine.agent.write(path="a", body="Hello there.")
    machine.run("connect", "vscode", "--user")
    entry = json.loads((machine.home / ".config/Code/User/mcp.json").read_text())["servers"]["mimir"]
    assert "${" not in str(entry)
    shop = machine.cwd.rename(machine.folder / "my shop")
    other = machine.checkout("other")
    hello = {"protocolVersion": "2025-11-25", "capabilities": {"roots": {"listChanged": True}}}

    with bridge(machine, *entry["args"][1:]) as talk:

        def read_with(event, *folders):
            talk.send(notification(event), call("memory_read", 2, path="a"))
            asked = talk.receive()
            assert asked["method"] == "roots/list"
            roots = [{"uri": folder.as_uri()} for folder in folders]
            talk.send({"jsonrpc": "2.0", "id": asked["id"], "result": {"roots": roots}})
            reply = talk.receive()
            return reply["result"]["body"] if "result" in reply else reply["error"]["message"]

        talk.send({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
        talk.receive()
        assert read_with("initialized", shop, machine.home) == "Hello there."
        assert "`repo`" in read_with("roots/list_changed", shop, other)
        assert "`repo`" in read_with("roots/list_changed")
