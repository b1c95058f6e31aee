"""Unmerged work, through the real command in real clones."""

import time

import pytest

from mimir.access.caller import CONSOLE
from mimir.agents import Cite, Client
from tests.support.machine import Machine, call, teammate

OLD, NEW = "config.py::LIMIT = 20", "config.py::LIMIT = 50"
CONFIG = "NAME = 'shop'\nLIMIT = {}\n"


@pytest.fixture
def ann(server, tmp_path):
    return founder(server, tmp_path)


def founder(server, tmp_path):
    """The first user, whose `origin` is a bare repository in the same folder."""
    ann = teammate(server, tmp_path / "ann")
    ann.git("init", "-q", "--bare", "-b", "main", str(tmp_path / "remote.git"))
    use_remote(ann)
    ann.put({"config.py": CONFIG.format(20), "docs/deploy.md": "Deploy with fabric.\n"})
    ann.env["GIT_COMMITTER_DATE"] = f"{int(time.time()) - 3600} +0000"
    push(ann)
    del ann.env["GIT_COMMITTER_DATE"]
    api(ann, "write", "limit", "The limit is 20.", cites=[Cite(*OLD.split("::"))])
    ann.run("ingest", "docs")
    return ann


def use_remote(user):
    user.git("config", "--global", f"url.{user.folder.parent}/remote.git.insteadOf", f"https://{user.agent.repo}.git")


def clone_of(ann, tmp_path, role="write"):
    bob = teammate(ann.server, tmp_path / "bob")
    bob.agent = bob.agent.at(ann.agent.repo)
    ann.server.services.projects.grant(CONSOLE, ann.agent.repo, bob.agent.user, role)
    use_remote(bob)
    bob.git("clone", "-q", f"https://{ann.agent.repo}.git", "../clone")
    bob.cwd = bob.folder / "clone"
    return bob


def api(user, method, *arguments, **options):
    with Client(user.server.url, user.agent.key, folder=user.cwd) as client:
        return getattr(client, method)(*arguments, **options)


def push(user):
    user.commit()
    user.git("push", "-q", "origin", "HEAD:main")


def pull(user):
    user.git("pull", "-q", "origin", "main")


def start_branch(user, name, files):
    user.git("checkout", "-q", "-b", name)
    user.put(files)
    user.commit()


def squash_and_push(ann, branch):
    ann.git("checkout", "-q", "main")
    pull(ann)
    ann.git("merge", "-q", "--squash", branch)
    push(ann)


def test_each_checkout_gets_the_version_that_holds_there_until_a_squash_merge(ann, tmp_path):
    bob = clone_of(ann, tmp_path)
    ann.git("checkout", "-q", "-b", "feature")
    ann.put({"config.py": "LIMIT = 50\n", "docs/deploy.md": "Deploy with walrusctl.\n"})
    ann.commit()
    assert ann.json("write", "limit", "--cite", NEW, stdin="The limit is 50.")["unmerged"]
    assert ann.json("ingest", "docs")["unmerged"] == 1

    mine, theirs = ann.json("read", "limit"), bob.json("read", "limit")
    assert (mine["body"], mine["branch"], mine["commit"]) == (
        "The limit is 50.",
        "feature",
        ann.git("rev-parse", "HEAD"),
    )
    assert (theirs["body"], "stale" in theirs, "stale" in mine) == ("The limit is 20.", False, False)
    assert "branch feature" in theirs["other_version"]
    assert "default branch has another" in mine["other_version"]
    assert bob.agent.read(path="limit", branch="feature")["body"] == "The limit is 50."
    [found] = ann.bridge(call("memory_search", query="walrusctl"))
    assert found["result"]["results"][0]["title"].startswith("Deploy with walrusctl")
    assert "branch_versions" not in str(found)
    assert "The limit is 50." in ann.run("digest").stdout
    assert "limit (a branch has another version): The limit is 20." in bob.run("digest").stdout
    assert ann.run("check").stdout.startswith("0 stale")

    squash_and_push(ann, "feature")
    pull(bob)
    assert bob.run("check").stdout.startswith("0 stale")
    for path, body in (("limit", "The limit is 50."), ("docs/deploy", "Deploy with walrusctl.\n")):
        memory = bob.agent.read(path=path)
        assert (memory["body"], "other_version" in memory) == (body, False)
    latest = bob.agent.history(path="limit")["versions"][0]
    assert (latest["operation"], latest["actor"], latest["branch"]) == ("merge", f"{ann.agent.user}/key", "feature")


