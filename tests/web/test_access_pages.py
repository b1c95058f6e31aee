"""Teams, access requests, and pages that must tell the truth about access."""

import re

import pytest

from mimir.access import audit_log
from mimir.access.caller import CONSOLE
from mimir.server.web.routes import PAGES
from tests.support.harness import Server, fails, unique, wait_until
from tests.web.conftest import new_shop
from tests.web.visitor import signed_in


@pytest.fixture
def admin(server):
    return signed_in(server, is_admin=True)


@pytest.fixture
def quiet_shop(tmp_path):
    """On a server of its own, since the log keeps only so many refusals a minute."""
    with Server(tmp_path, embedding_model="none") as server:
        yield new_shop(server)


def logged(server, **wanted):
    def entries():
        return audit_log.page(server.services.audit, CONSOLE, audit_log.AuditFilter(**wanted), 50)

    return wait_until(entries, f"an audit row with {wanted}", 30)


def test_someone_who_is_refused_asks_and_an_owner_approves(any_shop):
    shop, asker, bystander = any_shop, signed_in(any_shop.server), signed_in(any_shop.server)
    agent = shop.server.agent(asker.user, shop.agent.repo)
    with fails("forbidden", re.escape(f"/request?project={shop.name}")):
        agent.tree()
    assert 'action="/request"' in asker.get(shop.at()).html
    assert "waiting" in asker.submit("/request", project=shop.name, role="read", note="<b>On call</b>").text
    assert f"{asker.user} asked for read access to {shop.name}" in (home := shop.owner.get("/")).text
    assert "&lt;b&gt;On call" in home.html
    assert shop.name not in bystander.get("/").text
    answer = {"user": asker.user, "role": "read", "answer": "approve"}
    assert asker.post(shop.at("settings/answer"), **answer).status == 403
    assert f"{asker.user} has read access" in shop.owner.submit(shop.at("settings/answer"), **answer).text
    assert agent.paths() == []
    assert "asked for" not in shop.owner.get("/").text
    assert "already" in asker.post("/request", project=shop.agent.repo, role="read").text


def test_a_request_that_changed_is_not_approved_unseen_and_one_can_be_declined(shop):
    asker = signed_in(shop.server)
    for role in ("read", "write"):
        asker.submit("/request", project=shop.name, role=role)
    assert asker.post("/request", project=shop.name, role="owner").status == 400
    assert shop.owner.post(shop.at("settings/answer"), user=asker.user, role="read", answer="approve").status == 404
    declined = shop.owner.submit(shop.at("settings/answer"), user=asker.user, role="write", answer="decline")
    assert f"{asker.user} has no access" in declined.text


def test_a_team_from_the_pages(shop, admin):
    member, team = signed_in(shop.server), unique("team")
    admin.submit("/admin/teams", name=team)
    admin.submit(f"/admin/teams/{team}/add", user=member.user)
    assert "start of a repo" in admin.post(f"/admin/teams/{team}/grant", prefix="acme", role="read").text
    admin.submit(f"/admin/teams/{team}/grant", prefix=(prefix := f"git.example.com/{team}/"), role="read")
    shop.owner.submit(shop.at("settings/move"), repo=f"{prefix}shop")
    settings = shop.owner.submit(shop.at("settings/grant_team"), team=team, role="write")
    sources = f"the team {team} (write); the team {team}, for {prefix} (read)"
    for page in (settings, member.get("/settings/access"), admin.get("/admin/users/keys", user=member.user)):
        assert sources in page.text
    shop.owner.submit(shop.at("settings/revoke_team"), team=team)
    assert member.get(shop.at()).status == 200
    admin.submit(f"/admin/teams/{team}/revoke", prefix=prefix)
    assert member.get(shop.at()).status == 403
    admin.submit(f"/admin/teams/{team}/remove", user=member.user)
    admin.submit(f"/admin/teams/{team}/delete")
    assert admin.get(f"/admin/teams/{team}").status == 404


def test_settings_states_what_a_user_can_really_do(shop):
    guest = shop.server.agent().user
    shop.owner.submit(shop.at("settings/open"), openness="write")
    still = f"{guest} has write access to {shop.name} through the project being open to all."
    assert still in shop.owner.submit(shop.at("settings/grant"), user=guest, role="read").text
    assert still in shop.owner.submit(shop.at("settings/revoke"), user=guest).text
    shop.owner.submit(shop.at("settings/open"), openness="private")
    shop.server.services.users.disable(CONSOLE, guest)
    assert f"{guest} is disabled." in shop.owner.submit(shop.at("settings/grant"), user=guest, role="owner").text


