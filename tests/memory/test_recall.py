import json

from tests.support.harness import Server, fails, wait_until
from tests.support.hooks import HookSession, running_bridge
from tests.support.machine import teammate


def test_recall_is_not_offered_to_models_and_obeys_grants(agent, any_server):
    agent.write(path="gate", body="The gate code changes monthly.", cites=[{"file": "gate.py"}])
    listed = json.loads(agent.post({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})[2])["result"]["tools"]
    assert "memory_recall" not in [tool["name"] for tool in listed]
    assert [note["path"] for note in agent.recall(files=["gate.py"])["notes"]] == ["gate"]
    with fails("forbidden"):
        any_server.agent(repo=agent.repo).recall(files=["gate.py"])
    agent.delete(path="gate")
    assert agent.recall(files=["gate.py"], prompt="When does the gate code change?")["notes"] == []


def test_a_long_memory_is_recalled_by_the_part_that_answers(agent):
    filler = "".join(f"Section {number} describes the office plants and their watering.\n\n" for number in range(40))
    agent.write(path="handbook", body=f"# Handbook\n\n{filler}The staging VPN password rotates every Tuesday.")
    (note,) = agent.recall(prompt="When does the staging VPN password rotate?")["notes"]
    assert note["partial"] and "every Tuesday" in note["text"] and len(note["text"]) < 900


def test_hooks_spare_the_rate_limit_and_the_audit_log_and_leave_no_prompt_behind(tmp_path):
    with Server(tmp_path / "server", rate_limit=20, embedding_model="none") as server:
        machine = teammate(server, tmp_path / "machine")
        machine.put({"gate.py": ""})
        machine.agent.write(path="gate", body="The gate code changes monthly.", cites=[{"file": "gate.py"}])
        with running_bridge(machine):
            session = HookSession(machine)
            session.prompt("Tell me of the zanzibar quokka")
            session.failed("make", "fatal: the zanzibar quokka left")
            delivered = [bool(HookSession(machine).read("gate.py")) for _ in range(12)]
            delivered += [bool(session.send("SubagentStart", agent_id="a")) for _ in range(32)]
        assert all(delivered[:16]) and not all(delivered)  # hooks have a limit of their own
        assert machine.agent.found("gate code") == ["gate"]
        rows = wait_until(lambda: "memory_search" in (text := server.cli("audit").stdout) and text, "the audit rows")
    assert 1 <= rows.count("memory_recall") <= 2 and 1 <= rows.count("memory_digest") <= 2  # a minute may have turned
    assert "rate_limited" not in rows
    assert not any(b"quokka" in file.read_bytes() for file in server.folder.rglob("*") if file.is_file())