@pytest.mark.parametrize("how", [["write", "--cite", NEW], ["write"], ["edit", "--find", "20", "--replace", "50"]])
def test_an_uncommitted_change_stays_its_writers_however_the_note_was_rewritten(ann, tmp_path, how):
    ann.put({"config.py": "LIMIT = 50\n"})
    ann.run(how[0], "limit", *how[1:], stdin="The limit is 50.")
    ann.run("edit", "limit", "--append", "Ask before raising it.")
    assert ann.run("read", "limit").stdout == "The limit is 50.\n\nAsk before raising it."
    fresh = clone_of(ann, tmp_path).json("read", "limit")
    assert (fresh["body"], "stale" in fresh, "other_version" in fresh) == ("The limit is 20.", False, True)
    push(ann)
    assert "unmerged" not in ann.json("read", "limit")
    assert ann.agent.read(path="limit")["body"].startswith("The limit is 50.")


def test_a_reader_who_may_not_write_still_gets_merged_work(ann, tmp_path):
    ann.git("checkout", "-q", "-b", "feature")
    ann.put({"config.py": "LIMIT = 50\n"})
    ann.commit()
    ann.run("write", "limit", "--cite", NEW, stdin="The limit is 50.")
    squash_and_push(ann, "feature")
    assert clone_of(ann, tmp_path, "read").run("read", "limit").stdout == "The limit is 50."


def test_a_branch_neither_prunes_nor_supersedes_for_the_team(ann):
    ann.git("checkout", "-q", "-b", "feature")
    ann.put({"config.py": "QUOTA = 50\n", "docs/other.md": "Other."})
    ann.git("rm", "-q", "docs/deploy.md")
    ann.commit()
    assert "default branch still has it" in ann.run("ingest", "docs", "--prune").stderr
    ann.run("write", "quota", "--cite", "config.py::QUOTA = 50", "--supersedes", "limit", stdin="The quota is 50.")
    assert ann.agent.paths() == ["docs/deploy", "docs/other", "limit", "quota"]
    assert "[[quota]] supersedes" in ann.run("read", "limit").stdout
    squash_and_push(ann, "feature")
    ann.run("ingest", "docs", "--prune")
    ann.run("digest")
    assert ann.agent.paths() == ["docs/other", "quota"]


def test_what_is_true_on_every_branch_is_shared_at_once(ann):
    ann.git("checkout", "-q", "-b", "feature")
    ann.put({"other.py": "x = 1\n"})
    ann.run("write", "limit", stdin="The limit is 20, by contract.")
    ann.put({"config.py": "LIMIT = 50\n"})
    ann.run("edit", "limit", "--pinned")
    memory = ann.agent.read(path="limit")
    assert (memory["body"], memory["pinned"], memory["branch"]) == ("The limit is 20, by contract.", True, "feature")


@pytest.mark.parametrize(
    ("cites", "how"),
    [
        ([], "squash"),
        ([Cite("config.py")], "merge"),
        ([Cite("config.py", "NAME = 'shop'")], "rebase"),
        ([Cite("config.py", "LIMIT = 50")], "rebase"),
    ],
)
def test_whatever_a_rewrite_cites_it_waits_for_the_merge_and_any_teammate_completes_that(ann, tmp_path, cites, how):
    bob = clone_of(ann, tmp_path)
    start_branch(ann, "feature", {"config.py": CONFIG.format(50)})
    assert api(ann, "write", "limit", "The limit is 50.", cites=cites).unmerged
    assert [api(user, "read", "limit").body for user in (ann, bob)] == ["The limit is 50.", "The limit is 20."]
    bob.put({"other.py": ""})
    push(bob)
    ann.git("pull", "-q", "--no-edit", "--rebase" if how == "rebase" else "--no-rebase", "origin", "main")
    squash_and_push(ann, "feature") if how == "squash" else push(ann)
    pull(bob)
    memory = api(bob, "read", "limit")
    assert (memory.body, memory.unmerged, memory.stale, memory.other_version) == ("The limit is 50.", False, None, None)


def test_a_rival_change_to_the_same_line_does_not_merge_a_version(ann, tmp_path):
    bob = clone_of(ann, tmp_path)
    start_branch(ann, "feature", {"config.py": CONFIG.format(50)})
    api(ann, "write", "limit", "The limit is 50.")
    bob.put({"config.py": CONFIG.format(30)})
    push(bob)
    ann.git("fetch", "-q")
    assert api(ann, "read", "limit").unmerged
    memory = api(bob, "read", "limit")
    assert (memory.body, bool(memory.stale)) == ("The limit is 20.", True)


def test_a_memory_that_cites_only_a_file_is_kept_apart_if_the_rewrite_is_about_a_changed_line(ann):
    for path in ("about", "unrelated"):
        api(ann, "write", path, "The limit is 20.", cites=[Cite("config.py")])
    ann.put({"config.py": CONFIG.format(50)})
    assert api(ann, "write", "about", "The limit is 50.").unmerged
    assert not api(ann, "write", "unrelated", "The settings are read once.").unmerged


