"""Runs the real Claude Code on a small repository, and prints what Mimir's hooks put before its model at each step.

    scripts/install-agents && python -m benchmarks.hooks.demo

The model is a script that calls none of Mimir's tools. The README's example is this output.
"""

import re
import tempfile
from pathlib import Path

from benchmarks import report
from tests.support.harness import Server
from tests.support.hooks import PATIENT
from tests.support.machine import teammate
from tests.support.real_agents import REAL_AGENTS, Read, ScriptedModel, Shell

PROMPT = "Set the session cookie's SameSite to Strict"
FILES = {
    "shop/settings.py": 'SESSION_COOKIE_SAMESITE = "Lax"\nPROXY_HOPS = 2\n',
    "Makefile": "test:\n\t@python3 -c \"import socket; socket.create_connection(('127.0.0.1', 5433))\"\n",
}
NOTES = {
    "auth/cookie": (
        "Keep the session cookie's SameSite at Lax. Strict logs people out on their return from PayPal.",
        [],
    ),
    "deploy/proxies": (
        "PROXY_HOPS counts the CDN and the load balancer. Any higher, and clients can forge their address.",
        [{"file": "shop/settings.py", "quote": "PROXY_HOPS = 2"}],
    ),
    "testing/database": (
        "ConnectionRefusedError in the tests means that Postgres is down: `docker compose up -d db`.",
        [],
    ),
    "orders/money": ("Amounts are integer cents everywhere, never floats.", []),
    "tooling/pnpm": ("The frontend uses pnpm, since npm rewrites the lock file.", []),
}
STEPS = {"Read shop/settings.py": Read("shop/settings.py"), "Bash make test (fails)": Shell("make test")}
_RECALLED = re.compile(r"From Mimir, .*(?:\n(?:- `|  ).*)+")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "server")) as server, ScriptedModel() as model:
        machine = teammate(server, Path(folder, "machine"))
        machine.put(FILES)
        for path, (body, cites) in NOTES.items():
            machine.agent.write(path=path, body=body, cites=cites)
        server.wait_for_vectors()
        machine.run("connect", "claude-code")
        session = REAL_AGENTS["claude-code"](model).run(machine, PROMPT, *STEPS.values(), env=PATIENT)
    shown = 0
    for step, request in zip([f"> {PROMPT}", *STEPS], session.requests, strict=True):
        recalled = _RECALLED.findall(request.text)
        print(step, *recalled[shown:], "", sep="\n")
        shown = len(recalled)


if __name__ == "__main__":
    report.run(main)
