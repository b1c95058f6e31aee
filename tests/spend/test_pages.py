"""The pages of direct calls and budgets, and the metrics, on a real server."""

import csv
import io
import re
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from mimir.access.caller import CONSOLE
from mimir.pricing import Usage
from mimir.spend.calls import State
from mimir.spend.errors import BudgetExceeded
from tests.spend.direct import ROUTING, Developer
from tests.support.harness import Server, request, unique
from tests.web.visitor import signed_in


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spend-pages")
    (folder / "mimir.toml").write_text(ROUTING)
    with Server(folder, config=str(folder / "mimir.toml"), embedding_model="none") as server:
        yield server


@pytest.fixture(scope="module")
def admin(site):
    return signed_in(site, is_admin=True)


@pytest.fixture
def alice(site):
    return Developer(site.services, unique("alice")).budget(3, "month", "user")


def test_spend_shows_every_repository_and_day_with_even_decimals(alice, admin):
    for number in range(12):
        alice.pay(0.003 if number else 1.5, repo=f"github.com/acme/repo-{number:02}")
    first = admin.get("/routing", user=alice.user).text
    assert re.search(r"By repository Show all.*repo-00 1 \$1.50 \S+repo-01 1 <\$0.01", first)
    assert re.search(r"Each day's total.* 12 \$0.00 \$1.53", first)
    assert "repo-11" not in first
    assert "repo-11" in admin.get("/routing", user=alice.user, by="repo").text
    assert admin.get("/routing/decisions", user=alice.user, repo="github.com/acme/repo-00").text.count("$1.50") == 1
    for page in ("", "/calls", "/refusals", "/decisions"):
        assert "match this filter" in admin.get(f"/routing{page}", repo="?", workflow="x").text


def test_calls_are_listed_by_state_and_unpriced_ones_reach_the_admin(alice, admin, site):
    alice.settle(alice.reserve(), Usage(1000, 100), State.CUT, estimated=True)
    alice.settle(alice.reserve(), Usage(1000, 200, service_tier="scale"))
    own = signed_in(site, alice.user)
    cut = own.get("/routing/calls", state="cut").text
    assert "cut estimated 1,000 100 $0.0045" in cut
    assert "lacks" not in cut
    assert "anthropic:claude-sonnet-4-6 lacks rates for service_tier scale" in admin.get("/routing").text
    assert (
        "sonnet anthropic:claude-sonnet-4-6 chosen"
        in own.get(f"/routing/decisions/{alice.calls()[0].decision_id}").text
    )
    outsider = signed_in(site)
    for page in ("", "/calls", "/calls.csv", "/spend.csv", "/refusals", "/budgets", "/decisions"):
        assert alice.user not in outsider.get(f"/routing{page}").html


def test_an_export_is_whole_and_runs_no_formula(alice, admin):
    for _ in range(51):
        reservation = alice.spend.ledger.reserve(*alice.request(), "=HYPERLINK(1);@SUM(2)").result()
        alice.settle(reservation, Usage(1000, 100))

    def rows(address):
        return list(csv.DictReader(io.StringIO(admin.get(address, user=alice.user).body.decode("utf-8-sig"))))

    calls = rows("/routing/calls.csv")
    assert [(row["request_id"], row["cost_usd"]) for row in calls] == [("'=HYPERLINK(1);'@SUM(2)", "0.004500")] * 51
    assert [(row["user"], row["cost_usd"]) for row in rows("/routing/spend.csv")] == [(alice.user, "0.229500")]
    assert admin.get(admin.get("/routing/calls", user=alice.user).next_page).text.count("$0.0045") == 1


def test_a_budget_that_runs_out_warns_and_its_refusals_say_why(alice, admin, site):
    def metric():
        headers = {"Authorization": f"Bearer {site.services.keys.create(CONSOLE, 'admin')}"}
        body = request(site.port, "GET", "/metrics", None, headers)[2]
        return float(re.search(rb"^mimir_budgets_running_out (\S+)", body, re.MULTILINE)[1])

    own, before = signed_in(site, alice.user), metric()
    assert "has spent" not in own.get("/").text
    alice.pay(2.4)
    assert "has spent 80% of a budget of $3.00" in own.get("/").text
    assert alice.user in admin.get("/routing").text.partition("passed 80%")[2][:200]
    assert metric() == before + 1
    with suppress(BudgetExceeded):
        alice.pay(0.9)
    assert re.search(r"budget exceeded.*monthly budget of \$3.00.*renews on", own.get("/routing/refusals").text)


def test_a_key_that_cannot_spend_is_marked(alice, admin, site):
    alice.budget(1)
    site.services.users.disable(CONSOLE, alice.user)
    assert f"{alice.name} unusable The user is disabled" in admin.get("/routing/budgets").text


def test_an_admin_retries_a_lane_and_sets_a_budget_in_a_browser(alice, admin, site, chromium):
    alice.settle(alice.reserve(), None, State.ERROR, 429, retry_after="86400")
    with chromium.new_context(base_url=site.url) as context:
        context.add_cookies([{"name": "mimir_login", "value": admin.cookies["mimir_login"], "url": site.url}])
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.goto("/routing/catalog")
        expect(page.get_by_role("row", name="opus")).to_contain_text("forbidden by policy")
        expect(page.get_by_role("row", name="Retry now")).to_contain_text(re.compile(r"until 20\d\d-"))
        page.get_by_role("button", name="Retry now").click()
        page.get_by_text("The lane gets calls again.").wait_for()
        assert alice.spend.grants.health().states() == {}

        page.get_by_role("link", name="Budgets").click()
        page.get_by_text("Set a budget").click()
        page.get_by_label("Name").fill(alice.user)
        page.get_by_label("Dollars").fill("250")
        page.get_by_role("button", name="Set budget").click()
        page.get_by_text("budget is now $250.00").wait_for()
    assert (alice.standing("user").budget_microdollars, alice.standing("user").per) == (250_000_000, "month")