def test_a_label_from_a_branch_stays_there_and_loses_no_text(ann):
    start_branch(ann, "feature", {"config.py": CONFIG.format(50)})
    api(ann, "write", "limit", "The limit is 50.")
    api(ann, "edit", "limit", title="Fifty at most")
    mine = api(ann, "read", "limit")
    assert (mine.title, mine.body) == ("Fifty at most", "The limit is 50.")
    assert ann.agent.read(path="limit")["version"] == 1


def test_a_merge_keeps_what_the_team_has_added_since(any_server, tmp_path):
    ann = founder(any_server, tmp_path)
    start_branch(ann, "feature", {"config.py": CONFIG.format(50)})
    api(ann, "edit", "limit", find="20", replace="50")
    ann.agent.edit(path="limit", append="nginx enforces it too.", kind="gotcha")
    api(ann, "edit", "limit", find="The limit", replace="The upload limit")
    squash_and_push(ann, "feature")
    memory = api(ann, "read", "limit")
    assert (memory.body, memory.kind) == ("The upload limit is 50.\n\nnginx enforces it too.", "gotcha")
    assert not memory.unmerged


def test_a_merge_leaves_an_import_that_someone_has_edited(ann):
    start_branch(ann, "feature", {"docs/deploy.md": "Deploy with walrusctl.\n"})
    ann.run("ingest", "docs")
    ann.agent.edit(path="docs/deploy", append="Never on Fridays.")
    squash_and_push(ann, "feature")
    assert api(ann, "read", "docs/deploy").body.endswith("Never on Fridays.")


def test_superseding_without_a_quote_waits_for_the_merge_too(ann, tmp_path):
    bob = clone_of(ann, tmp_path)
    start_branch(ann, "feature", {"config.py": "NAME = 'shop'\n"})
    api(ann, "write", "unlimited", "Uploads can have any size.", supersedes=["limit"])
    assert api(bob, "read", "limit").superseded_by is None
    squash_and_push(ann, "feature")
    pull(bob)
    assert api(bob, "read", "limit").superseded_by == "unlimited"


def test_a_checkout_that_has_not_fetched_cannot_take_the_team_back(ann, tmp_path):
    ann.put({"docs/old.md": "Withdrawn later."})
    ann.env["GIT_COMMITTER_DATE"] = f"{int(time.time()) - 1800} +0000"
    push(ann)
    del ann.env["GIT_COMMITTER_DATE"]
    ann.run("ingest", "docs")
    bob = clone_of(ann, tmp_path)
    ann.put({"config.py": CONFIG.format(50), "docs/deploy.md": "Deploy with walrusctl.\n", "docs/new.md": "New."})
    ann.git("rm", "-q", "docs/old.md")
    push(ann)
    ann.run("ingest", "docs", "--prune")
    api(ann, "write", "limit", "The limit is 50.", cites=[Cite(*NEW.split("::"))])

    outcome = bob.json("ingest", "docs", "--prune")
    assert (outcome["written"], outcome["pruned"]) == (0, 0)
    assert ["pull first" in each["reason"] for each in outcome["skipped"]] == [True, True]
    assert "pull" in api(bob, "write", "limit", "The limit is 20.", cites=[Cite(*OLD.split("::"))]).hint
    assert [api(user, "read", "limit").body for user in (bob, ann)] == ["The limit is 20.", "The limit is 50."]
    assert ann.agent.paths() == ["docs/deploy", "docs/new", "limit"]
    pull(bob)
    assert api(bob, "read", "limit").body == "The limit is 50."


def test_detached_worktrees_of_one_user_each_keep_their_version(ann):
    first = ann.cwd
    for limit in (50, 70):
        ann.git("worktree", "add", "-q", "--detach", f"../tree{limit}", "main")
        ann.cwd = ann.folder / f"tree{limit}"
        ann.put({"config.py": CONFIG.format(limit)})
        api(ann, "write", "limit", f"The limit is {limit}.")
        api(ann, "edit", "limit", append="Ask first.")
    for folder, limit in ((first, 20), (ann.folder / "tree50", 50), (ann.folder / "tree70", 70)):
        ann.cwd = folder
        assert api(ann, "read", "limit").body.startswith(f"The limit is {limit}.")


def test_branches_work_with_no_server_and_no_remote(tmp_path):
    solo = Machine(tmp_path)
    solo.checkout(files={"config.py": CONFIG.format(20)})
    solo.commit()
    solo.run("write", "limit", "--cite", OLD, stdin="The limit is 20.")
    start_branch(solo, "feature", {"config.py": CONFIG.format(50)})
    solo.bridge(call("memory_write", path="limit", body="The limit is 50."))
    solo.git("checkout", "-q", "main")
    assert solo.run("read", "limit").stdout == "The limit is 20."
    solo.git("merge", "-q", "feature")
    memory = solo.json("read", "limit")
    assert (memory["body"], "unmerged" in memory) == ("The limit is 50.", False)
