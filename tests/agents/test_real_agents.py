"""Mimir's main job, done by the real agents after only `mimir login` and `mimir connect`."""

import json
import tomllib
from pathlib import Path

import pytest

from mimir.contract.agents import AGENTS
from tests.support.machine import MIMIR, Machine, teammate
from tests.support.real_agents import REAL_AGENTS, Mcp

DOCS = Path(__file__).parents[2] / "docs"
# What version 0.1.0 of `mimir connect` wrote for each agent.
RELEASED = json.loads(Path(__file__).with_name("released_setups.json").read_text())
WRITE = Mcp("memory_write", path="ops/staging", title="Staging", body="The staging database listens on port 6543.")
SEARCH = Mcp("memory_search", query="which port does the staging database use")


def new_text(session, step):
    """What the model was sent in answer to a step. Its own call is left out, since that holds what it wrote."""
    before, after = (request.text.split("\n") for request in session.requests[step : step + 2])
    return "\n".join(line for line in after if line not in set(before))


@pytest.mark.parametrize("where", ["server", "local"])
def test_the_model_writes_searches_and_receives_the_answer(real_agent, where, request, tmp_path):
    machine = Machine(tmp_path)
    if where == "server":
        machine.server = request.getfixturevalue("server")
        user = machine.server.agent()
        machine.checkout(remote=f"https://{user.repo}.git")
        machine.run("login", machine.server.url, stdin=user.key)
    else:
        machine.checkout()
    machine.put({f"docs/{name}": (DOCS / name).read_bytes() for name in ("agents.md", "operations.md", "web.md")})
    machine.run("ingest", ".")
    assert "without asking you" in machine.run("connect", real_agent.name).stdout

    in_the_docs = Mcp("memory_search", query="is a saved key sent to another address, or after a redirect")
    session = real_agent.run(machine, "Go ahead.", WRITE, SEARCH, in_the_docs)

    assert "listens on port 6543" in new_text(session, 1)
    assert "ops/staging" in new_text(session, 1)
    assert "docs/agents" in new_text(session, 2)
    assert machine.json("read", "ops/staging")["body"] == WRITE.arguments["body"]
    if real_agent.name != "codex":  # its model finds every tool from within JavaScript
        assert any(tool.endswith("memory_search") for tool in session.requests[0].tools)


def test_files_of_the_first_release_work_and_are_upgraded(real_agent, server, tmp_path):
    machine = teammate(server, tmp_path)
    machine.agent.write(**WRITE.arguments)
    for name, text in RELEASED[real_agent.name].items():
        filled = text.replace("{mimir}", MIMIR).replace("{url}", server.url).replace("{repo}", machine.agent.repo)
        machine.put({name: filled})
    old = machine.files()
    assert f"Run: mimir connect {real_agent.name}" in machine.run("doctor").stdout

    # That release left it to the user to approve each call, and did not have Codex wait for the bridge.
    approval = {
        "claude-code": ["--allowedTools", "mcp__mimir"],
        "codex": ["-c", "mcp_optional_startup_grace_ms=0"],
        "gemini": ["--allowed-tools", "mcp_mimir_memory_search"],
    }
    session = real_agent.run(machine, "Go ahead.", SEARCH, arguments=approval.get(real_agent.name, []))
    assert "listens on port 6543" in new_text(session, 0)
    if any(b" hook " in content for content in old.values()):
        assert "ops/staging" in session.requests[0].text

    machine.put(old)  # OpenCode adds a line of its own to its file
    machine.run("connect", real_agent.name)
    assert "Run: mimir connect" not in machine.run("doctor").stdout
    upgraded = parsed(machine.files())
    machine.run("connect", real_agent.name, "--remove")
    assert machine.files() == {}
    machine.run("connect", real_agent.name)
    assert parsed(machine.files()) == upgraded


def parsed(files):
    readers = {".json": json.loads, ".toml": tomllib.loads}
    return {name: readers.get(Path(name).suffix, str)(data.decode()) for name, data in files.items()}


@pytest.mark.parametrize("real_agent", ["claude-code", "codex"], indirect=True)
def test_with_ask_a_write_waits_for_the_user(real_agent, server, tmp_path):
    machine = teammate(server, tmp_path)
    machine.agent.write(path="ops/staging", body="Not yet known.")
    machine.run("connect", real_agent.name)
    assert "may ask you" in machine.run("connect", real_agent.name, "--ask").stdout
    real_agent.run(machine, "Go ahead.", WRITE)
    assert machine.agent.read(path="ops/staging")["body"] == "Not yet known."


@pytest.mark.parametrize("option", ["--user", "--http"])
@pytest.mark.parametrize("real_agent", ["claude-code", "codex"], indirect=True)
def test_the_other_ways_to_connect_work_too(real_agent, option, server, tmp_path):
    machine = teammate(server, tmp_path)
    machine.run("connect", real_agent.name, option)
    env = {"MIMIR_TOKEN": machine.agent.key} if option == "--http" else {}
    assert "listens on port 6543" in new_text(real_agent.run(machine, "Go ahead.", WRITE, SEARCH, env=env), 1)


def test_an_agent_is_called_tested_only_if_it_is_run():
    rows = [line.split("|") for line in (DOCS / "agents.md").read_text().splitlines() if line.startswith("| `")]
    in_the_docs = {row[1].strip(" `") for row in rows if row[-2].strip().startswith("Tested")}
    assert {name for name, agent in AGENTS.items() if agent.status == "tested"} == in_the_docs == set(REAL_AGENTS)
