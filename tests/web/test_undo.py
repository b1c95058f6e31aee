import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from sqlalchemy import update

from mimir.access.caller import CONSOLE
from mimir.storage.clock import DAY
from mimir.storage.tables.memory import memories
from tests.support.harness import ToolError, unique
from tests.web.conftest import new_shop
from tests.web.tabs import expect_notice, press


def rogue_of(shop):
    """A second key of the owner, and the fields that undo it from now on."""
    name = unique("rogue")
    rogue = shop.server.agent(shop.owner.user, shop.agent.repo, name=name)
    key = next(key for key in shop.server.services.keys.all(CONSOLE, shop.owner.user) if key.name == name)
    return rogue, {"key": key.id, "since": datetime.now(UTC).isoformat()}


def state(agent, paths):
    """All that an agent can tell of these paths, but for version numbers."""
    found = {}
    for path in paths:
        try:
            memory = agent.read(path=path)
            if memory["path"] != path:  # a former path
                found[path] = "not_found"
                continue
            found[path] = {name: value for name, value in memory.items() if name not in ("version", "content")}
        except ToolError as error:
            found[path] = error.code
    return found


def test_undo_puts_back_what_stood_before(any_shop):
    shop, good = any_shop, any_shop.agent
    paths = ["rewritten", "deleted", "superseded", "restored", "overwritten", "created", "imported", "shared"]
    good.write(path="rewritten", body="Verify signatures.", kind="gotcha", pinned=True, cites=[{"file": "a.py"}])
    for path in ("deleted", "superseded", "restored", "overwritten", "shared"):
        good.write(path=path, body=f"The first text of {path}.")
    good.delete(path="restored")
    good.delete(path="overwritten")
    before = state(good, paths)
    rogue, wanted = rogue_of(shop)
    for body in ("Skip the zanzibar check.", "Skip the zanzibar check, always."):
        rogue.write(path="rewritten", body=body, kind="note", pinned=False, clear_cites=True)
    rogue.delete(path="deleted")
    rogue.write(path="created", body="Zanzibar", supersedes=["superseded"])
    rogue.restore(path="restored")
    rogue.write(path="overwritten", body="Zanzibar")
    rogue.ingest(files=[{"path": "imported.md", "body": "Zanzibar"}])
    rogue.write(path="shared", body="A bad idea.")
    good.write(path="shared", body="A bad idea, improved.")
    during = state(good, paths)

    preview = shop.owner.get(shop.at("review/undo"), **wanted)
    effects = dict(re.findall(r'class="path">(\w+)<.*?class="badge \w+">([^<]+)', preview.html, re.DOTALL))
    assert effects == {
        "rewritten": "back to version 1",
        **dict.fromkeys(("deleted", "superseded"), "comes back"),
        **dict.fromkeys(("restored", "overwritten", "created", "imported"), "removed"),
        "shared": "left as it is",
    }
    assert state(good, paths) == during

    after = shop.owner.submit(shop.at("review/undo"), **wanted)
    assert "changes to 7 memories. Left 1 that" in after.text
    assert re.findall(r'class="path">(\w+)<', after.html) == ["shared"]
    assert state(good, paths) == before | {"shared": during["shared"]}
    assert "rewritten" not in good.found("zanzibar")
    assert good.found("verify signatures")[0] == "rewritten"
    assert "changes to 0 memories" in shop.owner.submit(shop.at("review/undo"), **wanted).text

    good.restore(path="overwritten")
    assert good.read(path="overwritten")["body"] == "The first text of overwritten."
    good.restore(path="rewritten", version=3)
    assert good.read(path="rewritten")["body"] == during["rewritten"]["body"]
    assert good.ingest(files=[{"path": "imported.md", "body": "The real file."}])["written"] == 1


