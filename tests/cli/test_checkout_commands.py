"""The memory commands, `check`, `login` and `doctor`."""

import json
import re

import pytest

from tests.support.machine import Machine, teammate


@pytest.fixture
def ann(server, tmp_path):
    return teammate(server, tmp_path)


def test_write_read_search_and_undo(ann):
    body = "# Port\r\n\nThe port is 8443. \x1b[31mé"
    assert ann.run("write", "Ops/Port", "--kind", "gotcha", stdin=body).stdout == "Created ops/port, version 1.\n"
    assert ann.run("read", "ops/port", PYTHONIOENCODING="ascii").stdout == body
    assert ann.run("search", "which", "port").stdout.startswith("ops/port  Port\n")
    assert ann.run("tree", "--depth", "1").stdout == "ops/  (1 memory)\n"
    assert "ops/port" in ann.run("digest").stdout
    assert "version 1" in ann.run("write", "ops/port", "--expected-version", "5", stdin="x", code=1).stderr
    ann.run("write", "ops/port", stdin="Now 9443.".encode("utf-16"))
    assert [line.split()[0] for line in ann.run("history", "ops/port").stdout.splitlines()] == ["2", "1"]
    ann.run("delete", "ops/port")
    assert "was deleted" in ann.run("read", "ops/port", code=1).stderr
    ann.run("revert", "ops/port")
    assert ann.json("read", "ops/port")["body"] == "Now 9443."
    assert "NUL character" in ann.run("write", "a", stdin=b"\0\1\xff", code=1).stderr


def test_a_correction_names_the_older_note_and_can_retire_it(ann):
    ann.run("write", "ops/port", stdin="the port is 8443")
    assert "Similar: ops/port" in ann.run("write", "ops/new-port", stdin="the port is now 9443").stdout
    assert [match["path"] for match in ann.json("search", "what is the port")["results"]] == [
        "ops/new-port",
        "ops/port",
    ]
    assert (
        "Retired ops/port" in ann.run("write", "ops/new-port", "--supersedes", "ops/port", stdin="It is 9443.").stdout
    )


def test_check_lists_stale_memories_and_reports_from_the_default_branch(ann):
    ann.put({"config.py": "PORT = 8443\n", "old.py": "def run(): ...\n"})
    ann.commit()
    ann.run("write", "port", "--cite", "config.py::PORT = 8443", stdin="The port is 8443.")
    ann.run("write", "runner", "--cite", "old.py", stdin="The runner is slow.")
    assert ann.run("check").stdout == "0 stale, of 2 memories citing files.\n"

    ann.put({"config.py": "PORT = 9443\n"})
    ann.git("mv", "old.py", "new.py")
    assert "not committed" in ann.run("check", "--report", code=1).stderr
    ann.commit()
    assert ann.run("check", code=1).stdout.splitlines()[:2] == [
        "port: the quote is not in config.py",
        "runner: old.py was renamed to new.py",
    ]
    ann.git("checkout", "-q", "-b", "feature")
    assert "default branch (main)" in ann.run("check", "--report", code=1).stderr
    assert "stale" not in ann.agent.read(path="port")
    ann.git("checkout", "-q", "main")
    ann.run("check", "--report", code=1)
    stored = {"cites": [{"file": "config.py", "reason": "quote_gone"}], "commit": ann.git("rev-parse", "HEAD")}
    assert ann.agent.read(path="port")["stale"] == stored

    ann.put({"config.py": "PORT = 8443\n"})
    assert "stale" not in ann.json("read", "port")
    assert ann.run("digest").stdout.count("STALE") == 1
    ann.run("check", "--report", "--force", code=1)
    assert "stale" not in ann.agent.read(path="port")


