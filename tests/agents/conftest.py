import os

import pytest

from tests.support.machine import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """This process gets the machine's settings too, so that no test sees the real home."""
    machine = Machine(tmp_path)
    for name in [name for name in os.environ if name.startswith(("MIMIR_", "XDG_", "GIT_", "CLAUDE_", "CODEX_"))]:
        monkeypatch.delenv(name)
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(machine.folder)
    return machine
