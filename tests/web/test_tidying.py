"""Moving, selecting, filtering and settling duplicates, in a real browser."""

from playwright.sync_api import expect

from mimir.access.caller import CONSOLE
from tests.web.conftest import new_shop
from tests.web.tabs import expect_notice, expect_refusal, follow, press

OLDER = "The staging API listens on port 8443. Never expose it."
NEWER = "The staging API now listens on port 9443."


def select(page, *paths):
    for path in paths:
        page.get_by_label(f"Select {path}", exact=True).check()


def open_a_pair(page, shop):
    shop.agent.write(path="old", body=OLDER, kind="gotcha", pinned=True, cites=[{"file": "old.py"}])
    shop.agent.write(path="new", body=NEWER)
    page.goto(shop.at("review/duplicates"))


def test_a_pair_shows_its_difference_and_can_be_kept_for_good(page, shop):
    open_a_pair(page, shop)
    newer, older = page.locator(".pair > div").all()
    expect(newer.locator("mark")).to_have_text(["now", "9443"])
    expect(older.locator(".body")).to_have_text(OLDER)
    expect(older.locator(".badge")).to_have_text(["pinned", "gotcha"])
    press(page, "Keep both")
    expect_notice(page, "both stay")
    shop.agent.move(path="old", to="moved")
    shop.agent.edit(path="new", find="9443", replace="7443")
    assert "No near-duplicates" in shop.owner.get(shop.at("review/duplicates")).text
    assert shop.agent.paths() == ["moved", "new"]


def test_keeping_one_keeps_the_pin(page, shop):
    open_a_pair(page, shop)
    page.get_by_role("button", name="Keep this one").first.click()
    expect_notice(page, "new now supersedes old, and has its pin.")
    assert (shop.agent.paths(), shop.agent.read(path="new")["pinned"]) == (["new"], True)


def test_merging_loses_nothing_of_either_and_sees_a_change(page, shop):
    open_a_pair(page, shop)
    follow(page, "Merge")
    expect(page.get_by_label("Body")).to_have_value(f"{NEWER}\n\n{OLDER}")
    page.get_by_label("Body").fill(merged := f"{NEWER} Never expose it.")
    shop.agent.edit(path="old", append="It has no login.")
    press(page, "Save")
    expect_refusal(page, "old has changed")
    expect(page.locator(".pair")).to_contain_text("It has no login.")
    assert shop.agent.read(path="new")["body"] == NEWER
    press(page, "Save")
    expect_notice(page, "It supersedes old.")
    saved = shop.agent.read(path="new")
    assert [saved[name] for name in ("body", "kind", "pinned", "cites")] == [
        merged,
        "gotcha",
        True,
        [{"file": "old.py"}],
    ]
    assert shop.agent.paths() == ["new"]


def test_selected_memories_are_pinned_moved_and_deleted_together(page, shop):
    for path in ("a/one", "b/two", "c/three", "c/one"):
        shop.agent.write(path=path, body=f"About {path}")
    page.goto(shop.at())
    expect(page.get_by_role("button", name="Delete")).to_be_disabled()
    select(page, "a/one", "b/two")
    press(page, "Pin")
    expect_notice(page, "Pinned 2 memories.")
    assert [each["path"] for each in shop.agent.list()["memories"] if each.get("pinned")] == ["a/one", "b/two"]

    select(page, "a/one", "b/two")
    press(page, "Move")
    page.get_by_label("Into the folder").fill("c")
    press(page, "Move")
    expect_refusal(page, "c/one exists already")
    page.get_by_label("Into the folder").fill("d")
    press(page, "Move")
    expect_notice(page, "Moved 2 memories.")
    assert shop.agent.read(path="d/two")["body"] == "About b/two"

    page.get_by_label("Select all").check()
    shop.agent.edit(path="d/two", append="More")
    press(page, "Delete")
    expect_refusal(page, "d/two has changed")
    assert len(shop.agent.paths()) == 4
    page.get_by_label("Select all").check()
    press(page, "Delete")
    expect_notice(page, "Deleted 2 memories.")
    assert shop.agent.paths() == ["c/one", "c/three"]


def test_a_selection_reaches_no_other_project(shop):
    other = new_shop(shop.server)
    other.agent.write(path="theirs", body="Theirs")
    theirs = other.owner.get(other.at()).html.split('name="selected" value="')[1].partition('"')[0]
    for action in ("pin", "move", "delete"):
        assert shop.owner.post(shop.at(), do=action, selected=theirs).status == 409
    assert other.owner.post(other.at(f"move?selected={theirs}"), to="x", to_project=shop.name).status == 403
    assert (other.agent.paths(), other.agent.read(path="theirs")["version"]) == (["theirs"], 1)


def test_a_folder_moves_and_its_old_addresses_lead_to_the_new(page, shop):
    other = new_shop(shop.server)
    shop.server.services.projects.grant(CONSOLE, other.name, shop.owner.user, "write")
    shop.agent.write(path="db/pool", body="Twenty.")
    page.goto(shop.at() + "?folder=db")
    follow(page, "Move folder")
    page.get_by_label("New path").fill("storage")
    shop.agent.write(path="db/unseen", body="Added meanwhile.")
    press(page, "Move")
    expect_refusal(page, "db has changed")
    press(page, "Move")
    expect_notice(page, "Moved 2 memories.")

    page.goto(shop.at("memory?path=db/pool"))
    expect_notice(page, "db/pool was moved here.")
    follow(page, "Move")
    page.get_by_label("In the project").select_option(other.name)
    press(page, "Move")
    expect_notice(page, "Moved 1 memory.")
    assert other.agent.paths() == ["storage/pool"]
    assert shop.owner.get(shop.at("history?path=db/pool")).headers["location"] == other.at("history?path=storage/pool")
    shop.server.services.projects.grant(CONSOLE, shop.name, (reader := new_shop(shop.server).owner).user, "read")
    assert "a project that you cannot read" in reader.get(shop.at("memory?path=db/pool")).text


def test_filters_narrow_the_list_and_the_search(page, shop):
    shop.agent.write(path="a/pool", body="The pool holds twenty.", kind="gotcha", cites=[{"file": "src/db/pool.py"}])
    shop.agent.write(path="a/money", body="Amounts are cents.", kind="gotcha")
    shop.agent.write(path="b/swim", body="The office pool opens at nine.")
    page.goto(shop.at())
    paths = page.locator("#results .path")
    page.get_by_label("Order").select_option("newest")
    expect(paths).to_have_text(["b/swim", "a/money", "a/pool"])
    page.get_by_label("Kind").select_option("gotcha")
    expect(paths).to_have_text(["a/money", "a/pool"])
    page.get_by_label("Cites the file").press_sequentially("src/db")
    expect(paths).to_have_text(["a/pool"])
    page.get_by_role("searchbox").fill("pool")
    expect(page.locator("#results mark").first).to_be_visible()
    expect(paths).to_have_text(["a/pool"])
    page.locator(".tree a", has_text="b").last.click()
    expect(page.locator("#results")).to_contain_text("No memory passes these filters")
