from tests.support.hooks import HookSession

ASKS = "with memory_write"


def test_a_correction_asks_once_for_a_note_and_names_the_memory_to_update(session):
    correction = "No, we install the frontend's packages with pnpm, not npm."
    line = session.prompt(correction).splitlines()[-1]
    assert ASKS in line and "update `tooling/packages`" in line
    assert session.prompt(correction) == session.prompt("go ahead") == ""


def test_a_session_is_asked_three_times_at_most(session):
    asked = [ASKS in session.prompt(f"Remember that gate {number} is closed.") for number in range(5)]
    assert asked == [True, True, True, False, False]


def test_a_failing_command_that_is_made_to_pass_asks_once(session):
    assert session.ran("pytest tests") == ""
    assert ASKS not in session.failed("pytest tests", "OSError: the walrus left")
    assert session.ran("ruff check") == session.ran("pytest other") == ""
    assert "now passes" in session.ran("WALRUS=1 pytest -x tests 2>&1 | tail -3", "4 passed, 0 failed")
    session.failed("make", "fatal: no giraffe")
    assert session.ran("make") == ""


def test_a_search_that_finds_nothing_is_no_failure(session):
    assert session.failed("grep -q x src/other.py", "") == session.ran("grep -q x src/other.py") == ""


def test_compaction_asks_once(session):
    assert [ASKS in session.send("SessionStart", source="compact") for _ in range(2)] == [True, False]


def test_nobody_is_asked_who_cannot_write_or_has_switched_it_off(session):
    shop, request = session.machine, "Remember that the gate is closed."
    reader = shop.server.agent(shop.agent.user, read_only=True)
    assert HookSession(shop, MIMIR_TOKEN=reader.key).prompt(request) == ""
    assert HookSession(shop, "--without", "capture").prompt(request) == ""
    assert session.prompt(request, agent_id="helper") == ""
    assert ASKS in session.prompt(request)