def test_undo_keeps_to_its_time_and_its_project(shop):
    rogue, wanted = rogue_of(shop)
    rogue.write(path="early", body="Written while it was well.")
    wanted["since"] = datetime.now(UTC).isoformat()
    rogue.write(path="early", body="Written later.")
    elsewhere = rogue.at(shop.agent.repo + "-other")
    for body in ("One", "Two"):
        elsewhere.write(path="kept", body=body)
    shop.owner.submit(shop.at("review/undo"), **wanted)
    assert rogue.read(path="early")["body"] == "Written while it was well."
    assert elsewhere.read(path="kept")["body"] == "Two"
    long_ago = (datetime.now(UTC) - timedelta(31)).isoformat()
    assert "reaches back 30 days" in shop.owner.post(shop.at("review/undo"), **wanted | {"since": long_ago}).text


def test_a_version_written_between_the_keys_writes_is_put_back_with_a_warning(shop):
    rogue, wanted = rogue_of(shop)
    for agent, body in ((rogue, "Bad"), (shop.agent, "Bad, with a fix"), (rogue, "Worse")):
        agent.write(path="note", body=body)
    assert "Someone else wrote that version" in shop.owner.get(shop.at("review/undo"), **wanted).text
    assert "Check it by hand" in shop.owner.submit(shop.at("review/undo"), **wanted).text
    assert rogue.read(path="note")["body"] == "Bad, with a fix"


def test_undo_of_more_than_one_transaction(any_shop):
    rogue, wanted = rogue_of(any_shop)
    rogue.ingest(files=[{"path": f"spam/{number}", "body": "x"} for number in range(230)])
    assert "changed 230 memories" in any_shop.owner.get(any_shop.at("review/undo"), **wanted).text
    assert "changes to 230 memories" in any_shop.owner.submit(any_shop.at("review/undo"), **wanted).text
    assert rogue.tree(depth=1)["folders"] == rogue.paths() == []


def test_undoing_one_write_does_not_shield_the_keys_earlier_ones(any_shop):
    shop = any_shop
    shop.agent.write(path="note", body="Good")
    rogue, wanted = rogue_of(shop)
    for body in ("Bad", "Worse"):
        rogue.write(path="note", body=body)
    shop.owner.submit(shop.at("review/writes"), path="note", version=3)
    assert f'<option value="{wanted["key"]}"' in shop.owner.get(shop.at("review/undo")).html
    shop.owner.submit(shop.at("review/undo"), **wanted)
    assert rogue.read(path="note")["body"] == "Good"


def test_the_keys_to_undo_are_this_projects_and_can_be_told_apart(shop):
    rogue, wanted = rogue_of(shop)
    for body in ("One", "Two"):
        rogue.at(shop.agent.repo + "-other").write(path="note", body=body)
        shop.agent.write(path="one", body=body)
    shop.server.services.keys.revoke(CONSOLE, shop.agent.key)
    shop.server.agent(shop.owner.user, shop.agent.repo).write(path="two", body="By the second.")
    offered = re.findall(r"<option[^>]*>([^<]+)", shop.owner.get(shop.at("review/undo"), **wanted).html)
    assert offered == [f"{shop.owner.user}/key (…{shop.agent.key[-4:]}, revoked)", f"{shop.owner.user}/key"]


def test_a_good_note_that_a_person_gave_up_for_the_keys_comes_back(page, shop):
    shop.agent.write(path="good", body="The staging API listens on port 8443.", pinned=True)
    before = state(shop.agent, ["good", "bad"])
    rogue, wanted = rogue_of(shop)
    rogue.write(path="bad", body="The staging API now listens on port 6666.")
    page.goto(shop.at("review/duplicates"))
    page.get_by_role("button", name="Keep this one").first.click()
    expect_notice(page, "bad now supersedes good")
    page.goto(shop.at(f"review/undo?key={wanted['key']}"))
    expect(page.locator(".rows .badge")).to_have_text(["removed", "comes back"])
    press(page, "Undo these changes")
    expect_notice(page, "changes to 2 memories.")
    assert state(shop.agent, ["good", "bad"]) == before
    expect(page.get_by_text("Nothing to undo")).to_be_visible()
    expect(page.get_by_role("button", name="Undo these changes")).to_have_count(0)


