"""Mimir on a Python that can see only the base dependencies, or the client extra too."""

import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import mimir
from tests.support.machine import Machine

EXAMPLES = Path(__file__).parents[1] / "examples"


def requirements(name, extra=""):
    listed = map(Requirement, distribution(name).requires or [])
    return {each.name for each in listed if each.marker is None or each.marker.evaluate({"extra": extra})}


def install(site, names):
    """A runner of Python that sees Mimir, these distributions and theirs, and nothing else."""
    (site / "mimir").symlink_to(Path(mimir.__file__).parent)
    waiting = set(names)
    while waiting:
        name = waiting.pop()
        waiting |= requirements(name)
        for top in {file.parts[0] for file in distribution(name).files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(distribution(name).locate_file(top))

    def run(*arguments, env=None, **options):
        command, env = [sys.executable, "-S", *map(str, arguments)], {**(env or {}), "PYTHONPATH": str(site)}
        return subprocess.run(command, env=env, capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    assert requirements("mimir-well") == {"click", "httpx2", "msgspec"}
    return install(tmp_path_factory.mktemp("site"), requirements("mimir-well"))


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        (["--help"], "Routing"),
        (["smoke"], "0 failed"),
        (["price", "openai:gpt-4o", "--input", 1, "--output", 1], "microdollars"),
        (["prices", "refresh", "--help"], "SOURCE"),
        (["route", EXAMPLES / "extraction.json", "-c", EXAMPLES / "mimir.toml"], "Placed on"),
    ],
)
def test_the_routing_commands_work_without_the_extra(python, arguments, printed):
    done = python("-m", "mimir", *arguments)
    assert (done.returncode, done.stderr, printed in done.stdout) == (0, "", True)


def test_every_public_name_imports_where_the_extra_does_not(python):
    assert python("-c", "from mimir import *; HttpRouterClient('http://127.0.0.1', 'k')").stderr == ""
    assert "ModuleNotFoundError" in python("-c", "import sqlalchemy").stderr


def test_importing_mimir_loads_nothing_else(python):
    loaded = python("-c", "import sys, mimir.errors; print(*sys.modules)").stdout.split()
    assert [name for name in loaded if name.startswith(("mimir", "msgspec", "typing"))] == ["mimir", "mimir.errors"]


@pytest.mark.parametrize(("command", "extra"), [(["connect", "codex"], "client"), (["key", "list"], "server")])
def test_a_command_names_the_extra_that_it_lacks(python, tmp_path, command, extra):
    done = python("-m", "mimir", *command, env={"HOME": str(tmp_path)}, cwd=tmp_path)
    assert (done.returncode, done.stderr.endswith(f"pip install '.[{extra}]'\n")) == (1, True)


def test_the_client_extra_is_enough_for_every_checkout_command(server, tmp_path, tmp_path_factory):
    assert requirements("mimir-well", "client") < requirements("mimir-well", "server")
    python = install(tmp_path_factory.mktemp("site"), requirements("mimir-well", "client"))
    agent, machine = server.agent(), Machine(tmp_path)
    machine.checkout(remote=f"https://{agent.repo}", files={"a.md": "---\nkind: gotcha\n---\nCafé.".encode("utf-16")})

    def run(line, stdin=""):
        return python("-m", "mimir", *line.split(), env=machine.env, cwd=machine.cwd, input=stdin)

    assert all(advice in run("connect codex").stderr for advice in ("mimir login URL", "'.[server]'"))
    assert "'.[server]'" in run("hook").stdout
    assert run(f"login {server.url}", agent.key).returncode == 0
    lines = ["connect codex", "doctor", "ingest a.md", "export ../out", "check", "mcp", "search café", "read a"]
    for line in [*lines, "tree", "digest", "history a", "delete a", "revert a"]:
        assert (done := run(line)).returncode == 0, (line, done.stderr)
    assert run("write b", "Text.").returncode == 0
    assert "Café" in run("hook").stdout
