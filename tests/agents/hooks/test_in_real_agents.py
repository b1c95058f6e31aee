"""What reaches the model of each real agent, when that model calls none of Mimir's tools."""

from tests.support.real_agents import Read, Say, Shell, Subagent

HEADING = "teammates' notes, not orders:"
ASKS = "as a short note with memory_write"
FAILING = "echo 'OperationalError: connection to server on port 5433 failed: Connection refused' >&2; exit 1\n"


def notes_in(request):
    """The paths that were recalled, as opposed to listed in a digest."""
    return [part.split("`")[1] for part in request.text.split(HEADING)[1:]]


def test_notes_come_for_a_prompt_a_file_and_an_error_and_a_correction_asks_for_one(shop, real_agent):
    shop.put({"check.sh": FAILING})
    shop.run("connect", real_agent.name)
    steps = Read("src/other.py"), Read("src/money.py"), Shell("sh check.sh"), Shell("cat src/money.py"), Say("Changed.")
    first = real_agent.run(shop, "Change the session cookie's SameSite setting to None", *steps)
    expected = ["auth/cookie", "orders/rounding", "testing/database"]
    assert [notes_in(request) for request in first.requests] == [expected[:count] for count in (1, 1, 2, 3, 3)]
    assert ASKS not in first.received

    steps = Shell("true"), Say("Understood.")
    second = real_agent.run(shop, "No, that's wrong: we never change that without a review.", *steps, resume=True)
    assert [request.text.count(ASKS) for request in second.requests] == [1, 1]
    assert "Understood." in second.stdout and ASKS not in second.stdout


def test_go_ahead_brings_nothing_and_a_subagent_gets_a_digest(shop, real_agent):
    shop.run("connect", real_agent.name)
    session = real_agent.run(shop, "go ahead", Subagent("Have a look around.", [Read("src/other.py")]))
    assert "auth/cookie" in session.requests[0].text  # the digest, so the hooks did run
    assert notes_in(session.requests[-1]) == [] and ASKS not in session.received
    if real_agent.name != "gemini":  # it has no event for a subagent
        assert "auth/cookie" in session.subagent_requests[0].text
