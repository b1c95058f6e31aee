"""Saying why an agent cannot connect."""

import sys

import click

from mimir.agents.setup.doctor import diagnose
from mimir.cli.checkout import emit, emit_json, json_option, scope_options


@click.command()
@json_option
@scope_options
def doctor(as_json: bool, repo: str | None, project: str | None, url: str | None, local: bool) -> None:
    """Check the checkout, the server, the key, the project and each agent's set-up. Exits 1 on a problem.

    Example: mimir doctor
    """
    findings = []
    for finding in diagnose(url, local, repo, project):
        findings.append(finding)
        if not as_json:
            emit(f"{finding.level:<8}{finding.text}")
    if as_json:
        emit_json({"findings": findings})
    if any(finding.level == "problem" for finding in findings):
        sys.exit(1)
