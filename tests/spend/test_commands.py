"""mimir key budget, and mimir spend."""

import json

import pytest
from click.testing import CliRunner

from mimir.access.caller import CONSOLE
from mimir.cli import main
from mimir.spend.calls import State


@pytest.fixture
def mimir(services):
    settings = services.settings
    env = {"MIMIR_DATA_DIR": settings.data_dir, "MIMIR_DATABASE_URL": settings.database_url, "MIMIR_CONFIG": None}
    return lambda *arguments: CliRunner().invoke(main, arguments, env=env)


def test_a_budget_is_set_and_shown(mimir, services):
    services.keys.create(CONSOLE, "admin", name="laptop")
    assert "has no budget" in mimir("key", "budget", "laptop").output
    assert mimir("key", "budget", "laptop", "--usd", "20.000001", "--per", "month").exit_code == 0
    shown = json.loads(mimir("key", "budget", "admin/laptop", "--json").output)
    assert (shown["budget_microdollars"], shown["per"], shown["left_microdollars"]) == (20_000_001, "month", 20_000_001)
    assert "admin/laptop  $20.000001  month" in mimir("spend", "--budgets").output


def test_a_wrong_budget_changes_nothing(mimir, services):
    services.keys.create(CONSOLE, "admin", name="laptop")
    services.keys.create(CONSOLE, "admin", name="viewer", read_only=True)
    for usd in ("-1", "1e9", "nan", "0.0000001", "1,5", ".", "", "1000000000"):
        assert "Give dollars as a plain number" in mimir("key", "budget", "laptop", "--usd", usd).output
    assert "read-only" in mimir("key", "budget", "viewer", "--usd", "1").output
    assert "No key in use" in mimir("key", "budget", "nobody", "--usd", "1").output
    assert services.spend.budgets.all(CONSOLE) == []


def test_spend_adds_up_each_way(mimir, spender, now):
    first, second = spender(), spender()
    first.settle(first.reserve(first.route(workflow_id="invoices").grant), output_tokens=10)
    now.advance(days=1)
    second.settle(second.reserve(second.route().grant), State.CUT)

    def totals(*arguments):
        rows = map(json.loads, mimir("spend", "--json", *arguments).output.splitlines())
        return [(row["name"], row["cost_microdollars"], row["assumed_microdollars"]) for row in rows]

    assert totals() == [(f"admin/{second.name}", 1501, 1501), (f"admin/{first.name}", 351, 0)]
    assert totals("--by", "model") == [("openai:gpt-test", 1852, 1501)]
    assert totals("--by", "workflow") == [(None, 1501, 1501), ("invoices", 351, 0)]
    assert totals("--by", "day") == [("2027-03-15", 351, 0), ("2027-03-16", 1501, 1501)]
    assert totals("--by", "user", "--workflow", "invoices") == [("admin", 351, 0)]
    assert totals("--key", first.name) == totals("--key", f"admin/{first.name}") == totals()[1:]
    for shown in (mimir("spend"), mimir("spend", "--limit", "1")):
        assert shown.output.splitlines()[-1].split() == ["total", "2", "100", "10", "$0.001852", "$0.001501"]
    assert [line.split()[6] for line in mimir("spend", "--calls").output.splitlines()[1:]] == ["cut", "settled"]


def test_a_team_has_a_default_and_refusals_are_listed(mimir, services, spender):
    services.teams.create(CONSOLE, "backend")
    assert "backend  $200.00      month" in mimir("team", "budget", "backend", "--usd", "200", "--per", "month").output
    assert json.loads(mimir("team", "budget", "backend", "--usd", "300", "--json").output)["per"] == "month"
    assert mimir("team", "budget", "backend", "--remove").exit_code == 0
    assert "has no budget" in mimir("team", "budget", "backend").output
    assert spender(0).route().grant is None
    assert "budget of $0.00 for the key admin/" in mimir("spend", "--refusals").output
