import json
import os
import pty
import re
import stat
import subprocess

import pytest

from tests.support.harness import MIMIR, Agent, Server, fails, new_repo, unique

KEY = r"mimir_[\w-]{43}"


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_key_made_before_the_first_serve_works_and_is_stored_hashed(tmp_path):
    server = Server(tmp_path, embedding_model="none")
    printed = server.cli("key", "create").stdout
    assert re.fullmatch(f"{KEY}\n", printed)
    with server:
        assert Agent(server.port, printed.strip(), new_repo()).write(path="a", body="x")["created"]
        assert server.health() == {"status": "ok", "pending_embeddings": 0}
        assert "Cannot listen" in server.cli("serve", "--port", str(server.port), check=False).stderr
    assert stat.S_IMODE((tmp_path / "data").stat().st_mode) == 0o700
    assert not any(printed.strip().encode() in file.read_bytes() for file in (tmp_path / "data").glob("*.db*"))


def test_a_log_gets_the_command_and_a_terminal_gets_the_key(tmp_path):
    with Server(tmp_path, embedding_model="none") as server:
        pass
    assert "mimir key create" in server.log.read_text()
    assert not re.search(KEY, server.log.read_text())
    terminal, its_end = pty.openpty()
    server.process = subprocess.Popen([*MIMIR, "serve", "--port", str(server.port)], env=server.env, stdout=its_end)
    try:
        server.wait_until_up()
        shown = os.read(terminal, 10_000).decode()
        assert Agent(server.port, re.search(KEY, shown)[0]).call("project_list")["projects"] == []
        subprocess.run(["git", "init", "--quiet", tmp_path / "checkout"], check=True)
        home = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home")}
        for step in re.findall(r"^ +(.*mimir (?:login|connect) .*)\r$", shown, re.MULTILINE):
            typed = re.search(KEY, shown)[0].encode()
            subprocess.run(step, shell=True, check=True, cwd=tmp_path / "checkout", env=home, input=typed)
        assert server.url in (tmp_path / "checkout" / ".mcp.json").read_text()
    finally:
        server.stop()
        os.close(terminal)
        os.close(its_end)


def test_users_keys_and_projects(server):
    user, name, repo = unique("dev"), unique("site"), new_repo()
    server.cli("user", "add", user)
    server.cli("project", "create", name, "--repo", f"https://{repo}.git", "--owner", user)
    key = server.cli("key", "create", "--user", user, "--name", "ci", "--expires-in", "90d", "--project", repo).stdout
    agent = Agent(server.port, key.strip(), repo)
    agent.write(path="a", body="x")
    (listed,) = lines(server.cli("key", "list", "--user", user, "--json"))
    assert (listed["name"], listed["projects"], listed["status"]) == ("ci", [name], "active")
    assert re.search(f"{name} +{repo} +1 +- +{user}:owner", server.cli("project", "list").stdout)
    assert re.search(f"{user} +no +no +active", server.cli("user", "list").stdout)
    assert re.fullmatch(r"http://\S+/password/[\w-]{43}\n", server.cli("user", "link", user).stdout)
    assert "memory_write" in server.cli("audit", "--project", name, "--since", "1h").stdout

    assert server.cli("project", "delete", name, check=False, input="").returncode == 1
    assert agent.paths() == ["a"]
    server.cli("project", "delete", name, "--yes")
    assert agent.paths() == []
    server.cli("key", "revoke", str(listed["id"]))
    with fails("unauthorized"):
        agent.tree()


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["key", "create", "--expires-in", "3w"], {}, "s, m, h or d"),
        (["key", "create", "--user", "nobody"], {}, "no user nobody"),
        (["key", "create", "--name", "6"], {}, "cannot be a number"),
        (["user", "add", "Admin"], {}, "exists already"),
        (["user", "list"], {"rate_limit": "lots"}, "MIMIR_RATE_LIMIT"),
        (["user", "list"], {"database_url": "mysql://host/db"}, "MIMIR_DATABASE_URL"),
    ],
)
def test_a_mistake_is_named_without_a_traceback(tmp_path, arguments, settings, cause):
    done = Server(tmp_path, **settings).cli(*arguments, check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
