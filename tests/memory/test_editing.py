from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.harness import fails

RUNBOOK = "# Deploying\n\nThe API listens on 8443.\n\nRun make deploy.\n\nTell the channel.\n\nWatch the dashbord.\n"


def test_an_edit_changes_one_place_and_keeps_the_rest(agent):
    agent.write(path="ops", body=RUNBOOK, kind="procedure", pinned=True, cites=[{"file": "Makefile"}])
    assert agent.edit(path="ops.md", find="8443", replace="9443")["version"] == 2
    agent.edit(path="ops", find="Tell the channel.\n\n", replace="")
    memory = agent.read(path="ops")
    assert memory["body"] == RUNBOOK.replace("8443", "9443").replace("Tell the channel.\n\n", "")
    assert (memory["kind"], memory["pinned"], memory["cites"]) == ("procedure", True, [{"file": "Makefile"}])
    assert "9443" in memory["summary"]
    assert agent.found("9443") == ["ops"]
    assert [each["operation"] for each in agent.history(path="ops")["versions"]] == ["edit", "edit", "write"]


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ({"find": "the", "replace": "a"}, "2 times, first on lines 7 and 9"),
        ({"find": "The API listens on 8080.", "replace": "x"}, "closest line is: The API listens on 8443"),
        ({"find": "run  make deploy", "replace": "x"}, "only in white space or letter case"),
        ({"find": "8443"}, "go together"),
        ({"replace": "9443"}, "go together"),
        ({}, "changes nothing"),
    ],
)
def test_an_edit_that_cannot_be_placed_says_why_and_changes_nothing(server, edit, says):
    agent = server.agent()
    agent.write(path="ops", body=RUNBOOK)
    with fails("invalid_params", says):
        agent.edit(path="ops", **edit)
    assert agent.read(path="ops")["version"] == 1


def test_unset_options_as_models_send_them_do_not_edit(server):
    agent = server.agent()
    agent.write(path="note", body="The default is null.")
    agent.edit(path="note", find="", replace="", append="null", title="", cites=[], pinned=True)
    assert agent.read(path="note")["body"] == "The default is null."
    agent.edit(path="note", find="null", replace="zero")
    agent.edit(path="note", find="zero", replace="null")
    assert (agent.read(path="note")["body"], agent.read(path="note")["version"]) == ("The default is null.", 4)


@pytest.mark.parametrize(
    ("body", "addition", "joined"),
    [
        ("One.", "Two.", "One.\n\nTwo."),
        ("One.\n", "Two.", "One.\n\nTwo."),
        ("- one\n", "- two", "- one\n- two"),
        ("One.\r\n", "Two.", "One.\r\n\r\nTwo."),
        ("One.", "\nTwo.", "One.\nTwo."),
    ],
)
def test_an_append_starts_a_paragraph_or_goes_on_with_a_list(server, body, addition, joined):
    agent = server.agent()
    agent.write(path="note", body=body)
    agent.edit(path="note", append=addition)
    assert agent.read(path="note")["body"] == joined


def test_parallel_appends_lose_nothing(agent):
    agent.write(path="log", body="- start")
    lines = [f"- line {number}" for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        versions = [written["version"] for written in pool.map(lambda line: agent.edit(path="log", append=line), lines)]
    assert sorted(versions) == list(range(2, 26))
    assert sorted(agent.read(path="log")["body"].splitlines()[1:]) == sorted(lines)


@pytest.mark.parametrize(
    ("edit", "survives"),
    [
        ({"find": "8443", "replace": "9443"}, False),
        ({"find": "listens on", "replace": "no longer listens on"}, False),
        ({"new_body": RUNBOOK.replace("8443", "9443")}, False),
        ({"find": "dashbord", "replace": "dashboard"}, True),
        ({"append": "Roll back with make undo."}, True),
        ({"kind": "procedure"}, True),
    ],
)
def test_a_summary_that_an_edit_made_false_does_not_live_on(server, edit, survives):
    agent, summary = server.agent(), "Port 8443 serves the API"
    agent.write(path="ops", body=RUNBOOK, title="How to deploy", summary=summary)
    written = agent.edit(path="ops", **edit)
    assert (summary in agent.digest()["text"], "hint" in written) == (survives, not survives)
    assert agent.read(path="ops")["title"] == "How to deploy"


def test_an_edit_is_masked_and_checked_like_a_write(server):
    agent, token = server.agent(), "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    agent.write(path="note", body="The token is TOKEN.")
    assert agent.edit(path="note", find="TOKEN", replace=token)["redacted"] == [1]
    assert token not in str(agent.read(path="note"))
    with fails("conflict", f"version 2 .by {agent.user}/key"):
        agent.edit(path="note", append="More.", expected_version=1)
    agent.delete(path="note")
    with fails("not_found", "was deleted"):
        agent.edit(path="note", append="More.")
