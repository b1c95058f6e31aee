"""Editing, deleting and restoring in a real browser, while agents change the same memories."""

import pytest
from playwright.sync_api import expect

from tests.web.tabs import expect_notice, expect_refusal, follow, press


def test_correcting_a_body_corrects_the_digest(page, shop):
    shop.agent.write(path="port", body="Staging listens on 8443.", title="Staging", summary="Use port 8443 there")
    page.goto(shop.at("edit?path=port"))
    page.get_by_label("Body").fill("Staging listens on 9443.")
    press(page, "Save")
    expect_notice(page, "The summary now follows the new text.")
    digest = shop.agent.digest()["text"]
    assert ("9443" in digest, "8443" in digest) == (True, False)


def test_after_a_conflict_untouched_fields_take_the_newer_values(page, shop):
    shop.agent.write(path="port", body="It is 80.", cites=[{"file": "old.py"}, {"file": "kept.py"}])
    page.goto(shop.at("edit?path=port"))
    page.get_by_label("Body").fill("It is 8443.")
    page.get_by_label("Cited file").first.fill("mine.py")
    cites = [{"file": "old.py"}, {"file": "kept.py"}, {"file": "theirs.py", "quote": "a\r\nb"}]
    shop.agent.edit(path="port", pinned=True, kind="gotcha", title="The port", cites=cites)
    press(page, "Save")
    expect_refusal(page, f"{shop.owner.user}/key wrote version 2")
    press(page, "Save")
    expect_notice(page, "Saved as version 3.")
    saved = shop.agent.read(path="port")
    assert [saved[name] for name in ("body", "pinned", "kind", "title")] == ["It is 8443.", True, "gotcha", "The port"]
    assert saved["cites"] == [*cites[1:], {"file": "mine.py"}]


def test_an_edit_follows_a_memory_that_was_moved_meanwhile(page, shop):
    shop.agent.write(path="port", body="It is 80.")
    page.goto(shop.at("edit?path=port"))
    page.get_by_label("Body").fill("It is 8443.")
    shop.agent.move(path="port", to="net/port")
    press(page, "Save")
    expect_refusal(page, "moved this memory to net/port")
    press(page, "Save")
    expect_notice(page, "Saved as version 3.")
    assert (shop.agent.paths(), shop.agent.read(path="net/port")["body"]) == (["net/port"], "It is 8443.")


@pytest.mark.parametrize(
    ("address", "button"),
    [
        ("memory?path=note", "Delete"),
        ("memory?path=note&version=1", "Restore"),
        ("history?path=note&version=1", "Restore version 1"),
        ("deleted", "Restore"),
        ("review", "Delete"),
        ("review", "Still true"),
        ("review/writes", "Undo"),
        ("move?path=note", "Move"),
    ],
)
def test_a_page_left_open_never_acts_on_a_newer_version(page, shop, address, button):
    for body in ("One", "Two"):
        shop.agent.write(path="note", body=body, cites=[{"file": "a.py"}])
    stale = [{"file": "a.py", "reason": "file_gone"}]
    shop.agent.report(commit="abcdef1", verdicts=[{"path": "note", "version": 2, "stale": stale}])
    if address == "deleted":
        shop.agent.delete(path="note")
    page.goto(shop.at(address))
    shop.agent.write(path="note", body="Three")
    press(page, button)
    expect_refusal(page, "note has changed since the page was shown")
    assert [shop.agent.read(path="note")[name] for name in ("body", "version")] == ["Three", 3]
    assert shop.owner.get(page.url.removeprefix(shop.server.url)).status == 200


def test_a_page_left_open_never_acts_on_another_memory_at_its_path(page, shop):
    shop.agent.write(path="note", body="The first")
    page.goto(shop.at("memory?path=note"))
    shop.agent.move(path="note", to="elsewhere")
    shop.agent.write(path="note", body="Another, also at version 1", expected_version=0)
    press(page, "Delete")
    expect_refusal(page, "has changed")
    assert shop.agent.paths() == ["elsewhere", "note"]


def test_history_says_who_did_what(page, shop):
    other = shop.server.agent(shop.owner.user, shop.agent.repo, name="laptop")
    shop.agent.write(path="old", body="Text")
    other.move(path="old", to="new")
    page.goto(shop.at("memory?path=new"))
    press(page, "Delete")
    expect_notice(page, "Deleted new.")
    follow(page, "History")
    user, versions = shop.owner.user, page.locator(".versions a")
    expect(versions.first).to_contain_text(f"deleted by {user} ·")
    expect(versions.first).to_contain_text(f"Moved to new by {user}/laptop")
    expect(versions.last).to_contain_text(f"Written at old by {user}/key")
    expect(page.locator(".diff ins")).to_have_text("Path: new")


def test_a_new_memory_is_typed_after_its_folder(page, shop):
    shop.agent.write(path="db/pool", body="Twenty.")
    page.goto(shop.at() + "?folder=db")
    follow(page, "New memory")
    expect(page.get_by_label("Path")).to_be_focused()
    page.keyboard.type("indexes")
    page.get_by_label("Body").fill("Build them concurrently.")
    press(page, "Save")
    expect_notice(page, "Saved as version 1.")
    assert shop.agent.paths() == ["db/indexes", "db/pool"]
    assert "a name after db/" in shop.owner.post(shop.at("edit"), path="db/", body="x", kind="note").text
