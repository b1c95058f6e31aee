import re
from datetime import UTC, datetime, timedelta

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from mimir.access.caller import CONSOLE
from tests.support.harness import ToolError, unique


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


STEPS = st.lists(st.tuples(st.sampled_from(["write", "delete", "restore", "supersede"]), st.integers(0, 2)), max_size=7)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@example(earlier=[("write", 0), ("supersede", 1)], turns=[[("delete", 0)]])
@example(earlier=[("write", 0)], turns=[[("write", 0)], [("write", 0)]])
@example(earlier=[("write", 0)], turns=[[("delete", 0)], [("write", 0)], [("supersede", 1)]])
@given(earlier=STEPS, turns=st.lists(STEPS, min_size=1, max_size=3))
def test_whatever_keys_did_is_undone_latest_first(shop, earlier, turns):
    folder = unique("f")
    paths = [f"{folder}/{number}" for number in range(3)]

    def act(agent, steps):
        for step, number in steps:
            path, other = paths[number], paths[number - 1]
            try:
                if step in ("write", "supersede"):
                    agent.write(path=path, body=unique("text"), supersedes=[other] * (step == "supersede"))
                else:
                    agent.call(f"memory_{step}", path=path)
            except ToolError as error:
                assert error.code == "not_found"

    act(shop.agent, earlier)
    undos = []
    for steps in turns:
        rogue, wanted = rogue_of(shop)
        undos.append((wanted, state(shop.agent, paths)))
        act(rogue, steps)
    for wanted, before in reversed(undos):
        shop.owner.submit(shop.at("review/undo"), **wanted)
        assert state(shop.agent, paths) == before
