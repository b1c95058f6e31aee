"""The Routing pages."""

from mimir.access.caller import CONSOLE
from mimir.spend.money import rounded_column
from tests.gateway.routed import User
from tests.gateway.upstream import Script
from tests.web.visitor import signed_in


def test_users_see_their_own_spend_and_decisions_and_admins_see_all(any_user, upstream):
    server, workflow = any_user.server, f"<b>{any_user.name}</b>"
    route = any_user.route("gpt", workflow_id=workflow)
    any_user.call("chat", route.grant.key)
    upstream.script = Script(cut_after=2)
    any_user.call("chat", route.grant.key, stream=True)
    settled, cut = any_user.calls()
    page = f"/routing/decisions/{route.decision_id}"

    for visitor in (signed_in(server, any_user.name), signed_in(server, is_admin=True)):
        spend = visitor.get("/routing", workflow=workflow)
        total = settled.cost_microdollars + cut.cost_microdollars
        money = rounded_column([total])
        assert f"Spent {money(total)} Of that, assumed {money(cut.cost_microdollars)}" in spend.text
        assert all(name in spend.text for name in (any_user.key_name, "openai:gpt-test", workflow))
        assert workflow not in spend.html
        assert page in visitor.get("/routing/decisions", key=any_user.key_name).html
        assert all(word in visitor.get(page).text for word in ("settled", "cut", "live"))
    outsider = signed_in(server)
    assert any_user.name not in outsider.get("/routing").text + outsider.get("/routing/decisions").text
    assert "No calls" in outsider.get("/routing", key=any_user.key_name).text
    assert outsider.get(page).status == outsider.get("/routing/decisions/%00").status == 404


def test_a_decision_says_why_each_candidate_lost(gateways):
    user = User(gateways("sqlite"), budget=100)
    route = user.route("gpt", "unpriced", "local", expected_tokens={"in": 1000, "out": 100})
    text = signed_in(user.server, user.name).get(f"/routing/decisions/{route.decision_id}").text
    assert "llama:tiny chosen The cheapest that fits: free." in text
    assert "openai:gpt-test cost It would cost $0.003501, and the key has only $0.0001." in text
    assert "acme:unpriced unpriced It has no price" in text
    assert "anthropic:claude-test policy The request excluded it." in text


def test_decisions_come_in_pages(any_user):
    made = {any_user.route("local", ceiling=1).decision_id for _ in range(52)}
    visitor = signed_in(any_user.server, any_user.name)
    first = visitor.get("/routing/decisions")
    second = visitor.get(first.next_page)
    counts = [sum(f'decisions/{each}"' in page.html for each in made) for page in (first, second)]
    assert (counts, second.next_page) == ([50, 2], None)


def test_the_catalog_shows_prices_and_health(user):
    user.call("chat", user.grant("down"))
    text = signed_in(user.server).get("/routing/catalog").text
    assert "$2.500001 $10.000003" in text
    assert "unpriced: never placed" in text
    assert "failure" in text.partition("down openai")[2][:20]
    assert "127.0.0.1" not in text


def test_trying_a_descriptor_leaves_no_record(user):
    visitor = signed_in(user.server, user.name)
    asked = {"task_class": "x", "ceiling": "1", "latency": 100, "runtime": "managed"}
    text = visitor.get("/routing/try", **asked).text
    assert "Placed on openai:gpt-test" in text
    assert "As cheap, but gpt comes first in the catalog." in text
    assert "The ceiling was not checked" in text
    assert "It is local, and the request asked for managed." in text
    assert "It lacks vision." in visitor.get("/routing/try", **asked, capability="vision").text
    assert "has no score for this task, and the bar is 0.5" in visitor.get("/routing/try", **asked, quality=0.5).text
    for wrong in ({"ceiling": "lots"}, {"quality": "nan"}, {"latency": 0}, {"capability": "x"}):
        assert visitor.get("/routing/try", **asked | wrong).status == 400
    assert "No decisions" in visitor.get("/routing/decisions").text


def test_only_an_admin_sets_a_budget(user):
    form = {"holder": "key", "name": user.key_name, "usd": "12.50", "per": "month"}
    assert signed_in(user.server, user.name).post("/routing/budgets", **form).status == 403
    admin = signed_in(user.server, is_admin=True)
    assert admin.post("/routing/budgets", **form | {"usd": "-1"}).status == 400
    assert "budget is now $12.50" in admin.submit("/routing/budgets", **form).text
    assert user.spend.budgets.get(CONSOLE, user.key_name).per == "month"
