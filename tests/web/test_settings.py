import csv
import io
import re

from mimir.access.caller import CONSOLE
from mimir.contract.agents import AGENTS
from tests.support.harness import Agent, Server, fails, new_repo, unique
from tests.web.conftest import new_shop
from tests.web.visitor import PASSWORD, Visitor, signed_in


def test_sharing_a_project(shop):
    guest = shop.server.agent(repo=shop.agent.repo)
    shop.owner.submit(shop.at("settings/grant"), user=guest.user, role="write")
    guest.write(path="a", body="Text")
    shop.owner.submit(shop.at("settings/revoke"), user=guest.user)
    with fails("forbidden"):
        guest.tree()
    shop.owner.submit(shop.at("settings/open"), openness="read")
    assert guest.paths() == ["a"]
    shop.owner.submit(shop.at("settings/open"), openness="private")
    assert "no owner" in shop.owner.post(shop.at("settings/revoke"), user=shop.owner.user).text
    shop.owner.submit(shop.at("settings/grant"), user=guest.user, role="owner")
    assert shop.owner.submit(shop.at("settings/revoke"), user=shop.owner.user).status == 200


def test_including_a_project(shop):
    other = new_shop(shop.server)
    other.agent.write(path="style", body="Lower case.")
    assert shop.owner.post(shop.at("settings/include"), other=other.name).status == 403
    other.owner.submit(other.at("settings/grant"), user=shop.owner.user, role="read")
    shop.owner.submit(shop.at("settings/include"), other=other.name)
    assert shop.agent.read(path="style")["project"] == other.name
    shop.owner.submit(shop.at("settings/exclude"), other=other.name)
    with fails("not_found"):
        shop.agent.read(path="style")


def test_rename_move_purge_and_delete(shop):
    for path in ("kept", "leak"):
        shop.agent.write(path=path, body=path)
    shop.owner.submit(shop.at("settings/purge"), path="leak")
    assert shop.owner.get(shop.at("history"), path="leak").status == 404
    moved, name = new_repo(), unique("größe")
    assert f"Formerly {shop.agent.repo}" in shop.owner.submit(shop.at("settings/move"), repo=f"https://{moved}").text
    assert shop.agent.paths() == shop.agent.at(moved).paths() == ["kept"]
    settings = shop.owner.post(shop.at("settings/rename"), name=name).headers["location"]
    assert "Nothing was deleted" in shop.owner.post(f"{settings}/delete", confirm=shop.name).text
    assert shop.agent.paths() == ["kept"]
    assert f"Deleted the project {name}" in shop.owner.submit(f"{settings}/delete", confirm=name).text
    assert shop.agent.paths() == []


def test_a_key_has_the_limits_chosen_and_only_its_user_revokes_it(shop):
    minted = shop.owner.post("/settings/keys", name="ci", days=7, read_only="on", project=shop.name)
    agent = Agent(shop.server.port, re.search(r">(mimir_[\w-]+)<", minted.html)[1], shop.agent.repo)
    key = shop.server.services.keys.all(CONSOLE, shop.owner.user)[-1]
    assert (key.read_only, key.projects, (key.expires_at - key.created_at).days) == (True, [shop.name], 7)
    assert shop.owner.post("/settings/keys", name="ci").status == 409
    assert signed_in(shop.server).post("/settings/keys/revoke", key=key.id).status == 404
    assert agent.paths() == []
    admin = signed_in(shop.server, is_admin=True)
    assert "revoked" in admin.submit("/admin/users/keys/revoke", key=key.id, user=shop.owner.user).text
    with fails("unauthorized"):
        agent.tree()


def test_each_agent_has_a_page_for_this_server(shop):
    for name in AGENTS:
        page = shop.owner.get(f"/agents/{name}", project=shop.name).text
        assert f"mimir connect {name} --url {shop.server.url}" in page
        assert shop.agent.repo in page
        assert "memory_digest" in page


def test_an_admin_adds_and_disables_a_user(server):
    admin, name, newcomer = signed_in(server, is_admin=True), unique("dev"), Visitor(server.port)
    link = re.search(r"/password/[\w-]+", admin.post("/admin/users", name=name).html)[0]
    newcomer.get(link)
    newcomer.submit(link, password=PASSWORD, again=PASSWORD)
    newcomer.submit("/projects", name=f"of-{name}")
    assert newcomer.get("/admin").status == 403
    assert f"need a new owner: of-{name}" in admin.submit("/admin/users/disable", user=name).text
    admin.submit("/admin/users/enable", user=name)
    assert newcomer.get("/").status == 303


def test_the_audit_log_filters_and_exports_no_formula(any_shop):
    shop, admin = any_shop, signed_in(any_shop.server, is_admin=True)
    paths = ["=1+1", "+1", "-1", "@sum(a1)", "a;=1+1", "plain"]
    for path in paths:
        shop.agent.write(path=path, body="A private body")
    shop.owner.submit(shop.at("memory"), do="delete", version=1, path="plain")
    shop.owner.post(shop.at("memory"), do="delete", version=1, path="missing")
    exported = admin.get("/admin/audit.csv", project=shop.name, tool="memory_write").body.decode("utf-8-sig")
    cells = [row["path"] for row in csv.DictReader(io.StringIO(exported))]
    assert cells[::-1] == ["'=1+1", "'+1", "'-1", "'@sum(a1)", "a;'=1+1", "plain"]
    assert "private body" not in exported
    failed = admin.get("/admin/audit", user=shop.owner.user, outcome="failed").text
    assert f"memory_delete {shop.name} missing conflict" in failed
    assert "plain" not in failed


def test_activity_counts_calls_and_failures(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, embedding_model="none") as server:
        admin, agent = signed_in(server, "admin"), server.agent("admin")  # a link, a password and a key
        for _ in range(56):
            agent.tree()
        with fails("not_found"):
            agent.read(path="missing")
        for span in ("day", "month"):
            assert re.search(r"Calls 60 .* Failed 1 1.7% .* Embedding Off", admin.get("/admin", span=span).text)
        first = admin.get("/admin/audit")
        assert [page.html.count('class="mono"') for page in (first, admin.get(first.next_page))] == [50, 10]
