"""Tests of real agents can be believed only if the agents take every scripted step, and reach nothing else."""

import re

from tests.support.machine import Machine
from tests.support.real_agents import Read, Say, Shell, Subagent


def test_an_agent_follows_the_script_with_only_loopback(real_agent, tmp_path):
    machine = Machine(tmp_path)
    machine.checkout(files={"a.txt": "The first file.\n", "b.txt": "The second file.\n"})
    session = real_agent.run(
        machine,
        "Look around.",
        Read("a.txt"),
        Shell("cat /proc/net/dev"),
        Subagent("Study the other file.", [Read("b.txt")]),
        Say("All seen."),
        env={"OPENCODE_PERMISSION": '{"external_directory": "allow"}'},  # for /proc
    )
    assert "The first file." in session.received
    assert re.findall(r"(\w+):(?: +\d+){16}", session.received) == ["lo"]
    assert "The second file." in session.subagent_requests[-1].text
    assert "The second file." not in session.received
    assert "All seen." in session.stdout
    assert "Look around." in real_agent.run(machine, "Go on.", resume=True).received
