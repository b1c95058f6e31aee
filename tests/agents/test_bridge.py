"""The bridge and the hook, started as an agent starts them."""

import asyncio
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mcp
import pytest

from mimir.contract.limits import REQUEST_BYTES
from mimir.contract.results import STALE_MARK
from tests.support.machine import Machine, call, stand_in, teammate

PORT = {"path": "ops/port", "body": "The API port is 8443.", "cites": [{"file": "config.py", "quote": "PORT = 8443"}]}


@pytest.fixture
def ann(server, tmp_path):
    return teammate(server, tmp_path)


def run_hook(machine):
    (group,) = json.loads((machine.cwd / ".claude/settings.json").read_text())["hooks"]["SessionStart"]
    done = subprocess.run(
        group["hooks"][0]["command"], shell=True, cwd=machine.cwd, env=machine.env, capture_output=True
    )
    assert (done.returncode, done.stdout.count(b"\n")) == (0, 1)
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize(("where", "mode"), [("server", "auto"), ("server", "legacy"), ("local", "auto")])
def test_an_edited_line_makes_its_memory_stale_for_the_sdk_client(ann, tmp_path, where, mode):
    machine = ann if where == "server" else Machine(tmp_path / "alone")
    if where == "local":
        machine.checkout()
    machine.put({"config.py": "PORT = 8443\n"})
    assert "owned by" in machine.run("connect", "claude-code").stdout
    entry = json.loads((machine.cwd / ".mcp.json").read_text())["mcpServers"]["mimir"]
    start = mcp.StdioServerParameters(command=entry["command"], args=entry["args"], cwd=machine.cwd, env=machine.env)

    async def session():
        async with mcp.Client(start, mode=mode) as client:

            async def ask(tool, **arguments):
                return json.loads((await client.call_tool(f"memory_{tool}", arguments)).content[0].text)

            async def look():
                return await ask("digest"), (await ask("search", query="port"))[0], await ask("read", path="ops/port")

            assert "memory_search" in [tool.name for tool in (await client.list_tools()).tools]
            await ask("write", **PORT)
            before = await look()
            machine.put({"config.py": "PORT = 9443\n"})
            return before, await look()

    before, (digest, match, memory) = asyncio.run(session())
    assert "stale" not in str(before).lower()
    assert f"8443.{STALE_MARK}" in digest["text"]
    assert match["stale"] == memory["stale"] == {"cites": [{"file": "config.py", "reason": "quote_gone"}]}
    assert "cited" not in digest
    assert "cites" not in match
    assert STALE_MARK in run_hook(machine)


def test_only_calls_about_this_checkouts_project_are_judged_by_it(ann):
    other = ann.agent.at(f"{ann.agent.repo}-other")
    for agent in (ann.agent, other):
        agent.write(**PORT)
    name = ann.agent.repo.rpartition("/")[2]
    scopes = [{"project": ""}, {"project": name}, {"repo": f"https://{ann.agent.repo}"}]
    scopes += [{"project": f"{name}-other"}, {"repo": other.repo}]
    replies = ann.bridge(*(call("memory_search", n, query="port", **scope) for n, scope in enumerate(scopes)))
    marked = {reply["id"]: "stale" in reply["result"]["results"][0] for reply in replies}
    assert marked == {0: True, 1: True, 2: True, 3: False, 4: False}
    assert "STALE" in ann.run("search", "port", "--project", name).stdout
    assert "STALE" not in ann.run("search", "port", "--repo", other.repo).stdout


def test_cited_names_are_made_portable_and_a_misquote_is_pointed_out(ann):
    ann.put({"src/a.py": "x = 1", "src/b.py": "y = 1"})
    cites = [{"file": str(ann.cwd / "src/a.py"), "quote": "x = 1"}, {"file": "b.py", "quote": "y = 2"}]
    ann.cwd /= "src"
    written, read = ann.bridge(
        call("memory_write", path="a", body="Text.", cites=json.dumps(cites)), call("memory_read", 2, path="a")
    )
    assert "the quote is not in src/b.py" in written["result"]["content"][1]["text"]
    assert [cite["file"] for cite in read["result"]["cites"]] == ["src/a.py", "src/b.py"]


