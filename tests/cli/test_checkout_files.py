"""`mimir ingest` and `mimir export`."""

import json

import pytest

from tests.support.machine import stand_in, teammate

NOTE = "---\ntitle: Café rules\nkind: convention\n---\n# Menu\n\nLe café coûte 2 € — “déjà” payé.\n"


@pytest.fixture
def ann(server, tmp_path):
    return teammate(server, tmp_path)


def reasons(outcome):
    return {entry["path"]: entry["reason"] for entry in outcome["skipped"]}


def test_ingest_takes_the_notes_that_git_sees_and_names_them_from_the_root(ann):
    notes = ["AGENTS.md", ".cursor/rules/go.mdc", ".cursorrules", "docs/Équipe Notes.MD", "docs/a.rst", "docs/b.txt"]
    others = ["private/x.md", "docs/draft.md", "main.py", "requirements.txt", "docs/.obsidian/x.md"]
    ann.put({name: f"About {name}." for name in notes + others} | {".gitignore": "private/\ndraft.md\n"})
    ann.cwd /= "docs"
    assert ann.json("ingest", ".", "--dry-run")["files"][-1] == {
        "file": "docs/Équipe Notes.MD",
        "path": "docs/équipe-notes",
    }
    assert ann.agent.paths() == []
    assert ann.run("ingest", "..", "a.rst").stdout == "6 written, 0 unchanged, 0 skipped.\n"
    paths = [".cursor/rules/go.mdc", ".cursorrules", "agents", "docs/a.rst", "docs/b.txt", "docs/équipe-notes"]
    assert ann.agent.paths() == paths
    assert ann.agent.read(path="docs/équipe-notes")["cites"] == [{"file": "docs/Équipe Notes.MD"}]
    assert ann.run("ingest", "..").stdout == "0 written, 6 unchanged, 0 skipped.\n"
    assert ann.json("ingest", "../private")["written"] == 1