def test_from_one_machine_to_a_server(server, tmp_path):
    agent, machine = server.agent(), Machine(tmp_path)
    machine.checkout(remote=f"https://{agent.repo}")
    machine.run("write", "a", stdin="Kept at home.")
    assert "this machine" in machine.run("digest").stdout
    saved = machine.home / ".config/mimir/logins.json"
    machine.run("login", server.url, stdin="mimir_wrong\n", code=1)
    assert not saved.exists()

    said = machine.run("login", f"{server.url}/mcp", stdin=f"{agent.key}\r\n").stdout
    assert f"as {agent.user}" in said
    assert agent.key not in said
    assert saved.stat().st_mode & 0o777 == 0o600
    for line in said.splitlines():
        if line.startswith("  mimir "):
            machine.run(*line.split()[1:])
    assert agent.read(path="a")["body"] == "Kept at home."
    assert f"owned by {agent.user}" in machine.run("connect", "gemini").stdout
    machine.run("login", "--remove")
    assert agent.key not in saved.read_text()
    assert "There is no key" in machine.run("tree", code=1).stderr


def test_connect_saves_a_key_from_the_environment_for_the_bridge(server, tmp_path):
    agent, machine = server.agent(), Machine(tmp_path)
    machine.checkout(remote=f"https://{agent.repo}")
    machine.run("connect", "codex", MIMIR_URL=server.url, MIMIR_TOKEN=agent.key)
    assert machine.json("write", "a", stdin="Text.")["created"]
    assert agent.paths() == ["a"]
    assert not any(agent.key.encode() in data for data in machine.files().values())


def test_someone_elses_project_names_whom_to_ask(ann):
    owner = ann.server.agent(repo=ann.agent.repo)
    owner.write(path="a", body="Private.")
    assert owner.user in ann.run("connect", "claude-code", code=1).stderr
    assert owner.user in ann.run("doctor", code=1).stdout


def test_doctor_names_each_cause(ann):
    def problems(**env):
        findings = json.loads(ann.run("doctor", "--json", code=1, **env).stdout)["findings"]
        return " ".join(finding["text"] for finding in findings if finding["level"] == "problem")

    assert "No agent is set up" in ann.run("doctor").stdout
    ann.run("connect", "claude-code")
    assert "is set up" in ann.run("doctor").stdout
    assert "nothing listens" in problems(MIMIR_URL="http://127.0.0.1:1")
    assert "http://" in problems(MIMIR_URL=ann.server.url.replace("http:", "https:"))
    assert "is this a Mimir server" in problems(MIMIR_URL=f"{ann.server.url}/wrong", MIMIR_TOKEN="x")
    assert "key" in problems(MIMIR_TOKEN="mimir_wrong")
    ann.run("connect", "claude-code", "--http")
    assert "MIMIR_TOKEN, which is not set" in problems()
    ann.put({".mcp.json": '{"mcpServers": {"mimir": {"command": "/moved/mimir", "args": ["mcp"]}}}'})
    assert "/moved/mimir, which is not there" in problems()
    ann.put({".mcp.json": '{"mcpServers": {"mimir": \n oops}}'})
    assert "line 2" in problems()


def test_a_repo_that_gains_a_remote_keeps_its_memory(ann):
    ann.checkout("new")
    ann.run("write", "a", stdin="From before the first push.")
    ann.git("remote", "add", "origin", f"https://{ann.agent.repo}")
    ann.run("write", "b", stdin="From after it.")
    assert [entry["path"] for entry in ann.json("tree")["entries"]] == ["a", "b"]
    for command in re.findall(r"`mimir (.*?)`", ann.run("doctor").stdout):
        ann.run(*command.split())
    ann.run("write", "c", stdin="For clones too.")
    assert ann.agent.paths() == ["a", "b", "c"]


def test_outside_a_checkout_the_project_must_be_named(ann):
    ann.cwd = ann.home
    assert "Give --repo or --project" in ann.run("search", "port", code=1).stderr
    assert ann.json("search", "port", "--repo", ann.agent.repo)["results"] == []


def test_a_checkout_of_another_repo_stores_no_verdicts(ann):
    name = ann.agent.repo.rpartition("/")[2]
    ann.agent.write(path="port", body="The port is 8443.", cites=[{"file": "config.py"}])
    ann.commit()
    assert ann.run("check", "--project", name, code=1).stderr == ""
    ann.checkout("blog", f"https://{ann.agent.repo}-blog")
    ann.commit()
    for scope in (["--project", name], ["--repo", ann.agent.repo]):
        assert "belongs to another repo" in ann.run("check", "--report", *scope, code=1).stderr
    assert "stale" not in ann.agent.read(path="port")
