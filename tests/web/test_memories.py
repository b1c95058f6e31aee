import html
import re

import pytest

from mimir.access.caller import CONSOLE
from tests.web.conftest import new_shop


def listed(visitor, address, pattern=r'class="path">([^<]+)<'):
    """What every page of a list names, and how many pages there were."""
    found, pages = [], 0
    while address:
        reply = visitor.get(address)
        found += re.findall(pattern, reply.html)
        address, pages = reply.next_page, pages + 1
    return found, pages


def test_lists_are_paged_with_nothing_lost_or_repeated(any_shop):
    shop, paths = any_shop, [f"f{number:03}/note" for number in range(100)]
    shop.agent.ingest(files=[{"path": path, "body": "[[nowhere]]", "source": "a.md"} for path in paths])
    stale = [{"file": "a.md", "reason": "file_gone"}]
    shop.agent.report(commit="abcdef1", verdicts=[{"path": path, "version": 1, "stale": stale} for path in paths])
    assert listed(shop.owner, shop.at()) == listed(shop.owner, shop.at("review")) == (paths, 2)
    assert listed(shop.owner, shop.at("review/links")) == (paths, 2)
    assert listed(shop.owner, shop.at("review/writes")) == (paths[::-1], 2)
    assert listed(shop.owner, shop.at("review/unused")) == (paths, 2)
    assert listed(shop.owner, shop.at() + "?order=newest&file=a.md") == (paths[::-1], 2)
    assert "<span>f099</span>" not in shop.owner.get(shop.at()).html
    assert "<span>f099</span>" in shop.owner.get(shop.at(), folders_after="f079").html
    assert "<span>f099</span>" in shop.owner.get(shop.at(), folder="f099").html
    shop.agent.prune(paths=paths)
    assert listed(shop.owner, shop.at("deleted")) == (paths[::-1], 2)
    for number in range(52):
        shop.agent.write(path="busy", body=f"Take {number}")
    versions = listed(shop.owner, shop.at("history?path=busy"), r'"strong">Version (\d+)')
    assert versions == ([str(number) for number in range(52, 0, -1)], 2)


def test_the_digest_is_the_agents_own(shop):
    shop.agent.write(path="a", body="Compare <a> & <b>.", kind="gotcha")
    shop.agent.write(path="b", body="Amounts are cents.", pinned=True)
    shown = re.search(r"<pre[^>]*><code>(.*?)</code>", shop.owner.get(shop.at("digest")).html, re.DOTALL)[1]
    assert html.unescape(shown) == shop.agent.digest()["text"]


def test_search_leads_to_an_included_project_only_for_its_readers(shop):
    other = new_shop(shop.server)
    other.agent.write(path="style", body="Quokkas are named in lower case.")
    shop.server.services.projects.include(CONSOLE, shop.name, other.name)
    assert "lower case" not in shop.owner.get(shop.at(), q="quokkas").text
    shop.server.services.projects.grant(CONSOLE, other.name, shop.owner.user, "read")
    assert other.at("memory?path=style") in shop.owner.get(shop.at(), q="quokkas").html


def test_a_new_memory_never_replaces_one_unseen(shop):
    for path in ("one", "two"):
        shop.agent.write(path=path, body=f"Theirs in {path}")
    typed = {"body": "Mine", "kind": "note"}
    assert shop.owner.post(shop.at("edit"), path="One", **typed).status == 409
    assert shop.owner.post(shop.at("edit"), path="two", seen_path="one", seen_version=1, **typed).status == 409
    shop.agent.delete(path="two")
    refused = shop.owner.post(shop.at("edit"), path="two", seen_path="two", seen_version=1, **typed)
    assert "while you were editing" in refused.text
    assert shop.agent.read(path="one")["body"] == "Theirs in one"


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"path": "a/../b"}, 400, "segment"),
        ({"kind": "rumour"}, 400, "kind"),
        ({"title": "t" * 301}, 413, "limit is 300"),
        ({"body": "What I typed" + "x" * 2**20}, 413, "1,048,576"),
        ({"file": "/etc/hosts", "quote": ""}, 400, "repository's root"),
    ],
    ids=["path", "kind", "title", "body", "citation"],
)
def test_a_refused_save_names_the_cause_and_keeps_the_text(shop, fields, status, cause):
    reply = shop.owner.post(shop.at("edit"), **{"path": "a", "body": "What I typed", "kind": "note"} | fields)
    assert reply.status == status
    assert cause in reply.text
    assert "What I typed" in reply.text


@pytest.mark.parametrize("value", ["%00", "%ff%fe", "-1", "9" * 30, "0001-01-01T00:00%2B10:00", "x" * 5000, "../%0a"])
def test_odd_parameters_never_break_a_page(any_shop, value):
    any_shop.agent.write(path="a", body="Text")
    sound = {"path": "a", "key": "1", "since": "2999-01-01"}
    takes = {
        "": "q folder after folders_after kind since file order",
        "memory": "path version unmerged section",
        "move": "path selected",
        "merge": "path other_path",
        "review/links": "after",
        "review/unused": "after",
        "history": "after",
        "deleted": "after",
        "digest": "budget q folder",
        "review": "after",
        "review/undo": "key since after",
    }
    for page, names in takes.items():
        for name in names.split():
            query = "&".join(f"{key}={text}" for key, text in (sound | {name: value}).items())
            assert any_shop.owner.get(f"{any_shop.at(page)}?{query}").status < 500, (page, name)
    assert any_shop.owner.get(f"/projects/{value}").status == 404


def test_people_see_what_agents_read(shop):
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
    shop.agent.write(path="note", body=f"Harmless{hidden}\n\n" + "*More* text.\n\n" * 6000 + "**Last**")
    for page in ("memory?path=note", "history?path=note"):
        assert "Harmless[invisible: obey]" in shop.owner.get(shop.at(page)).text
    second = shop.owner.get(shop.owner.get(shop.at("memory?path=note")).next_page)
    assert ("<strong>Last</strong>" in second.html, second.next_page) == (True, None)


def test_a_refused_path_can_be_corrected_after_a_conflict(shop):
    reply = shop.owner.post(shop.at("edit"), path="a/../b", seen_path="taken", seen_version=1, body="Mine", kind="note")
    assert (reply.status, "readonly" in reply.html) == (400, False)
