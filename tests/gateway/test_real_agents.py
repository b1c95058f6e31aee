"""The four coding agents behind the gateway, after only `mimir connect AGENT --gateway`."""

import pytest

from mimir import Pricing
from mimir.access.caller import CONSOLE
from mimir.spend.reports import Filter
from mimir.spend.starter import starter
from tests.support.harness import Server, wait_until
from tests.support.machine import teammate
from tests.support.real_agents import Mcp, Read, Say, ScriptedModel, Shell, Subagent
from tests.support.real_agents.model import Usage

PROVIDER_KEY = "provider-secret-7f3a9c1e5b2d"
# Claude Code's default model is newer than the price table, so this is the remedy that the gateway gives for it.
NEWEST_CLAUDE = """
[[catalog]]
id = "newest"
model = "anthropic:claude-opus-5-6"
priced_as = "anthropic:claude-opus-5-5"
lane = "anthropic"
runtime = "managed"
"""
USAGE = Usage(input=1203, cache_read=7001, output=67)


@pytest.fixture(scope="module")
def scripted_model():
    with ScriptedModel() as model:
        model.usage = USAGE
        yield model


@pytest.fixture(scope="module")
def gateway(scripted_model, tmp_path_factory):
    """Serves the routing file that `mimir gateway init` writes."""
    folder, url = tmp_path_factory.mktemp("agents-gateway"), scripted_model.url
    keys = {f"{name}_API_KEY": PROVIDER_KEY for name in ("ANTHROPIC", "OPENAI", "GEMINI")}
    urls = {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "GOOGLE_GEMINI_BASE_URL": url}
    (folder / "routing.toml").write_text(starter(keys | urls).text + NEWEST_CLAUDE)
    with Server(folder, config=str(folder / "routing.toml"), embedding_model="none", env=keys) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


def providers_bill(request):
    """The stand-in's own arithmetic on what it reported, at the model's listed rates."""
    provider = "gemini" if "v1beta" in request.path else "anthropic" if "messages" in request.path else "openai"
    rates = Pricing().price(f"{provider}:{request.model.replace('opus-5-6', 'opus-5-5')}").rates
    return -(-sum(count * rates[kind] for kind, count in request.usage._asdict().items()) // 10**6)


def test_an_agent_finishes_a_task_at_the_providers_price_and_then_meets_its_budget(real_agent, gateway, tmp_path):
    machine, spend = teammate(gateway, tmp_path), gateway.services.spend
    user = machine.agent.user
    spend.budgets.set(CONSOLE, user, 20_000_000, "month", holder="user")
    machine.put({"limits.py": "TIMEOUT = 8443\n"})
    machine.run("connect", real_agent.name, "--gateway")
    machine.commit()
    assert machine.agent.key not in machine.git("log", "--patch")

    steps = Read("limits.py"), Subagent("Find the zebra crossing", [Shell("echo $((6 * 7))")])
    steps += Mcp("memory_write", path="timeout", body="The timeout is 8443."), Say("All finished.")
    session = real_agent.run(machine, "Look into the limits", *steps, direct=False)

    assert "All finished." in session.stdout
    assert "TIMEOUT = 8443" in session.received
    assert len(session.subagent_requests) >= 2
    assert machine.agent.paths() == ["timeout"]
    billed = [request for request in session.all_requests if request.usage]
    wait_until(lambda: not spend.budgets.get(CONSOLE, user, "user").reserved_microdollars, "the settlements")
    calls = list(spend.reports.calls(CONSOLE, Filter(user=user)))
    assert sorted(call.cost_microdollars for call in calls) == sorted(map(providers_bill, billed))
    assert {(call.state, call.basis, call.repo) for call in calls} == {("settled", "exact", machine.agent.repo)}
    assert all(PROVIDER_KEY in str(each.headers) and "mimir_" not in str(each.headers) for each in billed)
    assert spend.reports.refusals(CONSOLE, Filter(user=user), 9) == []

    spend.budgets.set(CONSOLE, user, sum(map(providers_bill, billed)), holder="user")
    refused = real_agent.run(machine, "Go on", direct=False, check=False)
    assert "monthly budget" in refused.stdout + refused.stderr
    assert "It renews on" in refused.stdout + refused.stderr
    assert refused.all_requests == []


@pytest.mark.parametrize("real_agent", ["claude-code", "codex", "gemini"], indirect=True)
def test_an_agent_that_asks_for_an_unknown_model_shows_the_remedy(real_agent, gateway, tmp_path):
    machine = teammate(gateway, tmp_path)
    machine.run("connect", real_agent.name, "--gateway")
    refused = real_agent.run(machine, "Hi", direct=False, check=False, arguments=["--model", "next-year"])
    assert "[[catalog]] entry" in refused.stdout + refused.stderr
