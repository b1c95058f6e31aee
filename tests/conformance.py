"""Runs MCP's own conformance scenarios against a real server. scripts/conformance starts it."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.harness import Server
from tests.support.nginx import nginx

# The suite needs Node 22 or newer, so npx brings one along.
SUITE = ["npx", "--yes", "--loglevel=error", "-p", "node@24", "-p", "@modelcontextprotocol/conformance@0.2.0-alpha.12"]
SCENARIOS = {
    "2025-11-25": ["server-initialize", "ping", "tools-list", "prompts-list"],
    "2026-07-28": ["tools-list", "http-header-validation", "dns-rebinding-protection", "server-stateless", "caching"],
}
# These checks call the suite's own fixture tools, prompts or resources.
NOT_APPLICABLE = """
server:
- server-stateless:sep-2575-server-rejects-undeclared-capability
- server-stateless:sep-2575-missing-capability-http-400
- server-stateless:sep-2575-http-server-no-independent-requests-on-stream
- server-stateless:sep-2575-server-no-log-without-loglevel
- caching:sep-2549-resources-list-caching-hints
- caching:sep-2549-resources-templates-list-caching-hints
"""


def run(folder):
    baseline = folder / "baseline.yml"
    baseline.write_text(NOT_APPLICABLE)
    failed = []
    with Server(folder, embedding_model="none") as server:
        # The suite cannot send a key, so the proxy adds one.
        add_key = f'proxy_set_header Authorization "Bearer {server.agent().key}"; proxy_set_header Host $http_host;'
        with nginx(folder, server.port, directives=add_key) as port:
            for revision, scenarios in SCENARIOS.items():
                for scenario in scenarios:
                    options = [
                        "--url",
                        f"http://127.0.0.1:{port}/mcp",
                        "--spec-version",
                        revision,
                        "--scenario",
                        scenario,
                    ]
                    command = [*SUITE, "--", "conformance", "server", *options, "--expected-failures", baseline]
                    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                    tally = next((line for line in done.stdout.splitlines() if line.startswith("Passed:")), "")
                    print(f"{'FAILED' if done.returncode else 'ok':6} {revision} {scenario:26} {tally}")
                    if done.returncode:
                        print(done.stdout, done.stderr)
                        failed.append(scenario)
    return bool(failed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(run(Path(scratch)))