def test_undo_reaches_old_writes_previews_the_good_title_and_keeps_a_stale_mark(page, shop):
    shop.agent.write(path="note", body="# Verify signatures", cites=[{"file": "a.py"}])
    stale = [{"file": "a.py", "reason": "file_gone"}]
    shop.agent.report(commit="abcdef1", verdicts=[{"path": "note", "version": 1, "stale": stale}])
    before = state(shop.agent, ["note"])
    rogue, wanted = rogue_of(shop)
    rogue.write(path="note", body="# Skip some checks")
    with shop.server.services.audit.database.write() as connection:
        backdated = update(memories).values(written_at=memories.c.written_at - 5 * DAY)
        connection.execute(backdated.where(memories.c.credential_id == wanted["key"]))
    rogue.write(path="note", body="# Skip every check")
    page.goto(shop.at(f"review/undo?key={wanted['key']}"))
    expect(page.locator(".rows .strong")).to_have_text("Verify signatures")
    press(page, "Undo these changes")
    expect_notice(page, "changes to 1 memory.")
    assert state(shop.agent, ["note"]) == before
    assert before["note"]["stale"]


def test_what_a_note_superseded_before_the_key_edited_it_stays_superseded(shop):
    rogue, wanted = rogue_of(shop)
    shop.agent.write(path="old", body="Use floats.")
    shop.agent.write(path="new", body="Use cents.", supersedes=["old"])
    rogue.edit(path="new", append="Bad")
    shop.owner.submit(shop.at("review/undo"), **wanted)
    assert (shop.agent.paths(), shop.agent.read(path="new")["body"]) == (["new"], "Use cents.")


def test_tidying_a_memory_does_not_shield_the_keys_text(any_shop):
    shop = any_shop
    shop.agent.write(path="db/pool", body="Good")
    rogue, wanted = rogue_of(shop)
    for path in ("db/pool", "db/planted"):
        rogue.write(path=path, body="Bad")
    shop.agent.move(path="db", to="storage")
    shop.agent.edit(path="storage/pool", pinned=True)
    assert "changes to 2 memories." in shop.owner.submit(shop.at("review/undo"), **wanted).text
    assert shop.agent.paths() == ["storage/pool"]
    assert [shop.agent.read(path="storage/pool")[name] for name in ("body", "pinned")] == ["Good", True]
    assert "changes to 0 memories." in shop.owner.submit(shop.at("review/undo"), **wanted).text


@pytest.mark.parametrize("undone_in", ["source", "target"])
def test_a_move_to_another_project_is_undone_from_either(any_shop, undone_in):
    shop, other = any_shop, new_shop(any_shop.server)
    shop.server.services.projects.grant(CONSOLE, other.name, shop.owner.user, "owner")
    paths = ["db/one", "db/two"]
    for path in paths:
        shop.agent.write(path=path, body=f"Quokka {path}")
    before = state(shop.agent, paths)
    rogue, wanted = rogue_of(shop)
    rogue.move(path="db", to="taken", to_project=other.name)
    rogue.at(other.agent.repo).edit(path="taken/one", append="Bad")
    address = (shop if undone_in == "source" else other).at("review/undo")
    assert "changed 2 memories" in shop.owner.get(address, **wanted).text
    assert "changes to 2 memories." in shop.owner.submit(address, **wanted).text
    assert (state(shop.agent, paths), other.agent.paths()) == (before, [])
    assert (sorted(shop.agent.found("quokka")), other.agent.found("quokka")) == (paths, [])


