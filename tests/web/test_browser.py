"""The pages in a real browser."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from mimir.access.caller import CONSOLE
from tests.support.harness import Agent, fails, new_repo, unique
from tests.support.nginx import nginx
from tests.web.tabs import follow, press, tab
from tests.web.visitor import PASSWORD, signed_in


def set_password(page, link):
    page.goto(link)
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_label("Repeat it").fill(PASSWORD)
    press(page, "Set password and sign in")
    expect(page.get_by_role("status")).to_have_text("Your password is set.")


def test_from_the_link_to_revoking_the_key(browser, server):
    user, teammate = server.services.users.add(CONSOLE, unique("dev")), server.agent()
    link = re.search(r"/password/\S+", server.cli("user", "link", user).stdout)[0]
    with tab(browser, server.url) as page:
        set_password(page, link)

        follow(page, "API keys")
        page.get_by_label("Name", exact=True).fill("laptop")
        press(page, "Mint key")
        agent = Agent(server.port, page.locator("[data-shown-once] code").inner_text(), new_repo())
        page.reload()
        expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
        assert agent.key not in page.content()

        body = "# Token rotation\n\n" + "Background on signing in. " * 30 + "\n\nThe grace period is 30 seconds."
        agent.write(path="auth/rotation", body=body, cites=[{"file": "src/tokens.py", "quote": "GRACE = 30"}])
        agent.write(path="billing/money", body="Amounts are integer cents.")
        follow(page, "Projects")
        follow(page, agent.repo.rpartition("/")[2])
        expect(page.locator("#results")).to_contain_text("integer cents")
        page.keyboard.press("/")
        page.keyboard.type("grace period")
        expect(page.locator("#results .rows > a").first).to_contain_text("The grace period is 30 seconds")
        expect(page.locator("#results mark")).to_have_text(["grace", "period"])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator(".facts")).to_contain_text(f"{user}/laptop")
        expect(page.locator(".cites")).to_contain_text("GRACE = 30")

        follow(page, "Edit")
        page.get_by_label("Body").fill("# Token rotation\n\nThe grace period is 45 seconds.")
        press(page, "Save")
        expect(page.get_by_role("status")).to_have_text("Saved as version 2.")
        edited = agent.read(path="auth/rotation")
        assert edited["body"] == "# Token rotation\n\nThe grace period is 45 seconds."
        assert edited["summary"] == "The grace period is 45 seconds."
        assert edited["cites"] == [{"file": "src/tokens.py", "quote": "GRACE = 30"}]

        follow(page, "History")
        expect(page.locator(".diff ins").last).to_have_text("The grace period is 45 seconds.")
        page.get_by_role("link", name="Version 1").click()
        press(page, "Restore version 1")
        expect(page.get_by_role("status")).to_have_text("Restored as version 3.")
        assert agent.read(path="auth/rotation")["body"] == body

        press(page, "Delete")
        expect(page.get_by_role("status")).to_contain_text("Deleted")
        assert agent.paths() == ["billing/money"]
        follow(page, "Deleted")
        press(page, "Restore")
        expect(page.get_by_role("status")).to_have_text("Restored as version 4.")

        with fails("forbidden"):
            teammate.at(agent.repo).tree()
        follow(page, "Settings")
        page.get_by_label("User", exact=True).fill(teammate.user)
        press(page, "Grant")
        expect(page.get_by_role("status")).to_contain_text("has read access")
        assert teammate.at(agent.repo).paths() == ["auth/rotation", "billing/money"]

        follow(page, "API keys")
        expect(page.get_by_role("row", name="laptop").get_by_role("cell").nth(2)).to_have_text(re.compile("now|ago"))
        press(page, "Revoke")
        expect(page.get_by_role("status")).to_have_text("The key is revoked.")
        with fails("unauthorized", "revoked"):
            agent.tree()


@pytest.mark.parametrize(
    "memory",
    [
        {"body": "\n\nOne\ntwo  \n\n"},
        {"body": "# Windows\r\n\r\nOne\r\nand a lone\rreturn", "cites": [{"file": "a.py", "quote": "\nx\r\n y"}]},
        {"body": "\ufeff</textarea> &amp; \x85 \u2028 😀", "title": 'Its "own" <title>', "summary": "null"},
        {"body": "", "title": "note", "kind": "gotcha", "pinned": True},
    ],
    ids=["blank lines", "CRLF", "markup", "no body"],
)
def test_saving_an_untouched_memory_changes_nothing(browser, shop, memory):
    shop.agent.write(path="note", **memory)
    before = shop.agent.read(path="note")
    with tab(browser, shop.server.url, shop.owner) as page:
        page.goto(shop.at("edit?path=note"))
        press(page, "Save")
        expect(page.get_by_role("status")).to_have_text("Nothing changed.")
    assert shop.agent.read(path="note") == before


def test_a_conflict_keeps_what_was_typed(browser, shop):
    shop.agent.write(path="port", body="It is 80.")
    with tab(browser, shop.server.url, shop.owner) as page:
        page.goto(shop.at("edit?path=port"))
        page.get_by_label("Body").fill("Mine:\n8443")
        shop.agent.write(path="port", body="Theirs: 9443")
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        expect(page.locator(".diff ins").last).to_have_text("Theirs: 9443")
        expect(page.get_by_label("Body")).to_have_value("Mine:\n8443")
        assert shop.agent.read(path="port")["body"] == "Theirs: 9443"
        press(page, "Save")
        expect(page.get_by_role("status")).to_have_text("Saved as version 3.")
    assert shop.agent.read(path="port")["body"] == "Mine:\n8443"


def test_text_survives_a_login_that_ends_while_editing(browser, shop):
    with tab(browser, shop.server.url, shop.owner) as page:
        page.goto(shop.at("edit"))
        page.get_by_label("Path").fill("port")
        page.get_by_label("Body").fill("It is 8443.")
        shop.owner.post("/sign-out")
        press(page, "Save")
        page.get_by_label("User name").fill(shop.owner.user)
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")
        expect(page.get_by_text("This is what you had typed")).to_be_visible()
        press(page, "Save")
        expect(page.get_by_role("status")).to_have_text("Saved as version 1.")
    assert shop.agent.read(path="port")["body"] == "It is 8443."


def test_going_back_to_the_editor_keeps_the_text_and_still_sees_a_conflict(browser, shop):
    path = "порт/100%?#"
    shop.agent.write(path=path, body="It is 80.")
    with tab(browser, shop.server.url, shop.owner) as page:
        page.goto(shop.at(f"edit?{urlencode({'path': path})}"))
        page.get_by_label("Body").press_sequentially("Mine. ")
        page.get_by_label("Cited file").fill("a.py")
        press(page, "Add a citation")
        page.keyboard.type("b.py")
        typed = page.get_by_label("Body").input_value()
        follow(page, "Digest")
        expect(page.get_by_label("Task at hand")).to_be_visible()
        shop.agent.write(path=path, body="Theirs", cites=[{"file": f"{number}.py"} for number in range(3)])
        page.go_back()
        expect(page.get_by_label("Body")).to_have_value(typed)
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        press(page, "Save")
        expect(page.get_by_role("status")).to_have_text("Saved as version 3.")
        assert shop.agent.read(path=path)["cites"] == [{"file": f"{name}.py"} for name in "012ab"]

        follow(page, "Edit")
        expect(page.locator("[data-recovered]")).to_be_hidden()
        page.get_by_label("Body").fill("A false start")
        follow(page, "Cancel")
        follow(page, "Edit")
        expect(page.get_by_label("Body")).to_have_value(typed)


def test_a_form_is_sent_once_on_a_double_click(browser, shop):
    twice = """form => [1, 2].map(() => form.dispatchEvent(new Event("submit", {bubbles: true, cancelable: true})))"""
    with tab(browser, shop.server.url, shop.owner) as page:
        page.goto("/settings/keys")
        assert page.locator("main form").first.evaluate(twice) == [True, False]


def test_markup_in_any_field_stays_text_and_fits_a_phone(browser, shop):
    elsewhere = "http://127.0.0.1:1/pixel.png"
    markup = f'"><script>alert(1)</script><img class=planted src={elsewhere}>' + "w" * 120
    body = f"{markup}\n\n[a](javascript:alert(1)) <javascript:alert(1)> ![b]({elsewhere})\n\n|a|\n|-:|\n|b|"
    fields = {"title": markup, "summary": markup, "body": body, "cites": [{"file": markup, "quote": markup}]}
    path = shop.agent.write(path=markup, **fields)["path"]
    for other in ("twin", "gone"):
        shop.agent.write(path=other, **fields)
    shop.agent.delete(path="gone")
    file = shop.agent.read(path=path)["cites"][0]["file"]
    stale = [{"file": file, "reason": "file_gone", "renamed_to": markup}]
    shop.agent.report(commit="abcdef1", verdicts=[{"path": path, "version": 1, "stale": stale}])
    admin = signed_in(shop.server, is_admin=True)
    shop.server.services.projects.grant(CONSOLE, shop.name, admin.user, "owner")
    pages = [f"{name}?{urlencode({'path': path})}" for name in ("memory", "history", "edit", "move")]
    pages += [f"merge?{urlencode({'path': path, 'other_path': 'twin'})}", "review/unused"]
    pages += ["", "digest", "deleted", "review", "review/duplicates", "review/writes"]
    addresses = [*map(shop.at, pages), f"{shop.at()}?{urlencode({'q': markup})}", f"/admin/audit?project={shop.name}"]
    # Without the policy, so that the escaping alone is on trial.
    with tab(browser, shop.server.url, admin, bypass_csp=True, viewport={"width": 360, "height": 700}) as page:
        for address in addresses:
            page.goto(address)
            assert "<script>alert(1)" in page.locator("main").text_content(), address
            assert page.locator("main :is(script, img, .planted, [style], [href^=javascript])").count() == 0, address
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


@pytest.mark.parametrize("host", ["127.0.0.1", "mimir.test"])
def test_behind_a_bare_proxy(browser, server, tmp_path, host):
    """nginx sends `Host: mimir`, and the server has no MIMIR_PUBLIC_URL."""
    user = server.services.users.add(CONSOLE, unique("dev"))
    with nginx(tmp_path, server.port) as port, tab(browser, url := f"http://{host}:{port}") as page:
        set_password(page, server.services.users.password_link(CONSOLE, user))
        press(page, "Sign out")
        expect(page).to_have_url(f"{url}/sign-in")
        page.goto("/agents/codex")
        page.get_by_label("User name").fill(user)
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")
        expect(page.locator("main")).to_contain_text(f"mimir connect codex --url {url}")
        expect(page.locator("main")).to_contain_text(f'url = "{url}/mcp"')
        assert page.evaluate("isSecureContext") == (host == "127.0.0.1")


def test_upload_from_the_file_picker(browser, shop):
    file = {"name": "Größe.md", "mimeType": "text/markdown", "buffer": "# Größe\r\n\r\nText".encode("utf-16")}
    with tab(browser, shop.server.url, shop.owner, java_script_enabled=False) as page:
        page.goto(shop.at("files"))
        page.get_by_label("Files or a zip").set_input_files(file)
        press(page, "Upload")
        expect(page.get_by_role("status")).to_have_text("1 written, 0 unchanged, 0 skipped.")
    assert shop.agent.read(path="größe")["body"] == "# Größe\n\nText"
