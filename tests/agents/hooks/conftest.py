import pytest

from tests.support.hooks import PATIENT, HookSession, running_bridge
from tests.support.machine import teammate

NOTES = {
    "auth/cookie": {
        "body": "The session cookie's SameSite setting must stay Lax, or the payment redirect loses the session.",
        "kind": "gotcha",
    },
    "orders/rounding": {
        "body": "Round half-even once, on the order total.",
        "cites": [{"file": "src/money.py", "quote": "ROUND_HALF_EVEN"}],
    },
    "testing/database": {
        "body": "If tests fail with `connection to server on port 5433 failed: Connection refused`, start testdb."
    },
    "tooling/packages": {"body": "Install the frontend's packages with npm."},
}


@pytest.fixture
def shop(server, tmp_path):
    """A teammate's checkout of a project with a few memories."""
    machine = teammate(server, tmp_path)
    machine.env |= PATIENT
    machine.put({"src/money.py": "MODE = ROUND_HALF_EVEN\n", "src/other.py": "x = 1\n"})
    for path, fields in NOTES.items():
        machine.agent.write(path=path, **fields)
    return machine


@pytest.fixture
def session(shop):
    with running_bridge(shop):
        yield HookSession(shop)