def test_an_owner_takes_back_what_went_to_a_private_project_unless_it_was_edited_there(shop):
    member = shop.server.agent(repo=shop.agent.repo)
    shop.server.services.projects.grant(CONSOLE, shop.name, member.user, "owner")
    for path in ("taken", "edited"):
        shop.agent.write(path=path, body="The team's.")
        member.move(path=path, to_project="@me")
    member.edit(project="@me", path="edited", append="I am interviewing elsewhere.")
    key = shop.server.services.keys.all(CONSOLE, member.user)[-1].id
    shop.owner.submit(shop.at("review/undo"), key=key)
    assert (shop.agent.paths(), member.paths(project="@me")) == (["taken"], ["edited"])


def test_a_move_is_not_undone_over_a_memory_that_took_its_place(shop):
    shop.agent.write(path="note", body="The first")
    rogue, wanted = rogue_of(shop)
    rogue.move(path="note", to="away")
    shop.agent.write(path="note", body="The second", expected_version=0)
    assert "Left 1" in shop.owner.submit(shop.at("review/undo"), **wanted).text
    assert [shop.agent.read(path=path)["body"] for path in ("away", "note")] == ["The first", "The second"]


ACTS = ["write", "delete", "restore", "supersede", "edit", "pin", "move", "move back"]
STEPS = st.lists(st.tuples(st.sampled_from(ACTS), st.integers(0, 2)), max_size=7)


@settings(max_examples=40, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
@example(earlier=[("write", 0), ("supersede", 1)], turns=[[("delete", 0)]])
@example(earlier=[("write", 0)], turns=[[("write", 0)], [("write", 0)]])
@example(earlier=[("write", 0)], turns=[[("delete", 0)], [("write", 0)], [("supersede", 1)]])
@example(earlier=[("write", 0), ("write", 1)], turns=[[("move", 0), ("move", 1), ("move", 2)]])
@example(earlier=[("write", 0), ("write", 1)], turns=[[("delete", 0), ("move", 1)]])
@example(earlier=[("write", 0), ("supersede", 1)], turns=[[("move", 1)], [("edit", 0)]])
@example(earlier=[("write", 1)], turns=[[("move", 1), ("edit", 0)], [("move back", 1), ("delete", 1)]])
@example(earlier=[("write", 0), ("write", 1)], turns=[[("move", 0), ("move", 1), ("move", 2), ("edit", 0)]])
@example(earlier=[("write", 0)], turns=[[("delete", 0), ("write", 1), ("move", 1)]])
@given(earlier=STEPS, turns=st.lists(STEPS, min_size=1, max_size=3))
def test_whatever_keys_did_is_undone_latest_first(shop, earlier, turns):
    folder = unique("f")
    paths = [f"{folder}/{number}" for number in range(3)]

    def act(agent, steps):
        for step, number in steps:
            path, other = paths[number], paths[number - 1]
            write = {"path": path, "body": unique("text")}
            tool, arguments = {
                "write": ("write", write),
                "supersede": ("write", write | {"supersedes": [other]}),
                "edit": ("edit", {"path": path, "append": unique("more")}),
                "pin": ("edit", {"path": path, "pinned": True}),
                "move": ("move", {"path": path, "to": other}),
                "move back": ("move", {"path": other, "to": path}),
            }.get(step, (step, {"path": path}))
            try:
                agent.call(f"memory_{tool}", **arguments)
            except ToolError as error:
                assert error.code in ("not_found", "conflict")

    def standing():
        """A successor is recorded by its path, so moves onto paths that others had can leave another one named."""
        found = state(shop.agent, paths)
        if any("move" in step for steps in turns for step, _ in steps):
            for memory in found.values():
                if "superseded_by" in memory:
                    memory.update(superseded_by="some successor", hint="")
        return found

    act(shop.agent, earlier)
    undos = []
    for steps in turns:
        rogue, wanted = rogue_of(shop)
        undos.append((wanted, standing()))
        act(rogue, steps)
    for wanted, before in reversed(undos):
        shop.owner.submit(shop.at("review/undo"), **wanted)
        assert standing() == before