def test_a_file_gives_the_same_memory_however_it_was_saved(ann):
    saved = {encoding: NOTE.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")}
    saved |= {"crlf": NOTE.replace("\n", "\r\n"), "cr": NOTE.replace("\n", "\r")}
    ann.put({f"{name}.md": data for name, data in saved.items()})
    assert ann.json("ingest", ".", "--encoding", "cp1252")["written"] == len(saved)
    for name in saved:
        memory = ann.agent.read(path=name)
        assert (memory["body"], memory["title"], memory["kind"]) == (NOTE, "Café rules", "convention"), name


def test_a_legacy_encoding_is_skipped_until_it_is_named(ann):
    ann.put({"owner.md": "Owner: Paweł Łęcki".encode("cp1250"), "new.md": "Owner: Zoë"})
    assert "--encoding" in reasons(ann.json("ingest", "."))["owner.md"]
    assert "no encoding named 'polish'" in ann.run("ingest", ".", "--encoding", "polish", code=1).stderr
    assert ann.run("ingest", ".", "--encoding", "cp1250").stdout == "1 written, 1 unchanged, 0 skipped.\n"
    assert ann.agent.read(path="owner")["body"] == "Owner: Paweł Łęcki"


def test_untracked_notes_stay_private_unless_they_are_named(ann):
    ann.put({"README.md": "The shop.", "docs/a.md": "A."})
    ann.commit()
    ann.put({"scratch.md": "Mine.", "docs/new.md": "New.", "ideas/b.md": "B."})
    for everything in (".", ann.cwd, "docs/.."):
        assert list(reasons(ann.json("ingest", everything))) == ["docs/new.md", "ideas/b.md", "scratch.md"]
    assert ann.agent.paths() == ["docs/a", "readme"]
    assert list(reasons(ann.json("ingest", ".", "docs", "scratch.md"))) == ["ideas/b.md"]
    assert ann.json("ingest", ".", "--untracked")["written"] == 1


def test_whatever_is_left_out_is_counted_and_listed(ann):
    notes = ["a.adoc", "b.org", "docs/license-keys.md", "docs/product-requirements.txt", "people/Authors.md"]
    left_out = dict.fromkeys(["LICENSE.md", "LICENSE-MIT.txt", "CODE_OF_CONDUCT.md"], "licence or boilerplate")
    left_out |= dict.fromkeys(["logseq/bak/pages/x.md", "a.excalidraw.md"], "a tool's own file")
    packages = dict.fromkeys(["dev-requirements.txt", "requirements/base.txt"], "# pinned\nclick>=8\nruff\n")
    ann.put(dict.fromkeys([*notes, *left_out, "main.py", "build/x.md"], "It must be quick.") | packages)
    ann.put({".gitignore": "build/"})
    left_out |= dict.fromkeys([*packages, "main.py", ".gitignore"], "not a note") | {"build/": "ignored by git"}
    plan = ann.json("ingest", ".", "--dry-run")
    assert [entry["file"] for entry in plan["files"]] == notes
    assert {entry["path"]: entry["reason"] for entry in plan["left_out"]} == left_out
    assert "Left out 10 more (not a note: 4, licence or boilerplate: 3," in ann.run("ingest", ".").stderr
    assert ann.json("ingest", "LICENSE.md")["written"] == 1


def test_bad_files_are_skipped_with_their_cause_and_the_rest_land(ann):
    ann.put({ann.home / "secret.md": "Secret.", "good.md": "Good.", "a b.md": "One.", "a-b.md": "Two.", "empty.md": ""})
    ann.put(
        {"binary.md": bytes(range(256)), "huge.md": "x" * 1_100_000, "cites.md": "---\ncites: [{file: [1]}]\n---\nText"}
    )
    ann.put({"russian.md": "Это заметка о проекте и его настройках.".encode("cp1251"), "caf\udce9.md": "Text."})
    (ann.cwd / "link.md").symlink_to(ann.home / "secret.md")
    (ann.cwd / "linked").symlink_to(ann.home)
    skipped = reasons(ann.json("ingest", ".", "linked", "linked/secret.md"))
    causes = {"a-b.md": "same path", "empty.md": "no notes", "binary.md": "binary", "huge.md": "1,048,576"}
    causes |= {"cites.md": "`cites`", "russian.md": "UTF-8", "caf\ufffd.md": "UTF-8"}
    causes |= dict.fromkeys(["link.md", "linked", "linked/secret.md"], "link")
    assert skipped.keys() == causes.keys()
    assert all(cause in skipped[name] for name, cause in causes.items()), skipped
    assert ann.agent.paths() == ["a-b", "good"]
    assert "binary" in ann.run("ingest", "binary.md", code=1).stderr


def test_the_block_that_connect_wrote_is_no_memory(ann):
    ann.put({"AGENTS.md": "Use tabs.\n"})
    ann.run("connect", "codex")
    ann.run("ingest", "AGENTS.md")
    assert ann.agent.read(path="agents")["body"] == "Use tabs.\n"


def test_prune_deletes_only_unedited_imports_of_the_folders_given(ann):
    names = ["docs/gone.md", "docs/edited.md", "docs/kept.md", "docs/Renamed.md", "other/gone.md"]
    ann.put({name: f"About {name}." for name in names})
    ann.run("ingest", ".")
    ann.agent.write(path="docs/edited", body="Mine now.")
    ann.agent.ingest(files=[{"path": "docs/sent.md", "body": "Sent by an agent."}])
    assert "edited by" in reasons(ann.json("ingest", "docs"))["docs/edited.md"]
    for name in ("docs/gone.md", "docs/edited.md", "other/gone.md"):
        (ann.cwd / name).unlink()
    (ann.cwd / "docs/Renamed.md").rename(ann.cwd / "docs/renamed.md")
    assert ann.json("ingest", "docs", "--prune", "--dry-run")["prune"] == ["docs/gone", "docs/renamed"]
    assert ann.json("ingest", "docs", "--prune")["pruned"] == 2  # the renamed file then takes its old path
    assert ann.agent.paths() == ["docs/edited", "docs/kept", "docs/renamed", "docs/sent", "other/gone"]


def test_a_vault_outside_the_checkout_is_not_stale_and_prunes_only_its_own(ann):
    ann.put({"../vault/Ideas/a.md": "A.", "../vault/b.md": "B.", "../vault/x.md": "X.", "../vault/.gitignore": "x.md"})
    ann.put({"../vault/node_modules/p/README.md": "P.", "../wiki/c.md": "C.", "d.md": "D."})
    ann.run("ingest", "../vault", "../wiki", "d.md")
    assert ann.agent.paths() == ["b", "c", "d", "ideas/a"]
    assert ann.json("check")["stale"] == []
    (ann.folder / "vault/b.md").unlink()
    ann.run("ingest", "../vault", "--prune")
    assert ann.agent.paths() == ["c", "d", "ideas/a"]


def test_a_proxys_lower_size_limit_and_rate_limit_lose_nothing(ann):
    refusals = [(429, {"retry-after": 1}, b"")]

    def proxy(body):
        if refusals:
            return refusals.pop()
        return (413, {}, b"<html>") if len(body) > 3000 else (200, {}, ann.agent.post(body)[2])

    ann.put({f"n{n}.md": f"Note {n}. " * 100 for n in range(12)} | {"big.md": "Big. " * 1000})
    with stand_in(proxy) as (url, _):
        done = ann.run("ingest", ".", "--json", MIMIR_URL=url, MIMIR_TOKEN="key")
    assert "Waiting 1 s" in done.stderr
    assert len(ann.agent.paths()) == json.loads(done.stdout)["written"] == 12
    assert list(reasons(json.loads(done.stdout))) == ["big.md"]


def test_export_ingest_and_export_again_gives_the_same_files(ann):
    ann.put({".gitignore": "build/\n", "notes/café.md": NOTE})
    ann.run("ingest", "notes")
    bodies = {"build/flaky": "a\r\nb\rc\n", "a": "---\nkind: x\n---\nText", "a.md/con": "\ufeffé ", ".git/x?": "Dot."}
    for path, body in bodies.items():
        ann.agent.write(path=path, body=body, title="null", pinned=True, cites=[{"file": "a.py", "quote": "x:\n y"}])
    assert ann.run("export", "first").stdout == "Exported 5 memories to first.\n"
    copy = f"{ann.agent.repo}-copy"
    assert ann.json("ingest", "first", "--repo", copy)["written"] == 5
    ann.run("export", "second", "--repo", copy)
    assert ann.files(ann.cwd / "first") == ann.files(ann.cwd / "second")
    assert {path: ann.agent.at(copy).read(path=path)["body"] for path in bodies} == bodies
    assert ann.json("ingest", "first")["unchanged"] == 5


def test_export_keeps_to_its_folder_and_to_its_own_files(ann):
    for path in ("readme", "linked/note", "fine", "old"):
        ann.agent.write(path=path, body=f"About {path}.")
    ann.put({"out/readme.md": "Mine."})
    (ann.cwd / "out/linked").symlink_to(ann.home)
    home = ann.files(ann.home)
    assert list(reasons(ann.json("export", "out", code=1))) == ["linked/note", "readme"]
    assert (ann.files(ann.home), (ann.cwd / "out/readme.md").read_text()) == (home, "Mine.")
    ann.agent.delete(path="old")
    assert ann.json("export", "out", code=1)["left_over"] == ["old.md"]


def test_prune_leaves_the_imports_of_another_repo_or_a_folder_of_the_same_name(ann):
    ann.put({"docs/a.md": "A.", "../one/notes/b.md": "B.", "../two/notes/c.md": "C."})
    ann.run("ingest", "docs", "../one/notes")
    ann.run("ingest", "../two/notes", "--prune")
    ann.checkout("blog", f"https://{ann.agent.repo}-blog", {"docs/d.md": "D."})
    ann.run("ingest", "docs", "--prune", "--project", ann.agent.repo.rpartition("/")[2])
    assert ann.agent.paths() == ["b", "c", "docs/a", "docs/d"]
    assert ann.agent.read(path="docs/d")["cites"] == [{"file": f"outside:{ann.agent.repo}-blog/docs/d.md"}]


def test_prune_leaves_what_a_sparse_checkout_or_an_empty_submodule_lacks(ann):
    ann.put({name: f"About {name}." for name in ("a/x.md", "b/x.md", "lib/x.md", "gone.md")})
    ann.run("ingest", ".")
    for name in ("lib/x.md", "gone.md"):
        (ann.cwd / name).unlink()
    ann.put({".gitmodules": '[submodule "lib"]\npath = lib\n'})
    ann.commit()
    ann.git("sparse-checkout", "set", "a")
    ann.run("ingest", ".", "--prune")
    assert ann.agent.paths() == ["a/x", "b/x", "lib/x"]


def test_a_file_from_elsewhere_does_not_replace_the_checkouts_own(ann):
    ann.put({"README.md": "The shop.", "../vault/README.md": "My vault.", "../vault/a.md": "A."})
    ann.run("ingest", ".")
    assert "another prefix" in reasons(ann.json("ingest", "../vault"))["README.md"]
    assert ann.agent.read(path="readme")["body"] == "The shop."
    assert ann.json("ingest", "../vault", "--overwrite")["written"] == 1


def test_an_ingest_from_a_git_hook_honours_gitignore(ann):
    ann.put({".gitignore": "secret.md\n", "docs/secret.md": "Secret.", "docs/a.md": "A.", "../vault/b.md": "B."})
    config = (ann.cwd / ".git/config").read_text()
    ann.run("ingest", "docs", "../vault", GIT_DIR=str(ann.cwd / ".git"), GIT_INDEX_FILE=".git/index")
    assert (ann.agent.paths(), (ann.cwd / ".git/config").read_text()) == (["b", "docs/a"], config)


def test_no_odd_name_is_stale_once_imported(ann):
    names = ["a\\b.md", " lead.md", "c#1.md", "cafe\u0301.md", "TODO: x.md", ":(top).md", "-x.md", "[a]*.md"]
    ann.put(dict.fromkeys(names, "Text."))
    assert ann.json("ingest", ".")["written"] == len(names)
    assert ann.json("check")["stale"] == []
