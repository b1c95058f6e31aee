"""`mimir connect AGENT --gateway`. The real agents read these files in tests/gateway."""

import json
from pathlib import Path

import pytest

from tests.support.harness import Server
from tests.support.machine import teammate

AGENTS = ["claude-code", "codex", "gemini", "opencode"]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    config, keys = (
        Path(__file__).parents[2] / "examples/gateway.toml",
        {"OPENAI_API_KEY": "a", "ANTHROPIC_API_KEY": "b"},
    )
    with Server(tmp_path_factory.mktemp("gateway"), config=str(config), embedding_model="none", env=keys) as server:
        yield server


@pytest.fixture
def machine(gateway, tmp_path):
    return teammate(gateway, tmp_path)


@pytest.mark.parametrize("agent", AGENTS)
def test_nothing_of_the_gateway_is_committed_and_it_can_be_taken_out(machine, agent):
    def files():
        found = machine.files(machine.folder)
        return {name: content for name, content in found.items() if b"gemini-api-key" not in content}

    machine.run("connect", agent)
    machine.commit()
    before = files()
    machine.run("connect", agent, "--gateway")
    connected = files()
    assert connected != before
    assert machine.git("status", "--porcelain") == ""
    for name, content in machine.files().items():
        assert machine.agent.key.encode() not in content or (machine.cwd / name).stat().st_mode & 0o077 == 0
    assert "Updated" not in machine.run("connect", agent, "--gateway").stdout
    machine.run("connect", agent, "--gateway", "--remove")
    assert files() == before


def test_the_key_helper_labels_the_key_with_the_folders_repository(machine):
    printed = machine.run("gateway-key", "--url", machine.server.url).stdout
    assert printed == f"{machine.agent.key}@{machine.agent.repo}\n"
    other = machine.run("gateway-key", "--url", "https://other.example.com", code=1, MIMIR_TOKEN=machine.agent.key)
    assert machine.agent.key not in other.stdout + other.stderr


def test_a_key_is_neither_printed_nor_written_to_a_tracked_file(machine):
    assert machine.agent.key not in machine.run("connect", "gemini", "--gateway", "--print").stdout
    machine.put({".gemini/.env": "DEBUG=1"})
    machine.commit()
    assert "git tracks" in machine.run("connect", "gemini", "--gateway", code=1).stderr
    assert machine.files() == {".gemini/.env": b"DEBUG=1"}


def test_settings_for_another_provider_are_left_alone(machine):
    own = json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://proxy.example.com"}})
    machine.put({".claude/settings.local.json": own})
    assert "sets env.ANTHROPIC_BASE_URL already" in machine.run("connect", "claude", "--gateway", code=1).stderr
    machine.run("connect", "claude", "--remove")
    assert machine.files() == {".claude/settings.local.json": own.encode()}


def test_what_would_bypass_the_gateway_is_pointed_out(machine):
    signed_in = json.dumps({"security": {"auth": {"selectedType": "oauth-personal"}}})
    machine.put({machine.home / ".gemini/settings.json": signed_in})
    notes = machine.run("connect", "gemini", "--gateway", GEMINI_API_KEY="own").stderr
    assert "Unset GEMINI_API_KEY" in notes
    assert "bypasses the gateway until you run /auth" in notes


def test_an_agent_is_not_pointed_at_a_server_with_no_gateway(tmp_path):
    with Server(tmp_path, embedding_model="none") as server:
        machine = teammate(server, tmp_path)
        assert "MIMIR_CONFIG" in machine.run("connect", "claude", "--gateway", code=1).stderr
    assert "needs a server" in machine.run("connect", "claude", "--gateway", "--local", code=1).stderr
    assert "Mimir cannot set" in machine.run("connect", "cursor", "--gateway", code=1).stderr
    assert machine.files() == {}
