"""What a memory's page shows, in a real browser."""

import re

from playwright.sync_api import expect

from tests.support.harness import wait_until
from tests.web.tabs import expect_notice, follow, press

FILLER = "Filler.\n\n" * 60
GUIDE = f"""# Guide

[Down](#the-end), [rounding](../billing/money.md#rounding), [[Money|wiki]], [reference][ref], [[nowhere]],
[folder](../billing/) and https://example.com/a_b.

- [x] done
- [ ] open

| Tool | {" | ".join(["Column"] * 25)} |
|---|{"---|" * 25}
| `memory_read` | {" | ".join(["some words"] * 25)} |

```python
import os
```

{FILLER}## The end

[ref]: ../billing/money.md
"""


def test_a_note_renders_as_on_github_and_its_links_survive_a_move(page, shop):
    shop.agent.write(path="billing/money", body=f"# Money\n\n{FILLER}## Rounding\n\nHalf even.")
    shop.agent.write(path="docs/guide", body=GUIDE)
    page.goto(shop.at("memory?path=docs/guide"))
    prose = page.locator(".prose")
    assert [box.is_checked() for box in prose.get_by_role("checkbox").all()] == [True, False]
    expect(prose.get_by_role("link", name="example.com")).to_have_attribute("href", "https://example.com/a_b")
    expect(prose.locator(".broken")).to_have_text("nowhere")
    expect(prose.get_by_role("link", name="folder")).to_have_attribute("href", shop.at() + "?folder=billing")
    assert prose.locator("td code").evaluate("code => code.getClientRects().length") == 1
    assert prose.locator("table").evaluate("table => table.scrollWidth > table.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    colours = {prose.locator(part).evaluate("each => getComputedStyle(each).color") for part in (".t-kn", "pre code")}
    assert len(colours) == 2
    follow(page, "Down")
    expect(page.get_by_role("heading", name="The end")).to_be_in_viewport()

    shop.agent.move(path="billing/money", to="finance/cents")
    shop.agent.move(path="docs/guide", to="guide")
    for link in ("wiki", "reference", "rounding"):
        page.goto(shop.at("memory?path=guide"))
        follow(page, link)
        expect(page).to_have_url(re.compile("path=finance/cents"))
    expect(page.get_by_role("heading", name="Rounding")).to_be_in_viewport()
    expect(page.locator("section", has_text="Linked from").get_by_role("link")).to_have_text("Guide")

    page.goto(shop.at("review/links"))
    expect(page.locator(".rows code")).to_have_text(["../billing/", "[[nowhere]]"])
    shop.agent.write(path="notes/nowhere", body="Here now.")
    page.reload()
    expect(page.locator(".rows code")).to_have_text(["../billing/"])


def test_a_link_finds_a_section_on_a_later_page(page, shop):
    shop.agent.write(path="long", body="[Down](#the-end)\n\n" + ("Words. " * 100 + "\n\n") * 100 + "## The end")
    page.goto(shop.at("memory?path=long"))
    follow(page, "Down")
    expect(page.get_by_role("heading", name="The end")).to_be_in_viewport()


def test_use_is_shown_and_a_persons_visit_is_none(any_shop):
    shop = any_shop
    for path in ("read", "unread", "pinned"):
        shop.agent.write(path=path, body=f"About {path}", pinned=path == "pinned")
    assert "Not yet by an agent" in shop.owner.get(shop.at("memory?path=unread")).text
    for _ in range(2):
        shop.agent.read(path="read")
    wait_until(lambda: "Used 2 times" in shop.owner.get(shop.at("memory?path=read")).text, "the count")
    assert re.findall(r'class="path">(\w+)<', shop.owner.get(shop.at("review/unused")).html) == ["unread"]


def test_an_unmerged_version_can_be_read_and_discarded(page, shop):
    file = {"path": "docs/limits.md", "source": "docs/limits.md", "body": "The limit is 10."}
    shop.agent.ingest(files=[file], origin={"commit": "abcdef1", "branch": "main"})
    changed = file | {"body": "The limit is 20.", "unmerged": True}
    shop.agent.ingest(files=[changed], origin={"commit": "1234567", "branch": "raise-limit"})
    page.goto(shop.at("memory?path=docs/limits"))
    expect(page.locator(".facts")).to_contain_text(re.compile(r"docs/limits.md\s*Branch\s*main\s*Commit\s*abcdef1"))
    follow(page, "raise-limit")
    expect(page.locator(".prose")).to_have_text("The limit is 20.")
    press(page, "Discard")
    expect_notice(page, "Discarded")
    expect(page.locator(".prose")).to_have_text("The limit is 10.")
    assert "other_version" not in shop.agent.read(path="docs/limits")


def test_an_import_whose_file_changed_says_so_and_keeps_its_source(shop):
    shop.agent.ingest(files=[{"path": "a.md", "source": "a.md", "body": "Text"}])
    stale = [{"file": "a.md", "reason": "file_changed"}]
    shop.agent.report(commit="abcdef1", verdicts=[{"path": "a", "version": 1, "stale": stale}])
    assert "a.md has changed since it was imported" in shop.owner.get(shop.at("review")).text
    shop.owner.submit(shop.at("review"), path="a", version=1)
    mended = shop.agent.read(path="a")
    assert (mended["cites"], mended["imported"], mended.get("source_hash")) == ([{"file": "a.md"}], True, None)


def test_no_configuration_names_a_repository_that_is_not_the_users(page, shop):
    for address in ("/agents", "/agents/claude-code", "/agents/codex"):
        page.goto(address)
        assert not re.search("X-Mimir-Repo|--repo", " ".join(page.locator("pre").all_inner_texts()))
    page.get_by_label("For the project").select_option(shop.name)
    press(page, "Fill in")
    expect(page.locator("pre", has_text="X-Mimir-Repo")).to_contain_text(shop.agent.repo)