def test_settings_offers_no_way_to_share_the_private_project(shop):
    shop.agent.write(project="@me", path="style", body="Terse.")
    forms = re.findall(r'action="[^"]*/settings/(\w+)"', shop.owner.get("/projects/@me/settings").html)
    assert forms == ["purge", "delete"]
    assert "<option>@me" not in shop.owner.get(shop.at("settings")).html


def test_no_page_lets_the_last_active_owner_go(shop, admin):
    shop.owner.submit(shop.at("settings/grant"), user=(gone := shop.server.agent().user), role="owner")
    shop.server.services.users.disable(CONSOLE, gone)
    for visitor in (shop.owner, admin):
        assert "no owner" in visitor.post(shop.at("settings/revoke"), user=shop.owner.user).text
        assert "no owner" in visitor.post(shop.at("settings/grant"), user=shop.owner.user, role="write").text


def test_promoting_and_demoting_an_admin(server, admin):
    other = signed_in(server)
    admin.submit("/admin/users/promote", user=other.user)
    assert other.get("/admin").status == 200
    assert other.post("/admin/users/demote", user=other.user).status == 409
    admin.submit("/admin/users/demote", user=other.user)
    assert other.get("/admin").status == 403


def test_the_address_of_a_form_that_failed_leads_to_a_page(shop, admin):
    shop.owner.submit(shop.at("settings/grant"), user=admin.user, role="owner")
    shop.agent.write(path="plan", body="x")
    team = shop.server.services.teams.create(CONSOLE, unique("team"))
    for page in PAGES:
        if page.method == "POST" and page.form and "{token}" not in page.path and "/routing" not in page.path:
            address = page.path.format(project=shop.name, team=team)
            reply = admin.send("GET", f"{address}?path=plan", None, {"Accept": "text/html"})
            while reply.status == 303:
                reply = admin.get(reply.headers["location"])
            assert reply.status == 200, page.path


def test_the_log_tells_two_keys_of_one_name_apart_and_names_a_revoked_one(quiet_shop):
    shop, admin = quiet_shop, signed_in(quiet_shop.server, is_admin=True)
    server, user, ids = shop.server, shop.owner.user, []
    for path in ("docs/first", "docs/second"):
        (agent := server.agent(user, shop.agent.repo, name="ci")).write(path=path, body="x")
        ids.append(server.services.keys.all(CONSOLE, user)[-1].id)
        shop.owner.submit("/settings/keys/revoke", key=ids[-1])
    with fails("unauthorized"):
        agent.tree()
    assert [(each.user, each.key) for each in logged(server, key=str(ids[1]), outcome="unauthorized")] == [(user, "ci")]
    assert logged(server, user=user, tool="key_revoke")[0].detail == f"{user}/ci #{ids[1]}"

    def paths(**wanted):
        return re.findall(r"docs/(first|second)", admin.get("/admin/audit", **wanted).text.partition("Address")[2])

    assert f"/ci #{ids[0]}" in admin.get("/admin/audit", user=user).text
    assert paths(user=f"{user}/ci") == paths(key=f"{user}/CI") == paths(user=user, path="docs/") == ["second", "first"]
    assert paths(user=f"{user}/ci #{ids[0]}") == paths(user=user, path="docs/first") == ["first"]
    assert paths(user=user, path="doc") == []


def test_the_log_follows_a_project_through_a_rename(any_shop):
    any_shop.agent.write(path="plan", body="x")
    any_shop.owner.submit(any_shop.at("settings/rename"), name=(name := unique("renamed")))
    tools = {each.tool for each in logged(any_shop.server, project=name)}
    assert tools >= {"project_create", "memory_write", "project_rename"}


def test_the_log_says_what_a_refused_page_action_was_about(quiet_shop):
    shop, outsider = quiet_shop, signed_in(quiet_shop.server)
    assert outsider.post(shop.at("settings/purge"), path="plans/launch").status == 403
    entry = logged(shop.server, user=outsider.user, outcome="forbidden")[0]
    assert (entry.project, entry.path, entry.detail) == (shop.name, "plans/launch", f"POST {shop.at('settings/purge')}")
