"""Unmerged work, through the real command in real clones."""

import pytest

from mimir.access.caller import CONSOLE
from tests.support.machine import call, teammate

OLD, NEW = "config.py::LIMIT = 20", "config.py::LIMIT = 50"


@pytest.fixture
def ann(server, tmp_path):
    ann = teammate(server, tmp_path / "ann")
    ann.put({"config.py": "LIMIT = 20\n", "docs/deploy.md": "Deploy with fabric.\n"})
    ann.commit()
    ann.git("update-ref", "refs/remotes/origin/main", "main")
    ann.run("write", "limit", "--cite", OLD, stdin="The limit is 20.")
    ann.run("ingest", "docs")
    return ann


def clone_of(ann, tmp_path, role="write"):
    bob = teammate(ann.server, tmp_path / "bob")
    bob.agent = bob.agent.at(ann.agent.repo)
    ann.server.services.projects.grant(CONSOLE, ann.agent.repo, bob.agent.user, role)
    bob.git("remote", "set-url", "origin", f"https://{ann.agent.repo}.git")
    pull(bob, ann)
    return bob


def pull(bob, ann):
    bob.git("fetch", "-q", str(ann.cwd), "+refs/remotes/origin/main:refs/remotes/origin/main")
    bob.git("reset", "-q", "--hard", "origin/main")


def squash_and_push(ann, branch):
    ann.git("checkout", "-q", "main")
    ann.git("merge", "-q", "--squash", branch)
    ann.commit()
    ann.git("update-ref", "refs/remotes/origin/main", "main")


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
    assert found["result"]["results"][0]["summary"] == "Deploy with walrusctl."
    assert "branch_versions" not in str(found)
    assert "The limit is 50." in ann.run("digest").stdout
    assert "limit (a branch has another version): The limit is 20." in bob.run("digest").stdout
    assert ann.run("check").stdout.startswith("0 stale")

    squash_and_push(ann, "feature")
    pull(bob, ann)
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
    ann.commit()
    ann.git("update-ref", "refs/remotes/origin/main", "main")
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