def test_the_folder_may_be_named_or_left_unexpanded(ann):
    ann.agent.write(path="a", body="Hello there.")
    for folder, cwd in (("${workspaceFolder}", ann.cwd), (str(ann.cwd), ann.home)):
        ann.cwd = cwd
        (reply,) = ann.bridge(call("memory_read", path="a"), arguments=["--dir", folder])
        assert reply["result"]["body"] == "Hello there."


def test_bad_lines_get_errors_and_the_bridge_goes_on(ann):
    ping = {"jsonrpc": "2.0", "id": "p", "method": "ping"}
    odd = {"jsonrpc": "2.0", "id": 5, "method": "tools/call", "params": {"name": "memory_write", "arguments": [1]}}
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    replies = ann.bridge("{not json", "", "7", "x" * (REQUEST_BYTES + 9), notification, odd, [ping, notification], ping)
    assert [reply["error"]["code"] for reply in replies if "error" in reply] == [-32700, -32600, -32600, -32602]
    pong = {"jsonrpc": "2.0", "id": "p", "result": {}}
    assert [reply for reply in replies if "error" not in reply] == [[pong], pong]


def test_a_refused_key_is_answered_under_the_requests_own_id(ann):
    (reply,) = ann.bridge(call("memory_digest", "x"), MIMIR_URL=ann.server.url, MIMIR_TOKEN="mimir_wrong")
    assert (reply["id"], reply["error"]["data"]["code"]) == ("x", "unauthorized")


def test_several_bridges_share_one_local_folder(machine):
    machine.checkout()

    def write(n):
        return machine.bridge(*(call("memory_write", i, path=f"n{n}/{i}", body=f"Note {n} {i}.") for i in range(5)))

    with ThreadPoolExecutor(3) as pool:
        assert all("result" in reply for replies in pool.map(write, range(3)) for reply in replies)
    assert len(machine.json("tree")["entries"]) == 15


def test_the_hook_says_in_one_line_why_there_is_no_digest(machine):
    machine.checkout()
    with socket.create_server(("127.0.0.1", 0)) as silent, stand_in(lambda body: (502, {}, b"<html>")) as (proxy, _):
        causes = {
            "http://127.0.0.1:1": "nothing listens",
            f"http://127.0.0.1:{silent.getsockname()[1]}": "does not answer in time",
            proxy: "HTTP 502",
        }
        for url, cause in causes.items():
            (line,) = machine.run("hook", "cursor", MIMIR_URL=url, MIMIR_TOKEN="mimir_key").stdout.splitlines()
            assert cause in json.loads(line)["additional_context"]


def test_a_remote_hook_imports_nothing_heavy(ann):
    ann.agent.write(**PORT)
    ann.put({"config.py": "PORT = 9443\n"})
    command = [sys.executable, "-X", "importtime", "-m", "mimir", "hook"]
    done = subprocess.run(command, cwd=ann.cwd, env=ann.env, capture_output=True, text=True, check=True)
    assert STALE_MARK in done.stdout
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"sqlalchemy", "numpy", "httpx2", "starlette", "yaml", "asyncio"}


def test_arguments_sent_as_a_string_get_the_project_and_the_marks(ann):
    ann.agent.write(**PORT)
    message = call("memory_search")
    message["params"]["arguments"] = json.dumps({"query": "port"})
    (reply,) = ann.bridge(message, arguments=["--project", ann.agent.repo.rpartition("/")[2]])
    assert "stale" in reply["result"]["results"][0]


def test_a_model_may_name_a_file_by_its_full_path_and_its_own_project_by_a_dot(ann):
    ann.put({"config.py": "PORT = 8443\n"})
    *_, moved, found = ann.bridge(
        call("memory_write", 1, project="@me", **PORT),
        call("memory_move", 2, project="@me", path="ops/port", to_project="."),
        call("memory_search", 3, file=str(ann.cwd / "config.py")),
    )
    assert "error" not in moved
    (match,) = found["result"]["structuredContent"]["results"]
    assert match["path"] == "ops/port" and "project" not in match
